//! Emits the instructions of a body for a tile, each as its shape allows: on scalars or on vectors.

use std::iter::repeat_n;

use clc_ir::{Binary, BlockId, Builder, Function, Op, Scalar, Space, Type, Unary, Value, Values};
use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::Prepared;
use super::analysis::Analysis;
use super::clusters::{Clusters, Role, Site};
use super::order::{Order, Position};
use super::shape::{Pattern, Shape};
use super::tile::Tile;
use crate::Remark;

/// Scratch starts with this much room for taking vectors apart. What follows starts inside a page, since a masked
/// access is very slow if its idle lanes reach into a page that was never touched.
pub const SPILL_BYTES: u64 = 2560;

/// The most instructions of a block that is emitted twice.
const COPIED_INSTS: usize = 160;

/// What stands for one value of the body: its scalars if its shape is exact, otherwise its vectors.
pub type Parts = SmallVec<Value, 4>;

/// What the code starts from.
pub struct Entry {
    /// For each parameter, its value in the first lane.
    pub inputs: Vec<Value>,
    /// The parameters that point to small buffers, and the sizes of those.
    pub tables: Vec<(Value, u64)>,
    /// The first lane is active.
    pub mask: Parts,
    pub frame: Value,
    pub scratch: Value,
    /// Whether a mask can be rearranged as cheaply as any vector.
    pub cheap_masks: bool,
    /// Whether a block may be emitted twice.
    pub may_copy: bool,
}

/// Leaves the builder in the block that is reached when every lane has returned.
pub fn emit(
    b: &mut Builder,
    prepared: &Prepared,
    analysis: &mut Analysis,
    tile: &Tile,
    entry: Entry,
    remarks: &mut Vec<Remark>,
) {
    let function = &prepared.body.function;
    let mut parts = SecondaryMap::with_capacity(function.values.len());
    for (&param, &input) in function.params().iter().zip(&entry.inputs) {
        parts[param] = SmallVec::from([input]);
    }
    let mask = entry.mask.clone();
    Emitter { b, function, order: &prepared.order, used: &prepared.used, analysis, tile, parts, mask, entry, remarks }
        .blocks();
}

pub(super) struct Emitter<'a> {
    pub b: &'a mut Builder,
    pub function: &'a Function,
    pub order: &'a Order,
    pub used: &'a SecondaryMap<Value, bool>,
    pub analysis: &'a mut Analysis,
    pub tile: &'a Tile,
    pub parts: SecondaryMap<Value, Parts>,
    /// The lanes that are running the current block.
    pub mask: Parts,
    pub entry: Entry,
    pub remarks: &'a mut Vec<Remark>,
}

