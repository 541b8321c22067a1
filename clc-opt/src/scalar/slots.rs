//! Turns slots whose address goes nowhere into SSA values.
//!
//! A slot is cut into cells of 1, 2, 4 or 8 bytes, sized by how each part is accessed. An access that is not exactly
//! one cell, as through a union, is assembled with shifts and masks. One at a dynamic offset becomes a chain of
//! selects over the places that it may reach. Reads outside the slot give zero, and writes there are dropped.
//! `volatile` changes nothing, as nothing else can see such a slot.
//!
//! Keeps the CFG, and leaves the folding of what it emits to the next copy.

use clc_ir::cfg::Cfg;
use clc_ir::ssa::{Ssa, Variable};
use clc_ir::{Binary, Builder, Cond, Convert, Function, Op, Query, Scalar, SlotId, Space, Type, Value, Width};
use cranelift_entity::{EntityRef, SecondaryMap};

use super::replace::Replacements;
use super::{bits, sweep};

/// Larger slots stay in memory.
pub const SIZE_LIMIT: u64 = 4096;

/// The most selects that replace an access. One whose offset differs between work-items would be a gather or scatter;
/// any other is a single vector access.
const VARYING_PLACES: usize = 16;
const UNIFORM_PLACES: usize = 2;

#[derive(Clone, Copy, PartialEq)]
pub enum Offsets {
    Constant,
    /// For when unrolling has made constant all that it can.
    Dynamic,
}

/// `slot + offset`, plus an unknown multiple of `2^step` unless `step` is `FIXED`.
#[derive(Clone, Copy)]
struct Pointer {
    slot: SlotId,
    offset: i64,
    step: u8,
    varies: bool,
}

const FIXED: u8 = 62;

/// A load or store of a slot.
#[derive(Clone, Copy)]
struct Touch {
    pointer: Pointer,
    scalar: Scalar,
    width: Width,
    bytes: u64,
    stores: bool,
}

impl Touch {
    fn of(function: &Function, pointers: &[Option<Pointer>], value: Value) -> Option<Self> {
        let inst = &function[value];
        let (Op::Load(access) | Op::Store(access)) = inst.op else { return None };
        let mut pointer = pointers.get(inst.args[0].index()).copied().flatten()?;
        pointer.offset = pointer.offset.wrapping_add(access.offset.into());
        let scalar = function.ty(inst.args.get(3).copied().unwrap_or(value)).scalar;
        let (bytes, stores) = (access.width.bytes(scalar).into(), inst.args.len() > 3);
        let plain = function.as_constant(inst.args[1]) == Some(0);
        plain.then_some(Self { pointer, scalar, width: access.width, bytes, stores })
    }

    /// The offsets within a slot of this size that it may start at.
    fn places(self, size: u64) -> impl Iterator<Item = u64> {
        let step = 1u64 << self.pointer.step;
        (self.pointer.offset as u64 % step..(size + 1).saturating_sub(self.bytes)).step_by(step as usize)
    }
}

/// Eight aligned bytes of a slot.
#[derive(Clone, Default)]
struct Chunk {
    /// Accesses of 1, 2, and 4 or 8 bytes.
    counts: [u32; 3],
    narrow_load: bool,
    wide_store: bool,
    /// Whether each half is accessed as a float, and the whole as a double.
    floats: [bool; 3],
    cells: [Option<Variable>; 8],
}

impl Chunk {
    fn note(&mut self, touch: Touch, start: u64) {
        self.counts[touch.bytes.ilog2().min(2) as usize] += 1;
        self.narrow_load |= !touch.stores && touch.bytes < 8;
        self.wide_store |= touch.stores && touch.bytes == 8;
        self.floats[if touch.bytes == 8 { 2 } else { start as usize % 8 / 4 }] |= touch.scalar.is_float();
    }

    fn cell_bytes(&self) -> u64 {
        let commonest = (0..3).max_by_key(|&log| self.counts[log]).unwrap_or(2);
        if self.wide_store && !self.narrow_load { 8 } else { 1 << commonest }
    }
}

#[derive(Clone, Copy, Default)]
struct Usage {
    accessed: bool,
    escapes: bool,
    loaded: bool,
    too_dynamic: bool,
    first_chunk: usize,
}

