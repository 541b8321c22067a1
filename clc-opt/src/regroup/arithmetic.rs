//! Does a 32-bit operation on bytes or shorts, where that gives the same low bits.

use clc_ir::{Binary, Cond, Convert, Narrow, Op, Scalar, Type, Unary, Value};

use super::nodes::{Fit, Regrouper};
use super::slots::{Size, Slot, Slots};
use crate::range::Range;

impl Regrouper<'_> {
    /// The slots all have this operation, whose first operand has the type `first`.
    pub(super) fn arithmetic(&mut self, slots: &[Option<Slot>], op: Op, first: Type, size: Size) -> Option<Value> {
        if let Some((unclamped, signed)) = self.saturation(slots, size) {
            return Some(self.saturated(&unclamped, size, signed));
        }
        if size < self.narrowest || !matches!(first.scalar, Scalar::Bool | Scalar::I32) {
            return None;
        }
        Some(match op {
            Op::Unary(op) => self.unary(slots, op, size)?,
            Op::Binary(op @ (Binary::Shl | Binary::LShr | Binary::AShr)) => self.shift(slots, op, size)?,
            Op::Binary(op @ (Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem)) if size == Size::Short => {
                self.division(slots, matches!(op, Binary::SRem | Binary::URem))?
            }
            Op::Binary(op) => self.binary(slots, op, size)?,
            Op::Compare(cond) => self.comparison(slots, cond, size)?,
            Op::Convert(Convert::SExt) => self.operand(slots, 0, size),
            Op::Convert(Convert::ZExt) => {
                let (mask, one) = (self.operand(slots, 0, size), self.constant(size, |_| 1));
                self.b.binary(Binary::And, mask, one)
            }
            Op::Select if first.is_vector() => {
                let [mask, yes, no] = [0, 1, 2].map(|n| self.operand(slots, n, size));
                self.choose(mask, yes, no)
            }
            Op::Select => {
                let (condition, [yes, no]) =
                    (self.scalar_condition(slots)?, [1, 2].map(|n| self.operand(slots, n, size)));
                self.b.select(condition, yes, no)
            }
            _ => return None,
        })
    }

    fn operands(&mut self, slots: &[Option<Slot>], size: Size) -> [Value; 2] {
        [0, 1].map(|n| self.operand(slots, n, size))
    }

    fn operand_range(&self, slots: &[Option<Slot>], n: usize) -> Range {
        self.old.range(&self.old.operand(slots, n))
    }

    fn operands_fit(&self, slots: &[Option<Slot>], size: Size, signed: bool) -> bool {
        self.operand_range(slots, 0).either(self.operand_range(slots, 1)).is_within(size.range(signed))
    }

    fn unary(&mut self, slots: &[Option<Slot>], op: Unary, size: Size) -> Option<Value> {
        let (inner, zero) = (self.old.operand(slots, 0), self.constant(size, |_| 0));
        Some(match op {
            Unary::Not => {
                let a = self.operand(slots, 0, size);
                self.b.unary(op, a)
            }
            Unary::Neg => {
                let a = self.operand(slots, 0, size);
                self.narrow(Narrow::Sub, size, &[zero, a])
            }
            Unary::Abs if self.old.range(&inner).is_within(size.range(true)) => {
                let a = self.operand(slots, 0, size);
                self.narrow(Narrow::Abs, size, &[a])
            }
            Unary::Abs if self.old.op(&inner)? == Op::Binary(Binary::Sub) && self.operands_fit(&inner, size, false) => {
                let [a, b] = self.operands(&inner, size);
                let [above, below] = [[a, b], [b, a]].map(|args| self.narrow(Narrow::USubSat, size, &args));
                self.b.binary(Binary::Or, above, below)
            }
            _ => return None,
        })
    }

    fn binary(&mut self, slots: &[Option<Slot>], op: Binary, size: Size) -> Option<Value> {
        let narrow = match op {
            Binary::And | Binary::Or | Binary::Xor => {
                let [a, b] = self.operands(slots, size);
                return Some(self.b.binary(op, a, b));
            }
            Binary::Add => Narrow::Add,
            Binary::Sub => Narrow::Sub,
            Binary::Mul if size == Size::Short => Narrow::Mul,
            Binary::SMin | Binary::UMin if self.operands_fit(slots, size, false) => Narrow::UMin,
            Binary::SMax | Binary::UMax if self.operands_fit(slots, size, false) => Narrow::UMax,
            Binary::SMin if self.operands_fit(slots, size, true) => Narrow::SMin,
            Binary::SMax if self.operands_fit(slots, size, true) => Narrow::SMax,
            _ => return None,
        };
        let args = self.operands(slots, size);
        Some(self.narrow(narrow, size, &args))
    }

    /// Bytes are shifted as shorts, and cleared of their neighbours' bits.
    fn shift(&mut self, slots: &[Option<Slot>], op: Binary, size: Size) -> Option<Value> {
        let count = self.old.constant(&self.old.operand(slots, 1)).filter(|&count| count < 8 * size.bytes() as u64)?;
        let range = self.operand_range(slots, 0);
        let (op, kept) = match op {
            Binary::Shl => (Narrow::Shl, 0xff << count),
            _ if range.is_within(size.range(false)) => (Narrow::LShr, 0xff >> count),
            Binary::AShr if size == Size::Short && range.is_within(size.range(true)) => (Narrow::AShr, 0xff),
            _ => return None,
        };
        let a = self.operand(slots, 0, size);
        let shifted = self.shift_shorts(op, a, count);
        if size == Size::Short {
            return Some(shifted);
        }
        let kept = self.constant(size, |_| kept);
        Some(self.b.binary(Binary::And, shifted, kept))
    }

    pub(super) fn shift_shorts(&mut self, op: Narrow, a: Value, count: u64) -> Value {
        let constant = self.b.constant(self.words(), count);
        if count == 0 { a } else { self.narrow(op, Size::Short, &[a, constant]) }
    }

    /// By a constant, where a 16-bit reciprocal is exact.
    fn division(&mut self, slots: &[Option<Slot>], is_remainder: bool) -> Option<Value> {
        let (size, range) = (Size::Short, self.operand_range(slots, 0));
        let divisor =
            self.old.constant(&self.old.operand(slots, 1)).filter(|divisor| (2..1 << 16).contains(divisor))?;
        let most = range.is_within(size.range(false)).then_some(range.most as u64)?;
        let factor = |shift: u64| (1u64 << (16 + shift)).div_ceil(divisor);
        let is_exact = |&shift: &u64| (factor(shift) * divisor - (1 << (16 + shift))) * most < 1 << (16 + shift);
        let shift = (0..16).find(is_exact).filter(|&shift| factor(shift) <= size.ones())?;
        let (a, factor) = (self.operand(slots, 0, size), self.constant(size, |_| factor(shift)));
        let high = self.narrow(Narrow::UMulHigh, size, &[a, factor]);
        let quotient = self.shift_shorts(Narrow::LShr, high, shift);
        if !is_remainder {
            return Some(quotient);
        }
        let divisor = self.constant(size, |_| divisor);
        let multiple = self.narrow(Narrow::Mul, size, &[quotient, divisor]);
        Some(self.narrow(Narrow::Sub, size, &[a, multiple]))
    }

    fn comparison(&mut self, slots: &[Option<Slot>], cond: Cond, size: Size) -> Option<Value> {
        let signed = [true, false].into_iter().find(|&signed| self.operands_fit(slots, size, signed))?;
        let [mut a, mut b] = self.operands(slots, size);
        let is_order = !matches!(cond, Cond::Eq | Cond::Ne);
        if is_order && (!signed || matches!(cond, Cond::ULt | Cond::ULe)) {
            let sign = self.constant(size, |_| size.ones().div_ceil(2));
            [a, b] = [a, b].map(|value| self.b.binary(Binary::Xor, value, sign));
        }
        let op = if is_order { Narrow::SLt } else { Narrow::Eq };
        if matches!(cond, Cond::Eq | Cond::SLt | Cond::ULt) {
            return Some(self.narrow(op, size, &[a, b]));
        }
        let opposite = self.narrow(op, size, &[b, a]);
        Some(self.b.unary(Unary::Not, opposite))
    }

    /// If the slots clamp something to just what an element holds: that, and whether the element is signed.
    fn saturation(&self, slots: &[Option<Slot>], size: Size) -> Option<(Slots, bool)> {
        let (mut inner, mut least, mut most) = (slots.to_vec(), None, None);
        while let Some(Op::Binary(op @ (Binary::SMin | Binary::SMax | Binary::UMin))) = self.old.op(&inner)
            && let Some(bits) = self.old.constant(&self.old.operand(&inner, 1))
            && (op != Binary::UMin || self.operand_range(&inner, 0).least >= 0)
            && let limit @ None = if op == Binary::SMax { &mut least } else { &mut most }
        {
            (*limit, inner) = (Some(Scalar::I32.signed(bits)), self.old.operand(&inner, 0));
        }
        let range = (least.is_some() || most.is_some()).then(|| self.old.range(&inner))?;
        let matches = |&signed: &bool| {
            let held = size.range(signed);
            least.map_or(range.least >= held.least, |least| least == held.least)
                && most.map_or(range.most <= held.most, |most| most == held.most)
        };
        Some((inner, [false, true].into_iter().find(matches)?))
    }

    fn saturated(&mut self, slots: &[Option<Slot>], size: Size, signed: bool) -> Value {
        let op = match (self.old.op(slots), signed) {
            (Some(Op::Binary(Binary::Add)), true) => Some(Narrow::SAddSat),
            (Some(Op::Binary(Binary::Add)), false) => Some(Narrow::UAddSat),
            (Some(Op::Binary(Binary::Sub)), true) => Some(Narrow::SSubSat),
            (Some(Op::Binary(Binary::Sub)), false) => Some(Narrow::USubSat),
            _ => None,
        };
        match op.filter(|_| size >= self.narrowest && self.operands_fit(slots, size, signed)) {
            Some(op) => {
                let args = self.operands(slots, size);
                self.narrow(op, size, &args)
            }
            None => self.packed(slots, size, signed, Fit::Saturate),
        }
    }
}
