//! Structs, unions and enums.

use clc_ir::Space;
use rustc_hash::FxHashMap;

use super::attribute::Attributes;
use super::scope::{Binding, Key};
use super::specifier::Specifiers;
use super::words::Keyword;
use super::{Parsed, Parser};
use crate::source::Span;
use crate::symbol::{Symbol, sym};
use crate::token::TokenKind;
use crate::types::{Field, Kind, MAX_OBJECT_SIZE, Num, Record, Type};

/// A field before it has an offset.
struct Member {
    name: Symbol,
    ty: Type,
    span: Span,
    align: u32,
    is_packed: bool,
}

impl Parser<'_> {
    /// `record-specifier: ("struct" | "union") attributes (identifier | identifier? "{" member* "}" attributes)`
    pub fn record_specifier(&mut self, is_union: bool, found: &mut Specifiers) -> Parsed<Type> {
        let mut attributes = Attributes::default();
        self.attributes(&mut attributes)?;
        let span = self.span();
        let tag = if self.is_at(TokenKind::LeftBrace) { sym::EMPTY } else { self.identifier()?.symbol };
        let has_body = self.is_at(TokenKind::LeftBrace);
        let earlier = match tag {
            sym::EMPTY => None,
            _ if has_body || self.is_at(TokenKind::Semicolon) => self.scopes.find_innermost(Key::Tag(tag)),
            _ => self.scopes.find(Key::Tag(tag)),
        };
        let ty = match earlier {
            Some(Binding::Type(ty)) if self.unit.types.record(ty).is_some_and(|record| record.is_union == is_union) => {
                ty
            }
            Some(_) => return self.fail(span, format!("'{}' is the tag of another kind of type", self.text(tag))),
            None => {
                let ty = self.unit.types.declare_record(tag, is_union);
                self.scopes.declare(Key::Tag(tag), Binding::Type(ty));
                ty
            }
        };
        found.spelling = Some((if is_union { "union " } else { "struct " }, tag));
        if self.eat(TokenKind::LeftBrace) {
            let mut members = Vec::new();
            while !self.eat(TokenKind::RightBrace) {
                self.member_declaration(&mut members)?;
            }
            self.attributes(&mut attributes)?;
            if self.unit.types.size(ty).is_some() {
                return self.fail(span, format!("redefinition of {}", self.show(ty)));
            }
            self.lay_out(
                ty,
                Record { tag, is_union, fields: Vec::new(), names: FxHashMap::default() },
                &members,
                &attributes,
            )?;
            self.check_type_limits(ty, span)?;
        }
        Ok(ty)
    }

    /// `member: specifiers (declarator ("," declarator)*)? ";"`
    fn member_declaration(&mut self, members: &mut Vec<Member>) -> Parsed<()> {
        if self.eat(TokenKind::Semicolon) {
            return Ok(());
        }
        if self.keyword() == Some(Keyword::StaticAssert) {
            return self.static_assertion();
        }
        let specifiers = self.specifiers()?;
        if specifiers.storage.is_some() {
            return self.fail(specifiers.span, "a field cannot have a storage class");
        }
        if self.eat(TokenKind::Semicolon) {
            if let Some(("struct " | "union ", sym::EMPTY)) = specifiers.spelling {
                let Specifiers { ty, span, attributes: Attributes { align, is_packed, .. }, .. } = specifiers;
                members.push(Member { name: sym::EMPTY, ty, span, align, is_packed });
            }
            return Ok(());
        }
        loop {
            let declarator = self.declarator(&specifiers)?;
            let (mut ty, span) = (declarator.ty, declarator.span);
            if self.is_at(TokenKind::Colon) {
                return self.fail(self.span(), "OpenCL C has no bit-fields");
            }
            let name = self.object_name(&declarator)?;
            if ty.space.take().is_some_and(|space| space != Space::Private) {
                return self.fail(span, "a field cannot have an address space");
            }
            if matches!(self.unit.types.kind(ty), Kind::Image(..) | Kind::Sampler | Kind::Event | Kind::Pipe(..)) {
                return self.fail(span, format!("a field cannot have type {}", self.show(ty)));
            }
            let Attributes { align, is_packed, .. } = declarator.attributes;
            members.push(Member { name, ty, span, align, is_packed });
            if !self.eat(TokenKind::Comma) {
                break;
            }
        }
        if self.is_at(TokenKind::RightBrace) {
            self.warn(self.span(), "expected ';' at the end of the fields");
            return Ok(());
        }
        self.expect(TokenKind::Semicolon)
    }

    fn lay_out(&mut self, ty: Type, mut record: Record, members: &[Member], attributes: &Attributes) -> Parsed<()> {
        let (mut end, mut record_align) = (0u64, attributes.align.max(1));
        for (index, member) in members.iter().enumerate() {
            let types = &self.unit.types;
            let is_flexible = index + 1 == members.len() && matches!(types.kind(member.ty), Kind::Array(_, None));
            let Some(size) = types.size(member.ty).or(is_flexible.then_some(0)) else {
                return self.fail(member.span, format!("the field has incomplete type {}", self.show(member.ty)));
            };
            let align =
                member.align.max(if member.is_packed || attributes.is_packed { 1 } else { types.align(member.ty) });
            let offset = if record.is_union { 0 } else { end.next_multiple_of(align.into()) };
            (end, record_align) = (end.max(offset + size).min(MAX_OBJECT_SIZE + 1), record_align.max(align));
            let inner = types.record(member.ty).filter(|_| member.name == sym::EMPTY);
            let mut names =
                inner.map_or_else(|| vec![member.name], |inner| inner.names.keys().copied().collect()).into_iter();
            if let Some(name) = names.find(|&name| record.names.insert(name, index as u32).is_some()) {
                return self.fail(member.span, format!("duplicate member '{}'", self.text(name)));
            }
            record.fields.push(Field { name: member.name, ty: member.ty, offset });
        }
        self.unit.types.define_record(ty, record, end.next_multiple_of(record_align.into()), record_align);
        Ok(())
    }

    /// `enum-specifier: "enum" (identifier | identifier? "{" (identifier ("=" constant)? ","?)+ "}")`
    pub fn enum_specifier(&mut self, found: &mut Specifiers) -> Parsed<Type> {
        let mut attributes = Attributes::default();
        self.attributes(&mut attributes)?;
        let span = self.span();
        let tag = if self.is_at(TokenKind::LeftBrace) { sym::EMPTY } else { self.identifier()?.symbol };
        found.spelling = Some(("enum ", tag));
        if !self.eat(TokenKind::LeftBrace) {
            return match self.scopes.find(Key::Tag(tag)) {
                Some(Binding::Type(ty)) if ty.is_integer() => Ok(ty),
                Some(_) => self.fail(span, format!("'{}' is the tag of another kind of type", self.text(tag))),
                None => Ok(Type::UINT),
            };
        }
        if tag != sym::EMPTY && self.scopes.find_innermost(Key::Tag(tag)).is_some() {
            return self.fail(span, format!("redefinition of '{}'", self.text(tag)));
        }
        let (mut next, mut low, mut high, mut wide) = (0, 0, 0, Vec::new());
        loop {
            let name = self.identifier()?;
            self.attributes(&mut Attributes::default())?;
            let value = if self.eat(TokenKind::Equal) { self.integer_constant()? } else { next };
            (next, low, high) = (value + 1, value.min(low), value.max(high));
            let num = [Num::Int, Num::UInt, Num::Long].into_iter().find(|&num| fits(num, value)).unwrap_or(Num::ULong);
            self.declare_once(name.symbol, name.span, enumerator(num, value))?;
            if num != Num::Int {
                wide.push((name.symbol, value));
            }
            if !self.eat(TokenKind::Comma) || self.is_at(TokenKind::RightBrace) {
                break;
            }
        }
        self.expect(TokenKind::RightBrace)?;
        self.attributes(&mut attributes)?;
        let sizes = [1, 2, 4, 8].into_iter().filter(|&size| size >= 4 || attributes.is_packed);
        let num = sizes
            .map(|size| Num::integer(size, low < 0))
            .find(|&num| fits(num, low) && fits(num, high))
            .unwrap_or(Num::Long);
        for (name, value) in wide {
            self.scopes.declare(Key::Name(name), enumerator(num, value));
        }
        self.scopes.declare(Key::Tag(tag), Binding::Type(Type::number(num, 1)));
        Ok(Type::number(num, 1))
    }
}

fn enumerator(num: Num, value: i128) -> Binding {
    Binding::Constant(Type::number(num, 1), num.scalar().truncate(value as u64))
}

pub fn fits(num: Num, value: i128) -> bool {
    let bits = num.size() * 8;
    if num.is_signed_integer() {
        (-1 << (bits - 1)..1 << (bits - 1)).contains(&value)
    } else {
        (0..1 << bits).contains(&value)
    }
}
