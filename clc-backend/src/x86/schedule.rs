//! Reorders a block that would otherwise spend its time storing and reloading vectors.
//!
//! The order from the optimiser interleaves independent work, which is right while registers last. The other
//! order tried here is depth first: it computes each result only when it is needed, and meanwhile whatever
//! frees a register. Spills are counted for both, and the second is taken only if it saves many, since a few
//! cost less than lost parallelism.

use clc_ir::{Function, Op, Scalar, Space, Type, Value};
use cranelift_entity::EntityRef;

use super::layout::Layout;

/// A core does about one vector store in the time of this many other instructions.
const INSTS_PER_STORE: usize = 8;

/// The old and new values of this many masks do not fit the seven registers that can mask an instruction.
const CROWDED_MASKS: usize = 4;

const NONE: u32 = u32::MAX;

fn takes_register(ty: Type) -> bool {
    ty.scalar.is_float() || ty.is_vector() && ty.scalar != Scalar::Bool
}

/// Makes masks as late as possible in a block that has more of them than there are registers. In a divergent
/// loop, that lets the new mask of each vector take the old one's register.
pub fn delay_masks(function: &mut Function, layout: &Layout) {
    let mut is_waiting = Vec::new();
    for (position, &block) in layout.order.iter().enumerate() {
        let is_mask = |value: Value| function.ty(value).is_vector() && function.ty(value).scalar == Scalar::Bool;
        let carried = function[block].params.iter().filter(|&&param| is_mask(param)).count();
        if layout.loop_headed_by(position).is_none() || carried < CROWDED_MASKS {
            continue;
        }
        is_waiting.resize(function.values.len(), false);
        let insts = &function[block].insts;
        let mut order = Vec::with_capacity(insts.len());
        let mut pending = Vec::new();
        insts.iter().for_each(|value| is_waiting[value.index()] = true);
        for &root in insts.iter().filter(|&&value| !is_mask(value)).chain(insts) {
            pending.push(root);
            while let Some(&value) = pending.last() {
                if let Some(&arg) = function[value].args.iter().find(|arg| is_waiting[arg.index()]) {
                    pending.push(arg);
                } else if pending.pop().is_some() && std::mem::take(&mut is_waiting[value.index()]) {
                    order.push(value);
                }
            }
        }
        function.blocks[block].insts = order;
    }
}

pub fn schedule(function: &mut Function, layout: &Layout, registers: usize) {
    let is_large = |function: &Function, position: usize| {
        !layout.is_cold(position) && function[layout.order[position]].insts.len() > 3 * registers
    };
    if !(0..layout.order.len()).any(|position| is_large(function, position)) {
        return;
    }
    let mut uses = vec![0; function.values.len()];
    for block in layout.order.iter().map(|&block| &function[block]) {
        let args = block.insts.iter().flat_map(|&value| &function[value].args).copied();
        args.chain(block.terminator.uses()).for_each(|used| uses[used.index()] += 1);
    }
    let mut numbers = vec![NONE; function.values.len()];
    for (position, &block) in layout.order.iter().enumerate() {
        if !is_large(function, position) {
            continue;
        }
        let insts = &function[block].insts;
        let graph = Graph::new(function, insts, &uses, &mut numbers);
        let given: Vec<u32> = (0..insts.len() as u32).collect();
        let before = graph.spills(&given, registers);
        if before * INSTS_PER_STORE < insts.len() {
            continue;
        }
        let order = DepthFirst::order(&graph, &Lists::new(insts.len(), &dependences(function, insts, &graph)));
        if 4 * graph.spills(&order, registers) < 3 * before {
            function.blocks[block].insts = order.iter().map(|&node| insts[node as usize]).collect();
        }
    }
}

/// A list of nodes for each node.
struct Lists {
    starts: Vec<u32>,
    members: Vec<u32>,
}