impl Usage {
    fn goes(self) -> bool {
        self.accessed && !self.escapes && !(self.loaded && self.too_dynamic)
    }
}

/// Says whether a slot went.
pub fn promote(function: &mut Function, cfg: &Cfg, offsets: Offsets) -> bool {
    if function.slots.is_empty() {
        return false;
    }
    let pointers = trace_pointers(function, cfg, offsets);
    let (mut usage, touches) = survey(function, cfg, &pointers, offsets);
    if !usage.values().any(|usage| usage.goes()) {
        return false;
    }
    let mut chunks = Vec::new();
    for (slot, usage) in usage.iter_mut().filter(|(_, usage)| usage.goes() && usage.loaded) {
        usage.first_chunk = chunks.len();
        chunks.resize(chunks.len() + function.slots[slot].size.div_ceil(8) as usize, Chunk::default());
    }
    for touch in touches {
        let (slot, usage) = (touch.pointer.slot, usage[touch.pointer.slot]);
        for start in touch.places(function.slots[slot].size).take_while(|_| usage.goes() && usage.loaded) {
            (start / 8..(start + touch.bytes).div_ceil(8))
                .for_each(|chunk| chunks[usage.first_chunk + chunk as usize].note(touch, start));
        }
    }
    let builder = Builder::new(std::mem::replace(function, Function::new("", &[], &[])));
    *function = Rewriter { builder, ssa: Ssa::new(), chunks, usage }.run(cfg, &pointers);
    true
}

fn trace_pointers(function: &Function, cfg: &Cfg, offsets: Offsets) -> Vec<Option<Pointer>> {
    let mut pointers = vec![None::<Pointer>; function.values.len()];
    let traits = if offsets == Offsets::Dynamic { offset_traits(function, cfg) } else { Vec::new() };
    for &value in cfg.order.iter().flat_map(|&block| &function[block].insts) {
        let inst = &function[value];
        pointers[value.index()] = match inst.op {
            Op::SlotAddress(slot) => Some(Pointer { slot, offset: 0, step: FIXED, varies: false }),
            Op::Binary(Binary::PtrAdd) => pointers[inst.args[0].index()].map(|base| {
                let (possible, varies) = traits.get(inst.args[1].index()).copied().unwrap_or((1, false));
                match function.as_constant(inst.args[1]) {
                    Some(bits) => Pointer { offset: base.offset.wrapping_add(bits as i64), ..base },
                    None => {
                        let step = base.step.min(possible.trailing_zeros().min(31) as u8);
                        Pointer { step, varies: base.varies || varies, ..base }
                    }
                }
            }),
            _ => continue,
        };
    }
    pointers
}

/// Each value's possible bits, and a guess at whether it differs between work-items.
fn offset_traits(function: &Function, cfg: &Cfg) -> Vec<(u64, bool)> {
    let start = |value| (function.as_constant(value).unwrap_or(bits::ones(function.ty(value).scalar)), false);
    let mut traits: Vec<(u64, bool)> = function.values.keys().map(start).collect();
    for &block in &cfg.order {
        for edge in sweep::incoming(function, cfg, block) {
            for (param, arg) in function[block].params.iter().zip(&edge.args) {
                traits[param.index()].1 |= traits[arg.index()].1;
            }
        }
        for &value in &function[block].insts {
            let inst = &function[value];
            let varies = match inst.op {
                Op::WorkItem(Query::GlobalId | Query::LocalId, _) | Op::Atomic(..) => true,
                Op::Load(access) if access.space == Space::Private => true,
                _ => inst.args.iter().any(|arg| traits[arg.index()].1),
            };
            traits[value.index()] =
                (bits::possible(function, inst.op, inst.ty, &inst.args, |arg| traits[arg.index()].0), varies);
        }
    }
    traits
}

