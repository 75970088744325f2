//! Enough of a Secret to tell, without a request, that it needs no change.

use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{OwnerReference, Time};
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use lanyard_runtime::digest::Digest;

use super::draft::Fingerprint;
use super::marks::{OWNER, RESTART_PENDING};
use super::{Draft, Instance, Owner, OwnerKind, Placement, Stamp};
use crate::engine::restart::policy;

pub struct Held {
    pub owner: Owner,
    /// The same through every profile of its cluster.
    pub uid: String,
    /// The keys whose values are empty.
    pub(super) empty_keys: Vec<String>,
    pub(super) fingerprint: Fingerprint,
    pub(super) restart: Option<PendingRestart>,
    /// Of the owner's whole mark, which also names the hub and the instance.
    mark: Digest,
    stamp: Option<Stamp>,
    /// The UIDs in the references to owners of the owner's kind.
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

impl Held {
    pub(super) fn of(secret: Secret) -> Option<Self> {
        let (owner, annotations) = (Owner::claimed_by(&secret)?, secret.annotations());
        let references = secret.owner_references().iter();
        let references = references.filter(|it| OwnerKind::named(&it.kind) == Some(owner.kind));
        let pending = |change: &String| PendingRestart {
            change: change.clone(),
            auto_restart: policy::setting(annotations),
        };
        let empty = secret.data.iter().flatten().filter(|(_, value)| value.0.is_empty());
        Some(Self {
            uid: secret.uid().unwrap_or_default(),
            empty_keys: empty.map(|(key, _)| key.clone()).collect(),
            fingerprint: Fingerprint::of(&secret),
            restart: annotations.get(RESTART_PENDING).map(pending),
            mark: Digest::of(annotations.get(OWNER)?.as_bytes()),
            stamp: Stamp::read(annotations),
            references: references.map(|reference| reference.uid.clone()).collect(),
            owner,
        })
    }

    /// Whether it is a copy that a record with `stamp` knows of. A hub that is in its own
    /// inventory may hold one Secret as both copy and original, and that is not the record's.
    pub fn is_copy_under(&self, stamp: &Stamp) -> bool {
        self.references.is_empty() && self.stamp.as_ref().is_some_and(|own| stamp.remembers(own))
    }

    /// Whether it is an original, and no copy, that goes when the owner with `uid` goes.
    pub fn depends_on(&self, uid: &str) -> bool {
        self.stamp.is_none() && self.references.iter().any(|reference| reference == uid)
    }

    /// Whether it is an original that would outlive its owner.
    pub fn is_orphan(&self) -> bool {
        self.stamp.is_none() && self.references.is_empty()
    }

    /// Whether it has a mark for restarts that `old` lacked.
    pub(super) fn is_marked_since(&self, old: Option<&Self>) -> bool {
        self.restart.is_some() && old.is_none_or(|old| old.restart != self.restart)
    }

    pub(super) fn refers_to(&self, references: &[OwnerReference]) -> bool {
        self.references.len() == references.len()
            && references.iter().all(|it| self.references.contains(&it.uid))
    }

    pub(super) fn matches(&self, instance: &Instance, draft: &Draft, placement: Placement) -> bool {
        let placed = match placement {
            Placement::Local(references) => self.refers_to(references),
            Placement::Copy(stamp) => self.stamp.as_ref() == Some(stamp),
        };
        placed
            && self.fingerprint.shape == draft.fingerprint.shape
            && (draft.frozen || self.fingerprint.data == draft.fingerprint.data)
            && self.mark == Digest::of(instance.mark(&draft.shape.owner).as_bytes())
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
