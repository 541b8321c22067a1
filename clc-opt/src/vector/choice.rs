//! Chooses the tile for a body: scalar code or vectors, how many vectors in flight, and in which directions. Where the
//! estimates are too close to trust, it names the other choice for the tuner to time.

use clc_ir::VectorUnit;

use super::Prepared;
use super::analysis::Analysis;
use super::clusters::Site;
use super::cost::{Survey, scalar_cycles};
use super::tile::{MOST_ROWS, Tile};
use super::waits::may_wait;
use super::walks::Walks;
use super::{leaders, sub_groups};
use crate::item::grid::Grid;
use crate::{Lanes, Remark, Style, WIDEST_TILE};

/// Vectors that are estimated to gain more than this factor surely gain.
const SURE_GAIN: f32 = 3.0;

/// Kernels are mostly written for dimension 0, so another must be estimated to gain this much.
const TURNING_COST: f32 = 1.25;

/// The most instructions that the tuner may grow a body to.
const TUNED_CODE_BUDGET: usize = 8000;

/// Each block that lanes wait at, and each loop that they are in, takes masks. With more than this many, compiling
/// vectors takes quadratic time and gains nothing.
const MOST_TARGETS: usize = 256;
const MOST_DEPTH: u32 = 32;

/// A larger body is not compiled a second time for interior tiles.
const MOST_SPLIT_VALUES: usize = 1200;

pub struct Plan {
    pub tile: Tile,
    pub analysis: Analysis,
}

pub struct Choice {
    pub main: Plan,
    /// If the main plan is for interior tiles only: that for the others, whose tile divides the main one.
    pub edge: Option<Plan>,
    /// For one work-item; `None` if there is a loop.
    pub cycles: Option<f32>,
}

#[derive(Default)]
pub struct Advice {
    pub remarks: Vec<Remark>,
    pub alternatives: Vec<Style>,
}

pub struct Chooser<'a> {
    pub unit: VectorUnit,
    pub style: Style,
    /// Of one work-item.
    pub private_bytes: u64,
    /// Whether the body may be emitted twice.
    pub may_copy: bool,
    pub advice: &'a mut Advice,
}

