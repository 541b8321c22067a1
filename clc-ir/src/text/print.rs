//! Prints the text form. A faulty function prints too, since that is when its text is wanted.

use std::fmt::{Display, Formatter, Result, from_fn};

use cranelift_entity::{EntityRef, EntitySet};

use super::names::Named;
use crate::{Access, BlockId, Callable, Edge, Function, Global, Kernel, Linkage, Module, Op, ParamKind};
use crate::{Scalar, TableId, Terminator, Type, Unroll, Value, Width};

impl Display for Type {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        f.write_str(self.scalar.name())?;
        if self.lanes == 1 { Ok(()) } else { write!(f, "x{}", self.lanes) }
    }
}

impl Display for Access {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        f.write_str(self.space.name())?;
        if self.width != Width::Full {
            write!(f, " {}", self.width.name())?;
        }
        for (word, number, usual) in
            [("scale", self.scale.into(), 1), ("offset", self.offset, 0), ("align", self.align.into(), 1)]
        {
            if number != usual {
                write!(f, " {word} {number}")?;
            }
        }
        flags(f, &[("volatile", self.volatile)])
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "function {}", quoted(&self.name))?;
        if !self.results.is_empty() {
            write!(f, " -> ({})", list(&self.results))?;
        }
        writeln!(f, " {{")?;
        for (id, slot) in &self.slots {
            writeln!(f, "    {id} = {} size {} align {}", quoted(&slot.name), slot.size, slot.align)?;
        }
        let reached = reached_blocks(self);
        for id in self.blocks.keys().filter(|&id| reached.contains(id)) {
            block(f, self, id)?;
        }
        writeln!(f, "}}")
    }
}

impl Display for Module {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        for file in &self.files {
            writeln!(f, "file {}", quoted(&file.name))?;
        }
        for (id, variable) in &self.globals {
            write!(f, "{id} = ")?;
            global(f, variable)?;
        }
        for (id, callable) in &self.functions {
            match callable {
                Callable::Defined(function, Linkage::Internal) => write!(f, "{id} = {function}")?,
                Callable::Defined(function, linkage) => write!(f, "{id} = {} {function}", linkage.name())?,
                Callable::Imported { name, params, results } => {
                    writeln!(f, "{id} = imported {} ({}) -> ({})", quoted(name), list(params), list(results))?;
                }
            }
        }
        self.kernels.iter().try_for_each(|each| kernel(f, each))
    }
}

impl Function {
    /// One instruction, as a line of the text form.
    pub fn display_inst(&self, value: Value) -> impl Display {
        from_fn(move |f| {
            let Some(inst) = self.values.get(value) else { return write!(f, "{value}") };
            if inst.ty != Type::VOID {
                write!(f, "{value}: {} = ", inst.ty)?;
            } else if matches!(inst.op, Op::Call(_)) {
                write!(f, "{value} = ")?;
            }
            operation(f, self, inst.op)?;
            if !inst.args.is_empty() {
                write!(f, " {}", operands(self, &inst.args))?;
            }
            let at = inst.location;
            if at.line == 0 { Ok(()) } else { write!(f, " @{}:{}:{}", at.file, at.line, at.column) }
        })
    }
}

fn reached_blocks(function: &Function) -> EntitySet<BlockId> {
    let (mut reached, mut pending) = (EntitySet::new(), vec![Function::ENTRY]);
    while let Some(id) = pending.pop() {
        if function.blocks.is_valid(id) && reached.insert(id) {
            pending.extend(function[id].terminator.successors());
        }
    }
    reached
}

fn block(f: &mut Formatter<'_>, function: &Function, id: BlockId) -> Result {
    let block = &function[id];
    write!(f, "{id}")?;
    if !block.params.is_empty() {
        let ty = |param| function.values.get(param).map_or(Type::VOID, |inst| inst.ty);
        write!(f, "({})", list(block.params.iter().map(|&param| format!("{param}: {}", ty(param)))))?;
    }
    flags(f, &[("cold", block.cold), (block.unroll.name(), block.unroll != Unroll::Unspecified)])?;
    writeln!(f, ":")?;
    for &value in &block.insts {
        writeln!(f, "    {}", function.display_inst(value))?;
    }
    match &block.terminator {
        Terminator::Jump(to) => writeln!(f, "    jump {}", edge(function, to)),
        Terminator::Branch(condition, [yes, no]) => {
            writeln!(f, "    branch {}, {}, {}", operand(function, *condition), edge(function, yes), edge(function, no))
        }
        Terminator::Return(values) if values.is_empty() => writeln!(f, "    return"),
        Terminator::Return(values) => writeln!(f, "    return {}", operands(function, values)),
    }
}

fn edge(function: &Function, edge: &Edge) -> impl Display {
    from_fn(move |f| match edge.args.as_slice() {
        [] => write!(f, "{}", edge.to),
        args => write!(f, "{}({})", edge.to, operands(function, args)),
    })
}

