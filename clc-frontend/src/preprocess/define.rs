//! Macro definitions.

use std::ops::{Index, IndexMut, Range};

use rustc_hash::FxHashMap;

use super::Preprocessor;
use super::lexer::{SPACE, line_tokens};
use super::predefined::{self, Dynamic, Predefined};
use crate::source::Span;
use crate::symbol::{Symbol, sym};
use crate::token::{Token, TokenKind};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct MacroId(u32);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Object,
    /// `parameters` counts the variadic one.
    Function {
        parameters: usize,
        variadic: bool,
    },
    Dynamic(Dynamic),
}

pub struct Macro {
    pub form: Form,
    /// A range of `Macros::parts`.
    pub body: Range<usize>,
    pub disabled: bool,
    defined_at: Span,
}

/// One element of a macro's body.
#[derive(Clone, Copy)]
pub struct Part {
    pub token: Token,
    pub role: Role,
    /// Whether `##` came before it.
    pub pasted: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Literal,
    /// The argument with this index, after its own expansion.
    Expanded(u32),
    /// An operand of `##`.
    Verbatim(u32),
    /// An operand of `#`.
    Quoted(u32),
    /// `__VA_OPT__`, which governs this many of the parts that follow.
    Optional(u32),
}

/// `Unknown` until a name is first met, so that a predefined macro costs nothing unless it is used.
#[derive(Clone, Copy)]
enum Binding {
    Unknown,
    Undefined,
    Defined(MacroId),
}

#[derive(Default)]
pub struct Macros {
    /// Never shrinks, since a macro can be redefined in the middle of its own arguments.
    definitions: Vec<Macro>,
    pub parts: Vec<Part>,
    bindings: Vec<Binding>,
    /// What `#pragma push_macro` saved.
    pub saved: FxHashMap<Symbol, Vec<Option<MacroId>>>,
}

impl Index<MacroId> for Macros {
    type Output = Macro;

    fn index(&self, id: MacroId) -> &Macro {
        &self.definitions[id.0 as usize]
    }
}

impl IndexMut<MacroId> for Macros {
    fn index_mut(&mut self, id: MacroId) -> &mut Macro {
        &mut self.definitions[id.0 as usize]
    }
}

impl Macros {
    pub fn bind(&mut self, name: Symbol, id: Option<MacroId>) {
        if self.bindings.len() <= name.index() {
            self.bindings.resize(name.index() + 64, Binding::Unknown);
        }
        self.bindings[name.index()] = id.map_or(Binding::Undefined, Binding::Defined);
    }

    fn add(&mut self, form: Form, body: Range<usize>, defined_at: Span) -> MacroId {
        self.definitions.push(Macro { form, body, disabled: false, defined_at });
        MacroId(self.definitions.len() as u32 - 1)
    }

    fn are_identical(&self, a: MacroId, b: MacroId) -> bool {
        let parts = |id: MacroId| {
            self.parts[self[id].body.clone()].iter().map(|part| {
                let spelling = (part.role == Role::Literal).then_some((part.token.kind, part.token.symbol));
                (part.role, part.pasted, spelling)
            })
        };
        self[a].form == self[b].form && parts(a).eq(parts(b))
    }
}

type Fault = (Span, &'static str);
type Parameters = FxHashMap<Symbol, u32>;

impl Preprocessor<'_> {
    #[inline]
    pub(super) fn macro_named(&mut self, name: Symbol) -> Option<MacroId> {
        match self.macros.bindings.get(name.index()) {
            Some(Binding::Undefined) => None,
            Some(&Binding::Defined(id)) => Some(id),
            _ => self.bind_predefined(name),
        }
    }

    #[inline(never)]
    fn bind_predefined(&mut self, name: Symbol) -> Option<MacroId> {
        let id = predefined::find(self.sources.symbols.bytes(name), &self.input).and_then(|found| match found {
            Predefined::Dynamic(dynamic) => Some(self.macros.add(Form::Dynamic(dynamic), 0..0, Span::default())),
            Predefined::Text(text) => {
                let line = line_tokens(text.as_bytes(), Span::default(), &mut self.sources.symbols);
                self.parse_definition(&line, Span::default()).ok()
            }
        });
        self.macros.bind(name, id);
        id
    }

    /// `line` is what follows the name, up to and with `End`.
    pub(super) fn define(&mut self, name: Token, line: &[Token]) {
        let id = match self.parse_definition(line, name.span) {
            Ok(id) => id,
            Err((span, message)) => return self.error(span, message),
        };
        if let Some(old) = self.macro_named(name.symbol).filter(|&old| !self.macros.are_identical(old, id)) {
            // Programs commonly bring their own M_PI, and clang is silent about that too.
            if self.macros[old].defined_at != Span::default() {
                self.diagnostics.warning(name.span, format!("'{}' macro redefined", self.name_of(name)));
                self.diagnostics.note(self.macros[old].defined_at, "previous definition is here");
            }
        }
        self.macros.bind(name.symbol, Some(id));
    }

    fn parse_definition(&mut self, line: &[Token], at: Span) -> Result<MacroId, Fault> {
        let mut parameters = Parameters::default();
        let (form, body) = if line[0].kind == TokenKind::LeftParen && line[0].flags & SPACE == 0 {
            parse_parameters(&line[1..], &mut parameters)?
        } else {
            (Form::Object, line)
        };
        let start = self.macros.parts.len();
        parse_body(body, form, &parameters, &mut self.macros.parts)?;
        Ok(self.macros.add(form, start..self.macros.parts.len(), at))
    }
}

