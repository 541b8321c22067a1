//! Stores that bypass the cache, which saves reading each line of an output before overwriting it.
//!
//! That only pays for whole cache lines that are written once and not read again soon. It costs time
//! if a later load has the same offset in its page, as a stencil's does, since that load waits for the store.
//! So every vector that is loaded must be in step with the stores.

use clc_ir::abi::frame;
use clc_ir::cfg::{Cfg, Loops};
use clc_ir::{Function, Op, Space, Value, Width};
use rustc_hash::{FxHashMap, FxHashSet};

const CACHE_LINE: u32 = 64;

/// The stores worth streaming, given a bit for each argument that is a buffer too large for the cache.
pub(super) fn find(function: &Function, cfg: &Cfg, mut large: u64) -> FxHashSet<Value> {
    if large == 0 {
        return FxHashSet::default();
    }
    let argument = |value: Value| {
        let (Op::Load(access), &[base, index, _]) = (function[value].op, function[value].args.as_slice()) else {
            return 0;
        };
        let is_in_frame = base == function.params()[0] && function.as_constant(index) == Some(0);
        let number = u32::try_from(access.offset / 8 - frame::ARGS as i32).ok().filter(|_| is_in_frame);
        number.and_then(|number| 1u64.checked_shl(number)).unwrap_or(0)
    };
    let loops = Loops::new(function, cfg);
    let mut homes = FxHashMap::default();
    let mut candidates = FxHashMap::default();
    let mut loads = Vec::new();
    for &block in &cfg.order {
        homes.extend(function[block].params.iter().chain(&function[block].insts).map(|&value| (value, block)));
        function[block].terminator.uses().for_each(|used| large &= !argument(used));
        for &value in &function[block].insts {
            let (op, args) = (function[value].op, function[value].args.as_slice());
            // An argument that is anything but the base of stores may be read.
            args.iter().skip(matches!(op, Op::Store(_)).into()).for_each(|&used| large &= !argument(used));
            if let Op::Load(access) = op
                && function.ty(value).is_vector()
                && !matches!(access.space, Space::Private | Space::Local)
            {
                loads.push((args[1], access.offset % i32::from(function.ty(value).lanes) == 0));
            }
            let (Op::Store(access), &[base, index, mask, stored]) = (op, args) else { continue };
            let moves_on =
                loops.innermost(block).zip(homes.get(&index)).is_some_and(|(id, &home)| loops.contains(id, home));
            let is_whole = access.width == Width::Full && !matches!(function[mask].op, Op::ConstLanes(_));
            if moves_on && is_whole && !access.volatile && !function.ty(index).is_vector() {
                let ty = function.ty(stored);
                candidates
                    .insert((block, base, index, access.offset), (value, ty.scalar.bytes() * u32::from(ty.lanes)));
            }
        }
    }
    let indices: FxHashSet<Value> = candidates.keys().map(|&(_, _, index, _)| index).collect();
    if !loads.iter().all(|(index, is_whole)| *is_whole && indices.contains(index)) {
        large = 0;
    }
    let fills_line = |(block, base, index, offset): (_, _, _, i32), bytes: u32| {
        bytes >= CACHE_LINE
            || 2 * bytes == CACHE_LINE && candidates.contains_key(&(block, base, index, offset ^ bytes as i32))
    };
    let chosen =
        candidates.iter().filter(|&(&place, &(_, bytes))| argument(place.1) & large != 0 && fills_line(place, bytes));
    chosen.map(|(_, &(store, _))| store).collect()
}
