//! What the race detector remembers of each cell of memory: its last write, and two of the reads since.
//!
//! Two reads by different work-items are enough: whoever writes next differs from at least one of them. Threads update
//! cells without a lock, so two accesses in the same instant can miss each other, but none is ever made up.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use clc_opt::check::MAX_SITES;

use crate::Result;
use crate::memory::Region;

/// Who made an access, when and where. From the low end: the site, whether it stored an uninitialised value, the
/// linear local id, the barriers passed, and the low bits of the linear group id. Zero is no access.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Stamp(u64);

impl Stamp {
    const UNINITIALISED: u32 = MAX_SITES.ilog2();
    const ITEM: u32 = Self::UNINITIALISED + 1;
    const EPOCH: u32 = Self::ITEM + clc_ir::abi::MAX_GROUP_SIZE.ilog2();
    const GROUP: u32 = Self::EPOCH + 12;
    /// Later epochs all get this number, and are taken to differ.
    const LAST_EPOCH: u64 = (1 << (Self::GROUP - Self::EPOCH)) - 1;

    pub fn new(site: usize, uninitialised: bool, item: u16, epoch: u64, group: u64) -> Self {
        let who = u64::from(item) << Self::ITEM | epoch.min(Self::LAST_EPOCH) << Self::EPOCH | group << Self::GROUP;
        Self(site as u64 | u64::from(uninitialised) << Self::UNINITIALISED | who)
    }

    pub fn site(self) -> usize {
        self.0 as usize % MAX_SITES
    }

    pub fn item(self) -> u16 {
        ((self.0 % (1 << Self::EPOCH)) >> Self::ITEM) as u16
    }

    pub fn group(self) -> u64 {
        self.0 >> Self::GROUP
    }

    /// Whether nothing orders this access before `later`. Work-items in one run of `2^together` keep in step.
    fn is_concurrent(self, later: Self, together: u32) -> bool {
        let difference = self.0 ^ later.0;
        if self.0 == 0 || difference >> (Self::ITEM + together) == 0 {
            return false;
        }
        let same_epoch = difference >> Self::EPOCH == 0 && !self.0 >> Self::EPOCH & Self::LAST_EPOCH != 0;
        same_epoch || difference >> Self::GROUP != 0
    }
}

#[derive(Default)]
pub(super) struct Cell {
    write: AtomicU64,
    read: AtomicU64,
    /// A second read; or, while there is no first, the digest of what was written.
    spare: AtomicU64,
}

impl Cell {
    /// Gives a write that it races with, and whether the cell holds nothing.
    pub fn read(&self, stamp: Stamp, together: u32) -> (Option<Stamp>, bool) {
        let (write, first) = (Stamp(self.write.load(Relaxed)), Stamp(self.read.load(Relaxed)));
        if first.is_concurrent(stamp, together) {
            self.spare.store(stamp.0, Relaxed);
        } else {
            if first.0 == 0 {
                self.spare.store(0, Relaxed);
            }
            self.read.store(stamp.0, Relaxed);
        }
        (write.is_concurrent(stamp, together).then_some(write), Self::holds_nothing(write))
    }

    /// Gives the accesses that it races with, and whether the cell held nothing. Writes of one value do not race.
    pub fn write(&self, stamp: Stamp, digest: u64, together: u32) -> ([Option<Stamp>; 3], bool) {
        let [write, first, spare] = [&self.write, &self.read, &self.spare].map(|word| Stamp(word.load(Relaxed)));
        self.spare.store(digest, Relaxed);
        self.read.store(0, Relaxed);
        self.write.store(stamp.0, Relaxed);
        let racing = |other: Stamp, matters: bool| (matters && other.is_concurrent(stamp, together)).then_some(other);
        let was_read = first.0 != 0;
        (
            [racing(write, was_read || spare.0 != digest), racing(first, true), racing(spare, was_read)],
            Self::holds_nothing(write),
        )
    }

    fn holds_nothing(write: Stamp) -> bool {
        write.0 == 0 || write.0 >> Stamp::UNINITIALISED & 1 != 0
    }
}

/// Cells whose pages cost nothing until they are touched.
pub(super) struct Cells {
    region: Region,
    count: usize,
}

impl Cells {
    pub fn new(count: u64) -> Result<Self> {
        let region = Region::new(count.saturating_mul(size_of::<Cell>() as u64), "the race detector")?;
        region.prefer_huge_pages();
        Ok(Self { region, count: count as usize })
    }

    pub fn clear(&self) {
        let words = self.all().iter().flat_map(|cell| [&cell.write, &cell.read, &cell.spare]);
        words.filter(|word| word.load(Relaxed) != 0).for_each(|word| word.store(0, Relaxed));
    }

    pub fn all(&self) -> &[Cell] {
        // SAFETY: the region is aligned and large enough, zeros make a valid cell, and cells change only atomically.
        unsafe { std::slice::from_raw_parts(self.region.start().cast(), self.count) }
    }
}
