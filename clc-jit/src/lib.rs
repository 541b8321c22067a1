//! Turns a kernel and a launch into tasks that a thread can run.

mod launch;

pub use launch::*;
