//! Programs and kernels.

use std::ffi::{CString, c_void};
use std::ptr::{null, null_mut};

use opencl_sys::*;

use super::{Buffer, Context, Device, Error, Info, Plain, Result, check, create, handle, raw};

handle!(Program: Clone, clGetProgramInfo, clRetainProgram, clReleaseProgram);
handle!(Kernel, clGetKernelInfo, clRetainKernel, clReleaseKernel);

fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| Error::new(CL_INVALID_VALUE, format!("{text:?} contains a null byte")))
}

impl Program {
    /// A program that is not built yet.
    pub fn from_source(context: &Context, source: impl AsRef<[u8]>) -> Result<Self> {
        // A length of zero would make the driver look for a terminator.
        let source = if source.as_ref().is_empty() { b"\n" } else { source.as_ref() };
        let mut text = source.as_ptr().cast();
        // SAFETY: there is one string, with its length.
        create("clCreateProgramWithSource", |code| unsafe {
            raw::clCreateProgramWithSource(context.raw(), 1, &raw mut text, &source.len(), code)
        })
        .map(Self)
    }

    /// Builds for `device`. The error of a failed build holds the log.
    pub fn build(&self, device: Device, options: &str) -> Result<()> {
        let options = c_string(options)?;
        // SAFETY: the list has one live device, the options are terminated, and there is no callback.
        let code = unsafe { raw::clBuildProgram(self.0, 1, &device.raw(), options.as_ptr(), None, null_mut()) };
        if code == CL_BUILD_PROGRAM_FAILURE {
            return Err(Error::new(code, format!("clBuildProgram\n{}", self.log(device)?)));
        }
        check("clBuildProgram", code)
    }

    pub fn build_info(&self, device: Device, name: cl_program_build_info) -> Result<Info> {
        // SAFETY: `query` passes room for `size` bytes.
        Info::query("clGetProgramBuildInfo", |size, value, size_ret| unsafe {
            raw::clGetProgramBuildInfo(self.0, device.raw(), name, size, value, size_ret)
        })
    }

    pub fn log(&self, device: Device) -> Result<String> {
        Ok(self.build_info(device, CL_PROGRAM_BUILD_LOG)?.text())
    }

    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let name = c_string(name)?;
        // SAFETY: the name is terminated.
        create("clCreateKernel", |code| unsafe { raw::clCreateKernel(self.0, name.as_ptr(), code) }).map(Kernel)
    }
}

impl Kernel {
    /// Sets a scalar, vector or struct argument.
    pub fn set_value<T: Plain>(&mut self, index: u32, value: T) -> Result<()> {
        self.set(index, size_of::<T>(), (&raw const value).cast())
    }

    pub fn set_buffer(&mut self, index: u32, buffer: &Buffer) -> Result<()> {
        self.set_value(index, buffer.raw())
    }

    /// Gives a `local` pointer argument this many bytes.
    pub fn set_local(&mut self, index: u32, bytes: usize) -> Result<()> {
        self.set(index, bytes, null())
    }

    fn set(&mut self, index: u32, size: usize, value: *const c_void) -> Result<()> {
        // SAFETY: the callers above pass null or `size` readable bytes, and `&mut self` excludes other setters.
        check("clSetKernelArg", unsafe { raw::clSetKernelArg(self.0, index, size, value) })
    }

    pub fn group_info(&self, device: Device, name: cl_kernel_work_group_info) -> Result<Info> {
        // SAFETY: `query` passes room for `size` bytes.
        Info::query("clGetKernelWorkGroupInfo", |size, value, size_ret| unsafe {
            raw::clGetKernelWorkGroupInfo(self.0, device.raw(), name, size, value, size_ret)
        })
    }
}