fn survey(
    function: &Function,
    cfg: &Cfg,
    pointers: &[Option<Pointer>],
    offsets: Offsets,
) -> (SecondaryMap<SlotId, Usage>, Vec<Touch>) {
    let mut usage = SecondaryMap::<SlotId, Usage>::with_capacity(function.slots.len());
    let mut touches = Vec::new();
    let mut escape = |value: Value| pointers[value.index()].inspect(|pointer| usage[pointer.slot].escapes = true);
    for &block in &cfg.order {
        for &value in &function[block].insts {
            let touch = Touch::of(function, pointers, value);
            let followed = usize::from(touch.is_some() || pointers[value.index()].is_some());
            function[value].args.iter().skip(followed).for_each(|&arg| _ = escape(arg));
            touches.extend(touch);
        }
        function[block].terminator.uses().for_each(|value| _ = escape(value));
    }
    for touch in &touches {
        let (Pointer { slot, step, varies, .. }, size) = (touch.pointer, function.slots[touch.pointer.slot].size);
        let limit = if varies { VARYING_PLACES } else { UNIFORM_PLACES };
        let selects = offsets == Offsets::Dynamic && touch.places(size.min(SIZE_LIMIT)).nth(limit).is_none();
        usage[slot].accessed = true;
        usage[slot].loaded |= !touch.stores;
        usage[slot].too_dynamic |= size > SIZE_LIMIT || step != FIXED && !selects;
    }
    (usage, touches)
}

struct Cell {
    variable: Variable,
    scalar: Scalar,
    start: u64,
    bytes: u64,
}

/// The bits of a cell narrower than its type are in the low end; the rest mean nothing.
struct Rewriter {
    builder: Builder,
    ssa: Ssa,
    chunks: Vec<Chunk>,
    usage: SecondaryMap<SlotId, Usage>,
}

impl Rewriter {
    fn run(mut self, cfg: &Cfg, pointers: &[Option<Pointer>]) -> Function {
        let mut replacements = Replacements::default();
        for &block in &cfg.order {
            self.builder.block = block;
            for value in std::mem::take(&mut self.builder.function.blocks[block].insts) {
                let function = &mut self.builder.function;
                let goes = |pointer: Pointer| self.usage[pointer.slot].goes();
                if let Some(touch) = Touch::of(function, pointers, value).filter(|touch| goes(touch.pointer)) {
                    replacements.resolve_operands(function, value);
                    if let Some(loaded) = self.rewrite(value, touch) {
                        replacements.insert(value, loaded);
                    }
                    continue;
                }
                // With the slot at address zero, a pointer into it is its own offset.
                match function[value].op {
                    _ if !pointers[value.index()].is_some_and(goes) => {}
                    Op::SlotAddress(_) => {
                        replacements.insert(value, function.constant(Type::I64, 0));
                        continue;
                    }
                    _ => function.values[value].op = Op::Binary(Binary::Add),
                }
                function.blocks[block].insts.push(value);
            }
        }
        let mut function = self.builder.function;
        replacements.apply(&mut function, cfg);
        self.ssa.finish(&mut function);
        function
    }

    /// Gives the value of a load.
    fn rewrite(&mut self, value: Value, touch: Touch) -> Option<Value> {
        let inst = &self.builder.function[value];
        let (Op::Load(access) | Op::Store(access)) = inst.op else { return None };
        let (base, stored) = (inst.args[0], inst.args.get(3).copied());
        self.builder.location = inst.location;
        if !self.usage[touch.pointer.slot].loaded {
            return None;
        }
        let mut loaded = None;
        for start in touch.places(self.builder.function.slots[touch.pointer.slot].size) {
            let is_here = (touch.pointer.step != FIXED).then(|| {
                let offset = self.builder.convert(Convert::Truncate, Scalar::I32, base);
                let place = self.builder.constant(Type::I32, start.wrapping_sub(access.offset as u64));
                self.builder.compare(Cond::Eq, offset, place)
            });
            match (stored, is_here) {
                (Some(stored), None) => self.write(touch, start, stored),
                (Some(stored), Some(is_here)) => {
                    let old = self.read(touch, start);
                    let new = self.builder.select(is_here, stored, old);
                    self.write(touch, start, new);
                }
                (None, _) => {
                    let here = self.read(touch, start);
                    let choice = is_here.zip(loaded);
                    loaded =
                        Some(choice.map_or(here, |(is_here, earlier)| self.builder.select(is_here, here, earlier)));
                }
            }
        }
        stored.is_none().then(|| loaded.unwrap_or_else(|| self.builder.constant(Type::new(touch.scalar, 1), 0)))
    }

