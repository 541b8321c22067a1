//! Chooses the local size when a launch gives none.

/// Enough to fill the widest loop several times, and no more than kernels written for GPUs expect.
const MOST_ITEMS: u64 = 256;

/// Below this, lanes go unused.
const FEW_ITEMS: u64 = 16;

/// Lets threads that finish early take over work.
const GROUPS_PER_THREAD: u64 = 4;

/// A size that divides `global`. Powers of two come first, so that many ranges share a few variants.
pub(crate) fn choose(global: [u64; 3], threads: usize) -> [u64; 3] {
    let items = global.into_iter().fold(1, u64::saturating_mul);
    let mut room = (items / (threads.max(1) as u64 * GROUPS_PER_THREAD)).clamp(FEW_ITEMS, MOST_ITEMS);
    global.map(|size| {
        let power = 1 << size.trailing_zeros().min(room.ilog2());
        let divisor = || (power..=room.min(size)).rev().find(|&divisor| size.is_multiple_of(divisor));
        let local = if power >= FEW_ITEMS { power } else { divisor().unwrap_or(1) };
        room /= local;
        local
    })
}

#[cfg(test)]
mod tests {
    use super::choose;

    #[test]
    fn groups_divide_the_range_and_leave_work_for_every_thread() {
        assert_eq!(choose([1 << 20, 1, 1], 8), [256, 1, 1]);
        assert_eq!(choose([1024, 1, 1], 8), [32, 1, 1]);
        assert_eq!(choose([1_000_001, 1, 1], 2), [101, 1, 1]);
        assert_eq!(choose([8, 4096, 3], 2), [8, 32, 1]);
        assert_eq!(choose([3, 1, 1], 16), [3, 1, 1]);
    }
}
