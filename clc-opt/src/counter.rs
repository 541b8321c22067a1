//! Recognises the counter of a loop that has one preheader and one back edge.

use clc_ir::cfg::{Cfg, Loops};
use clc_ir::{Binary, BlockId, Cond, Convert, Function, Op, Terminator, Value};
use smallvec::SmallVec;

use crate::scalar::incoming;

/// A parameter that a loop's first test compares with a limit, and that steps towards that limit.
#[derive(Clone, Copy)]
pub struct Counter {
    pub param: Value,
    pub start: Value,
    pub step: i64,
    pub test: Value,
    /// The loop goes on while the first of these is below the second, or equal to it if `slack` is 1.
    pub sides: [Value; 2],
    pub slack: i64,
    pub is_signed: bool,
    pub goes_on_if: bool,
}

impl Counter {
    pub fn new(function: &Function, cfg: &Cfg, loops: &Loops, header: BlockId, index: usize) -> Option<Self> {
        let Terminator::Branch(test, edges) = &function[header].terminator else { return None };
        let [entry, back] = incoming(function, cfg, header).collect::<SmallVec<_, 2>>()[..] else {
            return None;
        };
        let (param, next, id) = (function[header].params[index], &function[back.args[index]], loops.innermost(header)?);
        let (Op::Binary(Binary::Add), Op::Compare(cond)) = (next.op, function[*test].op) else { return None };
        let step = next.ty.scalar.signed(function.as_constant(next.args[1]).filter(|_| next.args[0] == param)?);
        let [goes_on_if, otherwise] = edges.each_ref().map(|edge| loops.contains(id, edge.to));
        let (is_signed, or_equal) = match cond {
            Cond::SLt | Cond::SLe => (true, cond == Cond::SLe),
            Cond::ULt | Cond::ULe => (false, cond == Cond::ULe),
            _ => return None,
        };
        let sides = [usize::from(otherwise), usize::from(goes_on_if)].map(|side| function[*test].args[side]);
        let counter = Self {
            param,
            start: entry.args[index],
            step,
            test: *test,
            sides,
            slack: (or_equal == goes_on_if).into(),
            is_signed,
            goes_on_if,
        };
        let compared = &function[sides[usize::from(step < 0)]];
        let is_extended = compared.op == Op::Convert(Convert::SExt) && compared.args[0] == param;
        (goes_on_if != otherwise && (is_extended || sides[usize::from(step < 0)] == param)).then_some(counter)
    }

    pub fn limit(&self) -> Value {
        self.sides[usize::from(self.step >= 0)]
    }
}
