//! A layer's own info queries.

use cl_api::client::{Info, Plain};
use cl_api::{c_void, cl_int};

type Query = Option<unsafe extern "C" fn(*mut c_void, u32, usize, *mut c_void, *mut usize) -> cl_int>;

/// # Safety
/// `object` is a live handle of the kind that `function` takes.
unsafe fn ask(function: Query, object: u64, name: u32) -> Option<Info> {
    let function = function?;
    // SAFETY: the caller vouches for the handle, and `Info::query` passes room for `room` bytes.
    Info::query("", |room, value, size| unsafe { function(object as *mut c_void, name, room, value, size) }).ok()
}

/// # Safety
/// `object` is a live handle of the kind that `function` takes.
pub unsafe fn query<T: Plain>(function: Query, object: u64, name: u32) -> Option<T> {
    // SAFETY: the caller's promise.
    unsafe { ask(function, object, name) }?.value().ok()
}

/// # Safety
/// `object` is a live handle of the kind that `function` takes.
pub unsafe fn query_text(function: Query, object: u64, name: u32) -> Option<String> {
    // SAFETY: the caller's promise.
    Some(unsafe { ask(function, object, name) }?.text())
}
