//! What a module may use, for the device's queries.

use std::ffi::CStr;

use spirv::Capability::*;

/// As major and minor.
pub const VERSIONS: [(u32, u32); 7] = [(1, 0), (1, 1), (1, 2), (1, 3), (1, 4), (1, 5), (1, 6)];

pub const INSTRUCTION_SETS: [&CStr; 1] = [c"OpenCL.std"];

pub const EXTENSIONS: [&CStr; 8] = [
    c"SPV_EXT_shader_atomic_float_add",
    c"SPV_EXT_shader_atomic_float_min_max",
    c"SPV_KHR_bit_instructions",
    c"SPV_KHR_expect_assume",
    c"SPV_KHR_integer_dot_product",
    c"SPV_KHR_linkonce_odr",
    c"SPV_KHR_no_integer_wrap_decoration",
    c"SPV_KHR_subgroup_rotate",
];

pub fn capabilities() -> Vec<u32> {
    let core = [
        Addresses,
        Kernel,
        Linkage,
        GenericPointer,
        Groups,
        Pipes,
        BitInstructions,
        ExpectAssumeKHR,
        UniformDecoration,
        SubgroupDispatch,
    ];
    let types = [Int8, Int16, Int64, Float16, Float16Buffer, Float64, Vector16];
    let images = [ImageBasic, ImageReadWrite, LiteralSampler, Sampled1D, Image1D, SampledBuffer, ImageBuffer];
    let atomics =
        [Int64Atomics, AtomicFloat32AddEXT, AtomicFloat64AddEXT, AtomicFloat32MinMaxEXT, AtomicFloat64MinMaxEXT];
    let dot = [DotProduct, DotProductInput4x8Bit, DotProductInput4x8BitPacked];
    let groups = [
        GroupNonUniform,
        GroupNonUniformVote,
        GroupNonUniformBallot,
        GroupNonUniformArithmetic,
        GroupNonUniformShuffle,
        GroupNonUniformShuffleRelative,
        GroupNonUniformClustered,
        GroupNonUniformRotateKHR,
    ];
    [&core[..], &types, &images, &atomics, &dot, &groups]
        .concat()
        .into_iter()
        .map(|capability| capability as u32)
        .collect()
}
