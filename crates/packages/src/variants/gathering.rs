//! Letting variants that change together share one push.

use std::collections::HashMap;
use std::time::Duration;

use lanyard_runtime::{Key, Queue};
use parking_lot::Mutex;

/// Long enough for the next objects of one `kubectl apply` to arrive.
const PAUSE: Duration = Duration::from_millis(40);

/// The downstream Repositories that need a round.
#[derive(Default)]
pub struct Gathering {
    pub rounds: Queue<Key>,
    /// How many writes of sets are under way for each.
    expected: Mutex<HashMap<Key, usize>>,
}

/// Puts off a Repository's round until it is dropped.
pub struct Expected<'a>(&'a Gathering, Key);

impl Gathering {
    /// Asks for a round soon.
    pub fn call(&self, repository: Key) {
        self.rounds.push_within(repository, PAUSE);
    }

    /// Announces a write to one of the Repository's variants, after which there will be a round.
    pub fn expect_write(&self, repository: Key) -> Expected<'_> {
        *self.expected.lock().entry(repository.clone()).or_default() += 1;
        Expected(self, repository)
    }

    /// Whether a round would come too early. Another will be asked for.
    pub fn is_incomplete(&self, repository: &Key) -> bool {
        self.expected.lock().contains_key(repository)
    }
}

impl Drop for Expected<'_> {
    fn drop(&mut self) {
        let Self(gathering, repository) = self;
        let mut expected = gathering.expected.lock();
        match expected.get_mut(repository) {
            Some(writes @ 2..) => *writes -= 1,
            _ => {
                expected.remove(repository);
                gathering.rounds.push_within(repository.clone(), Duration::from_millis(1));
            }
        }
    }
}
