//! The operations, and what they mean.
//!
//! Nothing traps. Where a result is called unspecified it is some value of its type, which may
//! differ between targets. Floats round to nearest even and keep denormals; the payload and sign
//! of a computed NaN are unspecified.

use serde::{Deserialize, Serialize};

use crate::{Element, FuncId, GlobalId, Narrow, SlotId, Space, TableId};

/// An operation with its immediates. Operands are in [`Inst::args`](crate::Inst::args), in the
/// order given here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Op {
    /// These bits in every lane. Constants belong to no block and can be used anywhere.
    Const(u64),
    /// A constant with its own bits for each lane.
    ConstLanes(TableId),
    /// A parameter of a block. The entry block's are the function's.
    Param,

    /// `(a)`
    Unary(Unary),
    /// `(a, b)`, both of the result's type.
    Binary(Binary),
    /// `(a, b) -> Bool`
    Compare(Cond),
    /// `(a)`; the operand's and the result's types say between which widths.
    Convert(Convert),
    /// `(a, b, c)`: `a * b + c`, rounded once.
    Fma,
    /// `(a, b, c)`: `Fma` on a CPU that has it, otherwise a multiply and an add.
    MulAdd,
    /// `(condition, if_true, if_false)`. A scalar condition may choose between vectors.
    Select,

    /// `(base, index, mask)`; see [`Access`]. A lane that is off reads nothing and gives zero.
    Load(Access),
    /// `(base, index, mask, value)`. Where lanes overlap, the highest wins.
    Store(Access),
    /// `(address, operand) -> old`, or `(address, expected, desired) -> old`. Scalar `I32` or `I64`,
    /// and sequentially consistent. Only `Global` and `Generic` memory is shared between threads.
    Atomic(Atomic, Space),
    /// Orders this thread's accesses as other threads see them.
    Fence,

    // Work-item form only.
    /// `(arguments...)`. Has no value itself: each result is read by a `CallResult`.
    Call(FuncId),
    /// `(call)`: one result of a call, placed in the call's block.
    CallResult(u32),
    SlotAddress(SlotId),
    GlobalAddress(GlobalId),
    /// A kernel argument: the low bits of its word in the frame. See [`ParamKind`](crate::ParamKind).
    Arg(u32),
    /// An `I64` id or size, in dimension 0, 1 or 2.
    WorkItem(Query, u8),
    /// Waits for every work-item of the group that has not returned.
    Barrier,
    /// `(a, b, c) -> I64`, all `I64`: asks the runtime for a service.
    Service(Service),
    /// `(condition) -> I32`: bit `n`, below 32, is set if member `n` of the sub-group is here with a true condition.
    /// Like `SubGroupShuffle`, it orders the memory accesses of the members that reach it together.
    Ballot,
    /// `(value, member: I32)`: that member's value; unspecified if it is not here.
    SubGroupShuffle,
    /// `(pointer) -> Bool`: whether a generic pointer is to `Private`, `Local` or `Global` memory.
    IsInSpace(Space),

    // Task form only.
    /// `(callee, a, b, c, d, e) -> I64`, all `I64`: a call with the C convention.
    CallHost,
    /// `(scalar)`
    Splat,
    /// `(vector) -> scalar`
    Extract(u8),
    /// `(a, b)`: lane `n` is lane `table[n]` of `a` followed by `b`. All three have one type, which may be a mask.
    Shuffle(TableId),
    /// `(vector, indices: I32 vector)`: lane `n` is lane `indices[n] % lanes`. Not for masks.
    Permute,
    /// `(mask) -> I32`, lane 0 in bit 0.
    MaskBits,
    /// `(mask) -> Bool`
    Any,
    /// `(mask) -> Bool`
    All,

    /// Made by a back end's legaliser, and seen by nothing before it.
    Legal(Legal),

    /// `(value, identity, cluster: I32)`, in work-item form: combines the values of the sub-group's members, with
    /// the constant `identity` for those that are not here. See [`eval::combine`](crate::eval::combine).
    SubGroupCombine(Combination, Binary),
    /// Like `Fence`, except that an earlier store may still be seen after a later load.
    AcquireRelease,
    /// `(address: I64)`: asks for the cache line there, which need not exist. Any pass may drop it.
    Prefetch,
    /// In task form: `I32` vectors, each read as a row of bytes or shorts.
    Narrow(Narrow, Element),
}

