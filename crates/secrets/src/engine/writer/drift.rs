//! Remembers the data that a Secret had before somebody else edited or deleted it, so that putting
//! it back does not count as a change.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use lanyard_runtime::Key;
use lanyard_runtime::digest::Digest;

use super::desired::DesiredSecret;

/// A Secret that was deleted with its owner is never put back, and is forgotten after this long.
const MEMORY: Duration = Duration::from_hours(1);

#[derive(Default)]
pub struct Drift(HashMap<Key, (KnownGood, Instant)>);

/// A Secret as it was when we last had it right.
#[derive(Clone)]
pub struct KnownGood {
    pub data: Digest,
    /// The keys whose values were empty.
    pub empty_keys: Vec<String>,
    /// The change whose restarts were still pending when the Secret was deleted.
    pub pending_change: Option<String>,
}

impl KnownGood {
    /// A Secret that matches `desired`.
    pub fn of(desired: &DesiredSecret) -> Self {
        let empty = desired.data.iter().filter(|(_, value)| value.size() == 0);
        let empty_keys = empty.map(|(key, _)| key.clone()).collect();
        Self { data: desired.fingerprint.data, empty_keys, pending_change: None }
    }
}

impl Drift {
    /// Notes what the Secret was. If it had drifted already, the earlier data is kept.
    pub fn began(&mut self, key: &Key, known_good: KnownGood) {
        if self.0.len().is_power_of_two() {
            self.0.retain(|_, (_, since)| since.elapsed() < MEMORY);
        }
        let (known, _) = self.0.entry(key.clone()).or_insert((known_good.clone(), Instant::now()));
        known.pending_change = known_good.pending_change.or(known.pending_change.take());
    }

    pub fn ended(&mut self, key: &Key) {
        self.0.remove(key);
    }

    /// The Secret before the drift, if there is drift.
    pub fn known_good(&self, key: &Key) -> Option<KnownGood> {
        self.0.get(key).map(|(known_good, _)| known_good.clone())
    }
}
