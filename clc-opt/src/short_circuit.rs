//! Turns a branch on `a && b` or `a || b` into two branches, where neither depends on data.
//!
//! Tests of ids and sizes are easy to predict, and a branch fuses with its comparison where a `Bool` takes two more
//! instructions. Needs task form, and leaves the old logic to be swept away.

use clc_ir::cfg::Cfg;
use clc_ir::{Binary, BlockId, Edge, Function, Op, Terminator, Unary, Value};
use cranelift_entity::EntitySet;
use rustc_hash::FxHashSet;

/// The most branches that one becomes.
const MOST_BRANCHES: u32 = 16;

/// Says whether it changed anything.
pub fn run(function: &mut Function, cfg: &Cfg) -> bool {
    let is_logic = |&block: &BlockId| match function[block].terminator {
        Terminator::Branch(test, _) => matches!(function[test].op, Op::Binary(Binary::And | Binary::Or)),
        _ => false,
    };
    let mut blocks: Vec<BlockId> = cfg.order.iter().copied().filter(is_logic).collect();
    if blocks.is_empty() {
        return false;
    }
    let data = data_values(function, cfg);
    blocks.retain(|&block| function[block].terminator.uses().next().is_some_and(|test| !data.contains(test)));
    for &block in &blocks {
        let here = function[block].insts.iter().copied().collect();
        let Terminator::Branch(test, edges) = function[block].terminator.clone() else { continue };
        Splitter { function, here, left: MOST_BRANCHES }.branch(block, test, edges);
    }
    !blocks.is_empty()
}

/// What depends on memory, other than that which is read once at the start.
fn data_values(function: &Function, cfg: &Cfg) -> EntitySet<Value> {
    let mut data = EntitySet::new();
    // The second walk sees what came round a loop.
    for &block in cfg.order.iter().chain(&cfg.order) {
        for &value in &function[block].insts {
            let inst = &function[value];
            if (!inst.op.is_pure() && block != Function::ENTRY) || inst.args.iter().any(|&arg| data.contains(arg)) {
                data.insert(value);
            }
        }
        for edge in function[block].terminator.edges() {
            for (&param, &arg) in function[edge.to].params.iter().zip(&edge.args) {
                if data.contains(arg) {
                    data.insert(param);
                }
            }
        }
    }
    data
}

struct Splitter<'a> {
    function: &'a mut Function,
    /// What the block computes. Logic that was hoisted out of it stays whole.
    here: FxHashSet<Value>,
    left: u32,
}

impl Splitter<'_> {
    fn branch(&mut self, block: BlockId, mut test: Value, [yes, no]: [Edge; 2]) {
        let inst = self.function[test].clone();
        match inst.op {
            _ if !self.here.contains(&test) => {}
            Op::Unary(Unary::Not) => return self.branch(block, inst.args[0], [no, yes]),
            Op::Binary(op @ (Binary::And | Binary::Or)) if self.left > 1 => {
                self.left -= 1;
                let second = self.function.add_block();
                let first_edges =
                    if op == Binary::And { [second.into(), no.clone()] } else { [yes.clone(), second.into()] };
                self.branch(block, inst.args[0], first_edges);
                return self.branch(second, inst.args[1], [yes, no]);
            }
            Op::Compare(_) => {
                test = self.function.add_value(inst.op, inst.ty, &inst.args, inst.location);
                self.function.blocks[block].insts.push(test);
            }
            _ => {}
        }
        self.function.blocks[block].terminator = Terminator::Branch(test, [yes, no]);
    }
}
