//! Finds the tests of ids that nearly every tile passes or fails as a whole, such as `x < width` and `max(x + i, 0)`.
//!
//! The code for *interior* tiles assumes that they do, so it needs no masks or guesses for them. A few scalar
//! comparisons, which [`super::edges`] makes, send the other tiles to general code.

use clc_ir::cfg::{Cfg, Loops};
use clc_ir::{Binary, Cond, Function, Op, Type, Value};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::Prepared;
use super::analysis::Analysis;
use crate::counter::Counter;
use crate::item::Input;
use crate::item::grid::{Grid, Space};

/// How deep in a sum a counter may be.
const DEPTH: u32 = 6;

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
    /// A minimum or maximum is this operand in all lanes.
    Keeps(usize),
}

pub struct Sources {
    of: SecondaryMap<Value, Option<Source>>,
    /// Those whose start and limit depend on no other.
    pub counters: FxHashMap<Value, Counter>,
}

impl Sources {
    pub fn new(prepared: &Prepared, grid: &Grid) -> Self {
        let (body, function) = (&prepared.body, &prepared.body.function);
        let mut sources =
            Self { of: SecondaryMap::with_capacity(function.values.len()), counters: FxHashMap::default() };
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
            | Op::Compare(_) => Some(source),
            Op::Binary(Binary::Mul) if counted < 2 => Some(source),
            Op::Binary(Binary::Shl) if constant().is_some() => Some(source),
            _ if source.counts => None,
            Op::Binary(Binary::And) if constant().is_some_and(|bits| bits >> 31 != 0) => Some(source),
            Op::Binary(Binary::And | Binary::SRem | Binary::URem) => Some(Source::default()),
            Op::Unary(_) | Op::Binary(_) | Op::Convert(_) | Op::Select => Some(source),
            _ => None,
        }
    }

    /// For an instruction whose shape is not exact.
    pub fn assumption(&self, function: &Function, analysis: &Analysis, value: Value) -> Option<Assumption> {
        let (&[a, b], Some(Source { sweeps: true, .. })) = (&function[value].args[..], self.of[value]) else {
            return None;
        };
        let (shapes, sides) = ([a, b].map(|side| analysis.shape(side)), [self.of[a]?, self.of[b]?]);
        let is_loop_test = self.counters.values().any(|counter| counter.test == value);
        // A counter that runs through the ids meets every tile, and so does a limit that ends its loop.
        if shapes.iter().any(|shape| !shape.is_exact() || shape.by_row)
            || sides.iter().any(|side| side.counts && !side.sweeps)
            || (is_loop_test && shapes[0].pattern != shapes[1].pattern)
            || (!is_loop_test && ![a, b].iter().all(|&side| self.is_bounded(function, analysis, side, DEPTH)))
        {
            return None;
        }
        match function[value].op {
            Op::Compare(cond) => Some(Assumption::Agrees(cond)),
            Op::Binary(Binary::SMin | Binary::SMax | Binary::UMin | Binary::UMax) => {
                let kept = 1 - shapes.iter().position(|shape| shape.is_uniform())?;
                sides[kept].sweeps.then_some(Assumption::Keeps(kept))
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
