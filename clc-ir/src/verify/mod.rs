//! Checks that IR is well formed: references, types, dominance and form.
//!
//! Program binaries are checked with this, so no input makes it panic, and its time is about linear.

mod signatures;

use std::fmt;

use cranelift_entity::{EntityRef, SecondaryMap};

use crate::cfg::Cfg;
use crate::{BlockId, Callable, Edge, FuncId, Function, Global, Kernel, Module, Op, ParamKind, Scalar, Space};
use crate::{Terminator, Type, Value, abi};

/// Far above any real memory, and low enough that no layout overflows.
const MAX_BYTES: u64 = 1 << 56;

/// The first broken rule, and where.
#[derive(Clone, PartialEq, Eq)]
pub struct Fault(pub(crate) String);

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Fault {}

type Check = Result<(), &'static str>;

fn require(holds: bool, otherwise: &'static str) -> Check {
    if holds { Ok(()) } else { Err(otherwise) }
}

fn within(place: impl fmt::Display, check: Check) -> Result<(), Fault> {
    check.map_err(|reason| Fault(format!("{place}: {reason}")))
}

#[derive(Clone, Copy)]
enum Form<'a> {
    /// Without a module, references to it go unchecked.
    WorkItem(Option<&'a Module>),
    Task,
}

/// Checks a module in work-item form. Imports are allowed; recursion is not.
pub fn module(module: &Module) -> Result<(), Fault> {
    within("the variables", fit(module.globals.values().map(|global| (global.size, global.align))))?;
    for variable in module.globals.values() {
        within(&variable.name, global(module, variable))?;
    }
    let mut summaries = SecondaryMap::new();
    for (id, callable) in &module.functions {
        if let Callable::Defined(function, _) = callable {
            summaries[id] = check(function, Form::WorkItem(Some(module)))?;
        }
    }
    close_over_calls(module, &mut summaries)?;
    module.kernels.iter().try_for_each(|each| within(&each.name, kernel(module, each, summaries[each.entry].args)))
}

/// Checks one function in work-item form, except for what it says about its module.
pub fn work_items(function: &Function) -> Result<(), Fault> {
    check(function, Form::WorkItem(None)).map(drop)
}

/// Checks a function in task form. Its vectors need not all have one lane count.
pub fn tasks(function: &Function) -> Result<(), Fault> {
    check(function, Form::Task)?;
    let fits = function.params().iter().map(|&param| function.ty(param)).eq([Type::I64; 4]);
    within(&function.name, require(fits && function.results.is_empty(), "task form takes four i64s and gives nothing"))
}

fn fit(objects: impl Iterator<Item = (u64, u32)>) -> Check {
    let mut total = 0u64;
    for (size, align) in objects {
        require(align.is_power_of_two(), "an alignment is not a power of two")?;
        total = total.saturating_add(size).saturating_add(align.into());
    }
    require(total <= MAX_BYTES, "too large")
}

fn global(module: &Module, global: &Global) -> Check {
    require(matches!(global.space, Space::Global | Space::Constant | Space::Local), "not a space for a variable")?;
    require(global.bytes.len() as u64 <= global.size, "the initialiser is longer than the variable")?;
    global.relocations.iter().try_for_each(|&(offset, target)| {
        require(offset.saturating_add(8) <= global.size, "a relocation lies outside the variable")?;
        require(module.globals.get(target).is_some_and(|to| to.space != Space::Local), "a relocation has no target")
    })
}

fn kernel(module: &Module, kernel: &Kernel, args_read: u64) -> Check {
    let Some(Callable::Defined(entry, _)) = module.functions.get(kernel.entry) else { return Err("has no entry") };
    require(entry.params().is_empty() && entry.results.is_empty(), "the entry has parameters or results")?;
    require(args_read <= kernel.params.len() as u64, "reads an argument that it does not have")?;
    kernel.params.iter().try_for_each(|param| match param.kind {
        ParamKind::Scalar { size } => require(matches!(size, 1 | 2 | 4 | 8), "a scalar parameter has an odd size"),
        ParamKind::Buffer(space) => require(matches!(space, Space::Global | Space::Constant), "not a buffer's space"),
        _ => Ok(()),
    })?;
    require(!kernel.required_local_size.is_some_and(|size| size.contains(&0)), "requires an empty group")
}

#[derive(Clone, Default)]
struct Summary {
    callees: Vec<FuncId>,
    /// One more than the highest argument read.
    args: u64,
}

/// Extends each function's `args` to its callees', and finds recursion on the way.
fn close_over_calls(module: &Module, summaries: &mut SecondaryMap<FuncId, Summary>) -> Result<(), Fault> {
    let mut active = vec![false; module.functions.len()];
    for root in module.functions.keys() {
        let mut stack = vec![root];
        while let Some(&caller) = stack.last() {
            if let Some(callee) = summaries[caller].callees.pop() {
                active[caller.index()] = true;
                if let (true, Callable::Defined(function, _)) = (active[callee.index()], &module.functions[callee]) {
                    return within(&function.name, Err("is recursive"));
                }
                stack.push(callee);
            } else {
                active[caller.index()] = false;
                stack.pop();
                if let Some(&outer) = stack.last() {
                    summaries[outer].args = summaries[outer].args.max(summaries[caller].args);
                }
            }
        }
    }
    Ok(())
}

