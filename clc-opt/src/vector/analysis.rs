//! Finds the shape of every value and the route through the blocks, each of which depends on the other.
//!
//! The route is partial linearisation (Moll and Hack, 2018). Blocks run in order. Where lanes disagree at a
//! branch, the later target *waits* while control goes to the earlier one; a branch on which they agree stays a
//! branch. A parameter varies exactly when lanes can arrive at its block while others are waiting there.

use clc_ir::{Binary, BlockId, Cond, Function, Op, Terminator, Value};
use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::interior::{Assumption, Sources};
use super::order::{Order, Position};
use super::shape::{LowBits, Pattern, Patterns, Shape, Trust};
use super::tile::Tile;
use super::transfer::Transfer;
use crate::item::bounds::Bounds;
use crate::item::grid::{Grid, Space};
use crate::item::{Body, Input};

/// Up to this many pure instructions run with no lane active, which is cheaper than testing for it.
const UNGUARDED: u32 = 10;

/// Sorted.
pub type Waiting = SmallVec<Position, 4>;

#[derive(Clone, Default)]
pub struct Step {
    /// Later blocks at which lanes may be waiting when this one starts.
    pub waiting: Waiting,
    /// Lanes may arrive here by more than one edge in one pass.
    pub merges: bool,
    /// It may be reached with no lane active.
    may_be_empty: bool,
    /// It and all that it dominates are skipped when no lane is active.
    pub guarded: bool,
    /// Some lanes that entered the function may not be active.
    pub partial: bool,
    /// Which lanes are active depends on more than the bounds of ids, so it is not usually all of them.
    pub follows_data: bool,
    /// For a loop's header, the exits at which lanes wait while others go round again.
    pub carried: Waiting,
}

pub struct Analysis {
    shapes: SecondaryMap<Value, Shape>,
    pub steps: Vec<Step>,
    pub patterns: Patterns,
    /// What must hold of a tile for these shapes to be true of it.
    pub assumed: Vec<(Value, Assumption)>,
}

/// The work-items that are compared.
#[derive(Clone, Copy)]
pub enum Among<'a> {
    Tile(&'a Grid, &'a Tile),
    /// All of a group, which do not run at once. Values are only uniform or varying.
    Group,
}

impl Analysis {
    /// With `sources`, it is for interior tiles.
    pub fn new(body: &Body, order: &Order, bounds: &Bounds, among: Among<'_>, sources: Option<&Sources>) -> Self {
        let function = &body.function;
        let patterns = match among {
            Among::Tile(_, tile) => Patterns::new(tile.width(), tile.row),
            Among::Group => Patterns::new(1, 1),
        };
        let steps = vec![Step::default(); order.blocks.len()];
        let shapes = SecondaryMap::with_capacity(function.values.len());
        let mut analysis = Self { shapes, steps, patterns, assumed: Vec::new() };
        for (value, inst) in &function.values {
            if let Op::Const(bits) = inst.op {
                analysis.shapes[value] = Shape::uniform(LowBits::exactly(bits));
            }
        }
        for (value, parameter) in body.parameters.iter(function) {
            analysis.shapes[value] = analysis.input_shape(function, value, parameter.input, among);
        }
        let mut work = vec![0];
        for &block in &order.blocks {
            let cost = |&value: &Value| if function[value].op.is_pure() { 1 } else { UNGUARDED + 1 };
            let loops = order.node(work.len() as Position - 1).header.is_some_and(|header| {
                [Some(header), order.node(header).latch].contains(&Some(work.len() as Position - 1))
            });
            let cost = function[block].insts.iter().map(cost).sum::<u32>() + u32::from(loops) * (UNGUARDED + 1);
            work.push(work[work.len() - 1] + cost);
        }
        let reached = SecondaryMap::new();
        let mut pass =
            Pass { function, order, bounds, among, sources, analysis: &mut analysis, work, reached, changed: true };
        while std::mem::take(&mut pass.changed) {
            pass.analysis.assumed.clear();
            order.iter().for_each(|(position, block)| pass.visit(position, block));
        }
        analysis
    }

    pub fn shape(&self, value: Value) -> Shape {
        self.shapes[value]
    }

    /// The operand that a clamp is assumed to give.
    pub fn kept(&self, function: &Function, value: Value) -> Option<Value> {
        match self.assumed.iter().find(|assumed| assumed.0 == value)?.1 {
            Assumption::Keeps(kept) => Some(function[value].args[kept]),
            _ => None,
        }
    }

