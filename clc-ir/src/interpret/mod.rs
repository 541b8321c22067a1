//! The interpreter: what the IR means, in both forms, on real memory and with the frame of [`abi`](crate::abi).
//!
//! It is the oracle for the optimiser and the back ends, so it is plain rather than fast.

mod groups;
mod item;
mod memory;
mod registers;
mod vectors;

pub use groups::{Groups, OutOfMemory};
pub use vectors::tasks;
