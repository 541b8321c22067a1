//! Estimates what a body costs as scalar code and as vectors.
//!
//! Costs are rough cycles on a recent x86 core. They only have to rank the choices.

use clc_ir::{Binary, Op, Scalar, Space, Terminator, Unary, Value, VectorUnit};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::Prepared;
use super::analysis::Analysis;
use super::clusters::{Clusters, Site};
use super::lanes::MOST_LANES;
use super::memory::RECORD_FIELDS;
use super::order::Position;
use super::shape::Trust;
use super::tile::Tile;
use super::walks::Walks;
use crate::WIDEST_TILE;
use crate::item::grid::Grid;

/// How often a loop is assumed to go round.
const TRIPS: f32 = 16.0;

/// The average cost in scalar code of a branch that work-items take differently.
const MISPREDICTION: f32 = 1.0;

/// The most instructions that interleaving may grow a body to.
const CODE_BUDGET: usize = 2400;

/// The private memory that a tile may grow to, so that it stays in the first cache.
const PRIVATE_BUDGET: u64 = 36 << 10;

/// How much faster a loop is taken to be with its trips packed into vectors. Some loops are too short to gain.
const PACKED_GAIN: f32 = 5.0;

fn weight(prepared: &Prepared, position: Position) -> f32 {
    let cold = prepared.body.function[prepared.order.blocks[position as usize]].cold;
    TRIPS.powi(prepared.order.node(position).depth.min(6) as i32) * if cold { 0.01 } else { 1.0 }
}

pub fn scalar_cycles(prepared: &Prepared, packed: &Walks) -> f32 {
    let weight = |prepared, position| {
        let is_packed = packed.around(prepared, position).is_some_and(|walk| walk.packs);
        weight(prepared, position) / if is_packed { PACKED_GAIN } else { 1.0 }
    };
    let function = &prepared.body.function;
    let inst = |&value: &Value| match (function[value].op, function.ty(value).scalar) {
        (Op::Binary(Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem), _) => {
            if function.as_constant(function[value].args[1]).is_some() { 1.0 } else { 6.0 }
        }
        (Op::Binary(Binary::FDiv) | Op::Unary(Unary::Sqrt | Unary::Rsqrt), _) => 4.0,
        (Op::Atomic(..), _) => 2.0,
        (Op::Load(_) | Op::Store(_), _) => 0.6,
        (_, Scalar::F32 | Scalar::F64) => 0.5,
        _ => 0.25,
    };
    let block = |(position, block): (Position, clc_ir::BlockId)| {
        weight(prepared, position) * (0.5 + function[block].insts.iter().map(inst).sum::<f32>())
    };
    let chain = |(position, _)| Some(weight(prepared, position) * carried_latency(prepared, position)?);
    // Chains of different work-items overlap a little.
    prepared.order.iter().map(block).sum::<f32>().max(0.7 * prepared.order.iter().filter_map(chain).sum::<f32>())
}

/// The longest chain in scalar code from one trip to the next of the innermost loop with this header.
fn carried_latency(prepared: &Prepared, header: Position) -> Option<f32> {
    let (function, order) = (&prepared.body.function, &prepared.order);
    let latch =
        order.node(header).latch.filter(|&latch| (header..latch).all(|at| order.node(at).header == Some(header)))?;
    let blocks = &order.blocks[header as usize..=latch as usize];
    let carried = function[blocks[0]].params.iter().zip(&function[blocks[blocks.len() - 1]].terminator.edges()[0].args);
    let chain = |(&param, &next): (&Value, &Value)| {
        let mut ready = FxHashMap::from_iter([(param, 0f32)]);
        for &value in blocks.iter().flat_map(|&block| &function[block].insts) {
            let operands = function[value].args.iter().filter_map(|arg| ready.get(arg).copied()).reduce(f32::max);
            let latency = match (function[value].op, function.ty(value).scalar) {
                (Op::Load(_), _) => 8.0,
                (_, Scalar::F32 | Scalar::F64) => 3.5,
                _ => 1.0,
            };
            ready.extend(operands.map(|operands| (value, operands + latency)));
        }
        ready.get(&next).copied().unwrap_or(0.0)
    };
    carried.take(8).map(chain).reduce(f32::max)
}

