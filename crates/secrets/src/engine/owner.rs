//! The objects that ask for Secrets.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use lanyard_runtime::{Key, Queue};
use parking_lot::Mutex;

/// The kinds that ask for Secrets. Each variant's name is its Kubernetes kind, and is stored on
/// Secrets and in DeliveryRecords, so it must not change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::EnumString)]
#[cfg_attr(test, derive(strum::EnumIter))]
pub enum OwnerKind {
    SyncedSecret,
    OnePasswordItem,
    /// All the Deployments that ask for one Secret. The owner's name is the Secret's.
    Deployment,
}

impl OwnerKind {
    pub fn named(name: &str) -> Option<Self> {
        name.parse().ok()
    }
}

impl fmt::Display for OwnerKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// The object that asks for a Secret. Objects of two kinds may have the same key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SecretOwner {
    pub kind: OwnerKind,
    pub key: Key,
}

impl SecretOwner {
    pub fn new(kind: OwnerKind, key: Key) -> Self {
        Self { kind, key }
    }

    /// Completes the sentence "The Secret ...".
    pub fn describe_ownership(&self) -> String {
        match self.kind {
            // The owner's name is not that of any Deployment.
            OwnerKind::Deployment => format!("is asked for by a {}", self.kind),
            _ => format!("belongs to {self}"),
        }
    }
}

impl fmt::Display for SecretOwner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.key.name)
    }
}

/// The work queue of each kind, through which the parts that all kinds share requeue an owner.
#[derive(Clone, Default)]
pub struct OwnerQueues(Arc<Mutex<HashMap<OwnerKind, Queue<Key>>>>);

impl OwnerQueues {
    pub fn register(&self, kind: OwnerKind, queue: &Queue<Key>) {
        self.0.lock().insert(kind, queue.clone());
    }

    /// Does nothing for a kind that this operator does not run.
    pub fn requeue(&self, owner: SecretOwner) {
        if let Some(queue) = self.0.lock().get(&owner.kind) {
            queue.push(owner.key);
        }
    }

    pub fn requeue_within(&self, owner: SecretOwner, wait: Duration) {
        if let Some(queue) = self.0.lock().get(&owner.kind) {
            queue.push_within(owner.key, wait);
        }
    }

    pub fn requeue_all(&self, owners: impl IntoIterator<Item = SecretOwner>) {
        owners.into_iter().for_each(|owner| self.requeue(owner));
    }
}
