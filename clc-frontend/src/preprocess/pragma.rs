//! `#pragma` and `_Pragma`. Unknown pragmas are ignored without a word, as clang ignores them.

use super::lexer::line_tokens;
use super::{Preprocessor, condition};
use crate::literal;
use crate::symbol::Symbol;
use crate::token::{Pragma, Token, TokenKind};

impl Preprocessor<'_> {
    /// `argument` is what stood between the parentheses, and then `End`.
    pub(super) fn pragma_operator(&mut self, argument: &[Token]) -> Option<Token> {
        let argument = self.expand_line(argument, false);
        let Token { kind, symbol, span, .. } = argument[0];
        let text = literal::string(self.sources.symbols.bytes(symbol)).ok();
        let Some(text) = text.filter(|_| kind == TokenKind::String && argument.len() == 2) else {
            self.error(span, "_Pragma takes one string literal");
            return None;
        };
        let line = line_tokens(&text, span, &mut self.sources.symbols);
        if !self.use_bytes(text.len(), span) || !self.use_tokens(line.len(), span) {
            return None;
        }
        self.pragma(&line)
    }

    /// `line` follows the word `pragma`, and ends with `End`.
    pub(super) fn pragma(&mut self, line: &[Token]) -> Option<Token> {
        let words: Vec<_> = line[..line.len() - 1].iter().map(|token| token.spelling(&self.sources.symbols)).collect();
        let mut symbol = line[0].symbol;
        let pragma = match words[..] {
            [b"OPENCL" | b"STDC", b"FP_CONTRACT", state @ (b"ON" | b"OFF" | b"DEFAULT"), ..]
            | [b"clang", b"fp", .., b"contract", b"(", state @ (b"on" | b"off" | b"fast"), b")"]
            | [b"clang", b"fp", b"contract", b"(", state @ (b"on" | b"off" | b"fast"), b")", ..] => {
                Pragma::Contract(!state.eq_ignore_ascii_case(b"off"))
            }
            [b"OPENCL", b"EXTENSION", name, b":", state @ (b"enable" | b"disable"), ..] => {
                let enable = state == b"enable";
                if enable && name != b"all" && !self.input.features.iter().any(|feature| feature.as_bytes() == name) {
                    let message = format!("the device does not have the extension '{}'", name.escape_ascii());
                    self.diagnostics.warning(line[2].span, message);
                }
                symbol = line[2].symbol;
                Pragma::Extension(enable)
            }
            [b"OPENCL", b"FP_CONTRACT" | b"EXTENSION", ..] => {
                self.diagnostics.warning(line[1].span, "this pragma is malformed, and is ignored");
                return None;
            }
            [b"nounroll", ..] | [b"clang", b"loop", b"unroll", b"(", b"disable", ..] => Pragma::Unroll(1),
            [b"unroll"] | [b"clang", b"loop", b"unroll", ..] => Pragma::Unroll(0),
            [b"unroll", ..] => self.unroll(&line[1..]),
            [b"clang", b"loop", b"unroll_count", ..] => self.unroll(&line[3..]),
            [b"once"] => {
                self.mark_once();
                return None;
            }
            [action @ (b"push_macro" | b"pop_macro"), b"(", [b'"', name @ .., b'"'], b")"] => {
                let (is_push, name) = (action == b"push_macro", name.to_vec());
                let name = self.sources.symbols.intern(name);
                self.save_or_restore(name, is_push);
                return None;
            }
            _ => return None,
        };
        Some(Token { kind: TokenKind::Pragma(pragma), flags: 0, symbol, span: line[0].span })
    }

    /// A count that only the parser could work out, such as an enumerator, is taken to be the loop's whole length.
    fn unroll(&mut self, count: &[Token]) -> Pragma {
        let count = self.expand_line(count, false);
        let is_plain = count.iter().all(|token| token.kind != TokenKind::Identifier);
        let value = condition::evaluate(&count, &self.sources.symbols).ok().filter(|_| is_plain);
        Pragma::Unroll(value.and_then(|value| value.max(1).try_into().ok()).unwrap_or(0))
    }

    fn save_or_restore(&mut self, name: Symbol, is_push: bool) {
        let current = self.macro_named(name);
        let saved = self.macros.saved.entry(name).or_default();
        if is_push {
            saved.push(current);
        } else if let Some(id) = saved.pop() {
            self.macros.bind(name, id);
        }
    }
}
