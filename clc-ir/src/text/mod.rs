//! The text form, for dumps and tests.
//!
//! ```text
//! function "scale" {
//! block0:
//!     v0: i64 = arg 0
//!     v1: i64 = global_id 0
//!     v2: f32 = load global scale 4 align 4 v0, v1, true
//!     v3: f32 = fmul v2, 2.5:f32
//!     store global scale 4 align 4 v0, v1, true, v3
//!     return
//! }
//! ```
//!
//! Constants are written where they are used: `-1:i32`, `0x7fc00000:f32` (bits), `[0, 1, 2, 3]:i32x4`.
//! A location follows its instruction as `@file:line:column`, and `;` starts a comment.

mod names;
mod parse;
mod print;
mod reader;
