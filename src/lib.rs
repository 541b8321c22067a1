//! Brolga's OpenCL runtime.
