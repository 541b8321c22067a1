//! Tells interior tiles from those at an edge, with scalars alone. See [`super::interior`].

use clc_ir::{Binary, Builder, Cond, Convert, Op, Scalar, Type, Unary, Value, Values};
use rustc_hash::FxHashMap;

use super::Prepared;
use super::analysis::Analysis;
use super::interior::{Assumption, Sources};
use super::shape::Pattern;
use crate::counter::Counter;
use crate::item::grid::Grid;

/// Tests of one value against limits this close are made as one.
const NEAR: i128 = 64;

/// A drift this large fails every test, and fits 64 bits when it is multiplied by the size of an `I32`.
const MOST_DRIFT: u64 = 1 << 32;

/// How far below and above its value in the first trip something gets, as two `I64`s that are not negative.
type Drift = [Value; 2];

/// Whether the analysis's assumptions hold for the tile with these inputs.
pub fn is_interior(b: &mut Builder, prepared: &Prepared, grid: &Grid, analysis: &Analysis, inputs: &[Value]) -> Value {
    let function = &prepared.body.function;
    let firsts = function.params().iter().copied().zip(inputs.iter().copied()).collect();
    let (sources, gaps, tests) = (Sources::new(prepared, grid), Vec::new(), Vec::new());
    let mut tester = Tester { b, prepared, analysis, sources, firsts, gaps, tests };
    for &(value, assumption) in &analysis.assumed {
        let args = &function[value].args;
        match assumption {
            Assumption::Agrees(cond) => tester.require_agreement(cond, [Some(args[0]), Some(args[1])], false),
            Assumption::OneQuotient(divisor) => tester.require_one_quotient(args[0], divisor),
            Assumption::Keeps(kept) => tester.require_kept(value, kept),
        }
    }
    std::mem::take(&mut tester.gaps).into_iter().for_each(|gap| tester.require_outside(gap));
    tester.tests.into_iter().fold(b.constant(Type::BOOL, 1), |all, test| b.binary(Binary::And, all, test))
}

/// The difference of two values in the first lane must never be from `start` to `end`, modulo the size of their type.
#[derive(Clone, Copy)]
struct Gap {
    terms: [Option<Value>; 2],
    scalar: Scalar,
    start: i128,
    end: i128,
}

struct Tester<'a> {
    b: &'a mut Builder,
    prepared: &'a Prepared,
    analysis: &'a Analysis,
    sources: Sources,
    /// What values of the body are in the first lane, and the first trip.
    firsts: FxHashMap<Value, Value>,
    gaps: Vec<Gap>,
    tests: Vec<Value>,
}

