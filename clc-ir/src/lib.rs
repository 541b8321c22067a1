//! Brolga's SSA IR, with its text form, verifier and interpreter.
//!
//! One IR has two forms.
//!
//! - **Work-item form** is what a front end produces: the code of one work-item. Every value is a
//!   scalar, so a `float4` is four values and a struct lives in a [`Slot`].
//! - **Task form** is what a back end consumes: one function that runs a range of tasks (see
//!   [`abi`]). Values may be vectors across work-items. It has no calls, slots, barriers or ids.
//!
//! There are no 8- or 16-bit types. Such values are `I32`s, extended as their C type says by whoever
//! produces them. Only loads, stores and task form's [`Narrow`] are narrow. A pointer is an `I64`.

pub mod abi;
mod builder;
pub mod cfg;
pub mod eval;
mod function;
pub mod interpret;
mod module;
mod narrow;
mod op;
pub mod ssa;
mod target;
mod text;
mod types;
pub mod verify;

pub use builder::Builder;
pub use function::*;
pub use module::*;
pub use narrow::{Element, Narrow};
pub use op::*;
pub use target::VectorUnit;
pub use types::*;
