//! Macro replacement.

use std::ops::Range;

use super::define::{Form, MacroId, Part, Role};
use super::lexer::{NO_EXPAND, SPACE, single_token};
use super::predefined::{self, Dynamic};
use super::{MAX_NESTING, Preprocessor, end_token, escaped};
use crate::source::Span;
use crate::symbol::sym;
use crate::token::{Token, TokenKind};

/// Where a call's arguments are in `Preprocessor::arguments`: `count` as written, then the same expanded.
#[derive(Clone, Copy)]
struct Call {
    first: usize,
    count: usize,
    variadic: bool,
}

/// Stands for an argument that has not been expanded.
const NOT_EXPANDED: Range<usize> = usize::MAX..usize::MAX;

impl Preprocessor<'_> {
    #[inline]
    pub(super) fn next_expanded(&mut self) -> Token {
        loop {
            let mut token = self.next_unexpanded();
            match self.enabled_macro(&mut token) {
                Some(id) if self.replace(id, token) => {}
                _ => return token,
            }
        }
    }

    /// The macro that `token` calls for. If that is disabled, the token is marked so for good.
    #[inline]
    fn enabled_macro(&mut self, token: &mut Token) -> Option<MacroId> {
        if token.kind != TokenKind::Identifier || token.flags & NO_EXPAND != 0 {
            return None;
        }
        let id = self.macro_named(token.symbol)?;
        if self.macros[id].disabled {
            token.flags |= NO_EXPAND;
            return None;
        }
        Some(id)
    }

    /// Runs `read`, which must read up to `End`, on the pending tokens that `push` adds in reverse.
    pub(super) fn in_isolation(&mut self, span: Span, push: impl FnOnce(&mut Self), read: impl FnOnce(&mut Self)) {
        if self.nesting == MAX_NESTING {
            return self.fatal(span, format!("macro calls nest past the limit of {MAX_NESTING} levels"));
        }
        if !self.stopped {
            self.nesting += 1;
            self.pending.push(end_token(span));
            push(self);
            read(self);
            self.nesting -= 1;
        }
    }

    /// Expands a directive's tokens. Both lists end with `End`.
    pub(super) fn expand_line(&mut self, line: &[Token], is_condition: bool) -> Vec<Token> {
        let (end, line) = (line[line.len() - 1], &line[..line.len() - 1]);
        let mut tokens = Vec::with_capacity(line.len() + 1);
        let read = |this: &mut Self| {
            loop {
                match this.next_expanded() {
                    token if token.kind == TokenKind::End => break,
                    token if is_condition && token.is_identifier(sym::DEFINED) => tokens.push(this.defined(token)),
                    token => tokens.push(token),
                }
            }
        };
        self.in_isolation(end.span, |this| this.pending.extend(line.iter().rev()), read);
        tokens.push(end);
        tokens
    }

    /// `defined name` or `defined ( name )`
    fn defined(&mut self, keyword: Token) -> Token {
        let parenthesised = self.take(TokenKind::LeftParen).is_some();
        let name = self.take(TokenKind::Identifier);
        if name.is_none() || (parenthesised && self.take(TokenKind::RightParen).is_none()) {
            self.error(keyword.span, "expected a macro name, alone or in parentheses, after 'defined'");
        }
        let is_defined = name.is_some_and(|name| self.macro_named(name.symbol).is_some());
        self.number(is_defined.into(), keyword)
    }

    /// Reads the next token, unexpanded, only if it is of this kind.
    fn take(&mut self, kind: TokenKind) -> Option<Token> {
        let token = self.next_unexpanded();
        if token.kind != kind {
            self.pending.push(token);
        }
        (token.kind == kind).then_some(token)
    }

    /// Pushes the macro's replacement. Returns false for a function-like macro that is not called.
    #[inline(never)]
    fn replace(&mut self, id: MacroId, name: Token) -> bool {
        let form = self.macros[id].form;
        let (count, variadic) = match form {
            Form::Function { parameters, variadic } => (parameters, variadic),
            Form::Dynamic(dynamic) if dynamic.takes_argument() => (1, true),
            _ => (0, false),
        };
        let is_call = count > 0 || matches!(form, Form::Function { .. });
        if is_call && self.take(TokenKind::LeftParen).is_none() {
            return false;
        }
        let call = Call { first: self.arguments.len(), count, variadic };
        let tokens_below = self.argument_tokens.len();
        if !is_call || self.read_arguments(name, call) {
            match form {
                Form::Dynamic(dynamic) => self.replace_dynamic(dynamic, name, tokens_below),
                _ => self.substitute(id, name, call),
            }
        }
        self.arguments.truncate(call.first);
        self.argument_tokens.truncate(tokens_below);
        true
    }

    /// Reads from after the opening parenthesis, and returns false after an error.
    fn read_arguments(&mut self, name: Token, call: Call) -> bool {
        let first_token = self.argument_tokens.len();
        let mut start = first_token;
        let mut depth = 0usize;
        loop {
            let mut token = self.next_unexpanded();
            let in_variadic = call.variadic && self.arguments.len() - call.first + 1 == call.count;
            match token.kind {
                TokenKind::End => {
                    self.pending.push(token);
                    self.error(name.span, format!("missing ')' after the arguments of macro '{}'", self.name_of(name)));
                    return false;
                }
                TokenKind::LeftParen => depth += 1,
                TokenKind::RightParen if depth == 0 => break,
                TokenKind::RightParen => depth -= 1,
                TokenKind::Comma if depth == 0 && !in_variadic => {
                    self.arguments.push(start..self.argument_tokens.len());
                    start = self.argument_tokens.len();
                    continue;
                }
                _ => _ = self.enabled_macro(&mut token),
            }
            self.argument_tokens.push(token);
        }
        let end = self.argument_tokens.len();
        if call.count > 0 || end > start || self.arguments.len() > call.first {
            self.arguments.push(start..end);
        }
        let given = self.arguments.len() - call.first;
        if call.variadic && given + 1 == call.count {
            self.arguments.push(end..end);
        } else if given != call.count {
            let (name_text, wanted) = (self.name_of(name), call.count - usize::from(call.variadic));
            self.error(name.span, format!("macro '{name_text}' takes {wanted} arguments, but was given {given}"));
            return false;
        }
        self.arguments.extend(std::iter::repeat_n(NOT_EXPANDED, call.count));
        self.use_tokens(end - first_token, name.span)
    }

    fn expand_argument(&mut self, call: Call, index: usize, span: Span) {
        let slot = call.first + call.count + index;
        if self.arguments[slot] != NOT_EXPANDED {
            return;
        }
        let written = self.arguments[call.first + index].clone();
        let has_macro = written.clone().any(|at| self.enabled_macro(&mut { self.argument_tokens[at] }).is_some());
        if !has_macro {
            self.arguments[slot] = written;
            return;
        }
        let start = self.argument_tokens.len();
        let read = |this: &mut Self| {
            loop {
                match this.next_expanded() {
                    token if token.kind == TokenKind::End => break,
                    token => this.argument_tokens.push(token),
                }
            }
        };
        self.in_isolation(span, |this| this.pending.extend(this.argument_tokens[written].iter().rev()), read);
        self.arguments[slot] = start..self.argument_tokens.len();
    }

    fn substitute(&mut self, id: MacroId, name: Token, call: Call) {
        let body = self.macros[id].body.clone();
        let mut size = body.len() + 1;
        for at in body.clone().take_while(|_| call.count > 0) {
            let slot = match self.macros.parts[at].role {
                Role::Literal => continue,
                Role::Verbatim(index) | Role::Quoted(index) => index as usize,
                role => {
                    let index = if let Role::Expanded(index) = role { index as usize } else { call.count - 1 };
                    self.expand_argument(call, index, name.span);
                    call.count + index
                }
            };
            size += self.arguments[call.first + slot].len();
        }
        if !self.use_tokens(size, name.span) {
            return;
        }
        let below = self.pending.len();
        self.push_body(body, call, name);
        if self.stopped {
            return self.pending.clear();
        }
        if let Some(first) = self.pending.get_mut(below) {
            first.flags = first.flags & !SPACE | name.flags & SPACE;
        }
        self.pending[below..].reverse();
        self.macros[id].disabled = true;
        self.active.push((id, below));
    }

    /// Appends the replacement to `pending`, first token first.
    fn push_body(&mut self, mut body: Range<usize>, call: Call, name: Token) {
        let expansion = self.sources.map.add_expansion(name.symbol, name.span);
        // Where the left operand of a `##` would start. An empty operand leaves the other as it is.
        let mut operand = self.pending.len();
        let mut inherits_paste = false;
        while let Some(at) = body.next().filter(|_| !self.stopped) {
            let Part { mut token, role, pasted } = self.macros.parts[at];
            let mut pasted = pasted | std::mem::take(&mut inherits_paste);
            token.span.expansion = expansion;
            let start = self.pending.len();
            match role {
                Role::Literal => self.pending.push(token),
                Role::Expanded(index) => self.push_argument(call.first + call.count + index as usize, token),
                Role::Verbatim(index) => {
                    self.push_argument(call.first + index as usize, token);
                    let is_variadic = call.variadic && index as usize + 1 == call.count;
                    // GNU's `, ## __VA_ARGS__` pastes nothing, and drops the comma before an empty list.
                    if pasted && is_variadic && operand < start && self.pending[start - 1].kind == TokenKind::Comma {
                        pasted = false;
                        if self.pending.len() == start {
                            self.pending.pop();
                        }
                    }
                }
                Role::Quoted(index) => {
                    let string = self.quote(self.arguments[call.first + index as usize].clone(), token);
                    self.pending.push(string);
                }
                Role::Optional(length) if self.arguments[call.first + 2 * call.count - 1].is_empty() => {
                    body.start += length as usize;
                }
                Role::Optional(length) => inherits_paste = pasted && length > 0,
            }
            if !pasted {
                operand = start;
            } else if operand < start && start < self.pending.len() {
                self.paste(start, token.span);
            }
        }
    }

    fn push_argument(&mut self, slot: usize, parameter: Token) {
        let start = self.pending.len();
        self.pending.extend_from_slice(&self.argument_tokens[self.arguments[slot].clone()]);
        if let Some(first) = self.pending.get_mut(start) {
            first.flags = first.flags & !SPACE | parameter.flags & SPACE;
        }
    }

    /// Joins `pending[right]` to the token before it.
    fn paste(&mut self, right: usize, span: Span) {
        let symbols = &mut self.sources.symbols;
        let left = self.pending[right - 1];
        let text = [left.spelling(symbols), self.pending[right].spelling(symbols)].concat();
        match single_token(&text, Token { span, ..left }, symbols) {
            Some(token) => {
                self.pending[right - 1] = token;
                self.pending.remove(right);
            }
            None => self.error(span, format!("pasting formed '{}', which is not a token", text.escape_ascii())),
        }
        self.use_bytes(text.len(), span);
    }

    fn quote(&mut self, argument: Range<usize>, like: Token) -> Token {
        let text = self.spell(&self.argument_tokens[argument], true);
        self.string(&text, like)
    }

    fn string(&mut self, text: &[u8], like: Token) -> Token {
        let text = if self.use_bytes(text.len(), like.span) { text } else { b"" };
        let spelling = [b"\"", text, b"\""].concat();
        Token { kind: TokenKind::String, symbol: self.sources.symbols.intern(spelling), ..like }
    }

    fn number(&mut self, value: u32, like: Token) -> Token {
        Token { kind: TokenKind::Number, symbol: self.sources.symbols.intern(value.to_string()), ..like }
    }

    /// The argument, if the macro takes one, is the tokens from `first_token` on.
    fn replace_dynamic(&mut self, dynamic: Dynamic, name: Token, first_token: usize) {
        let mut line = self.argument_tokens[first_token..].to_vec();
        line.push(end_token(name.span));
        let token = match dynamic {
            Dynamic::File => {
                let file = self.sources.map.locate(name.span).map_or("", |location| location.name);
                self.string(&escaped(file.as_bytes()).collect::<Vec<_>>(), name)
            }
            Dynamic::Line => self.number(self.sources.map.locate(name.span).map_or(0, |location| location.line), name),
            Dynamic::Counter => {
                self.counter += 1;
                self.number(self.counter - 1, name)
            }
            Dynamic::HasInclude => {
                let found = self.header_name(&line).is_some_and(|header| self.find_header(&header).is_some());
                self.number(found.into(), name)
            }
            Dynamic::HasAttribute => {
                self.number(predefined::has_attribute(self.sources.symbols.bytes(line[0].symbol)).into(), name)
            }
            Dynamic::HasOther => self.number(0, name),
            Dynamic::Pragma => match self.pragma_operator(&line) {
                Some(pragma) => pragma,
                None => return,
            },
        };
        self.pending.push(token);
    }
}
