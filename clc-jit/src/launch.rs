//! What the runtime says about one launch.

use clc_ir::abi::ImageDescriptor;

/// An NDRange. Unused dimensions have size 1 and offset 0, and no size is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub work_dim: u32,
    pub offset: [u64; 3],
    pub global: [u64; 3],
    /// Need not divide `global`.
    pub local: [u64; 3],
}

/// The value of one kernel argument.
#[derive(Clone, Copy, Debug)]
pub enum Arg<'a> {
    /// A scalar, vector, struct or union.
    Bytes(&'a [u8]),
    /// A buffer or a pipe; the address is 0 for a null buffer. `size` is that of the whole allocation
    /// behind it, or `None` where that is unknown.
    Memory {
        address: u64,
        size: Option<u64>,
    },
    /// This many bytes of local memory.
    Local(u64),
    Image(ImageDescriptor),
    /// The bits of [`clc_ir::abi::sampler`].
    Sampler(u32),
}
