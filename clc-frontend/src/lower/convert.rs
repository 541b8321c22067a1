//! Conversions between numbers, and reinterpretations of their bits.

use clc_ir::{Binary, Cond, Convert, Scalar, Unary, Value, Values};

use super::Lowerer;
use crate::types::Num;

impl Lowerer<'_> {
    /// Extends the low bits of a narrow number as its type says.
    pub fn wrap(&mut self, num: Num, value: Value) -> Value {
        let bits = u64::from(num.size()) * 8;
        match num {
            Num::UChar | Num::UShort | Num::Half => self.binary_with(Binary::And, value, (1 << bits) - 1),
            Num::Char | Num::Short => {
                let high = self.binary_with(Binary::Shl, value, 32 - bits);
                self.binary_with(Binary::AShr, high, 32 - bits)
            }
            _ => value,
        }
    }

    /// A number in the form that arithmetic works on, which for a half is a float.
    pub fn unpack(&mut self, num: Num, value: Value) -> Value {
        if num == Num::Half { self.change(Convert::HalfToFloat, Scalar::F32, value) } else { value }
    }

    pub fn pack(&mut self, num: Num, value: Value) -> Value {
        if num == Num::Half { self.change(Convert::FloatToHalf, Scalar::I32, value) } else { value }
    }

    pub fn convert(&mut self, from: Num, to: Num, value: Value) -> Value {
        match (from, to) {
            _ if from == to => value,
            (Num::Half, _) => {
                let value = self.unpack(from, value);
                self.convert(Num::Float, to, value)
            }
            (Num::Double, Num::Half) => {
                let value = self.round_to_odd_float(value);
                self.pack(to, value)
            }
            (_, Num::Half) => {
                let value = self.convert(from, Num::Float, value);
                self.pack(to, value)
            }
            (_, Num::Bool) => self.compare_with(if from.is_float() { Cond::FNe } else { Cond::Ne }, value, 0),
            (Num::Bool, _) if to.is_float() => {
                let value = self.change(Convert::ZExt, Scalar::I32, value);
                self.convert(Num::Int, to, value)
            }
            (Num::Bool, _) => self.change(Convert::ZExt, to.scalar(), value),
            _ if from.is_float() && to.is_float() => self.change(Convert::FloatResize, to.scalar(), value),
            (Num::UInt | Num::ULong, _) if to.is_float() => self.change(Convert::UToFloat, to.scalar(), value),
            _ if to.is_float() => self.change(Convert::SToFloat, to.scalar(), value),
            (_, Num::UInt | Num::ULong) if from.is_float() => self.change(Convert::FloatToU, to.scalar(), value),
            _ if from.is_float() => {
                let value = self.change(Convert::FloatToS, to.scalar(), value);
                self.wrap(to, value)
            }
            _ => self.resize_integer(from, to, value),
        }
    }

    fn resize_integer(&mut self, from: Num, to: Num, value: Value) -> Value {
        let value = match (from.scalar(), to.scalar()) {
            (Scalar::I32, Scalar::I64) if from.is_signed_integer() => self.change(Convert::SExt, Scalar::I64, value),
            (Scalar::I32, Scalar::I64) => self.change(Convert::ZExt, Scalar::I64, value),
            (Scalar::I64, Scalar::I32) => self.change(Convert::Truncate, Scalar::I32, value),
            _ => value,
        };
        let fits = from.size() < to.size() && (to.is_signed_integer() || !from.is_signed_integer());
        if fits { value } else { self.wrap(to, value) }
    }

    /// Truncates, and sets the last bit if anything was lost, so that rounding again rounds as if only once.
    fn round_to_odd_float(&mut self, value: Value) -> Value {
        let near = self.change(Convert::FloatResize, Scalar::F32, value);
        let back = self.change(Convert::FloatResize, Scalar::F64, near);
        let (size, near_size) = (self.unary(Unary::FAbs, value), self.unary(Unary::FAbs, back));
        let is_over = self.compare(Cond::FLt, size, near_size);
        let is_inexact = self.compare(Cond::FNe, size, near_size);
        let step = self.change(Convert::SExt, Scalar::I32, is_over);
        let sticky = self.change(Convert::ZExt, Scalar::I32, is_inexact);
        let bits = self.change(Convert::Bitcast, Scalar::I32, near);
        let bits = self.binary(Binary::Add, bits, step);
        let bits = self.binary(Binary::Or, bits, sticky);
        self.change(Convert::Bitcast, Scalar::F32, bits)
    }

    /// Between two scalars of one size.
    fn reinterpret_scalar(&mut self, from: Num, to: Num, value: Value) -> Value {
        let is_zero_extended = |num: Num| !num.is_signed_integer();
        match (from, to) {
            (Num::Bool, _) | (_, Num::Bool) => self.convert(from, to, value),
            _ if from.scalar() != to.scalar() => self.change(Convert::Bitcast, to.scalar(), value),
            _ if is_zero_extended(from) == is_zero_extended(to) => value,
            _ => self.wrap(to, value),
        }
    }

    /// The same bytes as `lanes` numbers of type `to`. A missing fourth component is zero.
    pub fn reinterpret(&mut self, from: Num, values: &[Value], to: Num, lanes: u8) -> Values {
        let (from_bits, to_bits) = (Num::integer(from.size(), false), Num::integer(to.size(), false));
        let zero = self.constant(from, 0);
        let source = |at: u32| values.get(at as usize).copied().unwrap_or(zero);
        let mut result = Values::new();
        for lane in 0..u32::from(lanes) {
            let (first, skipped) = (lane * to.size() / from.size(), lane * to.size() % from.size());
            if from.size() == to.size() {
                result.push(self.reinterpret_scalar(from, to, source(first)));
                continue;
            }
            let mut bits = self.constant(to_bits, 0);
            for piece in 0..(to.size() / from.size()).max(1) {
                let value = self.reinterpret_scalar(from, from_bits, source(first + piece));
                let value = self.binary_with(Binary::LShr, value, (skipped * 8).into());
                let value = self.convert(from_bits, to_bits, value);
                let value = self.binary_with(Binary::Shl, value, (piece * from.size() * 8).into());
                bits = self.binary(Binary::Or, value, bits);
            }
            result.push(self.reinterpret_scalar(to_bits, to, bits));
        }
        result
    }
}
