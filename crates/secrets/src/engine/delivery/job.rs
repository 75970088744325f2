//! What a cluster's worker is told to do about a copy, and what it reports back.

use std::fmt;
use std::sync::Arc;

use lanyard_api::lanyard::RecordedCopy;
use lanyard_runtime::{Key, Problem, QueueKey};

use crate::engine::owner::{OwnerKind, SecretOwner};
use crate::engine::writer::{DesiredSecret, RecordEpoch};

/// One Secret on one cluster. It is in its owner's namespace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Destination {
    /// The key of the cluster's profile.
    pub cluster: Key,
    pub secret: String,
}

/// One owner's copy of one Secret, on any cluster. Two owners may ask for the same Secret, and the
/// keys for one Secret sort together.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CopyKey(Arc<(Key, SecretOwner)>);

/// An owner's clusters share what is in it.
#[derive(Clone, Debug)]
pub enum CopyJob {
    Deliver(Arc<DeliveryOrder>),
    /// Leave the copy as it is, and stay connected for when there is data again.
    Hold,
    /// Leave the copy as it is, and let another owner take it over.
    Release(Arc<RecordEpoch>),
    /// Delete the copy, if the record knows of it and nobody takes it over.
    Remove(Arc<RecordEpoch>),
}

#[derive(Clone, Debug)]
pub struct DeliveryOrder {
    pub desired: Arc<DesiredSecret>,
    pub epoch: RecordEpoch,
    /// See [`crate::engine::writer::WriteOptions::rival`].
    pub rival: Option<String>,
}

/// How far a job has come.
#[derive(Clone, Debug, PartialEq)]
pub enum CopyProgress {
    Pending,
    /// The data is there, and the restarts for it are done.
    Current,
    Failed(Problem),
    /// The copy is left as it is for now.
    Held,
    /// Lanyard has deleted the copy.
    Removed,
    /// The copy was to be released or removed, and is gone or has another owner.
    Gone,
    NotRemoved(Problem),
    /// The copy has no job: it is neither updated nor removed.
    Stranded,
}

/// What was last seen at a destination.
#[derive(Clone, Debug, PartialEq)]
pub enum Presence {
    /// The cluster has not been asked yet.
    Unknown,
    Unreachable,
    /// None of this instance's Secrets is there.
    Absent,
    /// The Secret with this UID is there.
    Present(Arc<str>),
}

/// What is known of a copy that has a job.
#[derive(Clone, Debug, PartialEq)]
pub struct CopyReport {
    pub progress: CopyProgress,
    pub presence: Presence,
}

impl Destination {
    pub fn of(copy: &RecordedCopy) -> Self {
        Self { cluster: cluster_of(copy), secret: copy.secret.clone() }
    }

    /// A record's entry for a copy that is wanted here.
    pub fn recorded(self) -> RecordedCopy {
        RecordedCopy {
            inventory: self.cluster.namespace,
            cluster: self.cluster.name,
            secret: self.secret,
            leaving: false,
            unwanted_since: None,
            profile_missing_since: None,
        }
    }
}

/// The key of the profile under which `copy` is recorded.
pub fn cluster_of(copy: &RecordedCopy) -> Key {
    Key::new(&copy.inventory, &copy.cluster)
}

/// Whether `copy` is recorded under the profile at `cluster`.
pub fn is_on(copy: &RecordedCopy, cluster: &Key) -> bool {
    copy.cluster == cluster.name && copy.inventory == cluster.namespace
}

impl CopyKey {
    pub fn new(owner: &SecretOwner, secret: &str) -> Self {
        Self(Arc::new((Key::new(&owner.key.namespace, secret), owner.clone())))
    }

    /// Sorts before every real key for `secret`, since no owner has an empty name.
    pub fn first_for(secret: Key) -> Self {
        Self(Arc::new((secret, SecretOwner::new(OwnerKind::SyncedSecret, Key::new("", "")))))
    }

    pub fn secret(&self) -> &Key {
        &self.0.0
    }

    pub fn owner(&self) -> &SecretOwner {
        &self.0.1
    }
}

impl QueueKey for CopyKey {
    fn tenant(&self) -> &str {
        &self.secret().namespace
    }
}

impl fmt::Display for CopyKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.secret().fmt(f)
    }
}

impl CopyJob {
    /// The record's epoch, if the owner no longer wants the copy.
    pub fn released_under(&self) -> Option<&RecordEpoch> {
        match self {
            Self::Release(epoch) | Self::Remove(epoch) => Some(epoch),
            Self::Deliver(_) | Self::Hold => None,
        }
    }

    pub fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Deliver(one), Self::Deliver(other)) => {
                one.desired.is_same(&other.desired)
                    && (&one.epoch, &one.rival) == (&other.epoch, &other.rival)
            }
            (Self::Release(one), Self::Release(other))
            | (Self::Remove(one), Self::Remove(other)) => one == other,
            (Self::Hold, Self::Hold) => true,
            _ => false,
        }
    }
}

impl CopyProgress {
    /// Whether the copy can be dropped from the record.
    pub fn is_gone(&self) -> bool {
        matches!(self, Self::Removed | Self::Gone)
    }
}
