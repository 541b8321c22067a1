//! Upper bounds on integers, read as unsigned. They show that index arithmetic cannot wrap.

use clc_ir::{Binary, BlockId, Convert, Function, Op, Value, Width};
use cranelift_entity::SecondaryMap;

use super::Body;

pub struct Bounds(SecondaryMap<Value, u64>);

impl Bounds {
    /// `order` has definitions before uses.
    pub fn new(body: &Body, order: &[BlockId]) -> Self {
        let function = &body.function;
        let mut bounds = Self(SecondaryMap::with_default(u64::MAX));
        bounds.0.resize(function.values.len());
        for (value, parameter) in body.parameters.iter(function) {
            bounds.0[value] = parameter.bound;
        }
        for &value in order.iter().flat_map(|&block| &function[block].insts) {
            let scalar = function.ty(value).scalar;
            if scalar.is_int() {
                let bound = bounds.compute(function, value);
                bounds.0[value] = bound.filter(|&bound| scalar.truncate(bound) == bound).unwrap_or(u64::MAX);
            }
        }
        bounds
    }

    pub fn of(&self, function: &Function, value: Value) -> u64 {
        function.as_constant(value).unwrap_or(function.ty(value).scalar.truncate(self.0[value]))
    }

    /// Whether the value is the same number as a signed or an unsigned integer of either width.
    pub fn is_small(&self, function: &Function, value: Value) -> bool {
        self.of(function, value) < i32::MAX as u64
    }

    pub fn copy(&mut self, from: Value, to: Value) {
        self.0[to] = self.0[to].min(self.0[from]);
    }

    fn compute(&self, function: &Function, value: Value) -> Option<u64> {
        let inst = &function[value];
        let bound = |n: usize| self.of(function, inst.args[n]);
        let small = |n: usize| self.is_small(function, inst.args[n]);
        let constant = || function.as_constant(inst.args[1]);
        let shift = || constant().map(|count| count as u32 % inst.ty.scalar.bits());
        match inst.op {
            Op::Binary(op) => match op {
                Binary::Add => bound(0).checked_add(bound(1)),
                Binary::Mul => bound(0).checked_mul(bound(1)),
                Binary::Shl => bound(0).checked_mul(1 << shift()?),
                Binary::And | Binary::UMin => Some(bound(0).min(bound(1))),
                Binary::Or | Binary::Xor => Some(u64::MAX >> (bound(0) | bound(1) | 1).leading_zeros()),
                Binary::UMax => Some(bound(0).max(bound(1))),
                Binary::SMin | Binary::SMax if small(0) && small(1) => Some(bound(0).max(bound(1))),
                Binary::AShr | Binary::SDiv | Binary::SRem if !small(0) => None,
                Binary::LShr | Binary::AShr => Some(bound(0) >> shift().unwrap_or(0)),
                Binary::SDiv if !small(1) => None,
                Binary::UDiv | Binary::SDiv => bound(0).checked_div(constant().unwrap_or(1)),
                Binary::SRem if !small(1) => Some(bound(0)),
                Binary::URem | Binary::SRem => Some(bound(0).min(bound(1).saturating_sub(1))),
                _ => None,
            },
            Op::Convert(Convert::ZExt | Convert::Truncate) => Some(bound(0)),
            Op::Convert(Convert::SExt) if function.ty(inst.args[0]).scalar.is_int() && small(0) => Some(bound(0)),
            Op::Select => Some(bound(1).max(bound(2))),
            Op::Load(access) if access.width == Width::U8 => Some(0xff),
            Op::Load(access) if access.width == Width::U16 => Some(0xffff),
            _ => None,
        }
    }
}
