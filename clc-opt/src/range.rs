//! The least and the most that an integer can be, read as signed, given the same of its operands.

use clc_ir::{Binary, Convert, Function, Op, Scalar, Unary, Value, Width, eval};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Range {
    pub least: i64,
    pub most: i64,
}

impl Range {
    pub fn whole(scalar: Scalar) -> Self {
        Self::of_bytes(scalar.bytes().max(4) as usize, true)
    }

    /// What an integer type holds, other than a `ulong`.
    pub const fn of_bytes(bytes: usize, signed: bool) -> Self {
        let most = i64::MAX >> (63 - 8 * bytes as i32 + signed as i32);
        Self { least: if signed { -most - 1 } else { 0 }, most }
    }

    pub fn exactly(scalar: Scalar, bits: u64) -> Self {
        Self { least: scalar.signed(bits), most: scalar.signed(bits) }
    }

    /// `None` if some of these do not fit.
    pub fn around<const N: usize>(scalar: Scalar, values: [i128; N]) -> Option<Self> {
        let (whole, least, most) = (Self::whole(scalar), values.into_iter().min()?, values.into_iter().max()?);
        (least >= whole.least.into() && most <= whole.most.into())
            .then_some(Self { least: least as i64, most: most as i64 })
    }

    pub fn ends(self) -> [i128; 2] {
        [self.least.into(), self.most.into()]
    }

    pub fn either(self, other: Self) -> Self {
        Self { least: self.least.min(other.least), most: self.most.max(other.most) }
    }

    pub fn is_within(self, other: Self) -> bool {
        other.either(self) == other
    }

    /// `None` if the instruction may wrap, or nothing is known of it.
    pub fn of_result(function: &Function, value: Value, of: impl Fn(Value) -> Self) -> Option<Self> {
        let (inst, scalar) = (&function[value], function.ty(value).scalar);
        let operand = |n: usize| of(inst.args[n]).ends();
        let between = |least, most| Self::around(scalar, [least, most]);
        match inst.op {
            Op::Load(access) if access.width != Width::Full => Some(Self::of_bytes(
                access.width.bytes(scalar) as usize,
                matches!(access.width, Width::S8 | Width::S16),
            )),
            Op::Splat => Some(of(inst.args[0])),
            Op::Shuffle(_) => Some(of(inst.args[0]).either(of(inst.args[1]))),
            Op::Select => Some(of(inst.args[1]).either(of(inst.args[2]))),
            Op::Unary(Unary::Neg) => Self::around(scalar, operand(0).map(|end| -end)),
            Op::Unary(Unary::Not) => Self::around(scalar, operand(0).map(|end| !end)),
            Op::Unary(Unary::Abs) => Self::around(scalar, [0, operand(0)[0].abs(), operand(0)[1].abs()]),
            Op::Convert(op) => match (op, function.ty(inst.args[0]).scalar) {
                (Convert::SExt, Scalar::Bool) => between(-1, 0),
                (Convert::ZExt, Scalar::Bool) => between(0, 1),
                (Convert::SExt | Convert::Truncate, _) => Self::around(scalar, operand(0)),
                (Convert::ZExt, _) if operand(0)[0] >= 0 => Self::around(scalar, operand(0)),
                (Convert::FloatToS, _) => Self::around(scalar, clamp_limits(function, inst.args[0])?),
                _ => None,
            },
            Op::Binary(op) => binary(op, scalar, operand(0), operand(1)),
            _ => None,
        }
    }
}

fn binary(op: Binary, scalar: Scalar, [a, b]: [i128; 2], [c, d]: [i128; 2]) -> Option<Range> {
    let between = |least, most| Range::around(scalar, [least, most]);
    let count = (c == d && (0..scalar.bits().into()).contains(&c)).then_some(c);
    match op {
        Binary::Add => between(a + c, b + d),
        Binary::Sub => between(a - d, b - c),
        Binary::Mul => Range::around(scalar, [a * c, a * d, b * c, b * d]),
        Binary::Shl => between(a << count?, b << count?),
        Binary::AShr => between(a >> count?, b >> count?),
        Binary::LShr if a >= 0 => between(a >> count?, b >> count?),
        Binary::LShr => between(0, i128::from(scalar.truncate(u64::MAX)) >> count?),
        Binary::SMin => between(a.min(c), b.min(d)),
        Binary::SMax => between(a.max(c), b.max(d)),
        Binary::UMax if a >= 0 && c >= 0 => between(a.max(c), b.max(d)),
        Binary::And | Binary::UMin if a >= 0 && c >= 0 => between(0, b.min(d)),
        Binary::And | Binary::UMin if a >= 0 || c >= 0 => between(0, if c >= 0 { d } else { b }),
        Binary::And | Binary::Or | Binary::Xor => {
            let limit = 1 << ([!a, b, !c, d].into_iter().max()? as u64).bit_width();
            between(if a >= 0 && c >= 0 { 0 } else { -limit }, limit - 1)
        }
        Binary::SDiv if c > 0 => Range::around(scalar, [a / c, a / d, b / c, b / d]),
        Binary::UDiv if a >= 0 && c > 0 => between(a / d, b / c),
        Binary::SRem if c > 0 => between(a.clamp(1 - d, 0), b.clamp(0, d - 1)),
        Binary::URem if c > 0 => between(0, d - 1),
        _ => None,
    }
}

/// The limits, rounded towards zero, of a float that is clamped to constants. Such a float is no NaN.
fn clamp_limits(function: &Function, float: Value) -> Option<[i128; 2]> {
    let limited = |value: Value, op| {
        let args = (function[value].op == Op::Binary(op)).then_some(&function[value].args)?;
        let limit = eval::widen(function.ty(value).scalar, function.as_constant(args[1])?);
        limit.is_finite().then_some((args[0], limit as i128))
    };
    let (raised, most) = limited(float, Binary::FMin)?;
    Some([limited(raised, Binary::FMax)?.1, most])
}
