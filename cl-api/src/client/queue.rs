//! Command queues and events.

use std::ptr::{null, null_mut};

use once_cell::sync::OnceCell;
use opencl_sys::*;

use super::{Buffer, Context, Device, Error, Info, Kernel, Plain, Result, check, create, handle, list, raw, zeroed};

handle!(Queue: Clone, clGetCommandQueueInfo, clRetainCommandQueue, clReleaseCommandQueue);
handle!(Event: Clone, clGetEventInfo, clRetainEvent, clReleaseEvent);

impl Queue {
    pub fn new(context: &Context, device: Device, properties: cl_command_queue_properties) -> Result<Self> {
        // SAFETY: both handles are live.
        create("clCreateCommandQueue", |code| unsafe {
            raw::clCreateCommandQueue(context.raw(), device.raw(), properties, code)
        })
        .map(Self)
    }

    /// A new in-order queue on [`Device::first`]. All such queues share one context.
    pub fn on_first_device() -> Result<Self> {
        // Intel's runtime ends a context at its last release, even if a queue still uses it.
        // NVIDIA's may give no usable device to threads that ask while it is starting.
        static FIRST: OnceCell<(Context, Device)> = OnceCell::new();
        let (context, device) =
            FIRST.get_or_try_init(|| Device::first().and_then(|device| Ok((Context::new(device)?, device))))?;
        Self::new(context, *device, 0)
    }

    pub fn context(&self) -> Result<Context> {
        // SAFETY: a queue keeps its context alive.
        unsafe { Context::retain(self.info(CL_QUEUE_CONTEXT)?.value()?) }
    }

    pub fn device(&self) -> Result<Device> {
        // SAFETY: a queue keeps its device alive.
        Ok(unsafe { Device::from_raw(self.info(CL_QUEUE_DEVICE)?.value()?) })
    }

    /// Copies `data` to the buffer, from byte `offset`, and waits.
    pub fn write<T: Plain>(&self, buffer: &Buffer, offset: usize, data: &[T]) -> Result<()> {
        let (size, host) = (size_of_val(data), data.as_ptr().cast());
        // SAFETY: the call blocks, so `data` outlives the copy.
        check("clEnqueueWriteBuffer", unsafe {
            raw::clEnqueueWriteBuffer(self.0, buffer.raw(), CL_TRUE, offset, size, host, 0, null(), null_mut())
        })
    }

    /// Fills `data` from the buffer, from byte `offset`, and waits.
    pub fn read<T: Plain>(&self, buffer: &Buffer, offset: usize, data: &mut [T]) -> Result<()> {
        let (size, host) = (size_of_val(data), data.as_mut_ptr().cast());
        // SAFETY: the call blocks, so `data` outlives the copy, and any bytes make a `Plain` value.
        check("clEnqueueReadBuffer", unsafe {
            raw::clEnqueueReadBuffer(self.0, buffer.raw(), CL_TRUE, offset, size, host, 0, null(), null_mut())
        })
    }

    pub fn read_all<T: Plain>(&self, buffer: &Buffer) -> Result<Vec<T>> {
        let mut data = zeroed(buffer.size()? / size_of::<T>());
        self.read(buffer, 0, &mut data)?;
        Ok(data)
    }

    /// Enqueues a kernel. An empty `local` leaves the group size to the driver.
    ///
    /// # Safety
    /// The kernel's arguments are still alive, and it stays within them: a CPU device shares this process's memory.
    pub unsafe fn launch(&self, kernel: &Kernel, global: &[usize], local: &[usize], after: &[Event]) -> Result<Event> {
        if !local.is_empty() && local.len() != global.len() {
            return Err(Error::new(CL_INVALID_WORK_DIMENSION, "the local and global sizes differ in rank"));
        }
        let (rank, waits, mut event) = (global.len() as u32, after.len() as u32, null_mut());
        let (global, local, after) = (list(global), list(local), list(after).cast());
        // SAFETY: each list has its stated length, an `Event` is laid out as its handle, and the caller
        // vouches for the kernel.
        check("clEnqueueNDRangeKernel", unsafe {
            raw::clEnqueueNDRangeKernel(self.0, kernel.raw(), rank, null(), global, local, waits, after, &mut event)
        })?;
        Ok(Event(event))
    }

    pub fn finish(&self) -> Result<()> {
        // SAFETY: the handle is live.
        check("clFinish", unsafe { raw::clFinish(self.0) })
    }
}

impl Event {
    pub fn wait(&self) -> Result<()> {
        // SAFETY: the list has one live event.
        check("clWaitForEvents", unsafe { raw::clWaitForEvents(1, &self.0) })
    }

    /// `CL_QUEUED` down to `CL_COMPLETE`, or the negative code of a failure.
    pub fn status(&self) -> Result<cl_int> {
        self.info(CL_EVENT_COMMAND_EXECUTION_STATUS)?.value()
    }

    /// A time stamp in nanoseconds.
    pub fn profile(&self, name: cl_profiling_info) -> Result<u64> {
        // SAFETY: `query` passes room for `size` bytes.
        Info::query("clGetEventProfilingInfo", |size, value, size_ret| unsafe {
            raw::clGetEventProfilingInfo(self.0, name, size, value, size_ret)
        })?
        .value()
    }
}
