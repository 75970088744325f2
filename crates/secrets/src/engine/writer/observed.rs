//! What the cache keeps of a Secret: enough to tell that it needs no change, and none of its data.

use std::sync::{Arc, LazyLock};

use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{OwnerReference, Time};
use k8s_openapi::jiff::Timestamp;
use kube::api::ObjectMeta;
use kube::{Resource, ResourceExt};
use lanyard_runtime::digest::Digest;
use serde::Deserialize;

use super::desired::{DesiredSecret, Fingerprint, Safeguards, managed_keys};
use super::marks::{
    self, ADOPT, GENERATED, InstanceId, MANAGED_ANNOTATIONS, MANAGED_LABELS, OWNER, Placement,
    RESTART_PENDING, RecordEpoch,
};
use crate::engine::auto_restart;
use crate::engine::interner::Interner;
use crate::engine::owner::{OwnerKind, SecretOwner};

/// For the whole process, since a cache takes a plain function.
static CONTENTS: LazyLock<Interner<Content>> = LazyLock::new(Interner::default);

/// A Secret as a watch decodes it. It is observed at once, because a cache drops some of the metadata
/// that tells whether others have added to it.
#[derive(Clone, Resource, Deserialize)]
#[resource(inherit = Secret)]
#[serde(from = "Secret")]
pub struct WatchedSecret {
    metadata: ObjectMeta,
    pub(super) observed: Option<ObservedSecret>,
}

#[derive(Clone)]
pub struct ObservedSecret {
    pub owner: SecretOwner,
    /// The Secret's UID, which shows when two profiles lead to one cluster.
    pub uid: Arc<str>,
    pub(super) content: Arc<Content>,
    pub(super) restart: Option<PendingRestart>,
    /// Its resource version, if it holds nothing but what Lanyard writes.
    plain_version: Option<u64>,
}

/// What a Secret held when it was last seen, for its owner to compare. It is small, since there is
/// one for each copy.
#[derive(Clone, Debug, PartialEq)]
pub struct Snapshot {
    /// See [`ObservedSecret::uid`].
    pub uid: Arc<str>,
    /// Whether the Secret names the owner for which this was taken.
    pub is_own: bool,
    /// Whether a rollout has found restarted workloads that use it, and found them available.
    pub has_workloads: bool,
    content: Arc<Content>,
}

/// What is the same for the copies on all clusters, and is kept once.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Content {
    /// The keys whose values are empty.
    pub empty_keys: Vec<String>,
    pub fingerprint: Fingerprint,
    /// A digest of the whole owner annotation, which also names the hub and the instance.
    owner_mark: Digest,
    /// Only a copy has one.
    epoch: Option<RecordEpoch>,
    /// The UIDs in those owner references that are of the owner's kind.
    references: Vec<String>,
    pub revision: Option<u64>,
    pub unwanted_since: Option<Timestamp>,
    /// See [`GENERATED`].
    generated: Option<String>,
}

/// A change of data for which workloads may still have to restart.
#[derive(Clone, PartialEq)]
pub struct PendingRestart {
    /// The change's ID: its time, and a random part.
    pub change: String,
    /// What the Secret's own annotations say.
    pub auto_restart: Option<bool>,
}

impl PendingRestart {
    pub(super) fn new_change() -> String {
        format!("{}-{:016x}", Timestamp::now().as_second(), fastrand::u64(..))
    }

    /// Whether a workload that was `created` then has had the new data from its start. The two
    /// times are from different clocks, and a needless restart is better than a lost one.
    pub fn precedes(&self, created: Option<&Time>) -> bool {
        const SKEW_SECONDS: i64 = 60;
        let changed = self.change.split('-').next().and_then(|second| second.parse::<i64>().ok());
        changed.zip(created).is_some_and(|(changed, created)| {
            created.0.as_second() > changed.saturating_add(SKEW_SECONDS)
        })
    }
}

impl Snapshot {
    pub fn revision(&self) -> Option<u64> {
        self.content.revision
    }

    pub fn unwanted_since(&self) -> Option<Timestamp> {
        self.content.unwanted_since
    }

    pub fn has_generated_values(&self) -> bool {
        self.content.generated.is_some()
    }

    /// Whether writing `desired` would leave the data as it is.
    pub fn holds(&self, desired: &DesiredSecret) -> bool {
        let desired = desired.keeping_empty_keys(|key| self.content.empty_keys.contains(key));
        desired.keeps_existing_data() || desired.fingerprint.data == self.content.fingerprint.data
    }

    pub fn has_same_data(&self, other: &Self) -> bool {
        self.content.fingerprint.data == other.content.fingerprint.data
    }
}

impl From<Secret> for WatchedSecret {
    fn from(secret: Secret) -> Self {
        Self { observed: ObservedSecret::of(&secret), metadata: secret.metadata }
    }
}