/// What a body is like at one vector.
#[derive(Default)]
pub struct Survey {
    pub cycles: f32,
    /// Instructions that each further vector adds.
    pub vector_insts: usize,
    pub takes_lanes_singly: bool,
    /// Some access is not contiguous.
    pub scatters: bool,
    /// Some access is contiguous only if a guess holds.
    pub guesses: bool,
    /// A work-item moves so many neighbouring fields that they could fill vectors alone.
    pub has_wide_records: bool,
    /// What scalar code would lose to branches that differ between work-items.
    pub scalar_stalls: f32,
    /// Lanes leave some loop at different times, which happens less in a square tile than in a long one.
    pub loops_diverge: bool,
    /// A loop reads what other rows of the grid read too.
    pub shares_across_rows: bool,
    /// How many vectors of the narrowest elements that are stored side by side would fill a register.
    pub narrow_parts: u32,
}

impl Survey {
    /// As it will be once `walks` are unrolled.
    pub fn new(prepared: &Prepared, analysis: &Analysis, tile: &Tile, grid: &Grid, walks: &Walks) -> Self {
        let (function, lanes) = (&prepared.body.function, tile.lanes as f32);
        let mut survey = Self::default();
        let mut follows_row = SecondaryMap::<Value, bool>::with_capacity(function.values.len());
        for (value, parameter) in prepared.body.parameters.iter(function) {
            follows_row[value] = parameter.input == crate::item::Input::Item(grid.axes()[1] as u8);
        }
        for (position, block) in prepared.order.iter() {
            let clusters = Clusters::new(function, block, analysis, tile);
            let header = prepared.order.node(position).header;
            let diverges = header.is_some_and(|header| !analysis.steps[header as usize].carried.is_empty());
            let mut cycles = 0.5;
            for &value in &function[block].insts {
                let inst = &function[value];
                follows_row[value] = inst.args.iter().any(|&arg| follows_row[arg]);
                let site = Site::new(function, value);
                if site.map_or(analysis.shape(value).is_exact(), |site| site.shape(analysis).is_uniform()) {
                    cycles += 0.25;
                    continue;
                }
                let halves = if site.map_or(inst.ty.scalar, |site| site.scalar).bits() == 64 { 2.0 } else { 1.0 };
                let (cost, size) = match (inst.op, site) {
                    (_, Some(site)) => {
                        let is_looped = prepared.order.node(position).depth > 0;
                        survey.shares_across_rows |= is_looped && site.stored.is_none() && !follows_row[value];
                        survey.scatters |= !site.is_plain(analysis, tile) || site.shape(analysis).trust > Trust::Likely;
                        survey.guesses |= !site.shape(analysis).is_exact();
                        let steps = walks.around(prepared, position).map_or(1, |walk| walk.steps_together(&site));
                        let fields = clusters.role(value).fields();
                        let is_dense = site.stride(analysis, tile, 0) == Some(i64::from(site.size()) * fields as i64);
                        if site.stored.is_some() && is_dense {
                            let filled = 1 << (site.size() * fields as u32).trailing_zeros();
                            survey.narrow_parts = survey.narrow_parts.max(4 / filled);
                        }
                        survey.has_wide_records |= 2 * fields >= tile.lanes;
                        access_cost(&site, fields * steps, analysis, tile, diverges)
                    }
                    (Op::SubGroupCombine(..), _) => (3.2 * halves, 8),
                    (Op::Atomic(..) | Op::Service(_), _) => {
                        survey.takes_lanes_singly = true;
                        (2.0 * lanes, 4)
                    }
                    (Op::Binary(Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem), _) => {
                        if function.as_constant(inst.args[1]).is_some() {
                            (3.0 * halves * halves, 6)
                        } else {
                            (12.0 * halves, 10)
                        }
                    }
                    (Op::Binary(Binary::FDiv) | Op::Unary(Unary::Sqrt | Unary::Rsqrt), _) => (4.0 * halves, 2),
                    _ => (0.4 * halves, halves as usize),
                };
                cycles += cost;
                survey.vector_insts += size;
            }
            for edge in function[block].terminator.edges() {
                function[edge.to]
                    .params
                    .iter()
                    .zip(&edge.args)
                    .for_each(|(&param, &arg)| follows_row[param] |= follows_row[arg]);
            }
            survey.cycles += cycles * weight(prepared, position) * if diverges { 1.7 } else { 1.0 };
            survey.loops_diverge |= diverges;
            if matches!(function[block].terminator, Terminator::Branch(test, _) if !analysis.shape(test).is_uniform())
                && !diverges
            {
                survey.scalar_stalls += MISPREDICTION * weight(prepared, position);
            }
        }
        survey
    }

