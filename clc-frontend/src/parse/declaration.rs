//! Declarations of variables and typedefs.

use clc_ir::{Linkage, Space};

use super::declarator::Declarator;
use super::scope::{Binding, Key};
use super::specifier::Specifiers;
use super::words::{Keyword, Storage};
use super::{Parsed, Parser};
use crate::ast::{ExprKind, List, Part, StmtId, StmtKind, Var, VarId};
use crate::lower::constant;
use crate::source::Span;
use crate::symbol::Symbol;
use crate::token::TokenKind;
use crate::types::{Kind, Type, space_name};

/// How far into a shared variable its initialiser may reach.
const MAX_INITIALIZED_BYTES: u64 = 1 << 28;

impl Parser<'_> {
    /// `external-declaration: function-definition | declaration | ";"`
    pub fn external_declaration(&mut self) -> Parsed<()> {
        if self.eat(TokenKind::Semicolon) { Ok(()) } else { self.declaration(&mut Vec::new()) }
    }

    /// `declaration: specifiers (declarator ("=" initializer)? ","?)* ";"`
    pub fn declaration(&mut self, statements: &mut Vec<StmtId>) -> Parsed<()> {
        if self.keyword() == Some(Keyword::StaticAssert) {
            return self.static_assertion();
        }
        let specifiers = self.specifiers()?;
        if self.eat(TokenKind::Semicolon) {
            return Ok(());
        }
        loop {
            let mut declarator = self.declarator(&specifiers)?;
            if specifiers.storage == Some(Storage::Typedef) {
                self.typedef(&declarator)?;
            } else if let Some(params) = declarator.params.take() {
                let func = self.declare_function(&specifiers, &declarator, &params)?;
                if self.is_at(TokenKind::LeftBrace) && self.function.is_none() {
                    return self.define_function(func, &declarator, &params);
                }
            } else {
                let var = self.variable(&specifiers, &declarator)?;
                if self.unit.vars[var].is_automatic() {
                    statements.push(self.stmt(StmtKind::Declare(var), declarator.span, false));
                }
            }
            if !self.eat(TokenKind::Comma) {
                return self.expect(TokenKind::Semicolon);
            }
        }
    }

    /// `static-assertion: "_Static_assert" "(" constant ("," string)? ")" ";"`
    pub fn static_assertion(&mut self) -> Parsed<()> {
        let span = self.next().span;
        self.expect(TokenKind::LeftParen)?;
        let holds = self.integer_constant()? != 0;
        let message = if self.eat(TokenKind::Comma) { self.string_bytes()? } else { Vec::new() };
        self.expect(TokenKind::RightParen)?;
        if !holds {
            self.error(span, format!("static assertion failed: {}", String::from_utf8_lossy(&message)));
        }
        self.expect(TokenKind::Semicolon)
    }

    pub fn declare_once(&mut self, name: Symbol, span: Span, binding: Binding) -> Parsed<()> {
        if let Some(earlier) = self.scopes.find_innermost(Key::Name(name)) {
            return self.conflict(span, format!("redefinition of '{}'", self.text(name)), earlier);
        }
        self.scopes.declare(Key::Name(name), binding);
        Ok(())
    }

    #[cold]
    pub fn conflict<T>(&mut self, span: Span, message: String, earlier: Binding) -> Parsed<T> {
        let failure = self.fail(span, message);
        match earlier {
            _ if self.is_stopped => {}
            Binding::Var(var) => self.diagnostics.note(self.unit.vars[var].span, "it was declared here"),
            Binding::Function(func) => self.diagnostics.note(self.unit.funcs[func].span, "it was declared here"),
            _ => {}
        }
        failure
    }

    fn typedef(&mut self, declarator: &Declarator) -> Parsed<()> {
        let name = self.object_name(declarator)?;
        let ty = match declarator.attributes.align {
            0 => declarator.ty,
            align => declarator.ty.aligned(align),
        };
        match self.scopes.find_innermost(Key::Name(name)) {
            Some(Binding::Type(earlier)) if earlier.is(ty) => Ok(()),
            _ => self.declare_once(name, declarator.span, Binding::Type(ty)),
        }
    }

    fn variable(&mut self, specifiers: &Specifiers, declarator: &Declarator) -> Parsed<VarId> {
        let (name, span) = (self.object_name(declarator)?, declarator.span);
        if specifiers.is_kernel {
            return self.fail(span, "only a function can be a kernel");
        }
        let is_extern = specifiers.storage == Some(Storage::Extern);
        let ty = declarator.ty.in_space(self.variable_space(specifiers.storage, declarator.ty, span)?);
        let has_initializer = self.eat(TokenKind::Equal);
        let mut var = Var::new(name, ty, self.unit.types.align(ty).max(declarator.attributes.align), span);
        var.is_defined = has_initializer || !is_extern;
        let id = if (self.function.is_none() || is_extern) && !self.in_builtin() {
            let is_internal = specifiers.storage == Some(Storage::Static) || ty.is(Type::SAMPLER);
            var.linkage = if is_internal { Linkage::Internal } else { Linkage::External };
            self.linked_variable(var, has_initializer)?
        } else {
            let id = self.unit.vars.push(var);
            self.declare_once(name, span, Binding::Var(id))?;
            id
        };
        if has_initializer {
            self.initialize(id)?;
        } else if ty.space == Some(Space::Constant) && !is_extern {
            return self.fail(span, "a variable in the constant address space must be initialized");
        }
        let ty = self.unit.vars[id].ty;
        let may_wait = is_extern || (self.function.is_none() && self.unit.types.element(ty).is_some());
        if self.unit.types.size(ty).is_none() && !may_wait {
            return self.fail(span, format!("the variable has incomplete type {}", self.show(ty)));
        }
        Ok(id)
    }

    fn variable_space(&mut self, storage: Option<Storage>, ty: Type, span: Span) -> Parsed<Space> {
        let is_shared = self.function.is_none() || matches!(storage, Some(Storage::Static | Storage::Extern));
        let problem = match (self.unit.types.kind(ty), ty.space, is_shared) {
            (Kind::Image(..) | Kind::Pipe(..), ..) => format!("only a parameter can have type {}", self.show(ty)),
            (Kind::Sampler, Some(Space::Global | Space::Local), _) => "a sampler cannot be global or local".into(),
            (Kind::Sampler, _, true) if ty.is_read_only() => return Ok(Space::Constant),
            (Kind::Sampler, _, true) => "a sampler outside a function must be const or constant".into(),
            (Kind::Event, _, true) | (Kind::Event, Some(Space::Local | Space::Constant), _) => {
                "an event must be private".into()
            }
            (_, Some(Space::Constant), _) => return Ok(Space::Constant),
            (_, Some(Space::Local), true) if self.options.is_generated => return Ok(Space::Local),
            (_, None | Some(Space::Global), true) if self.dialect.has_global_variables => return Ok(Space::Global),
            (_, _, true) if self.dialect.has_global_variables => {
                "a program-scope or static variable must be global or constant".into()
            }
            (_, _, true) => "a program-scope or static variable must be in the constant address space".into(),
            (_, None | Some(Space::Private), false) => return Ok(Space::Private),
            (_, Some(Space::Local), false) if self.may_declare_local() => return Ok(Space::Local),
            (_, Some(Space::Local), false) => {
                "a local variable can be declared only in the outermost scope of a kernel".into()
            }
            (_, Some(space), false) => format!("an automatic variable cannot be {}", space_name(space)),
        };
        self.fail(span, problem)
    }

    /// Declares a variable that may have been declared before.
    fn linked_variable(&mut self, var: Var, has_initializer: bool) -> Parsed<VarId> {
        let (name, span) = (var.name, var.span);
        let id = match self.scopes.find_innermost(Key::Name(name)).or(self.linked.get(&name).copied()) {
            None => self.unit.vars.push(var),
            Some(Binding::Var(id)) if !(has_initializer && self.unit.vars[id].initializer.is_some()) => {
                let (types, earlier) = (&self.unit.types, &mut self.unit.vars[id]);
                let ty = match (types.kind(earlier.ty), types.kind(var.ty)) {
                    (Kind::Array(a, None), Kind::Array(b, _)) if a.is(b) => Some(var.ty),
                    (Kind::Array(a, _), Kind::Array(b, None)) if a.is(b) => Some(earlier.ty),
                    _ => earlier.ty.is(var.ty).then_some(var.ty),
                };
                let Some(ty) = ty.filter(|_| earlier.ty.space == var.ty.space) else {
                    return self.conflict(
                        span,
                        format!("conflicting types for '{}'", self.text(name)),
                        Binding::Var(id),
                    );
                };
                (earlier.ty, earlier.align) = (ty, earlier.align.max(var.align));
                earlier.is_defined |= var.is_defined;
                id
            }
            Some(earlier) => return self.conflict(span, format!("redefinition of '{}'", self.text(name)), earlier),
        };
        self.linked.insert(name, Binding::Var(id));
        self.scopes.declare(Key::Name(name), Binding::Var(id));
        Ok(id)
    }

    /// An array that is defined with no length has one element.
    pub fn complete_tentative_arrays(&mut self) {
        for binding in self.linked.values() {
            if let &Binding::Var(id) = binding
                && let var @ Var { is_defined: true, .. } = &mut self.unit.vars[id]
                && let Kind::Array(element, None) = self.unit.types.kind(var.ty)
            {
                var.ty = self.unit.types.array_of(element.within(var.ty), Some(1));
            }
        }
    }

    /// Reads the initialiser of a variable or a compound literal.
    pub fn initialize(&mut self, id: VarId) -> Parsed<()> {
        let Var { ty, span, .. } = self.unit.vars[id];
        if ty.space == Some(Space::Local) {
            return self.fail(span, "a local variable cannot be initialized");
        }
        let mut parts = smallvec::SmallVec::new();
        let ty = self.initializer(ty, &mut parts)?;
        let var = &mut self.unit.vars[id];
        (var.ty, var.initializer) = (ty, Some(List::append(&mut self.unit.parts, &parts)));
        let is_constant = parts.iter().all(|part| self.unit.exprs[part.value].cost == 0);
        if !var.is_automatic() {
            if parts.iter().any(|part| part.offset > MAX_INITIALIZED_BYTES) {
                return self.fail(
                    span,
                    format!("the initializer reaches past {MAX_INITIALIZED_BYTES} bytes, which is the limit"),
                );
            }
            if !is_constant && let Err(span) = constant::data(&self.unit, &self.sources.symbols, id) {
                return self.fail(span, "initializer element is not a compile-time constant");
            }
        }
        if let [Part { value, .. }] = parts[..]
            && is_constant
            && ty.is_read_only()
            && !ty.has(Type::VOLATILE)
            && (ty.num().is_some() || ty.is(Type::SAMPLER))
            && let Some(lanes) = constant::evaluate(&self.unit, &self.sources.symbols, value)
        {
            let scalar = ty.num().map_or(ty.bare(), |num| Type::number(num, 1));
            let lanes: Vec<_> =
                lanes.into_iter().map(|bits| self.leaf(ExprKind::Const(bits), scalar, span, 0)).collect();
            self.unit.vars[id].value = Some(if let [only] = lanes[..] {
                only
            } else {
                self.list_node(ExprKind::Vector, &lanes, ty.bare(), span, 0)?
            });
        }
        Ok(())
    }
}
