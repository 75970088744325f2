//! What the cache keeps of a Secret: enough to tell that it needs no change, and none of its data.

use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{OwnerReference, Time};
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use lanyard_runtime::digest::Digest;

use super::desired::{DesiredSecret, Fingerprint};
use super::marks::{self, InstanceId, OWNER, Placement, RESTART_PENDING, RecordEpoch};
use crate::engine::auto_restart;
use crate::engine::owner::{OwnerKind, SecretOwner};

pub struct ObservedSecret {
    pub owner: SecretOwner,
    /// The Secret's UID, which shows when two profiles lead to one cluster.
    pub uid: String,
    /// The keys whose values are empty.
    pub(super) empty_keys: Vec<String>,
    pub(super) fingerprint: Fingerprint,
    pub(super) restart: Option<PendingRestart>,
    /// A digest of the whole owner annotation, which also names the hub and the instance.
    owner_mark: Digest,
    /// Only a copy has one.
    epoch: Option<RecordEpoch>,
    /// The UIDs in those owner references that are of the owner's kind.
    references: Vec<String>,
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

impl ObservedSecret {
    /// `None` for a Secret that names no owner.
    pub(super) fn of(secret: Secret) -> Option<Self> {
        let (owner, annotations) = (marks::owner_named_by(&secret)?, secret.annotations());
        let references = secret.owner_references().iter();
        let references =
            references.filter(|reference| OwnerKind::named(&reference.kind) == Some(owner.kind));
        let pending = |change: &String| PendingRestart {
            change: change.clone(),
            auto_restart: auto_restart::setting(annotations),
        };
        let empty = secret.data.iter().flatten().filter(|(_, value)| value.0.is_empty());
        Some(Self {
            uid: secret.uid().unwrap_or_default(),
            empty_keys: empty.map(|(key, _)| key.clone()).collect(),
            fingerprint: Fingerprint::of(&secret),
            restart: annotations.get(RESTART_PENDING).map(pending),
            owner_mark: Digest::of(annotations.get(OWNER)?.as_bytes()),
            epoch: RecordEpoch::read(annotations),
            references: references.map(|reference| reference.uid.clone()).collect(),
            owner,
        })
    }

    /// Whether this is a copy that a record at `epoch` knows of. A hub that is in its own inventory
    /// may hold one Secret as both copy and original. The record may not remove that one.
    pub fn is_copy_under(&self, epoch: &RecordEpoch) -> bool {
        self.references.is_empty() && self.epoch.as_ref().is_some_and(|own| epoch.knows_of(own))
    }

    /// Whether this is no copy, and is garbage-collected with the owner that has `uid`.
    pub fn depends_on(&self, uid: &str) -> bool {
        self.epoch.is_none() && self.references.iter().any(|reference| reference == uid)
    }

    /// Whether this is no copy, and would outlive its owner.
    pub fn is_orphan(&self) -> bool {
        self.epoch.is_none() && self.references.is_empty()
    }

    /// Whether it has a pending restart that `old` did not have.
    pub(super) fn is_marked_since(&self, old: Option<&Self>) -> bool {
        self.restart.is_some() && old.is_none_or(|old| old.restart != self.restart)
    }

    pub(super) fn has_references(&self, references: &[OwnerReference]) -> bool {
        self.references.len() == references.len()
            && references.iter().all(|reference| self.references.contains(&reference.uid))
    }

    pub(super) fn matches(
        &self,
        instance: &InstanceId,
        desired: &DesiredSecret,
        placement: Placement,
    ) -> bool {
        let is_placed = match placement {
            Placement::Hub(references) => self.has_references(references),
            Placement::Copy(epoch) => self.epoch.as_ref() == Some(epoch),
        };
        is_placed
            && self.fingerprint.meta == desired.fingerprint.meta
            && (desired.keeps_existing_data() || self.fingerprint.data == desired.fingerprint.data)
            && self.owner_mark == Digest::of(instance.mark(&desired.meta.owner).as_bytes())
    }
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
