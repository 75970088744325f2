//! What a cluster's worker is told to do about a copy, and what it reports back.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use lanyard_api::lanyard::{HUB, RecordedCopy, RecordedNamespaces};
use lanyard_runtime::{Key, Problem, QueueKey, Reason};

use super::choice::{NamespaceChoice, NamespaceSelector};
use crate::engine::owner::{OwnerKind, SecretOwner};
use crate::engine::writer::{DesiredSecret, RecordEpoch, Replaces, RevisionMark, Snapshot};

/// One Secret on one cluster, in however many namespaces.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Destination {
    /// The key of the cluster's profile, or [`hub_key`].
    pub cluster: Key,
    pub secret: String,
}

/// One owner's copy of one Secret, on any cluster. Two owners may ask for the same Secret, and the
/// keys for one Secret sort together.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CopyKey(pub(super) Arc<(Key, SecretOwner)>);

/// An owner's clusters share what is in it.
#[derive(Clone, Debug)]
pub enum CopyJob {
    Deliver(Arc<DeliveryOrder>),
    /// Report what the copy holds, and do not give it the new data. An order repairs it with older.
    Keep(Option<Arc<DeliveryOrder>>),
    /// Leave the copy as it is, and stay connected for when there is data again.
    Hold,
    /// Leave the copy as it is, and let edits stand.
    Suspend,
    /// Leave the copy as it is, and let another owner take it over.
    Release(Arc<RecordEpoch>),
    /// Delete the copy, if the record knows of it and nobody takes it over.
    Remove(Arc<RecordEpoch>),
    /// [`CopyJob::Release`] until the copy has been unwanted for the delay, then [`CopyJob::Remove`].
    Expire(Arc<Expiry>),
    /// Give each of several namespaces a job of its own, and report for all.
    Spread(Arc<SpreadOrder>),
}

/// Data to write, and how.
#[derive(Clone, Debug)]
pub struct Payload {
    pub desired: Arc<DesiredSecret>,
    pub revision: Option<RevisionMark>,
    pub replaces: Replaces,
    /// If set, the copy is current only while its restarted workloads are available. A new number
    /// has them checked again.
    pub health_check: Option<u32>,
}

#[derive(Clone, Debug)]
pub struct DeliveryOrder {
    pub payload: Payload,
    pub epoch: RecordEpoch,
    /// See [`crate::engine::writer::WriteOptions::rival`].
    pub rival: Option<String>,
    pub adopts: Adopts,
}

/// Where the spec takes over Secrets that Lanyard did not make.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Adopts {
    Nowhere,
    InOwnNamespace,
    Everywhere,
}

#[derive(Debug, PartialEq)]
pub struct Expiry {
    pub epoch: RecordEpoch,
    pub delay: Duration,
}

#[derive(Debug)]
pub struct SpreadOrder {
    /// For each chosen namespace, or without a choice for every namespace that has a copy.
    pub job: CopyJob,
    pub choice: Option<Arc<NamespaceChoice>>,
    pub recorded: RecordedNamespaces,
    pub unchosen: Unchosen,
}

/// What happens to a copy in a namespace that is no longer chosen.
#[derive(Clone, Debug, PartialEq)]
pub enum Unchosen {
    Expire(Arc<Expiry>),
    /// It stays on record, since leaving it out may be a mistake.
    Stay,
    /// It stays, and is no longer Lanyard's concern.
    Forget,
}

/// How far a job has come.
#[derive(Clone, Debug, PartialEq)]
pub enum CopyProgress {
    Pending,
    /// The data is there, and the restarts for it are done.
    Current,
    /// The copy has been looked at for [`CopyJob::Keep`].
    Kept,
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

/// What was last seen at a destination. Of several namespaces, the first with a copy stands for all.
#[derive(Clone, Debug, PartialEq)]
pub enum Presence {
    /// The cluster has not been asked yet.
    Unknown,
    Unreachable,
    /// None of this instance's Secrets is there.
    Absent,
    Present(Snapshot),
}

/// What is known of a copy that has a job.
#[derive(Clone, Debug, PartialEq)]
pub struct CopyReport {
    pub progress: CopyProgress,
    pub presence: Presence,
    /// For [`CopyJob::Spread`], once it has run.
    pub namespaces: Option<Arc<NamespaceReport>>,
}

/// What became of one cluster's namespaces.
#[derive(Debug, Default, PartialEq)]
pub struct NamespaceReport {
    /// How many are chosen.
    pub copies: usize,
    /// The selector, if it matched one of them.
    pub matched_by: Option<Arc<NamespaceSelector>>,
    /// Whether each has a copy, and all with the same data.
    pub is_uniform: bool,
    /// How many copies are neither updated nor removed.
    pub stranded: usize,
    /// Whether a namespace that is no longer chosen may have a copy.
    pub has_unchosen: bool,
    /// The first of those, each with the time of its removal.
    pub removals: Vec<(String, Timestamp)>,
    /// Why one of them cannot be removed.
    pub not_removed: Option<Problem>,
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
            namespaces: None,
            leaving: false,
            unwanted_since: None,
            profile_missing_since: None,
        }
    }
}

