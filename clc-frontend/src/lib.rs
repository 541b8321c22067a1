//! OpenCL C to IR: preprocess, parse, check and lower.

#![forbid(unsafe_code)]

pub mod diagnostic;
pub mod literal;
pub mod options;
pub mod preprocess;
pub mod source;
pub mod symbol;
pub mod token;
