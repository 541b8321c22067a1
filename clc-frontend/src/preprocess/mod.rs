//! The C preprocessor: bytes to tokens.
//!
//! Tokens come from a stack of pending ones, and from the current file when that is empty. Using a macro pushes its
//! replacement on that stack, and disables the macro until the replacement has been read.

mod condition;
mod define;
mod directive;
mod expand;
mod include;
mod lexer;
mod pragma;
mod predefined;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use self::define::{MacroId, Macros};
use self::directive::Conditional;
use self::include::{Files, OpenFile};
use self::lexer::{LINE_START, Lexer};
use crate::diagnostic::Diagnostics;
use crate::options::{MacroOption, Options};
use crate::source::{Sources, Span};
use crate::symbol::sym;
use crate::token::{Token, TokenKind};

/// `__OPENCL_VERSION__`: the version that the device reports.
pub const OPENCL_VERSION: u32 = 310;

/// The most text that one build may read, paste and quote.
pub const MAX_BYTES: usize = 256 << 20;
/// The most tokens that one build may read and produce, those in the middle of an expansion included.
pub const MAX_TOKENS: usize = 32 << 20;
pub const MAX_INCLUDE_DEPTH: usize = 200;
/// How deep macro calls in macro arguments, and the operators of an `#if`, may nest.
pub const MAX_NESTING: usize = 512;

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
    let mut preprocessor = Preprocessor::new(input, sources, diagnostics);
    for option in &input.options.macros {
        let line = match option {
            MacroOption::Define(text) => format!("#define {text}"),
            MacroOption::Undefine(name) => format!("#undef {name}"),
        };
        preprocessor.run("<options>", line.as_bytes());
    }
    let tokens = preprocessor.run("<source>", input.source);
    Preprocessed { tokens, dependencies: preprocessor.files.dependencies }
}

/// Preprocesses a piece of the builtin library, which sees the language's constants (`M_PI_F`, `CLK_*`)
/// and its own macros, but none of the program's. Costs little beyond reading `text`.
pub fn preprocess_fragment(
    name: &str,
    text: &[u8],
    sources: &mut Sources,
    diagnostics: &mut Diagnostics,
) -> Vec<Token> {
    let input = Input { source: text, headers: &[], options: &Options::default(), features: &[] };
    Preprocessor::new(input, sources, diagnostics).run(name, text)
}

struct Preprocessor<'a> {
    input: Input<'a>,
    sources: &'a mut Sources,
    diagnostics: &'a mut Diagnostics,
    macros: Macros,
    files: Files,
    file: OpenFile,
    includers: Vec<OpenFile>,
    conditionals: Vec<Conditional>,
    /// The next token is last.
    pending: Vec<Token>,
    /// The macros being read, each with the length of `pending` below its replacement.
    active: Vec<(MacroId, usize)>,
    /// The arguments of the calls in progress, as ranges of `argument_tokens`.
    arguments: Vec<Range<usize>>,
    argument_tokens: Vec<Token>,
    nesting: usize,
    tokens_used: usize,
    bytes_used: usize,
    counter: u32,
    /// After a fatal error, the input seems to end.
    stopped: bool,
}

impl<'a> Preprocessor<'a> {
    fn new(input: Input<'a>, sources: &'a mut Sources, diagnostics: &'a mut Diagnostics) -> Self {
        Self {
            input,
            sources,
            diagnostics,
            macros: Macros::default(),
            files: Files::default(),
            file: OpenFile::default(),
            includers: Vec::new(),
            conditionals: Vec::new(),
            pending: Vec::new(),
            active: Vec::new(),
            arguments: Vec::new(),
            argument_tokens: Vec::new(),
            nesting: 0,
            tokens_used: 0,
            bytes_used: 0,
            counter: 0,
            stopped: false,
        }
    }

    fn run(&mut self, name: &str, text: &[u8]) -> Vec<Token> {
        if !self.use_bytes(text.len(), Span::default()) {
            return vec![end_token(Span::default())];
        }
        let text = Arc::<[u8]>::from(text);
        let mut tokens = Vec::with_capacity(text.len() / 3 + 1);
        let start = self.sources.map.add(name, text.clone());
        self.file = OpenFile { lexer: Lexer::new(text, start), ..OpenFile::default() };
        loop {
            if self.pending.is_empty() && self.active.is_empty() && !self.stopped {
                self.copy_plain_tokens(&mut tokens);
            }
            let token = self.next_expanded();
            if token.kind == TokenKind::Other {
                self.report_stray(token);
                continue;
            }
            tokens.push(token);
            if token.kind == TokenKind::End {
                return tokens;
            }
        }
    }

