//! Random expressions, none of whose results is unspecified.

use clc_backend::Target;
use clc_ir::Scalar::{Bool, F32, F64, I32, I64};
use clc_ir::{Access, Atomic, Binary, Builder, Cond, Convert, Function, Op, Scalar, Space, Type, Unary, Value, Width};
use clc_ir::{Element, Narrow};
use fastrand::Rng;

use crate::inputs::{self, REGION, interesting};

pub const SCALARS: [Scalar; 5] = [Bool, I32, I64, F32, F64];

/// The start of scratch, which is read and written at random. Results follow it.
const PLAYGROUND: i32 = 2048;

#[derive(Clone, Debug)]
pub struct Signature {
    op: Op,
    result: Scalar,
    operands: Vec<Scalar>,
}

/// Every lane-wise operation with an exact result, at every type.
pub fn signatures() -> Vec<Signature> {
    use {Binary::*, Convert::*, Unary::*};
    let mut all = Vec::new();
    let mut add = |op, result, operands: &[Scalar]| all.push(Signature { op, result, operands: operands.to_vec() });
    for scalar in SCALARS {
        let (unary, binary, conds): (&[_], &[_], &[_]) = match scalar {
            Bool => (&[Not], &[And, Or, Xor], &[]),
            I32 | I64 => (
                &[Not, Neg, Abs, Clz, Ctz, Popcount],
                &[
                    Add, Sub, Mul, SMulHigh, UMulHigh, SDiv, UDiv, SRem, URem, And, Or, Xor, Shl, LShr, AShr,
                    RotateLeft, SMin, SMax, UMin, UMax,
                ],
                &[Cond::Eq, Cond::Ne, Cond::SLt, Cond::SLe, Cond::ULt, Cond::ULe],
            ),
            _ => (
                &[FNeg, FAbs, Sqrt, Floor, Ceil, Trunc, Rint, Exponent, Significand],
                &[FAdd, FSub, FMul, FDiv, FMin, FMax],
                &[Cond::FEq, Cond::FNe, Cond::FLt, Cond::FLe],
            ),
        };
        unary.iter().for_each(|&op| add(Op::Unary(op), scalar, &[scalar]));
        binary.iter().for_each(|&op| add(Op::Binary(op), scalar, &[scalar; 2]));
        conds.iter().for_each(|&cond| add(Op::Compare(cond), Bool, &[scalar; 2]));
        add(Op::Select, scalar, &[Bool, scalar, scalar]);
    }
    for (integer, float) in [(I32, F32), (I64, F64), (I32, F64), (I64, F32)] {
        [SToFloat, UToFloat].into_iter().for_each(|op| add(Op::Convert(op), float, &[integer]));
        [FloatToS, FloatToU].into_iter().for_each(|op| add(Op::Convert(op), integer, &[float]));
        if integer.bits() == float.bits() {
            add(Op::Convert(Bitcast), float, &[integer]);
            add(Op::Convert(Bitcast), integer, &[float]);
            [Op::Fma, Op::MulAdd].into_iter().for_each(|op| add(op, float, &[float; 3]));
        }
    }
    for (from, to) in [(Bool, I32), (Bool, I64), (I32, I64)] {
        [SExt, ZExt].into_iter().for_each(|op| add(Op::Convert(op), to, &[from]));
    }
    for (op, from, to) in [
        (Truncate, I64, I32),
        (FloatResize, F32, F64),
        (FloatResize, F64, F32),
        (HalfToFloat, I32, F32),
        (FloatToHalf, F32, I32),
    ] {
        add(Op::Convert(op), to, &[from]);
    }
    all
}

/// Whether selection combines this with its neighbours, which makes it worth choosing more often.
fn combines(op: Op) -> bool {
    use Binary::*;
    matches!(op, Op::Select | Op::Fma | Op::Unary(Unary::Not | Unary::FNeg) | Op::Binary(And | Or | Xor | Add | Shl))
}

/// These have no defined result until a select has set aside the lanes that divide by zero.
fn is_division(op: Op) -> bool {
    matches!(op, Op::Binary(Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem))
}

extern "C" fn host_function(a: u64, b: u64, c: u64, d: u64, e: u64) -> u64 {
    [b, c, d, e].into_iter().fold(a, |sum, next| sum.rotate_left(7) ^ next)
}

