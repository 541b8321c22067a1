//! Instrumentation for `--check` and `--coverage`: modules to modules, which then compile like any other.
//!
//! A checked kernel decides inline what it can, and asks [`Service::Check`](clc_ir::Service::Check) the rest. What a
//! question means is in the [`Site`] that it names.

mod accesses;
mod barriers;
mod coverage;
mod instrument;
mod phases;
mod reach;

use clc_ir::{Callable, GlobalId, Kernel, KernelParam, Linkage, Location, Module, ParamKind, Space};

use crate::scalar::{self, TooLarge};
pub use coverage::{add_coverage, lines};

/// Fills buffers that nothing has written. It is a NaN as a float, and twice over as a double.
pub const POISON: u32 = 0xfff7_93d1;

/// Fills local memory that nothing has written. Code that reads it asks whether that is why.
pub const LOCAL_POISON: u8 = 0xd3;

/// The most bytes that one site accesses.
pub const MAX_ACCESS: u32 = 32;

/// Sites are numbered from 1 and below this. Further ones are not checked.
pub const MAX_SITES: usize = 1 << 17;

pub struct Checked {
    /// Has one kernel, with an extra 64-bit argument for each object: how many of its bytes may be read unasked.
    pub module: Module,
    pub objects: Vec<Object>,
    pub sites: Vec<Site>,
    /// Whether the kernel may order its accesses with atomics, which the race detector cannot follow.
    pub has_locks: bool,
    pub has_sub_group_operations: bool,
}

#[derive(Clone, Debug)]
pub struct Object {
    pub name: String,
    pub space: Space,
    pub kind: ObjectKind,
    /// `None` where the launch decides it.
    pub size: Option<u64>,
    pub is_written: bool,
    /// Accesses cover whole, aligned cells of this many bytes.
    pub cell_bytes: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ObjectKind {
    Arg(u32),
    Variable(GlobalId),
    Slot,
}

/// What a pointer may point into.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reach {
    One(usize),
    /// One of the objects outside private memory.
    Listed,
    Anything,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    pub location: Location,
    pub question: Question,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Touch {
    pub reach: Reach,
    pub bytes: u32,
    pub align: u32,
    pub writes: bool,
    pub atomic: bool,
}

/// The service's first operand is a [`Request`]; these say what its other two are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Question {
    /// `(linear group id, work-items)`: asked by one work-item, before the group does anything else.
    GroupStarts,
    /// `(address)`: where this group has the object.
    LocalObject(usize),
    /// `(address, digest of the stored value)`; for a slot the address is an offset. The answer is 0 to refuse the
    /// access, or else has bit 0 set, and bit `n + 1` set if byte `n` is uninitialised.
    Access(Touch),
    /// `(address)`: a word there looks like [`POISON`]. The answer is 1 if it is.
    IsPoison(Reach),
    /// `(address, signature)`: not all of the group is at this barrier. The address is that of a 32-bit signature for
    /// each work-item: the barriers that it has reached, times [`MAX_SITES`], plus the site of the latest.
    Divergence,
    DivisionByZero,
    /// `(the site of the read that the value came from)`
    Uninitialised(Use),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Use {
    Branch,
    Address,
    Output,
}

/// From the low end: the site, whether a stored value is uninitialised, the linear local id, and the barriers passed.
#[derive(Clone, Copy)]
pub struct Request(pub u64);

impl Request {
    const UNINITIALISED_SHIFT: u64 = 31;
    const ITEM_SHIFT: u64 = 32;
    const EPOCH_SHIFT: u64 = 48;

    #[inline]
    pub fn site(self) -> usize {
        self.0 as usize % MAX_SITES
    }

    #[inline]
    pub fn stores_uninitialised(self) -> bool {
        self.0 >> Self::UNINITIALISED_SHIFT & 1 != 0
    }

    #[inline]
    pub fn item(self) -> u16 {
        (self.0 >> Self::ITEM_SHIFT) as u16
    }

    /// Stops at its largest value.
    #[inline]
    pub fn epoch(self) -> u16 {
        (self.0 >> Self::EPOCH_SHIFT) as u16
    }
}

pub fn add_checks(module: &Module, kernel: &Kernel) -> Result<Checked, TooLarge> {
    let function = scalar::inline_without_speculation(module, kernel)?;
    let pointers = reach::Pointers::trace(&function, module, kernel);
    let mut globals = module.globals.clone();
    let signatures = globals.push(barriers::signatures());
    let (function, mut checked) = instrument::run(function, pointers, kernel.params.len(), signatures);
    let limit = |object: &Object| KernelParam {
        name: format!("limit of {}", object.name),
        type_name: "ulong".into(),
        kind: ParamKind::Scalar { size: 8 },
        is_const: false,
        is_volatile: false,
        is_restrict: false,
    };
    // A faulty kernel is as likely to break its `restrict` promises.
    let own = kernel.params.iter().map(|param| KernelParam { is_restrict: false, ..param.clone() });
    let params = own.chain(checked.objects.iter().map(limit)).collect();
    let entry = checked.module.functions.push(Callable::Defined(Box::new(function), Linkage::Internal));
    checked.module.kernels.push(Kernel { entry, params, ..kernel.clone() });
    (checked.module.globals, checked.module.files) = (globals, module.files.clone());
    Ok(checked)
}
