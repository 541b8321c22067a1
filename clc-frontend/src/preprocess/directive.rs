//! Directive lines, and the groups that conditionals skip.

use super::{Preprocessor, condition};
use crate::literal;
use crate::source::Span;
use crate::symbol::{Symbol, sym};
use crate::token::{Token, TokenKind};

/// An `#if` whose `#endif` has not been reached.
pub struct Conditional {
    opened_at: Span,
    taken: bool,
    after_else: bool,
}

impl Preprocessor<'_> {
    /// Carries out the directive whose `#` was just read. A pragma may leave a token.
    #[inline(never)]
    pub(super) fn directive(&mut self) -> Option<Token> {
        let name = self.file.lexer.next_in_line(&mut self.sources.symbols);
        if name.is_identifier(sym::INCLUDE) {
            self.include(name.span);
            return None;
        }
        let line = self.read_line();
        match name.symbol {
            _ if name.kind == TokenKind::End => {}
            _ if name.kind == TokenKind::Number => self.line(&[&[name], &line[..]].concat()),
            sym::DEFINE if self.expect_macro_name(line[0]) => self.define(line[0], &line[1..]),
            sym::UNDEF if self.expect_macro_name(line[0]) => self.macros.bind(line[0].symbol, None),
            sym::DEFINE | sym::UNDEF => {}
            sym::IF | sym::IFDEF | sym::IFNDEF => {
                let taken = self.holds(name.symbol, &line);
                self.conditionals.push(Conditional { opened_at: name.span, taken, after_else: false });
                if !taken {
                    self.skip_group();
                }
            }
            sym::ELIF | sym::ELIFDEF | sym::ELIFNDEF | sym::ELSE | sym::ENDIF => self.end_group(name, &line),
            sym::LINE => self.line(&line),
            sym::PRAGMA => return self.pragma(&line),
            sym::ERROR | sym::WARNING => {
                let text = String::from_utf8_lossy(&self.spell(&line, false)).trim_end().to_owned();
                if name.symbol == sym::ERROR {
                    self.error(name.span, text);
                } else {
                    self.diagnostics.warning(name.span, text);
                }
            }
            _ => self.error(name.span, format!("unknown preprocessing directive '#{}'", self.name_of(name))),
        }
        None
    }

    /// The rest of the line, ending with `End`.
    pub(super) fn read_line(&mut self) -> Vec<Token> {
        let mut line = Vec::with_capacity(16);
        loop {
            let token = self.file.lexer.next_in_line(&mut self.sources.symbols);
            if token.kind == TokenKind::Other && self.sources.symbols.bytes(token.symbol) == b"/*" {
                self.report_stray(token);
            }
            if token.kind == TokenKind::End || !self.use_tokens(1, token.span) {
                line.push(super::end_token(token.span));
                return line;
            }
            line.push(token);
        }
    }

    fn expect_macro_name(&mut self, token: Token) -> bool {
        let is_name = token.kind == TokenKind::Identifier && token.symbol != sym::DEFINED;
        if !is_name {
            self.error(token.span, "expected a macro name");
        }
        is_name
    }

    fn holds(&mut self, directive: Symbol, line: &[Token]) -> bool {
        match directive {
            sym::ELSE => true,
            sym::IF | sym::ELIF => {
                let tokens = self.expand_line(line, true);
                condition::evaluate(&tokens, &self.sources.symbols).unwrap_or_else(|(span, message)| {
                    self.error(span, message);
                    0
                }) != 0
            }
            _ => {
                let wanted = matches!(directive, sym::IFDEF | sym::ELIFDEF);
                self.expect_macro_name(line[0]) && self.macro_named(line[0].symbol).is_some() == wanted
            }
        }
    }

    /// `#elif`, `#else` or `#endif`
    fn end_group(&mut self, name: Token, line: &[Token]) {
        let Some(mut open) = self.pop_conditional() else {
            return self.error(name.span, format!("#{} without #if", self.name_of(name)));
        };
        if name.symbol == sym::ENDIF {
            return;
        }
        if open.after_else {
            self.error(name.span, format!("#{} after #else", self.name_of(name)));
        }
        let is_chosen = !open.taken && self.holds(name.symbol, line);
        open.taken |= is_chosen;
        open.after_else |= name.symbol == sym::ELSE;
        self.conditionals.push(open);
        if !is_chosen {
            self.skip_group();
        }
    }

    fn pop_conditional(&mut self) -> Option<Conditional> {
        if self.conditionals.len() > self.file.outer_conditionals { self.conditionals.pop() } else { None }
    }

    pub(super) fn report_open_conditionals(&mut self) {
        while let Some(open) = self.pop_conditional() {
            self.error(open.opened_at, "this conditional has no #endif");
        }
    }

    /// Moves to the end of the line before the directive that ends this group.
    fn skip_group(&mut self) {
        let start = self.file.lexer.offset();
        let key = self.file.header.map(|header| (header, start));
        if let Some(&end) = key.and_then(|key| self.files.group_ends.get(&key)) {
            self.bytes_used -= end - start;
            return self.file.lexer.seek(end);
        }
        let mut depth = 0usize;
        while let Some(line_before) = self.file.lexer.skip_to_directive() {
            match self.file.lexer.next_in_line(&mut self.sources.symbols).symbol {
                sym::IF | sym::IFDEF | sym::IFNDEF => depth += 1,
                sym::ENDIF if depth > 0 => depth -= 1,
                sym::ELIF | sym::ELIFDEF | sym::ELIFNDEF | sym::ELSE | sym::ENDIF if depth == 0 => {
                    self.files.group_ends.extend(key.map(|key| (key, line_before)));
                    return self.file.lexer.seek(line_before);
                }
                _ => {}
            }
        }
    }

    /// `#line number ["name"]`
    fn line(&mut self, line: &[Token]) {
        let tokens = self.expand_line(line, false);
        let symbols = &self.sources.symbols;
        let Ok(number) = symbols.text(tokens[0].symbol).parse() else {
            return self.error(tokens[0].span, "#line needs a decimal line number");
        };
        let name = match tokens[1].kind {
            TokenKind::End => Ok(None),
            TokenKind::String => literal::string(symbols.bytes(tokens[1].symbol)).map(Some),
            _ => Err("#line needs a file name in double quotes"),
        };
        match name {
            Ok(name) if self.use_bytes(name.as_ref().map_or(0, Vec::len), tokens[0].span) => {
                let name = name.as_deref().map(String::from_utf8_lossy);
                self.sources.map.renumber(line[line.len() - 1].span, number, name.as_deref());
            }
            Ok(_) => {}
            Err(message) => self.error(tokens[1].span, message),
        }
    }
}
