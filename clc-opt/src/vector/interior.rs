//! Finds the tests of ids that nearly every tile passes or fails as a whole, such as `x < width` and `max(x + i, 0)`.
//!
//! The code for *interior* tiles assumes that they do, so it needs no masks or guesses for them. A few scalar
//! comparisons, which [`super::edges`] makes, send the other tiles to general code.

use clc_ir::cfg::{Cfg, Loops};
use clc_ir::{Binary, Cond, Function, Op, Terminator, Type, Unary, Value, Values};
use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;

use super::Prepared;
use super::analysis::Analysis;
use crate::counter::Counter;
use crate::item::Input;
use crate::item::grid::{Grid, Space};

/// How deep in a sum a counter may be.
const DEPTH: u32 = 6;

/// An id that wraps no more often than this is seldom near either end.
const LONG_PERIOD: u64 = 256;

/// What is known of a value that depends only on inputs and counters, so that it can be bounded before the tile starts.
#[derive(Clone, Copy, Default)]
struct Source {
    /// It moves on through the whole range, so that few tiles are at any limit.
    sweeps: bool,
    /// It is a sum with multiples of counters in it.
    counts: bool,
}

/// What interior tiles take for granted.
#[derive(Clone, Copy, PartialEq)]
pub enum Assumption {
    /// A comparison has one result in all lanes.
    Agrees(Cond),
    /// A minimum, maximum, absolute value or choice is this operand in all lanes and trips.
    Keeps(usize),
    /// Dividing by this constant gives one quotient in all lanes.
    OneQuotient(u64),
}

pub struct Sources {
    of: SecondaryMap<Value, Option<Source>>,
    /// What addresses and branches depend on. Nothing is gained by assuming things of the rest.
    steering: EntitySet<Value>,
    /// Those whose start and limit depend on no other.
    pub counters: FxHashMap<Value, Counter>,
}

impl Sources {
    pub fn new(prepared: &Prepared, grid: &Grid) -> Self {
        let (body, function) = (&prepared.body, &prepared.body.function);
        let mut sources = Self {
            of: SecondaryMap::with_capacity(function.values.len()),
            steering: steering(prepared),
            counters: FxHashMap::default(),
        };
        for (value, _) in function.values.iter().filter(|(_, inst)| inst.op.is_constant()) {
            sources.of[value] = Some(Source::default());
        }
        for (value, parameter) in body.parameters.iter(function) {
            let sweeps =
                matches!((parameter.input, grid.space), (Input::Item(_), Space::Range(_)) | (Input::Group(_), _));
            sources.of[value] = Some(Source { sweeps, counts: false });
        }
        let cfg = prepared.has_loop().then(|| Cfg::new(function));
        let loops = cfg.as_ref().map(|cfg| (cfg, Loops::new(function, cfg)));
        for (position, block) in prepared.order.iter() {
            if let Some((cfg, loops)) = loops.as_ref().filter(|_| prepared.order.node(position).latch.is_some()) {
                // The header may compute a limit.
                function[block].insts.iter().for_each(|&value| sources.of[value] = sources.of_result(function, value));
                let counters =
                    (0..function[block].params.len()).filter_map(|n| Counter::new(function, cfg, loops, block, n));
                counters.for_each(|counter| sources.add_counter(function, counter));
            }
            function[block].insts.iter().for_each(|&value| sources.of[value] = sources.of_result(function, value));
        }
        sources
    }

    pub fn counts(&self, value: Value) -> bool {
        self.of[value].is_some_and(|source| source.counts)
    }

    fn add_counter(&mut self, function: &Function, counter: Counter) {
        if let [Some(start @ Source { counts: false, .. }), Some(Source { counts: false, .. })] =
            [self.of[counter.start], self.of[counter.limit()]]
            && [counter.param, counter.limit()].iter().all(|&value| function.ty(value) == Type::I32)
        {
            self.of[counter.param] = Some(Source { counts: true, ..start });
            self.counters.insert(counter.param, counter);
        }
    }

    fn of_result(&self, function: &Function, value: Value) -> Option<Source> {
        let inst = &function[value];
        let (mut source, mut counted) = (Source::default(), 0);
        for &arg in &inst.args {
            let own = self.of[arg].filter(|_| !inst.ty.scalar.is_float())?;
            source = Source { sweeps: source.sweeps || own.sweeps, counts: source.counts || own.counts };
            counted += u8::from(own.counts);
        }
        let constant = || function.as_constant(inst.args[1]);
        match inst.op {
            Op::Binary(Binary::Add | Binary::Sub | Binary::SMin | Binary::SMax | Binary::UMin | Binary::UMax)
            | Op::Unary(Unary::Neg | Unary::Not | Unary::Abs)
            | Op::Compare(_)
            | Op::Select => Some(source),
            Op::Binary(Binary::Mul) if counted < 2 => Some(source),
            Op::Binary(Binary::Shl) if constant().is_some() => Some(source),
            _ if source.counts => None,
            Op::Binary(Binary::And) if constant().is_some_and(|bits| bits >> 31 != 0) => Some(source),
            Op::Binary(Binary::And | Binary::SRem | Binary::URem) => {
                Some(Source { sweeps: source.sweeps && divisor(function, value) >= Some(LONG_PERIOD), ..source })
            }
            Op::Unary(_) | Op::Binary(_) | Op::Convert(_) => Some(source),
            _ => None,
        }
    }