    /// Most tokens go straight from the file to the output. Stops before the first that needs more.
    fn copy_plain_tokens(&mut self, tokens: &mut Vec<Token>) {
        let first = tokens.len();
        for _ in self.tokens_used..MAX_TOKENS {
            let offset = self.file.lexer.offset();
            let token = self.file.lexer.next(&mut self.sources.symbols);
            match token.kind {
                TokenKind::Identifier if self.macro_named(token.symbol).is_some() => {
                    self.pending.push(token);
                    break;
                }
                TokenKind::Hash | TokenKind::Other | TokenKind::End => {
                    self.file.lexer.seek(offset);
                    break;
                }
                _ => tokens.push(token),
            }
        }
        self.tokens_used += tokens.len() - first;
    }

    #[inline]
    fn next_unexpanded(&mut self) -> Token {
        while let Some(&(id, _)) = self.active.last().filter(|&&(_, below)| below >= self.pending.len()) {
            self.macros[id].disabled = false;
            self.active.pop();
        }
        match self.pending.pop() {
            Some(token) => token,
            None => self.next_from_file(),
        }
    }

    fn next_from_file(&mut self) -> Token {
        while !self.stopped {
            let token = self.file.lexer.next(&mut self.sources.symbols);
            match token.kind {
                TokenKind::Hash if token.flags & LINE_START != 0 => {
                    if let Some(pragma) = self.directive() {
                        return pragma;
                    }
                }
                TokenKind::End if self.leave_file() => {}
                _ => {
                    self.use_tokens(1, token.span);
                    return token;
                }
            }
        }
        end_token(Span::default())
    }

    #[cold]
    fn report_stray(&mut self, token: Token) {
        let message = match self.sources.symbols.bytes(token.symbol) {
            [quote @ (b'"' | b'\''), ..] => format!("missing terminating {} character", char::from(*quote)),
            [b'/', ..] => "unterminated /* comment".to_owned(),
            text => format!("stray '{}' in program", text.escape_ascii()),
        };
        self.error(token.span, message);
    }

    fn error(&mut self, span: Span, message: impl Into<String>) {
        if !self.stopped {
            self.diagnostics.error(span, message);
        }
        if self.diagnostics.is_full() {
            self.stop();
        }
    }

    #[cold]
    fn fatal(&mut self, span: Span, message: String) {
        self.error(span, message);
        self.stop();
    }

    fn stop(&mut self) {
        self.stopped = true;
        self.pending.clear();
    }

    /// Returns false, having stopped the build, once past the limit.
    #[inline]
    fn use_tokens(&mut self, count: usize, span: Span) -> bool {
        self.tokens_used += count;
        if self.tokens_used > MAX_TOKENS {
            self.fatal(span, format!("the program expands past the limit of {MAX_TOKENS} tokens"));
        }
        !self.stopped
    }

    /// Returns false, having stopped the build, once past the limit.
    fn use_bytes(&mut self, count: usize, span: Span) -> bool {
        self.bytes_used += count;
        if self.bytes_used > MAX_BYTES {
            self.fatal(span, format!("the program and its headers pass the limit of {} MiB of text", MAX_BYTES >> 20));
        }
        !self.stopped
    }

    /// The tokens' text, with one space wherever there was white space.
    fn spell(&self, tokens: &[Token], escape_literals: bool) -> Vec<u8> {
        let mut text = Vec::new();
        for token in tokens {
            if token.flags & lexer::SPACE != 0 && !text.is_empty() {
                text.push(b' ');
            }
            let spelling = token.spelling(&self.sources.symbols);
            if escape_literals && matches!(token.kind, TokenKind::String | TokenKind::Character) {
                text.extend(escaped(spelling));
            } else {
                text.extend_from_slice(spelling);
            }
            // Callers that keep the text count it against the limit.
            if text.len() > MAX_BYTES {
                break;
            }
        }
        text
    }

    fn name_of(&self, token: Token) -> String {
        String::from_utf8_lossy(token.spelling(&self.sources.symbols)).into_owned()
    }
}

/// The text as it would be written inside a string literal.
fn escaped(text: &[u8]) -> impl Iterator<Item = u8> {
    text.iter().flat_map(|&c| matches!(c, b'"' | b'\\').then_some(b'\\').into_iter().chain([c]))
}

fn end_token(span: Span) -> Token {
    Token { kind: TokenKind::End, flags: 0, symbol: sym::EMPTY, span }
}