impl ObservedSecret {
    /// `None` for a Secret that names no owner.
    pub fn of(secret: &Secret) -> Option<Self> {
        let (owner, annotations) = (marks::owner_named_by(secret)?, secret.annotations());
        let references = secret.owner_references().iter();
        let references =
            references.filter(|reference| OwnerKind::named(&reference.kind) == Some(owner.kind));
        let pending = |change: &String| PendingRestart {
            change: change.clone(),
            auto_restart: auto_restart::setting(annotations),
        };
        let empty = secret.data.iter().flatten().filter(|(_, value)| value.0.is_empty());
        let content = CONTENTS.share(Content {
            empty_keys: empty.map(|(key, _)| key.clone()).collect(),
            fingerprint: Fingerprint::of(secret),
            owner_mark: Digest::of(annotations.get(OWNER)?.as_bytes()),
            epoch: RecordEpoch::read(annotations),
            references: references.map(|reference| reference.uid.clone()).collect(),
            revision: marks::revision(annotations),
            unwanted_since: marks::unwanted_since(annotations),
            generated: annotations.get(GENERATED).cloned(),
        });
        let is_plain =
            content.references.len() == secret.owner_references().len() && is_plain(secret);
        let version = secret.metadata.resource_version.as_deref().filter(|_| is_plain);
        Some(Self {
            uid: secret.metadata.uid.as_deref().unwrap_or_default().into(),
            restart: annotations.get(RESTART_PENDING).map(pending),
            plain_version: version.and_then(|version| version.parse().ok()),
            content,
            owner,
        })
    }

    pub fn snapshot_for(&self, owner: &SecretOwner) -> Snapshot {
        let (uid, content) = (self.uid.clone(), self.content.clone());
        Snapshot { uid, content, is_own: self.owner == *owner, has_workloads: false }
    }

    /// Whether this is a copy that a record at `epoch` knows of. A hub that is in its own inventory
    /// may hold one Secret as both copy and original. The record may not remove that one.
    pub fn is_copy_under(&self, epoch: &RecordEpoch) -> bool {
        let Content { references, epoch: own, .. } = &*self.content;
        references.is_empty() && own.as_ref().is_some_and(|own| epoch.knows_of(own))
    }

    /// Whether this is no copy, and is garbage-collected with the owner that has `uid`.
    pub fn depends_on(&self, uid: &str) -> bool {
        let Content { references, epoch, .. } = &*self.content;
        epoch.is_none() && references.iter().any(|reference| reference == uid)
    }

    /// Whether this is no copy, and would outlive its owner.
    pub fn is_orphan(&self) -> bool {
        self.content.epoch.is_none() && self.content.references.is_empty()
    }

    /// The epoch at which `instance` delivered this, if it did.
    pub(super) fn delivered_by(&self, instance: &InstanceId) -> Option<&RecordEpoch> {
        self.content.epoch.as_ref().filter(|_| self.is_marked_for(instance, &self.owner))
    }

    /// A digest of its data.
    pub(super) fn data(&self) -> Digest {
        self.content.fingerprint.data
    }

    /// Whether it has a pending restart that `old` did not have.
    pub(super) fn is_marked_since(&self, old: Option<&Self>) -> bool {
        self.restart.is_some() && old.is_none_or(|old| old.restart != self.restart)
    }

    pub(super) fn has_references(&self, wanted: &[OwnerReference]) -> bool {
        let own = &self.content.references;
        own.len() == wanted.len() && wanted.iter().all(|reference| own.contains(&reference.uid))
    }

    pub(super) fn matches(
        &self,
        instance: &InstanceId,
        desired: &DesiredSecret,
        placement: Placement,
    ) -> bool {
        (desired.keeps_existing_data() || self.data() == desired.fingerprint.data)
            && self.content.unwanted_since.is_none()
            && self.matches_but_for_data(instance, desired, placement)
    }

    /// The resource version at which `desired` can replace this Secret with no need to read it: only
    /// its data and marks differ, no safeguard asks what that is, and nobody else has added anything.
    pub(super) fn replaceable_at(
        &self,
        instance: &InstanceId,
        desired: &DesiredSecret,
        placement: Placement,
    ) -> Option<u64> {
        let has_one_placement = match placement {
            Placement::Hub(_) => self.content.epoch.is_none(),
            Placement::Copy(_) => self.content.references.is_empty(),
        };
        self.plain_version.filter(|_| {
            has_one_placement
                && !desired.keeps_existing_data()
                && desired.safeguards == Safeguards::default()
                && self.matches_but_for_data(instance, desired, placement)
        })
    }

    fn matches_but_for_data(
        &self,
        instance: &InstanceId,
        desired: &DesiredSecret,
        placement: Placement,
    ) -> bool {
        let is_placed = match placement {
            Placement::Hub(references) => self.has_references(references),
            Placement::Copy(epoch) => self.content.epoch.as_ref() == Some(epoch),
        };
        is_placed
            && self.content.fingerprint.meta == desired.fingerprint.meta
            && self.content.generated.as_ref() == desired.generated.as_ref().map(|mark| &mark.id)
            && self.is_marked_for(instance, &desired.meta.owner)
    }

    fn is_marked_for(&self, instance: &InstanceId, owner: &SecretOwner) -> bool {
        self.content.owner_mark == Digest::of(instance.mark(owner).as_bytes())
    }
}

/// Whether, owner references aside, `secret` has nothing that Lanyard would not write.
fn is_plain(secret: &Secret) -> bool {
    let is_ours = |list, key: &String| {
        (key != ADOPT && marks::ALL.contains(&key.as_str()))
            || managed_keys(secret, list).any(|listed| listed == key)
    };
    secret.labels().keys().all(|key| is_ours(MANAGED_LABELS, key))
        && secret.annotations().keys().all(|key| is_ours(MANAGED_ANNOTATIONS, key))
        && secret.finalizers().is_empty()
        && secret.immutable.is_none()
        && secret.metadata.generate_name.is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_clearly_later_workload_is_spared() {
        let pending = PendingRestart { change: "1000-ab".into(), auto_restart: None };
        let spared = [900, 1030, 1100]
            .map(|second| pending.precedes(Some(&Time(Timestamp::from_second(second).unwrap()))));
        assert_eq!(spared, [false, false, true]);
    }
}
