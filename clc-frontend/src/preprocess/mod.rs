//! The C preprocessor: bytes to tokens.

use std::path::PathBuf;
use std::sync::Arc;

use crate::diagnostic::Diagnostics;
use crate::options::Options;
use crate::source::Sources;
use crate::symbol::sym;
use crate::token::{Token, TokenKind};

/// One translation unit and its surroundings.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub source: &'a [u8],
    /// The named headers of `clCompileProgram`, which are found before any file.
    pub headers: &'a [(&'a str, &'a [u8])],
    pub options: &'a Options,
    /// The device's extensions and `__opencl_c_*` features, each of which becomes a macro.
    pub features: &'a [&'a str],
}

/// A path that an `#include` tried. A cached build stays valid while each gives the same answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dependency {
    pub path: PathBuf,
    /// `None` if there was no such file.
    pub content: Option<Arc<[u8]>>,
}

pub struct Preprocessed {
    /// Ends with [`TokenKind::End`]. Not worth parsing if errors were reported.
    pub tokens: Vec<Token>,
    pub dependencies: Vec<Dependency>,
}

pub fn preprocess(input: Input<'_>, sources: &mut Sources, diagnostics: &mut Diagnostics) -> Preprocessed {
    Preprocessed {
        tokens: preprocess_fragment("<source>", input.source, sources, diagnostics),
        dependencies: Vec::new(),
    }
}

/// Preprocesses a piece of the builtin library, which sees the language's constants (`M_PI_F`, `CLK_*`)
/// and its own macros, but none of the program's. Costs little beyond reading `text`.
pub fn preprocess_fragment(
    name: &str,
    text: &[u8],
    sources: &mut Sources,
    diagnostics: &mut Diagnostics,
) -> Vec<Token> {
    let span = sources.map.add(name, text.into());
    diagnostics.error(span, "the preprocessor is not written yet");
    vec![Token { kind: TokenKind::End, flags: 0, symbol: sym::EMPTY, span }]
}