impl Emitter<'_> {
    /// A short block under a bounds test gets a second copy for when every lane is active, because masked
    /// accesses stream much more slowly from memory.
    pub fn block(&mut self, position: Position, block: BlockId) {
        let (insts, mask) = (&self.function[block].insts, self.mask.clone());
        let streams = |&value: &Value| {
            Site::new(self.function, value).is_some_and(|site| {
                matches!(site.access.space, Space::Global | Space::Constant)
                    && site.shape(self.analysis).is_exact()
                    && !site.shape(self.analysis).is_uniform()
            })
        };
        if mask.iter().all(|&part| self.is_all(part))
            || !self.entry.may_copy
            || self.analysis.steps[position as usize].follows_data
            || insts.len() * self.tile.parts > COPIED_INSTS
            || !insts.iter().any(streams)
        {
            return self.instructions(block);
        }
        let [whole, partial, join] = [(); 3].map(|()| self.b.function.add_block());
        self.b.function.blocks[partial].cold = true;
        let (all, on) = (self.all(&mask), self.b.constant(self.wide(Scalar::Bool), 1));
        self.b.branch(all, whole, partial);
        for (copy, mask) in [(whole, repeat_n(on, mask.len()).collect()), (partial, mask)] {
            (self.b.block, self.mask) = (copy, mask);
            self.instructions(block);
            let results: Vec<Value> = insts.iter().flat_map(|&value| &self.parts[value]).copied().collect();
            self.b.jump(join, &results);
        }
        self.b.block = join;
        for &value in insts {
            self.parts[value]
                .iter_mut()
                .for_each(|part| *part = self.b.function.add_param(join, self.b.function.ty(*part)));
        }
    }

    fn instructions(&mut self, block: BlockId) {
        let clusters = Clusters::new(self.function, block, self.analysis, self.tile);
        for &value in &self.function[block].insts {
            let inst = &self.function[value];
            self.b.location = inst.location;
            match (inst.op, clusters.role(value)) {
                (_, Role::Follower(_)) => {}
                (Op::Load(_), Role::Leader(members)) => self.load(members),
                (Op::Store(_), Role::Leader(members)) => self.store(members),
                (Op::Load(_), _) => self.load(&[value]),
                (Op::Store(_), _) => self.store(&[value]),
                (Op::Prefetch, _) => self.prefetch(&inst.args),
                (op @ (Op::Fence | Op::AcquireRelease), _) => _ = self.b.inst(op, Type::VOID, &[]),
                (op, _) if op.is_sub_group() => self.parts[value] = self.sub_group_operation(value),
                (Op::All, _) => self.parts[value] = SmallVec::from([self.in_every_active_lane(inst.args[0])]),
                (op, _) if op.is_pure() => self.parts[value] = self.pure(value),
                _ => self.parts[value] = self.across_lanes(value),
            }
        }
    }

    fn in_every_active_lane(&mut self, condition: Value) -> Value {
        let mut misses = self.vectors(condition);
        for (part, miss) in misses.iter_mut().enumerate() {
            let fails = self.not(*miss);
            *miss = self.and(self.mask[part], fails);
        }
        let missed = self.any(&misses);
        self.not(missed)
    }

    /// Asks once for each cache line that the lanes name, if their distances are known. The operands are an address,
    /// or a root and a narrow offset.
    fn prefetch(&mut self, operands: &[Value]) {
        const LINE: i64 = 64;
        let Some((&moving, root)) = operands.split_last() else { return };
        let shape = self.shape(moving);
        if !shape.is_exact() || shape.by_row || !root.iter().all(|&root| self.shape(root).is_uniform()) {
            return;
        }
        let (mut first, mut offsets) = (self.scalar(moving), self.analysis.patterns.get(shape.pattern).to_vec());
        if let &[root] = root {
            if self.b.ty(first) == Type::I32 {
                first = self.b.convert(clc_ir::Convert::SExt, Scalar::I64, first);
            }
            let root = self.scalar(root);
            first = self.b.binary(Binary::Add, root, first);
        }
        offsets.dedup_by_key(|offset| offset.div_euclid(LINE));
        for offset in offsets {
            let line = self.b.binary_with(Binary::Add, first, offset as u64);
            self.b.inst(Op::Prefetch, Type::VOID, &[line]);
        }
    }

    fn pure(&mut self, value: Value) -> Parts {
        let (inst, shape) = (&self.function[value], self.shape(value));
        if shape.is_exact() {
            if let Some(kept) = self.analysis.kept(self.function, value) {
                return self.scalars(kept, false);
            }
            if let Some(known) = self.known_from_low_bits(value) {
                return known;
            }
            let args: SmallVec<Parts, 3> = inst.args.iter().map(|&arg| self.scalars(arg, shape.by_row)).collect();
            return self.each(inst.op, inst.ty, &args);
        }
        let mut args = SmallVec::<Parts, 3>::new();
        for &arg in &inst.args {
            let stays_scalar = inst.op == Op::Select && args.is_empty() && self.shape(arg).is_uniform();
            args.push(if stays_scalar {
                repeat_n(self.scalar(arg), self.tile.parts).collect()
            } else {
                self.vectors(arg)
            });
        }
        self.each(inst.op, self.wide(inst.ty.scalar), &args)
    }

    /// The scalars of an exact value, if alignment makes it a constant, or makes a mask change nothing.
    fn known_from_low_bits(&mut self, value: Value) -> Option<Parts> {
        let (inst, shape) = (&self.function[value], self.shape(value));
        let count = if shape.by_row { self.tile.rows() } else { 1 };
        if let Some(bits) = shape.low.constant(inst.ty.scalar) {
            return Some(repeat_n(self.b.constant(inst.ty, bits), count).collect());
        }
        let mask = self.function.as_constant(*inst.args.get(1)?).filter(|_| inst.op == Op::Binary(Binary::And))?;
        let operand = self.shape(inst.args[0]);
        let zeros =
            if shape.by_row { self.analysis.patterns.by_row(inst.ty.scalar, operand) } else { operand }.low.zeros();
        (inst.ty.scalar.is_int() && inst.ty.scalar.truncate(!mask) >> zeros.min(63) == 0)
            .then(|| self.scalars(inst.args[0], shape.by_row))
    }

    /// One instruction for each part.
    pub fn each(&mut self, op: Op, ty: Type, args: &[Parts]) -> Parts {
        let op = if op == Op::Binary(Binary::PtrAdd) { Op::Binary(Binary::Add) } else { op };
        (0..args[0].len())
            .map(|part| self.b.inst(op, ty, &args.iter().map(|arg| arg[part]).collect::<Values>()))
            .collect()
    }

    pub fn shape(&self, value: Value) -> Shape {
        self.analysis.shape(value)
    }

    pub fn wide(&self, scalar: Scalar) -> Type {
        Type::new(scalar, self.tile.lanes as u8)
    }

    pub fn remark(&mut self, message: &'static str) {
        self.remarks.push(Remark { location: self.b.location, message });
    }

    /// The first lane of a value whose shape is exact.
    pub fn scalar(&mut self, value: Value) -> Value {
        match self.function.as_constant(value) {
            Some(bits) => self.b.constant(self.function.ty(value), bits),
            None => self.parts[value][0],
        }
    }

    /// The first lane of the tile, or of each row, of a value whose shape is exact.
    pub fn scalars(&mut self, value: Value, by_row: bool) -> Parts {
        let shape = self.shape(value);
        if shape.by_row {
            return self.parts[value].clone();
        }
        let first = self.scalar(value);
        if !by_row {
            return SmallVec::from([first]);
        }
        let pattern = self.analysis.patterns.get(shape.pattern);
        let start =
            |&offset: &i64| if offset == 0 { first } else { self.b.binary_with(Binary::Add, first, offset as u64) };
        pattern.iter().step_by(self.tile.row).map(start).collect()
    }

    pub fn vectors(&mut self, value: Value) -> Parts {
        let (shape, &Tile { lanes, parts, row, .. }) = (self.shape(value), self.tile);
        if !shape.is_exact() {
            return self.parts[value].clone();
        }
        let ty = self.wide(self.function.ty(value).scalar);
        let scalars = self.scalars(value, false);
        let mut vectors: Parts = scalars.iter().map(|&scalar| self.splat(scalar)).collect();
        if !shape.by_row {
            vectors.resize(parts, vectors[0]);
        } else if row < lanes {
            let blend = |rows: &[Value]| {
                rows.iter().enumerate().skip(1).fold(rows[0], |lower, (n, &vector)| {
                    let from_here = self.constant_mask(|lane| lane >= n * row);
                    self.b.select(from_here, vector, lower)
                })
            };
            vectors = vectors.chunks(lanes / row).map(blend).collect();
        }
        if shape.pattern != Pattern::FLAT {
            for (part, vector) in vectors.iter_mut().enumerate() {
                let offsets = self.pattern_vector(ty, shape.pattern, part);
                *vector = self.b.binary(Binary::Add, *vector, offsets);
            }
        }
        vectors
    }

    pub fn pattern_vector(&mut self, ty: Type, pattern: Pattern, part: usize) -> Value {
        let lanes = &self.analysis.patterns.get(pattern)[part * self.tile.lanes..][..self.tile.lanes];
        self.b.function.constant_lanes(ty, &lanes.iter().map(|&lane| lane as u64).collect::<SmallVec<u64, 16>>())
    }

    pub fn splat(&mut self, scalar: Value) -> Value {
        let ty = self.wide(self.b.ty(scalar).scalar);
        match self.b.function.as_constant(scalar) {
            Some(bits) => self.b.constant(ty, bits),
            None => self.b.inst(Op::Splat, ty, &[scalar]),
        }
    }

    pub fn extract(&mut self, vector: Value, lane: usize) -> Value {
        self.b.inst(Op::Extract(lane as u8), self.b.ty(vector).with_lanes(1), &[vector])
    }

    pub fn constant_mask(&mut self, is_on: impl Fn(usize) -> bool) -> Value {
        let lanes: SmallVec<u64, 16> = (0..self.tile.lanes).map(|lane| is_on(lane).into()).collect();
        self.b.function.constant_lanes(self.wide(Scalar::Bool), &lanes)
    }

    pub fn is_all(&self, mask: Value) -> bool {
        self.b.function.as_constant(mask) == Some(1)
    }

    pub fn and(&mut self, a: Value, b: Value) -> Value {
        match (self.b.function.as_constant(a), self.b.function.as_constant(b)) {
            (Some(1), _) | (_, Some(0)) => b,
            (_, Some(1)) | (Some(0), _) => a,
            _ => self.b.binary(Binary::And, a, b),
        }
    }

    pub fn or(&mut self, a: Value, b: Value) -> Value {
        match (self.b.function.as_constant(a), self.b.function.as_constant(b)) {
            (Some(0), _) | (_, Some(1)) => b,
            (_, Some(0)) | (Some(1), _) => a,
            _ => self.b.binary(Binary::Or, a, b),
        }
    }

    pub fn not(&mut self, mask: Value) -> Value {
        self.b.unary(Unary::Not, mask)
    }

    pub fn any(&mut self, masks: &[Value]) -> Value {
        let union = masks[1..].iter().fold(masks[0], |union, &mask| self.or(union, mask));
        self.reduce(Op::Any, union)
    }

    pub fn all(&mut self, masks: &[Value]) -> Value {
        let common = masks[1..].iter().fold(masks[0], |common, &mask| self.and(common, mask));
        self.reduce(Op::All, common)
    }

    fn reduce(&mut self, op: Op, mask: Value) -> Value {
        match self.b.function.as_constant(mask) {
            Some(bit) => self.b.constant(Type::BOOL, bit),
            None => self.b.inst(op, Type::BOOL, &[mask]),
        }
    }
}
