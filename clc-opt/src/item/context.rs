//! Decides how each value gets across a barrier.
//!
//! Cheap index arithmetic is done again, which keeps its shape visible. What the whole group agrees on is
//! stored once. The rest is stored for each work-item, in cells that values share when they are never kept at
//! the same barrier.

use clc_ir::cfg::Cfg;
use clc_ir::{Binary, BlockId, Function, Op, Scalar, Value};
use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::vector::analysis::Analysis;
use crate::vector::order::definitions;

/// The most operations, counted as a tree, that are done again for one value.
const RECOMPUTE_LIMIT: u32 = 48;

/// Where a value is kept.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Cell {
    pub shared: bool,
    /// 4 or 8.
    pub size: u32,
    /// Among the cells of its kind and size.
    pub number: u32,
}

/// What a region starts with.
#[derive(Default)]
pub struct Carried {
    pub stored: Vec<Value>,
    /// Operands first.
    pub recomputed: Vec<Value>,
}

pub struct Context {
    /// For each block at which a region starts, in the order given.
    pub carried: Vec<Carried>,
    pub cells: FxHashMap<Value, Cell>,
}

impl Context {
    /// Each of `starts` but the first has no parameters.
    pub fn new(function: &Function, cfg: &Cfg, starts: &[BlockId], analysis: &Analysis) -> Self {
        let costs = recompute_costs(function, cfg, analysis);
        let carried = live_at(function, cfg, starts).into_iter().map(|live| {
            let (mut carried, mut seen) = (Carried::default(), FxHashSet::default());
            live.into_iter().for_each(|value| carry(function, &costs, value, &mut seen, &mut carried));
            carried
        });
        let mut context = Self { carried: carried.collect(), cells: FxHashMap::default() };
        context.assign_cells(function, cfg, analysis);
        context
    }

    pub fn cell_count(&self, shared: bool, size: u32) -> u32 {
        let cells = self.cells.values().filter(|cell| (cell.shared, cell.size) == (shared, size));
        cells.map(|cell| cell.number + 1).max().unwrap_or(0)
    }

    /// A parameter and its arguments prefer one cell, since then a value that is only passed on is not copied.
    fn assign_cells(&mut self, function: &Function, cfg: &Cfg, analysis: &Analysis) {
        let mut families: Vec<Value> = function.values.keys().collect();
        for edge in cfg.order.iter().flat_map(|&block| function[block].terminator.edges()) {
            for (&param, &arg) in function[edge.to].params.iter().zip(&edge.args) {
                if !function[arg].op.is_constant() {
                    let (param, arg) =
                        (clc_ir::ssa::resolve(&mut families, param), clc_ir::ssa::resolve(&mut families, arg));
                    families[arg.as_u32() as usize] = param;
                }
            }
        }
        let mut kept_at = FxHashMap::<Value, Vec<usize>>::default();
        for (region, carried) in self.carried.iter().enumerate() {
            carried.stored.iter().for_each(|&value| kept_at.entry(value).or_default().push(region));
        }
        let mut taken = FxHashSet::<(usize, Cell)>::default();
        let mut favourites = FxHashMap::<Value, u32>::default();
        for carried in &self.carried {
            let mut lowest_free = FxHashMap::<(bool, u32), u32>::default();
            for &value in &carried.stored {
                let Some(regions) = kept_at.remove(&value) else { continue };
                let (shared, size) = (analysis.shape(value).is_uniform(), function.ty(value).scalar.bytes().max(4));
                let is_free = |&number: &u32| {
                    regions.iter().all(|&region| !taken.contains(&(region, Cell { shared, size, number })))
                };
                let family = clc_ir::ssa::resolve(&mut families, value);
                let number = favourites.get(&family).copied().filter(is_free).unwrap_or_else(|| {
                    let lowest = lowest_free.entry((shared, size)).or_default();
                    *lowest = (*lowest..u32::MAX).find(is_free).expect("there are fewer values than cells");
                    *lowest
                });
                favourites.insert(family, number);
                let cell = Cell { shared, size, number };
                taken.extend(regions.iter().map(|&region| (region, cell)));
                self.cells.insert(value, cell);
            }
        }
    }
}

/// `None` for a value that must be stored.
fn recompute_costs(function: &Function, cfg: &Cfg, analysis: &Analysis) -> SecondaryMap<Value, Option<u32>> {
    let mut costs = SecondaryMap::with_capacity(function.values.len());
    function.params().iter().for_each(|&input| costs[input] = Some(0));
    for &value in cfg.order.iter().flat_map(|&block| &function[block].insts) {
        let inst = &function[value];
        let is_uniform = |value| analysis.shape(value).is_uniform();
        let own = match inst.op {
            Op::Binary(Binary::UDiv | Binary::SDiv | Binary::URem | Binary::SRem) if is_uniform(value) => {
                RECOMPUTE_LIMIT
            }
            Op::Binary(Binary::UDiv | Binary::SDiv | Binary::URem | Binary::SRem) => 6,
            _ => 1,
        };
        let is_index = |value| matches!(function.ty(value).scalar, Scalar::Bool | Scalar::I32 | Scalar::I64);
        if inst.op.is_pure() && is_index(value) && inst.args.iter().all(|&arg| is_index(arg)) {
            let operands = inst.args.iter().map(|&arg| costs[arg].or(is_uniform(arg).then_some(0)));
            costs[value] = operands.sum::<Option<u32>>().map(|cost| cost + own).filter(|&cost| cost <= RECOMPUTE_LIMIT);
        }
    }
    costs
}

/// Recurses no deeper than [`RECOMPUTE_LIMIT`].
fn carry(
    function: &Function,
    costs: &SecondaryMap<Value, Option<u32>>,
    value: Value,
    seen: &mut FxHashSet<Value>,
    carried: &mut Carried,
) {
    if function[value].op.is_constant() || costs[value] == Some(0) || !seen.insert(value) {
        return;
    }
    if costs[value].is_none() {
        return carried.stored.push(value);
    }
    function[value].args.iter().for_each(|&arg| carry(function, costs, arg, seen, carried));
    carried.recomputed.push(value);
}

/// The values, inputs aside, that are live on entry to each of `starts`.
fn live_at(function: &Function, cfg: &Cfg, starts: &[BlockId]) -> Vec<Vec<Value>> {
    let mut homes = definitions(function, &cfg.order);
    function.params().iter().for_each(|&input| homes[input] = None.into());
    let mut distant_uses = Vec::new();
    for &block in &cfg.order {
        let operands = function[block].insts.iter().flat_map(|&inst| &function[inst].args).copied();
        let uses = operands.chain(function[block].terminator.uses());
        distant_uses.extend(
            uses.filter(|&used| homes[used].expand().is_some_and(|home| home != block)).map(|used| (used, block)),
        );
    }
    distant_uses.sort_unstable();

    let regions: FxHashMap<BlockId, usize> = starts.iter().copied().zip(0..).collect();
    let mut live = vec![Vec::new(); starts.len()];
    let mut last_live = SecondaryMap::<BlockId, PackedOption<Value>>::new();
    let mut waiting = Vec::new();
    for (value, block) in distant_uses {
        waiting.push(block);
        while let Some(block) = waiting.pop() {
            if homes[value].expand() != Some(block)
                && std::mem::replace(&mut last_live[block], value.into()).expand() != Some(value)
            {
                if let Some(&region) = regions.get(&block) {
                    live[region].push(value);
                }
                waiting.extend(cfg.predecessors(block));
            }
        }
    }
    live
}
