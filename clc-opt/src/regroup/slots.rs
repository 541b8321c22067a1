//! The elements of a register that is wanted, and how each is followed back to where it was computed or loaded.

use clc_ir::{Binary, Element, Function, Op, Scalar, Value, Width};

use super::facts::Facts;
use crate::range::Range;

/// How many moves of an element are looked through at once.
const MOST_STEPS: usize = 24;

/// The size of a register's elements.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Size {
    Byte,
    Short,
    /// Lanes, of whatever type the values have.
    Whole,
}

impl Size {
    /// Of an element of an `I32`.
    pub fn bytes(self) -> usize {
        1 << self as usize
    }

    pub fn doubled(self) -> Self {
        if self == Self::Byte { Self::Short } else { Self::Whole }
    }

    pub fn element(self) -> Element {
        if self == Self::Byte { Element::Byte } else { Element::Short }
    }

    pub fn ones(self) -> u64 {
        (1 << (8 * self.bytes())) - 1
    }

    pub fn range(self, signed: bool) -> Range {
        Range::of_bytes(self.bytes(), signed)
    }
}

/// The bytes of one lane of a value, from `byte` up. A `Bool` is all ones or zeros.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Slot {
    pub value: Value,
    pub lane: u8,
    pub byte: u8,
}

/// One for each element of a register; `None` where anything will do.
pub type Slots = Vec<Option<Slot>>;

/// A byte that needs no arithmetic. A place in memory is a span and an offset.
#[derive(Clone, Copy, PartialEq)]
pub enum Byte {
    Zero,
    Loaded(usize, i64),
    SignOf(usize, i64),
}

/// Whether this is a contiguous vector access whose lanes are known to be on or off.
pub fn is_plain_access(function: &Function, value: Value) -> bool {
    let (Op::Load(access) | Op::Store(access), &[_, index, mask, ..]) = (function[value].op, &function[value].args[..])
    else {
        return false;
    };
    function.ty(mask).is_vector()
        && function[mask].op.is_constant()
        && !function.ty(index).is_vector()
        && !access.volatile
        && access.scale == 1
        && access.offset.unsigned_abs() < 1 << 30
}

/// The same lane, before any shuffles.
pub fn unshuffled(function: &Function, mut slot: Slot) -> Slot {
    for _ in 0..MOST_STEPS {
        let (inst, Op::Shuffle(table)) = (&function[slot.value], function[slot.value].op) else { break };
        let from = function.table(table)[usize::from(slot.lane)] as u8;
        slot = Slot { value: inst.args[usize::from(from / inst.ty.lanes)], lane: from % inst.ty.lanes, ..slot };
    }
    slot
}

#[derive(Clone, Copy)]
pub struct Tracer<'a> {
    pub function: &'a Function,
    pub facts: &'a Facts,
}