    pub fn most_parts(&self, unit: VectorUnit) -> u32 {
        (if self.takes_lanes_singly { MOST_LANES as u32 } else { WIDEST_TILE }) / u32::from(unit.lanes)
    }

    /// How many vectors to keep in flight: enough to hide latency, while registers and the code budget last.
    pub fn parts(
        &self,
        prepared: &Prepared,
        analysis: &Analysis,
        unit: VectorUnit,
        private_bytes: u64,
        transposes: bool,
    ) -> u32 {
        let hot = super::pressure::Hot::new(prepared, analysis);
        // The peak is brief, and a spilled operand is read straight from memory.
        let by_registers = u32::from(unit.registers) * 9 / 8 / hot.registers.max(1) + 4 * u32::from(transposes);
        let by_code = (CODE_BUDGET / self.vector_insts.max(1)) as u32;
        let by_cache = (PRIVATE_BUDGET / (private_bytes * u64::from(unit.lanes)).max(1)) as u32;

        let wanted = match (hot.is_loop, hot.slack) {
            _ if transposes => 8,
            // More lanes wait longer for the slowest, and their masks outnumber the mask registers.
            (true, 3.0..) if !self.loops_diverge => 8,
            (true, _) => 4,
            _ if self.takes_lanes_singly => 4,
            (false, 2.5..) if self.vector_insts >= 30 => 4,
            (false, ..2.0) if self.vector_insts >= 150 => 1,
            (false, _) => 2,
        };
        // Regrouping puts narrow vectors back into one register.
        let parts =
            by_registers.min(wanted).max(if hot.is_loop || self.vector_insts >= 150 { 1 } else { self.narrow_parts });
        parts.min(by_code).min(by_cache).min(self.most_parts(unit)).max(1).isolate_highest_one()
    }
}

/// Cycles and instructions.
fn access_cost(site: &Site, fields: usize, analysis: &Analysis, tile: &Tile, diverges: bool) -> (f32, usize) {
    let (shape, halves) = (site.shape(analysis), if site.scalar.bits() == 64 { 2.0 } else { 1.0 });
    let shared = match fields {
        1 => 1.0,
        fields if fields < RECORD_FIELDS => 0.6,
        fields => 0.1 + 0.8 / fields as f32,
    };
    let scattered = tile.lanes as f32 * shared * if site.size() < 4 { 2.0 } else { 1.35 };
    let reach =
        analysis.patterns.get(shape.pattern)[..tile.lanes].iter().map(|lane| lane.unsigned_abs()).max().unwrap_or(0);
    let windows = (reach as f32 / (tile.lanes as f32 * site.size() as f32)).ceil().max(1.0);
    let direct =
        if site.is_plain(analysis, tile) { 0.6 * halves } else { (1.5 * halves * windows * shared).min(scattered) };
    match shape.trust {
        Trust::Exact => (direct, 1 + direct as usize),
        // Work-items that go their own ways do not keep their stacks level.
        Trust::Likely if diverges && site.access.space == Space::Private => (scattered + 1.5, 12),
        Trust::Likely => (direct + 1.5 + 0.1 * scattered, 12),
        Trust::Possible => (0.5 * (direct + scattered) + 1.5, 12),
        Trust::None => (scattered, 6),
    }
}
