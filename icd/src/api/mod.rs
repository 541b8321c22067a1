//! The entry points, under their C names and with their parameters in C's order.

mod absent;
mod buffer;
mod command_buffer;
mod context;
mod device;
mod device_info;
mod event;
mod gl;
mod image;
mod kernel;
mod memory;
mod platform;
mod program;
mod queue;
mod sampler;
mod svm;
mod vendor_info;

pub use absent::*;
pub use buffer::*;
pub use command_buffer::*;
pub use context::*;
pub use device::*;
pub use device_info::*;
pub use event::*;
pub use gl::*;
pub use image::*;
pub use kernel::*;
pub use memory::*;
pub use platform::*;
pub use program::*;
pub use queue::*;
pub use sampler::*;
pub use svm::*;

/// What nearly every file here needs.
mod prelude {
    pub use std::sync::Arc;

    pub use brolga_runtime::*;
    pub use cl_api::*;

    pub use crate::boundary::*;
}

macro_rules! counted_objects {
    ($($type:ident: $retain:ident, $release:ident;)*) => {$(
        pub fn $retain(object: prelude::Ref<prelude::$type>) -> prelude::Result<()> {
            prelude::retain(object)
        }

        pub fn $release(object: prelude::Ref<prelude::$type>) -> prelude::Result<()> {
            prelude::release(object)
        }
    )*};
}

counted_objects! {
    Context: clRetainContext, clReleaseContext;
    Memory: clRetainMemObject, clReleaseMemObject;
    Sampler: clRetainSampler, clReleaseSampler;
    Program: clRetainProgram, clReleaseProgram;
    Kernel: clRetainKernel, clReleaseKernel;
    Event: clRetainEvent, clReleaseEvent;
    CommandBuffer: clRetainCommandBufferKHR, clReleaseCommandBufferKHR;
}