impl Tracer<'_> {
    /// The earliest slot with the same contents that is a constant or the low end of a lane, if any is.
    pub fn origin(self, slot: Slot, size: Size) -> Slot {
        let is_usable = |slot: &Slot| slot.byte == 0 || self.function[slot.value].op.is_constant();
        self.steps(slot, size).filter(is_usable).last().unwrap_or(slot)
    }

    fn steps(self, slot: Slot, size: Size) -> impl Iterator<Item = Slot> {
        let next = move |&slot: &Slot| Some(unshuffled(self.function, self.step(slot, size)?));
        std::iter::successors(Some(unshuffled(self.function, slot)), next).take(MOST_STEPS)
    }

    /// Looks through an operation that only moves or keeps these bytes.
    fn step(self, slot: Slot, size: Size) -> Option<Slot> {
        let inst = &self.function[slot.value];
        let (Op::Binary(op), &[a, b], Scalar::I32) = (inst.op, &inst.args[..], inst.ty.scalar) else { return None };
        let wanted = size.ones() << (8 * slot.byte);
        let possible = |value| self.facts.possible(self.function, value);
        let constant = self.function.as_constant(b);
        let moved = || constant.filter(|&count| count < 32 && count.is_multiple_of(8)).map(|count| count as u8 / 8);
        let (value, byte) = match op {
            Binary::And if possible(a) & wanted & !constant? == 0 => (a, slot.byte),
            Binary::Or | Binary::Xor if possible(b) & wanted == 0 => (a, slot.byte),
            Binary::Or | Binary::Xor if possible(a) & wanted == 0 => (b, slot.byte),
            Binary::Shl => (a, slot.byte.checked_sub(moved()?)?),
            Binary::LShr | Binary::AShr => (a, slot.byte + moved()?),
            _ => return None,
        };
        (usize::from(byte) + size.bytes() <= 4).then_some(Slot { value, byte, ..slot })
    }

    /// Byte `n` of a slot.
    pub fn byte(self, slot: Slot, n: usize) -> Option<Byte> {
        self.byte_within(Slot { byte: slot.byte + n as u8, ..slot }, 2)
    }

    fn byte_within(self, start: Slot, extensions: u8) -> Option<Byte> {
        if self.function.ty(start.value).scalar != Scalar::I32 {
            return None;
        }
        let mut slot = start;
        for earlier in self.steps(start, Size::Byte) {
            if self.facts.possible(self.function, earlier.value) >> (8 * earlier.byte) & 0xff == 0 {
                return Some(Byte::Zero);
            }
            slot = earlier;
        }
        let inst = &self.function[slot.value];
        match inst.op {
            Op::Load(access) => {
                let (&span, size) = (self.facts.span_of.get(&slot.value)?, access.width.bytes(Scalar::I32) as u8);
                let start = i64::from(access.offset) + i64::from(slot.lane) * i64::from(size);
                Some(match access.width {
                    _ if self.function.constant_lane(inst.args[2], slot.lane.into()) == Some(0) => Byte::Zero,
                    _ if slot.byte < size => Byte::Loaded(span, start + i64::from(slot.byte)),
                    Width::S8 | Width::S16 => Byte::SignOf(span, start + i64::from(size) - 1),
                    _ => Byte::Zero,
                })
            }
            Op::Binary(Binary::AShr)
                if self.function.as_constant(inst.args[1])? % 32 + 8 * u64::from(slot.byte) >= 31 =>
            {
                match self.byte_within(Slot { value: inst.args[0], byte: 3, ..slot }, extensions.checked_sub(1)?)? {
                    Byte::Loaded(span, offset) => Some(Byte::SignOf(span, offset)),
                    other => Some(other),
                }
            }
            _ => None,
        }
    }

    /// The span that a slot only copies from.
    pub fn span(self, slot: Slot, size: Size) -> Option<usize> {
        let mut found = None;
        for n in 0..size.bytes() {
            match self.byte(slot, n)? {
                Byte::Loaded(span, _) | Byte::SignOf(span, _) if *found.get_or_insert(span) != span => return None,
                _ => {}
            }
        }
        found
    }

    pub fn range(self, slots: &[Option<Slot>]) -> Range {
        let mut values: Vec<Value> = slots.iter().flatten().map(|slot| slot.value).collect();
        values.dedup();
        let ranges = values.into_iter().map(|value| self.facts.range(self.function, value));
        ranges.reduce(Range::either).expect("some element is wanted")
    }

    /// Operand `n` of each slot's instruction.
    pub fn operand(self, slots: &[Option<Slot>], n: usize) -> Slots {
        let operand = |slot: Slot| unshuffled(self.function, Slot { value: self.function[slot.value].args[n], ..slot });
        slots.iter().map(|slot| slot.map(operand)).collect()
    }

    /// What `key` gives for every slot, if that is one thing.
    pub fn common<T: PartialEq>(self, slots: &[Option<Slot>], key: impl Fn(Slot) -> T) -> Option<T> {
        let mut keys = slots.iter().flatten().map(|&slot| key(slot));
        let first = keys.next()?;
        keys.all(|key| key == first).then_some(first)
    }

    pub fn op(self, slots: &[Option<Slot>]) -> Option<Op> {
        self.common(slots, |slot| self.function[slot.value].op)
    }

    pub fn constant(self, slots: &[Option<Slot>]) -> Option<u64> {
        self.common(slots, |slot| self.function.constant_lane(slot.value, slot.lane.into()))?
    }
}
