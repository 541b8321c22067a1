//! Computes what a tile stores in the order of memory, and in elements no wider than they need to be.
//!
//! The vectoriser gives each work-item a lane of 32 bits. Starting from a register's worth of stored bytes, this follows
//! each element back through shuffles and shifts. While all come from the same operation, that is done once for the
//! whole register, on bytes or shorts if their ranges allow. So four vectors of `uchar` become one, and the
//! transpositions around `float4` arithmetic go. A block's new code is kept only if it is estimated to be cheaper.
//!
//! Needs task form before any folding, while the code for each vector is still alike. Keeps the CFG, and leaves the old
//! arithmetic to be swept away.

mod arithmetic;
mod facts;
mod loads;
mod nodes;
mod slots;
mod stores;

use clc_ir::cfg::{Cfg, Loops};
use clc_ir::{Binary, Function, Narrow, Op, Value, VectorUnit, Width};
use cranelift_entity::EntityRef;

use crate::vector::quads::is_quick;
use facts::Facts;
use nodes::Regrouper;
use slots::Size;

/// Each trial copies the function. Trials end when they have copied this many values, or this many for nothing.
const MOST_COPIED: usize = 40_000;
const MOST_WASTED: usize = 4_000;

pub fn run(function: &mut Function, unit: VectorUnit) {
    let mut blocks: Vec<_> = function.blocks.keys().filter(|&block| stores::may_gain(function, block)).collect();
    if blocks.is_empty() {
        return;
    }
    let cfg = Cfg::new(function);
    let loops = Loops::new(function, &cfg);
    let depth = |block| loops.innermost(block).map_or(0, |id| loops.depth(id));
    blocks.retain(|&block| cfg.is_reachable(block));
    blocks.sort_by_key(|&block| std::cmp::Reverse(depth(block)));
    let (mut copied, mut wasted, mut known) = (0, 0, None);
    for block in blocks {
        if copied + function.values.len() > MOST_COPIED || wasted > MOST_WASTED {
            break;
        }
        let (facts, least) =
            known.get_or_insert_with(|| (Facts::new(function, &cfg), cost(function, &cfg, &loops, unit)));
        let mut best = None;
        // Narrow arithmetic loses where many of its operands have to be packed first.
        for narrowest in [Size::Byte, Size::Short, Size::Whole] {
            copied += function.values.len();
            let mut trial = Regrouper::new(function, &cfg, facts, unit.lanes, narrowest);
            trial.regroup(block);
            let (may_do_better, changed) = (trial.packs_operands, trial.finish());
            let estimate = cost(&changed, &cfg, &loops, unit);
            if estimate < *least {
                (*least, best) = (estimate, Some(changed));
            }
            if !may_do_better {
                break;
            }
        }
        match best {
            Some(best) => (*function, known) = (best, None),
            None => wasted += function.values.len(),
        }
    }
}

/// Roughly the time in the vector instructions that are live.
fn cost(function: &Function, cfg: &Cfg, loops: &Loops, unit: VectorUnit) -> f64 {
    let live = crate::scalar::live_values(function, cfg);
    // What derives from scalars alone is likely to be folded or hoisted.
    let mut varies = vec![false; live.len()];
    let mut total = 0.0;
    for &block in &cfg.order {
        function[block].params.iter().for_each(|&param| varies[param.index()] = function.ty(param).is_vector());
        let mut sum = 0.0;
        for &value in function[block].insts.iter().filter(|value| live[value.index()]) {
            let inst = &function[value];
            let ty = function.ty(*inst.args.get(3).filter(|_| matches!(inst.op, Op::Store(_))).unwrap_or(&value));
            varies[value.index()] =
                ty.is_vector() && (!inst.op.is_pure() || inst.args.iter().any(|arg| varies[arg.index()]));
            if varies[value.index()] {
                sum += steps(function, value, unit) * if ty.scalar.bits() == 64 { 2.0 } else { 1.0 };
            }
        }
        let trips = 8f64.powi(loops.innermost(block).map_or(0, |id| loops.depth(id).min(8)) as i32);
        total += sum * trips * if function[block].cold { 0.01 } else { 1.0 };
    }
    total
}

fn steps(function: &Function, value: Value, unit: VectorUnit) -> f64 {
    let inst = &function[value];
    match inst.op {
        Op::Binary(Binary::Shl | Binary::LShr) if function.as_constant(inst.args[1]) == Some(0) => 0.0,
        Op::Store(access) if access.width != Width::Full => 3.0,
        Op::Shuffle(table) if !unit.cheap_masks && !is_quick(inst.ty, function.table(table)) => 2.0,
        Op::Narrow(Narrow::SPack | Narrow::UPack, _) => 2.0,
        Op::Narrow(Narrow::SExt | Narrow::ZExt, _) => 0.0,
        Op::Binary(Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem | Binary::FDiv) => 4.0,
        _ => 1.0,
    }
}