impl Lists {
    /// From `(node, member)` pairs, whose order each list keeps.
    fn new(count: usize, pairs: &[(u32, u32)]) -> Self {
        let mut starts = vec![0; count + 1];
        pairs.iter().for_each(|&(node, _)| starts[node as usize] += 1);
        (1..=count).for_each(|node| starts[node] += starts[node - 1]);
        let mut members = vec![0; pairs.len()];
        for &(node, member) in pairs.iter().rev() {
            starts[node as usize] -= 1;
            members[starts[node as usize] as usize] = member;
        }
        Self { starts, members }
    }

    fn inverse(&self, count: usize) -> Self {
        let nodes = 0..self.starts.len() as u32 - 1;
        Self::new(
            count,
            &nodes.flat_map(|node| self.of(node).iter().map(move |&member| (member, node))).collect::<Vec<_>>(),
        )
    }

    fn of(&self, node: u32) -> &[u32] {
        &self.members[self.starts[node as usize] as usize..self.starts[node as usize + 1] as usize]
    }
}

#[derive(Clone, Copy)]
struct Node {
    takes_register: bool,
    has_effect: bool,
    /// Those outside the block included.
    uses: u32,
}

/// A block's instructions, numbered in order, and after them the values that they take from elsewhere.
struct Graph {
    insts: usize,
    nodes: Vec<Node>,
    operands: Lists,
}

impl Graph {
    /// `numbers` is all `NONE` before and after.
    fn new(function: &Function, insts: &[Value], uses: &[u32], numbers: &mut [u32]) -> Self {
        let mut values = insts.to_vec();
        let mut operands = Lists { starts: vec![0], members: Vec::with_capacity(2 * insts.len()) };
        for (number, &value) in (0..).zip(insts) {
            numbers[value.index()] = number;
            for &arg in function[value].args.iter().filter(|&&arg| !function[arg].op.is_constant()) {
                if numbers[arg.index()] == NONE {
                    numbers[arg.index()] = values.len() as u32;
                    values.push(arg);
                }
                operands.members.push(numbers[arg.index()]);
            }
            operands.starts.push(operands.members.len() as u32);
        }
        values.iter().for_each(|value| numbers[value.index()] = NONE);
        let node = |&value: &Value| Node {
            takes_register: takes_register(function.ty(value)),
            has_effect: function[value].op.has_effect(),
            uses: uses[value.index()],
        };
        Self { insts: insts.len(), nodes: values.iter().map(node).collect(), operands }
    }

    /// How many results would have to be stored, if the one needed last always gave up its register.
    fn spills(&self, order: &[u32], registers: usize) -> usize {
        let mut upcoming = vec![NONE; self.nodes.len()];
        let mut later_uses = Vec::with_capacity(self.operands.members.len() + order.len());
        for (time, &node) in order.iter().enumerate().rev() {
            later_uses.push(upcoming[node as usize]);
            for &operand in self.operands.of(node).iter().rev() {
                later_uses.push(std::mem::replace(&mut upcoming[operand as usize], time as u32));
            }
        }
        let mut stored: Vec<bool> = (0..self.nodes.len()).map(|node| node >= self.insts).collect();
        // `upcoming` now holds the next use of each value in `held`; for the others it is `NONE`.
        upcoming.fill(NONE);
        let (mut held, mut places) = (Vec::with_capacity(registers + 1), vec![0; self.nodes.len()]);
        let mut spills = 0;
        for &node in order.iter().flat_map(|node| self.operands.of(*node).iter().chain([node])) {
            let (node, next) = (node as usize, later_uses.pop().expect("one was pushed for each operand and result"));
            if !self.nodes[node].takes_register {
                continue;
            }
            if std::mem::replace(&mut upcoming[node], next) == NONE {
                places[node] = held.len();
                held.push(node);
            }
            let leaving = match next {
                NONE => node,
                _ if held.len() <= registers => continue,
                _ => held.iter().copied().max_by_key(|&node| upcoming[node]).unwrap_or(node),
            };
            spills += usize::from(next != NONE && !std::mem::replace(&mut stored[leaving], true));
            upcoming[leaving] = NONE;
            held.swap_remove(places[leaving]);
            if let Some(&moved) = held.get(places[leaving]) {
                places[moved] = places[leaving];
            }
        }
        spills
    }
}

