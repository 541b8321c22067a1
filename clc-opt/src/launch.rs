//! What a kernel is specialised on, and what comes out.

use clc_ir::{Function, Location};

/// Launches whose ids and memory objects all stay below this can use 32-bit offsets.
pub const SMALL_LIMIT: u64 = (1 << 31) - (1 << 25);

/// What a kernel and everything it calls can observe. Found without compiling it.
#[derive(Clone, Debug, Default)]
pub struct Usage {
    /// It has barriers, local memory or sub-group operations, so a group must run as one task.
    pub cooperates: bool,
    /// It asks for a local id, a group id or a local size.
    pub sees_groups: bool,
    pub prints: bool,
    /// The bytes of its own `local` variables.
    pub local_bytes: u64,
    /// An upper bound on the private memory of one work-item.
    pub private_bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ImageFormat {
    pub channel_order: u32,
    pub channel_type: u32,
    pub pixel_size: u32,
}

/// An argument that the code may treat as a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum KnownArg {
    /// The word of a sampler or a scalar.
    Word(u64),
    Image(ImageFormat),
}

/// The facts about a launch that one compiled function relies on. The default relies on none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Variant {
    /// Given only if it divides the global size.
    pub local_size: Option<[u32; 3]>,
    /// Every global offset plus size, and the size of every buffer and image, is below [`SMALL_LIMIT`],
    /// and no argument points into memory of unknown size.
    pub small: bool,
    /// Every global offset is zero.
    pub zero_offset: bool,
    /// A power of two, at most 64, that divides the global size in dimension 0, less one.
    pub row_multiple_mask: u8,
    /// The most work-items that a tile should hold in dimension 0, if the range is too narrow for the widest.
    pub narrow_row: Option<u8>,
    /// By argument index.
    pub args: Vec<(u32, KnownArg)>,
}

/// A kernel in task form.
pub struct Tasks {
    pub function: Function,
    /// The work-items of one task; `None` if a task is a work-group. Tasks cover the global size, rounded up.
    pub tile: Option<[u32; 3]>,
    /// Scratch that the function needs, before that of `local` arguments.
    pub scratch_bytes: u64,
    /// Roughly the cycles that one work-item takes; `None` if it has a loop of unknown length.
    pub item_cost: Option<f32>,
    /// Work-items that run at once in the widest region.
    pub width: u32,
    pub remarks: Vec<Remark>,
}

/// A decision that costs speed, for `brolga compile`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Remark {
    pub location: Location,
    pub message: &'static str,
}