impl Tester<'_> {
    fn require(&mut self, cond: Cond, a: Value, b: Value) {
        self.tests.push(self.b.compare(cond, a, b));
    }

    fn first(&mut self, value: Value) -> Value {
        let function = &self.prepared.body.function;
        if let Some(&known) = self.firsts.get(&value) {
            return known;
        }
        let inst = &function[value];
        let first = match (inst.op, self.analysis.kept(function, value)) {
            (Op::Const(bits), _) => self.b.constant(inst.ty, bits),
            (Op::Param, _) => self.first(self.sources.counters[&value].start),
            (_, Some(kept)) => self.first(kept),
            (op, _) => {
                let args: Values = inst.args.iter().map(|&arg| self.first(arg)).collect();
                self.b.inst(if op == Op::Binary(Binary::PtrAdd) { Op::Binary(Binary::Add) } else { op }, inst.ty, &args)
            }
        };
        self.firsts.insert(value, first);
        first
    }

    fn widened(&mut self, value: Value, signed: bool) -> Value {
        let first = self.first(value);
        self.b.convert(if signed { Convert::SExt } else { Convert::ZExt }, Scalar::I64, first)
    }

    fn drift(&mut self, value: Option<Value>) -> Drift {
        let (function, zero) = (&self.prepared.body.function, self.b.constant(Type::I64, 0));
        let Some(value) = value.filter(|&value| self.sources.counts(value)) else { return [zero; 2] };
        let args = &function[value].args;
        let drift = match function[value].op {
            Op::Param => {
                let counter = self.sources.counters[&value];
                let reach = self.reach(counter);
                if counter.step < 0 { [reach, zero] } else { [zero, reach] }
            }
            Op::Binary(Binary::Add) => self.drift_of_sum([Some(args[0]), Some(args[1])], false),
            Op::Binary(Binary::Sub) => self.drift_of_sum([Some(args[0]), Some(args[1])], true),
            Op::Binary(Binary::Shl) => {
                let count = function.as_constant(args[1]).expect("other shifts are not followed") % 32;
                self.drift(Some(args[0])).map(|side| self.b.binary_with(Binary::Shl, side, count))
            }
            Op::Binary(Binary::Mul) => {
                let counted = usize::from(self.sources.counts(args[1]));
                let ([down, up], factor) = (self.drift(Some(args[counted])), self.widened(args[1 - counted], true));
                let (is_negative, size) = (self.b.compare(Cond::SLt, factor, zero), self.b.unary(Unary::Abs, factor));
                [(up, down), (down, up)].map(|(turned, same)| {
                    let side = self.b.select(is_negative, turned, same);
                    self.b.binary(Binary::Mul, side, size)
                })
            }
            _ => self.drift(self.analysis.kept(function, value)),
        };
        drift.map(|side| self.b.binary_with(Binary::UMin, side, MOST_DRIFT))
    }

    fn drift_of_sum(&mut self, terms: [Option<Value>; 2], subtracts: bool) -> Drift {
        let [a, mut b] = terms.map(|term| self.drift(term));
        if subtracts {
            b.reverse();
        }
        [0, 1].map(|side| self.b.binary(Binary::Add, a[side], b[side]))
    }

    /// How far a counter goes, to the value that ends its loop.
    fn reach(&mut self, counter: Counter) -> Value {
        let [start, limit] = [counter.start, counter.limit()].map(|end| self.widened(end, counter.is_signed));
        let last =
            self.b.binary_with(Binary::Add, limit, (counter.step + (counter.slack - 1) * counter.step.signum()) as u64);
        let above_least = self.b.binary_with(Binary::Add, last, u64::from(counter.is_signed) << 31);
        let most = self.b.constant(Type::I64, u32::MAX.into());
        self.require(Cond::ULe, above_least, most);
        let [from, to] = if counter.step < 0 { [last, start] } else { [start, last] };
        let distance = self.b.binary(Binary::Sub, to, from);
        self.b.binary_with(Binary::SMax, distance, 0)
    }

    /// As another value plus a constant.
    fn displaced(&self, value: Value) -> (Option<Value>, i128) {
        let (function, inst) = (&self.prepared.body.function, &self.prepared.body.function[value]);
        let constant = |value| function.as_constant(value).map(|bits| i128::from(inst.ty.scalar.signed(bits)));
        match (inst.op, self.analysis.kept(function, value)) {
            _ if let Some(constant) = constant(value) => (None, constant),
            (_, Some(kept)) => self.displaced(kept),
            (Op::Binary(Binary::Add), _) if let Some(step) = constant(inst.args[1]) => {
                let (base, offset) = self.displaced(inst.args[0]);
                (base, offset + step)
            }
            _ => (Some(value), 0),
        }
    }

    fn require_kept(&mut self, value: Value, kept: usize) {
        let function = &self.prepared.body.function;
        let operand = |value: Value, n: usize| Some(function[value].args[n]);
        let (cond, sides, outcome) = match function[value].op {
            Op::Binary(op) => {
                let low = usize::from(matches!(op, Binary::SMin | Binary::UMin) != (kept == 0));
                let cond = if matches!(op, Binary::SMin | Binary::SMax) { Cond::SLe } else { Cond::ULe };
                (cond, [operand(value, low), operand(value, 1 - low)], true)
            }
            Op::Select
                if let test = function[value].args[0]
                    && let Op::Compare(cond) = function[test].op =>
            {
                (cond, [operand(test, 0), operand(test, 1)], kept == 1)
            }
            _ => (Cond::SLe, [None, operand(value, 0)], true),
        };
        let [a, b] = self.firsts_or_zero(sides);
        let holds = self.b.compare(cond, a, b);
        self.tests.push(if outcome { holds } else { self.b.unary(Unary::Not, holds) });
        self.require_agreement(cond, sides, true);
    }

    fn firsts_or_zero(&mut self, values: [Option<Value>; 2]) -> [Value; 2] {
        let zero = self.b.constant(self.type_of(values), 0);
        values.map(|value| value.map_or(zero, |value| self.first(value)))
    }

    fn type_of(&self, values: [Option<Value>; 2]) -> Type {
        self.prepared.body.function.ty(values[0].or(values[1]).expect("one side varies"))
    }

    /// Lanes agree unless the difference of the sides crosses zero among them, or a side wraps. Trips do likewise.
    /// A side of `None` is zero.
    fn require_agreement(&mut self, cond: Cond, sides: [Option<Value>; 2], of_trips: bool) {
        let (analysis, scalar) = (self.analysis, self.type_of(sides).scalar);
        let lanes =
            sides.map(|side| analysis.patterns.get(side.map_or(Pattern::FLAT, |side| analysis.shape(side).pattern)));
        let places = sides.map(|side| side.map_or((None, 0), |side| self.displaced(side)));
        let (least, most) = extremes(lanes[0].iter().zip(&*lanes[1]).map(|(&a, &b)| i128::from(a) - i128::from(b)));
        let (below, above, lowest) = match cond {
            Cond::SLt => (0, 1, Some(-(1 << (scalar.bits() - 1)))),
            Cond::SLe => (1, 0, Some(-(1 << (scalar.bits() - 1)))),
            Cond::ULt => (0, 1, Some(0)),
            Cond::ULe => (1, 0, Some(0)),
            _ => (0, 0, None),
        };
        let (terms, offset) = ([places[0].0, places[1].0], places[0].1 - places[1].1);
        if least != most {
            self.avoid(Gap { terms, scalar, start: below - most - offset, end: -above - least - offset });
        }
        for (lanes, (base, offset)) in lanes.iter().zip(places) {
            let (least, most) = extremes(lanes.iter().map(|&lane| lane.into()));
            if let Some(lowest) = lowest
                && (least != most || (of_trips && base.is_some_and(|base| self.sources.counts(base))))
            {
                let (start, end) = (lowest - most - offset, lowest - 1 - least - offset);
                self.avoid(Gap { terms: [base, None], scalar, start, end });
            }
        }
    }

    /// With no lane negative, so that signs do not matter.
    fn require_one_quotient(&mut self, dividend: Value, divisor: u64) {
        let lanes = self.analysis.patterns.get(self.analysis.shape(dividend).pattern);
        let ((least, most), first) = (extremes(lanes.iter().map(|&lane| lane.into())), self.first(dividend));
        let (ty, span) = (self.b.ty(first), (most - least) as u64);
        let lowest = self.b.binary_with(Binary::Add, first, least as u64);
        let remainder = self.b.binary_with(Binary::URem, lowest, divisor);
        for (value, end) in [(lowest, 1 << (ty.scalar.bits() - 1)), (remainder, divisor)] {
            let end = self.b.constant(ty, end - span);
            self.require(Cond::ULt, value, end);
        }
    }

    fn avoid(&mut self, gap: Gap) {
        let modulus = 1 << gap.scalar.bits();
        let start = gap.start.rem_euclid(modulus);
        let gap = Gap { start, end: start + gap.end - gap.start, ..gap };
        if let [Some(only), None] = gap.terms
            && start > self.prepared.bounds.of(&self.prepared.body.function, only).into()
            && gap.end < modulus
        {
            return;
        }
        let is_near = |other: &&mut Gap| {
            other.terms == gap.terms && other.scalar == gap.scalar && (other.start - start).abs() < NEAR
        };
        match self.gaps.iter_mut().find(is_near) {
            Some(other) => (other.start, other.end) = (other.start.min(start), other.end.max(gap.end)),
            None => self.gaps.push(gap),
        }
    }

    fn require_outside(&mut self, Gap { terms, scalar, start, end }: Gap) {
        let ty = Type::new(scalar, 1);
        let [a, b] = self.firsts_or_zero(terms);
        // What is the same for all tiles is added first, so that it can be hoisted.
        let origin = self.b.binary_with(Binary::Add, b, start as u64);
        if !terms.iter().flatten().any(|&term| self.sources.counts(term)) {
            let (distance, last) =
                (self.b.binary(Binary::Sub, a, origin), (end - start).min(scalar.truncate(u64::MAX).into()));
            let last = self.b.constant(ty, last as u64);
            return self.require(Cond::ULt, last, distance);
        }
        let [down, up] = self.drift_of_sum(terms, true);
        let short_up = self.b.convert(Convert::Truncate, Scalar::I32, up);
        let origin = self.b.binary(Binary::Sub, origin, short_up);
        let (distance, drift) = (self.b.binary(Binary::Sub, a, origin), self.b.binary(Binary::Add, down, up));
        let distance = self.b.convert(Convert::ZExt, Scalar::I64, distance);
        let count = self.b.binary_with(Binary::Add, drift, (end + 1 - start) as u64);
        self.require(Cond::ULe, count, distance);
    }
}

fn extremes(numbers: impl Iterator<Item = i128>) -> (i128, i128) {
    numbers.fold((0, 0), |(least, most), number| (least.min(number), most.max(number)))
}
