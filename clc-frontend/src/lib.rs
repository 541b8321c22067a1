//! OpenCL C to IR: preprocess, parse, check and lower.

#![forbid(unsafe_code)]

pub mod diagnostic;
pub mod literal;
pub mod options;
pub mod preprocess;
pub mod source;
pub mod symbol;
pub mod token;

use clc_ir::Module;
pub use options::{LinkOptions, Options};
pub use preprocess::{Dependency, Input};

/// What a compilation is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Output {
    /// Only what the kernels reach, with no imports.
    Executable,
    /// For [`link`].
    Object,
}

pub struct Compilation {
    /// `None` if there were errors.
    pub module: Option<Module>,
    pub log: String,
    pub dependencies: Vec<Dependency>,
}

/// Compiles one translation unit. Needs a large stack.
pub fn compile(_input: Input<'_>, _output: Output) -> Compilation {
    Compilation { module: None, log: "error: the parser is not written yet\n".into(), dependencies: Vec::new() }
}

/// Joins objects and libraries into a library, or into an executable that has no imports. The error is the log.
pub fn link(_modules: &[&Module], _options: &LinkOptions) -> Result<Module, String> {
    Err("error: the linker is not written yet\n".into())
}
