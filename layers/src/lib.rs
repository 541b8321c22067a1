//! OpenCL layers that trace and validate calls.
