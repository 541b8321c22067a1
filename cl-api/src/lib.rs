//! The OpenCL C API as Rust sees it: types, the list of entry points, and a loader client.

pub mod client;
mod entry_points;
mod status;
mod table;

pub use std::ffi::{c_char, c_void};

pub use opencl_sys::*;
pub use status::status_name;
pub use table::*;
