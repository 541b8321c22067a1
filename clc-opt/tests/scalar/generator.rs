//! Seeded random functions with defined results, in either form.
//!
//! Each seed draws a few operations and uses only those, so that the combinations that rules match are common.

use clc_ir::Binary::{self, *};
use clc_ir::ssa::{Ssa, Variable};
use clc_ir::{Access, BlockId, Builder, Cond, Convert, FuncId, Function, Op, Scalar, Slot, Space, Terminator, Type};
use clc_ir::{Unary, Unroll, Value, Width};
use fastrand::Rng;

/// What a function may read and write of the buffer. Its variables follow.
const MEMORY: u64 = 256;
pub const BUFFER_BYTES: usize = 4096;

const SCALARS: [Scalar; 5] = [Scalar::Bool, Scalar::I32, Scalar::I64, Scalar::F32, Scalar::F64];
const INTEGER_OPS: [Binary; 20] = [
    Add, Sub, Mul, SMulHigh, UMulHigh, SDiv, UDiv, SRem, URem, And, Or, Xor, Shl, LShr, AShr, RotateLeft, SMin, SMax,
    UMin, UMax,
];
const SLOT_BYTES: u64 = 32;

pub struct Generator {
    rng: Rng,
    builder: Builder,
    ssa: Ssa,
    lanes: u8,
    ops: Vec<Binary>,
    numbers: Vec<u64>,
    variables: Vec<(Type, Variable)>,
    /// Parts of the current statement.
    recent: Vec<Value>,
    counters: Vec<Variable>,
    /// Where `break` and `continue` may go.
    exits: Vec<BlockId>,
    regions: Vec<(Value, Space, u64)>,
    callee: Option<FuncId>,
}

impl Generator {
    /// A function in work-item form, from the buffer's address and an `I32` to an `I32`.
    pub fn helper(seed: u64, callee: Option<FuncId>) -> Function {
        let mut generator = Self::new(seed, Function::new("helper", &[Type::I64, Type::I32], &[Type::I32]), 1, 0);
        generator.callee = callee;
        for _ in 0..2 {
            let slot = generator.builder.function.slots.push(Slot { name: "array".into(), size: SLOT_BYTES, align: 8 });
            let address = generator.builder.inst(Op::SlotAddress(slot), Type::I64, &[]);
            for offset in (0..SLOT_BYTES as i32).step_by(8) {
                let start = generator.constant(Type::I64);
                generator.builder.store(
                    Access { offset, ..Access::new(Space::Private, Width::Full, 8) },
                    address,
                    start,
                );
            }
            generator.regions.push((address, Space::Private, SLOT_BYTES));
        }
        generator.set(generator.variables[2].1, generator.builder.function.params()[1]);
        generator.body();
        generator.recent.clear();
        let result = generator.expression(Type::I32, 2);
        generator.finish(&[result])
    }

    /// A function in task form, whose buffer is scratch.
    pub fn tasks(seed: u64, lanes: u8) -> Function {
        let mut generator = Self::new(seed, Function::new("tasks", &[Type::I64; 4], &[]), lanes, 1);
        generator.body();
        generator.finish(&[])
    }

    fn new(seed: u64, function: Function, lanes: u8, buffer_param: usize) -> Self {
        let mut rng = Rng::with_seed(seed);
        let number = |rng: &mut Rng| match rng.u8(..6) {
            0 => rng.choice([0, 1, u64::MAX, 8, 16, 24, 31, 32, 0xff, 0xffff, 0xffff_ffff]).unwrap(),
            1 => 1 << rng.u8(..64),
            2 => rng.u64(..) >> rng.u8(..64),
            3 => rng.i64(-9..0) as u64,
            _ => rng.u64(..33),
        };
        let mut generator = Self {
            regions: vec![(function.params()[buffer_param], Space::Global, MEMORY)],
            builder: Builder::new(function),
            ssa: Ssa::new(),
            lanes,
            ops: (0..rng.u8(2..6)).map(|_| rng.choice(INTEGER_OPS).unwrap()).collect(),
            numbers: (0..rng.u8(2..9)).map(|_| number(&mut rng)).chain([0, 1]).collect(),
            variables: Vec::new(),
            recent: Vec::new(),
            counters: Vec::new(),
            exits: Vec::new(),
            callee: None,
            rng,
        };
        for ty in SCALARS.into_iter().flat_map(|scalar| [Type::new(scalar, 1), Type::new(scalar, lanes)]) {
            let variable = generator.ssa.declare(ty);
            generator.variables.push((ty, variable));
            if ty.scalar != Scalar::Bool {
                let start = generator.load(ty, 0);
                generator.set(variable, start);
            }
        }
        generator
    }

