//! Runs the code of one work-item for a tile of them at once.

pub mod analysis;
mod branches;
pub mod choice;
mod clusters;
mod control;
mod cost;
pub mod edges;
mod emit;
mod fields;
mod interior;
mod lanes;
pub mod leaders;
mod memory;
pub(crate) mod network;
pub mod order;
mod pressure;
pub(crate) mod quads;
mod reductions;
mod shape;
mod sub_groups;
pub mod tile;
mod transfer;
mod waits;
mod walks;
mod windows;

use clc_ir::{Binary, Convert, Function, Op, Value};
use cranelift_entity::SecondaryMap;

pub use emit::{Entry, Parts, SPILL_BYTES, emit};
pub use lanes::merger;

use crate::item::Body;
use crate::item::bounds::Bounds;
use crate::item::grid::Grid;
use analysis::{Among, Analysis};
use order::Order;
use tile::Tile;

/// A body in the form that the vectoriser reads. A load or store of `root + sext(offset)` has the root as its
/// base and the 32-bit offset as its index.
pub struct Prepared {
    pub body: Body,
    pub order: Order,
    bounds: Bounds,
    used: SecondaryMap<Value, bool>,
}

impl Prepared {
    pub fn new(mut body: Body) -> Self {
        fold_addresses(&mut body.function);
        Self::ordered(body)
    }

    /// After its blocks have changed.
    fn reordered(self) -> Self {
        Self::ordered(self.body)
    }

    pub fn has_loop(&self) -> bool {
        self.order.nodes.iter().any(|node| node.depth > 0)
    }

    fn ordered(mut body: Body) -> Self {
        let order = Order::new(&mut body.function);
        let mut cold_until = 0;
        for (position, block) in order.iter() {
            let cold = &mut body.function.blocks[block].cold;
            cold_until = cold_until.max(if *cold { order.node(position).subtree_end } else { 0 });
            *cold |= position < cold_until;
        }
        let used = drop_unused(&mut body.function, &order);
        Self { used, bounds: Bounds::new(&body, &order.blocks), body, order }
    }

    pub fn analyse(&self, grid: &Grid, tile: &Tile) -> Analysis {
        self.analyse_for(false, grid, tile)
    }

    fn analyse_for(&self, interior_tiles: bool, grid: &Grid, tile: &Tile) -> Analysis {
        let sources = interior_tiles.then(|| interior::Sources::new(self, grid));
        Analysis::new(&self.body, &self.order, &self.bounds, Among::Tile(grid, tile), sources.as_ref())
    }
}

/// The root and the offset of `root + sext(offset)`.
fn narrow_address(function: &Function, address: Value) -> Option<[Value; 2]> {
    let &[root, wide] = &function[address].args[..] else { return None };
    let is_extended = matches!(function[wide].op, Op::Convert(Convert::SExt | Convert::ZExt));
    let offset =
        *function[wide].args.first().filter(|_| is_extended && function[address].op == Op::Binary(Binary::PtrAdd))?;
    function.ty(offset).scalar.is_int().then_some([root, offset])
}

fn fold_addresses(function: &mut Function) {
    for value in function.values.keys() {
        if let Op::Load(_) | Op::Store(_) = function[value].op
            && let Some(parts) = narrow_address(function, function[value].args[0])
        {
            function.values[value].args[..2].copy_from_slice(&parts);
        } else if function[value].op == Op::Prefetch
            && let Some(parts) = narrow_address(function, function[value].args[0])
        {
            function.values[value].args = parts.into_iter().collect();
        }
    }
}

/// Returns which values something reads.
fn drop_unused(function: &mut Function, order: &Order) -> SecondaryMap<Value, bool> {
    let mut used = SecondaryMap::<Value, bool>::with_capacity(function.values.len());
    for &block in order.blocks.iter().rev() {
        function[block].terminator.uses().for_each(|value| used[value] = true);
        let mut insts = std::mem::take(&mut function.blocks[block].insts);
        for &value in insts.iter().rev() {
            if used[value] || function[value].op.has_effect() {
                function[value].args.iter().for_each(|&arg| used[arg] = true);
            }
        }
        insts.retain(|&value| used[value] || function[value].op.has_effect());
        function.blocks[block].insts = insts;
    }
    used
}
