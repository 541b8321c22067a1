//! Buffers.

use std::ptr::null_mut;

use opencl_sys::*;

use super::{Context, Plain, Result, create, handle, raw};

handle!(
    /// Any memory object, though only buffers are created here.
    Buffer: Clone, clGetMemObjectInfo, clRetainMemObject, clReleaseMemObject
);

impl Buffer {
    /// A read-write buffer with unspecified contents.
    pub fn new(context: &Context, bytes: usize) -> Result<Self> {
        // SAFETY: no host memory is named.
        create("clCreateBuffer", |code| unsafe {
            raw::clCreateBuffer(context.raw(), CL_MEM_READ_WRITE, bytes, null_mut(), code)
        })
        .map(Self)
    }

    /// A read-write buffer that starts as a copy of `data`.
    pub fn from_slice<T: Plain>(context: &Context, data: &[T]) -> Result<Self> {
        let host = data.as_ptr().cast_mut().cast();
        // SAFETY: the driver only reads `data`, and only during the call.
        create("clCreateBuffer", |code| unsafe {
            raw::clCreateBuffer(context.raw(), CL_MEM_COPY_HOST_PTR, size_of_val(data), host, code)
        })
        .map(Self)
    }

    pub fn size(&self) -> Result<usize> {
        self.info(CL_MEM_SIZE)?.value()
    }
}