pub struct Generator {
    pub out: Builder,
    pub rng: Rng,
    /// Values that dominate the current point.
    pub pool: Vec<Value>,
    signatures: &'static [Signature],
    pub lanes: u8,
    scratch_bytes: i32,
}

impl Generator {
    pub fn new(target: Target, seed: u64) -> Self {
        static SIGNATURES: std::sync::LazyLock<Vec<Signature>> = std::sync::LazyLock::new(signatures);
        let out = Builder::new(Function::new("generated", &[Type::I64; 4], &[]));
        let (pool, lanes) = (out.function.params()[2..].to_vec(), target.vector_unit().lanes);
        Self { out, rng: Rng::with_seed(seed), pool, signatures: &SIGNATURES, lanes, scratch_bytes: PLAYGROUND }
    }

    /// The function, and the scratch that it needs.
    pub fn finish(self) -> (Function, usize) {
        (self.out.function, self.scratch_bytes as usize)
    }

    pub fn any_type(&mut self) -> Type {
        let lanes = if self.rng.u8(..3) == 0 { 1 } else { self.lanes };
        Type::new(self.pick(&SCALARS), lanes)
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    pub fn input(&mut self, ty: Type) -> Value {
        if ty.scalar == Bool {
            let scalar = self.pick(&[I32, I64]);
            let [a, b] = [(); 2].map(|()| self.input(ty.with_scalar(scalar)));
            return self.out.compare(Cond::SLt, a, b);
        }
        let offset = inputs::region(ty.scalar) + self.rng.usize(..(REGION - 128) / 8) * 8;
        let access = Access { offset: offset as i32, ..Access::new(Space::Constant, Width::Full, 4) };
        self.out.load(access, ty, self.out.function.params()[0])
    }

    pub fn output(&mut self, value: Value) {
        let value = if self.out.ty(value).scalar == Bool {
            self.out.convert(Convert::ZExt, I32, value)
        } else {
            self.without_nan(value)
        };
        let access = Access { offset: self.scratch_bytes, ..Access::new(Space::Private, Width::Full, 4) };
        self.out.store(access, self.out.function.params()[1], value);
        self.scratch_bytes += 128;
    }

    /// The bits of a NaN are unspecified.
    fn without_nan(&mut self, value: Value) -> Value {
        if !self.out.ty(value).scalar.is_float() {
            return value;
        }
        let (is_number, stand_in) =
            (self.out.compare(Cond::FEq, value, value), self.out.constant(self.out.ty(value), 0x1234_5678));
        self.out.select(is_number, value, stand_in)
    }

    fn constant(&mut self, ty: Type) -> Value {
        let lanes: Vec<u64> = match self.rng.u8(..4) {
            0 => vec![0],
            1 if ty.scalar == Bool => {
                let on = 1 << self.rng.u32(..4);
                (0..ty.lanes).map(|lane| u64::from(lane < on)).collect()
            }
            1 | 2 => (0..ty.lanes).map(|_| interesting(&mut self.rng, ty.scalar)).collect(),
            _ => vec![interesting(&mut self.rng, ty.scalar)],
        };
        self.out.function.constant_lanes(ty, &lanes)
    }

    /// An operand of each kind that selection tells apart.
    pub fn operand(&mut self, ty: Type, depth: u32) -> Value {
        let known: Vec<Value> = self.pool.iter().copied().filter(|&value| self.out.ty(value) == ty).collect();
        match self.rng.u8(..8) {
            0..=4 if depth > 0 && (known.len() < 3 || self.rng.bool()) => self.expression(ty, depth - 1),
            0..=5 if known.len() > self.rng.usize(..2) => self.pick(&known),
            0 | 6 => self.constant(ty),
            1 | 7 if ty.is_vector() => {
                let scalar = self.operand(ty.with_lanes(1), depth.saturating_sub(1));
                self.out.inst(Op::Splat, ty, &[scalar])
            }
            choice => {
                let value = self.input(ty);
                self.pool.extend((choice == 2).then_some(value));
                value
            }
        }
    }

    pub fn apply(&mut self, signature: &Signature, vector: bool, depth: u32) -> Value {
        let lanes = if vector { self.lanes } else { 1 };
        let mut args = Vec::new();
        for &scalar in &signature.operands {
            let is_uniform = signature.op == Op::Select && args.is_empty() && self.rng.u8(..5) == 0;
            args.push(self.operand(Type::new(scalar, if is_uniform { 1 } else { lanes }), depth));
        }
        let ty = self.out.ty(args[0]);
        match signature.op {
            op if is_division(op) => {
                if self.rng.u8(..3) == 0 {
                    let shift = self.pick(&[Binary::AShr, Binary::LShr]);
                    let count = self.rng.u64(7..14);
                    for arg in &mut args[..1 + self.rng.usize(..2)] {
                        *arg = self.out.binary_with(shift, *arg, count);
                    }
                }
                // The division by zero still happens, but its result is not looked at.
                let zero = self.out.constant(ty, 0);
                let (defined, result) =
                    (self.out.compare(Cond::Ne, args[1], zero), self.out.inst(signature.op, ty, &args));
                return self.out.select(defined, result, zero);
            }
            Op::Convert(op @ (Convert::FloatToS | Convert::FloatToU)) => {
                let range = 2f64.powi(signature.result.bits() as i32 - i32::from(op == Convert::FloatToS));
                let [low, high, zero] =
                    [if op == Convert::FloatToS { -range } else { -0.9 }, range, 0.0].map(|bound| {
                        self.out.constant(
                            ty,
                            if ty.scalar == F32 { (bound as f32).to_bits().into() } else { bound.to_bits() },
                        )
                    });
                let (above, below) =
                    (self.out.compare(Cond::FLe, low, args[0]), self.out.compare(Cond::FLt, args[0], high));
                let defined = self.out.binary(Binary::And, above, below);
                args[0] = self.out.select(defined, args[0], zero);
            }
            Op::Unary(Unary::Exponent) => args[0] = self.out.unary(Unary::FAbs, args[0]),
            Op::Unary(Unary::Significand) | Op::Convert(Convert::Bitcast | Convert::FloatToHalf) => {
                args[0] = self.without_nan(args[0])
            }
            Op::Binary(Binary::And) if ty.scalar != Bool && self.rng.u8(..8) == 0 => {
                args[1] = self.out.binary_with(Binary::Add, args[0], u64::MAX);
            }
            Op::Binary(Binary::Add | Binary::Sub) if self.rng.u8(..6) == 0 => {
                let flag = self.operand(ty.with_scalar(Bool), 0);
                args[self.rng.usize(..2)] = self.out.convert(Convert::ZExt, ty.scalar, flag);
            }
            Op::Convert(Convert::Truncate) if self.rng.u8(..3) == 0 => {
                args[0] = self.out.binary_with(Binary::LShr, args[0], 32);
            }
            // Choosing between a result and one of its operands is how a masked update looks.
            Op::Select if self.rng.bool() && self.out.function[args[1]].op.is_pure() => {
                let same =
                    self.out.function[args[1]].args.iter().filter(|&&arg| self.out.ty(arg) == self.out.ty(args[1]));
                let same = same.filter(|&&arg| !is_division(self.out.function[arg].op));
                args[2] = self.rng.choice(same.copied().collect::<Vec<_>>()).unwrap_or(args[2]);
            }
            _ => {}
        }
        self.out.inst(signature.op, Type::new(signature.result, lanes), &args)
    }

    pub fn expression(&mut self, ty: Type, depth: u32) -> Value {
        let vector = ty.with_lanes(self.lanes);
        let (op, operands) = match (self.rng.u8(..14), ty.is_vector()) {
            (0 | 1, _) if ty.scalar != Bool => return self.access(ty, false, depth),
            (2 | 3, true) => (self.shuffle(), vec![ty, ty]),
            (4, true) if ty.scalar != Bool => (Op::Permute, vec![ty, ty.with_scalar(I32)]),
            (5..=7, true) if ty.scalar == I32 => return self.narrow(depth),
            (2, false) => (Op::Extract(self.rng.u8(..self.lanes)), vec![vector]),
            (3, false) if ty == Type::I32 => (Op::MaskBits, vec![vector.with_scalar(Bool)]),
            (3..=6, false) if ty == Type::BOOL => (self.pick(&[Op::Any, Op::All]), vec![vector]),
            _ => {
                let common = self.rng.bool();
                let fitting =
                    self.signatures.iter().filter(|each| each.result == ty.scalar && (!common || combines(each.op)));
                let signature = self.pick(&fitting.collect::<Vec<_>>());
                return self.apply(signature, ty.is_vector(), depth);
            }
        };
        let args: Vec<Value> = operands.into_iter().map(|ty| self.operand(ty, depth)).collect();
        self.out.inst(op, ty, &args)
    }

    pub fn narrow(&mut self, depth: u32) -> Value {
        use Narrow::*;
        let ty = Type::new(I32, self.lanes);
        let op = self.pick(&[
            Abs, Add, Sub, SAddSat, UAddSat, SSubSat, USubSat, SMin, SMax, UMin, UMax, Eq, SLt, Mul, UMulHigh, Shl,
            LShr, AShr, SPack, UPack, SExt, ZExt, Pick,
        ]);
        let element = self
            .rng
            .choice([Element::Byte, Element::Short].into_iter().filter(|&each| op.takes(each)).collect::<Vec<_>>())
            .unwrap();
        let mut args: Vec<Value> = (0..op.operands()).map(|_| self.operand(ty, depth)).collect();
        match op {
            Shl | LShr | AShr => args[1] = self.out.constant(ty, self.rng.u64(..16)),
            Pick => args[1] = self.out.binary_with(Binary::And, args[1], 0x8f8f_8f8f),
            SPack | UPack if self.rng.bool() => {
                for arg in &mut args {
                    let other = self.operand(ty, 0);
                    *arg = self.out.inst(Op::Narrow(SPack, Element::Short), ty, &[*arg, other]);
                }
            }
            _ => {}
        }
        self.out.inst(Op::Narrow(op, element), ty, &args)
    }

    /// Mostly the shapes that have instructions of their own.
    fn shuffle(&mut self) -> Op {
        let count = u64::from(self.lanes);
        let random: Vec<u64> = (0..count).map(|_| self.rng.u64(..2 * count)).collect();
        let (shape, size, odd) = (self.rng.u8(..9), self.pick(&[1, 2, 4]), self.rng.u64(..2));
        let from = |lane: u64| match shape {
            0 => lane + random[lane as usize] % 2 * count,
            1 => random[(lane / size) as usize] / size * size + lane % size,
            2 => lane / 4 * 4 + random[lane as usize % 4] % 4 + ((lane % 4 / 2) ^ odd) * count,
            3 => lane / 4 * 4 + lane % 4 / 2 + 2 * odd + lane % 2 * count,
            4 => 2 * lane + odd,
            5 => (lane + random[0]) % (2 * count),
            6 => (lane ^ size) % count + odd * count,
            7 => random[lane as usize / 4] % count / 4 * 4 + lane % 4 + 2 * lane / count * count,
            _ => random[lane as usize],
        };
        let table: Vec<u64> = (0..count).map(from).collect();
        Op::Shuffle(self.out.function.add_table(&table))
    }

    /// A load or store within the playground. Lanes that are off may point anywhere.
    fn access(&mut self, ty: Type, stores: bool, depth: u32) -> Value {
        let narrow = [Width::Full, Width::Full, Width::U8, Width::S8, Width::U16, Width::S16];
        let width = if ty.scalar == I32 { self.pick(&narrow) } else { Width::Full };
        let scale = self.pick(&[1, 1, 2, 4, 8]);
        let access = Access { offset: self.rng.i32(600..1000), scale, ..Access::new(Space::Private, width, 1) };
        let is_masked = ty.is_vector() && self.rng.bool();
        let mask = if is_masked {
            self.operand(ty.with_scalar(Bool), depth)
        } else {
            self.out.constant(ty.with_scalar(Bool), 1)
        };

        let index_ty =
            if ty.is_vector() && self.rng.bool() { ty.with_scalar(self.pick(&[I32, I64])) } else { Type::I64 };
        let index = self.operand(index_ty, 0);
        let is_table = !stores && index_ty == ty.with_scalar(I32) && ty.is_vector() && self.rng.bool();
        let mut index = if is_table {
            self.table_index(index, width.bytes(ty.scalar), scale)
        } else {
            let small = self.out.binary_with(Binary::And, index, 31);
            self.out.binary_with(Binary::Add, small, -16i64 as u64)
        };
        if index_ty.is_vector() && !is_table {
            let wild = self.out.constant(index_ty, 0x7654_3210_7654_3210);
            index = self.out.select(mask, index, wild);
        } else if !is_table && self.rng.bool() {
            index = self.out.constant(index_ty, 0);
        } else if !is_table && scale == 1 {
            let word = self.out.convert(Convert::Truncate, I32, index);
            let word = self.out.binary_with(Binary::Shl, word, self.rng.u64(1..4));
            index = self.out.convert(Convert::SExt, I64, word);
        }
        let mut base = self.out.function.params()[1];
        if self.rng.bool() {
            let step = self.operand(Type::I64, 0);
            let step = self.out.binary_with(Binary::And, step, 15);
            let step = self.out.binary_with(Binary::Shl, step, self.rng.u64(..5));
            base = self.out.binary(Binary::Add, base, step);
        }
        if !stores {
            return self.out.inst(Op::Load(access), ty, &[base, index, mask]);
        }
        let as_half = width == Width::U16 && self.rng.bool();
        let value = self.operand(if as_half { ty.with_scalar(F32) } else { ty }, depth);
        let value = self.without_nan(value);
        let value = if as_half { self.out.convert(Convert::FloatToHalf, I32, value) } else { value };
        self.out.inst(Op::Store(access), Type::VOID, &[base, index, mask, value])
    }

    /// Brings an index into a range of up to 512 bytes, in one of the ways that programs do.
    fn table_index(&mut self, index: Value, size: u32, scale: u8) -> Value {
        use Binary::*;
        let shift = u64::from(size.ilog2().saturating_sub(scale.ilog2()));
        let most = self.rng.u64(1..(512 / u64::from(scale)) >> shift);
        let steps: &[(Binary, u64)] = match self.rng.u8(..7) {
            0 => &[(And, most)],
            1 => &[(UMin, most)],
            2 => &[(SMin, most / 2), (SMax, (most / 2).wrapping_neg())],
            3 => &[(LShr, 32 - u64::from(most.ilog2().max(1)))],
            4 => &[(AShr, 32 - u64::from(most.ilog2().max(1)))],
            5 => &[(And, most / 2), (Xor, most / 4), (Sub, 3)],
            _ => &[(And, most / 3), (Mul, -3i64 as u64)],
        };
        let bounded = steps.iter().fold(index, |index, &(op, bits)| self.out.binary_with(op, index, bits));
        self.out.binary_with(Shl, bounded, shift)
    }

    pub fn effect(&mut self, depth: u32) {
        use Atomic::*;
        let ty = self.any_type();
        let result = match self.rng.u8(..12) {
            0 => {
                let mut args = vec![self.out.constant(Type::I64, host_function as *const () as u64)];
                args.extend([(); 5].map(|()| self.operand(Type::I64, 0)));
                self.out.inst(Op::CallHost, Type::I64, &args)
            }
            1 | 2 => {
                let op = self.pick(&[Add, And, Or, Xor, SMin, SMax, UMin, UMax, Exchange, CompareExchange]);
                let (ty, space) = (self.pick(&[Type::I32, Type::I64]), self.pick(&[Space::Global, Space::Local]));
                let mut args =
                    vec![self.out.binary_with(Binary::Add, self.out.function.params()[1], 8 * self.rng.u64(..8))];
                if op == CompareExchange {
                    let present = self.out.load(Access::new(space, Width::Full, 4), ty, args[0]);
                    args.push(self.out.binary_with(Binary::Xor, present, self.rng.u64(..2)));
                }
                args.push(self.operand(ty, depth));
                self.out.inst(Op::Atomic(op, space), ty, &args)
            }
            3 => {
                self.out.inst(Op::Fence, Type::VOID, &[]);
                return;
            }
            _ => {
                self.access(if ty.scalar == Bool { ty.with_scalar(I32) } else { ty }, true, depth);
                return;
            }
        };
        self.output(result);
    }
}
