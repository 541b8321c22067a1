//! The types of operators' operands and results.

use super::{Parsed, Parser};
use crate::ast::{Arithmetic, Comparison, ExprId, ExprKind, UNSAFE};
use crate::source::Span;
use crate::token::{Token, TokenKind};
use crate::types::{Num, Type};

/// What a division counts for, in deciding whether to evaluate an operand early.
const DIVISION_COST: u8 = 10;

/// The type of a comparison of these.
pub fn truth_type(operands: Type) -> Type {
    match operands.num() {
        Some(num) if operands.is_vector() => Type::number(Num::integer(num.size(), true), operands.lanes()),
        _ => Type::INT,
    }
}

fn promoted(ty: Type) -> Type {
    ty.scalar_num().map_or(ty.bare(), |num| Type::number(num.promoted(), 1))
}

impl Parser<'_> {
    #[cold]
    pub fn invalid_operands<T>(&mut self, left: ExprId, right: ExprId, span: Span) -> Parsed<T> {
        self.fail(span, format!("invalid operands: {} and {}", self.show(self.ty(left)), self.show(self.ty(right))))
    }

    pub fn prefix_operation(&mut self, operator: Token, operand: ExprId) -> Parsed<ExprId> {
        let span = operator.span;
        match operator.kind {
            TokenKind::Amp => return self.address_of(operand, span),
            TokenKind::Star => return self.dereference(operand, span),
            TokenKind::PlusPlus | TokenKind::MinusMinus => return self.step(operand, operator.kind, false, span),
            TokenKind::Bang => {
                let operand = if self.ty(operand).is_vector() { operand } else { self.scalar_condition(operand)? };
                return self.node(ExprKind::Not(operand), &[operand], truth_type(self.ty(operand)), span, 1);
            }
            _ => {}
        }
        let ty = promoted(self.ty(operand));
        if ty.num().is_none_or(|num| num.is_float() && operator.kind == TokenKind::Tilde) {
            return self.fail(span, format!("invalid operand: {}", self.show(ty)));
        }
        let operand = self.cast_to(operand, ty)?;
        let kind = match operator.kind {
            TokenKind::Minus => ExprKind::Negate(operand),
            TokenKind::Tilde => ExprKind::Complement(operand),
            _ => ExprKind::Cast(operand),
        };
        self.node(kind, &[operand], ty, span, 1)
    }

    /// The usual arithmetic conversions.
    pub fn common_type(&mut self, left: ExprId, right: ExprId, span: Span) -> Parsed<Type> {
        let (a, b) = (self.ty(left), self.ty(right));
        let (Some(a_num), Some(b_num)) = (a.num(), b.num()) else { return self.invalid_operands(left, right, span) };
        let (vector, component, scalar, scalar_num) = match (a.is_vector(), b.is_vector()) {
            (false, false) => return Ok(Type::number(a_num.max(b_num).promoted(), 1)),
            (true, true) if a.is(b) => return Ok(a.bare()),
            (true, true) => {
                return self.fail(
                    span,
                    format!(
                        "the vector types {} and {} differ, and need a convert_ function",
                        self.show(a),
                        self.show(b)
                    ),
                );
            }
            (true, false) => (a, a_num, right, b_num),
            (false, true) => (b, b_num, left, a_num),
        };
        let is_wider = scalar_num.is_float() == component.is_float() && scalar_num.size() > component.size();
        if (scalar_num.is_float() && !component.is_float())
            || (is_wider && self.unit.exprs[scalar].cost > 0 && !self.in_builtin())
        {
            let scalar = self.show(self.ty(scalar));
            return self.fail(
                span,
                format!("the scalar operand {scalar} has a greater rank than the components of {}", self.show(vector)),
            );
        }
        Ok(vector.bare())
    }

    /// A `bool` that meets a vector in an operator counts as 1, though a cast makes it -1.
    fn operand_as(&mut self, expr: ExprId, ty: Type) -> Parsed<ExprId> {
        let expr = if ty.is_vector() && self.ty(expr).is(Type::BOOL) { self.cast_to(expr, Type::INT)? } else { expr };
        self.cast_to(expr, ty)
    }

    pub fn binary_operation(&mut self, operator: TokenKind, left: ExprId, right: ExprId, span: Span) -> Parsed<ExprId> {
        use TokenKind::*;
        let (left, right) = (self.rvalue(left)?, self.rvalue(right)?);
        let op = match operator {
            Plus => Arithmetic::Add,
            Minus => Arithmetic::Sub,
            Star => Arithmetic::Mul,
            Slash => Arithmetic::Div,
            Percent => Arithmetic::Rem,
            Amp => Arithmetic::And,
            Pipe => Arithmetic::Or,
            Caret => Arithmetic::Xor,
            Shl => Arithmetic::Shl,
            Shr => Arithmetic::Shr,
            AmpAmp | PipePipe => return self.logical(operator == AmpAmp, left, right, span),
            EqualEqual => return self.comparison(Comparison::Equal, left, right, span),
            BangEqual => return self.comparison(Comparison::NotEqual, left, right, span),
            Less => return self.comparison(Comparison::Less, left, right, span),
            LessEqual => return self.comparison(Comparison::LessEqual, left, right, span),
            Greater => return self.comparison(Comparison::Greater, left, right, span),
            _ => return self.comparison(Comparison::GreaterEqual, left, right, span),
        };
        let (a, b) = (self.ty(left), self.ty(right));
        let (Some(a_num), Some(b_num)) = (a.num(), b.num()) else {
            return self.pointer_arithmetic(op, left, right, span);
        };
        let takes_floats = matches!(operator, Plus | Minus | Star | Slash);
        let is_shift = matches!(operator, Shl | Shr);
        if (!takes_floats && (a_num.is_float() || b_num.is_float()))
            || (is_shift && b.is_vector() && a.lanes() != b.lanes())
        {
            return self.invalid_operands(left, right, span);
        }
        let ty = if is_shift { promoted(a) } else { self.common_type(left, right, span)? };
        let (left, right) = (self.operand_as(left, ty)?, self.operand_as(right, ty)?);
        let contract =
            self.contracts && matches!(operator, Plus | Minus) && matches!(ty.num(), Some(Num::Float | Num::Double));
        let cost = if matches!(operator, Slash | Percent) { DIVISION_COST } else { 1 };
        self.node(ExprKind::Arithmetic { op, left, right, contract }, &[left, right], ty, span, cost)
    }

    fn pointer_arithmetic(&mut self, op: Arithmetic, left: ExprId, right: ExprId, span: Span) -> Parsed<ExprId> {
        let (a, b) = (self.ty(left), self.ty(right));
        match (op, self.unit.types.pointee(a), self.unit.types.pointee(b)) {
            (Arithmetic::Add, Some(_), _) if b.is_integer() => self.offset(left, right, 1, span),
            (Arithmetic::Add, _, Some(_)) if a.is_integer() => self.offset(right, left, 1, span),
            (Arithmetic::Sub, Some(_), _) if b.is_integer() => self.offset(left, right, -1, span),
            (Arithmetic::Sub, Some(a), Some(b)) if a.is(b) => {
                self.common_pointer(left, right, span)?;
                let size = self.stride(a, span)?.max(1);
                self.node(ExprKind::Distance(left, right, size), &[left, right], Type::LONG, span, 2)
            }
            _ => self.invalid_operands(left, right, span),
        }
    }

    fn stride(&mut self, pointee: Type, span: Span) -> Parsed<u64> {
        match self.unit.types.size(pointee) {
            Some(size) => Ok(size),
            None if pointee.is(Type::VOID) => Ok(1),
            None => self.fail(span, format!("arithmetic on a pointer to incomplete type {}", self.show(pointee))),
        }
    }

    pub fn offset(&mut self, pointer: ExprId, index: ExprId, sign: i64, span: Span) -> Parsed<ExprId> {
        let ty = self.ty(pointer).bare();
        let stride = self.stride(self.unit.types.pointee(ty).unwrap_or(Type::VOID), span)?;
        let index = self.cast_to(index, Type::LONG)?;
        self.node(ExprKind::Offset(pointer, index, sign * stride as i64), &[pointer, index], ty, span, 1)
    }

    fn has_pointer(&self, left: ExprId, right: ExprId) -> bool {
        [left, right].into_iter().any(|operand| self.unit.types.pointee(self.ty(operand)).is_some())
    }

    fn comparison(&mut self, comparison: Comparison, left: ExprId, right: ExprId, span: Span) -> Parsed<ExprId> {
        let ty = if self.has_pointer(left, right) {
            self.common_pointer(left, right, span)?
        } else {
            self.common_type(left, right, span)?
        };
        let (left, right) = (self.operand_as(left, ty)?, self.operand_as(right, ty)?);
        self.node(ExprKind::Compare(comparison, left, right), &[left, right], truth_type(ty), span, 1)
    }

    fn logical(&mut self, is_and: bool, left: ExprId, right: ExprId, span: Span) -> Parsed<ExprId> {
        let (ty, left, right) = if self.ty(left).is_vector() || self.ty(right).is_vector() {
            let ty = self.common_type(left, right, span)?;
            (truth_type(ty), self.operand_as(left, ty)?, self.operand_as(right, ty)?)
        } else {
            (Type::INT, self.scalar_condition(left)?, self.scalar_condition(right)?)
        };
        self.node(ExprKind::Logical { is_and, left, right }, &[left, right], ty, span, 1)
    }

    /// `?:`
    pub fn choice(&mut self, mut condition: ExprId, if_true: ExprId, if_false: ExprId, span: Span) -> Parsed<ExprId> {
        let (if_true, if_false) = (self.rvalue(if_true)?, self.rvalue(if_false)?);
        let (chooser, a, b) = (self.ty(condition), self.ty(if_true), self.ty(if_false));
        let ty = if chooser.is_vector() {
            self.vector_choice_type(chooser, if_true, if_false, span)?
        } else {
            condition = self.scalar_condition(condition)?;
            match () {
                () if a.is(Type::VOID) || b.is(Type::VOID) => Type::VOID,
                () if a.is(b) && a.num().is_none() => a.bare(),
                () if self.has_pointer(if_true, if_false) => self.common_pointer(if_true, if_false, span)?,
                () => self.common_type(if_true, if_false, span)?,
            }
        };
        let (if_true, if_false) = (self.operand_as(if_true, ty)?, self.operand_as(if_false, ty)?);
        let cost = if self.unit.types.is_aggregate(ty) { UNSAFE } else { 1 };
        self.node(ExprKind::Conditional(condition, if_true, if_false), &[condition, if_true, if_false], ty, span, cost)
    }

    fn vector_choice_type(&mut self, chooser: Type, if_true: ExprId, if_false: ExprId, span: Span) -> Parsed<Type> {
        let ty = match (self.ty(if_true).scalar_num(), self.ty(if_false).scalar_num()) {
            (Some(a), Some(b)) => Type::number(a.max(b).max(Num::Char), chooser.lanes()),
            _ => self.common_type(if_true, if_false, span)?,
        };
        if chooser.num().is_some_and(Num::is_float) || truth_type(chooser) != truth_type(ty) {
            let (chooser, ty) = (self.show(chooser), self.show(ty));
            return self
                .fail(span, format!("the condition {chooser} must have integers that match {ty} in number and size"));
        }
        Ok(ty)
    }
}