/// Stands where a profile's key would, for the hub's namespaces other than the owner's. They are
/// served like another cluster's, since an owner reference cannot leave its namespace.
pub fn hub_key() -> Key {
    Key::cluster_scoped(HUB)
}

pub fn is_hub(cluster: &Key) -> bool {
    cluster.namespace.is_empty()
}

/// The key of the profile under which `copy` is recorded.
pub fn cluster_of(copy: &RecordedCopy) -> Key {
    Key::new(&copy.inventory, &copy.cluster)
}

/// Whether `copy` is recorded under the profile at `cluster`.
pub fn is_on(copy: &RecordedCopy, cluster: &Key) -> bool {
    copy.cluster == cluster.name && copy.inventory == cluster.namespace
}

/// Whether the entry `copy` of an owner in the namespace `own` covers `namespace`.
pub fn covers(copy: &RecordedCopy, own: &str, namespace: &str) -> bool {
    let recorded = copy.namespaces.as_ref();
    recorded.map_or(own == namespace, |recorded| recorded.any || recorded.names.contains(namespace))
}

impl CopyKey {
    /// For the copy in the owner's namespace, or for a [`CopyJob::Spread`].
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

    pub fn is_in_own_namespace(&self) -> bool {
        self.secret().namespace == self.owner().key.namespace
    }
}

/// An owner gets no more turns for having copies in many namespaces.
impl QueueKey for CopyKey {
    fn tenant(&self) -> &str {
        &self.owner().key.namespace
    }
}

impl fmt::Display for CopyKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.secret().fmt(f)
    }
}

impl CopyJob {
    /// The job itself, or the one that it spreads.
    pub fn inner(&self) -> &Self {
        match self {
            Self::Spread(order) => &order.job,
            other => other,
        }
    }

    /// Whether its report says how the copy is doing, or else that it cannot be checked.
    pub fn checks_copy(&self) -> bool {
        matches!(self.inner(), Self::Deliver(_) | Self::Keep(_))
    }

    /// The record's epoch, if the owner no longer wants the copy.
    pub fn released_under(&self) -> Option<&RecordEpoch> {
        match self {
            Self::Release(epoch) | Self::Remove(epoch) => Some(epoch),
            Self::Expire(expiry) => Some(&expiry.epoch),
            Self::Spread(order) => order.job.released_under(),
            Self::Deliver(_) | Self::Keep(_) | Self::Hold | Self::Suspend => None,
        }
    }

    pub fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Deliver(one), Self::Deliver(other))
            | (Self::Keep(Some(one)), Self::Keep(Some(other))) => one.is_same(other),
            (Self::Release(one), Self::Release(other))
            | (Self::Remove(one), Self::Remove(other)) => one == other,
            (Self::Expire(one), Self::Expire(other)) => one == other,
            (Self::Spread(one), Self::Spread(other)) => {
                one.job.is_same(&other.job)
                    && (&one.choice, &one.recorded, &one.unchosen)
                        == (&other.choice, &other.recorded, &other.unchosen)
            }
            (Self::Keep(None), Self::Keep(None))
            | (Self::Hold, Self::Hold)
            | (Self::Suspend, Self::Suspend) => true,
            _ => false,
        }
    }
}

impl DeliveryOrder {
    fn is_same(&self, other: &Self) -> bool {
        let terms = |order: &Self| {
            let Payload { desired: _, revision, replaces, health_check } = order.payload;
            (revision, replaces, health_check, order.adopts)
        };
        self.payload.desired.is_same(&other.payload.desired)
            && terms(self) == terms(other)
            && (&self.epoch, &self.rival) == (&other.epoch, &other.rival)
    }
}

impl Expiry {
    /// When a copy goes that has been unwanted `since` then.
    pub fn due(&self, since: Timestamp) -> Timestamp {
        since.checked_add(self.delay).unwrap_or(Timestamp::MAX)
    }
}

impl CopyProgress {
    /// Whether the copy can be dropped from the record.
    pub fn is_gone(&self) -> bool {
        matches!(self, Self::Removed | Self::Gone)
    }
}

impl Presence {
    /// The copy, if it is there and is its owner's.
    pub fn own(&self) -> Option<&Snapshot> {
        match self {
            Self::Present(snapshot) if snapshot.is_own => Some(snapshot),
            _ => None,
        }
    }
}

impl CopyReport {
    /// For a copy that has not been looked at.
    pub fn unseen(progress: CopyProgress) -> Self {
        Self { progress, presence: Presence::Unknown, namespaces: None }
    }

    /// Whether the copy fails because its whole cluster cannot be used.
    pub fn is_away(&self) -> bool {
        let CopyProgress::Failed(problem) = &self.progress else { return false };
        problem.reason == Reason::ClusterUnreachable
            || (self.presence == Presence::Unreachable && problem.reason != Reason::Forbidden)
    }

    /// Whether writing `desired` would change no data on the cluster.
    pub fn holds(&self, desired: &DesiredSecret) -> bool {
        let first_holds = self.presence.own().is_some_and(|copy| copy.holds(desired));
        match &self.namespaces {
            Some(all) => all.copies == 0 || (all.is_uniform && first_holds),
            None => first_holds,
        }
    }
}
