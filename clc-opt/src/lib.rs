//! IR to IR: turns a kernel in work-item form into one function in task form.

#![forbid(unsafe_code)]

pub mod check;
mod counter;
mod growth;
mod item;
mod launch;
mod pack;
mod pipeline;
mod range;
mod regroup;
mod rewrite;
pub mod scalar;
mod short_circuit;
mod sink;
mod strides;
mod tasks;
mod usage;
mod vector;

pub use launch::*;
pub use pipeline::lower;
pub use usage::{Usage, usage};
