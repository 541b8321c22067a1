//! Declarations and definitions of functions, and the rules for kernels.

use clc_ir::{KernelParam, Linkage, ParamKind, Space};

use super::declarator::{Declarator, Param, Params};
use super::scope::{Binding, Key};
use super::specifier::Specifiers;
use super::words::Storage;
use super::{Parsed, Parser};
use crate::ast::{Body, Func, FuncId, Var};
use crate::symbol::sym;
use crate::token::TokenKind;
use crate::types::{Kind, Num, Type, image_name};

impl Parser<'_> {
    pub fn declare_function(
        &mut self,
        specifiers: &Specifiers,
        declarator: &Declarator,
        params: &Params,
    ) -> Parsed<FuncId> {
        let &Declarator { name, span, ty: result, .. } = declarator;
        let is_static = specifiers.storage == Some(Storage::Static);
        if name == sym::EMPTY {
            return self.fail(span, "expected the function's name");
        } else if self.unit.types.element(result).is_some() {
            return self.fail(span, "a function cannot return an array");
        } else if result.space.is_some_and(|space| space != Space::Private) {
            return self.fail(span, "a function's result cannot have an address space");
        } else if specifiers.is_kernel && !result.is(Type::VOID) {
            return self.fail(span, "a kernel must return 'void'");
        } else if specifiers.is_kernel && (is_static || declarator.attributes.is_overloadable) {
            return self.fail(span, "a kernel cannot be static or overloadable");
        } else if self.sources.symbols.bytes(name) == b"main" {
            return self.fail(span, "a function cannot be called 'main'");
        }
        let mut func = Func {
            name,
            span,
            result: result.bare(),
            params: params.list.iter().map(|param| self.unit.vars[param.var].ty.bare()).collect(),
            lacks_prototype: params.is_unspecified,
            linkage: match (is_static, specifiers.is_inline && !specifiers.is_kernel) {
                (true, _) => Linkage::Internal,
                (_, true) => Linkage::Shared,
                _ => Linkage::External,
            },
            is_kernel: specifiers.is_kernel,
            is_builtin: false,
            is_overloadable: declarator.attributes.is_overloadable,
            previous_overload: None,
            body: None,
        };
        func.previous_overload = match self.scopes.find_innermost(Key::Name(name)).or(self.linked.get(&name).copied()) {
            Some(Binding::Function(latest)) => Some(latest),
            Some(earlier) => {
                return self.conflict(span, format!("redefinition of '{}' as a function", self.text(name)), earlier);
            }
            None => None,
        };
        let (id, latest) = match (self.redeclared(&func)?, func.previous_overload) {
            (Some(id), Some(latest)) => (id, latest),
            _ => {
                let id = self.unit.funcs.push(func);
                (id, id)
            }
        };
        self.linked.insert(name, Binding::Function(latest));
        self.scopes.declare(Key::Name(name), Binding::Function(latest));
        if !declarator.attributes.reported.is_empty() {
            let info = self.kernel_attributes.entry(id).or_default();
            info.required_local_size = declarator.attributes.required_local_size.or(info.required_local_size);
            for attribute in &declarator.attributes.reported {
                if !info.attributes.contains(attribute) {
                    info.attributes = format!("{} {attribute}", info.attributes).trim_start().into();
                }
            }
        }
        Ok(id)
    }

    pub fn overloads(&self, latest: Option<FuncId>) -> impl Iterator<Item = FuncId> {
        std::iter::successors(latest, |&id| self.unit.funcs[id].previous_overload)
    }

    /// The earlier declaration that `func` repeats, brought up to date.
    fn redeclared(&mut self, func: &Func) -> Parsed<Option<FuncId>> {
        let is_same = |id: &FuncId| {
            let earlier = &self.unit.funcs[*id];
            earlier.params == func.params || !(earlier.is_overloadable || func.is_overloadable)
        };
        let Some(id) = self.overloads(func.previous_overload).find(is_same) else { return Ok(None) };
        let is_definition = self.is_at(TokenKind::LeftBrace);
        let earlier = &mut self.unit.funcs[id];
        if earlier.lacks_prototype && earlier.body.is_none() {
            (earlier.params, earlier.lacks_prototype) = (func.params.clone(), func.lacks_prototype);
        }
        if earlier.result != func.result || (earlier.params != func.params && (is_definition || !func.lacks_prototype))
        {
            return self.conflict(
                func.span,
                format!("conflicting types for '{}'", self.text(func.name)),
                Binding::Function(id),
            );
        }
        earlier.is_kernel |= func.is_kernel;
        if earlier.linkage != Linkage::Internal && func.linkage != Linkage::External {
            earlier.linkage = func.linkage;
        }
        Ok(Some(id))
    }

    pub fn define_function(&mut self, id: FuncId, declarator: &Declarator, params: &Params) -> Parsed<()> {
        self.unit.funcs[id].lacks_prototype = false;
        let (span, func) = (declarator.span, &self.unit.funcs[id]);
        if func.body.is_some() {
            return self.conflict(span, format!("redefinition of '{}'", self.text(func.name)), Binding::Function(id));
        }
        let vars: Vec<_> = params.list.iter().map(|param| param.var).collect();
        let is_incomplete = |ty: &Type| !ty.is(Type::VOID) && self.unit.types.size(*ty).is_none();
        let incomplete = func.params.iter().copied().chain([func.result]).find(is_incomplete);
        if let Some(ty) = incomplete {
            return self.fail(span, format!("the function takes or returns incomplete type {}", self.show(ty)));
        }
        if func.is_kernel {
            let mut info = self.kernel_attributes.remove(&id).unwrap_or_default();
            info.params = params.list.iter().filter_map(|param| self.kernel_param(param).ok()).collect();
            self.unit.kernels.push((id, info));
        } else if !declarator.attributes.reported.is_empty() {
            self.error(span, "only a kernel can have these attributes");
        }
        let block = self.scoped(|parser| {
            for &var in &vars {
                parser.scopes.declare(Key::Name(parser.unit.vars[var].name), Binding::Var(var));
            }
            parser.function_body(id)
        })?;
        self.unit.funcs[id].body = Some(Body { params: vars, block });
        Ok(())
    }

    fn kernel_param(&mut self, param: &Param) -> Parsed<KernelParam> {
        let (&Var { name, ty, span, .. }, types) = (&self.unit.vars[param.var], &self.unit.types);
        let size = u32::try_from(types.size(ty).unwrap_or(0)).unwrap_or(u32::MAX);
        let kind = match types.kind(ty) {
            Kind::Pointer(to) => match to.space {
                Some(Space::Local) => ParamKind::Local,
                Some(space @ (Space::Global | Space::Constant)) => ParamKind::Buffer(space),
                _ => {
                    return self.fail(
                        span,
                        "a kernel's pointer parameter must point to __global, __constant or __local memory",
                    );
                }
            },
            Kind::Number(num, 1) if num != Num::Bool && !ty.has(Type::ADDRESS_SIZED) => ParamKind::Scalar { size },
            Kind::Number(_, 2..) | Kind::Record(_) => ParamKind::Bytes { size },
            Kind::Image(kind, access) => ParamKind::Image(kind, access),
            Kind::Sampler => ParamKind::Sampler,
            Kind::Pipe(_, access) => ParamKind::Pipe(access),
            _ => {
                return self
                    .fail(span, format!("a kernel's parameter cannot have type '{}'", self.spelled_type(param, ty)));
            }
        };
        let pointee = types.pointee(ty);
        let qualified = pointee.unwrap_or(Type::VOID);
        Ok(KernelParam {
            name: self.text(name),
            type_name: self.spelled_type(param, ty),
            kind,
            is_const: qualified.is_read_only(),
            is_volatile: qualified.has(Type::VOLATILE),
            is_restrict: pointee.is_some() && ty.has(Type::RESTRICT),
        })
    }

    /// A parameter's type as it was written, without qualifiers.
    fn spelled_type(&self, param: &Param, ty: Type) -> String {
        let types = &self.unit.types;
        let base = if let Kind::Pipe(packet, _) = types.kind(param.base) { packet } else { param.base };
        match (types.kind(ty), param.spelling) {
            (Kind::Image(kind, _), _) => image_name(kind).into(),
            (_, Some((keyword, name))) if ty.is(base) && name != sym::EMPTY => format!("{keyword}{}", self.text(name)),
            (Kind::Pointer(to), _) => self.spelled_type(param, to) + "*",
            (Kind::Pipe(packet, _), _) => self.spelled_type(param, packet),
            _ => types.name(ty.bare(), &self.sources.symbols),
        }
    }
}
