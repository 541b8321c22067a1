//! Rules for floats. They keep every result but a NaN's bits, unless a build option allows more.
//!
//! Nothing is regrouped under any option: the maths builtins depend on the order of their roundings.

use clc_ir::Binary::{self, FAdd, FDiv, FMax, FMin, FMul, FSub};
use clc_ir::Unary::{self, Ceil, FAbs, FNeg, Floor, Rint, Trunc};
use clc_ir::{Cond, Convert, Op, Scalar, Type, Value, eval};

use super::Folder;

impl Folder<'_> {
    fn number(&self, value: Value) -> Option<f64> {
        Some(eval::widen(self.ty(value).scalar, self.bits(value)?))
    }

    /// Whether adding this value changes nothing.
    fn is_additive_zero(&self, number: Option<f64>) -> bool {
        number.is_some_and(|number| number == 0.0 && (number.is_sign_negative() || self.rules.math.no_signed_zeros))
    }

    /// Whether multiplying by this value may be taken to give zero.
    fn annihilates(&self, value: Value) -> bool {
        self.rules.math.finite && self.rules.math.no_signed_zeros && self.number(value) == Some(0.0)
    }

    pub(super) fn float_unary(&mut self, op: Unary, a: Value) -> Option<Value> {
        Some(match (op, self.parts(a)) {
            (FNeg, (Op::Unary(FNeg), x, _)) => x,
            (FAbs, (Op::Unary(FNeg | FAbs), x, _)) => self.unary(FAbs, x),
            (Floor | Ceil | Trunc | Rint, (inner, ..)) => {
                let rounded = matches!(inner, Op::Unary(Floor | Ceil | Trunc | Rint));
                return (rounded || matches!(inner, Op::Convert(Convert::SToFloat | Convert::UToFloat))).then_some(a);
            }
            _ => return None,
        })
    }

    pub(super) fn float_binary(&mut self, op: Binary, a: Value, b: Value) -> Option<Value> {
        let (ty, math, number) = (self.ty(a), self.rules.math, self.number(b));
        let negated = [a, b].map(|value| self.operand_of(Op::Unary(FNeg), value));
        Some(match (op, negated) {
            (FAdd, _) if self.is_additive_zero(number) => a,
            (FSub, _) if self.is_additive_zero(number.map(|number| -number)) => a,
            (FSub, _) if self.is_additive_zero(self.number(a)) => self.unary(FNeg, b),
            (FSub, _) if a == b && math.finite => self.constant(ty, 0),
            (FMul | FDiv, _) if number == Some(1.0) => a,
            (FMul | FDiv, _) if number == Some(-1.0) => self.unary(FNeg, a),
            (FMul, _) if self.annihilates(b) => b,
            (FMin | FMax, _) if a == b => a,
            (FAdd, [_, Some(y)]) => self.binary(FSub, a, y),
            (FAdd, [Some(x), _]) => self.binary(FSub, b, x),
            (FSub, [_, Some(y)]) => self.binary(FAdd, a, y),
            (FMul | FDiv, [Some(x), Some(y)]) => self.binary(op, x, y),
            (FMul | FDiv, [Some(x), _]) if number.is_some() => {
                let y = self.unary(FNeg, b);
                self.binary(op, x, y)
            }
            (FDiv, _) => {
                let inverse = self.reciprocal(ty.scalar, number?)?;
                self.binary_with(FMul, a, inverse)
            }
            _ => return None,
        })
    }

    fn reciprocal(&self, scalar: Scalar, divisor: f64) -> Option<u64> {
        let is_power_of_two = divisor.to_bits() << 12 == 0;
        let bits =
            if scalar == Scalar::F32 { (divisor as f32).recip().to_bits().into() } else { divisor.recip().to_bits() };
        ((is_power_of_two || self.rules.math.reassociate) && is_normal(scalar, bits)).then_some(bits)
    }

    pub(super) fn multiply_add(&mut self, a: Value, b: Value, c: Value) -> Option<Value> {
        Some(match self.number(b) {
            Some(1.0) => self.binary(FAdd, a, c),
            Some(-1.0) => self.binary(FSub, c, a),
            _ if self.annihilates(b) => c,
            _ if self.is_additive_zero(self.number(c)) => self.binary(FMul, a, b),
            _ => return None,
        })
    }

    pub(super) fn float_compare(&mut self, cond: Cond, ty: Type, a: Value, b: Value) -> Option<Value> {
        if a == b && cond == Cond::FLt {
            return Some(self.constant(ty, 0));
        }
        (self.is_widened_float(a) && self.is_widened_float(b)).then(|| {
            let [a, b] = [a, b].map(|value| self.convert(Convert::FloatResize, Scalar::F32, value));
            self.compare(cond, a, b)
        })
    }
}

fn is_normal(scalar: Scalar, bits: u64) -> bool {
    if scalar == Scalar::F32 { f32::from_bits(bits as u32).is_normal() } else { f64::from_bits(bits).is_normal() }
}