/// `(later, earlier)` for each operand from the block, and each pair of accesses that must stay in order.
fn dependences(function: &Function, insts: &[Value], graph: &Graph) -> Vec<(u32, u32)> {
    let mut pairs = Vec::with_capacity(3 * insts.len());
    // For each space that is written: the last write, and the reads since.
    let mut spaces: [(Option<u32>, Vec<u32>); 3] = Default::default();
    for (node, &value) in (0..).zip(insts) {
        pairs.extend(graph.operands.of(node).iter().filter(|&&operand| operand < node).map(|&operand| (node, operand)));
        let op = function[value].op;
        let touched = match op {
            Op::Load(access) | Op::Store(access) if !access.volatile => match access.space {
                Space::Private => 0..1,
                Space::Local => 1..2,
                Space::Global => 2..3,
                Space::Constant => 0..0,
                Space::Generic => 0..3,
            },
            _ if op.has_effect() => 0..3,
            _ => 0..0,
        };
        for (write, reads) in &mut spaces[touched] {
            pairs.extend(write.map(|write| (node, write)));
            if op.has_effect() {
                pairs.extend(reads.drain(..).map(|read| (node, read)));
                *write = Some(node);
            } else {
                reads.push(node);
            }
        }
    }
    pairs
}

struct DepthFirst<'a> {
    graph: &'a Graph,
    needs: &'a Lists,
    needed_by: Lists,
    users: Lists,
    /// For each instruction, how many of its needs are not placed; `NONE` once it is placed itself.
    waiting: Vec<u32>,
    uses_left: Vec<u32>,
    order: Vec<u32>,
}

impl<'a> DepthFirst<'a> {
    fn order(graph: &'a Graph, needs: &'a Lists) -> Vec<u32> {
        let all = 0..graph.insts as u32;
        let mut this = Self {
            graph,
            needs,
            needed_by: needs.inverse(graph.insts),
            users: graph.operands.inverse(graph.nodes.len()),
            waiting: all.clone().map(|node| needs.of(node).len() as u32).collect(),
            uses_left: graph.nodes.iter().map(|node| node.uses).collect(),
            order: Vec::with_capacity(graph.insts),
        };
        // Asking for a store would bring in every load before it. Asking for its operands lets it wait for those.
        for node in all.clone() {
            if graph.nodes[node as usize].has_effect {
                graph
                    .operands
                    .of(node)
                    .iter()
                    .filter(|&&operand| operand < node)
                    .for_each(|&operand| this.demand(operand));
            } else if this.users.of(node).is_empty() {
                this.demand(node);
            }
        }
        all.for_each(|node| this.demand(node));
        this.order
    }

    fn demand(&mut self, node: u32) {
        let mut stack = vec![(node, self.needs.of(node))];
        while let Some((node, needs)) = stack.last_mut() {
            match needs.split_off_first() {
                Some(&need) if self.waiting[need as usize] != NONE => stack.push((need, self.needs.of(need))),
                Some(_) => {}
                None => {
                    self.place(*node);
                    stack.pop();
                }
            }
        }
    }

    /// Places a node, and then each that is ready and needs no more registers than it frees.
    fn place(&mut self, first: u32) {
        let mut candidates = smallvec::SmallVec::<[u32; 16]>::from_slice(&[first]);
        while let Some(node) = candidates.pop() {
            if self.waiting[node as usize] != 0 || node != first && !self.is_free(node) {
                continue;
            }
            self.waiting[node as usize] = NONE;
            self.order.push(node);
            for &later in self.needed_by.of(node) {
                self.waiting[later as usize] -= 1;
                candidates.push(later);
            }
            for &operand in self.graph.operands.of(node) {
                self.uses_left[operand as usize] -= 1;
                if self.uses_left[operand as usize] == 1 {
                    candidates.extend_from_slice(self.users.of(operand));
                }
            }
        }
    }

    fn is_free(&self, node: u32) -> bool {
        let frees =
            |&operand: &u32| self.uses_left[operand as usize] == 1 && self.graph.nodes[operand as usize].takes_register;
        self.graph.nodes[node as usize].has_effect || self.graph.operands.of(node).iter().any(frees)
    }
}
