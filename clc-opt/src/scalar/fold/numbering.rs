//! The tables behind value numbering: the latest instruction of each form, and the dominator tree as it grows.

use std::hash::BuildHasher;

use clc_ir::{BlockId, Function, Op, Type, Value};
use cranelift_entity::EntityRef;
use cranelift_entity::packed_option::PackedOption;
use rustc_hash::FxBuildHasher;

/// Open addressing, with the function's own instructions as keys: an entry is 8 bytes where a map's would be 56.
pub struct Table {
    entries: Vec<(u32, PackedOption<Value>)>,
    count: usize,
}

#[derive(Clone, Copy)]
pub struct Place {
    index: usize,
    hash: u32,
}

impl Table {
    pub fn new(expected: usize) -> Self {
        Self { entries: vec![Default::default(); expected.max(128).next_power_of_two()], count: 0 }
    }

    pub fn find(&self, function: &Function, op: Op, ty: Type, args: &[Value]) -> Place {
        let hash = FxBuildHasher.hash_one((op, ty, args)) as u32;
        self.probe(hash, |value| {
            let inst = &function[value];
            inst.op == op && inst.ty == ty && inst.args.as_slice() == args
        })
    }

    pub fn get(&self, place: Place) -> Option<Value> {
        self.entries[place.index].1.expand()
    }

    pub fn set(&mut self, place: Place, value: Value) {
        self.count += usize::from(self.get(place).is_none());
        self.entries[place.index] = (place.hash, value.into());
        if self.count * 2 > self.entries.len() {
            let larger = vec![Default::default(); self.entries.len() * 4];
            for entry in std::mem::replace(&mut self.entries, larger).into_iter().filter(|entry| entry.1.is_some()) {
                let index = self.probe(entry.0, |_| false).index;
                self.entries[index] = entry;
            }
        }
    }

    fn probe(&self, hash: u32, matches: impl Fn(Value) -> bool) -> Place {
        let mut index = hash as usize;
        loop {
            index &= self.entries.len() - 1;
            let (own_hash, value) = self.entries[index];
            if value.expand().is_none_or(|value| own_hash == hash && matches(value)) {
                return Place { index, hash };
            }
            index += 1;
        }
    }
}

pub struct Dominators {
    /// Each block's immediate dominator and depth.
    tree: Vec<(BlockId, usize)>,
    /// The current block's dominators, by depth.
    path: Vec<PackedOption<BlockId>>,
}

impl Dominators {
    pub fn new() -> Self {
        Self { tree: vec![(Function::ENTRY, 0)], path: vec![Function::ENTRY.into()] }
    }

    /// Adds the next block.
    pub fn add(&mut self, predecessors: impl DoubleEndedIterator<Item = BlockId>) {
        // Latest first, so that a long chain of exits to one block is climbed once.
        let common = predecessors.rev().reduce(|mut a, mut b| {
            while a != b {
                let later = if a > b { &mut a } else { &mut b };
                *later = self.tree[later.index()].0;
            }
            a
        });
        let parent = common.unwrap_or(Function::ENTRY);
        self.tree.push((parent, self.tree[parent.index()].1 + 1));
    }

    pub fn enter(&mut self, mut block: BlockId) {
        self.path.resize(self.tree[block.index()].1 + 1, None.into());
        while !self.is_above(block) {
            let (parent, depth) = self.tree[block.index()];
            self.path[depth] = block.into();
            block = parent;
        }
    }

    pub fn is_above(&self, block: BlockId) -> bool {
        self.path.get(self.tree[block.index()].1) == Some(&block.into())
    }
}
