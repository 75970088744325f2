//! How many objects to ask for at once. No I/O.
//!
//! A server holds a whole page in memory, and cuts it off after a minute however steadily it is
//! read. But each page may be a read of etcd, so pages are no smaller than they must be.

use std::time::Duration;

pub(super) const LARGEST: u32 = 250;

const GOOD_BYTES: f64 = (16 << 20) as f64;
const GOOD_TIME: Duration = Duration::from_secs(15);

/// What arrived of a page, and in how long from its first byte.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Arrived {
    pub items: u32,
    pub bytes: usize,
    pub time: Duration,
}

impl Arrived {
    /// How many objects like these make a good page.
    fn fitting(&self) -> u32 {
        if self.items == 0 {
            return LARGEST;
        }
        let by_bytes = GOOD_BYTES / self.bytes as f64;
        (f64::from(self.items) * by_bytes.min(GOOD_TIME.div_duration_f64(self.time))) as u32
    }
}

pub(super) fn after_success(size: u32, arrived: Arrived) -> u32 {
    arrived.fitting().min(size * 2).clamp(1, LARGEST)
}

/// `waited` is the time of the whole attempt. A server that is simply down says nothing of the size.
pub(super) fn after_failure(size: u32, arrived: Arrived, waited: Duration) -> u32 {
    if arrived.bytes == 0 && waited < GOOD_TIME {
        return size;
    }
    arrived.fitting().min(size / 2).max(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;

    fn arrived(items: u32, bytes: usize, seconds: u64) -> Arrived {
        Arrived { items, bytes, time: Duration::from_secs(seconds) }
    }

    #[test]
    fn pages_shrink_for_large_objects_and_slow_links_and_grow_back() {
        for (size, arrived, expected) in [
            (250, arrived(250, MIB, 0), 250),
            (250, arrived(250, 250 * MIB, 1), 16),
            (16, arrived(16, 16 * MIB, 30), 8),
            (1, arrived(1, MIB, 50), 1),
            (8, arrived(8, 1000, 0), 16),
            (8, arrived(0, 50, 0), 16),
        ] {
            assert_eq!(after_success(size, arrived), expected, "{size} {arrived:?}");
        }
    }

    #[test]
    fn a_page_that_took_too_long_shrinks_and_an_outage_changes_nothing() {
        for (size, arrived, waited, expected) in [
            (250, arrived(0, 0, 0), 0, 250),
            (250, arrived(0, 0, 0), 10, 250),
            (250, arrived(0, 0, 0), 59, 125),
            (250, arrived(40, 40 * MIB, 60), 60, 10),
            (250, arrived(40, 1000, 0), 0, 125),
            (1, arrived(0, 0, 0), 59, 1),
        ] {
            let next = after_failure(size, arrived, Duration::from_secs(waited));
            assert_eq!(next, expected, "{size} {arrived:?} {waited}");
        }
    }
}
