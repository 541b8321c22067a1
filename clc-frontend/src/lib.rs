//! OpenCL C to IR: preprocess, parse, check and lower.

#![forbid(unsafe_code)]