fn operation(f: &mut Formatter<'_>, function: &Function, op: Op) -> Result {
    match op {
        Op::Const(_) | Op::ConstLanes(_) => f.write_str("constant"),
        Op::Unary(op) => f.write_str(op.name()),
        Op::Binary(op) => f.write_str(op.name()),
        Op::Compare(op) => f.write_str(op.name()),
        Op::Convert(op) => f.write_str(op.name()),
        Op::Load(access) => write!(f, "load {access}"),
        Op::Store(access) => write!(f, "store {access}"),
        Op::Atomic(op, space) => write!(f, "atomic {} {}", op.name(), space.name()),
        Op::SubGroupCombine(how, op) => write!(f, "sub_group_combine {} {}", how.name(), op.name()),
        Op::Narrow(op, element) => write!(f, "narrow {} {}", op.name(), element.name()),
        Op::Call(callee) => write!(f, "call {callee}"),
        Op::CallResult(index) => write!(f, "result {index}"),
        Op::SlotAddress(slot) => write!(f, "address {slot}"),
        Op::GlobalAddress(global) => write!(f, "address {global}"),
        Op::Arg(index) => write!(f, "arg {index}"),
        Op::WorkItem(query, dimension) => write!(f, "{} {dimension}", query.name()),
        Op::Service(service) => write!(f, "service {}", service.name()),
        Op::IsInSpace(space) => write!(f, "is_in {}", space.name()),
        Op::Extract(lane) => write!(f, "extract {lane}"),
        Op::Shuffle(id) => write!(f, "shuffle [{}]", list(table(function, id))),
        _ => f.write_str(op.name()),
    }
}

fn table(function: &Function, id: TableId) -> &[u64] {
    if id.index() < function.table_count() { function.table(id) } else { &[] }
}

fn operands(function: &Function, values: &[Value]) -> impl Display {
    list(values.iter().map(move |&value| operand(function, value)))
}

fn operand(function: &Function, value: Value) -> impl Display {
    from_fn(move |f| match function.values.get(value).map(|inst| (inst.op, inst.ty)) {
        Some((Op::Const(bits), Type::BOOL)) => write!(f, "{}", number(Scalar::Bool, bits)),
        Some((Op::Const(bits), ty)) => write!(f, "{}:{ty}", number(ty.scalar, bits)),
        Some((Op::ConstLanes(id), ty)) => {
            write!(f, "[{}]:{ty}", list(table(function, id).iter().map(|&bits| number(ty.scalar, bits))))
        }
        _ => write!(f, "{value}"),
    })
}

fn number(scalar: Scalar, bits: u64) -> impl Display {
    from_fn(move |f| match scalar {
        Scalar::Bool => write!(f, "{}", bits != 0),
        Scalar::F32 if f32::from_bits(bits as u32).is_finite() => write!(f, "{:?}", f32::from_bits(bits as u32)),
        Scalar::F64 if f64::from_bits(bits).is_finite() => write!(f, "{:?}", f64::from_bits(bits)),
        Scalar::I32 | Scalar::I64 if scalar.signed(bits).unsigned_abs() < 1 << 20 => scalar.signed(bits).fmt(f),
        _ => write!(f, "{bits:#x}"),
    })
}

fn global(f: &mut Formatter<'_>, global: &Global) -> Result {
    let Global { name, space, size, align, linkage, .. } = global;
    write!(f, "{} {} {} size {size} align {align}", linkage.name(), space.name(), quoted(name))?;
    flags(f, &[("imported", global.imported)])?;
    if !global.bytes.is_empty() {
        write!(f, " bytes \"{}\"", global.bytes.escape_ascii())?;
    }
    for (offset, target) in &global.relocations {
        write!(f, " at {offset} {target}")?;
    }
    writeln!(f)
}

fn kernel(f: &mut Formatter<'_>, kernel: &Kernel) -> Result {
    write!(f, "kernel {} {}", quoted(&kernel.name), kernel.entry)?;
    if let Some(size) = kernel.required_local_size {
        write!(f, " local_size [{}]", list(size))?;
    }
    if !kernel.attributes.is_empty() {
        write!(f, " attributes {}", quoted(&kernel.attributes))?;
    }
    let math = kernel.math;
    flags(f, &[("uniform_groups", kernel.uniform_groups), ("denormals_are_zero", math.denormals_are_zero)])?;
    flags(f, &[("no_signed_zeros", math.no_signed_zeros), ("finite", math.finite), ("reassociate", math.reassociate)])?;
    writeln!(f, " {{")?;
    for param in &kernel.params {
        write!(f, "    {} {} ", quoted(&param.name), quoted(&param.type_name))?;
        match param.kind {
            ParamKind::Scalar { size } => write!(f, "scalar {size}"),
            ParamKind::Bytes { size } => write!(f, "bytes {size}"),
            ParamKind::Buffer(space) => write!(f, "buffer {}", space.name()),
            ParamKind::Local => write!(f, "local"),
            ParamKind::Image(kind, mode) => write!(f, "{} {}", kind.name(), mode.name()),
            ParamKind::Sampler => write!(f, "sampler"),
            ParamKind::Pipe(mode) => write!(f, "pipe {}", mode.name()),
        }?;
        flags(f, &[("const", param.is_const), ("volatile", param.is_volatile), ("restrict", param.is_restrict)])?;
        writeln!(f)?;
    }
    writeln!(f, "}}")
}

fn flags(f: &mut Formatter<'_>, flags: &[(&str, bool)]) -> Result {
    flags.iter().filter(|(_, set)| *set).try_for_each(|(name, _)| write!(f, " {name}"))
}

fn quoted(text: &str) -> impl Display {
    from_fn(move |f| write!(f, "\"{}\"", text.as_bytes().escape_ascii()))
}

fn list(items: impl IntoIterator<Item: Display> + Clone) -> impl Display {
    from_fn(move |f| {
        let mut items = items.clone().into_iter().enumerate();
        items.try_for_each(|(index, item)| write!(f, "{}{item}", if index == 0 { "" } else { ", " }))
    })
}