/// Which members' values a member gets combined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Combination {
    /// Those of its cluster, whose size is a power of two. They may disagree on the sign of a least or greatest zero.
    Reduce,
    /// Those before it and its own. Scans ignore the cluster.
    Inclusive,
    Exclusive,
}

/// Operations on the parts of split vectors. A *half* has half the lanes of a task-form vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Legal {
    /// `(vector) -> half`: the low (0) or high (1) lanes of a mask or of a vector of 32-bit scalars.
    Half(u8),
    /// `(low, high) -> vector`: undoes `Half`.
    Join,
    /// `(scalars...) -> vector`, lane 0 first. Not for masks.
    Build,
    /// `(vector)`: the bits of one whole register, as lanes of another size.
    Reinterpret,
    /// `(a, b)`, `I64` vectors: the products of the low 32 bits of each lane.
    MulLow { signed: bool },
    /// `() -> I64`: the address of 8 bytes on the stack, where accesses of lanes that are off can go.
    Spare,
    /// `(address, vector)`: a store past the cache, aligned to the vector's size.
    Stream,
    /// `(a)`: `floor(log2(|a|))`, for zeros, infinities and NaN too.
    Binade,
    /// `(a)`: like [`Unary::Significand`], but from 1 up to 2.
    Mantissa,
    /// `(first, second, indices)`, whole registers of 32-bit lanes: like `Permute`, of both as one vector.
    PermutePair,
}

impl Op {
    pub fn is_constant(self) -> bool {
        matches!(self, Self::Const(_) | Self::ConstLanes(_))
    }

    /// Whether the instruction must run, in its place, even if nothing uses its result.
    pub fn has_effect(self) -> bool {
        match self {
            Self::Load(access) => access.volatile,
            Self::Store(_) | Self::Legal(Legal::Stream) | Self::Atomic(..) | Self::Fence | Self::Barrier => true,
            Self::Call(_) | Self::Service(_) | Self::CallHost => true,
            _ => matches!(self, Self::AcquireRelease | Self::Prefetch) || self.is_sub_group(),
        }
    }

    /// Whether the members of a sub-group that reach the instruction together exchange values.
    pub fn is_sub_group(self) -> bool {
        matches!(self, Self::Ballot | Self::SubGroupShuffle | Self::SubGroupCombine(..))
    }

    /// Whether targets may differ in its result. It is never folded, so that all code on one target agrees.
    pub fn is_estimate(self) -> bool {
        matches!(self, Self::Unary(Unary::Rsqrt))
    }

