//! Emits the route that the analysis found, with the masks and parameters of the blocks where lanes wait.
//!
//! Blocks are emitted in order, so the state of waiting lanes is put in SSA form as it goes: where edges meet
//! with different states, the difference becomes parameters.

use std::rc::Rc;

use clc_ir::{BlockId, Edge, Scalar, Terminator, Type, Value};
use rustc_hash::FxHashMap;

use super::analysis::{Waiting, next_block};
use super::emit::{Emitter, Parts};
use super::order::Position;

/// For each block that lanes are bound for, in order: their mask, then the parts of each of its parameters.
#[derive(Clone, Default)]
struct Bound(Vec<(Position, Rc<[Value]>)>);

impl Bound {
    fn get(&self, target: Position) -> Option<&Rc<[Value]>> {
        self.0.iter().find(|(position, _)| *position == target).map(|(_, values)| values)
    }

    fn set(&mut self, target: Position, values: Rc<[Value]>) {
        match self.0.binary_search_by_key(&target, |(position, _)| *position) {
            Ok(at) => self.0[at].1 = values,
            Err(at) => self.0.insert(at, (target, values)),
        }
    }

    fn take(&mut self, target: Position) -> Option<Rc<[Value]>> {
        let at = self.0.iter().position(|(position, _)| *position == target)?;
        Some(self.0.remove(at).1)
    }
}

/// An emitted edge that has no target yet.
struct Loose {
    from: BlockId,
    index: usize,
    bound: Bound,
}

struct Route {
    /// By position, with the end last.
    arriving: Vec<Vec<Loose>>,
    masks: Vec<Parts>,
    headers: FxHashMap<Position, BlockId>,
}

