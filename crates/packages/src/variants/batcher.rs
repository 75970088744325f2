//! Letting variants that change together share one push.

use std::collections::HashMap;
use std::time::Duration;

use lanyard_runtime::{Key, Queue};
use parking_lot::Mutex;

/// Long enough for the next objects of one `kubectl apply` to arrive.
const PAUSE: Duration = Duration::from_millis(40);

/// The downstream Repositories that need a batch.
#[derive(Default)]
pub struct Batcher {
    pub queue: Queue<Key>,
    /// How many writes of sets are under way for each.
    expected: Mutex<HashMap<Key, usize>>,
}

/// Puts off a Repository's batch until it is dropped.
pub struct PendingWrite<'a>(&'a Batcher, Key);

impl Batcher {
    /// Asks for a batch soon.
    pub fn schedule(&self, repository: Key) {
        self.queue.push_within(repository, PAUSE);
    }

    /// Announces a write to one of the Repository's variants, after which there will be a batch.
    pub fn expect_write(&self, repository: Key) -> PendingWrite<'_> {
        *self.expected.lock().entry(repository.clone()).or_default() += 1;
        PendingWrite(self, repository)
    }

    /// Whether a set is still writing variants. The last write schedules the batch.
    pub fn expects_writes(&self, repository: &Key) -> bool {
        self.expected.lock().contains_key(repository)
    }
}

impl Drop for PendingWrite<'_> {
    fn drop(&mut self) {
        let Self(batcher, repository) = self;
        let mut expected = batcher.expected.lock();
        match expected.get_mut(repository) {
            Some(writes @ 2..) => *writes -= 1,
            _ => {
                expected.remove(repository);
                batcher.queue.push_within(repository.clone(), Duration::from_millis(1));
            }
        }
    }
}
