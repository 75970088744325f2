//! Whether an object's items have been read since it asked for a refresh.
//!
//! Only a read that trusts no cache counts, and only if its poll began after the request was seen:
//! the reads of one poll may share what the store said at its start.

use std::sync::atomic::{AtomicU64, Ordering};

/// What an object says about refreshes.
#[derive(Clone, Copy, Debug)]
pub struct RefreshToken<'a> {
    /// The value of its refresh annotation.
    pub value: Option<&'a str>,
    /// Whether that refresh is still to be carried out, even if the value is not seen to change.
    pub is_owed: bool,
}

/// Whether the items that an object was given are as new as its refresh asks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Freshness {
    /// Each was read, or found absent, since then. Also if no refresh is asked for.
    Fresh,
    /// Some are older. The object is requeued when they have been read.
    Awaited,
}

/// A place in the order of refreshes and polls. Two of them can share one reading of the clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tick(u64);

impl Tick {
    /// Before all that has happened.
    pub const START: Self = Self(0);

    /// Later than every tick so far.
    pub fn next() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self(NEXT.fetch_add(1, Ordering::SeqCst))
    }
}
