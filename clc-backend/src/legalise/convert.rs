//! Expansions of conversions. None of them depends on how denormals are treated.

use clc_ir::Binary::*;
use clc_ir::Scalar::{Bool, F32, F64, I32, I64};
use clc_ir::{Cond, Convert, Op, Type, Unary, Value};

use super::Legaliser;

/// The difference between the exponent biases of a float and a half, in a float's exponent field.
const REBIAS: u64 = (127 - 15) << 23;
const ONE_EXPONENT: u64 = 1 << 23;

impl Legaliser<'_> {
    pub(super) fn expand_convert(&mut self, op: Convert, ty: Type, a: Value) -> Option<Value> {
        let (from, to) = (self.ty(a).scalar, ty.scalar);
        Some(match (op, from, to) {
            (Convert::ZExt, Bool, _) => {
                let ones = self.convert(Convert::SExt, to, a);
                self.binary_with(And, ones, 1)
            }
            (Convert::UToFloat, I32, _) if !ty.is_vector() => {
                let long = self.convert(Convert::ZExt, I64, a);
                self.convert(Convert::SToFloat, to, long)
            }
            (Convert::UToFloat, I64, _) if !ty.is_vector() => {
                // Halving keeps the lost bit, so that the one rounding goes the right way.
                let large = self.compare_with(Cond::SLt, a, 0);
                let (half, odd) = (self.binary_with(LShr, a, 1), self.binary_with(And, a, 1));
                let half = self.binary(Or, half, odd);
                let signed = self.select(large, half, a);
                let float = self.convert(Convert::SToFloat, to, signed);
                let doubled = self.binary(FAdd, float, float);
                self.select(large, doubled, float)
            }
            (Convert::UToFloat, I32, F32) => {
                let digits = [self.binary_with(LShr, a, 16), self.binary_with(And, a, 0xffff)];
                let [high, low] = digits.map(|digit| self.convert(Convert::SToFloat, F32, digit));
                let base = self.float_like(high, 65536.0);
                self.emit(Op::MulAdd, ty, &[high, base, low])
            }
            (Convert::UToFloat, I32, F64) => {
                let signed = self.convert(Convert::SToFloat, F64, a);
                let (wrapped, range) =
                    (self.compare_with(Cond::FLt, signed, 0), self.float_like(signed, 2f64.powi(32)));
                let unwrapped = self.binary(FAdd, signed, range);
                self.select(wrapped, unwrapped, signed)
            }
            (Convert::SToFloat | Convert::UToFloat, I64, F64) if ty.is_vector() => {
                self.long_to_double(op == Convert::SToFloat, a)
            }
            (Convert::FloatToU, ..) if !ty.is_vector() || from.bits() >= to.bits() => {
                let whole = if from.bits() > to.bits() { self.unary(Unary::Trunc, a) } else { a };
                let [limit, range] = [-1, 0].map(|less| self.float_like(a, 2f64.powi(to.bits() as i32 + less)));
                let (small, wrapped) = (self.compare(Cond::FLt, whole, limit), self.binary(FSub, whole, range));
                let signed = self.select(small, whole, wrapped);
                self.convert(Convert::FloatToS, to, signed)
            }
            (Convert::HalfToFloat, ..) => self.half_to_float(a),
            (Convert::FloatToHalf, ..) => self.float_to_half(a),
            _ => return None,
        })
    }

    /// Puts each 32-bit digit in the significand of a large double, and takes the large parts away again.
    fn long_to_double(&mut self, signed: bool, a: Value) -> Value {
        let (low_base, high_base) = (2f64.powi(52), 2f64.powi(84));
        let low = self.binary_with(And, a, 0xffff_ffff);
        let low = self.binary_with(Or, low, low_base.to_bits());
        let high = self.binary_with(LShr, a, 32);
        let high = self.binary_with(Xor, high, high_base.to_bits() | u64::from(signed) << 31);
        let [low, high] = [low, high].map(|digit| self.bitcast(digit));
        let excess = self.float_like(high, high_base + low_base + if signed { 2f64.powi(63) } else { 0.0 });
        let high = self.binary(FSub, high, excess);
        self.binary(FAdd, high, low)
    }

    fn half_to_float(&mut self, a: Value) -> Value {
        let magnitude = self.binary_with(And, a, 0x7fff);
        let fields = self.binary_with(Shl, magnitude, 13);
        let [normal, special, offset] =
            [REBIAS, 2 * REBIAS, REBIAS + ONE_EXPONENT].map(|bias| self.binary_with(Add, fields, bias));
        let offset = self.bitcast(offset);
        let denormal = self.binary_with(FSub, offset, REBIAS + ONE_EXPONENT);
        let denormal = self.bitcast(denormal);
        let [is_denormal, is_finite] = [0x400, 0x7c00].map(|limit| self.compare_with(Cond::SLt, magnitude, limit));
        let large = self.select(is_finite, normal, special);
        let word = self.select(is_denormal, denormal, large);
        let sign = self.binary_with(And, a, 0x8000);
        let sign = self.binary_with(Shl, sign, 16);
        let word = self.binary(Or, word, sign);
        self.bitcast(word)
    }

    fn float_to_half(&mut self, a: Value) -> Value {
        let word = self.bitcast(a);
        let magnitude = self.binary_with(And, word, 0x7fff_ffff);

        // A half's least denormal is the unit in the last place of 0.5, so adding 0.5 rounds to one.
        let (float, point_five) = (self.bitcast(magnitude), u64::from(0.5f32.to_bits()));
        let sum = self.binary_with(FAdd, float, point_five);
        let sum = self.bitcast(sum);
        let denormal = self.binary_with(Sub, sum, point_five);

        let kept = self.binary_with(LShr, magnitude, 13);
        let odd = self.binary_with(And, kept, 1);
        let rounded = self.binary_with(Add, magnitude, 0xfffu64.wrapping_sub(REBIAS));
        let rounded = self.binary(Add, rounded, odd);
        let normal = self.binary_with(LShr, rounded, 13);
        let normal = self.binary_with(SMin, normal, 0x7c00);

        let [is_denormal, is_number] =
            [REBIAS + ONE_EXPONENT, 0x7f80_0001].map(|limit| self.compare_with(Cond::SLt, magnitude, limit));
        let nan = self.like(word, 0x7e00);
        let large = self.select(is_number, normal, nan);
        let half = self.select(is_denormal, denormal, large);
        let sign = self.binary_with(LShr, word, 16);
        let sign = self.binary_with(And, sign, 0x8000);
        self.binary(Or, half, sign)
    }
}
