//! The shape of a function's control flow: order, predecessors, dominators and loops.
//!
//! Dominators follow Cooper, Harvey and Kennedy. Nothing here recurses.

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};

use crate::{BlockId, Function};

const NONE: u32 = u32::MAX;

/// Describes the blocks that the entry reaches. Blocks added since count as unreachable.
pub struct Cfg {
    /// Reverse post-order, the true side of a branch first.
    pub order: Vec<BlockId>,
    positions: Vec<u32>,
    // The rest is indexed by position.
    predecessor_starts: Vec<u32>,
    predecessors: Vec<BlockId>,
    idoms: Vec<u32>,
    spans: Vec<(u32, u32)>,
    reducible: bool,
    acyclic: bool,
}

impl Cfg {
    pub fn new(function: &Function) -> Self {
        let order = reverse_post_order(function);
        let mut positions = vec![NONE; function.blocks.len()];
        for (position, block) in order.iter().enumerate() {
            positions[block.index()] = position as u32;
        }
        let mut cfg = Self {
            order,
            positions,
            predecessor_starts: Vec::new(),
            predecessors: Vec::new(),
            idoms: Vec::new(),
            spans: Vec::new(),
            reducible: true,
            acyclic: true,
        };
        cfg.find_predecessors(function);
        cfg.find_dominators();
        cfg
    }

    /// The block's index in [`order`](Self::order); above every index if it is unreachable.
    pub fn position(&self, block: BlockId) -> usize {
        self.positions.get(block.index()).copied().unwrap_or(NONE) as usize
    }

    pub fn is_reachable(&self, block: BlockId) -> bool {
        self.position(block) != NONE as usize
    }

    /// The reachable blocks with an edge to this one, each once, in order.
    pub fn predecessors(&self, block: BlockId) -> &[BlockId] {
        if !self.is_reachable(block) {
            return &[];
        }
        let position = self.position(block);
        &self.predecessors[self.predecessor_starts[position] as usize..self.predecessor_starts[position + 1] as usize]
    }

    pub fn idom(&self, block: BlockId) -> Option<BlockId> {
        self.order.get(*self.idoms.get(self.position(block))? as usize).copied()
    }

    /// A reachable block dominates itself.
    pub fn dominates(&self, a: BlockId, b: BlockId) -> bool {
        match (self.spans.get(self.position(a)), self.spans.get(self.position(b))) {
            (Some(&(start, end)), Some(&(inner, _))) => start <= inner && inner < end,
            _ => false,
        }
    }

    /// A reachable block's number in a pre-order of the dominator tree, and the end of its subtree's numbers.
    pub fn dominator_span(&self, block: BlockId) -> (u32, u32) {
        self.spans[self.position(block)]
    }

    /// Whether every cycle is entered through one block only.
    pub fn is_reducible(&self) -> bool {
        self.reducible
    }

    pub fn is_acyclic(&self) -> bool {
        self.acyclic
    }

    fn find_predecessors(&mut self, function: &Function) {
        let targets = |block: BlockId| {
            let edges = function[block].terminator.edges();
            let distinct = if edges.len() == 2 && edges[0].to == edges[1].to { 1 } else { edges.len() };
            edges[..distinct].iter().map(|edge| self.positions[edge.to.index()] as usize)
        };
        let mut starts = vec![0; self.order.len() + 1];
        for target in self.order.iter().flat_map(|&block| targets(block)) {
            starts[target] += 1;
        }
        for position in 1..starts.len() {
            starts[position] += starts[position - 1];
        }
        self.predecessors = vec![Function::ENTRY; starts[self.order.len()] as usize];
        for (position, &block) in self.order.iter().enumerate().rev() {
            for target in targets(block) {
                starts[target] -= 1;
                self.predecessors[starts[target] as usize] = block;
                self.acyclic &= target > position;
            }
        }
        self.predecessor_starts = starts;
    }

