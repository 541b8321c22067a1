//! The OpenCL C API as Rust sees it: types, the list of entry points, and a loader client.
