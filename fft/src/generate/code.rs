//! OpenCL C text, and arithmetic on the numbers that it names.
//!
//! A number carries a constant factor that has not been applied yet. Signs, multiplications by `i` and zeros then
//! cost nothing, and each other constant ends up in a fused multiply-add.

use std::fmt::{Display, Write};

use num_complex::Complex64;

use crate::Precision;
use crate::tables::Table;

/// A variable, by its number, times a constant.
#[derive(Clone, Copy, Debug)]
pub struct Real {
    variable: usize,
    factor: f64,
}

impl Real {
    pub const ZERO: Self = Self { variable: 0, factor: 0.0 };

    pub fn scaled(self, factor: f64) -> Self {
        Self { factor: self.factor * factor, ..self }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Value {
    pub re: Real,
    pub im: Real,
}

impl Value {
    pub const ZERO: Self = Self { re: Real::ZERO, im: Real::ZERO };

    pub fn scaled(self, factor: f64) -> Self {
        Self { re: self.re.scaled(factor), im: self.im.scaled(factor) }
    }

    pub fn conjugate(self) -> Self {
        Self { im: self.im.scaled(-1.0), ..self }
    }

    pub fn times_i(self) -> Self {
        Self { re: self.im.scaled(-1.0), im: self.re }
    }
}

/// A program being written.
pub struct Code {
    pub text: String,
    /// Declarations that go ahead of the kernels.
    pub declarations: String,
    /// In the order in which they lie in their buffer.
    pub tables: Vec<Table>,
    /// The type of real numbers.
    pub real: &'static str,
    /// The type of offsets.
    pub index: &'static str,
    /// Whether loops over a work-item's own elements are unrolled, which keeps its arrays in registers.
    pub unroll: bool,
    precision: Precision,
    depth: usize,
    variables: usize,
}

/// Adds a formatted line.
macro_rules! emit {
    ($code:expr, $($format:tt)*) => {{
        let line = format!($($format)*);
        $code.line(line)
    }};
}
pub(super) use emit;

impl Code {
    pub fn new(precision: Precision, index: &'static str, unroll: bool) -> Self {
        let real = if precision == Precision::Single { "float" } else { "double" };
        let (text, declarations, tables) = Default::default();
        Self { text, declarations, tables, real, index, unroll, precision, depth: 0, variables: 0 }
    }

    pub fn line(&mut self, line: impl Display) {
        writeln!(self.text, "{:1$}{line}", "", self.depth).expect("a string accepts any text");
    }

    /// `head { body }`
    pub fn block(&mut self, head: impl Display, body: impl FnOnce(&mut Self)) {
        self.line(format_args!("{head} {{"));
        self.depth += 1;
        body(self);
        self.depth -= 1;
        self.line("}");
    }

    /// `if (condition) { body }`, or just the body.
    pub fn guarded(&mut self, condition: Option<String>, body: impl FnOnce(&mut Self)) {
        match condition {
            Some(condition) => self.block(format_args!("if ({condition})"), body),
            None => body(self),
        }
    }

    /// A loop that counts `variable` up from zero.
    pub fn repeat(&mut self, variable: &str, count: usize, body: impl FnOnce(&mut Self)) {
        let index = self.index;
        if count == 1 {
            return self.block("", |code| {
                emit!(code, "const {index} {variable} = 0;");
                body(code);
            });
        }
        self.line(if self.unroll { "#pragma unroll" } else { "#pragma unroll 1" });
        self.block(format_args!("for ({index} {variable} = 0; {variable} < {count}; {variable}++)"), body);
    }

    fn next_variable(&mut self) -> usize {
        self.variables += 1;
        self.variables
    }

    /// Declares a variable of any type, and gives its name.
    pub fn declare(&mut self, kind: impl Display, expression: impl Display) -> String {
        let variable = self.next_variable();
        self.line(format_args!("{kind} v{variable} = {expression};"));
        format!("v{variable}")
    }

    pub fn define(&mut self, expression: impl Display) -> Real {
        self.declare(self.real, expression);
        Real { variable: self.variables, factor: 1.0 }
    }

    pub fn define_value(&mut self, re: impl Display, im: impl Display) -> Value {
        Value { re: self.define(re), im: self.define(im) }
    }

    /// The result of `then` if the condition holds, and `otherwise` if not.
    pub fn choose(&mut self, condition: String, then: impl FnOnce(&mut Self) -> Value, otherwise: Value) -> Value {
        let result = self.define_value(self.text_of(otherwise.re), self.text_of(otherwise.im));
        self.guarded(Some(condition), |code| {
            let value = then(code);
            emit!(code, "v{} = {};", result.re.variable, code.text_of(value.re));
            emit!(code, "v{} = {};", result.im.variable, code.text_of(value.im));
        });
        result
    }

    /// Declares a constant array for all kernels, and gives its name.
    pub fn constants(&mut self, values: &[usize]) -> String {
        let name = format!("brolga_order{}", self.next_variable());
        let values: Vec<_> = values.iter().map(usize::to_string).collect();
        self.declarations += &format!("__constant int {name}[] = {{{}}};\n", values.join(","));
        name
    }

    /// The entry of a table, whose rows count from its first.
    pub fn entry(&mut self, table: &Table, row: impl Display, column: impl Display) -> Value {
        if !self.tables.contains(table) {
            self.tables.push(table.clone());
        }
        let start: usize = self.tables.iter().take_while(|&other| other != table).map(Table::reals).sum();
        let pitch = table.pitch();
        let entry = format!("(tables + {column} + {row} * {pitch})");
        self.define_value(format_args!("{entry}[{start}]"), format_args!("{entry}[{}]", start + table.gap()))
    }

    fn literal(&self, number: f64) -> String {
        match self.precision {
            Precision::Single => format!("{:?}f", number as f32),
            Precision::Double => format!("{number:?}"),
        }
    }

    /// An expression, of no lower precedence than a product.
    pub fn text_of(&self, Real { variable, factor }: Real) -> String {
        match factor {
            0.0 => self.literal(0.0),
            1.0 => format!("v{variable}"),
            -1.0 => format!("-v{variable}"),
            _ => format!("{} * v{variable}", self.literal(factor)),
        }
    }

    fn add_reals(&mut self, a: Real, b: Real) -> Real {
        if a.factor == 0.0 || b.factor == 0.0 {
            return if a.factor == 0.0 { b } else { a };
        }
        // The sum keeps the factor of one term: 1 if possible, since it need never be applied, or else the larger.
        let rank = |term: Real| (term.factor.abs() == 1.0, term.factor.abs(), term.factor);
        let (kept, other) = if rank(a) >= rank(b) { (a, b) } else { (b, a) };
        let ratio = other.factor / kept.factor;
        let term = self.text_of(Real { factor: ratio.abs(), ..other });
        let sign = if ratio < 0.0 { '-' } else { '+' };
        self.define(format_args!("v{} {sign} {term}", kept.variable)).scaled(kept.factor)
    }

    pub fn add(&mut self, a: Value, b: Value) -> Value {
        Value { re: self.add_reals(a.re, b.re), im: self.add_reals(a.im, b.im) }
    }

    pub fn subtract(&mut self, a: Value, b: Value) -> Value {
        self.add(a, b.scaled(-1.0))
    }

    pub fn times_constant(&mut self, value: Value, constant: Complex64) -> Value {
        self.add(value.scaled(constant.re), value.times_i().scaled(constant.im))
    }

    /// `a * b + c * d`
    fn dot(&mut self, [a, b]: [Real; 2], [c, d]: [Real; 2]) -> Real {
        let (first, second) = (a.factor * b.factor, c.factor * d.factor);
        let [ab, cd] = [(a, b), (c, d)].map(|(x, y)| format!("v{} * v{}", x.variable, y.variable));
        match (first, second) {
            (0.0, 0.0) => Real::ZERO,
            (0.0, _) => self.define(cd).scaled(second),
            (_, 0.0) => self.define(ab).scaled(first),
            _ if first == second => self.define(format_args!("{ab} + {cd}")).scaled(first),
            _ if first == -second => self.define(format_args!("{ab} - {cd}")).scaled(first),
            _ => {
                let (ab, cd) = (self.define(ab), self.define(cd));
                self.add_reals(ab.scaled(first), cd.scaled(second))
            }
        }
    }

    pub fn multiply(&mut self, a: Value, b: Value) -> Value {
        Value { re: self.dot([a.re, b.re], [a.im.scaled(-1.0), b.im]), im: self.dot([a.re, b.im], [a.im, b.re]) }
    }

    /// `real` times an expression that seldom changes, so that any factor is applied to that.
    pub fn times(&mut self, real: Real, expression: &str) -> Real {
        match real.factor {
            0.0 => real,
            1.0 => self.define(format_args!("v{} * ({expression})", real.variable)),
            factor => self.define(format_args!("v{} * ({} * ({expression}))", real.variable, self.literal(factor))),
        }
    }
}
