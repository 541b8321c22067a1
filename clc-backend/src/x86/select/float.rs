//! Arithmetic on floats, scalar and vector alike.

use clc_ir::{Binary, Op, Scalar, Type, Unary, Value};

use super::Selector;
use crate::x86::inst::{Inst, REG, RM};
use crate::x86::opcode::{self, Opcode};

/// The predicate of `vcmp` for "neither is a NaN".
const ORDERED: i32 = 7;

impl Selector<'_> {
    pub(super) fn float(&mut self, op: Op, ty: Type, args: &[Value]) -> Inst {
        let (double, scalar, length) = (ty.scalar == Scalar::F64, !ty.is_vector(), self.length(ty));
        let sign = 1 << (ty.scalar.bits() - 1);
        let mut bits = |opcode: Opcode, bits| {
            Inst::new(opcode.evex_wide(double), length).vvvv(self.reg(args[0])).rm(self.constant(ty, bits))
        };
        match op {
            Op::Unary(Unary::FNeg) => bits(opcode::VPXOR, sign),
            Op::Unary(Unary::FAbs) => bits(opcode::VPAND, sign - 1),
            Op::Unary(Unary::Sqrt) => self.float_unary(opcode::VSQRT.float(double, scalar), ty, args[0]),
            Op::Unary(Unary::Rsqrt) => self.reciprocal_root(ty, args[0]),
            Op::Unary(op) => {
                let mode = [Unary::Rint, Unary::Floor, Unary::Ceil, Unary::Trunc]
                    .iter()
                    .take_while(|&&mode| mode != op)
                    .count();
                let opcode = opcode::VROUND.plus(2 * u8::from(scalar) + u8::from(double)).evex_wide(double);
                self.float_unary(opcode.scalar(scalar), ty, args[0]).imm(8 | mode as i32)
            }
            Op::Binary(Binary::FScale) => {
                self.two(opcode::VSCALEF.plus(scalar.into()).wide(double).scalar(scalar), length, args[0], args[1])
            }
            Op::Binary(Binary::FMul) if self.function.as_constant(args[1]) == Some(sign >> 1) => {
                // Times two.
                let a = self.reg(args[0]);
                Inst::new(opcode::VADD.float(double, scalar), length).vvvv(a).rm(a)
            }
            Op::Binary(op) => {
                let opcode = match op {
                    Binary::FAdd => opcode::VADD,
                    Binary::FSub => opcode::VSUB,
                    Binary::FMul => opcode::VMUL,
                    Binary::FDiv => opcode::VDIV,
                    Binary::FMin => opcode::VMIN,
                    _ => opcode::VMAX,
                };
                self.two(opcode.float(double, scalar), length, args[0], args[1])
            }
            _ => self.fused(ty, args),
        }
    }

    /// A scalar form also copies the other lanes of a register, which should be one that it waits for anyway.
    pub(super) fn float_unary(&mut self, opcode: Opcode, ty: Type, a: Value) -> Inst {
        if ty.is_vector() {
            return self.one(opcode, self.length(ty).max(self.length(self.ty(a))), a);
        }
        let a = self.reg(a);
        Inst::short(opcode).vvvv(a).rm(a)
    }

    fn fused(&mut self, ty: Type, args: &[Value]) -> Inst {
        let [(a, negate_a), (b, negate_b), (c, negate_c)] = [0, 1, 2].map(|at| match self.op(args[at]) {
            Op::Unary(Unary::FNeg) if self.is_local(args[at]) => (self.args(args[at])[0], true),
            _ => (args[at], false),
        });
        let variant = u8::from(!ty.is_vector()) + 2 * u8::from(negate_c) + 4 * u8::from(negate_a != negate_b);
        let opcode = opcode::VFMADD231.plus(variant).wide(ty.scalar == Scalar::F64).scalar(!ty.is_vector());
        let length = self.length(ty);
        let (a, b) = self.memory_last(opcode, length, a, b);
        if self.memory_source(opcode, length, b).is_none() && self.memory_source(opcode, length, c).is_some() {
            let mut inst = Inst::new(opcode, length);
            inst.swap(REG, RM);
            return self.two(inst.opcode, length, a, c).reg(self.reg(b));
        }
        self.two(opcode, length, a, b).reg(self.reg(c))
    }

    /// One step of Newton's method on a 14-bit estimate, which is already exact where the step gives a NaN.
    fn reciprocal_root(&mut self, ty: Type, a: Value) -> Inst {
        let (a, length) = (self.reg(a), self.length(ty));
        let inst = |opcode| Inst::new(opcode, length);
        let [one, exponent] = [1f32.to_bits(), 1 << 23].map(|bits| self.constant(ty, bits.into()));
        let estimate = self.step(ty, inst(opcode::VRSQRT14).rm(a));
        let root = self.step(ty, inst(opcode::VMUL).vvvv(estimate).rm(a));
        let error = self.step(ty, inst(opcode::VFMADD231.plus(4)).reg(one).vvvv(root).rm(estimate));
        // The estimate is never denormal, and integer units are less busy than multipliers.
        let halved = self.step(ty, inst(opcode::VPSUBD).vvvv(estimate).rm(exponent));
        let is_finite = inst(opcode::VCMP_TO_MASK).vvvv(error).rm(error).imm(ORDERED);
        let is_finite = self.step(ty.with_scalar(Scalar::Bool), is_finite);
        inst(opcode::VFMADD231).reg(estimate).vvvv(halved).rm(error).mask(is_finite)
    }
}
