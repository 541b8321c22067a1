//! The words of the text form, for printing and for parsing.

use crate::{AccessMode, Atomic, Binary, Combination, Cond, Convert, ImageKind, Linkage, Op, Query, Scalar, Service};
use crate::{Element, Narrow, Space, Unary, Unroll, Width};

pub(super) trait Named: Copy + PartialEq + 'static {
    const NAMES: &[(Self, &str)];

    fn name(self) -> &'static str {
        Self::NAMES.iter().find(|(item, _)| *item == self).map_or("?", |(_, name)| name)
    }

    fn from_name(word: &str) -> Option<Self> {
        Self::NAMES.iter().find(|(_, name)| *name == word).map(|(item, _)| *item)
    }
}

macro_rules! names {
    ($($ty:ident { $($variant:ident $name:literal),* })*) => {$(
        impl Named for $ty {
            const NAMES: &[(Self, &str)] = &[$((Self::$variant, $name)),*];
        }
    )*};
}

names! {
    Scalar { Void "void", Bool "bool", I32 "i32", I64 "i64", F32 "f32", F64 "f64" }
    Space { Private "private", Local "local", Global "global", Constant "constant", Generic "generic" }
    Width { Full "full", U8 "u8", S8 "s8", U16 "u16", S16 "s16" }
    Unary {
        Not "not", Neg "neg", Abs "abs", Clz "clz", Ctz "ctz", Popcount "popcount", FNeg "fneg", FAbs "fabs",
        Sqrt "sqrt", Rsqrt "rsqrt", Floor "floor", Ceil "ceil", Trunc "trunc", Rint "rint",
        Exponent "exponent", Significand "significand"
    }
    Binary {
        Add "add", Sub "sub", Mul "mul", PtrAdd "ptradd", SMulHigh "smulhigh", UMulHigh "umulhigh", SDiv "sdiv",
        UDiv "udiv", SRem "srem", URem "urem", And "and", Or "or", Xor "xor", Shl "shl", LShr "lshr", AShr "ashr",
        RotateLeft "rotl", SMin "smin", SMax "smax", UMin "umin", UMax "umax", FAdd "fadd", FSub "fsub",
        FMul "fmul", FDiv "fdiv", FMin "fmin", FMax "fmax", FScale "fscale"
    }
    Cond { Eq "eq", Ne "ne", SLt "slt", SLe "sle", ULt "ult", ULe "ule", FEq "feq", FNe "fne", FLt "flt", FLe "fle" }
    Convert {
        SExt "sext", ZExt "zext", Truncate "truncate", Bitcast "bitcast", SToFloat "stofloat", UToFloat "utofloat",
        FloatToS "floattos", FloatToU "floattou", FloatResize "floatresize", HalfToFloat "halftofloat",
        FloatToHalf "floattohalf"
    }
    Atomic {
        Add "add", And "and", Or "or", Xor "xor", SMin "smin", SMax "smax", UMin "umin", UMax "umax",
        Exchange "exchange", CompareExchange "compare_exchange", FAdd "fadd"
    }
    Element { Byte "i8", Short "i16" }
    Narrow {
        Abs "abs", Add "add", Sub "sub", SAddSat "saddsat", UAddSat "uaddsat", SSubSat "ssubsat", USubSat "usubsat",
        SMin "smin", SMax "smax", UMin "umin", UMax "umax", Eq "eq", SLt "slt", Mul "mul", UMulHigh "umulhigh",
        Shl "shl", LShr "lshr", AShr "ashr", SPack "spack", UPack "upack", SExt "sext", ZExt "zext", Pick "pick"
    }
    Combination { Reduce "reduce", Inclusive "inclusive", Exclusive "exclusive" }
    Query {
        GlobalId "global_id", LocalId "local_id", GroupId "group_id", GlobalSize "global_size",
        LocalSize "local_size", EnqueuedLocalSize "enqueued_local_size", GroupCount "group_count",
        GlobalOffset "global_offset", WorkDim "work_dim"
    }
    Service { Printf "printf", Check "check", Note "note" }
    Unroll { Unspecified "", Wanted "unroll", Never "nounroll" }
    Linkage { Internal "internal", External "external", Shared "shared" }
    AccessMode { ReadOnly "read_only", WriteOnly "write_only", ReadWrite "read_write" }
    ImageKind {
        Image1d "image1d", Image1dBuffer "image1d_buffer", Image1dArray "image1d_array", Image2d "image2d",
        Image2dArray "image2d_array", Image2dDepth "image2d_depth", Image2dArrayDepth "image2d_array_depth",
        Image3d "image3d"
    }
    // Only those without immediates.
    Op {
        Param "param", Fma "fma", MulAdd "muladd", Select "select", Fence "fence",
        Prefetch "prefetch", Barrier "barrier",
        Ballot "ballot", SubGroupShuffle "sub_group_shuffle", CallHost "call_host", Splat "splat",
        Permute "permute", MaskBits "mask_bits", Any "any", All "all", AcquireRelease "acquire_release"
    }
}
