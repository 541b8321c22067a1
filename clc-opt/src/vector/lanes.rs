//! Emits what is not done lane-wise: atomics and services, one active lane after another, and the sub-group
//! operations, which read other lanes.

use clc_ir::abi::frame;
use clc_ir::{Access, Atomic, Binary, Cond, Convert, Op, Scalar, Space, Type, Unary, Value, Values, Width};
use smallvec::smallvec;

use super::emit::{Emitter, Parts};

/// The most lanes that can be taken one at a time: their mask is one word.
pub const MOST_LANES: usize = 64;

fn spill_access(area: usize, scalar: Scalar, first_lane: usize) -> Access {
    let offset = area * 8 * MOST_LANES + first_lane * scalar.bytes() as usize;
    Access { offset: offset as i32, scale: scalar.bytes() as u8, ..Access::new(Space::Private, Width::Full, 1) }
}

/// The operation that merges two operands of an atomic, and the operand that changes nothing.
fn merger(atomic: Atomic, scalar: Scalar) -> Option<(Binary, u64)> {
    let lowest = 1 << (scalar.bits() - 1);
    Some(match atomic {
        Atomic::Add => (Binary::Add, 0),
        Atomic::And => (Binary::And, u64::MAX),
        Atomic::Or => (Binary::Or, 0),
        Atomic::Xor => (Binary::Xor, 0),
        Atomic::SMin => (Binary::SMin, lowest - 1),
        Atomic::SMax => (Binary::SMax, lowest),
        Atomic::UMin => (Binary::UMin, u64::MAX),
        Atomic::UMax => (Binary::UMax, 0),
        Atomic::Exchange | Atomic::CompareExchange => return None,
    })
}