    /// For an instruction whose shape is not exact.
    pub fn assumption(&self, function: &Function, analysis: &Analysis, value: Value) -> Option<Assumption> {
        self.of[value].filter(|source| source.sweeps && self.steering.contains(value))?;
        let args = &function[value].args;
        let lanes = |n: usize| analysis.patterns.get(analysis.shape(args[n]).pattern);
        let is_followed = |&arg: &Value| {
            let shape = analysis.shape(arg);
            shape.is_exact() && !shape.by_row && self.is_bounded(function, analysis, arg, DEPTH)
        };
        // A counter that runs through the ids meets every tile.
        let is_passed = |&arg: &Value| self.of[arg].is_some_and(|source| source.counts && !source.sweeps);
        let is_rising = |n: usize| is_followed(&args[n]) && lanes(n).iter().any(|&lane| lane > 0);
        match function[value].op {
            _ if args.iter().any(is_passed) => None,
            // So does a limit that ends a loop, unless it moves with the counter.
            Op::Compare(cond) if self.counters.values().any(|counter| counter.test == value) => {
                let [a, b] = [0, 1].map(|n| analysis.shape(args[n]));
                let is_level = a.is_exact() && b.is_exact() && !a.by_row && !b.by_row && a.pattern == b.pattern;
                is_level.then_some(Assumption::Agrees(cond))
            }
            Op::Select => {
                let test = &function[args[0]];
                let is_edge = matches!(test.op, Op::Compare(_))
                    && test.args.iter().all(is_followed)
                    && test.args.iter().filter(|&&side| analysis.shape(side).is_uniform()).count() == 1
                    && analysis.shape(args[0]).is_uniform();
                (is_edge && is_rising(1) != is_rising(2)).then(|| Assumption::Keeps(if is_rising(1) { 1 } else { 2 }))
            }
            _ if !args.iter().all(is_followed) => None,
            Op::Compare(cond) => Some(Assumption::Agrees(cond)),
            Op::Unary(Unary::Abs) => is_rising(0).then_some(Assumption::Keeps(0)),
            Op::Binary(Binary::SMin | Binary::SMax | Binary::UMin | Binary::UMax) => {
                let kept = 1 - args.iter().position(|&arg| analysis.shape(arg).is_uniform())?;
                self.of[args[kept]]?.sweeps.then_some(Assumption::Keeps(kept))
            }
            Op::Binary(_) => {
                let span = lanes(0).iter().map(|lane| lane.unsigned_abs()).max()?;
                let is_long = |&divisor: &u64| divisor >= LONG_PERIOD && divisor / 8 > span;
                divisor(function, value).filter(is_long).map(Assumption::OneQuotient)
            }
            _ => None,
        }
    }

    /// Whether the counters in a value stop when the first lane's do, and no clamp hides them.
    fn is_bounded(&self, function: &Function, analysis: &Analysis, value: Value, depth: u32) -> bool {
        let is_bounded = |value| depth > 0 && self.is_bounded(function, analysis, value, depth - 1);
        match function[value].op {
            _ if !self.counts(value) => true,
            Op::Param => analysis.shape(self.counters[&value].test).is_uniform(),
            Op::Binary(Binary::Add | Binary::Sub | Binary::Mul | Binary::Shl) => {
                function[value].args.iter().all(|&arg| is_bounded(arg))
            }
            _ => analysis.kept(function, value).is_some_and(is_bounded),
        }
    }
}

/// Of a quotient or a remainder, which may be written as a mask.
fn divisor(function: &Function, value: Value) -> Option<u64> {
    let constant = function.as_constant(function[value].args[1]).filter(|&bits| bits < 1 << 30)?;
    match function[value].op {
        Op::Binary(Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem) => Some(constant),
        Op::Binary(Binary::And) => Some(constant + 1).filter(|divisor| divisor.is_power_of_two()),
        _ => None,
    }
}

fn steering(prepared: &Prepared) -> EntitySet<Value> {
    let (function, mut steering) = (&prepared.body.function, EntitySet::new());
    for (_, block) in prepared.order.iter().rev() {
        let terminator = &function[block].terminator;
        steering.extend(terminator.uses().take(matches!(terminator, Terminator::Branch(..)).into()));
        for edge in terminator.edges() {
            let passed =
                function[edge.to].params.iter().zip(&edge.args).filter(|(param, _)| steering.contains(**param));
            steering.extend(passed.map(|(_, &arg)| arg).collect::<Values>());
        }
        for &value in function[block].insts.iter().rev() {
            let inst = &function[value];
            match inst.op {
                Op::Load(_) | Op::Store(_) => steering.extend(inst.args[..2].iter().copied()),
                _ if steering.contains(value) && !inst.ty.scalar.is_float() => {
                    steering.extend(inst.args.iter().copied())
                }
                _ => {}
            }
        }
    }
    steering
}
