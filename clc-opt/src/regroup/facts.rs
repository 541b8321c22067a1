//! What is known of each value before anything is regrouped.

use clc_ir::cfg::Cfg;
use clc_ir::{BlockId, Function, Op, Scalar, Space, Value};
use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;

use super::slots::is_plain_access;
use crate::range::Range;
use crate::scalar::{bits, incoming};

/// After this many walks, nothing is assumed of what loops carry.
const ROUNDS: usize = 5;

/// Counts through the function in an order that respects dominance. A block's parameters share the place of its start.
pub type Place = u32;

/// The bytes from one address that a block reads with no effect in between. All of them can be read anywhere there.
#[derive(Clone, Copy)]
pub struct Span {
    pub first_load: Value,
    pub start: i64,
    pub end: i64,
}

pub struct Facts {
    pub places: SecondaryMap<Value, Place>,
    pub starts: SecondaryMap<BlockId, Place>,
    pub homes: SecondaryMap<Value, PackedOption<BlockId>>,
    pub spans: Vec<Span>,
    pub span_of: FxHashMap<Value, usize>,
    /// The bits that may be set.
    possible: Vec<u64>,
    ranges: Vec<Option<Range>>,
}

impl Facts {
    pub fn new(function: &Function, cfg: &Cfg) -> Self {
        let (places, starts, homes, spans, span_of) = Default::default();
        let (possible, ranges) = (vec![u64::MAX; function.values.len()], vec![None; function.values.len()]);
        let mut facts = Self { places, starts, homes, spans, span_of, possible, ranges };
        facts.walk(function, cfg);
        for round in 1.. {
            if facts.find_ranges(function, cfg, round >= ROUNDS) {
                break;
            }
        }
        facts
    }

    pub fn possible(&self, function: &Function, value: Value) -> u64 {
        function.as_constant(value).unwrap_or(function.ty(value).scalar.truncate(self.possible[value.index()]))
    }

    /// A `Bool` counts as -1 or 0.
    pub fn range(&self, function: &Function, value: Value) -> Range {
        let scalar = function.ty(value).scalar;
        match function[value].op {
            _ if scalar == Scalar::Bool => Range { least: -1, most: 0 },
            Op::Const(bits) => Range::exactly(scalar, bits),
            Op::ConstLanes(table) => {
                let lanes = function.table(table).iter().map(|&bits| Range::exactly(scalar, bits));
                lanes.reduce(Range::either).expect("a vector has lanes")
            }
            _ => self.ranges[value.index()].unwrap_or(Range::whole(scalar)),
        }
    }

    fn walk(&mut self, function: &Function, cfg: &Cfg) {
        let mut place = 0;
        for &block in &cfg.order {
            self.starts[block] = place;
            for &param in &function[block].params {
                (self.places[param], self.homes[param]) = (place, block.into());
            }
            let mut open = FxHashMap::default();
            for &value in &function[block].insts {
                let inst = &function[value];
                place += 1;
                (self.places[value], self.homes[value]) = (place, block.into());
                self.possible[value.index()] =
                    bits::possible(function, inst.op, inst.ty, &inst.args, |arg| self.possible(function, arg));
                if inst.op.has_effect() && !open.is_empty() {
                    open = FxHashMap::default();
                }
                self.note_load(function, value, &mut open);
            }
            place += 1;
        }
    }

    fn note_load(&mut self, function: &Function, load: Value, open: &mut FxHashMap<(Value, Value, Space), usize>) {
        let (Op::Load(access), &[base, index, mask]) = (function[load].op, &function[load].args[..]) else { return };
        let ty = function.ty(load);
        if ty.scalar != Scalar::I32 || !is_plain_access(function, load) {
            return;
        }
        let size = i64::from(access.width.bytes(ty.scalar));
        for lane in (0..ty.lanes).filter(|&lane| function.constant_lane(mask, lane.into()) == Some(1)) {
            let start = i64::from(access.offset) + i64::from(lane) * size;
            let number = *open.entry((base, index, access.space)).or_insert_with(|| {
                self.spans.push(Span { first_load: load, start, end: start });
                self.spans.len() - 1
            });
            let span = &mut self.spans[number];
            (span.start, span.end) = (span.start.min(start), span.end.max(start + size));
            self.span_of.insert(load, number);
        }
    }

    /// One walk, which assumes that a loop keeps its vectors in the ranges found so far. Says whether that held.
    fn find_ranges(&mut self, function: &Function, cfg: &Cfg, gives_up: bool) -> bool {
        let params = |block: BlockId| {
            let is_followed = |(_, param): &(usize, Value)| {
                function.ty(*param).is_vector() && function.ty(*param).scalar == Scalar::I32
            };
            function[block].params.iter().copied().enumerate().filter(is_followed)
        };
        for &block in &cfg.order {
            let is_header = cfg.predecessors(block).iter().any(|&from| cfg.position(from) >= cfg.position(block));
            for (index, param) in params(block) {
                let earlier = cfg.predecessors(block).iter().filter(|&&from| cfg.position(from) < cfg.position(block));
                let edges = earlier.flat_map(|&from| function[from].terminator.edges()).filter(|edge| edge.to == block);
                let arriving = edges.map(|edge| self.range(function, edge.args[index]));
                let assumed = self.ranges[param.index()].filter(|_| is_header);
                self.ranges[param.index()] =
                    arriving.chain(assumed).reduce(Range::either).filter(|_| !(is_header && gives_up));
            }
            for &value in function[block].insts.iter().filter(|&&value| function.ty(value).scalar == Scalar::I32) {
                self.ranges[value.index()] = Range::of_result(function, value, |arg| self.range(function, arg));
            }
        }
        let mut held = true;
        for (block, (index, param)) in cfg.order.iter().flat_map(|&block| params(block).map(move |each| (block, each)))
        {
            let (assumed, edges) = (self.range(function, param), incoming(function, cfg, block));
            let found = edges.map(|edge| self.range(function, edge.args[index])).fold(assumed, Range::either);
            if found != assumed {
                let types = [(1, false), (1, true), (2, false), (2, true), (4, true)];
                let mut wider = types.into_iter().map(|(bytes, signed)| Range::of_bytes(bytes, signed));
                (self.ranges[param.index()], held) = (wider.find(|&range| found.is_within(range)), false);
            }
        }
        held
    }
}
