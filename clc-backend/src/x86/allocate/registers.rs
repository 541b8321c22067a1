//! Real registers, sets of them, and what they hold.

use std::ops::{BitAnd, BitOr, Sub};

use crate::x86::inst::{Class, Reg};

/// The vector registers, then the integer registers, then the masks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Physical(u8);

impl Physical {
    pub const COUNT: usize = 56;
    pub const RAX: Self = Self::integer(0);
    pub const RDX: Self = Self::integer(2);
    /// Where the function's parameters arrive.
    pub const PARAMS: [Self; 4] = [Self::integer(7), Self::integer(6), Self::integer(2), Self::integer(1)];

    const fn integer(number: u8) -> Self {
        Self(32 + number)
    }

    pub fn index(self) -> usize {
        self.0.into()
    }

    /// Its number in an encoding.
    pub fn number(self) -> Reg {
        Reg(u32::from(if self.0 < 32 { self.0 } else { self.0 & 15 }))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Set(u64);

impl Set {
    pub const EMPTY: Self = Self(0);
    pub const ACCUMULATOR: Self = Self(0b101 << 32);
    /// As a mask operand it means "no mask", but it can hold any other.
    pub const K0: Self = Self(1 << 48);
    pub const CALLER_SAVED: Self = Self(!(0xf038 << 32));

    /// All but the stack pointer, and [`K0`](Self::K0).
    pub fn allocatable(class: Class, avx512: bool) -> Self {
        Self(match class {
            Class::Vector if avx512 => 0xffff_ffff,
            Class::Vector => 0xffff,
            Class::Integer => 0xffef << 32,
            Class::Mask => 0xfe << 48,
        })
    }

    pub fn of(register: Physical) -> Self {
        Self(1 << register.0)
    }

    pub fn contains(self, register: Physical) -> bool {
        self.0 >> register.0 & 1 != 0
    }

    pub fn insert(&mut self, register: Physical) {
        self.0 |= 1 << register.0;
    }

    pub fn integer_numbers(self) -> u16 {
        (self.0 >> 32) as u16
    }
}

impl Iterator for Set {
    type Item = Physical;

    fn next(&mut self) -> Option<Physical> {
        let register = (self.0 != 0).then_some(Physical(self.0.trailing_zeros() as u8));
        self.0 &= self.0.wrapping_sub(1);
        register
    }

    fn count(self) -> usize {
        self.0.count_ones() as usize
    }
}

impl FromIterator<Physical> for Set {
    fn from_iter<I: IntoIterator<Item = Physical>>(registers: I) -> Self {
        registers.into_iter().fold(Self::EMPTY, |set, register| set | Self::of(register))
    }
}

impl BitOr for Set {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for Set {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for Set {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

/// The contents of the registers at one point. No value is in two of them.
#[derive(Clone, Copy)]
pub struct State {
    values: [Reg; Physical::COUNT],
    pub occupied: Set,
    /// Those whose value is in its slot as well.
    pub saved: Set,
}

impl State {
    pub const EMPTY: Self = Self { values: [Reg::NONE; Physical::COUNT], occupied: Set::EMPTY, saved: Set::EMPTY };

    pub fn value(&self, register: Physical) -> Reg {
        self.values[register.index()]
    }

    pub fn find(&self, value: Reg) -> Option<Physical> {
        self.values.iter().position(|&held| held == value).map(|index| Physical(index as u8))
    }

    pub fn put(&mut self, register: Physical, value: Reg, saved: bool) {
        debug_assert!(!self.occupied.contains(register));
        self.values[register.index()] = value;
        self.occupied.insert(register);
        if saved {
            self.saved.insert(register);
        }
    }

    pub fn take(&mut self, register: Physical) -> Reg {
        self.occupied = self.occupied - Set::of(register);
        self.saved = self.saved - Set::of(register);
        std::mem::replace(&mut self.values[register.index()], Reg::NONE)
    }
}
