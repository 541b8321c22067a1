//! Rewrites task form into *legal form*: only operations that a target has, each on one register.
//!
//! With `L` lanes in task form, the vector types of legal form are:
//!
//! | type | held as |
//! |---|---|
//! | `I32`, `F32` x `L` | one register |
//! | `I64`, `F64` x `L/2` | one register |
//! | `I32`, `F32` x `L/2` | the low half of a register; only passes between `Half`, `Join`, `Build`, `Extract`, conversions, gathers and scatters |
//! | `Bool` x `L` | a mask register, or 32-bit lanes of all ones or zeros |
//! | `Bool` x `L/2` | a mask register, or 64-bit lanes of all ones or zeros |
//!
//! Every target must have constants, [`Legal`](clc_ir::Legal), `Splat`, `Extract`, `Select`, `Shuffle` of data,
//! `Narrow`, `MaskBits`, `Any` and `All` of `L` lanes, plain loads and stores, bitwise operations, `Eq`, `SLt`, float
//! comparisons, `SExt`, and the scalar operations of C. For the rest [`Isa::has`] is asked, and what it denies
//! is expanded, at worst lane by lane.
//!
//! Legal form has no vector `Truncate`, no vector `Select` on a scalar condition, no `Select`, `Splat`,
//! `Shuffle` or `Extract` of masks, no 64-bit `Permute`, no remainders and no atomics on unshared memory. Its scalar divisions
//! never divide by zero or overflow. It may contain unused instructions.

mod arithmetic;
mod atomics;
mod convert;
mod divide;
mod exponents;
mod memory;
mod range;
mod split;
mod streaming;
mod tables;

use clc_ir::cfg::Cfg;
use clc_ir::{Binary, BlockId, Builder, Cond, Convert, Function, Legal, Op, Scalar, Type, Unary, Value, Values};
use clc_ir::{VectorUnit, eval};
use cranelift_entity::packed_option::ReservedValue;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

/// What a target has.
#[derive(Clone, Copy)]
pub struct Isa {
    pub unit: VectorUnit,
    /// The most registers of a table that it pays to permute, in place of a gather.
    pub table_registers: u8,
    /// Whether it pays to test for a mask that has every lane on.
    pub has_slow_masked_stores: bool,
    pub has: fn(Form) -> bool,
}

/// An instruction, as far as it matters to whether a target has it.
#[derive(Clone, Copy, Debug)]
pub struct Form {
    pub op: Op,
    /// The type of the result, or of the value that is stored.
    pub ty: Type,
    /// The type of the first operand, or of the index of a load or store.
    pub operand: Type,
    /// Whether the second operand (a count, for shifts) is one constant in all lanes.
    pub by_constant: bool,
    /// Whether the second operand is such a constant, or a `Splat`.
    pub by_splat: bool,
    /// Whether a load or store has a mask other than the constant true.
    pub masked: bool,
}

/// Only a target that has [`Legal::Stream`] may name any arguments in [`uncached`](crate::Options::uncached).
pub fn legalise(source: &Function, isa: Isa, uncached: u64) -> Function {
    let cfg = Cfg::new(source);
    let mut function = Function::new(source.name.as_str(), &[], &[]);
    function.values.reserve(source.values.len() + source.values.len() / 2);
    for _ in 1..source.blocks.len() {
        function.add_block();
    }
    let mut legaliser = Legaliser {
        source,
        isa,
        out: Builder::new(function),
        parts: vec![Parts::unset(); source.values.len()],
        shared: FxHashMap::default(),
        quotients: FxHashMap::default(),
        streamed: streaming::find(source, &cfg, uncached),
    };
    for block in cfg.order {
        legaliser.block(block);
    }
    legaliser.out.function
}

/// Where among its 16 a byte comes from, when lanes of `size` bytes rotate left by `count` bits, a multiple of 8.
pub fn rotated_byte(byte: u64, size: u64, count: u64) -> u64 {
    byte % 16 / size * size + (byte + size - count / 8) % size
}

/// What a value of task form became: the low and high halves of a 64-bit vector, or else one value twice.
#[derive(Clone, Copy, PartialEq)]
struct Parts([Value; 2]);

