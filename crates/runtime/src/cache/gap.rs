//! A short fault of a list, of which listeners need not hear. No I/O.
//!
//! Telling them would reconcile every object twice, at a server that is already struggling. The cache
//! refuses reads all the same, so nothing is decided on old data. Afterwards it wakes only the
//! namespaces in which it refused a read, and announces what the new list shows to have changed.

use std::collections::BTreeSet;
use std::time::Duration;

use tokio::time::Instant;

/// Long enough for etcd to elect a leader. After it, listeners must stop work that is under way.
const SHORT: Duration = Duration::from_secs(10);

/// Some listeners search all their objects for each namespace that they hear of.
const MOST_NAMESPACES: usize = 32;

/// When the listeners of a cache hear of a fault that may pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Faults {
    TellAtOnce,
    TellIfLasting,
}

pub(super) struct Gap {
    began: Instant,
    refused: BTreeSet<String>,
}

/// Whom a change in a cache's availability concerns.
#[derive(Debug, PartialEq)]
pub(super) enum Audience {
    Everyone,
    Namespaces(BTreeSet<String>),
}

impl Gap {
    pub fn starting(now: Instant) -> Self {
        Self { began: now, refused: BTreeSet::new() }
    }

    pub fn is_long(&self, now: Instant) -> bool {
        now >= self.began + SHORT
    }

    pub fn note_refusal(&mut self, namespace: &str) {
        if self.refused.len() <= MOST_NAMESPACES {
            self.refused.insert(namespace.to_owned());
        }
    }

    /// Who waits for the gap's end. Anyone may wait for a cluster-scoped object.
    pub fn close(self) -> Audience {
        if self.refused.len() > MOST_NAMESPACES || self.refused.contains("") {
            return Audience::Everyone;
        }
        Audience::Namespaces(self.refused)
    }
}

impl Audience {
    /// The places to announce, for a watch of `whole`.
    pub fn places<'a>(&'a self, whole: Option<&'a str>) -> Vec<Option<&'a str>> {
        match self {
            Self::Everyone => vec![whole],
            Self::Namespaces(names) => names.iter().map(|name| Some(name.as_str())).collect(),
        }
    }
}
