//! How work-items are numbered for the loops that run them, and how they fill vectors.

use clc_ir::abi::MAX_GROUP_SIZE;
use clc_ir::{Binary, Builder, Type, Value};

use super::{Input, Parameters};
use crate::{Reach, SMALL_LIMIT, Variant, WIDEST_TILE};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    /// The whole range, groups ignored.
    Range([Reach; 3]),
    /// One group, by local id.
    Group([u32; 3]),
    /// One group, by linear local id. The count is `None` if it is not known until the launch.
    Linear(Option<u32>),
}

#[derive(Clone, Copy, Debug)]
pub struct Grid {
    pub space: Space,
    /// The work-items of one vector.
    pub vector: [u32; 3],
    /// The type of [`Input::Item`].
    pub item_type: Type,
    /// Sub-group operations need whole sub-groups to run at once.
    pub sub_groups: bool,
    /// The size of one, which is no less than a vector.
    pub members: u32,
}

impl Grid {
    pub fn new(variant: &Variant, cooperates: bool, members: Option<u32>, lanes: u32) -> Self {
        let sub_groups = members.is_some();
        let space = match variant.local_size {
            _ if !cooperates => Space::Range(variant.reach),
            Some(size) if !sub_groups => Space::Group(size),
            size => Space::Linear(size.map(|size| size.iter().product())),
        };
        let room = match space {
            Space::Range([x, y, _]) => [x.most, y.most, 1],
            Space::Group(size) => size.map(u32::next_power_of_two),
            Space::Linear(_) => [lanes, 1, 1],
        };
        let x = room[0].min(lanes);
        let y = room[1].min(lanes / x);
        let z = room[2].min(lanes / (x * y));
        let vector = match (space, lanes / (x * y * z)) {
            (_, 1) => [x, y, z],
            (Space::Range(_), _) => [1; 3],
            _ if x * y * z <= 2 => [1; 3],
            (_, spare) => [x * spare, y, z],
        };
        let item_type = if cooperates || variant.small { Type::I32 } else { Type::I64 };
        Self { space, vector, item_type, sub_groups, members: members.unwrap_or(1) }
    }

    /// The same range with vectors of `lanes` along each later dimension that is long enough.
    pub fn turned(self, lanes: u32) -> impl Iterator<Item = Self> {
        let fits = move |&d: &usize| matches!(self.space, Space::Range(reach) if lanes > 1 && reach[d].most >= lanes);
        let along = move |d| Self { vector: std::array::from_fn(|each| if each == d { lanes } else { 1 }), ..self };
        (1..3).filter(fits).map(along).filter(move |other| other.vector != self.vector)
    }

    /// The dimension that neighbouring lanes differ in, the one in which rows do, and the third.
    pub fn axes(&self) -> [usize; 3] {
        match self.vector {
            [1, 1, (2..)] if matches!(self.space, Space::Range(_)) => [2, 1, 0],
            [1, (2..), _] => [1, 0, 2],
            _ => [0, 1, 2],
        }
    }

    pub fn lanes(&self) -> u32 {
        self.vector.iter().product()
    }

    /// The size of a group, if it is known.
    pub fn size(&self) -> Option<[u32; 3]> {
        match self.space {
            Space::Group(size) => Some(size),
            Space::Linear(count) => count.map(|count| [count, 1, 1]),
            Space::Range(_) => None,
        }
    }

    /// The dimensions in which the end of a range may cut short a tile of this size.
    pub fn cuts(&self, tile: [u32; 3]) -> [bool; 3] {
        [0, 1, 2].map(|d| matches!(self.space, Space::Range(reach) if tile[d] > reach[d].whole))
    }

    /// The largest group, rounded up to whole vectors.
    pub fn padded(&self) -> [u32; 3] {
        let size = self.size().unwrap_or([MAX_GROUP_SIZE as u32, 1, 1]);
        let row = if self.sub_groups { self.members } else { self.vector[0] };
        [
            size[0].next_multiple_of(row),
            size[1].next_multiple_of(self.vector[1]),
            size[2].next_multiple_of(self.vector[2]),
        ]
    }

    /// The most vectors that can run side by side in each dimension.
    pub fn room(&self) -> [u32; 3] {
        let most = match self.space {
            // Rows side by side are not worth a mask.
            Space::Range(reach) => std::array::from_fn(|d| match self.vector[d] {
                1 if d == self.axes()[2] => 1,
                1 => reach[d].whole,
                _ => reach[d].most,
            }),
            Space::Linear(None) => [2 * self.vector[0], 1, 1],
            _ => self.padded().map(u32::isolate_lowest_one),
        };
        [0, 1, 2].map(|d| (most[d] / self.vector[d]).max(1))
    }

    pub fn item(&self, builder: &mut Builder, parameters: &mut Parameters, dimension: u8) -> Value {
        let bound = match self.space {
            Space::Range(_) if self.item_type == Type::I32 => SMALL_LIMIT + u64::from(WIDEST_TILE),
            Space::Range(_) => u64::MAX,
            _ => u64::from(self.padded()[usize::from(dimension)]) - 1,
        };
        match bound {
            0 => builder.constant(self.item_type, 0),
            _ => parameters.bounded(builder, Input::Item(dimension), self.item_type, bound),
        }
    }

    /// Where a work-item keeps its own memory. Items share a block with their neighbours, value by value,
    /// so that a vector of them is contiguous.
    pub fn home(&self, builder: &mut Builder, parameters: &mut Parameters) -> Home {
        if let Space::Range(_) = self.space {
            let lane = parameters.bounded(builder, Input::Lane, Type::I32, WIDEST_TILE.into());
            let width = parameters.bounded(builder, Input::Width, Type::I32, WIDEST_TILE.into());
            return Home { first: builder.constant(Type::I32, 0), lane, width };
        }
        let mut index = self.item(builder, parameters, 2);
        for dimension in [1, 0] {
            let item = self.item(builder, parameters, dimension);
            index = builder.binary_with(Binary::Mul, index, self.padded()[usize::from(dimension)].into());
            index = builder.binary(Binary::Add, index, item);
        }
        let lanes = u64::from(self.lanes());
        Home {
            first: builder.binary_with(Binary::And, index, !(lanes - 1)),
            lane: builder.binary_with(Binary::And, index, lanes - 1),
            width: builder.constant(Type::I32, lanes),
        }
    }

    /// How many work-items have a [`Home`] at once.
    pub fn homes(&self, width: u32) -> u64 {
        match self.space {
            Space::Range(_) => width.into(),
            _ => self.padded().iter().map(|&size| u64::from(size)).product(),
        }
    }
}

/// A block of `width` work-items that starts with item `first`, and a place in it.
#[derive(Clone, Copy)]
pub struct Home {
    pub first: Value,
    pub lane: Value,
    pub width: Value,
}
