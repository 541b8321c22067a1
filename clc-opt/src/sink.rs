//! Moves pure integer instructions down into the cold block that uses them.
//!
//! The vectoriser computes a vector of addresses for each access that it only guesses to be contiguous. This
//! leaves that work to the path on which the guess fails. Keeps the CFG.

use clc_ir::cfg::Cfg;
use clc_ir::{BlockId, Function, Value};
use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;

pub fn run(function: &mut Function) {
    let cfg = Cfg::new(function);

    // The deepest block that dominates every use seen so far.
    let mut needed_in = SecondaryMap::<Value, PackedOption<BlockId>>::with_capacity(function.values.len());
    let mut arrivals = SecondaryMap::<BlockId, Vec<Value>>::new();
    let note = |needed_in: &mut SecondaryMap<Value, PackedOption<BlockId>>, function: &Function, used: Value, block| {
        if function[used].op.is_pure() && !function[used].op.is_constant() {
            let mut common = needed_in[used].expand().unwrap_or(block);
            while !cfg.dominates(common, block) {
                common = cfg.idom(common).expect("the entry dominates everything");
            }
            needed_in[used] = common.into();
        }
    };
    for &block in cfg.order.iter().rev() {
        function[block].terminator.uses().for_each(|used| note(&mut needed_in, function, used, block));
        let mut insts = std::mem::take(&mut function.blocks[block].insts);
        insts.reverse();
        insts.retain(|&value| {
            // Moving a chain of floats would only keep all its operands alive.
            let is_arm =
                |&to: &BlockId| function[to].cold && !function[block].cold && !function.ty(value).scalar.is_float();
            let home = needed_in[value].expand().filter(is_arm).unwrap_or(block);
            function[value].args.iter().for_each(|&used| note(&mut needed_in, function, used, home));
            if home != block {
                arrivals[home].push(value);
            }
            home == block
        });
        insts.reverse();
        function.blocks[block].insts = insts;
    }
    for (block, values) in arrivals.iter().filter(|(_, values)| !values.is_empty()) {
        function.blocks[block].insts.splice(..0, values.iter().rev().copied());
    }
}
