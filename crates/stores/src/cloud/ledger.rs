//! What the direct reads of one source have shown, and when that can stand for another. No I/O.
//!
//! A list or a batch is a hint. It can spare a read, by showing the stamp that the last read had.
//! It never gives a value, and never shows that a secret is gone or can still be read.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use lanyard_runtime::backoff::jitter;
use tokio::time::Instant;

use super::api::{Stamp, Target};
use crate::calls::Operation;
use crate::item::{ItemRef, Metadata, Version};

/// The longest that hints stand in for a read, and that a denied way to get them is left alone.
pub const HOUR: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub struct Ledger {
    records: HashMap<ItemRef, Record>,
    /// How a list has spelled a name, where the store ignores case and that is not the target's way.
    spellings: HashMap<String, String>,
    /// The usual time between two polls.
    interval: Duration,
}

/// The last successful read of an item.
struct Record {
    target: Target,
    metadata: Metadata,
    /// `None` once another read has begun, so that no hint can end that read's failure.
    stamp: Option<Stamp>,
    /// When hints no longer spare a read.
    expires: Instant,
    /// Whether the item's present poll has been shown `stamp`.
    is_confirmed: bool,
}

/// The items that a hint can spare a read, by their targets.
pub type Unconfirmed = HashMap<Target, Vec<Arc<ItemRef>>>;

impl Ledger {
    /// Drops the hints of earlier polls for the items that are `due`, and says which are worth one.
    pub fn begin_poll(&mut self, due: &[Arc<ItemRef>], interval: Duration) -> Unconfirmed {
        let now = Instant::now();
        self.interval = interval;
        // Nobody reads these any more.
        self.records.retain(|_, record| now < record.expires + interval * 2);
        let read: HashSet<_> = self.records.values().map(|record| &record.target.name).collect();
        self.spellings.retain(|name, _| read.contains(name));
        let mut unconfirmed = Unconfirmed::new();
        for item in due {
            let Some(record) = self.records.get_mut(&**item) else { continue };
            record.is_confirmed = false;
            if record.stamp.is_some() && now < record.expires {
                unconfirmed.entry(record.target.clone()).or_default().push(item.clone());
            }
        }
        unconfirmed
    }

    /// A list or a batch has shown this `stamp` for the `items`.
    pub fn hint(&mut self, items: &[Arc<ItemRef>], stamp: &Stamp) {
        for item in items {
            if let Some(record) = self.records.get_mut(&**item) {
                record.is_confirmed = record.stamp.as_ref() == Some(stamp);
            }
        }
    }

    /// Whether a caller that holds `known` is spared a read. A hint serves once.
    pub fn spares_read(&mut self, item: &ItemRef, known: &Metadata) -> bool {
        let record = self.records.get_mut(item);
        record.is_some_and(|record| {
            std::mem::take(&mut record.is_confirmed) && record.metadata == *known
        })
    }

    /// Says what a read of `item` counts as, and which version the last one gave.
    pub fn begin_read(&mut self, item: &ItemRef) -> (Operation, Option<Version>) {
        let Some(record) = self.records.get_mut(item) else { return (Operation::Read, None) };
        record.is_confirmed = false;
        let had_stamp = record.stamp.take().is_some();
        let is_hourly = had_stamp && record.expires <= Instant::now() && self.interval < HOUR;
        let operation = if is_hourly { Operation::HourlyRead } else { Operation::Read };
        (operation, record.metadata.version.clone())
    }

    pub fn found(
        &mut self,
        item: &ItemRef,
        target: Target,
        metadata: Metadata,
        stamp: Option<Stamp>,
    ) {
        let expires = Instant::now() + jitter(HOUR);
        self.records
            .insert(item.clone(), Record { target, metadata, stamp, expires, is_confirmed: false });
    }

    pub fn not_found(&mut self, item: &ItemRef) {
        self.records.remove(item);
    }

    /// A list has shown the secret that a target calls `name`, `spelled` so.
    pub fn listed(&mut self, name: &str, spelled: &str) {
        if name == spelled {
            self.spellings.remove(name);
        } else {
            self.spellings.insert(name.to_owned(), spelled.to_owned());
        }
    }

    /// The secrets whose latest version has been read, and that no read has shown to be gone.
    pub fn existing(&self) -> impl Iterator<Item = &String> {
        let targets = self.records.values().map(|record| &record.target);
        let names = targets.filter(|target| target.version.is_none()).map(|target| &target.name);
        names.map(|name| self.spellings.get(name).unwrap_or(name))
    }
}