    fn find_dominators(&mut self) {
        self.idoms = vec![NONE; self.order.len()];
        self.refine_dominators();
        self.spans = tree_spans(&self.idoms);
        // One pass is exact if every edge that goes back goes to a dominator.
        let goes_to_dominator = |from, to| self.position(from) < self.position(to) || self.dominates(to, from);
        let all_natural = |&to: &BlockId| self.predecessors(to).iter().all(|&from| goes_to_dominator(from, to));
        self.reducible = self.acyclic || self.order.iter().all(all_natural);
        if !self.reducible {
            while self.refine_dominators() {}
            self.spans = tree_spans(&self.idoms);
        }
    }

    fn refine_dominators(&mut self) -> bool {
        let mut changed = false;
        for position in 1..self.order.len() {
            let mut common = NONE;
            // Deepest first, so that a long chain of exits to one block is climbed once.
            for &predecessor in self.predecessors(self.order[position]).iter().rev() {
                let mut other = self.positions[predecessor.index()];
                if other != 0 && self.idoms[other as usize] == NONE {
                    continue;
                }
                while common != NONE && common != other {
                    let later = if common > other { &mut common } else { &mut other };
                    *later = self.idoms[*later as usize];
                }
                common = other;
            }
            changed |= std::mem::replace(&mut self.idoms[position], common) != common;
        }
        changed
    }
}

fn reverse_post_order(function: &Function) -> Vec<BlockId> {
    let mut seen = vec![false; function.blocks.len()];
    let mut order = Vec::with_capacity(function.blocks.len());
    let mut stack = vec![(Function::ENTRY, function[Function::ENTRY].terminator.edges())];
    while let Some((block, edges)) = stack.last_mut() {
        if let Some(edge) = edges.split_off_last() {
            if !std::mem::replace(&mut seen[edge.to.index()], true) {
                stack.push((edge.to, function[edge.to].terminator.edges()));
            }
        } else {
            order.push(*block);
            stack.pop();
        }
    }
    order.reverse();
    order
}

