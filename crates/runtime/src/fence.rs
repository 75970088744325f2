//! What stops a replica's writes once its lease has lapsed.

use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

/// Shuts by itself when the lease has not been renewed in time, even in a process that was frozen
/// and has not yet noticed. It never opens again.
#[derive(Clone)]
pub struct Fence(watch::Sender<Instant>);

impl Fence {
    /// A fence that is open until `deadline`.
    pub fn until(deadline: Instant) -> Self {
        Self(watch::Sender::new(deadline))
    }

    /// Shuts it, and all its clones, now.
    pub fn shut(&self) {
        self.0.send_modify(|deadline| *deadline = Instant::now());
    }

    /// Whether the lease has lapsed, so that nothing may be written.
    pub fn is_shut(&self) -> bool {
        // The clock is read under the lock, so that no other thread extends it in between.
        let deadline = self.0.borrow();
        Instant::now() >= *deadline
    }

    /// Ends once it is shut.
    pub async fn closed(&self) {
        let mut changes = self.0.subscribe();
        while !self.is_shut() {
            let deadline = *changes.borrow();
            tokio::select! {
                () = sleep_until(deadline) => {}
                _ = changes.changed() => {}
            }
        }
    }

    /// Keeps it open until `later`, unless it has shut.
    pub(crate) fn extend(&self, later: Instant) {
        self.0.send_if_modified(|deadline| {
            if Instant::now() < *deadline {
                *deadline = later;
            }
            // Those who wait will see it when the old deadline comes.
            false
        });
    }
}
