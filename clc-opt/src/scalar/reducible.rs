//! Gives every cycle a single entry.
//!
//! All edges to the entries of a cycle that has several go instead to a new header, which dispatches on a parameter.
//! No code is duplicated. No value needs a new parameter either: one that is live into an entry is live around the
//! whole cycle, so its definition dominates every entry.

use clc_ir::cfg::Cfg;
use clc_ir::{BlockId, Cond, Edge, Function, Location, Op, Terminator, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

pub fn run(function: &mut Function, cfg: &Cfg) {
    // The blocks of a cycle without its entries, and those with edges into them.
    let mut regions = vec![(cfg.order.clone(), Vec::new())];
    while let Some((blocks, outside)) = regions.pop() {
        let mut cycles = cycles(function, &blocks);
        let cycle_of: FxHashMap<BlockId, usize> = cycles
            .iter()
            .enumerate()
            .flat_map(|(index, cycle)| cycle.iter().map(move |&block| (block, index)))
            .collect();
        let mut entering = vec![Vec::new(); cycles.len()];
        for &from in blocks.iter().chain(&outside) {
            for to in function[from].terminator.successors() {
                if let Some(&index) = cycle_of.get(&to).filter(|&index| cycle_of.get(&from) != Some(index)) {
                    entering[index].push((from, to));
                }
            }
        }
        for (mut cycle, entering) in cycles.drain(..).zip(entering) {
            let mut entries: Vec<BlockId> = entering.iter().map(|&(_, to)| to).collect();
            entries.sort_unstable();
            entries.dedup();
            if entries.len() > 1 {
                let sources = entering.iter().map(|&(from, _)| from).chain(cycle.iter().copied());
                add_header(function, &entries, sources);
            }
            cycle.retain(|block| entries.binary_search(block).is_err());
            regions.push((cycle, entries));
        }
    }
}

/// The strongly connected components of more than one block, by Kosaraju's two walks.
fn cycles(function: &Function, blocks: &[BlockId]) -> Vec<Vec<BlockId>> {
    let mut unseen: FxHashSet<BlockId> = blocks.iter().copied().collect();
    let mut predecessors: FxHashMap<BlockId, Vec<BlockId>> = blocks.iter().map(|&block| (block, Vec::new())).collect();
    let (mut finished, mut stack) = (Vec::new(), Vec::new());
    for &root in blocks {
        stack.extend(unseen.take(&root).map(|root| (root, function[root].terminator.edges())));
        while let Some((block, edges)) = stack.last_mut() {
            let Some(edge) = edges.split_off_first() else {
                finished.push(*block);
                stack.pop();
                continue;
            };
            predecessors.entry(edge.to).and_modify(|list| list.push(*block));
            stack.extend(unseen.take(&edge.to).map(|to| (to, function[to].terminator.edges())));
        }
    }
    let mut cycles = Vec::new();
    for root in finished.into_iter().rev() {
        let (mut cycle, mut pending) = (Vec::new(), vec![root]);
        while let Some(block) = pending.pop() {
            if let Some(list) = predecessors.remove(&block) {
                cycle.push(block);
                pending.extend(list);
            }
        }
        cycles.extend((cycle.len() > 1).then_some(cycle));
    }
    cycles
}

/// Sends the edges from `sources` to `entries`, which are sorted, through a new block.
fn add_header(function: &mut Function, entries: &[BlockId], sources: impl Iterator<Item = BlockId>) {
    let header = function.add_block();
    let choice = function.add_param(header, Type::I32);
    // Entries share the header's parameters: for each, the positions of those that carry its own.
    let mut by_type = FxHashMap::<Type, Vec<usize>>::default();
    let mut positions = Vec::new();
    for &entry in entries {
        let (own, mut used) = (function[entry].params.clone(), FxHashMap::<Type, usize>::default());
        let position = |param: Value| {
            let ty = function.ty(param);
            let (shared, used) = (by_type.entry(ty).or_default(), used.entry(ty).or_default());
            if *used == shared.len() {
                shared.push(function[header].params.len());
                function.add_param(header, ty);
            }
            *used += 1;
            shared[*used - 1]
        };
        positions.push(own.into_iter().map(position).collect::<Vec<_>>());
    }
    let params = function[header].params.clone();
    let zeros: Vec<Value> = params.iter().map(|&param| function.constant(function.ty(param), 0)).collect();
    let numbers: Vec<Value> = (0..entries.len()).map(|index| function.constant(Type::I32, index as u64)).collect();
    for from in sources {
        for edge in function.blocks[from].terminator.edges_mut() {
            let Ok(index) = entries.binary_search(&edge.to) else { continue };
            let own = std::mem::replace(edge, Edge { to: header, args: zeros.as_slice().into() }).args;
            edge.args[0] = numbers[index];
            positions[index].iter().zip(own).for_each(|(&position, arg)| edge.args[position] = arg);
        }
    }
    let edge =
        |index: usize| Edge { to: entries[index], args: positions[index].iter().map(|&at| params[at]).collect() };
    // A binary search among the entries.
    let mut pending = vec![(header, 0..entries.len())];
    while let Some((block, range)) = pending.pop() {
        function.blocks[block].terminator = if range.len() == 1 {
            Terminator::Jump(edge(range.start))
        } else {
            let middle = range.start.midpoint(range.end);
            let operands = [choice, numbers[middle]];
            let below = function.add_value(Op::Compare(Cond::ULt), Type::BOOL, &operands, Location::default());
            function.blocks[block].insts.push(below);
            let halves = [range.start..middle, middle..range.end].map(|half| (function.add_block(), half));
            let edges = [halves[0].0.into(), halves[1].0.into()];
            pending.extend(halves);
            Terminator::Branch(below, edges)
        };
    }
}
