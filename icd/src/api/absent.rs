//! The entry points of what the platform does not offer. A loader may jump to any slot, so each has a body.

use super::prelude::*;

macro_rules! absent {
    ($($code:ident, $reason:literal: $($name:ident)+;)*) => {$($(
        pub fn $name() -> Result<Absent> {
            Err(error!($code, $reason))
        }
    )+)*};
}

absent! {
    CL_INVALID_OPERATION, "sharing with EGL is not supported":
        clCreateFromEGLImageKHR clCreateEventFromEGLSyncKHR clEnqueueAcquireEGLObjectsKHR clEnqueueReleaseEGLObjectsKHR;
    CL_INVALID_OPERATION, "sharing with DirectX is not supported":
        clGetDeviceIDsFromD3D10KHR clCreateFromD3D10BufferKHR clCreateFromD3D10Texture2DKHR
        clCreateFromD3D10Texture3DKHR clEnqueueAcquireD3D10ObjectsKHR clEnqueueReleaseD3D10ObjectsKHR
        clGetDeviceIDsFromD3D11KHR clCreateFromD3D11BufferKHR clCreateFromD3D11Texture2DKHR
        clCreateFromD3D11Texture3DKHR clEnqueueAcquireD3D11ObjectsKHR clEnqueueReleaseD3D11ObjectsKHR
        clGetDeviceIDsFromDX9MediaAdapterKHR clCreateFromDX9MediaSurfaceKHR clEnqueueAcquireDX9MediaSurfacesKHR
        clEnqueueReleaseDX9MediaSurfacesKHR;
    CL_INVALID_OPERATION, "cl_ext_device_fission is not supported; use clCreateSubDevices":
        clCreateSubDevicesEXT;
}

pub fn clSetDefaultDeviceCommandQueue(_: Ref<Context>, _: Ref<Device>, _queue: cl_command_queue) -> Result<()> {
    Err(error!(CL_INVALID_OPERATION, "the device has no device-side queues"))
}

pub fn clSetProgramReleaseCallback(_: Ref<Program>, _: Option<ObjectNotify>) -> Result<()> {
    Err(error!(CL_INVALID_OPERATION, "programs have no global destructors"))
}