    fn input_shape(&mut self, function: &Function, value: Value, input: Input, among: Among<'_>) -> Shape {
        let scalar = function.ty(value).scalar;
        let (pattern, low) = match (input, among) {
            (Input::Item(_) | Input::Lane, Among::Group) => return Shape::VARYING,
            (Input::Item(dimension), Among::Tile(grid, tile)) => {
                let d = usize::from(dimension);
                let is_whole = !matches!(grid.space, Space::Range(_)) && grid.padded()[d] == tile.size[d];
                let pattern = self.patterns.add(scalar, false, tile.places.iter().map(|place| place[d].into()));
                (pattern, if is_whole { LowBits::exactly(0) } else { LowBits::multiple_of(tile.size[d].into()) })
            }
            (Input::Lane, Among::Tile(_, tile)) => {
                (self.patterns.add(scalar, false, 0..tile.width() as i64), LowBits::exactly(0))
            }
            (Input::Width, Among::Tile(_, tile)) => (Pattern::FLAT, LowBits::exactly(tile.width() as u64)),
            _ => (Pattern::FLAT, LowBits::default()),
        };
        Shape { pattern, ..Shape::uniform(low) }
    }
}

/// The first of the blocks that lanes are bound for, and the rest.
pub fn next_block(waiting: &Waiting, targets: impl IntoIterator<Item = Position>) -> Option<(Position, Waiting)> {
    let mut all = waiting.clone();
    unite(&mut all, targets);
    (!all.is_empty()).then(|| (all.remove(0), all))
}

fn unite(set: &mut Waiting, more: impl IntoIterator<Item = Position>) -> bool {
    let count = set.len();
    for position in more {
        if let Err(at) = set.binary_search(&position) {
            set.insert(at, position);
        }
    }
    set.len() != count
}

struct Pass<'a> {
    function: &'a Function,
    order: &'a Order,
    bounds: &'a Bounds,
    among: Among<'a>,
    sources: Option<&'a Sources>,
    analysis: &'a mut Analysis,
    /// The cost of all blocks before each position.
    work: Vec<u32>,
    /// Parameters that some edge has given a shape.
    reached: SecondaryMap<Value, bool>,
    /// A loop's header learnt something from its latch.
    changed: bool,
}

