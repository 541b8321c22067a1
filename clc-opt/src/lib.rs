//! IR to IR: turns a kernel in work-item form into one function in task form.

#![forbid(unsafe_code)]

mod launch;
pub mod scalar;

pub use launch::*;
