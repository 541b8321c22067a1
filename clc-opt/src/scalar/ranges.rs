//! Finds the least and the most that each integer can be, read as signed, and uses that to settle comparisons, to
//! divide without signs, and to count the trips of loops such as `for (i = x - 2; i <= x + 2; i++)`.
//!
//! Needs one preheader and one back edge for each loop. Keeps the CFG.

use clc_ir::cfg::{Cfg, Loops};
use clc_ir::{Binary, BlockId, Cond, Function, Op, Query, Scalar, Terminator, Type, Value};
use cranelift_entity::{EntityRef, EntitySet};
use smallvec::SmallVec;

use super::replace::Replacements;
use super::sweep;
use crate::counter::Counter;
use crate::range::Range;

/// Gives the most that a query can answer in a dimension.
pub type Limits<'a> = &'a dyn Fn(Query, usize) -> Option<u64>;

/// How many operands deep a sum is taken apart, and a loop's limit is looked into.
const DEPTH: u32 = 8;

/// A loop that cannot go round more often than this is worth unrolling even if it may stop sooner.
const FEW_TRIPS: i128 = 4;

#[derive(Clone, Copy)]
enum Trips {
    Exactly(i32),
    AtMost(i32),
}

/// Says whether there is more to fold or to unroll.
pub fn run(function: &mut Function, cfg: &Cfg, loops: &Loops, limits: Limits<'_>) -> bool {
    let mut ranges = Ranges { known: vec![None; function.values.len()], exact: EntitySet::new(), limits };
    let (mut replacements, mut recounted) = (Replacements::default(), false);
    for &block in &cfg.order {
        let is_header = loops.innermost(block).is_some_and(|id| loops.header(id) == block);
        for (index, &param) in
            function[block].params.iter().enumerate().filter(|(_, param)| function.ty(**param).scalar.is_int())
        {
            let arriving = sweep::incoming(function, cfg, block).map(|edge| ranges.of(function, edge.args[index]));
            ranges.known[param.index()] = match is_header {
                true => Counter::new(function, cfg, loops, block, index)
                    .and_then(|counter| ranges.count(function, &counter)),
                false => arriving.reduce(Range::either),
            };
        }
        for index in 0..function[block].insts.len() {
            let value = function[block].insts[index];
            ranges.visit(function, value, 0);
            if let Some(simpler) = ranges.simplify(function, value) {
                replacements.insert(value, simpler);
            }
        }
        let counters = if is_header { 0..function[block].params.len() } else { 0..0 };
        let mut counters = counters.filter_map(|index| Counter::new(function, cfg, loops, block, index));
        if let Some((counter, trips)) = counters.find_map(|counter| Some((counter, ranges.trips(function, &counter)?)))
        {
            counter.count_from_zero(function, cfg, block, trips);
            recounted = true;
        }
    }
    replacements.apply(function, cfg) || recounted
}

impl Counter {
    /// Gives the loop a counter of trips, which the unroller can follow.
    fn count_from_zero(&self, function: &mut Function, cfg: &Cfg, header: BlockId, trips: Trips) {
        let (&[preheader, latch], &Terminator::Branch(old, _)) =
            (cfg.predecessors(header), &function[header].terminator)
        else {
            return;
        };
        let (Trips::Exactly(most) | Trips::AtMost(most)) = trips;
        let [zero, one, most] = [0, 1, most].map(|bits| function.constant(Type::I32, bits as u64));
        let (count, location) = (function.add_param(header, Type::I32), function[old].location);
        let mut append = |block: BlockId, op, ty, args: [Value; 2]| {
            let value = function.add_value(op, ty, &args, location);
            function.blocks[block].insts.push(value);
            value
        };
        let (cond, sides, joined) = if self.goes_on_if {
            (Cond::SLt, [count, most], Binary::And)
        } else {
            (Cond::SLe, [most, count], Binary::Or)
        };
        let mut test = append(header, Op::Compare(cond), Type::BOOL, sides);
        if let Trips::AtMost(_) = trips {
            test = append(header, Op::Binary(joined), Type::BOOL, [test, old]);
        }
        let next = append(latch, Op::Binary(Binary::Add), Type::I32, [count, one]);
        if let Terminator::Branch(old, _) = &mut function.blocks[header].terminator {
            *old = test;
        }
        for (from, value) in [(preheader, zero), (latch, next)] {
            let edges = function.blocks[from].terminator.edges_mut().iter_mut();
            edges.filter(|edge| edge.to == header).for_each(|edge| edge.args.push(value));
        }
    }
}

struct Ranges<'a> {
    known: Vec<Option<Range>>,
    /// Instructions that never wrap.
    exact: EntitySet<Value>,
    limits: Limits<'a>,
}

/// A constant, and multiples of values.
type Sum = (i128, SmallVec<(Value, i128), 4>);