struct Checker<'a> {
    function: &'a Function,
    form: Form<'a>,
    cfg: Cfg,
    /// Each value's block, and its place there: parameters are at 0 and instructions from 1.
    places: Vec<Option<(BlockId, usize)>>,
}

fn check(function: &Function, form: Form<'_>) -> Result<Summary, Fault> {
    let name = &function.name;
    within(name, outline(function, form))?;
    let mut checker = Checker { function, form, cfg: Cfg::new(function), places: vec![None; function.values.len()] };
    for &block in &checker.cfg.order {
        let params = function[block].params.iter().map(|&value| (value, 0));
        for (value, place) in params.chain(function[block].insts.iter().copied().zip(1..)) {
            within(
                format_args!("{name}: {block}: {value}"),
                place_once(function, &mut checker.places, value, block, place),
            )?;
        }
    }
    let mut summary = Summary::default();
    for &block in &checker.cfg.order {
        for &param in &function[block].params {
            within(format_args!("{name}: {block}: {param}"), checker.value_type(function.ty(param)))?;
        }
        for (&value, place) in function[block].insts.iter().zip(1..) {
            let verdict = checker.inst(value, block, place);
            within(format_args!("{name}: {block}: `{}`", function.display_inst(value)), verdict)?;
            match function[value].op {
                Op::Call(callee) => summary.callees.push(callee),
                Op::Arg(index) => summary.args = summary.args.max(u64::from(index) + 1),
                _ => {}
            }
        }
        within(format_args!("{name}: the end of {block}"), checker.terminator(block))?;
    }
    Ok(summary)
}

fn outline(function: &Function, form: Form<'_>) -> Check {
    require(!function.blocks.is_empty(), "has no entry block")?;
    for to in function.blocks.values().flat_map(|block| block.terminator.successors()) {
        require(function.blocks.is_valid(to), "an edge goes to no block")?;
        require(to != Function::ENTRY, "an edge goes to the entry")?;
    }
    match form {
        Form::WorkItem(_) => fit(function.slots.values().map(|slot| (slot.size, slot.align))),
        Form::Task => Ok(()),
    }
}

fn place_once(
    function: &Function,
    places: &mut [Option<(BlockId, usize)>],
    value: Value,
    block: BlockId,
    place: usize,
) -> Check {
    let op = function.values.get(value).ok_or("no such value")?.op;
    require(!op.is_constant(), "a constant belongs to no block")?;
    require((op == Op::Param) == (place == 0), "parameters and instructions are mixed up")?;
    require(places[value.index()].replace((block, place)).is_none(), "is defined twice")
}

impl Checker<'_> {
    fn value_type(&self, ty: Type) -> Check {
        require(ty.scalar != Scalar::Void, "has no value")?;
        match self.form {
            Form::WorkItem(_) => require(ty.lanes == 1, "work-item form has no vectors"),
            Form::Task => require(ty.lanes.is_power_of_two() && ty.lanes <= abi::MAX_LANES, "an odd number of lanes"),
        }
    }

    fn operand(&self, value: Value, block: BlockId, place: usize) -> Check {
        let inst = self.function.values.get(value).ok_or("an operand does not exist")?;
        match inst.op {
            Op::Const(bits) => self.constant(inst.ty, &[bits]),
            Op::ConstLanes(id) => self.constant(inst.ty, self.table(id, inst.ty)?),
            _ => {
                let (home, at) = self.places[value.index()].ok_or("an operand is in no reachable block")?;
                let available = if home == block { at < place } else { self.cfg.dominates(home, block) };
                require(available, "an operand does not dominate its use")
            }
        }
    }

    fn constant(&self, ty: Type, lanes: &[u64]) -> Check {
        self.value_type(ty)?;
        require(lanes.iter().all(|&bits| ty.scalar.truncate(bits) == bits), "a constant is wider than its type")
    }

    fn table(&self, id: crate::TableId, ty: Type) -> Result<&[u64], &'static str> {
        require(id.index() < self.function.table_count(), "no such table")?;
        let table = self.function.table(id);
        require(table.len() == usize::from(ty.lanes), "a table does not have one entry for each lane").map(|()| table)
    }

    fn inst(&self, value: Value, block: BlockId, place: usize) -> Check {
        let inst = &self.function[value];
        inst.args.iter().try_for_each(|&arg| self.operand(arg, block, place))?;
        if inst.ty != Type::VOID {
            self.value_type(inst.ty)?;
        }
        if let Form::WorkItem(Some(module)) = self.form {
            let located = inst.location.line == 0 || usize::from(inst.location.file) < module.files.len();
            require(located, "its location is in no file")?;
        }
        self.signature(inst, block)
    }

    fn terminator(&self, block: BlockId) -> Check {
        let Self { function, .. } = *self;
        let terminator = &function[block].terminator;
        terminator.uses().try_for_each(|value| self.operand(value, block, usize::MAX))?;
        for Edge { to, args } in terminator.edges() {
            let fits = self.types(args).eq(self.types(&function[*to].params));
            require(fits, "an edge's arguments do not match its target's parameters")?;
        }
        match terminator {
            Terminator::Jump(_) => Ok(()),
            Terminator::Branch(condition, _) => require(function.ty(*condition) == Type::BOOL, "needs a scalar bool"),
            Terminator::Return(values) => require(
                self.types(values).eq(function.results.iter().copied()),
                "does not return the function's results",
            ),
        }
    }

    fn types(&self, values: &[Value]) -> impl Iterator<Item = Type> {
        values.iter().map(|&value| self.function.ty(value))
    }
}
