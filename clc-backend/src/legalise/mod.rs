//! Rewrites task form into *legal form*: only operations that a target has, each on one register.
//!
//! With `L` lanes in task form, the vector types of legal form are:
//!
//! | type | held as |
//! |---|---|
//! | `I32`, `F32` x `L` | one register |
//! | `I64`, `F64` x `L/2` | one register |
//! | `I32`, `F32` x `L/2` | the low half of a register; only passes between `Half`, `Join`, `Build`, `Extract`, conversions, gathers and scatters |
//! | `Bool` x `L` | a mask register, or 32-bit lanes of all ones or zeros |
//! | `Bool` x `L/2` | a mask register, or 64-bit lanes of all ones or zeros |
//!
//! Every target must have constants, [`Legal`](clc_ir::Legal), `Splat`, `Extract`, `Select`, `Shuffle` of data,
//! `MaskBits`, `Any` and `All` of `L` lanes, plain loads and stores, bitwise operations, and the scalar
//! operations of C. For the rest [`Isa::has`] is asked, and what it denies is expanded, at worst lane by lane.
//!
//! Legal form has no vector `Truncate`, no vector `Select` on a scalar condition, no `Splat` or `Extract` of
//! masks and no atomics on unshared memory. Its scalar divisions never divide by zero or overflow. It may
//! contain unused instructions.

use clc_ir::{Op, Type};

/// What a target has.
#[derive(Clone, Copy)]
pub struct Isa {
    pub lanes: u8,
    pub has: fn(Form) -> bool,
}

/// An instruction, as far as it matters to whether a target has it.
#[derive(Clone, Copy, Debug)]
pub struct Form {
    pub op: Op,
    /// The type of the result, or of the value that is stored.
    pub ty: Type,
    /// The type of the first operand, or of the index of a load or store.
    pub operand: Type,
    /// Whether the second operand (a count, for shifts) is one constant in all lanes.
    pub by_constant: bool,
    /// Whether a load or store has a mask other than the constant true.
    pub masked: bool,
}