impl Pass<'_> {
    fn visit(&mut self, position: Position, block: BlockId) {
        let (node, steps) = (self.order.node(position), &mut self.analysis.steps);
        let at = position as usize;
        if let Some(same) = node.same_items_as.map(|same| &steps[same as usize]) {
            let inherited = (same.partial, same.follows_data, same.may_be_empty && !same.guarded);
            (steps[at].partial, steps[at].follows_data, steps[at].may_be_empty) = inherited;
        }
        let step = &mut steps[at];
        step.partial |= !step.carried.is_empty();
        let is_long = self.work[node.subtree_end as usize] - self.work[at] > UNGUARDED;
        step.guarded = step.may_be_empty && (is_long || self.function[block].cold);
        unite(&mut step.waiting, step.carried.clone());
        let step = step.clone();
        if step.guarded {
            self.go(&step.waiting, []);
        }

        for &value in &self.function[block].insts {
            self.analysis.shapes[value] = self.instruction(value);
        }
        let terminator = &self.function[block].terminator;
        let diverges =
            matches!(*terminator, Terminator::Branch(condition, _) if !self.analysis.shape(condition).is_uniform());
        let follows_data = step.follows_data
            || matches!(*terminator, Terminator::Branch(condition, _) if !self.tests_bounds(condition, 8));
        let targets = terminator.successors().map(|to| self.order.positions[to]);
        if diverges || terminator.edges().is_empty() {
            self.go(&step.waiting, targets);
        } else {
            targets.filter(|&target| target > position).for_each(|target| self.go(&step.waiting, [target]));
        }
        for edge in terminator.edges() {
            let target = self.order.positions[edge.to];
            let next = &mut self.analysis.steps[target as usize];
            let mut changed = false;
            if target <= position {
                let exits = self.order.node(target).exits.iter().copied();
                changed = unite(&mut next.carried, exits.filter(|exit| step.waiting.contains(exit)));
            } else {
                next.merges |= step.waiting.contains(&target);
                next.partial |= step.partial || diverges;
                next.follows_data |= follows_data;
                next.may_be_empty |= (step.may_be_empty && !step.guarded) || diverges;
            }
            let merges = next.merges;
            for (&param, &arg) in self.function[edge.to].params.iter().zip(&edge.args) {
                changed |= self.flow(param, arg, merges);
            }
            self.changed |= changed && target <= position;
        }
    }

    /// Whether a condition only compares ids with limits.
    fn tests_bounds(&self, condition: Value, depth: u32) -> bool {
        let inst = &self.function[condition];
        match inst.op {
            _ if self.analysis.shape(condition).is_uniform() => true,
            Op::Compare(cond) => {
                !matches!(cond, Cond::Eq | Cond::Ne) && inst.args.iter().all(|&arg| self.analysis.shape(arg).is_exact())
            }
            Op::Binary(_) | Op::Unary(_) => depth > 0 && inst.args.iter().all(|&arg| self.tests_bounds(arg, depth - 1)),
            _ => false,
        }
    }

    /// Control leaves for the first of `waiting` and `targets`.
    fn go(&mut self, waiting: &Waiting, targets: impl IntoIterator<Item = Position>) {
        let Some((next, rest)) = next_block(waiting, targets) else { return };
        for &left in rest.iter().chain(waiting) {
            let step = &mut self.analysis.steps[left as usize];
            (step.may_be_empty, step.partial) = (true, true);
        }
        unite(&mut self.analysis.steps[next as usize].waiting, rest);
    }

    fn flow(&mut self, param: Value, arg: Value, merges: bool) -> bool {
        let (scalar, Analysis { shapes, patterns, .. }) = (self.function.ty(param).scalar, &mut *self.analysis);
        let old = if std::mem::replace(&mut self.reached[param], true) { shapes[param] } else { shapes[arg] };
        let new = match (merges, self.among) {
            (true, Among::Group) => Shape::VARYING,
            (true, _) => patterns.mixture(scalar, old, shapes[arg]),
            (false, _) => patterns.either(scalar, old, shapes[arg]),
        };
        std::mem::replace(&mut shapes[param], new) != new
    }

    fn instruction(&mut self, value: Value) -> Shape {
        let inst = &self.function[value];
        let args: SmallVec<Shape, 4> = inst.args.iter().map(|&arg| self.analysis.shape(arg)).collect();
        if inst.op.is_pure() && inst.op != Op::All {
            let Self { function, bounds, .. } = *self;
            let shape = Transfer { function, bounds, patterns: &mut self.analysis.patterns, inst }.shape(&args);
            let sources = self.sources.filter(|_| !shape.is_exact());
            let assumption = sources.and_then(|sources| sources.assumption(function, self.analysis, value));
            self.analysis.assumed.extend(assumption.map(|assumption| (value, assumption)));
            return match assumption {
                Some(Assumption::Keeps(kept)) => args[kept],
                Some(Assumption::OneQuotient(_)) if !matches!(inst.op, Op::Binary(Binary::SDiv | Binary::UDiv)) => {
                    Shape { low: LowBits::default(), ..args[0] }
                }
                Some(_) => Shape::uniform(LowBits::default()),
                None => shape,
            };
        }
        let is_uniform = match (inst.op, self.among) {
            (_, Among::Tile(_, tile)) if tile.width() == 1 => true,
            (Op::Load(access), Among::Group) if access.volatile => false,
            (Op::Load(_), _) => args.iter().all(|arg| arg.is_uniform()),
            (op, Among::Tile(_, tile)) if op.is_sub_group() => {
                return super::sub_groups::shape(self.function, value, &args, tile);
            }
            (Op::All, Among::Tile(..)) => true,
            _ => false,
        };
        if is_uniform {
            return Shape::uniform(LowBits::default());
        }
        // An index read from an address that a row shares is one that the row shares.
        let mut rows = args
            .iter()
            .zip(&inst.args)
            .map(|(&shape, &arg)| self.analysis.patterns.by_row(self.function.ty(arg).scalar, shape));
        match (inst.op, inst.ty.scalar.is_int()) {
            (Op::Load(_), true) if rows.all(|row| row.trust <= Trust::Likely && row.pattern == Pattern::FLAT) => {
                Shape::guess(Trust::Likely, Pattern::FLAT)
            }
            _ => Shape::VARYING,
        }
    }
}