impl Chooser<'_> {
    fn offer(&mut self, style: Style) {
        if style != self.style && !self.advice.alternatives.contains(&style) {
            self.advice.alternatives.push(style);
        }
    }

    /// Whether interior tiles may get code of their own.
    fn may_split(&self, prepared: &Prepared, grid: &Grid) -> bool {
        let is_modest = prepared.body.function.values.len() <= MOST_SPLIT_VALUES;
        self.may_copy && !self.style.all_edges && !grid.sub_groups && is_modest
    }

    /// Turns the vectors of a range to run along the dimension in which memory is laid out.
    pub fn direction(&mut self, prepared: &Prepared, grid: &Grid, lanes: u32) -> Grid {
        if grid.turned(lanes).next().is_none() || obstacle(prepared).is_some() {
            return *grid;
        }
        let splits = self.may_split(prepared, grid);
        let survey = |grid: &Grid| {
            let tile = Tile::new(grid, [1; 3]);
            Survey::new(prepared, &prepared.analyse_for(splits, grid, &tile), &tile, grid, &Walks::default())
        };
        let flat = (grid.lanes() > 1).then(|| survey(grid));
        if flat.as_ref().is_some_and(|flat| !flat.scatters && grid.vector[0] == lanes) {
            return *grid;
        }
        let turned = grid.turned(lanes).map(|turned| (TURNING_COST * survey(&turned).cycles, turned));
        let mut ranked: Vec<(f32, Grid)> = flat.map(|flat| (flat.cycles, *grid)).into_iter().chain(turned).collect();
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        if ranked.get(1).is_some_and(|second| second.0 < SURE_GAIN * ranked[0].0) {
            self.offer(Style { turned: !self.style.turned, ..self.style });
        }
        ranked[usize::from(self.style.turned).min(ranked.len() - 1)].1
    }

    /// Also reshapes the loops to suit the choice.
    pub fn choose(&mut self, mut prepared: Prepared, grid: &Grid) -> (Prepared, Choice) {
        if grid.lanes() == 1 {
            return self.one_lane(prepared, grid, "one lane: too few work-items to fill a vector");
        }
        let (in_step, obstacle) = (grid.sub_groups && sub_groups::are_used(&prepared), obstacle(&prepared));
        if let Some(message) = obstacle.filter(|_| !in_step) {
            return self.one_lane(prepared, grid, message);
        }
        let fewest = if in_step { sub_groups::vectors_each(grid) } else { 1 };
        let mut tile = Tile::new(grid, [fewest, 1, 1]);
        let splits = obstacle.is_none() && self.may_split(&prepared, grid);
        let analyse = |prepared: &Prepared, tile: &Tile| prepared.analyse_for(splits, grid, tile);
        let mut analysis = analyse(&prepared, &tile);
        if super::branches::split_mixed_tests(&mut prepared, &analysis) {
            prepared = prepared.reordered();
            analysis = analyse(&prepared, &tile);
        }
        let walks = Walks::for_vectors(&prepared, &analysis, &tile);
        let mut survey = Survey::new(&prepared, &analysis, &tile, grid, &walks);
        let useful = grid.size().map_or(1.0, |size| size.iter().product::<u32>() as f32 / grid.homes(0) as f32);
        let cycles = survey.cycles / (useful * tile.lanes as f32);
        if !in_step && !self.wants_vectors(&prepared, &survey, cycles) {
            return self.one_lane(prepared, grid, "one lane: gathers or divergence would cost more than vectors gain");
        }
        if walks.unroll(&mut prepared) {
            prepared = prepared.reordered();
            analysis = analyse(&prepared, &tile);
            survey = Survey::new(&prepared, &analysis, &tile, grid, &Walks::default());
        }
        let mut spread = if obstacle.is_some() { [1; 3] } else { self.spread(&prepared, &analysis, &survey, grid) };
        if grid.size().is_some() {
            spread[0] =
                spread[0].min(leaders::count(&prepared).div_ceil(grid.vector[0]).min(WIDEST_TILE).next_power_of_two());
        }
        if spread.iter().product::<u32>() > fewest {
            tile = Tile::new(grid, spread);
            analysis = analyse(&prepared, &tile);
        }
        let cycles = (!prepared.has_loop()).then_some(cycles);
        let is_cut = grid.cuts(tile.size).contains(&true);
        let edge = (splits && (is_cut || !analysis.assumed.is_empty())).then(|| {
            self.offer(Style { all_edges: true, ..self.style });
            // Without a loop, the core overlaps one vector with the next by itself.
            let tile = if prepared.has_loop() { tile.clone() } else { Tile::new(grid, [1; 3]) };
            Plan { analysis: prepared.analyse(grid, &tile), tile }
        });
        (prepared, Choice { main: Plan { tile, analysis }, edge, cycles })
    }

    fn one_lane(&mut self, mut prepared: Prepared, grid: &Grid, message: &'static str) -> (Prepared, Choice) {
        self.advice.remarks.push(Remark { location: Default::default(), message });
        if Walks::for_packing(&prepared, self.unit.lanes.into()).unroll(&mut prepared) {
            prepared = prepared.reordered();
        }
        let (tile, cycles) =
            (Tile::single(), (!prepared.has_loop()).then(|| scalar_cycles(&prepared, &Walks::default())));
        let analysis = prepared.analyse(grid, &tile);
        (prepared, Choice { main: Plan { tile, analysis }, edge: None, cycles })
    }

    fn wants_vectors(&mut self, prepared: &Prepared, survey: &Survey, cycles: f32) -> bool {
        let scalar = scalar_cycles(prepared, &Walks::for_packing(prepared, self.unit.lanes.into()));
        // Scalar code seldom reaches its estimate, while that for diverging lanes is already a guess.
        let estimated = cycles <= if survey.loops_diverge { 1.0 } else { 1.8 } * scalar + survey.scalar_stalls;
        let is_hard_to_estimate =
            survey.has_wide_records || (survey.loops_diverge && survey.guesses) || survey.takes_lanes_singly;
        if estimated && cycles * SURE_GAIN < scalar && !is_hard_to_estimate {
            return true;
        }
        self.offer(Style { lanes: if estimated { Lanes::One } else { Lanes::Many }, ..self.style });
        self.style.lanes == Lanes::Many || (estimated && self.style.lanes != Lanes::One)
    }

    fn spread(&mut self, prepared: &Prepared, analysis: &Analysis, survey: &Survey, grid: &Grid) -> [u32; 3] {
        let (style, transposes) = (self.style, survey.scatters && transposes(prepared, grid));
        let estimated = survey.parts(prepared, analysis, self.unit, self.private_bytes, transposes);
        let estimated = sub_groups::most_vectors(prepared, analysis, grid).min(estimated);
        let rows_first = survey.shares_across_rows || survey.loops_diverge || transposes;
        let estimated: u32 = side_by_side(grid, estimated, rows_first).iter().product();
        let most = survey.most_parts(self.unit).min((TUNED_CODE_BUDGET / survey.vector_insts.max(1)) as u32);
        let spread = |style: Style| {
            let parts = (estimated << style.interleave.max(0) >> (-style.interleave).max(0)).min(most.max(estimated));
            side_by_side(grid, parts.max(1).isolate_highest_one(), rows_first != style.restacked)
        };
        let steps = [1, -1].map(|step| Style { interleave: (style.interleave + step).clamp(-3, 3), ..style });
        let others = steps.into_iter().chain([Style { restacked: !style.restacked, ..style }]);
        others.filter(|&other| spread(other) != spread(style)).for_each(|other| self.offer(other));
        spread(style)
    }
}

fn obstacle(prepared: &Prepared) -> Option<&'static str> {
    let order = &prepared.order;
    if order.most_bypassing(&prepared.body.function) > MOST_TARGETS
        || order.nodes.iter().any(|node| node.depth > MOST_DEPTH)
    {
        return Some("one lane: the control flow is too tangled");
    }
    may_wait(prepared).then_some("one lane: a loop may wait for another work-item")
}

/// Whether some access that is scattered along a vector is contiguous across rows.
fn transposes(prepared: &Prepared, grid: &Grid) -> bool {
    let (function, spread) = (&prepared.body.function, side_by_side(grid, 2, true));
    spread[grid.axes()[1]] > 1 && {
        let tile = Tile::new(grid, spread);
        let (analysis, insts) =
            (prepared.analyse(grid, &tile), prepared.order.iter().flat_map(|(_, block)| &function[block].insts));
        insts.filter_map(|&value| Site::new(function, value)).any(|site| site.is_stacked(&analysis, &tile))
    }
}

/// Lays up to `parts` vectors side by side.
fn side_by_side(grid: &Grid, parts: u32, rows_first: bool) -> [u32; 3] {
    let room = grid.room();
    let rows_each = if grid.vector[0] >= 4 { grid.lanes() / grid.vector[0] } else { 1 };
    let mut left = parts.min(WIDEST_TILE / grid.lanes()).min(MOST_ROWS as u32 / rows_each);
    let mut spread = [1; 3];
    let [along, across, third] = grid.axes();
    for d in if rows_first { [across, along, third] } else { [along, across, third] } {
        spread[d] = room[d].min(left);
        left /= spread[d];
    }
    spread
}