    fn body(&mut self) {
        (0..3).for_each(|_| self.statements(3));
        for (index, (_, variable)) in self.variables.clone().into_iter().enumerate() {
            let value = self.get(variable);
            let (offset, value) = (MEMORY as i32 + 64 + 128 * index as i32, self.observable(value));
            self.builder.store(
                Access { offset, ..Access::new(Space::Global, Width::Full, 1) },
                self.regions[0].0,
                value,
            );
        }
    }

    fn finish(mut self, results: &[Value]) -> Function {
        self.builder.terminate(Terminator::Return(results.into()));
        self.ssa.finish(&mut self.builder.function);
        self.builder.function
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn get(&mut self, variable: Variable) -> Value {
        self.ssa.get(&mut self.builder.function, self.builder.block, variable)
    }

    fn set(&mut self, variable: Variable, value: Value) {
        self.ssa.set(self.builder.block, variable, value);
    }

    fn blocks<const N: usize>(&mut self) -> [BlockId; N] {
        [(); N].map(|()| self.builder.function.add_block())
    }

    fn flow_to(&mut self, to: BlockId, next: BlockId) {
        self.builder.jump(to, &[]);
        self.builder.block = next;
    }

    fn test(&mut self, yes: BlockId, no: BlockId, next: BlockId) {
        self.recent.clear();
        let condition = self.expression(Type::BOOL, 2);
        self.builder.branch(condition, yes, no);
        self.builder.block = next;
    }

    fn statements(&mut self, depth: u32) {
        for _ in 0..self.rng.u8(..4) {
            self.recent.clear();
            let (ty, variable) = self.variables[self.rng.usize(..self.variables.len())];
            match self.rng.u8(..if depth == 0 { 7 } else { 13 }) {
                3 if ty.scalar.is_int() => self.update(ty),
                0 | 1 if ty.scalar != Scalar::Bool => self.store(ty),
                2 if !self.exits.is_empty() => {
                    let ([next], exit) = (self.blocks(), self.exits[self.rng.usize(..self.exits.len())]);
                    self.test(exit, next, next);
                }
                7..=9 => self.conditional(depth - 1),
                10 | 11 => self.counted_loop(depth - 1),
                12 => self.gotos(depth - 1),
                _ => {
                    let depth = self.rng.u32(..4);
                    let value = self.expression(ty, depth);
                    self.set(variable, value);
                }
            }
        }
    }

    fn conditional(&mut self, depth: u32) {
        let [second, yes, no, end] = self.blocks();
        let (first_yes, first_no) = self.pick(&[(yes, no), (second, no), (yes, second)]);
        self.test(first_yes, first_no, second);
        self.test(yes, no, yes);
        self.builder.function.blocks[yes].cold = self.rng.u8(..8) == 0;
        self.statements(depth);
        self.flow_to(end, no);
        self.statements(depth);
        self.flow_to(end, end);
    }

    fn counted_loop(&mut self, depth: u32) {
        let ([header, body, latch, end], counter) = (self.blocks(), self.ssa.declare(Type::I32));
        self.builder.function.blocks[header].unroll = self.pick(&[Unroll::Unspecified, Unroll::Wanted, Unroll::Never]);
        let start = match self.rng.u64(..5) {
            4 => self.leaf(Type::I32),
            trips => self.builder.constant(Type::I32, trips),
        };
        let start = self.builder.binary_with(And, start, 3);
        self.set(counter, start);
        self.flow_to(header, header);
        let (count, zero) = (self.get(counter), self.builder.constant(Type::I32, 0));
        let goes_on = self.builder.compare(Cond::SLt, zero, count);
        let tests_first = self.rng.bool();
        self.builder.branch(goes_on, body, if tests_first { end } else { body });
        self.builder.block = body;
        self.counters.push(counter);
        self.exits.extend([latch, end]);
        self.statements(depth);
        self.exits.truncate(self.exits.len() - 2);
        self.counters.pop();
        self.flow_to(latch, latch);
        let next = self.builder.binary_with(Sub, count, 1);
        self.set(counter, next);
        self.builder.branch(goes_on, header, if tests_first { header } else { end });
        self.builder.block = end;
    }

    /// Labels that jump to each other at random until fuel runs out.
    fn gotos(&mut self, depth: u32) {
        let (labels, [end], fuel) = (self.blocks::<4>(), self.blocks(), self.ssa.declare(Type::I32));
        let start = self.builder.constant(Type::I32, 5);
        self.set(fuel, start);
        self.test(labels[0], labels[1], labels[0]);
        for label in labels {
            self.builder.block = label;
            self.statements(depth / 2);
            let (left, [choose]) = (self.get(fuel), self.blocks());
            let left = self.builder.binary_with(Sub, left, 1);
            self.set(fuel, left);
            let has_fuel = self.builder.compare(Cond::ULt, left, start);
            self.builder.branch(has_fuel, choose, end);
            self.builder.block = choose;
            let (yes, no) = (self.pick(&labels), self.pick(&labels));
            self.test(yes, no, end);
        }
    }

    /// An access with its base, index and mask.
    fn place(&mut self, ty: Type, depth: u32) -> (Access, [Value; 3]) {
        let (mut base, space, size) = self.regions[self.rng.usize(..self.regions.len())];
        let narrow = [Width::Full, Width::Full, Width::U8, Width::S8, Width::U16, Width::S16];
        let width = if ty.scalar == Scalar::I32 { self.pick(&narrow) } else { Width::Full };
        let bytes = u64::from(width.bytes(ty.scalar));
        let step = if self.rng.u8(..8) == 0 { 1 } else { bytes };
        let mut offset = self.rng.u64(..=(size.min(32) - 2 * bytes) / step) * step;
        if depth > 0 && self.rng.u8(..4) == 0 {
            let element = self.expression(Type::I32, depth - 1);
            let element = self.builder.binary_with(And, element, 1);
            let (moved, extend) = (self.rng.u64(..=offset / bytes), self.pick(&[Convert::SExt, Convert::ZExt]));
            let element = self.builder.binary_with(Add, element, moved);
            let wide = self.builder.convert(extend, Scalar::I64, element);
            let scaled = self.builder.binary_with(Mul, wide, bytes);
            base = self.builder.binary(if self.lanes > 1 { Add } else { PtrAdd }, base, scaled);
            offset -= moved * bytes;
        }
        let space = if self.rng.u8(..4) == 0 { Space::Generic } else { space };
        let mut index = self.builder.constant(Type::I64, 0);
        let mut mask = self.builder.constant(ty.with_scalar(Scalar::Bool), 1);
        if ty.is_vector() && depth > 0 && self.rng.bool() {
            let lanes = self.pick(&[1, ty.lanes]);
            let unbounded = self.expression(Type::new(Scalar::I64, lanes), depth - 1);
            index = self.builder.binary_with(And, unbounded, 15);
            mask = self.expression(ty.with_scalar(Scalar::Bool), depth - 1);
        }
        (Access { offset: offset as i32, ..Access::new(space, width, 1) }, [base, index, mask])
    }

    fn load(&mut self, ty: Type, depth: u32) -> Value {
        let (access, operands) = self.place(ty, depth);
        self.builder.inst(Op::Load(access), ty, &operands)
    }

    fn store(&mut self, ty: Type) {
        let ((access, [base, index, mask]), value) = (self.place(ty, 2), self.expression(ty, 1));
        let value = self.observable(value);
        self.builder.inst(Op::Store(access), Type::VOID, &[base, index, mask, value]);
    }

    fn update(&mut self, ty: Type) {
        let (access, [base, index, mask]) = self.place(ty, 0);
        let old = self.builder.inst(Op::Load(access), ty, &[base, index, mask]);
        let new = self.operation(Op::Binary(Add), ty, &[old], &[ty], 1);
        self.builder.inst(Op::Store(access), Type::VOID, &[base, index, mask, new]);
    }

    /// Makes a value storable, and hides the unspecified bits of a NaN.
    fn observable(&mut self, value: Value) -> Value {
        let ty = self.builder.ty(value);
        match ty.scalar {
            Scalar::Bool => self.builder.convert(Convert::ZExt, Scalar::I32, value),
            Scalar::F32 | Scalar::F64 => {
                let (is_nan, mark) = (self.builder.compare(Cond::FNe, value, value), self.builder.constant(ty, 77));
                self.builder.select(is_nan, mark, value)
            }
            _ => value,
        }
    }

    fn constant(&mut self, ty: Type) -> Value {
        let count = self.pick(&[1, ty.lanes]);
        let mut lane = |_| {
            let number: f64 = self.pick(&[0.0, -0.0, 1.0, -1.0, 0.5, 3.0, 0.1, f64::INFINITY]);
            match ty.scalar {
                Scalar::F32 => (number as f32).to_bits().into(),
                Scalar::F64 => number.to_bits(),
                _ => self.numbers[self.rng.usize(..self.numbers.len())],
            }
        };
        let lanes: Vec<u64> = (0..count).map(&mut lane).collect();
        self.builder.function.constant_lanes(ty, &lanes)
    }

    fn leaf(&mut self, ty: Type) -> Value {
        let earlier: Vec<Value> = self.recent.iter().copied().filter(|&value| self.builder.ty(value) == ty).collect();
        match self.rng.u8(..8) {
            0 | 1 => self.constant(ty),
            2..=4 if !earlier.is_empty() => self.pick(&earlier),
            5 | 6 if ty == Type::I32 && !self.counters.is_empty() => {
                let index = self.rng.usize(..self.counters.len());
                self.get(self.counters[index])
            }
            _ => {
                let choices: Vec<_> = self.variables.iter().copied().filter(|&(own, _)| own == ty).collect();
                let (_, variable) = self.pick(&choices);
                self.get(variable)
            }
        }
    }

    fn expression(&mut self, ty: Type, depth: u32) -> Value {
        let value = match (self.rng.u8(..12), depth.saturating_sub(1)) {
            _ if depth == 0 => self.leaf(ty),
            (0, depth) if ty.scalar != Scalar::Bool => self.load(ty, depth),
            (1, depth) => {
                let lanes = self.pick(&[1, ty.lanes]);
                let condition = self.expression(Type::new(Scalar::Bool, lanes), depth.max(1));
                self.operation(Op::Select, ty, &[condition], &[ty, ty], depth / 2)
            }
            (2, depth) => self.operation(Op::Select, ty, &[], &[ty.with_scalar(Scalar::Bool), ty, ty], depth),
            (3 | 4, depth) if self.lanes > 1 => self.across_lanes(ty, depth),
            (3, depth) if let Some(callee) = self.callee.filter(|_| ty == Type::I32) => {
                let call = self.operation(Op::Call(callee), Type::VOID, &[self.regions[0].0], &[ty], depth);
                self.builder.inst(Op::CallResult(0), ty, &[call])
            }
            (_, depth) if ty.scalar == Scalar::Bool => self.truth(ty, depth),
            (5 | 6, depth) => self.conversion(ty, depth),
            (_, depth) if ty.scalar.is_float() => self.float(ty, depth),
            (_, depth) => self.integer(ty, depth),
        };
        self.recent.push(value);
        value
    }

    fn operation(&mut self, op: Op, ty: Type, given: &[Value], rest: &[Type], depth: u32) -> Value {
        let mut args = given.to_vec();
        args.extend(rest.iter().map(|&ty| self.expression(ty, depth)));
        self.builder.inst(op, ty, &args)
    }

    fn truth(&mut self, ty: Type, depth: u32) -> Value {
        use Cond::*;
        let operand = ty.with_scalar(self.pick(&SCALARS));
        let op = match operand.scalar {
            Scalar::Bool if self.rng.bool() => return self.operation(Op::Unary(Unary::Not), ty, &[], &[ty], depth),
            Scalar::Bool => Op::Binary(self.pick(&[And, Or, Xor])),
            Scalar::F32 | Scalar::F64 => Op::Compare(self.pick(&[FEq, FNe, FLt, FLe])),
            _ => Op::Compare(self.pick(&[Eq, Ne, SLt, SLe, ULt, ULe])),
        };
        self.operation(op, ty, &[], &[operand, operand], depth)
    }

    fn integer(&mut self, ty: Type, depth: u32) -> Value {
        use Unary::*;
        if self.rng.u8(..8) == 0 {
            let op = self.pick(&[Not, Neg, Neg, Abs, Clz, Ctz, Popcount]);
            return self.operation(Op::Unary(op), ty, &[], &[ty], depth);
        }
        let (op, a) = (self.ops[self.rng.usize(..self.ops.len())], self.expression(ty, depth));
        let mut b = if self.rng.bool() { self.constant(ty) } else { self.expression(ty, depth) };
        if matches!(op, SDiv | UDiv | SRem | URem) {
            b = self.builder.binary_with(UMax, b, 1);
        }
        self.builder.binary(op, a, b)
    }

    fn float(&mut self, ty: Type, depth: u32) -> Value {
        use Unary::*;
        let (op, count) = match self.rng.u8(..6) {
            0 => (Op::Fma, 3),
            1 | 2 => (Op::Unary(self.pick(&[FNeg, FNeg, FAbs, Sqrt, Floor, Rint])), 1),
            _ => (Op::Binary(self.pick(&[FAdd, FSub, FMul, FDiv, FMin, FMax])), 2),
        };
        self.operation(op, ty, &[], &[ty; 3][..count], depth)
    }

    fn conversion(&mut self, ty: Type, depth: u32) -> Value {
        use Convert::*;
        use Scalar::*;
        let (op, from) = self.pick(match ty.scalar {
            I32 => &[(SExt, Bool), (ZExt, Bool), (Truncate, I64), (Truncate, I64), (Bitcast, F32)],
            I64 => &[(SExt, Bool), (ZExt, Bool), (SExt, I32), (ZExt, I32), (Bitcast, F64)],
            F32 => &[(SToFloat, I64), (UToFloat, I32), (FloatResize, F64), (FloatResize, F64), (Bitcast, I32)],
            _ => &[(SToFloat, I32), (UToFloat, I64), (FloatResize, F32), (FloatResize, F32), (Bitcast, I64)],
        });
        let operand = self.expression(ty.with_scalar(from), depth);
        let operand = if op == Bitcast { self.observable(operand) } else { operand };
        self.builder.convert(op, ty.scalar, operand)
    }

    fn across_lanes(&mut self, ty: Type, depth: u32) -> Value {
        let (vector, lanes) = (ty.with_lanes(self.lanes), u64::from(self.lanes));
        let (op, operands) = match (ty.is_vector(), ty.scalar, self.rng.u8(..4)) {
            (false, Scalar::Bool, 1..) => (self.pick(&[Op::Any, Op::All]), vec![vector]),
            (false, Scalar::I32, 0) => (Op::MaskBits, vec![vector.with_scalar(Scalar::Bool)]),
            (false, ..) => (Op::Extract(self.rng.u8(..self.lanes)), vec![vector]),
            (true, _, 0 | 1) => (Op::Splat, vec![ty.with_lanes(1)]),
            (true, scalar, 2) if scalar != Scalar::Bool => (Op::Permute, vec![ty, ty.with_scalar(Scalar::I32)]),
            (true, ..) => {
                let (start, step) = (self.rng.u64(..2) * lanes, self.rng.u64(..4));
                let table: Vec<u64> = (0..lanes).map(|lane| (start + lane * step) % (2 * lanes)).collect();
                (Op::Shuffle(self.builder.function.add_table(&table)), vec![ty, ty])
            }
        };
        self.operation(op, ty, &[], &operands, depth)
    }
}
