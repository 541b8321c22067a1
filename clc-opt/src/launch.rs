//! What a kernel is specialised on, and what comes out.

use clc_ir::{Atomic, Function, Location, Scalar};
use serde::{Deserialize, Serialize};

use crate::Usage;

/// Launches whose ids and memory objects all stay below this can use 32-bit offsets.
pub const SMALL_LIMIT: u64 = (1 << 31) - (1 << 25);

/// A small range keeps to tiles that leave this many tasks for the cores to share.
const FEWEST_TASKS: u64 = 16;

/// A gather from a buffer of up to this many bytes may be done in registers.
pub const LARGEST_TABLE: u64 = 1024;

/// The most work-items that run at once.
pub(crate) const WIDEST_TILE: u32 = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ImageFormat {
    pub channel_order: u32,
    pub channel_type: u32,
    pub pixel_size: u32,
}

/// An argument that the code may treat as a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum KnownArg {
    /// The word of a sampler or a scalar.
    Word(u64),
    Image(ImageFormat),
    /// A buffer of at most this many bytes that overlaps no other, of which each thread can afford a copy.
    SmallBuffer(u32),
}

/// How far a tile may reach in one dimension of the range. Both numbers are powers of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reach {
    pub most: u32,
    /// Divides the global size, so no tile up to this size is cut short.
    pub whole: u32,
}

impl Reach {
    const ONE: Self = Self { most: 1, whole: 1 };

    /// Keeps to a few values, so that launches share variants.
    fn of(size: u64, dimension: usize) -> Self {
        let widest = u64::from(WIDEST_TILE);
        let most = match size {
            _ if size.is_multiple_of(widest) || size >= 4 * widest => widest,
            9.. => 16,
            _ => size.next_power_of_two(),
        };
        let whole = [most, [1, 4, 1][dimension]].into_iter().find(|&whole| whole <= most && size.is_multiple_of(whole));
        Self { most: most as u32, whole: whole.unwrap_or(1) as u32 }
    }
}

/// A scalar argument, or eight bytes of one that is passed by address. For a buffer it is the size in bytes, or 0 if
/// that is over [`LARGEST_TABLE`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ArgWord {
    pub arg: u32,
    pub word: u32,
}

/// The numbers of one recurring launch. Code that knows them gives the same bits as code that does not.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Constants {
    pub global_size: [Option<u64>; 3],
    pub words: Vec<(ArgWord, u64)>,
}

/// How to settle whether a region gets vectors, where the cost model is unsure.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Lanes {
    #[default]
    AsEstimated,
    One,
    Many,
}

/// Departures from the cost model's choices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Style {
    pub lanes: Lanes,
    /// The vectors in flight are multiplied by two to this power.
    pub interleave: i8,
    /// They lie side by side in the other dimension.
    pub restacked: bool,
    /// Each runs along the other dimension.
    pub turned: bool,
    /// Loops with barriers are unrolled even if they are long, which makes their strides constants.
    pub unrolled: bool,
    /// Interior tiles get no code of their own, which suits a range that is mostly edges.
    pub all_edges: bool,
}

/// The facts about a launch that one compiled function relies on. The default relies on none.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Variant {
    /// Given only if it divides the global size.
    pub local_size: Option<[u32; 3]>,
    /// The local size is 1 in dimensions 1 and 2.
    pub one_row: bool,
    /// Every global offset plus size, and the size of every buffer and image, is below [`SMALL_LIMIT`],
    /// and no argument points into memory of unknown size.
    pub small: bool,
    /// No two buffer arguments overlap.
    pub buffers_apart: bool,
    /// Every global offset is zero.
    pub zero_offset: bool,
    /// For a kernel whose work-items do not cooperate.
    pub reach: [Reach; 3],
    /// By argument index.
    pub args: Vec<(u32, KnownArg)>,
    /// A bit for each argument that is a buffer which this launch will not leave in the cache. Only a hint.
    pub uncached: u64,
    /// A debugger stops at only one copy of a line, so there must be no special copies for full tiles.
    pub for_debugging: bool,
    pub constants: Constants,
    pub style: Style,
}

