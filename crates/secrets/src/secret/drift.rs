//! Remembers the data that a Secret had before somebody else edited or deleted it, so that putting
//! it back does not count as a change.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use lanyard_runtime::Key;
use lanyard_runtime::digest::Digest;

/// A Secret that went with its owner is never put back, and is forgotten after this long.
const MEMORY: Duration = Duration::from_hours(1);

#[derive(Default)]
pub struct Drift(HashMap<Key, (Digest, Instant)>);

impl Drift {
    /// Notes that the Secret had `data`, unless it had drifted already.
    pub fn began(&mut self, key: &Key, data: Digest) {
        if self.0.len().is_power_of_two() {
            self.0.retain(|_, (_, since)| since.elapsed() < MEMORY);
        }
        self.0.entry(key.clone()).or_insert((data, Instant::now()));
    }

    pub fn ended(&mut self, key: &Key) {
        self.0.remove(key);
    }

    /// The data before the drift, if there is drift.
    pub fn before(&self, key: &Key) -> Option<Digest> {
        self.0.get(key).map(|(data, _)| *data)
    }
}
