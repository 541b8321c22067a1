//! Platforms, devices and contexts.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use opencl_sys::*;

use super::{Error, Result, check, create, handle, raw};

handle!(
    #[derive(Clone, Copy)]
    Platform,
    clGetPlatformInfo
);
handle!(
    #[derive(Clone, Copy)]
    Device,
    clGetDeviceInfo
);
handle!(Context: Clone, clGetContextInfo, clRetainContext, clReleaseContext);

/// Runs `query(room, handles, count)` for the count and then for the handles. `none` is the code for an empty list.
fn enumerate(
    call: &str,
    none: cl_int,
    query: impl Fn(u32, *mut *mut c_void, *mut u32) -> cl_int,
) -> Result<Vec<*mut c_void>> {
    let mut count = 0;
    let code = query(0, null_mut(), &mut count);
    if code == none || (code == CL_SUCCESS && count == 0) {
        return Ok(Vec::new());
    }
    check(call, code)?;
    let mut handles = vec![null_mut(); count as usize];
    check(call, query(count, handles.as_mut_ptr(), null_mut()))?;
    Ok(handles)
}

impl Platform {
    /// Every platform that the loader lists.
    pub fn all() -> Result<Vec<Self>> {
        raw::load()?;
        // SAFETY: `enumerate` passes room for `room` handles.
        let query = |room, handles, count| unsafe { raw::clGetPlatformIDs(room, handles, count) };
        Ok(enumerate("clGetPlatformIDs", CL_PLATFORM_NOT_FOUND_KHR, query)?.into_iter().map(Self).collect())
    }

    pub fn devices(&self, kinds: cl_device_type) -> Result<Vec<Device>> {
        // SAFETY: `enumerate` passes room for `room` handles.
        let query = |room, handles, count| unsafe { raw::clGetDeviceIDs(self.0, kinds, room, handles, count) };
        Ok(enumerate("clGetDeviceIDs", CL_DEVICE_NOT_FOUND, query)?.into_iter().map(Device).collect())
    }
}

impl Device {
    /// The first device of the first platform that has one.
    pub fn first() -> Result<Self> {
        for platform in Platform::all()? {
            if let Some(&device) = platform.devices(CL_DEVICE_TYPE_ALL)?.first() {
                return Ok(device);
            }
        }
        Err(Error::new(CL_DEVICE_NOT_FOUND, "the loader lists no device; `brolga doctor` can tell why"))
    }

    pub fn platform(&self) -> Result<Platform> {
        self.info(CL_DEVICE_PLATFORM)?.value().map(Platform)
    }
}

impl Context {
    pub fn new(device: Device) -> Result<Self> {
        // SAFETY: the list has one live device, and there are no properties and no callback.
        create("clCreateContext", |code| unsafe { raw::clCreateContext(null(), 1, &device.0, None, null_mut(), code) })
            .map(Self)
    }

    pub fn devices(&self) -> Result<Vec<Device>> {
        Ok(self.info(CL_CONTEXT_DEVICES)?.values().into_iter().map(Device).collect())
    }
}