impl Emitter<'_> {
    pub(super) fn blocks(&mut self) {
        let count = self.order.blocks.len();
        let arriving = std::iter::repeat_with(Vec::new).take(count + 1).collect();
        let mut route = Route { arriving, masks: Vec::with_capacity(count), headers: FxHashMap::default() };
        for (position, block) in self.order.iter() {
            let mut bound = Bound::default();
            if position > 0 {
                let cold = self.function[block].cold;
                bound = self.meet(std::mem::take(&mut route.arriving[position as usize]), cold);
                self.start(position, &mut bound, &mut route);
            }
            route.masks.push(self.mask.clone());
            let step = &self.analysis.steps[position as usize];
            let waiting = step.waiting.clone();
            if step.guarded {
                let (mask, body) = (self.mask.clone(), self.b.function.add_block());
                let any = self.any(&mask);
                self.b.branch(any, body, body);
                self.leave(&mut route, 1, bound.clone(), &waiting, []);
                self.b.block = body;
                self.b.function.blocks[body].cold = self.function[block].cold;
            }
            self.block(position, block);
            self.finish(position, bound, &waiting, &mut route);
        }
        self.meet(std::mem::take(&mut route.arriving[count]), false);
    }

    /// Moves to a block that all these edges lead to.
    fn meet(&mut self, mut edges: Vec<Loose>, cold: bool) -> Bound {
        if let [only] = &mut edges[..]
            && let from = &self.b.function[only.from]
            && matches!(from.terminator, Terminator::Jump(_))
            && !from.cold
        {
            self.b.block = only.from;
            return std::mem::take(&mut only.bound);
        }
        let block = self.b.function.add_block();
        self.b.function.blocks[block].cold = cold && edges.iter().all(|edge| edge.bound.0.len() == 1);
        let mut targets: Waiting =
            edges.iter().flat_map(|edge| edge.bound.0.iter().map(|(target, _)| *target)).collect();
        targets.sort_unstable();
        targets.dedup();
        let mut met = Bound::default();
        let mut args = vec![clc_ir::Values::new(); edges.len()];
        for target in targets {
            let states: Vec<_> = edges
                .iter()
                .map(|edge| edge.bound.get(target).cloned().unwrap_or_else(|| self.nobody(target)))
                .collect();
            let mut merge = |n: usize| {
                if states.iter().all(|state| state[n] == states[0][n]) {
                    return states[0][n];
                }
                args.iter_mut().zip(&states).for_each(|(args, state)| args.push(state[n]));
                self.b.function.add_param(block, self.b.function.ty(states[0][n]))
            };
            let is_shared = states.iter().all(|state| Rc::ptr_eq(state, &states[0]));
            met.set(
                target,
                if is_shared { Rc::clone(&states[0]) } else { (0..states[0].len()).map(&mut merge).collect() },
            );
        }
        for (edge, args) in edges.iter().zip(args) {
            self.b.function.blocks[edge.from].terminator.edges_mut()[edge.index] = Edge { to: block, args };
        }
        self.b.block = block;
        met
    }

    /// The state of a block that no lane is bound for.
    fn nobody(&mut self, target: Position) -> Rc<[Value]> {
        let mut values = vec![self.b.constant(self.wide(Scalar::Bool), 0); self.tile.parts];
        for &param in &self.function[self.order.blocks[target as usize]].params {
            let (ty, count) = self.layout(param);
            values.extend(std::iter::repeat_n(self.b.constant(ty, 0), count));
        }
        values.into()
    }

    /// The type of a value's parts, and how many there are.
    fn layout(&self, value: Value) -> (Type, usize) {
        let (shape, ty) = (self.shape(value), self.function.ty(value));
        match (shape.is_exact(), shape.by_row) {
            (true, false) => (ty, 1),
            (true, true) => (ty, self.tile.rows()),
            (false, _) => (self.wide(ty.scalar), self.tile.parts),
        }
    }

    /// Takes the mask and the parameters of the block at `position` from the lanes that were bound for it.
    fn start(&mut self, position: Position, bound: &mut Bound, route: &mut Route) {
        let mut own = bound.take(position).unwrap_or_else(|| self.nobody(position)).to_vec();
        let (node, parts) = (self.order.node(position), self.tile.parts);
        if let Some(same) = node.same_items_as {
            own[..parts].copy_from_slice(&route.masks[same as usize]);
        }
        if node.latch.is_some() {
            let header = self.b.function.add_block();
            let args = self.loop_state(position, &own, bound);
            self.b.jump(header, &args);
            self.b.block = header;
            route.headers.insert(position, header);
            let mut params = args.iter().map(|&arg| self.b.function.add_param(header, self.b.function.ty(arg)));
            let carried = &self.analysis.steps[position as usize].carried;
            own[if carried.is_empty() { parts } else { 0 }..]
                .iter_mut()
                .zip(&mut params)
                .for_each(|(value, param)| *value = param);
            let params: Vec<Value> = params.collect();
            let mut rest = &params[..];
            for exit in carried.clone() {
                let count = self.nobody(exit).len();
                bound.set(exit, rest.split_off(..count).expect("the loop's state holds each exit's").into());
            }
        }
        let mut rest = &own[parts..];
        self.mask = own[..parts].into();
        for &param in &self.function[self.order.blocks[position as usize]].params {
            self.parts[param] = rest.split_off(..self.layout(param).1).expect("the state holds each parameter").into();
        }
    }

    /// What changes from one trip round a loop to the next. The mask only does if lanes leave at different times.
    fn loop_state(&mut self, header: Position, own: &[Value], bound: &Bound) -> Vec<Value> {
        let carried = self.analysis.steps[header as usize].carried.clone();
        let mut state = own[if carried.is_empty() { self.tile.parts } else { 0 }..].to_vec();
        for exit in carried {
            state.extend_from_slice(&bound.get(exit).cloned().unwrap_or_else(|| self.nobody(exit)));
        }
        state
    }

    fn finish(&mut self, position: Position, mut bound: Bound, waiting: &Waiting, route: &mut Route) {
        let (mask, here) = (self.mask.clone(), self.b.block);
        let target = |edge: &Edge| self.order.positions[edge.to];
        match &self.function[self.order.blocks[position as usize]].terminator {
            Terminator::Jump(edge) if target(edge) <= position => {
                let header = target(edge);
                let own: Vec<Value> = mask.into_iter().chain(self.arguments(edge)).collect();
                let args = self.loop_state(header, &own, &bound);
                self.b.jump(route.headers[&header], &args);
            }
            Terminator::Branch(condition, edges) if self.shape(*condition).is_uniform() => {
                let (condition, targets) = (self.scalar(*condition), edges.each_ref().map(target));
                self.b.branch(condition, here, here);
                for (mut index, edge) in edges.iter().enumerate() {
                    let (mut bound, to) = (bound.clone(), targets[index]);
                    self.b.block = here;
                    // Only the edge that is taken should pay for its arguments.
                    if !edge.args.is_empty() || bound.get(to).is_some() {
                        self.b.block = self.b.function.add_block();
                        self.b.function.blocks[here].terminator.edges_mut()[std::mem::take(&mut index)] =
                            self.b.block.into();
                        self.b.jump(here, &[]);
                    }
                    self.send(&mut bound, edge);
                    self.join(&mut bound, to, &mask);
                    self.leave(route, index, bound, waiting, [to]);
                }
            }
            terminator => {
                let targets: Waiting = terminator.edges().iter().map(target).collect();
                // Arguments go first, so that the block's mask is no longer needed once the new ones exist.
                terminator.edges().iter().for_each(|edge| self.send(&mut bound, edge));
                let mut masks = [mask.clone(), mask];
                if let Terminator::Branch(condition, _) = *terminator {
                    for (part, condition) in self.vectors(condition).into_iter().enumerate() {
                        let otherwise = self.not(condition);
                        masks[0][part] = self.and(masks[0][part], condition);
                        masks[1][part] = self.and(masks[1][part], otherwise);
                    }
                }
                targets.iter().zip(&masks).for_each(|(&target, mask)| self.join(&mut bound, target, mask));
                self.b.jump(here, &[]);
                self.leave(route, 0, bound, waiting, targets);
            }
        }
    }

    fn leave(
        &self,
        route: &mut Route,
        index: usize,
        bound: Bound,
        waiting: &Waiting,
        targets: impl IntoIterator<Item = Position>,
    ) {
        let next = next_block(waiting, targets).map_or(self.order.end(), |(next, _)| next);
        route.arriving[next as usize].push(Loose { from: self.b.block, index, bound });
    }

    fn arguments(&mut self, edge: &Edge) -> Vec<Value> {
        let mut values = Vec::new();
        for (&param, &arg) in self.function[edge.to].params.iter().zip(&edge.args) {
            let shape = self.shape(param);
            values.extend(if shape.is_exact() { self.scalars(arg, shape.by_row) } else { self.vectors(arg) });
        }
        values
    }

    /// Passes an edge's arguments. All of this block's lanes are written: one that goes elsewhere is written again
    /// if it comes later.
    fn send(&mut self, bound: &mut Bound, edge: &Edge) {
        let (target, parts) = (self.order.positions[edge.to], self.tile.parts);
        let mut state = vec![self.b.constant(self.wide(Scalar::Bool), 0); parts];
        state.extend(self.arguments(edge));
        for (n, &earlier) in bound.get(target).iter().flat_map(|earlier| earlier.iter()).enumerate() {
            let active = self.mask[n % parts];
            if n < parts {
                state[n] = earlier;
            } else if !self.is_all(active) && earlier != state[n] {
                state[n] = self.b.select(active, state[n], earlier);
            }
        }
        bound.set(target, state.into());
    }

    /// Adds the lanes of `mask` to those bound for `target`, whose arguments have been sent.
    fn join(&mut self, bound: &mut Bound, target: Position, mask: &Parts) {
        if let (Some(state), None) = (bound.get(target), self.order.node(target).same_items_as) {
            let mut state = state.to_vec();
            state.iter_mut().zip(mask).for_each(|(earlier, &more)| *earlier = self.or(*earlier, more));
            bound.set(target, state.into());
        }
    }
}
