//! Walks the source function, splitting 64-bit vectors into halves and rewriting moves of masks.

use clc_ir::{Binary, BlockId, Cond, Convert, Edge, Legal, Op, Scalar, Terminator, Type, Value, Values};
use cranelift_entity::EntityRef;

use super::{Lanes, Legaliser, Parts};

pub(super) fn is_split(ty: Type) -> bool {
    ty.is_vector() && ty.scalar.bits() == 64
}

fn is_mask(ty: Type) -> bool {
    ty.is_vector() && ty.scalar == Scalar::Bool
}

pub(super) fn halved(ty: Type) -> Type {
    ty.with_lanes(ty.lanes / 2)
}

impl Legaliser<'_> {
    pub(super) fn block(&mut self, id: BlockId) {
        let block = &self.source[id];
        self.switch_to(id);
        self.out.function.blocks[id].cold = block.cold;
        self.out.function.blocks[id].insts.reserve(block.insts.len());
        for &param in &block.params {
            self.parts[param.index()] = self.add_params(id, self.source.ty(param));
        }
        for &value in &block.insts {
            self.out.location = self.source[value].location;
            self.parts[value.index()] = self.instruction(value);
        }
        let terminator = match &block.terminator {
            Terminator::Jump(edge) => Terminator::Jump(self.edge(edge)),
            Terminator::Branch(condition, [yes, no]) => {
                Terminator::Branch(self.whole(*condition), [self.edge(yes), self.edge(no)])
            }
            Terminator::Return(_) => Terminator::Return(Values::new()),
        };
        self.out.terminate(terminator);
    }

    pub(super) fn add_params(&mut self, block: BlockId, ty: Type) -> Parts {
        if is_split(ty) {
            Parts([(); 2].map(|()| self.out.function.add_param(block, halved(ty))))
        } else {
            Parts::one(self.out.function.add_param(block, ty))
        }
    }

    fn edge(&mut self, edge: &Edge) -> Edge {
        let mut args = Values::with_capacity(edge.args.len());
        for &arg in &edge.args {
            let count = 1 + usize::from(is_split(self.source.ty(arg)));
            args.extend(&self.parts_of(arg).0[..count]);
        }
        Edge { to: edge.to, args }
    }

    pub(super) fn parts_of(&mut self, value: Value) -> Parts {
        if self.parts[value.index()].is_unset() {
            let inst = &self.source[value];
            let function = &mut self.out.function;
            self.parts[value.index()] = match inst.op {
                Op::Const(bits) if is_split(inst.ty) => Parts::one(function.constant(halved(inst.ty), bits)),
                Op::Const(bits) => Parts::one(function.constant(inst.ty, bits)),
                Op::ConstLanes(table) => self.constant_parts(inst.ty, self.source.table(table)),
                _ => panic!("{value} is used where it is not defined"),
            };
        }
        self.parts[value.index()]
    }

    pub(super) fn constant_parts(&mut self, ty: Type, lanes: &[u64]) -> Parts {
        if is_split(ty) {
            let (low, high) = lanes.split_at(lanes.len() / 2);
            Parts([low, high].map(|lanes| self.out.function.constant_lanes(halved(ty), lanes)))
        } else {
            Parts::one(self.out.function.constant_lanes(ty, lanes))
        }
    }

    /// What a source value that is not split became.
    pub(super) fn whole(&mut self, value: Value) -> Value {
        self.parts_of(value).0[0]
    }

    /// One half of any source vector; a scalar serves both halves.
    pub(super) fn part(&mut self, value: Value, half: u8) -> Value {
        let (ty, parts) = (self.source.ty(value), self.parts_of(value));
        if ty.is_vector() && !is_split(ty) { self.half(parts.0[0], half) } else { parts.0[usize::from(half)] }
    }

    /// One lane of any source vector of data.
    pub(super) fn source_lane(&mut self, value: Value, lane: u8) -> Value {
        let (ty, parts) = (self.source.ty(value), self.parts_of(value));
        let width = if is_split(ty) { ty.lanes / 2 } else { ty.lanes };
        self.lane(parts.0[usize::from(lane / width)], lane % width)
    }

    pub(super) fn half(&mut self, vector: Value, half: u8) -> Value {
        let inst = &self.out.function[vector];
        let ty = halved(inst.ty);
        match inst.op {
            Op::Legal(Legal::Join) => inst.args[usize::from(half)],
            Op::Const(bits) => self.out.constant(ty, bits),
            Op::ConstLanes(table) => {
                let lanes = &self.out.function.table(table)[usize::from(half * ty.lanes)..][..ty.lanes.into()];
                let lanes = Lanes::from(lanes);
                self.out.function.constant_lanes(ty, &lanes)
            }
            Op::Splat => self.share(Op::Legal(Legal::Half(0)), ty, vector),
            // A half of a 64-bit comparison under a mask is that half's comparison under half of the mask.
            Op::Binary(Binary::And)
                if is_mask(ty)
                    && let Some((joined, other)) = self.joined_operand(vector) =>
            {
                let key = (Op::Legal(Legal::Half(half)), ty, vector);
                let known = self.shared.get(&key).copied();
                let both = known.unwrap_or_else(|| {
                    let (a, b) = (self.share(key.0, ty, other), self.half(joined, half));
                    self.binary(Binary::And, a, b)
                });
                self.shared.insert(key, both);
                both
            }
            _ => self.share(Op::Legal(Legal::Half(half)), ty, vector),
        }
    }

    /// The operand of a binary operation that is a `Join`, and the other.
    fn joined_operand(&self, value: Value) -> Option<(Value, Value)> {
        let function = &self.out.function;
        let [a, b] = [0, 1].map(|at| function[value].args[at]);
        [(a, b), (b, a)].into_iter().find(|&(joined, _)| function[joined].op == Op::Legal(Legal::Join))
    }

    pub(super) fn join(&mut self, halves: [Value; 2]) -> Value {
        let ty = self.ty(halves[0]).with_lanes(self.isa.unit.lanes);
        self.out.inst(Op::Legal(Legal::Join), ty, &halves)
    }

    /// The value of source type `ty` that has these halves.
    pub(super) fn assemble(&mut self, ty: Type, halves: [Value; 2]) -> Parts {
        if is_split(ty) { Parts(halves) } else { Parts::one(self.join(halves)) }
    }

    fn instruction(&mut self, value: Value) -> Parts {
        let inst = &self.source[value];
        let (op, ty, args) = (inst.op, inst.ty, inst.args.as_slice());
        match op {
            Op::Load(access) => self.access(access, ty, args),
            Op::Store(access) if self.streamed.contains(&value) => self.stream(access, args),
            Op::Store(access) => self.access(access, self.source.ty(args[3]), args),
            Op::Atomic(op, space) => Parts::one(self.atomic(op, space, ty, args)),
            Op::Splat => {
                let scalar = self.whole(args[0]);
                Parts::one(self.splat(if is_split(ty) { halved(ty) } else { ty }, scalar))
            }
            Op::Extract(lane) if ty == Type::BOOL => {
                let mask = self.whole(args[0]);
                let bits = self.share(Op::MaskBits, Type::I32, mask);
                let bit = self.binary_with(Binary::And, bits, 1 << lane);
                Parts::one(self.compare_with(Cond::Ne, bit, 0))
            }
            Op::Extract(lane) => Parts::one(self.source_lane(args[0], lane)),
            Op::Shuffle(table) => self.source_shuffle(ty, args, self.source.table(table)),
            Op::Permute => self.source_permute(ty, args),
            Op::Convert(Convert::Truncate) if ty.is_vector() => {
                let long = &self.source[args[0]];
                let is_high = matches!(long.op, Op::Binary(Binary::LShr | Binary::AShr))
                    && self.source.as_constant(long.args[1]) == Some(32);
                let parts = self.parts_of(if is_high { long.args[0] } else { args[0] });
                Parts::one(self.words(parts, is_high.into()))
            }
            Op::Compare(cond @ (Cond::Eq | Cond::Ne)) if let Some(halves) = self.before_truncation(args) => {
                let tests = halves.map(|half| self.compare_with(cond, half, 0));
                Parts::one(self.join(tests))
            }
            Op::MaskBits
            | Op::Any
            | Op::All
            | Op::Narrow(..)
            | Op::Fence
            | Op::AcquireRelease
            | Op::Prefetch
            | Op::CallHost => {
                let args: Values = args.iter().map(|&arg| self.whole(arg)).collect();
                Parts::one(self.out.inst(op, ty, &args))
            }
            _ => self.lane_wise(op, ty, args),
        }
    }

    /// For a comparison of a truncated vector with zero: the halves, if truncation drops only zeros.
    fn before_truncation(&mut self, args: &[Value]) -> Option<[Value; 2]> {
        let inst = &self.source[args[0]];
        let is_test = inst.op == Op::Convert(Convert::Truncate)
            && inst.ty.is_vector()
            && self.source.as_constant(args[1]) == Some(0);
        is_test
            .then(|| self.parts_of(inst.args[0]).0)
            .filter(|halves| halves.iter().all(|&half| self.fits_word(half, false)))
    }

    fn lane_wise(&mut self, op: Op, ty: Type, sources: &[Value]) -> Parts {
        let mut buffer = [sources[0]; 3];
        let args = &mut buffer[..sources.len()];
        for (arg, &source) in args.iter_mut().zip(sources) {
            *arg = self.whole(source);
        }
        if !ty.is_vector() {
            return Parts::one(self.emit(op, ty, args));
        }
        let uniform_choice = op == Op::Select && !self.ty(args[0]).is_vector();
        if uniform_choice {
            args[0] = self.splat(ty.with_scalar(Scalar::Bool), args[0]);
        }
        // Logic on the results of 64-bit comparisons stays in halves, where its users will want it.
        let is_joined = |&arg: &Value| self.out.function[arg].op == Op::Legal(Legal::Join);
        if !(is_split(ty)
            || is_split(self.source.ty(sources[0]))
            || is_mask(ty) && args.iter().all(is_joined) && is_mask(self.ty(args[0])))
        {
            return Parts::one(self.emit(op, ty, args));
        }
        let first = args[0];
        let halves = [0, 1].map(|half| {
            for (arg, &source) in args.iter_mut().zip(sources) {
                *arg = self.part(source, half);
            }
            if uniform_choice {
                args[0] = self.half(first, 0);
            }
            self.emit(op, halved(ty), args)
        });
        self.assemble(ty, halves)
    }

    pub(super) fn splat(&mut self, ty: Type, scalar: Value) -> Value {
        if let Some(bits) = self.out.function.as_constant(scalar) {
            return self.out.constant(ty, bits);
        }
        if ty.scalar != Scalar::Bool {
            return self.share(Op::Splat, ty, scalar);
        }
        if let Some(&mask) = self.shared.get(&(Op::Splat, ty, scalar)) {
            return mask;
        }
        let word = self.convert(Convert::SExt, Scalar::I32, scalar);
        let words = self.splat(ty.with_scalar(Scalar::I32), word);
        let mask = self.compare_with(Cond::SLt, words, 0);
        self.shared.insert((Op::Splat, ty, scalar), mask);
        mask
    }

    /// The low (0) or high (1) 32 bits of each lane of a split vector.
    fn words(&mut self, parts: Parts, which: u64) -> Value {
        let [low, high] = parts.0.map(|half| self.reinterpret(half, Scalar::I32));
        self.shuffle(low, high, |lane| 2 * lane + which)
    }

    fn source_shuffle(&mut self, ty: Type, args: &[Value], table: &[u64]) -> Parts {
        let (a, b) = (self.parts_of(args[0]).0, self.parts_of(args[1]).0);
        if is_split(ty) {
            let (low, high) = table.split_at(table.len() / 2);
            return Parts([low, high].map(|table| self.shuffle_of_four([a[0], a[1], b[0], b[1]], table)));
        }
        if !is_mask(ty) {
            return Parts::one(self.shuffle(a[0], b[0], |lane| table[lane as usize]));
        }
        let [a, b] = [a[0], b[0]].map(|mask| self.share(Op::Convert(Convert::SExt), ty.with_scalar(Scalar::I32), mask));
        let words = self.shuffle(a, b, |lane| table[lane as usize]);
        Parts::one(self.compare_with(Cond::SLt, words, 0))
    }

    /// Takes lanes from one more source at each step, so two sources cost one shuffle.
    fn shuffle_of_four(&mut self, sources: [Value; 4], table: &[u64]) -> Value {
        let width = table.len() as u64;
        let source_of = |lane: u64| sources[(table[lane as usize] / width) as usize];
        let mut used = Values::new();
        for source in (0..width).map(source_of) {
            if !used.contains(&source) {
                used.push(source);
            }
        }
        let second = *used.get(1).unwrap_or(&used[0]);
        let place = |lane: u64| table[lane as usize] % width;
        let mut result =
            self.shuffle(used[0], second, |lane| place(lane) + u64::from(source_of(lane) != used[0]) * width);
        for &source in used.iter().skip(2) {
            result =
                self.shuffle(result, source, |lane| if source_of(lane) == source { width + place(lane) } else { lane });
        }
        result
    }

    fn source_permute(&mut self, ty: Type, args: &[Value]) -> Parts {
        let (parts, indices) = (self.parts_of(args[0]), self.whole(args[1]));
        if !is_split(ty) {
            return Parts::one(self.permute(parts.0[0], indices));
        }
        let [low, high] = [0, 1].map(|which| {
            let words = self.words(parts, which);
            self.permute(words, indices)
        });
        let lanes = u64::from(ty.lanes);
        Parts([0, lanes / 2].map(|first| {
            let pairs = self.shuffle(low, high, |lane| first + lane / 2 + lane % 2 * lanes);
            self.reinterpret(pairs, ty.scalar)
        }))
    }

    fn permute(&mut self, vector: Value, indices: Value) -> Value {
        let ty = self.ty(vector);
        if self.has(Op::Permute, ty, &[vector, indices]) {
            return self.out.inst(Op::Permute, ty, &[vector, indices]);
        }
        let indices = self.binary_with(Binary::And, indices, u64::from(ty.lanes) - 1);
        let first = self.shuffle(vector, vector, |_| 0);
        (1..ty.lanes.into()).fold(first, |others, lane| {
            let chosen = self.compare_with(Cond::Eq, indices, lane);
            let everywhere = self.shuffle(vector, vector, |_| lane);
            self.select(chosen, everywhere, others)
        })
    }
}
