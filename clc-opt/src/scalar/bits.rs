//! Which bits of a result may be set. Read as a number, the mask is also an unsigned upper bound.

use clc_ir::{Binary, Convert, Function, Op, Query, Scalar, Type, Unary, Value, Width, abi, eval};

pub fn ones(scalar: Scalar) -> u64 {
    scalar.truncate(u64::MAX)
}

pub fn sign(scalar: Scalar) -> u64 {
    1 << (scalar.bits() - 1)
}

/// The bits of every number up to `limit`.
fn up_to(limit: u64) -> u64 {
    u64::MAX.unbounded_shr(limit.leading_zeros())
}

/// `of` answers the same question for an operand.
pub fn possible(function: &Function, op: Op, ty: Type, args: &[Value], of: impl Fn(Value) -> u64) -> u64 {
    if !ty.scalar.is_int() {
        return ones(ty.scalar);
    }
    ty.scalar.truncate(match (op, args) {
        (Op::Binary(op), &[a, b]) => binary(op, ty.scalar, of(a), of(b), function.as_constant(b)),
        (Op::Unary(Unary::Clz | Unary::Ctz | Unary::Popcount), _) => up_to(ty.scalar.bits().into()),
        (Op::Convert(op @ (Convert::SExt | Convert::ZExt | Convert::Truncate)), &[a]) => {
            eval::convert(op, function.ty(a).scalar, ty.scalar, of(a))
        }
        (Op::Select, &[_, a, b]) | (Op::Shuffle(_), &[a, b]) => of(a) | of(b),
        (Op::Splat | Op::Extract(_) | Op::Permute, &[a, ..]) => of(a),
        (Op::Load(access), _) if access.width == Width::U8 => 0xff,
        (Op::Load(access), _) if access.width == Width::U16 => 0xffff,
        (Op::Convert(Convert::FloatToHalf), _) => 0xffff,
        (Op::WorkItem(Query::LocalId, _), _) => up_to(abi::MAX_GROUP_SIZE - 1),
        (Op::WorkItem(Query::LocalSize | Query::EnqueuedLocalSize, _), _) => up_to(abi::MAX_GROUP_SIZE),
        _ => u64::MAX,
    })
}

fn binary(op: Binary, scalar: Scalar, a: u64, b: u64, constant: Option<u64>) -> u64 {
    let non_negative = (a | b) < sign(scalar);
    let from_bit = |bit: u32| u64::MAX.unbounded_shl(bit);
    let divisor = constant.filter(|&divisor| divisor != 0);
    match (op, divisor) {
        (Binary::And, _) => a & b,
        (Binary::Or | Binary::Xor | Binary::SMax | Binary::UMax, _) => a | b,
        (Binary::Add, _) if a & b == 0 => a | b,
        (Binary::Add, _) => up_to(a.saturating_add(b)) & from_bit((a | b).trailing_zeros()),
        (Binary::Sub, _) => from_bit((a | b).trailing_zeros()),
        (Binary::Mul, _) => up_to(a.saturating_mul(b)) & from_bit(a.trailing_zeros() + b.trailing_zeros()),
        (Binary::UMulHigh, _) => up_to(eval::binary(op, scalar, a, b)),
        (Binary::Shl | Binary::LShr | Binary::AShr | Binary::RotateLeft, _) if constant.is_some() => {
            eval::binary(op, scalar, a, b)
        }
        (Binary::Shl, _) => from_bit(a.trailing_zeros()),
        (Binary::LShr, _) => up_to(a),
        (Binary::UMin, _) => up_to(a.min(b)),
        (Binary::SMin, _) if non_negative => up_to(a.min(b)),
        (Binary::UDiv | Binary::SDiv, Some(divisor)) if op == Binary::UDiv || non_negative => up_to(a / divisor),
        (Binary::URem | Binary::SRem, Some(divisor)) if op == Binary::URem || non_negative => up_to(a.min(divisor - 1)),
        _ => u64::MAX,
    }
}
