//! The arithmetic of `#if`, in 64 bits.

use super::MAX_NESTING;
use crate::literal;
use crate::source::Span;
use crate::symbol::{Symbols, sym};
use crate::token::{Token, TokenKind};

type Result<T> = std::result::Result<T, (Span, String)>;

/// `tokens` are expanded, and end with `End`.
pub fn evaluate(tokens: &[Token], symbols: &Symbols) -> Result<u64> {
    let mut evaluator = Evaluator { tokens, symbols, depth: 0 };
    let value = evaluator.conditional(true)?;
    evaluator.expect(TokenKind::End, "an operator")?;
    Ok(value.bits)
}

#[derive(Clone, Copy)]
struct Value {
    bits: u64,
    unsigned: bool,
}

impl Value {
    fn signed(value: impl Into<i64>) -> Self {
        Self { bits: value.into() as u64, unsigned: false }
    }
}

/// In its methods, `live` is false in an operand whose value is not used, where dividing by zero is no error.
struct Evaluator<'a> {
    tokens: &'a [Token],
    symbols: &'a Symbols,
    depth: usize,
}

impl Evaluator<'_> {
    fn next(&mut self) -> Token {
        let token = self.tokens[0];
        if token.kind != TokenKind::End {
            self.tokens = &self.tokens[1..];
        }
        token
    }

    fn expect(&mut self, kind: TokenKind, what: &str) -> Result<()> {
        let token = self.next();
        if token.kind == kind { Ok(()) } else { Err((token.span, format!("expected {what} in the condition"))) }
    }

    fn nested(&mut self, live: bool, parse: fn(&mut Self, bool) -> Result<Value>) -> Result<Value> {
        if self.depth == MAX_NESTING {
            return Err((self.tokens[0].span, format!("the condition nests past the limit of {MAX_NESTING} levels")));
        }
        self.depth += 1;
        let value = parse(self, live);
        self.depth -= 1;
        value
    }

    /// `conditional: binary ("?" conditional ":" conditional)?`
    fn conditional(&mut self, live: bool) -> Result<Value> {
        let condition = self.binary(1, live)?;
        if self.tokens[0].kind != TokenKind::Question {
            return Ok(condition);
        }
        self.next();
        let holds = condition.bits != 0;
        let if_true = self.nested(live && holds, Self::conditional)?;
        self.expect(TokenKind::Colon, "':'")?;
        let if_false = self.nested(live && !holds, Self::conditional)?;
        let bits = if holds { if_true.bits } else { if_false.bits };
        Ok(Value { bits, unsigned: if_true.unsigned || if_false.unsigned })
    }

    /// `binary: unary (operator unary)*`, for operators that bind at least as tightly as `lowest`
    fn binary(&mut self, lowest: u8, live: bool) -> Result<Value> {
        let mut left = self.unary(live)?;
        while let Some(precedence) = self.tokens[0].kind.precedence().filter(|&precedence| precedence >= lowest) {
            let operator = self.next();
            let decided = match operator.kind {
                TokenKind::AmpAmp => left.bits == 0,
                TokenKind::PipePipe => left.bits != 0,
                _ => false,
            };
            let right = self.binary(precedence + 1, live && !decided)?;
            if live && right.bits == 0 && matches!(operator.kind, TokenKind::Slash | TokenKind::Percent) {
                return Err((operator.span, "division by zero in the condition".into()));
            }
            left = apply(operator.kind, left, right);
        }
        Ok(left)
    }

    /// `unary: ("+" | "-" | "~" | "!") unary | "(" conditional ")" | constant | identifier`
    fn unary(&mut self, live: bool) -> Result<Value> {
        let token = self.next();
        let spelling = self.symbols.bytes(token.symbol);
        let value = match token.kind {
            TokenKind::Plus | TokenKind::Minus | TokenKind::Tilde | TokenKind::Bang => {
                let value = self.nested(live, Self::unary)?;
                Ok(match token.kind {
                    TokenKind::Minus => Value { bits: value.bits.wrapping_neg(), ..value },
                    TokenKind::Tilde => Value { bits: !value.bits, ..value },
                    TokenKind::Bang => Value::signed(value.bits == 0),
                    _ => value,
                })
            }
            TokenKind::LeftParen => {
                let value = self.nested(live, Self::conditional)?;
                self.expect(TokenKind::RightParen, "')'")?;
                Ok(value)
            }
            TokenKind::Number if literal::is_float(spelling) => Err("a condition cannot hold a floating constant"),
            TokenKind::Number => literal::integer(spelling).map(|integer| Value {
                bits: integer.value,
                unsigned: integer.unsigned_suffix || i64::try_from(integer.value).is_err(),
            }),
            TokenKind::Character => literal::character(spelling).map(Value::signed),
            TokenKind::Identifier => Ok(Value::signed(token.symbol == sym::TRUE)),
            _ => Err("expected a value in the condition"),
        };
        value.map_err(|message| (token.span, message.into()))
    }
}

fn apply(operator: TokenKind, left: Value, right: Value) -> Value {
    use TokenKind::*;
    let is_shift = matches!(operator, Shl | Shr);
    let unsigned = left.unsigned || (right.unsigned && !is_shift);
    let widen = |value: Value| if unsigned { i128::from(value.bits) } else { i128::from(value.bits as i64) };
    let (a, b) = (widen(left), widen(right));
    let result = match operator {
        PipePipe => return Value::signed(a != 0 || b != 0),
        AmpAmp => return Value::signed(a != 0 && b != 0),
        EqualEqual => return Value::signed(a == b),
        BangEqual => return Value::signed(a != b),
        Less => return Value::signed(a < b),
        Greater => return Value::signed(a > b),
        LessEqual => return Value::signed(a <= b),
        GreaterEqual => return Value::signed(a >= b),
        Pipe => a | b,
        Caret => a ^ b,
        Amp => a & b,
        Shl => a << right.bits.min(64),
        Shr => a >> right.bits.min(64),
        Plus => a + b,
        Minus => a - b,
        Star => a.wrapping_mul(b),
        Slash => a.checked_div(b).unwrap_or(0),
        _ => a.checked_rem(b).unwrap_or(0),
    };
    Value { bits: result as u64, unsigned }
}
