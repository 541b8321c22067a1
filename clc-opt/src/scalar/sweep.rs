//! Removes parameters that always get one value, and whatever no effect depends on. Keeps the CFG.

use clc_ir::cfg::Cfg;
use clc_ir::{BlockId, Edge, Function, Op, Terminator, Value};
use cranelift_entity::EntityRef;

use super::replace::Replacements;

/// Each round sees through one more level of nested loops.
const ROUNDS: usize = 8;

/// Says whether a parameter was replaced, which may leave something to fold.
pub fn run(function: &mut Function, cfg: &Cfg) -> bool {
    let replaced = replace_redundant_params(function, cfg);
    let live = live_values(function, cfg);
    for &id in &cfg.order {
        function.blocks[id].insts.retain(|value| live[value.index()]);
        if id == Function::ENTRY || function[id].params.iter().all(|param| live[param.index()]) {
            continue;
        }
        let mut params = std::mem::take(&mut function.blocks[id].params);
        for &from in cfg.predecessors(id) {
            for edge in function.blocks[from].terminator.edges_mut().iter_mut().filter(|edge| edge.to == id) {
                let mut params = params.iter();
                edge.args.retain(|_| params.next().is_some_and(|param| live[param.index()]));
            }
        }
        params.retain(|param| live[param.index()]);
        function.blocks[id].params = params;
    }
    drop_unused_slots(function, cfg);
    replaced
}

fn drop_unused_slots(function: &mut Function, cfg: &Cfg) {
    let old = std::mem::take(&mut function.slots);
    let mut renamed = vec![None; old.len()];
    for value in cfg.order.iter().filter(|_| !old.is_empty()).flat_map(|&block| &function.blocks[block].insts) {
        if let Op::SlotAddress(slot) = &mut function.values[*value].op {
            *slot = *renamed[slot.index()].get_or_insert_with(|| function.slots.push(old[*slot].clone()));
        }
    }
}

pub fn incoming<'a>(function: &'a Function, cfg: &'a Cfg, to: BlockId) -> impl Iterator<Item = &'a Edge> {
    let edges = cfg.predecessors(to).iter().flat_map(|&from| function[from].terminator.edges());
    edges.filter(move |edge| edge.to == to)
}

fn replace_redundant_params(function: &mut Function, cfg: &Cfg) -> bool {
    let mut replacements = Replacements::default();
    for _ in 0..ROUNDS {
        let mut changed = false;
        for &block in &cfg.order {
            for (index, &param) in function[block].params.iter().enumerate() {
                if replacements.resolve(param) != param {
                    continue;
                }
                let only = {
                    let args = incoming(function, cfg, block).map(|edge| replacements.resolve(edge.args[index]));
                    let mut others = args.filter(|&arg| arg != param);
                    others.next().filter(|&first| others.all(|other| other == first))
                };
                if let Some(only) = only {
                    replacements.insert(param, only);
                    changed = true;
                }
            }
        }
        if !changed {
            break;
        }
    }
    replacements.apply(function, cfg)
}

pub fn live_values(function: &Function, cfg: &Cfg) -> Vec<bool> {
    let mut live = vec![false; function.values.len()];
    let mut owners = vec![(Function::ENTRY, 0); function.values.len()];
    let mut pending: Vec<Value> = Vec::new();
    let mut mark = |value: Value, pending: &mut Vec<Value>| {
        if !std::mem::replace(&mut live[value.index()], true) {
            pending.push(value);
        }
    };
    for &id in &cfg.order {
        let block = &function[id];
        for (index, param) in block.params.iter().enumerate() {
            owners[param.index()] = (id, index as u32);
        }
        let effects = block.insts.iter().filter(|&&value| function[value].op.has_effect());
        let tested = match &block.terminator {
            Terminator::Jump(_) => &[],
            Terminator::Branch(condition, _) => std::slice::from_ref(condition),
            Terminator::Return(results) => results.as_slice(),
        };
        effects.chain(tested).for_each(|&value| mark(value, &mut pending));
    }
    while let Some(value) = pending.pop() {
        let inst = &function[value];
        if matches!(inst.op, Op::Param) {
            let (block, index) = owners[value.index()];
            incoming(function, cfg, block).for_each(|edge| mark(edge.args[index as usize], &mut pending));
        }
        inst.args.iter().for_each(|&arg| mark(arg, &mut pending));
    }
    live
}
