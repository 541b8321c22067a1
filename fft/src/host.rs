//! Runs a plan on host memory, which a CPU device uses without a copy.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use cl_api::client::{Buffer, Context, Queue, check, create, raw};
use cl_api::*;
use num_complex::Complex;

use crate::{Direction, Error, Execution, Plan, Precision, Result};

/// `f32`, `f64`, or a complex number of either.
pub trait Sample: sealed::Sealed {
    const PRECISION: Precision;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! samples {
    ($($type:ty: $precision:ident),*) => {$(
        impl sealed::Sealed for $type {}
        impl Sample for $type {
            const PRECISION: Precision = Precision::$precision;
        }
    )*};
}
samples!(f32: Single, f64: Double, Complex<f32>: Single, Complex<f64>: Double);

impl Plan {
    /// Transforms one slice into another, unscaled, and waits.
    pub fn run<I: Sample, O: Sample>(
        &self,
        queue: &Queue,
        direction: Direction,
        input: &[I],
        output: &mut [O],
    ) -> Result<()> {
        if self.transform().in_place {
            return Err(Error::Layout("the plan is in place, so it runs on one slice".into()));
        }
        self.accepts("input", input, self.transform().input_bytes())?;
        self.accepts("output", output, self.transform().output_bytes())?;
        // SAFETY: the slices are distinct and long enough, and any bits are a sample.
        unsafe { self.run_raw(queue, direction, input.as_ptr().cast(), output.as_mut_ptr().cast()) }
    }

    /// Transforms a slice where it lies, unscaled, and waits.
    pub fn run_in_place<T: Sample>(&self, queue: &Queue, direction: Direction, data: &mut [T]) -> Result<()> {
        if !self.transform().in_place {
            return Err(Error::Layout("the plan is out of place, so it runs on two slices".into()));
        }
        self.accepts("data", data, self.transform().input_bytes().max(self.transform().output_bytes()))?;
        let data = data.as_mut_ptr().cast();
        // SAFETY: the slice is long enough for both layouts, and any bits are a sample.
        unsafe { self.run_raw(queue, direction, data, data) }
    }

    fn accepts<T: Sample>(&self, what: &'static str, slice: &[T], needed: usize) -> Result<()> {
        if T::PRECISION != self.transform().precision {
            return Err(Error::Layout(format!("the {what} is not in the plan's precision")));
        }
        let bytes = size_of_val(slice);
        if bytes < needed { Err(Error::TooSmall { what, bytes, needed }) } else { Ok(()) }
    }

    /// Transforms host memory, unscaled, and waits. In place, `input` is ignored.
    ///
    /// # Safety
    /// The pointers are aligned for a real number and reach as many bytes as the transform's layouts. Nothing
    /// else writes either or reads the output during the call.
    pub unsafe fn run_raw(
        &self,
        queue: &Queue,
        direction: Direction,
        input: *const c_void,
        output: *mut c_void,
    ) -> Result<()> {
        let (context, transform) = (queue.context()?, self.transform());
        let bytes = transform.output_bytes().max(if transform.in_place { transform.input_bytes() } else { 0 });
        // SAFETY: the caller's promise, and the queue is finished before this call returns.
        let output = [unsafe { wrap(&context, CL_MEM_READ_WRITE, output, bytes) }?];
        let input = match transform.in_place {
            true => output.clone(),
            // SAFETY: as above, and the kernels do not write the input.
            false => [unsafe { wrap(&context, CL_MEM_READ_ONLY, input.cast_mut(), transform.input_bytes()) }?],
        };
        let result = self.enqueue(queue, &Execution::new(direction, &input, &output)).and_then(|done| {
            done.wait()?;
            Ok(bring_home(queue, &output[0], bytes)?)
        });
        queue.finish()?;
        result
    }
}

/// # Safety
/// `host` reaches `bytes` bytes for as long as commands use the buffer.
unsafe fn wrap(context: &Context, flags: cl_mem_flags, host: *mut c_void, bytes: usize) -> client::Result<Buffer> {
    // SAFETY: the caller's promise; a call that succeeds returns a reference for us.
    unsafe {
        let flags = flags | CL_MEM_USE_HOST_PTR;
        let handle = create("clCreateBuffer", |code| raw::clCreateBuffer(context.raw(), flags, bytes, host, code))?;
        Ok(Buffer::from_raw(handle))
    }
}

/// Mapping makes a device with memory of its own copy the buffer back to the host's.
fn bring_home(queue: &Queue, buffer: &Buffer, bytes: usize) -> client::Result<()> {
    let (queue, buffer) = (queue.raw(), buffer.raw());
    // SAFETY: the handles are live, and the mapping is undone without being touched.
    unsafe {
        let mapped = create("clEnqueueMapBuffer", |code| {
            raw::clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_READ, 0, bytes, 0, null(), null_mut(), code)
        })?;
        check("clEnqueueUnmapMemObject", raw::clEnqueueUnmapMemObject(queue, buffer, mapped, 0, null(), null_mut()))
    }
}