impl Parts {
    fn unset() -> Self {
        Self::one(Value::reserved_value())
    }

    fn one(value: Value) -> Self {
        Self([value; 2])
    }

    fn is_unset(self) -> bool {
        self.0[0].is_reserved_value()
    }
}

type Lanes<T> = SmallVec<T, 16>;

struct Legaliser<'a> {
    source: &'a Function,
    isa: Isa,
    out: Builder,
    parts: Vec<Parts>,
    streamed: FxHashSet<Value>,
    /// Operations of one operand that the current block already has.
    shared: FxHashMap<(Op, Type, Value), Value>,
    /// Likewise for divisions, by signedness and operands, which remainders share.
    quotients: FxHashMap<(bool, Value, Value), Value>,
}

/// Building legal instructions.
impl Legaliser<'_> {
    fn ty(&self, value: Value) -> Type {
        self.out.ty(value)
    }

    fn switch_to(&mut self, block: BlockId) {
        self.out.block = block;
        // Clearing a table would take time in proportion to the largest block so far.
        (self.shared, self.quotients) = Default::default();
    }

    /// A block that is as cold as the current one.
    fn add_block(&mut self) -> BlockId {
        let function = &mut self.out.function;
        let block = function.add_block();
        function.blocks[block].cold = function[self.out.block].cold;
        block
    }

    /// Branches on a `condition` that is expected to hold. Each way gives `count` values of one type.
    fn either(
        &mut self,
        condition: Value,
        ty: Type,
        count: usize,
        likely: impl FnOnce(&mut Self) -> Parts,
        unlikely: impl FnOnce(&mut Self) -> Parts,
    ) -> Parts {
        let [first, second, done] = [(); 3].map(|()| self.add_block());
        self.out.function.blocks[second].cold = true;
        self.out.branch(condition, first, second);
        let known = (std::mem::take(&mut self.shared), std::mem::take(&mut self.quotients));

        self.switch_to(first);
        let parts = likely(self);
        self.out.jump(done, &parts.0[..count]);

        self.switch_to(second);
        let parts = unlikely(self);
        self.out.jump(done, &parts.0[..count]);

        (self.out.block, (self.shared, self.quotients)) = (done, known);
        let params: Values = (0..count).map(|_| self.out.function.add_param(done, ty)).collect();
        params.first().map_or(Parts::unset(), |&low| Parts([low, params[count - 1]]))
    }

    fn has(&self, op: Op, ty: Type, args: &[Value]) -> bool {
        let second = args.get(1).map(|&second| self.out.function[second].op);
        let by_constant = matches!(second, Some(Op::Const(_)));
        let by_splat = by_constant || second == Some(Op::Splat);
        (self.isa.has)(Form { op, ty, operand: self.ty(args[0]), by_constant, by_splat, masked: false })
    }

    /// A lane-wise operation on legal types, or its expansion.
    fn emit(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        if let Some(bits) = self.fold(op, ty, args).filter(|_| !op.is_estimate()) {
            return self.out.constant(ty, bits);
        }
        if let Some(value) = self.required_rewrite(op, ty, args) {
            return value;
        }
        if op == Op::Select || self.has(op, ty, args) {
            return self.out.inst(op, ty, args);
        }
        let expansion = match op {
            Op::Unary(op) => self.expand_unary(op, args[0]),
            Op::Binary(op) => self.expand_binary(op, args[0], args[1]),
            Op::Compare(cond) => self.expand_compare(cond, args[0], args[1]),
            Op::Convert(op) => self.expand_convert(op, ty, args[0]),
            Op::MulAdd => Some(self.expand_mul_add(args)),
            _ => None,
        };
        expansion.unwrap_or_else(|| self.lane_by_lane(op, ty, args))
    }

    fn fold(&self, op: Op, ty: Type, args: &[Value]) -> Option<u64> {
        let mut bits = [0; 3];
        for (bits, &arg) in bits.iter_mut().zip(args) {
            *bits = self.out.function.as_constant(arg)?;
        }
        eval::lane(op, ty.scalar, self.ty(args[0]).scalar, &bits[..args.len()])
    }

    fn lane_by_lane(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        assert!(ty.is_vector() && ty.scalar != Scalar::Bool, "every target must have {op:?} of {ty}");
        let lanes: Lanes<Value> = (0..ty.lanes)
            .map(|lane| {
                let args: Values = args.iter().map(|&arg| self.lane(arg, lane)).collect();
                self.emit(op, ty.with_lanes(1), &args)
            })
            .collect();
        self.out.inst(Op::Legal(Legal::Build), ty, &lanes)
    }

    fn share(&mut self, op: Op, ty: Type, a: Value) -> Value {
        *self.shared.entry((op, ty, a)).or_insert_with(|| self.out.inst(op, ty, &[a]))
    }

    /// The bits of a constant's lane.
    fn constant_lane(&self, value: Value, lane: u8) -> Option<u64> {
        self.out.function.constant_lane(value, lane.into())
    }

    /// One lane of a vector of data.
    fn lane(&mut self, vector: Value, lane: u8) -> Value {
        let ty = self.ty(vector).with_lanes(1);
        if let Some(bits) = self.constant_lane(vector, lane) {
            return self.out.constant(ty, bits);
        }
        let inst = &self.out.function[vector];
        match inst.op {
            Op::Splat => inst.args[0],
            Op::Legal(Legal::Build) => inst.args[usize::from(lane)],
            Op::Legal(Legal::Half(half)) => self.lane(inst.args[0], half * inst.ty.lanes + lane),
            _ => self.share(Op::Extract(lane), ty, vector),
        }
    }

    /// A constant of the type of `model`.
    fn like(&mut self, model: Value, bits: u64) -> Value {
        self.out.constant(self.ty(model), bits)
    }

    fn float_like(&mut self, model: Value, value: f64) -> Value {
        self.like(model, eval::narrow(self.ty(model).scalar, value))
    }

    fn unary(&mut self, op: Unary, a: Value) -> Value {
        self.emit(Op::Unary(op), self.ty(a), &[a])
    }

    fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        self.emit(Op::Binary(op), self.ty(a), &[a, b])
    }

    fn binary_with(&mut self, op: Binary, a: Value, bits: u64) -> Value {
        let b = self.like(a, bits);
        self.binary(op, a, b)
    }

    fn compare(&mut self, cond: Cond, a: Value, b: Value) -> Value {
        self.emit(Op::Compare(cond), self.ty(a).with_scalar(Scalar::Bool), &[a, b])
    }

    fn compare_with(&mut self, cond: Cond, a: Value, bits: u64) -> Value {
        let b = self.like(a, bits);
        self.compare(cond, a, b)
    }

    fn convert(&mut self, op: Convert, to: Scalar, a: Value) -> Value {
        self.emit(Op::Convert(op), self.ty(a).with_scalar(to), &[a])
    }

    fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.emit(Op::Select, self.ty(if_true), &[condition, if_true, if_false])
    }

    fn bitcast(&mut self, a: Value) -> Value {
        let to = match self.ty(a).scalar {
            Scalar::I32 => Scalar::F32,
            Scalar::F32 => Scalar::I32,
            Scalar::I64 => Scalar::F64,
            _ => Scalar::I64,
        };
        self.convert(Convert::Bitcast, to, a)
    }

    /// A whole register as lanes of `to`, which has the other size.
    fn reinterpret(&mut self, a: Value, to: Scalar) -> Value {
        let ty = Type::new(to, self.isa.unit.lanes / (to.bits() / 32) as u8);
        match self.out.function.as_constant(a) {
            Some(bits) if to.bits() == 64 => self.out.constant(ty, bits << 32 | bits),
            _ => self.share(Op::Legal(Legal::Reinterpret), ty, a),
        }
    }

    fn shuffle(&mut self, a: Value, b: Value, pick: impl Fn(u64) -> u64) -> Value {
        let ty = self.ty(a);
        let table: Lanes<u64> = (0..ty.lanes.into()).map(pick).collect();
        for (source, first) in [(a, 0), (b, u64::from(ty.lanes))] {
            if table.iter().zip(first..).all(|(&picked, lane)| picked == lane) {
                return source;
            }
        }
        let table = self.out.function.add_table(&table);
        self.out.inst(Op::Shuffle(table), ty, &[a, b])
    }
}