/// `( [name {, name} [...]] [, ...] )`, from after the parenthesis. Returns the rest of the line too.
fn parse_parameters<'a>(mut line: &'a [Token], parameters: &mut Parameters) -> Result<(Form, &'a [Token]), Fault> {
    use TokenKind::*;
    if line[0].kind == RightParen {
        return Ok((Form::Function { parameters: 0, variadic: false }, &line[1..]));
    }
    loop {
        let (name, variadic, length) = match line[0].kind {
            Ellipsis => (sym::VA_ARGS, true, 1),
            Identifier if line[1].kind == Ellipsis => (line[0].symbol, true, 2),
            Identifier => (line[0].symbol, false, 1),
            _ => return Err((line[0].span, "expected a macro parameter name")),
        };
        if parameters.insert(name, parameters.len() as u32).is_some() {
            return Err((line[0].span, "duplicate macro parameter name"));
        }
        match line[length].kind {
            RightParen => return Ok((Form::Function { parameters: parameters.len(), variadic }, &line[length + 1..])),
            Comma if !variadic => line = &line[length + 1..],
            _ => return Err((line[length].span, "expected ')' after the macro's parameters")),
        }
    }
}

fn parse_body(line: &[Token], form: Form, parameters: &Parameters, parts: &mut Vec<Part>) -> Result<(), Fault> {
    use TokenKind::*;
    let parameter = |token: Token| parameters.get(&token.symbol).copied().filter(|_| token.kind == Identifier);
    let is_variadic = matches!(form, Form::Function { variadic: true, .. });
    let mut pasted = false;
    // The part of the open `__VA_OPT__`, and the parentheses open inside it.
    let mut optional: Option<(usize, usize)> = None;
    let mut at = 0;
    while line[at].kind != End {
        let (token, next) = (line[at], line[at + 1]);
        at += 1;
        let role = match (token.kind, &mut optional) {
            (HashHash, _) if at == 1 || next.kind == End => {
                return Err((token.span, "'##' cannot be at either end of a macro"));
            }
            (HashHash, _) => {
                pasted = true;
                continue;
            }
            (Hash, _) if form != Form::Object => {
                at += 1;
                Role::Quoted(parameter(next).ok_or((token.span, "'#' is not followed by a macro parameter"))?)
            }
            (Identifier, None) if token.symbol == sym::VA_OPT && is_variadic && next.kind == LeftParen => {
                at += 1;
                optional = Some((parts.len(), 0));
                Role::Optional(0)
            }
            (RightParen, &mut Some((start, 0))) => {
                parts[start].role = Role::Optional((parts.len() - start - 1) as u32);
                optional = None;
                continue;
            }
            (LeftParen | RightParen, Some((_, depth))) => {
                *depth = if token.kind == LeftParen { *depth + 1 } else { *depth - 1 };
                Role::Literal
            }
            _ => match parameter(token) {
                Some(index) if pasted || next.kind == HashHash => Role::Verbatim(index),
                Some(index) => Role::Expanded(index),
                None => Role::Literal,
            },
        };
        parts.push(Part { token, role, pasted: std::mem::take(&mut pasted) });
    }
    optional.map_or(Ok(()), |(start, _)| Err((parts[start].token.span, "missing ')' after __VA_OPT__")))
}
