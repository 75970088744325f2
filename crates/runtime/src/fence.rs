//! What stops a replica's writes once its lease has lapsed.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::time::Instant;

/// Shuts by itself when the lease has not been renewed in time, even in a process that was frozen
/// and has not yet noticed.
#[derive(Clone)]
pub struct Fence(Arc<Mutex<Instant>>);

impl Fence {
    /// A fence that is open until `deadline`.
    pub fn until(deadline: Instant) -> Self {
        Self(Arc::new(Mutex::new(deadline)))
    }

    /// Shuts it, and all its clones, now.
    pub fn shut(&self) {
        self.set_deadline(Instant::now());
    }

    pub(crate) fn set_deadline(&self, deadline: Instant) {
        *self.0.lock() = deadline;
    }

    /// Whether the lease has lapsed, so that nothing may be written.
    pub fn is_shut(&self) -> bool {
        Instant::now() >= self.shuts_at()
    }

    pub(crate) fn shuts_at(&self) -> Instant {
        *self.0.lock()
    }
}
