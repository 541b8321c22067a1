//! The dispatch table, and the other ways in which a loader or an application finds a function.

use brolga_runtime::features;
use cl_api::*;
use once_cell::sync::Lazy;

use crate::api::for_each_command_buffer_function;
use crate::boundary;

macro_rules! nest {
    () => { () };
    ($first:ident $($rest:ident)*) => { ($first, nest!($($rest)*)) };
}

macro_rules! shims {
    ($(fn $name:ident($($arg:ident: $type:ty),*) -> $result:ty;)*) => {$(
        pub unsafe extern "C" fn $name($($arg: $type),*) -> $result {
            // SAFETY: the application keeps the specification's contract for each argument.
            unsafe { boundary::call(stringify!($name), crate::api::$name, nest!($($arg)*)) }
        }
    )*};
}

macro_rules! table {
    ($(fn $name:ident($($arg:ident: $type:ty),*) -> $result:ty;)*) => {
        const FUNCTIONS: Dispatch = Dispatch { $($name: Some(shim::$name)),* };
    };
}

/// Gives a function that finds these by name, and gives null for other names.
macro_rules! finder {
    ($(fn $name:ident($($arg:ident: $type:ty),*) -> $result:ty;)*) => {
        |name: &str| match name {
            $(stringify!($name) => shim::$name as *mut c_void,)*
            _ => std::ptr::null_mut(),
        }
    };
}

/// The entry point of this name, or null.
pub fn entry_point(name: &str) -> *mut c_void {
    let find = for_each_entry_point!(finder);
    find(name)
}

mod shim {
    use super::*;

    for_each_entry_point!(shims);
    for_each_command_buffer_function!(shims);
    shims! {
        fn clIcdGetFunctionAddressForPlatformKHR(platform: cl_platform_id, name: *const c_char) -> *mut c_void;
        fn clIcdSetPlatformDispatchDataKHR(platform: cl_platform_id, data: *mut c_void) -> cl_int;
    }
}

for_each_entry_point!(table);

pub static TABLE: Lazy<Dispatch> = Lazy::new(|| {
    let mut table = FUNCTIONS;
    // SAFETY: each slot is a word, and no loader calls either of these.
    unsafe {
        (&raw mut table.clGetPlatformIDs).cast::<usize>().write(features::ICD2_TAG);
        (&raw mut table.clUnloadCompiler).cast::<usize>().write(features::ICD2_TAG);
    }
    table
});

/// The function of this name among those of the offered extensions, or null.
pub fn extension_function(name: &str) -> *mut c_void {
    let (extension, function) = match name {
        "clIcdGetPlatformIDsKHR" => ("cl_khr_icd", shim::clGetPlatformIDs as *mut c_void),
        "clIcdGetFunctionAddressForPlatformKHR" => ("cl_khr_icd", shim::clIcdGetFunctionAddressForPlatformKHR as _),
        "clIcdSetPlatformDispatchDataKHR" => ("cl_khr_icd", shim::clIcdSetPlatformDispatchDataKHR as _),
        "clCreateCommandQueueWithPropertiesKHR" => {
            ("cl_khr_create_command_queue", shim::clCreateCommandQueueWithProperties as _)
        }
        "clCreateEventFromGLsyncKHR" => ("cl_khr_gl_event", shim::clCreateEventFromGLsyncKHR as _),
        _ if name.contains("GL") && !name.contains("EGL") => ("cl_khr_gl_sharing", entry_point(name)),
        "clCreateProgramWithILKHR" => ("cl_khr_il_program", shim::clCreateProgramWithIL as _),
        // Only a vendor's device may list its extension.
        "clGetKernelSubGroupInfoKHR" => ("__opencl_c_subgroups", shim::clGetKernelSubGroupInfo as _),
        "clGetKernelSuggestedLocalWorkSizeKHR" => {
            ("cl_khr_suggested_local_work_size", shim::clGetKernelSuggestedLocalWorkSize as _)
        }
        _ => {
            let find = for_each_command_buffer_function!(finder);
            ("cl_khr_command_buffer", find(name))
        }
    };
    if features::has(extension) { function } else { std::ptr::null_mut() }
}

macro_rules! exports {
    ($(fn $name:ident($($arg:ident: $type:ty),*) -> $result:ty as $shim:ident;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($arg: $type),*) -> $result {
            // SAFETY: the two functions have one contract.
            unsafe { shim::$shim($($arg),*) }
        }
    )*};
}

// What loaders look up by name.
exports! {
    fn clGetExtensionFunctionAddress(name: *const c_char) -> *mut c_void as clGetExtensionFunctionAddress;
    fn clIcdGetPlatformIDsKHR(room: cl_uint, list: *mut cl_platform_id, count: *mut cl_uint) -> cl_int
        as clGetPlatformIDs;
    fn clGetPlatformInfo(
        platform: cl_platform_id, name: cl_platform_info, room: usize, value: *mut c_void, size: *mut usize
    ) -> cl_int as clGetPlatformInfo;
}