    /// Whether the result depends on the operands alone, so that it can be shared, moved or speculated.
    pub fn is_pure(self) -> bool {
        !self.has_effect() && !matches!(self, Self::Param | Self::Load(_) | Self::CallResult(_))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Unary {
    /// For integers and `Bool`.
    Not,
    Neg,
    /// The most negative value gives itself.
    Abs,
    /// Zero gives the width.
    Clz,
    /// Zero gives the width.
    Ctz,
    Popcount,
    FNeg,
    FAbs,
    Sqrt,
    /// `1 / sqrt(a)` within 2 ULP, exact at zeros, infinities and NaN. Targets may differ.
    Rsqrt,
    Floor,
    Ceil,
    Trunc,
    /// To nearest, ties to even.
    Rint,
    /// The integer `e` for which `a / 2^e` is from `sqrt(1/2)`, as rounded, up to twice that. Zero gives minus
    /// infinity, and infinity and NaN give themselves. Unspecified below zero.
    Exponent,
    /// `a / 2^e` for that `e`. Zero and infinity give 1, and a number below zero gives NaN. Unspecified for NaN.
    Significand,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Binary {
    /// Integer arithmetic wraps.
    Add,
    Sub,
    Mul,
    /// `(pointer, bytes)`: an `I64` add whose result is only used to reach the object that `pointer` reaches.
    /// Work-item form only.
    PtrAdd,
    /// The high half of the full product.
    SMulHigh,
    UMulHigh,
    /// Division by zero is unspecified. The most negative value over -1 gives itself, remainder 0.
    SDiv,
    UDiv,
    SRem,
    URem,
    /// These three also take `Bool`.
    And,
    Or,
    Xor,
    /// Counts are taken modulo the width.
    Shl,
    LShr,
    AShr,
    RotateLeft,
    SMin,
    SMax,
    UMin,
    UMax,
    FAdd,
    FSub,
    FMul,
    FDiv,
    /// `a < b ? a : b`, so a NaN on either side gives `b`.
    FMin,
    /// `a > b ? a : b`
    FMax,
    /// `a * 2^b`, rounded once. A NaN `a` gives a NaN. Otherwise unspecified unless `b` is an integer within
    /// twice the range of normal exponents, and `a * 2^floor(b / 2)` is normal.
    FScale,
}

impl Binary {
    pub fn is_commutative(self) -> bool {
        use Binary::*;
        matches!(self, Add | Mul | SMulHigh | UMulHigh | And | Or | Xor | SMin | SMax | UMin | UMax | FAdd | FMul)
    }
}

/// A comparison. "Greater" is written by swapping the operands. `Bool`s are compared with `Xor`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Cond {
    Eq,
    Ne,
    SLt,
    SLe,
    ULt,
    ULe,
    FEq,
    /// The only float comparison that a NaN satisfies.
    FNe,
    FLt,
    FLe,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Convert {
    /// `I32` to `I64`, or `Bool` to 0 or -1.
    SExt,
    /// `I32` to `I64`, or `Bool` to 0 or 1.
    ZExt,
    /// `I64` to `I32`.
    Truncate,
    /// Between an integer and a float of one width.
    Bitcast,
    SToFloat,
    UToFloat,
    /// Towards zero; unspecified for NaN and out of range.
    FloatToS,
    FloatToU,
    /// Between `F32` and `F64`.
    FloatResize,
    /// The half in the low 16 bits of an `I32`, to `F32`.
    HalfToFloat,
    /// `F32` to the nearest half, zero-extended in an `I32`.
    FloatToHalf,
}

/// How a value is held in memory. The narrow forms are for `I32`; a store ignores their sign.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Width {
    /// As wide as the value's own type, which is not `Bool`.
    Full,
    U8,
    S8,
    U16,
    S16,
}

impl Width {
    pub const fn bytes(self, scalar: crate::Scalar) -> u32 {
        match self {
            Self::Full => scalar.bytes(),
            Self::U8 | Self::S8 => 1,
            Self::U16 | Self::S16 => 2,
        }
    }
}

/// A load or store at `base + index * scale + offset`, where `base` is a scalar `I64`.
///
/// - A scalar access has a scalar `I64` index and the constant true as its mask. Front ends leave the
///   index at the constant 0.
/// - A vector access with a scalar `I64` index is contiguous, lane 0 lowest.
/// - A vector access with a vector index (`I32`, sign-extended, or `I64`) is a gather or scatter.
///
/// A vector access has a mask of its own lane count. No access needs to be aligned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Access {
    pub offset: i32,
    pub width: Width,
    pub space: Space,
    /// 1, 2, 4 or 8.
    pub scale: u8,
    /// The alignment in bytes that the source promised for this address, at most 128.
    pub align: u8,
    pub volatile: bool,
}

impl Access {
    pub const fn new(space: Space, width: Width, align: u8) -> Self {
        Self { offset: 0, width, space, scale: 1, align, volatile: false }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Atomic {
    Add,
    And,
    Or,
    Xor,
    SMin,
    SMax,
    UMin,
    UMax,
    Exchange,
    CompareExchange,
    /// Adds the floats that have these bits.
    FAdd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Query {
    GlobalId,
    LocalId,
    GroupId,
    GlobalSize,
    /// Smaller than `EnqueuedLocalSize` in the last group of a non-uniform range.
    LocalSize,
    EnqueuedLocalSize,
    GroupCount,
    GlobalOffset,
    /// Has dimension 0 only.
    WorkDim,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Service {
    /// `(format, arguments, count)`, giving 0 or -1. `arguments` points to `count` 64-bit words, one
    /// for each scalar and each vector component: integers extended, floats of all sizes as doubles.
    Printf,
    /// A question from code that was compiled with checks. Only the optimiser makes these, and it defines them.
    Check,
    /// `(kind, a, b)`, giving 0: tells the checks something, and does nothing. See [`note`](crate::abi::note).
    Note,
}
