//! Remembers the data that a Secret had before somebody else edited or deleted it, so that putting
//! it back does not count as a change.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use lanyard_runtime::Key;
use lanyard_runtime::digest::Digest;

use super::Draft;

/// A Secret that went with its owner is never put back, and is forgotten after this long.
const MEMORY: Duration = Duration::from_hours(1);

#[derive(Default)]
pub struct Drift(HashMap<Key, (Before, Instant)>);

/// A Secret as it was when we last had it right.
#[derive(Clone)]
pub struct Before {
    pub data: Digest,
    /// The keys whose values were empty.
    pub empty_keys: Vec<String>,
    /// The mark that was deleted with it, whose restarts are still owed.
    pub owed: Option<String>,
}

impl Before {
    /// A Secret that matches `draft`.
    pub fn of(draft: &Draft) -> Self {
        let empty = draft.data.iter().filter(|(_, value)| value.size() == 0);
        let empty_keys = empty.map(|(key, _)| key.clone()).collect();
        Self { data: draft.fingerprint.data, empty_keys, owed: None }
    }
}

impl Drift {
    /// Notes what the Secret was. If it had drifted already, the earlier data stands.
    pub fn began(&mut self, key: &Key, before: Before) {
        if self.0.len().is_power_of_two() {
            self.0.retain(|_, (_, since)| since.elapsed() < MEMORY);
        }
        let (known, _) = self.0.entry(key.clone()).or_insert((before.clone(), Instant::now()));
        known.owed = before.owed.or(known.owed.take());
    }

    pub fn ended(&mut self, key: &Key) {
        self.0.remove(key);
    }

    /// The Secret before the drift, if there is drift.
    pub fn before(&self, key: &Key) -> Option<Before> {
        self.0.get(key).map(|(before, _)| before.clone())
    }
}
