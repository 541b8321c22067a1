//! Copies and fills of boxes of memory. A task is a block of the box's bytes, taken row by row.

use std::ops::Range;
use std::ptr;

use crate::command::{Extent, Place};

/// A multiple of every pattern's size.
const BLOCK: usize = 32 << 10;
const BYTES_PER_CYCLE: f32 = 16.0;
const CYCLES_PER_ROW: f32 = 10.0;
/// A fill repeats a piece of this size, which stays in the first-level cache.
const FILL_PIECE: usize = 8 << 10;

fn bytes(extent: &Extent) -> usize {
    extent.iter().product()
}

pub fn tasks(extent: &Extent) -> u64 {
    bytes(extent).div_ceil(BLOCK).max(1) as u64
}

pub fn cost(extent: &Extent) -> f32 {
    bytes(extent) as f32 / BYTES_PER_CYCLE + (extent[1] * extent[2]) as f32 * CYCLES_PER_ROW
}

/// Calls `visit` with the addresses and length of each contiguous piece that the tasks cover.
fn for_each_piece<const N: usize>(
    places: [&Place; N],
    extent: &Extent,
    tasks: Range<u64>,
    visit: impl Fn([*mut u8; N], usize),
) {
    let [mut width, mut rows, slices] = *extent;
    if rows == 1 || places.iter().all(|place| place.pitches[0] == width) {
        (width, rows) = (width * rows, 1);
        if slices == 1 || places.iter().all(|place| place.pitches[1] == width) {
            width *= slices;
        }
    }
    let starts = places.map(|place| place.memory.as_ref().map_or(0, |memory| memory.address()) + place.offset);
    let (mut at, end) = (tasks.start as usize * BLOCK, bytes(extent).min(tasks.end as usize * BLOCK));
    while at < end {
        let (line, column) = (at / width, at % width);
        let length = (width - column).min(end - at);
        let address = |index: usize| {
            let [row_pitch, slice_pitch] = places[index].pitches;
            ptr::with_exposed_provenance_mut(
                starts[index] + line / rows * slice_pitch + line % rows * row_pitch + column,
            )
        };
        visit(std::array::from_fn(address), length);
        at += length;
    }
}

pub fn copy(from: &Place, to: &Place, extent: &Extent, tasks: Range<u64>) {
    for_each_piece([from, to], extent, tasks, |[from, to], length| {
        // Reading a buffer into its own host pointer is how a program synchronises the two.
        if from != to {
            // SAFETY: a `Place` is in bounds of memory that it keeps alive, or that `HostAddress::new` vouched for.
            unsafe { ptr::copy(from, to, length) };
        }
    });
}

/// Copies a whole box on this thread.
pub fn copy_now(from: &Place, to: &Place, extent: &Extent) {
    copy(from, to, extent, 0..tasks(extent));
}

pub fn fill(pattern: &[u8], to: &Place, extent: &Extent, tasks: Range<u64>) {
    let is_one_byte = pattern.iter().all(|&byte| byte == pattern[0]);
    // SAFETY: as in `copy`. A piece is a whole number of patterns, and each copy reads only what is already filled.
    for_each_piece([to], extent, tasks, |[to], length| unsafe {
        if is_one_byte {
            return to.write_bytes(pattern[0], length);
        }
        to.copy_from_nonoverlapping(pattern.as_ptr(), pattern.len());
        let mut filled = pattern.len();
        while filled < length {
            let step = filled.min(FILL_PIECE).min(length - filled);
            to.add(filled).copy_from_nonoverlapping(to, step);
            filled += step;
        }
    });
}