impl Ranges<'_> {
    fn of(&self, function: &Function, value: Value) -> Range {
        let scalar = function.ty(value).scalar;
        match function.as_constant(value) {
            Some(bits) => Range::exactly(scalar, bits),
            None => self.known.get(value.index()).copied().flatten().unwrap_or(Range::whole(scalar)),
        }
    }

    /// First visits the operands that have no range, this many deep.
    fn visit(&mut self, function: &Function, value: Value, depth: u32) {
        let inst = &function[value];
        if !inst.ty.scalar.is_int() || inst.op == Op::Param || self.known.get(value.index()).is_none_or(Option::is_some)
        {
            return;
        }
        if depth > 0 && inst.op.is_pure() {
            inst.args.iter().take(2).for_each(|&arg| self.visit(function, arg, depth - 1));
        }
        self.known[value.index()] = self.compute(function, value);
        self.exact.extend(self.known[value.index()].map(|_| value));
    }

    fn compute(&self, function: &Function, value: Value) -> Option<Range> {
        match function[value].op {
            Op::WorkItem(query, d) => Range::around(Scalar::I64, [0, (self.limits)(query, d.into())?.into()]),
            _ => Range::of_result(function, value, |operand| self.of(function, operand)),
        }
    }

    /// The range of a counter, if it cannot wrap.
    fn count(&mut self, function: &Function, counter: &Counter) -> Option<Range> {
        self.visit(function, counter.limit(), DEPTH);
        let ([first, last], [least, most]) =
            (self.of(function, counter.start).ends(), self.of(function, counter.limit()).ends());
        let (step, slack) = (i128::from(counter.step), i128::from(counter.slack));
        let ends = if step >= 0 {
            [first, last.max(most + slack - 1 + step)]
        } else {
            [first.min(least - slack + 1 + step), last]
        };
        Range::around(function.ty(counter.param).scalar, ends)
            .filter(|_| counter.is_signed || (ends[0] >= 0 && least >= 0))
    }

    /// Only where the unroller could not tell for itself.
    fn trips(&self, function: &Function, counter: &Counter) -> Option<Trips> {
        let ends = [counter.start, counter.limit()];
        self.known[counter.param.index()].filter(|_| ends.iter().any(|&end| function.as_constant(end).is_none()))?;
        let (mut sum, direction) = (Sum::default(), counter.step.signum().into());
        self.add(function, &mut sum, counter.limit(), direction, DEPTH)?;
        self.add(function, &mut sum, counter.start, -direction, DEPTH)?;
        let step = i128::from(counter.step).abs();
        let trips =
            |distance: i128| (distance.max(-1).checked_add(i128::from(counter.slack) + step - 1)?).checked_div(step);
        if sum.1.iter().all(|&(_, factor)| factor == 0) {
            return trips(sum.0)?.try_into().ok().map(Trips::Exactly);
        }
        let [[first, last], [least, most]] = ends.map(|end| self.of(function, end).ends());
        let most = trips(if direction > 0 { most - first } else { last - least })?;
        (most <= FEW_TRIPS).then_some(Trips::AtMost(most as i32))
    }

    fn add(&self, function: &Function, sum: &mut Sum, value: Value, factor: i128, depth: u32) -> Option<()> {
        let inst = &function[value];
        let constant =
            |value: Value| function.as_constant(value).map(|bits| i128::from(function.ty(value).scalar.signed(bits)));
        if let Some(constant) = constant(value) {
            sum.0 = sum.0.checked_add(factor.checked_mul(constant)?)?;
            return Some(());
        }
        let mut operand =
            |n: usize, by: i128| self.add(function, sum, inst.args[n], factor.checked_mul(by)?, depth - 1);
        match (self.exact.contains(value) && depth > 0).then_some(inst.op) {
            Some(Op::Convert(_)) if function.ty(inst.args[0]).scalar.is_int() => operand(0, 1),
            Some(Op::Binary(Binary::Add)) => operand(0, 1).and(operand(1, 1)),
            Some(Op::Binary(Binary::Sub)) => operand(0, 1).and(operand(1, -1)),
            Some(Op::Binary(Binary::Mul)) if let Some(by) = constant(inst.args[1]) => operand(0, by),
            Some(Op::Binary(Binary::Shl)) if let Some(count) = constant(inst.args[1]) => operand(0, 1 << count),
            _ => {
                match sum.1.iter_mut().find(|(term, _)| *term == value) {
                    Some((_, own)) => *own = own.checked_add(factor)?,
                    None => sum.1.push((value, factor)),
                }
                Some(())
            }
        }
    }

    /// Changes the instruction in place, or gives what should replace it.
    fn simplify(&self, function: &mut Function, value: Value) -> Option<Value> {
        let &[left, right] = &function[value].args[..] else { return None };
        if !function.ty(left).scalar.is_int() || !function.ty(right).scalar.is_int() {
            return None;
        }
        let (a, b) = (self.of(function, left), self.of(function, right));
        let are_positive = a.least >= 0 && b.least >= 0;
        let outcome = match function[value].op {
            Op::Compare(Cond::ULt | Cond::ULe) if !are_positive => None,
            Op::Compare(Cond::SLt | Cond::ULt) => (a.most < b.least || a.least >= b.most).then_some(a.most < b.least),
            Op::Compare(Cond::SLe | Cond::ULe) => (a.most <= b.least || a.least > b.most).then_some(a.most <= b.least),
            Op::Compare(cond) => (a.most < b.least || a.least > b.most).then_some(cond == Cond::Ne),
            Op::Binary(op @ (Binary::SMin | Binary::SMax)) if a.most <= b.least || b.most <= a.least => {
                return Some(if (a.most <= b.least) == (op == Binary::SMin) { left } else { right });
            }
            Op::Binary(Binary::SRem | Binary::URem) if are_positive && a.most < b.least => return Some(left),
            Op::Binary(op @ (Binary::SDiv | Binary::SRem)) if are_positive => {
                function.values[value].op = Op::Binary(if op == Binary::SDiv { Binary::UDiv } else { Binary::URem });
                None
            }
            _ => None,
        };
        outcome.map(|outcome| function.constant(Type::BOOL, outcome.into()))
    }
}
