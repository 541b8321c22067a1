//! Appends instructions to a function, as they are given.

use crate::{Access, Binary, BlockId, Cond, Convert, Edge, Function, Location, Op, Scalar};
use crate::{Terminator, Type, Unary, Value};

pub struct Builder {
    pub function: Function,
    /// Where instructions go.
    pub block: BlockId,
    /// Given to each new instruction.
    pub location: Location,
}

impl Builder {
    /// Starts at the end of the entry block.
    pub fn new(function: Function) -> Self {
        Self { function, block: Function::ENTRY, location: Location::default() }
    }

    pub fn ty(&self, value: Value) -> Type {
        self.function.ty(value)
    }

    pub fn inst(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let value = self.function.add_value(op, ty, args, self.location);
        self.function.blocks[self.block].insts.push(value);
        value
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.function.constant(ty, bits)
    }

    pub fn unary(&mut self, op: Unary, a: Value) -> Value {
        self.inst(Op::Unary(op), self.ty(a), &[a])
    }

    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        self.inst(Op::Binary(op), self.ty(a), &[a, b])
    }

    /// A binary operation whose second operand is a constant.
    pub fn binary_with(&mut self, op: Binary, a: Value, bits: u64) -> Value {
        let b = self.constant(self.ty(a), bits);
        self.binary(op, a, b)
    }

    pub fn compare(&mut self, cond: Cond, a: Value, b: Value) -> Value {
        self.inst(Op::Compare(cond), self.ty(a).with_scalar(Scalar::Bool), &[a, b])
    }

    pub fn convert(&mut self, op: Convert, to: Scalar, a: Value) -> Value {
        self.inst(Op::Convert(op), self.ty(a).with_scalar(to), &[a])
    }

    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.inst(Op::Select, self.ty(if_true), &[condition, if_true, if_false])
    }

    /// Loads all lanes from `base + access.offset`.
    pub fn load(&mut self, access: Access, ty: Type, base: Value) -> Value {
        let (index, mask) = self.plain_operands(ty);
        self.inst(Op::Load(access), ty, &[base, index, mask])
    }

    /// Stores all lanes at `base + access.offset`.
    pub fn store(&mut self, access: Access, base: Value, value: Value) {
        let (index, mask) = self.plain_operands(self.ty(value));
        self.inst(Op::Store(access), Type::VOID, &[base, index, mask, value]);
    }

    fn plain_operands(&mut self, ty: Type) -> (Value, Value) {
        (self.constant(Type::I64, 0), self.constant(ty.with_scalar(Scalar::Bool), 1))
    }

    pub fn terminate(&mut self, terminator: Terminator) {
        self.function.blocks[self.block].terminator = terminator;
    }

    pub fn jump(&mut self, to: BlockId, args: &[Value]) {
        self.terminate(Terminator::Jump(Edge { to, args: args.into() }));
    }

    pub fn branch(&mut self, condition: Value, if_true: impl Into<Edge>, if_false: impl Into<Edge>) {
        self.terminate(Terminator::Branch(condition, [if_true.into(), if_false.into()]));
    }
}
