//! Scalar conditions. A comparison is repeated for each branch or select that uses it, right before that.

use clc_ir::{Binary, Cond, Legal, Op, Scalar, Type, Value};
use cranelift_entity::EntityRef;

use super::Selector;
use crate::x86::inst::{Condition, Inst, RM, Reg};
use crate::x86::opcode::{self, Opcode};

impl Selector<'_> {
    /// Whether `condition` is best computed again here. Elsewhere, that would keep its operands alive.
    fn is_at_hand(&self, condition: Value) -> bool {
        let same_loop =
            |block: u32| self.layout.loop_at.get(block as usize) == self.layout.loop_at.get(self.block as usize);
        let facts = self.facts[condition.index()];
        self.is_local(condition) || facts.uses == 1 && same_loop(facts.block)
    }

    /// Sets the flags from a `Bool`, and says which condition then means true.
    pub(super) fn flags(&mut self, condition: Value) -> Condition {
        if let Some(opposite) = self.complement(condition) {
            return self.flags(opposite).negated();
        }
        if matches!(self.op(condition), Op::Compare(_) | Op::Any | Op::All) && self.is_at_hand(condition) {
            return self.test(condition);
        }
        let reg = self.reg(condition);
        self.test_both(opcode::TEST, 16, [reg; 2]);
        Condition::NOT_EQUAL
    }

    fn test_both(&mut self, opcode: Opcode, length: u8, [a, b]: [Reg; 2]) {
        self.push(Inst::new(opcode, length).reg(a).rm(b));
    }

    fn test(&mut self, condition: Value) -> Condition {
        let args = self.args(condition);
        match self.op(condition) {
            Op::Compare(cond) if self.ty(args[0]).scalar.is_float() => self.test_floats(cond, args[0], args[1]),
            Op::Compare(cond) => self.test_integers(cond, args[0], args[1]),
            op => self.test_mask(op == Op::All, args[0]),
        }
    }

    fn test_integers(&mut self, cond: Cond, a: Value, b: Value) -> Condition {
        let wide = self.ty(a) == Type::I64;
        let (forwards, backwards) = match cond {
            Cond::Eq => (Condition::EQUAL, Condition::EQUAL),
            Cond::Ne => (Condition::NOT_EQUAL, Condition::NOT_EQUAL),
            Cond::SLt => (Condition::LESS, Condition::GREATER),
            Cond::SLe => (Condition::LESS_OR_EQUAL, Condition::GREATER_OR_EQUAL),
            Cond::ULt => (Condition::BELOW, Condition::ABOVE),
            _ => (Condition::BELOW_OR_EQUAL, Condition::ABOVE_OR_EQUAL),
        };
        let (a, b, condition) = if self.op(a).is_constant() { (b, a, backwards) } else { (a, b, forwards) };
        let inst = match (self.immediate(b), self.absorb(a, Op::Binary(Binary::And))) {
            (Some(0), Some(&[x, y])) => match self.immediate(y) {
                Some(bits) => self.one(opcode::TEST_IMM.wide(wide), 16, x).imm(bits),
                None => self.overwriting(opcode::TEST.wide(wide), x, y),
            },
            (Some(immediate), _) => self.one(opcode::immediate(opcode::CMP).wide(wide), 16, a).imm(immediate),
            (None, _) => self.overwriting(opcode::CMP.wide(wide), a, b),
        };
        self.push(inst);
        condition
    }

    /// A NaN sets the flags as for "below", so orderings are tested as "above". Equality goes through a mask.
    fn test_floats(&mut self, cond: Cond, a: Value, b: Value) -> Condition {
        if let Cond::FLt | Cond::FLe = cond {
            let inst = self.overwriting(opcode::VUCOMI.float(self.ty(a).scalar == Scalar::F64, false), b, a);
            self.push(inst);
            return if cond == Cond::FLt { Condition::ABOVE } else { Condition::ABOVE_OR_EQUAL };
        }
        let mask = self.scalar_mask(cond, a, b);
        if self.avx512 {
            self.test_both(opcode::KORTEST, 16, [mask; 2]);
        } else {
            let word = self.step(Type::I32, Inst::short(opcode::VMOV_TO_INT).reg(mask).writing(RM));
            self.test_both(opcode::TEST, 16, [word; 2]);
        }
        Condition::NOT_EQUAL
    }

    /// A comparison of scalar floats, as the first lane of a mask.
    fn scalar_mask(&mut self, cond: Cond, a: Value, b: Value) -> Reg {
        let inst = self.compare(cond, a, b, false);
        self.step(self.words().with_scalar(Scalar::Bool), inst)
    }

    fn test_mask(&mut self, all: bool, mask: Value) -> Condition {
        if let Some(opposite) = self.complement(mask) {
            return self.test_mask(!all, opposite).negated();
        }
        let (both, either) = (self.absorb(mask, Op::Binary(Binary::And)), self.absorb(mask, Op::Binary(Binary::Or)));
        let halves = self.absorb(mask, Op::Legal(Legal::Join)).filter(|_| !all);
        let (opcode, length, operands) = match (self.avx512, both.filter(|_| !all)) {
            (true, _) if let Some(operands) = either => (opcode::KORTEST, 16, operands),
            (true, _) if let Some(operands) = halves => (opcode::KORTEST8, 16, operands),
            (true, Some(operands)) => (opcode::KTEST, 16, operands),
            (true, None) => (opcode::KORTEST, 16, &[mask; 2][..]),
            (false, Some(operands)) => (opcode::VTESTPS, self.full, operands),
            (false, None) => (opcode::VTESTPS, self.full, &[mask; 2][..]),
        };
        let first = self.reg(operands[0]);
        let second = if all && !self.avx512 { self.constant(self.ty(mask), 1) } else { self.reg(operands[1]) };
        self.test_both(opcode, length, [first, second]);
        if all { Condition::BELOW } else { Condition::NOT_EQUAL }
    }

    pub(super) fn boolean(&mut self, value: Value) -> Inst {
        let condition = self.test(value);
        let byte = self.step(Type::I32, Inst::short(opcode::SET.plus(condition.0)).writing(RM));
        Inst::short(opcode::MOVZX8).rm(byte)
    }

    pub(super) fn select_integer(&mut self, ty: Type, args: &[Value]) -> Inst {
        let (yes, no) = (self.reg(args[1]), self.reg(args[2]));
        let condition = self.flags(args[0]);
        let (condition, kept, moved) =
            if self.op(args[2]).is_constant() { (condition.negated(), yes, no) } else { (condition, no, yes) };
        Inst::short(opcode::CMOV.plus(condition.0).wide(ty != Type::I32)).reg(kept).rm(moved)
    }

    pub(super) fn select_float(&mut self, ty: Type, args: &[Value]) -> Inst {
        let (condition, operands) = (args[0], self.args(args[0]));
        let mask = match self.op(condition) {
            // Without mask registers, a mask is only as wide as what was compared.
            Op::Compare(cond) if self.ty(operands[0]) == ty && self.is_at_hand(condition) => {
                self.scalar_mask(cond, operands[0], operands[1])
            }
            _ => {
                let inst = if self.avx512 {
                    Inst::short(opcode::KMOV_FROM_INT).rm(self.reg(condition))
                } else {
                    let ones = self.in_place(opcode::NEG.wide(true), condition);
                    Inst::short(opcode::VMOV_FROM_INT.wide(true)).rm(self.step(Type::I64, ones))
                };
                self.step(self.words().with_scalar(Scalar::Bool), inst)
            }
        };
        let opcode = if self.avx512 { opcode::VBLENDM.wide(ty == Type::F64) } else { opcode::VBLENDV };
        Inst::short(opcode).vvvv(self.reg(args[2])).rm(self.reg(args[1])).mask(mask)
    }
}