impl Default for Variant {
    fn default() -> Self {
        let reach = [Reach { most: WIDEST_TILE, whole: 1 }, Reach::ONE, Reach::ONE];
        Self {
            local_size: None,
            one_row: false,
            small: false,
            buffers_apart: false,
            zero_offset: false,
            reach,
            args: Vec::new(),
            uncached: 0,
            for_debugging: false,
            constants: Constants::default(),
            style: Style::default(),
        }
    }
}

impl Variant {
    /// The variant for a launch, with no known arguments. Launches of most sizes share a few variants.
    pub fn for_launch(usage: &Usage, offset: [u64; 3], global: [u64; 3], local: [u64; 3], small: bool) -> Self {
        let mut variant = Self { small, zero_offset: offset == [0; 3], ..Self::default() };
        if usage.cooperates || usage.sees_groups {
            variant.one_row = local[1] == 1 && local[2] == 1;
            variant.local_size = (0..3).all(|d| global[d].is_multiple_of(local[d])).then(|| local.map(|n| n as u32));
        }
        if !usage.cooperates {
            variant.reach = reach(global);
            // A tile inside one group has one group id.
            if let Some([width, ..]) = variant.local_size.filter(|size| size[0] % 16 == 0 && !size[0].is_power_of_two())
            {
                let most = variant.reach[0].most.min(width.isolate_lowest_one());
                variant.reach[0] = Reach { most, whole: most };
            }
        }
        variant
    }

    pub fn tuned(&self, constants: Constants, style: Style) -> Self {
        let items =
            constants.global_size.iter().fold(1u64, |items, size| items.saturating_mul(size.unwrap_or(u64::MAX)));
        let widest = ((items / FEWEST_TASKS).clamp(16, WIDEST_TILE.into()) as u32).isolate_highest_one();
        let is_kept = (self.reach == [Reach::ONE; 3] && style.lanes != Lanes::Many)
            || self.local_size.is_some_and(|size| !size[0].is_power_of_two());
        let reach = std::array::from_fn(|d| {
            let Some(size) = constants.global_size[d].filter(|_| !is_kept) else { return self.reach[d] };
            let divisor = 1 << size.trailing_zeros().min(WIDEST_TILE.ilog2());
            let least = if d == 0 && items < 32 { 16 } else { divisor };
            let most = Reach::of(size, d).most.max(least).min(widest);
            Reach { most, whole: most.min(divisor) }
        });
        Self { reach, constants, style, ..self.clone() }
    }

    /// The same without the local size, for a kernel that has been launched with too many.
    pub fn with_any_local_size(self) -> Self {
        Self { local_size: None, ..self }
    }
}

fn reach(size: [u64; 3]) -> [Reach; 3] {
    match size.into_iter().fold(1, u64::saturating_mul) {
        // So few work-items are there to occupy the cores, not the lanes.
        ..32 => [Reach::ONE; 3],
        ..2048 if size[0] > 8 => [Reach { most: 16, whole: 1 }, Reach::ONE, Reach::ONE],
        _ => std::array::from_fn(|d| Reach::of(size[d], d)),
    }
}

/// A buffer whose atomics the code applies to a copy in scratch. Whoever runs tasks fills the copy with
/// [`Self::neutral`] before, and merges it into the buffer with `op` after.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Tally {
    pub arg: u32,
    pub op: Atomic,
    pub scalar: Scalar,
    /// The copy's offset in scratch.
    pub start: u64,
}

impl Tally {
    pub fn neutral(&self) -> u64 {
        crate::vector::merger(self.op, self.scalar).map_or(0, |(_, neutral)| neutral)
    }
}

/// A kernel in task form.
pub struct Tasks {
    pub function: Function,
    /// The work-items of one task; `None` if a task is a work-group. Tasks cover the global size, rounded up.
    pub tile: Option<[u32; 3]>,
    /// Scratch that the function needs, before that of `local` arguments.
    pub scratch_bytes: u64,
    /// Roughly the cycles that one work-item takes; `None` if it has a loop of unknown length.
    pub item_cost: Option<f32>,
    /// Work-items that run at once in the widest region.
    pub width: u32,
    pub remarks: Vec<Remark>,
    /// The styles next to the variant's that would give other code, the most promising first.
    pub alternatives: Vec<Style>,
    pub tallies: Vec<Tally>,
}

/// A decision that costs speed, for `brolga compile`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Remark {
    pub location: Location,
    pub message: &'static str,
}