    fn cell_at(&mut self, slot: SlotId, offset: u64) -> Cell {
        let chunk = &mut self.chunks[self.usage[slot].first_chunk + offset as usize / 8];
        let bytes = chunk.cell_bytes();
        let scalar = match bytes {
            8 if chunk.floats[2] => Scalar::F64,
            4 if chunk.floats[offset as usize % 8 / 4] => Scalar::F32,
            _ => integer(bytes),
        };
        let start = offset - offset % bytes;
        let variable = *chunk.cells[start as usize % 8].get_or_insert_with(|| self.ssa.declare(Type::new(scalar, 1)));
        Cell { variable, scalar, start, bytes }
    }

    fn get(&mut self, cell: &Cell) -> Value {
        self.ssa.get(&mut self.builder.function, self.builder.block, cell.variable)
    }

    fn read(&mut self, touch: Touch, start: u64) -> Value {
        let (mut at, end, mut whole) = (start, start + touch.bytes, None);
        while at < end {
            let cell = self.cell_at(touch.pointer.slot, at);
            let (held, next) = (self.get(&cell), end.min(cell.start + cell.bytes));
            if (cell.start, cell.bytes, touch.width) == (start, touch.bytes, Width::Full) {
                return self.cast(held, touch.scalar);
            }
            let piece = self.piece(held, at - cell.start, next - at, at - start, integer(touch.bytes));
            whole = Some(whole.map_or(piece, |whole| self.builder.binary(Binary::Or, whole, piece)));
            at = next;
        }
        let mut whole = whole.expect("an access has bytes");
        if matches!(touch.width, Width::S8 | Width::S16) {
            whole = self.shift(Binary::Shl, whole, 4 - touch.bytes);
            whole = self.shift(Binary::AShr, whole, 4 - touch.bytes);
        }
        self.cast(whole, touch.scalar)
    }

    fn write(&mut self, touch: Touch, start: u64, value: Value) {
        let (mut at, end) = (start, start + touch.bytes);
        while at < end {
            let cell = self.cell_at(touch.pointer.slot, at);
            let (next, scalar) = (end.min(cell.start + cell.bytes), integer(cell.bytes));
            let mut new = value;
            if (cell.start, cell.bytes) != (start, touch.bytes) {
                new = self.piece(value, at - start, next - at, at - cell.start, scalar);
            }
            if next - at < cell.bytes {
                let old = self.get(&cell);
                let old = self.cast(old, scalar);
                let kept = self.builder.binary_with(Binary::And, old, !(mask(next - at) << ((at - cell.start) * 8)));
                new = self.builder.binary(Binary::Or, kept, new);
            }
            let new = self.cast(new, cell.scalar);
            self.ssa.set(self.builder.block, cell.variable, new);
            at = next;
        }
    }

    /// An integer that has `bytes` bytes of `value`, moved from one position to another, and zeros elsewhere.
    fn piece(&mut self, value: Value, from: u64, bytes: u64, to: u64, scalar: Scalar) -> Value {
        let own = integer(self.builder.ty(value).scalar.bytes().into());
        let value = self.cast(value, own);
        let mut value = self.shift(Binary::LShr, value, from);
        if own != scalar {
            value =
                self.builder.convert(if own == Scalar::I64 { Convert::Truncate } else { Convert::ZExt }, scalar, value);
        }
        let value = self.builder.binary_with(Binary::And, value, mask(bytes));
        self.shift(Binary::Shl, value, to)
    }

    fn shift(&mut self, op: Binary, value: Value, bytes: u64) -> Value {
        if bytes == 0 { value } else { self.builder.binary_with(op, value, bytes * 8) }
    }

    fn cast(&mut self, value: Value, to: Scalar) -> Value {
        if self.builder.ty(value).scalar == to { value } else { self.builder.convert(Convert::Bitcast, to, value) }
    }
}

fn integer(bytes: u64) -> Scalar {
    if bytes == 8 { Scalar::I64 } else { Scalar::I32 }
}

fn mask(bytes: u64) -> u64 {
    u64::MAX >> (64 - bytes * 8)
}
