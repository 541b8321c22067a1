//! What code from nvcc calls. A program with kernels in it starts, and each launch fails with a reason.
//!
//! These functions use none of their arguments, which the C calling convention lets them leave undeclared.

use std::ffi::c_void;

use super::errors::NOT_SUPPORTED;
use super::{enter, require};
use crate::boundary::Status;

#[unsafe(no_mangle)]
extern "C" fn __cudaRegisterFatBinary() -> *const c_void {
    static MODULE: usize = 0;
    (&raw const MODULE).cast()
}

macro_rules! answers {
    ($answer:expr => $($name:ident),*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> Status {
            $answer
        }
    )*};
}

answers!(0 => __cudaRegisterFatBinaryEnd, __cudaUnregisterFatBinary, __cudaRegisterFunction, __cudaRegisterVar,
    __cudaInitModule, __cudaPushCallConfiguration, __cudaPopCallConfiguration, __cudaGetKernel);
answers!(enter(|| require(false, NOT_SUPPORTED, "a CUDA kernel was launched, and only a GPU can run one"))
    => cudaLaunchKernel, cudaLaunchKernelExC, cudaLaunchCooperativeKernel, __cudaLaunchKernel);