impl Emitter<'_> {
    pub(super) fn across_lanes(&mut self, value: Value) -> Parts {
        let inst = &self.function[value];
        if self.tile.width() == 1 {
            let args: Values = inst.args.iter().map(|&arg| self.scalar(arg)).collect();
            return smallvec![self.for_one_item(inst.op, inst.ty, &args)];
        }
        match inst.op {
            Op::Ballot => {
                let votes = [self.vectors(inst.args[0]), self.mask.clone()];
                let votes = self.each(Op::Binary(Binary::And), self.wide(Scalar::Bool), &votes);
                let bits = self.mask_bits(&votes);
                smallvec![self.b.convert(Convert::Truncate, Scalar::I32, bits)]
            }
            Op::SubGroupShuffle => self.sub_group_shuffle(value),
            Op::Atomic(atomic, _)
                if self.shape(inst.args[0]).is_uniform()
                    && let Some(merger) = merger(atomic, inst.ty.scalar) =>
            {
                self.merged_atomic(value, merger)
            }
            op => {
                self.remark("one lane at a time: an atomic or printf");
                let unused = self.b.constant(Type::I32, 0);
                self.each_lane(&inst.args, unused, inst.ty, |this, args, _| {
                    (this.for_one_item(op, inst.ty, args), unused)
                })
                .0
            }
        }
    }

    fn for_one_item(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        match op {
            Op::Service(service) => {
                let word = Access { offset: 8 * frame::SERVICE as i32, ..Access::new(Space::Constant, Width::Full, 8) };
                let (callee, number) =
                    (self.b.load(word, Type::I64, self.entry.frame), self.b.constant(Type::I64, service as u64));
                self.b.inst(Op::CallHost, ty, &[&[callee, self.entry.frame, number], args].concat())
            }
            // A group stays on one thread, so nothing can come between the load and the store.
            Op::Atomic(atomic, space @ (Space::Local | Space::Private)) => {
                let access = Access::new(space, Width::Full, 1);
                let old = self.b.load(access, ty, args[0]);
                let new = match (merger(atomic, ty.scalar), args.get(2)) {
                    (Some((op, _)), _) => self.b.binary(op, old, args[1]),
                    (None, Some(&desired)) => {
                        let matches = self.b.compare(Cond::Eq, old, args[1]);
                        self.b.select(matches, desired, old)
                    }
                    (None, None) => args[1],
                };
                self.b.store(access, args[0], new);
                old
            }
            _ => self.b.inst(op, ty, args),
        }
    }

    /// All lanes update one place: merges their operands and updates it once, as if they had gone in order.
    fn merged_atomic(&mut self, value: Value, (merge, neutral): (Binary, u64)) -> Parts {
        let inst = &self.function[value];
        let neutral = self.b.constant(inst.ty, neutral);
        let step = |this: &mut Self, args: &[Value], so_far| (so_far, this.b.binary(merge, so_far, args[0]));
        let (before, total) = self.each_lane(&inst.args[1..], neutral, inst.ty, step);
        let address = self.scalar(inst.args[0]);
        let old = self.for_one_item(inst.op, inst.ty, &[address, total]);
        let old = smallvec![self.splat(old); self.tile.parts];
        self.each(Op::Binary(merge), self.wide(inst.ty.scalar), &[old, before])
    }

    /// Runs `step` for each active lane, on that lane's operands and a value that is passed along.
    /// Returns the lanes' results and the last such value.
    fn each_lane(
        &mut self,
        args: &[Value],
        first: Value,
        ty: Type,
        step: impl Fn(&mut Self, &[Value], Value) -> (Value, Value),
    ) -> (Parts, Value) {
        let (scratch, lanes) = (self.entry.scratch, self.tile.lanes);
        for (area, &arg) in
            (1..).zip(args).filter(|(_, arg)| !self.analysis.shape(**arg).is_uniform()).collect::<Vec<_>>()
        {
            for (part, vector) in self.vectors(arg).into_iter().enumerate() {
                self.b.store(spill_access(area, self.b.ty(vector).scalar, part * lanes), scratch, vector);
            }
        }
        let [body, done] = [(); 2].map(|()| self.b.function.add_block());
        let active = self.mask_bits(&self.mask.clone());
        self.b.jump(body, &[active, first]);
        self.b.block = body;
        let (left, passed) =
            (self.b.function.add_param(body, Type::I64), self.b.function.add_param(body, self.b.function.ty(first)));
        let (lane, on) = (self.b.unary(Unary::Ctz, left), self.b.constant(Type::BOOL, 1));
        let operand = |(area, &arg): (usize, &Value)| match self.function.ty(arg) {
            _ if self.shape(arg).is_uniform() => self.scalar(arg),
            ty => self.b.inst(Op::Load(spill_access(area, ty.scalar, 0)), ty, &[scratch, lane, on]),
        };
        let operands: Values = (1..).zip(args).map(operand).collect();
        let (result, passed) = step(self, &operands, passed);
        self.b.inst(Op::Store(spill_access(0, ty.scalar, 0)), Type::VOID, &[scratch, lane, on, result]);
        let below = self.b.binary_with(Binary::Sub, left, 1);
        let (left, none) = (self.b.binary(Binary::And, left, below), self.b.constant(Type::I64, 0));
        let more = self.b.compare(Cond::Ne, left, none);
        self.b.branch(more, clc_ir::Edge { to: body, args: smallvec![left, passed] }, done);
        self.b.block = done;
        let wide = self.wide(ty.scalar);
        (
            (0..self.tile.parts)
                .map(|part| self.b.load(spill_access(0, ty.scalar, part * lanes), wide, scratch))
                .collect(),
            passed,
        )
    }

    /// Each lane of a value, as a scalar.
    pub(super) fn lane_values(&mut self, value: Value) -> Parts {
        let (scratch, lanes, ty) = (self.entry.scratch, self.tile.lanes, self.function.ty(value));
        for (part, vector) in self.vectors(value).into_iter().enumerate() {
            self.b.store(spill_access(0, ty.scalar, part * lanes), scratch, vector);
        }
        (0..self.tile.width()).map(|lane| self.b.load(spill_access(0, ty.scalar, lane), ty, scratch)).collect()
    }

    fn mask_bits(&mut self, masks: &[Value]) -> Value {
        let mut all = self.b.constant(Type::I64, 0);
        for (part, &mask) in masks.iter().enumerate() {
            let bits = self.b.inst(Op::MaskBits, Type::I32, &[mask]);
            let bits = self.b.convert(Convert::ZExt, Scalar::I64, bits);
            let bits = self.b.binary_with(Binary::Shl, bits, (part * self.tile.lanes) as u64);
            all = self.b.binary(Binary::Or, all, bits);
        }
        all
    }

    /// The value as some active lane has it.
    pub(super) fn in_one_active_lane(&mut self, value: Value) -> Value {
        if self.shape(value).is_uniform() {
            return self.scalar(value);
        }
        let vectors = self.vectors(value);
        let (mut vector, mut mask) = (vectors[0], self.mask[0]);
        for part in 1..self.tile.parts {
            vector = self.b.select(self.mask[part], vectors[part], vector);
            mask = self.or(mask, self.mask[part]);
        }
        let bits = self.b.inst(Op::MaskBits, Type::I32, &[mask]);
        let lane = self.b.unary(Unary::Ctz, bits);
        let lanes = self.splat(lane);
        let moved = self.b.inst(Op::Permute, self.b.ty(vector), &[vector, lanes]);
        self.extract(moved, 0)
    }

    fn sub_group_shuffle(&mut self, value: Value) -> Parts {
        let args = &self.function[value].args;
        if self.shape(args[0]).is_uniform() {
            return smallvec![self.scalar(args[0])];
        }
        let (mut sources, mut members) = (self.vectors(args[0]), self.vectors(args[1]));
        let is_mask = self.function.ty(value) == Type::BOOL;
        if is_mask {
            sources = self.each(Op::Convert(Convert::ZExt), self.wide(Scalar::I32), &[sources]);
        }
        let (ty, lanes) = (self.b.ty(sources[0]), self.tile.lanes);
        let is_uniform = self.shape(value).is_uniform();
        members.truncate(if is_uniform { 1 } else { self.tile.parts });
        let fetch = |members: Value| {
            let mut result = self.b.inst(Op::Permute, ty, &[sources[0], members]);
            for (part, &source) in sources.iter().enumerate().skip(1) {
                let first = self.b.constant(self.wide(Scalar::I32), (part * lanes) as u64);
                let (is_here, moved) =
                    (self.b.compare(Cond::SLe, first, members), self.b.inst(Op::Permute, ty, &[source, members]));
                result = self.b.select(is_here, moved, result);
            }
            let result = if is_uniform { self.extract(result, 0) } else { result };
            let zero = self.b.constant(self.b.ty(result), 0);
            if is_mask { self.b.compare(Cond::Ne, result, zero) } else { result }
        };
        members.into_iter().map(fetch).collect()
    }
}
