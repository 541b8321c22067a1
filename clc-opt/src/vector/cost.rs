//! Chooses the tile for a body: scalar code or vectors, how many vectors in flight, and in which directions.
//!
//! Costs are rough cycles on a recent x86 core. They only have to rank the choices.

use clc_ir::{Binary, Op, Scalar, Terminator, Unary, Value, VectorUnit};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::Prepared;
use super::analysis::Analysis;
use super::clusters::{Clusters, Role, Site};
use super::lanes::MOST_LANES;
use super::memory::RECORD_FIELDS;
use super::order::Position;
use super::shape::Trust;
use super::tile::{MOST_ROWS, Tile};
use crate::item::grid::Grid;
use crate::{Remark, WIDEST_TILE};

/// How often a loop is assumed to go round.
const TRIPS: f32 = 16.0;

/// The average cost in scalar code of a branch that work-items take differently.
const MISPREDICTION: f32 = 1.0;

/// The most instructions that interleaving may grow a body to.
const CODE_BUDGET: usize = 2400;

/// The private memory that a tile may grow to, so that it stays in the first cache.
const PRIVATE_BUDGET: u64 = 36 << 10;

pub struct Choice {
    pub tile: Tile,
    pub analysis: Analysis,
    /// For one work-item; `None` if there is a loop.
    pub cycles: Option<f32>,
}

pub fn choose(
    prepared: &Prepared,
    grid: &Grid,
    unit: VectorUnit,
    private_bytes: u64,
    remarks: &mut Vec<Remark>,
) -> Choice {
    let has_loop = prepared.order.nodes.iter().any(|node| node.depth > 0);
    let mut scalar = |message| {
        remarks.push(Remark { location: Default::default(), message });
        let tile = Tile::single();
        Choice { analysis: prepared.analyse(grid, &tile), tile, cycles: (!has_loop).then(|| scalar_cycles(prepared)) }
    };
    if grid.lanes() == 1 {
        return scalar("one lane: too few work-items to fill a vector");
    }
    if !grid.sub_groups && may_wait(prepared) {
        return scalar("one lane: a loop may wait for another work-item");
    }
    let mut tile =
        Tile::new(grid, [if grid.sub_groups { clc_ir::abi::SUB_GROUP_SIZE / grid.lanes() } else { 1 }, 1, 1]);
    let mut analysis = prepared.analyse(grid, &tile);
    let survey = Survey::new(prepared, &analysis, &tile, grid);
    let useful = grid.size().map_or(1.0, |size| size.iter().product::<u32>() as f32 / grid.homes(0) as f32);
    let cycles = survey.cycles / (useful * tile.lanes as f32);
    if !grid.sub_groups {
        // Scalar code seldom reaches its estimate, while that for diverging lanes is already a guess.
        let margin = if survey.loops_diverge { 1.0 } else { 1.8 };
        if cycles > margin * scalar_cycles(prepared) + survey.scalar_stalls {
            return scalar("one lane: gathers or divergence would cost more than vectors gain");
        }
        let spread = spread(
            grid,
            survey.parts(prepared, &analysis, unit, private_bytes),
            survey.shares_across_rows || survey.loops_diverge,
        );
        if spread != [1; 3] {
            tile = Tile::new(grid, spread);
            analysis = prepared.analyse(grid, &tile);
        }
    }
    Choice { tile, analysis, cycles: (!has_loop).then_some(cycles) }
}

/// Turns the vectors of a range to run along dimension 1 if memory is laid out that way.
pub fn direction(prepared: &Prepared, grid: &Grid) -> Grid {
    let Some(upright) = grid.upright().filter(|_| !may_wait(prepared)) else { return *grid };
    let survey = |grid: &Grid| {
        let tile = Tile::new(grid, [1; 3]);
        Survey::new(prepared, &prepared.analyse(grid, &tile), &tile, grid)
    };
    let flat = survey(grid);
    if flat.scatters && survey(&upright).cycles < 0.8 * flat.cycles { upright } else { *grid }
}

/// Lays up to `parts` vectors side by side.
fn spread(grid: &Grid, parts: u32, rows_first: bool) -> [u32; 3] {
    let room = grid.room();
    let rows_each = if grid.vector[0] >= 4 { grid.lanes() / grid.vector[0] } else { 1 };
    let mut left = parts.min(WIDEST_TILE / grid.lanes()).min(MOST_ROWS as u32 / rows_each);
    let mut spread = [1; 3];
    let along = grid.along();
    for d in if rows_first { [1 - along, along, 2] } else { [along, 1 - along, 2] } {
        spread[d] = room[d].min(left);
        left /= spread[d];
    }
    spread
}

