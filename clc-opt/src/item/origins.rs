//! Finds the object that each pointer comes from, and how each private variable is used.

use clc_ir::{Binary, BlockId, Function, Op, SlotId, Terminator, Type, Value};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Origin {
    /// Not a pointer, or one of which nothing is known.
    #[default]
    Unknown,
    /// Some object small enough for 32-bit offsets.
    Small,
    Slot(SlotId),
    /// A parameter that no edge has reached yet.
    Unreached,
}

impl Origin {
    fn join(self, other: Self) -> Self {
        match (self, other) {
            (Self::Unreached, only) | (only, Self::Unreached) => only,
            (Self::Unknown, _) | (_, Self::Unknown) => Self::Unknown,
            _ if self == other => self,
            _ => Self::Small,
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct SlotUse {
    pub used: bool,
    /// Its bytes must lie in order: its address goes where it cannot be followed, or an access is unaligned.
    pub exposed: bool,
    /// The widest access.
    pub granule: u32,
}

pub struct Origins {
    pub values: SecondaryMap<Value, Origin>,
    pub slots: SecondaryMap<SlotId, SlotUse>,
}

impl Origins {
    pub fn new(function: &Function, order: &[BlockId], roots: &FxHashSet<Value>) -> Self {
        let mut origins =
            Self { values: SecondaryMap::with_capacity(function.values.len()), slots: SecondaryMap::new() };
        for &root in roots {
            origins.values[root] = Origin::Small;
        }
        for &param in order[1..].iter().flat_map(|&block| &function[block].params) {
            if function.ty(param) == Type::I64 {
                origins.values[param] = Origin::Unreached;
            }
        }
        while origins.propagate(function, order) {}
        if !function.slots.is_empty() {
            origins.note_uses(function, order);
        }
        origins
    }

    /// Says whether a block that had been visited learnt something.
    fn propagate(&mut self, function: &Function, order: &[BlockId]) -> bool {
        let mut visited = SecondaryMap::<BlockId, bool>::with_capacity(function.blocks.len());
        let mut changed = false;
        for &block in order {
            visited[block] = true;
            for &value in &function[block].insts {
                let inst = &function[value];
                self.values[value] = match inst.op {
                    Op::SlotAddress(slot) => Origin::Slot(slot),
                    Op::Binary(Binary::PtrAdd) => self.values[inst.args[0]],
                    Op::Select => self.values[inst.args[1]].join(self.values[inst.args[2]]),
                    _ => continue,
                };
            }
            for edge in function[block].terminator.edges() {
                for (&param, &arg) in function[edge.to].params.iter().zip(&edge.args) {
                    let joined = self.values[param].join(self.values[arg]);
                    changed |= std::mem::replace(&mut self.values[param], joined) != joined && visited[edge.to];
                }
            }
        }
        changed
    }

    fn note_uses(&mut self, function: &Function, order: &[BlockId]) {
        for &block in order {
            for &value in &function[block].insts {
                let inst = &function[value];
                for (position, &arg) in inst.args.iter().enumerate() {
                    let Origin::Slot(slot) = self.values[arg] else { continue };
                    let usage = &mut self.slots[slot];
                    usage.used = true;
                    usage.exposed |= match (inst.op, position) {
                        (Op::Load(access) | Op::Store(access), 0) => {
                            let size = access.width.bytes(function.ty(*inst.args.get(3).unwrap_or(&value)).scalar);
                            usage.granule = usage.granule.max(size);
                            u32::from(access.align) < size
                        }
                        (Op::Binary(Binary::PtrAdd), 0) | (Op::IsInSpace(_), _) => false,
                        (Op::Compare(_), _) => self.values[inst.args[1 - position]] != Origin::Slot(slot),
                        (Op::Select, _) => self.values[value] != Origin::Slot(slot),
                        _ => true,
                    };
                }
            }
            self.note_edges(function, &function[block].terminator);
        }
    }

    fn note_edges(&mut self, function: &Function, terminator: &Terminator) {
        for edge in terminator.edges() {
            for (&param, &arg) in function[edge.to].params.iter().zip(&edge.args) {
                if let Origin::Slot(slot) = self.values[arg] {
                    self.slots[slot].used = true;
                    self.slots[slot].exposed |= self.values[param] != Origin::Slot(slot);
                }
            }
        }
    }
}