/// Pre-order number and end of subtree for each node of a forest in which parents come first.
fn tree_spans(parents: &[u32]) -> Vec<(u32, u32)> {
    let mut spans = vec![(0, 1); parents.len()];
    for (node, &parent) in parents.iter().enumerate().rev().filter(|&(_, &parent)| parent != NONE) {
        spans[parent as usize].1 += spans[node].1;
    }
    // A node's end serves as the next free number until its children have all been placed.
    let mut next_root = 0;
    for (node, &parent) in parents.iter().enumerate() {
        let size = spans[node].1;
        let next = if parent == NONE { &mut next_root } else { &mut spans[parent as usize].1 };
        let start = std::mem::replace(next, *next + size);
        spans[node] = (start, start + 1);
    }
    spans
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LoopId(u32);
entity_impl!(LoopId, "loop");

struct Loop {
    parent: Option<LoopId>,
    depth: u32,
    blocks: Vec<BlockId>,
}

/// The natural loops: one for each block that dominates a predecessor. Irreducible cycles are not listed.
pub struct Loops {
    loops: PrimaryMap<LoopId, Loop>,
    innermost: Vec<u32>,
    spans: Vec<(u32, u32)>,
}

impl Loops {
    pub fn new(function: &Function, cfg: &Cfg) -> Self {
        if cfg.is_acyclic() {
            return Self { loops: PrimaryMap::new(), innermost: Vec::new(), spans: Vec::new() };
        }
        let latches = |header| cfg.predecessors(header).iter().copied().filter(move |&by| cfg.dominates(header, by));
        let headers: Vec<BlockId> =
            cfg.order.iter().copied().filter(|&block| latches(block).next().is_some()).collect();
        let mut innermost = vec![NONE; function.blocks.len()];
        let mut parents = vec![NONE; headers.len()];
        // A shortcut towards the outermost loop found so far.
        let mut outer = parents.clone();
        let mut pending = Vec::new();
        for (id, &header) in headers.iter().enumerate().rev() {
            let id = id as u32;
            innermost[header.index()] = id;
            pending.extend(latches(header));
            while let Some(mut block) = pending.pop() {
                let mut inner = innermost[block.index()];
                if inner == NONE {
                    innermost[block.index()] = id;
                } else {
                    while outer[inner as usize] != NONE {
                        inner = std::mem::replace(&mut outer[inner as usize], id);
                    }
                    if inner == id {
                        continue;
                    }
                    (parents[inner as usize], outer[inner as usize]) = (id, id);
                    block = headers[inner as usize];
                }
                pending.extend(cfg.predecessors(block));
            }
        }
        let mut loops = PrimaryMap::<LoopId, Loop>::with_capacity(headers.len());
        for &parent in &parents {
            let parent = (parent != NONE).then_some(LoopId(parent));
            let depth = parent.map_or(1, |parent| loops[parent].depth + 1);
            loops.push(Loop { parent, depth, blocks: Vec::new() });
        }
        for &block in &cfg.order {
            let mut id = innermost[block.index()];
            while id != NONE {
                loops[LoopId(id)].blocks.push(block);
                id = parents[id as usize];
            }
        }
        Self { loops, innermost, spans: tree_spans(&parents) }
    }

    /// In the order of their headers, so that a loop comes before those inside it.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = LoopId> + ExactSizeIterator + use<> {
        self.loops.keys()
    }

    pub fn innermost(&self, block: BlockId) -> Option<LoopId> {
        self.innermost.get(block.index()).filter(|&&id| id != NONE).map(|&id| LoopId(id))
    }

    pub fn header(&self, id: LoopId) -> BlockId {
        self.loops[id].blocks[0]
    }

    pub fn parent(&self, id: LoopId) -> Option<LoopId> {
        self.loops[id].parent
    }

    /// 1 for an outermost loop.
    pub fn depth(&self, id: LoopId) -> u32 {
        self.loops[id].depth
    }

    pub fn contains(&self, id: LoopId, block: BlockId) -> bool {
        let (start, end) = self.spans[id.index()];
        self.innermost(block).is_some_and(|inner| (start..end).contains(&self.spans[inner.index()].0))
    }

    /// In the order of [`Cfg::order`], those of nested loops included. The header is first.
    pub fn blocks(&self, id: LoopId) -> &[BlockId] {
        &self.loops[id].blocks
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;
    use crate::{Terminator, Type};

    pub(crate) fn random_graph(rng: &mut fastrand::Rng) -> Function {
        let mut function = Function::new("graph", &[Type::BOOL], &[]);
        let blocks: Vec<_> = (0..rng.usize(1..10)).map(|_| function.add_block()).collect();
        for block in function.blocks.keys() {
            let edges = [(); 2].map(|()| blocks[rng.usize(..blocks.len())].into());
            function.blocks[block].terminator = match (rng.u8(..6), edges) {
                (0, _) => continue,
                (1 | 2, [edge, _]) => Terminator::Jump(edge),
                (_, edges) => Terminator::Branch(function.params()[0], edges),
            };
        }
        function
    }

    fn reaches(function: &Function, from: BlockId, to: BlockId, avoiding: BlockId) -> bool {
        let (mut seen, mut pending) = (Vec::new(), vec![from]);
        while let Some(block) = pending.pop() {
            if block != avoiding && !seen.contains(&block) {
                seen.push(block);
                pending.extend(function[block].terminator.successors());
            }
        }
        seen.contains(&to)
    }

    #[test]
    fn dominators_and_loops_match_their_definitions() {
        for seed in 0..1000 {
            let function = random_graph(&mut fastrand::Rng::with_seed(seed));
            let cfg = Cfg::new(&function);
            let loops = Loops::new(&function, &cfg);
            for &b in &cfg.order {
                for &a in &cfg.order {
                    assert_eq!(cfg.dominates(a, b), !reaches(&function, Function::ENTRY, b, a), "seed {seed}");
                }
                for id in loops.iter() {
                    let header = loops.header(id);
                    let mut latches = cfg.predecessors(header).iter().filter(|&&by| cfg.dominates(header, by));
                    let inside = b == header || latches.any(|&latch| reaches(&function, b, latch, header));
                    assert_eq!(loops.contains(id, b), inside, "seed {seed}");
                    assert_eq!(loops.blocks(id).contains(&b), inside, "seed {seed}");
                }
            }
        }
    }
}
