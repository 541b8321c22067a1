//! Rules for integer comparisons and for selects.

use clc_ir::{Binary, Cond, Convert, Op, Scalar, Type, Unary, Value, eval};

use super::Folder;
use crate::scalar::bits::{ones, sign};

/// The comparison that holds exactly when this one does not.
pub(super) fn opposite(cond: Cond, a: Value, b: Value) -> Option<(Cond, Value, Value)> {
    Some(match cond {
        Cond::Eq => (Cond::Ne, a, b),
        Cond::Ne => (Cond::Eq, a, b),
        Cond::FEq => (Cond::FNe, a, b),
        Cond::FNe => (Cond::FEq, a, b),
        Cond::SLt => (Cond::SLe, b, a),
        Cond::SLe => (Cond::SLt, b, a),
        Cond::ULt => (Cond::ULe, b, a),
        Cond::ULe => (Cond::ULt, b, a),
        Cond::FLt | Cond::FLe => return None,
    })
}

impl Folder<'_> {
    /// Whether `a` is evidently `b` with every bit inverted.
    pub(super) fn are_opposite(&self, a: Value, b: Value) -> bool {
        match (self.parts(a), self.parts(b)) {
            ((Op::Unary(Unary::Not), x, _), _) if x == b => true,
            (_, (Op::Unary(Unary::Not), x, _)) => x == a,
            ((Op::Compare(first), x, y), (Op::Compare(second), z, w)) => opposite(first, x, y) == Some((second, z, w)),
            _ => false,
        }
    }

    /// The outcome of an integer comparison, if the operands' ranges settle it.
    pub(super) fn decide(&self, cond: Cond, a: Value, b: Value) -> Option<bool> {
        if a == b {
            return Some(matches!(cond, Cond::Eq | Cond::SLe | Cond::ULe));
        }
        // Flipping the sign bit turns the signed order into the unsigned one.
        let flip = if matches!(cond, Cond::SLt | Cond::SLe) { sign(self.ty(a).scalar) } else { 0 };
        let range = |value| match self.bits(value) {
            Some(bits) => (bits ^ flip, bits ^ flip),
            None if self.possible(value) & flip == 0 => (flip, self.possible(value) | flip),
            None => (0, self.possible(value) | flip),
        };
        let ((low_a, high_a), (low_b, high_b)) = (range(a), range(b));
        let (always, never) = match cond {
            Cond::SLt | Cond::ULt => (high_a < low_b, low_a >= high_b),
            Cond::SLe | Cond::ULe => (high_a <= low_b, low_a > high_b),
            _ => return (self.bits(b)? & !self.possible(a) != 0).then_some(cond == Cond::Ne),
        };
        (always || never).then_some(always)
    }

    pub(super) fn integer_compare(&mut self, cond: Cond, ty: Type, a: Value, b: Value) -> Option<Value> {
        if let Some(outcome) = self.decide(cond, a, b) {
            return Some(self.constant(ty, outcome.into()));
        }
        if let (Cond::Eq | Cond::Ne, Some(bits)) = (cond, self.bits(b)) {
            match self.parts(a) {
                (Op::Binary(Binary::Sub | Binary::Xor), x, y) if bits == 0 => return Some(self.compare(cond, x, y)),
                (Op::Convert(Convert::SExt | Convert::ZExt), ..) => {}
                _ => return None,
            }
        }
        let extend = [a, b].into_iter().find_map(|value| match self.function[value].op {
            Op::Convert(extend @ (Convert::SExt | Convert::ZExt)) => Some(extend),
            _ => None,
        })?;
        if !self.is_extension(extend, a) || !self.is_extension(extend, b) {
            return None;
        }
        let cond = match (extend, cond) {
            (Convert::ZExt, Cond::SLt) => Cond::ULt,
            (Convert::ZExt, Cond::SLe) => Cond::ULe,
            _ => cond,
        };
        let [a, b] = [a, b].map(|value| self.convert(Convert::Truncate, Scalar::I32, value));
        Some(self.compare(cond, a, b))
    }

    /// Whether an `I64` is evidently its own low half, extended in this way.
    pub(super) fn is_extension(&self, extend: Convert, value: Value) -> bool {
        self.ty(value).scalar == Scalar::I64
            && match self.parts(value) {
                (Op::Convert(own), x, _) if own == extend => self.ty(x).scalar == Scalar::I32,
                (Op::Const(bits), ..) if extend == Convert::SExt => i32::try_from(bits as i64).is_ok(),
                _ => self.possible(value) >> if extend == Convert::SExt { 31 } else { 32 } == 0,
            }
    }

    /// Matches a value that a condition makes one of two constants.
    fn as_choice(&self, value: Value) -> Option<(Value, u64, u64)> {
        let inst = &self.function[value];
        match inst.op {
            Op::Select => Some((inst.args[0], self.bits(inst.args[1])?, self.bits(inst.args[2])?)),
            Op::Convert(op @ (Convert::SExt | Convert::ZExt)) if self.ty(inst.args[0]).scalar == Scalar::Bool => {
                Some((inst.args[0], if op == Convert::SExt { ones(inst.ty.scalar) } else { 1 }, 0))
            }
            _ => None,
        }
    }

    /// An operation on constants and one such choice is itself a choice. This undoes C's integer truth values.
    pub(super) fn fold_choice(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        let (mut condition, mut sides) = (None, [[0; 3]; 2]);
        for (index, &arg) in args.iter().enumerate() {
            (sides[0][index], sides[1][index]) = match self.bits(arg) {
                Some(bits) => (bits, bits),
                None => {
                    let (own, if_true, if_false) = self.as_choice(arg)?;
                    (*condition.get_or_insert(own) == own).then_some((if_true, if_false))?
                }
            };
        }
        let (condition, operand) = (condition?, self.ty(args[0]).scalar);
        let [if_true, if_false] = sides.map(|side| eval::lane(op, ty.scalar, operand, &side[..args.len()]));
        let (if_true, if_false) = (self.constant(ty, if_true?), self.constant(ty, if_false?));
        Some(self.select(condition, if_true, if_false))
    }

    pub(super) fn selection(&mut self, ty: Type, condition: Value, a: Value, b: Value) -> Option<Value> {
        let side_of = |value: Value, side: usize| {
            let inst = &self.function[value];
            if inst.op == Op::Select && inst.args[0] == condition { inst.args[side] } else { value }
        };
        let (inner_a, inner_b) = (side_of(a, 1), side_of(b, 2));
        let (test, x, y) = self.parts(condition);
        Some(match test {
            Op::Const(bits) => [b, a][bits as usize],
            _ if a == b => a,
            Op::Unary(Unary::Not) => self.select(x, b, a),
            Op::Splat => self.select(x, a, b),
            _ if (inner_a, inner_b) != (a, b) => self.select(condition, inner_a, inner_b),
            _ if self.ty(condition).lanes != ty.lanes => return None,
            _ if ty.scalar == Scalar::Bool => self.select_truth(condition, a, b)?,
            Op::Compare(cond) if (x, y) == (a, b) || (x, y) == (b, a) => {
                let order = usize::from(x != a);
                let op = match cond {
                    Cond::Eq => return Some(b),
                    Cond::Ne => return Some(a),
                    Cond::SLt | Cond::SLe => [Binary::SMin, Binary::SMax][order],
                    Cond::ULt | Cond::ULe => [Binary::UMin, Binary::UMax][order],
                    Cond::FLt => [Binary::FMin, Binary::FMax][order],
                    Cond::FEq | Cond::FNe | Cond::FLe => return None,
                };
                self.binary(op, a, b)
            }
            _ if !ty.scalar.is_int() => return None,
            Op::Compare(Cond::SLt | Cond::SLe)
                if let Some(value) = self.absolute_of(x, y, a, b).or(self.absolute_of(y, x, b, a)) =>
            {
                self.unary(Unary::Abs, value)
            }
            _ => self.select_constants(ty, condition, self.bits(a)?, self.bits(b)?)?,
        })
    }

    /// Matches `value < zero ? -value : value`.
    fn absolute_of(&self, value: Value, zero: Value, if_less: Value, otherwise: Value) -> Option<Value> {
        let negated = self.operand_of(Op::Unary(Unary::Neg), if_less)?;
        (negated == value && otherwise == value && self.bits(zero) == Some(0)).then_some(value)
    }

    fn select_truth(&mut self, condition: Value, a: Value, b: Value) -> Option<Value> {
        let a_bits = if a == condition { Some(1) } else { self.bits(a) };
        let b_bits = if b == condition { Some(0) } else { self.bits(b) };
        let (op, inverted, other) = match (a_bits, b_bits) {
            (Some(1), _) => (Binary::Or, false, b),
            (_, Some(0)) => (Binary::And, false, a),
            (Some(_), _) => (Binary::And, true, b),
            (_, Some(_)) => (Binary::Or, true, a),
            (None, None) => return None,
        };
        let condition = if inverted { self.unary(Unary::Not, condition) } else { condition };
        Some(self.binary(op, condition, other))
    }

    fn select_constants(&mut self, ty: Type, condition: Value, a: u64, b: u64) -> Option<Value> {
        let extend = match (a.min(b), a.max(b)) {
            (0, 1) => Convert::ZExt,
            (0, all) if all == ones(ty.scalar) => Convert::SExt,
            _ => return None,
        };
        let condition = if a == 0 { self.unary(Unary::Not, condition) } else { condition };
        Some(self.convert(extend, ty.scalar, condition))
    }
}