/// Lanes that spin on a lock would keep the lane that holds it from going on.
fn may_wait(prepared: &Prepared) -> bool {
    let (function, order) = (&prepared.body.function, &prepared.order);
    let mut polled = SecondaryMap::<Value, bool>::with_capacity(function.values.len());
    let mut found = false;
    // The second round follows a polled value back to the top of its loop.
    for (position, block) in order.iter().chain(order.iter()) {
        let Some(header) = order.node(position).header else { continue };
        for &value in &function[block].insts {
            polled[value] = match function[value].op {
                Op::Atomic(..) => true,
                Op::Load(access) if access.volatile => true,
                _ => function[value].args.iter().any(|&arg| polled[arg]),
            };
        }
        for edge in function[block].terminator.edges() {
            function[edge.to].params.iter().zip(&edge.args).for_each(|(&param, &arg)| polled[param] |= polled[arg]);
        }
        if matches!(function[block].terminator, Terminator::Branch(condition, _) if polled[condition]) {
            let mut targets = function[block].terminator.successors().map(|to| order.positions[to]);
            found |= targets.any(|target| order.node(header).exits.contains(&target));
            // What the arms choose between may decide a later exit.
            let arms = (position + 1..=order.node(header).latch.unwrap_or(position))
                .filter(|&at| order.node(at).header == Some(header));
            arms.flat_map(|at| &function[order.blocks[at as usize]].params).for_each(|&param| polled[param] = true);
        }
    }
    found
}

fn weight(prepared: &Prepared, position: Position) -> f32 {
    let cold = prepared.body.function[prepared.order.blocks[position as usize]].cold;
    TRIPS.powi(prepared.order.node(position).depth.min(6) as i32) * if cold { 0.01 } else { 1.0 }
}

fn scalar_cycles(prepared: &Prepared) -> f32 {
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
struct Survey {
    cycles: f32,
    /// Instructions that each further vector adds.
    vector_insts: usize,
    takes_lanes_singly: bool,
    /// Some access is not contiguous.
    scatters: bool,
    /// What scalar code would lose to branches that differ between work-items.
    scalar_stalls: f32,
    /// Lanes leave some loop at different times, which happens less in a square tile than in a long one.
    loops_diverge: bool,
    /// A loop reads what other rows of the grid read too.
    shares_across_rows: bool,
}

impl Survey {
    fn new(prepared: &Prepared, analysis: &Analysis, tile: &Tile, grid: &Grid) -> Self {
        let (function, lanes) = (&prepared.body.function, tile.lanes as f32);
        let mut survey = Self::default();
        let mut follows_row = SecondaryMap::<Value, bool>::with_capacity(function.values.len());
        for (value, parameter) in prepared.body.parameters.iter(function) {
            follows_row[value] = parameter.input == crate::item::Input::Item(1 - grid.along() as u8);
        }
        for (position, block) in prepared.order.iter() {
            let clusters = Clusters::new(function, block, analysis, tile);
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
                        access_cost(&site, clusters.role(value), analysis, tile, halves)
                    }
                    (Op::Atomic(..) | Op::Service(_), _) => {
                        survey.takes_lanes_singly = true;
                        (2.0 * lanes, 4)
                    }
                    (Op::Binary(Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem), _) => {
                        if function.as_constant(inst.args[1]).is_some() {
                            (3.0 * halves * halves, 6)
                        } else {
                            (if halves > 1.0 { 6.0 * lanes } else { 12.0 }, 10)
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
            let header = prepared.order.node(position).header;
            let diverges = header.is_some_and(|header| !analysis.steps[header as usize].carried.is_empty());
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

    /// How many vectors to keep in flight: enough to hide latency, while registers and the code budget last.
    fn parts(&self, prepared: &Prepared, analysis: &Analysis, unit: VectorUnit, private_bytes: u64) -> u32 {
        let hot = super::pressure::Hot::new(prepared, analysis);
        // The peak is brief, and a spilled operand is read straight from memory.
        let by_registers = u32::from(unit.registers) * 9 / 8 / hot.registers.max(1);
        let by_code = (CODE_BUDGET / self.vector_insts.max(1)) as u32;
        let by_cache = (PRIVATE_BUDGET / (private_bytes * u64::from(unit.lanes)).max(1)) as u32;
        let by_lanes = if self.takes_lanes_singly { MOST_LANES as u32 } else { WIDEST_TILE } / u32::from(unit.lanes);
        let wanted = match (hot.is_loop, hot.slack) {
            // More lanes wait longer for the slowest, and their masks outnumber the mask registers.
            (true, 3.0..) if !self.loops_diverge => 8,
            (true, _) => 4,
            _ if self.takes_lanes_singly => 4,
            (false, 2.5..) if self.vector_insts >= 30 => 4,
            (false, ..2.0) if self.vector_insts >= 150 => 1,
            (false, _) => 2,
        };
        1 << by_registers.min(by_code).min(by_cache).min(by_lanes).min(wanted).max(1).ilog2()
    }
}

/// Cycles and instructions.
fn access_cost(site: &Site, role: Role<'_>, analysis: &Analysis, tile: &Tile, halves: f32) -> (f32, usize) {
    let shape = site.shape(analysis);
    let shared = match role.fields() {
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
        Trust::Likely => (direct + 1.5 + 0.1 * scattered, 12),
        Trust::Possible => (0.5 * (direct + scattered) + 1.5, 12),
        Trust::None => (scattered, 6),
    }
}
