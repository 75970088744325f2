//! What a DeliveryRecord should say next. No I/O.
//!
//! A copy is delivered only once its entry is stored, and removed only once that entry is stored as
//! `leaving`. That write is conditional, so it also proves that the cached record is not one from
//! before the hub was restored.
//!
//! ```text
//! wanted --deselected or renamed--> unwanted --the delay passes--> leaving --> removed
//!    ^---------selected again-----------+----------------------------+
//! ```
//!
//! Only deleting the owner goes straight to `leaving`.

use std::collections::BTreeSet;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use lanyard_api::lanyard::{
    DeletionPolicy, DeliveryRecordSpec, PendingRemoval, RecordedCopy, UnwantedSecret,
};

use super::desired::DesiredCopies;
use super::fleet::{Fleet, ProfileState};
use super::job::{Destination, cluster_of};

/// The time, and how long things last.
#[derive(Clone, Copy)]
pub struct Timing {
    pub now: Timestamp,
    /// How long an unwanted Secret stays.
    pub removal_delay: Duration,
    /// How long a copy stays on record without a profile.
    pub profile_delay: Duration,
}

/// The record while its owner exists.
pub fn revise(
    before: Option<&DeliveryRecordSpec>,
    desired: &DesiredCopies,
    fleet: &Fleet,
    timing: Timing,
) -> DeliveryRecordSpec {
    let mut copies = before.map(|before| before.copies.clone()).unwrap_or_default();
    let mut revived = before.is_some_and(|before| before.synced_secret.uid != desired.owner.uid);
    let selected = fleet.among(desired.selected.into_iter().flatten());
    for copy in &mut copies {
        let mut destination = Destination::of(copy);
        if !desired.selects(&destination.cluster)
            && let Some(cluster) = selected.other_name_for(&destination)
        {
            destination.cluster = cluster.clone();
            (copy.inventory, copy.cluster) = (cluster.namespace.clone(), cluster.name.clone());
        }
        if desired.selects(&destination.cluster) {
            copy.profile_missing_since = None;
        }
        if desired.wants(&destination) {
            desired.widen(copy);
        }
        copy.unwanted_since = unwanted_since(copy, &destination, desired, fleet, timing);
        let is_due = copy.unwanted_since.as_ref().is_some_and(|since| timing.is_due(since));
        revived |= std::mem::replace(&mut copy.leaving, is_due) && !is_due;
    }
    let mut listed = BTreeSet::new();
    copies.retain(|copy| listed.insert(Destination::of(copy)));

    // While a removal is near, a selected cluster is listed even without data, so that its worker
    // looks at it first. It may be the cluster of the unwanted copy under another name.
    if desired.deliverable || copies.iter().any(|copy| copy.unwanted_since.is_some()) {
        let wanted = desired.selected.into_iter().flatten();
        let wanted = wanted.map(|cluster| Destination {
            cluster: cluster.clone(),
            secret: desired.secret.to_owned(),
        });
        copies.extend(wanted.filter(|copy| !listed.contains(copy)).map(|copy| desired.entry(copy)));
    }

    let on_hub = desired.unwanted_on_hub.iter().filter(|_| desired.lets_go()).map(|secret| {
        let mut known = before.iter().flat_map(|before| &before.unwanted_on_hub);
        known
            .find(|known| known.secret == *secret)
            .cloned()
            .unwrap_or_else(|| UnwantedSecret { secret: secret.clone(), since: timing.start() })
    });
    let record = DeliveryRecordSpec {
        synced_secret: desired.owner.clone(),
        deletion_policy: desired.policy,
        epoch: before.map_or(1, |before| before.epoch.saturating_add(revived.into())),
        copies,
        unwanted_on_hub: on_hub.collect(),
    };
    expire(drop_retained(record), fleet, timing)
}

fn unwanted_since(
    copy: &RecordedCopy,
    destination: &Destination,
    desired: &DesiredCopies,
    fleet: &Fleet,
    timing: Timing,
) -> Option<Time> {
    // A profile that has come back may well have lost its labels on the way.
    if !desired.lets_go() || desired.wants(destination) || copy.profile_missing_since.is_some() {
        return None;
    }
    match fleet.profile(&destination.cluster) {
        ProfileState::Granted(_) => {
            Some(copy.unwanted_since.clone().unwrap_or_else(|| timing.start()))
        }
        // The owner cannot select this cluster, so it has not chosen to leave it out.
        ProfileState::NotGranted | ProfileState::Gone => None,
        ProfileState::Unknown => copy.unwanted_since.clone(),
    }
}

/// The record while its owner cannot be read: nothing is known to be unwanted.
pub fn hold(mut record: DeliveryRecordSpec) -> DeliveryRecordSpec {
    let revived = record.copies.iter().any(|copy| copy.leaving);
    record.epoch = record.epoch.saturating_add(revived.into());
    record.copies.iter_mut().for_each(|copy| (copy.leaving, copy.unwanted_since) = (false, None));
    record.unwanted_on_hub.clear();
    record
}

/// The record once its owner is deleted. Secrets on the hub are left to the garbage collector.
pub fn close(mut record: DeliveryRecordSpec) -> DeliveryRecordSpec {
    record.copies.iter_mut().for_each(|copy| (copy.leaving, copy.unwanted_since) = (true, None));
    record.unwanted_on_hub.clear();
    drop_retained(record)
}

/// Whether [`close`] has made this record.
pub fn is_closed(record: &DeliveryRecordSpec) -> bool {
    record.unwanted_on_hub.is_empty()
        && record.copies.iter().all(|copy| copy.leaving && copy.unwanted_since.is_none())
}

/// Drops the copies whose profile has been gone for long enough, or every cluster that ever was
/// would stay in every record. The copies themselves are out of reach, and stay.
pub fn expire(mut record: DeliveryRecordSpec, fleet: &Fleet, timing: Timing) -> DeliveryRecordSpec {
    record.copies.retain_mut(|copy| {
        match fleet.profile(&cluster_of(copy)) {
            ProfileState::Gone => {
                _ = copy.profile_missing_since.get_or_insert_with(|| timing.start())
            }
            ProfileState::Granted(_) | ProfileState::NotGranted if copy.leaving => {
                copy.profile_missing_since = None
            }
            ProfileState::Granted(_) | ProfileState::NotGranted => {}
            ProfileState::Unknown => return true,
        }
        copy.profile_missing_since
            .as_ref()
            .is_none_or(|since| timing.now < later(since, timing.profile_delay))
    });
    record
}

/// A Secret that is to be retained is forgotten instead of removed. Until then another
/// owner can take a copy over.
fn drop_retained(mut record: DeliveryRecordSpec) -> DeliveryRecordSpec {
    if record.deletion_policy == DeletionPolicy::Retain {
        record.copies.retain(|copy| !copy.leaving);
        record.unwanted_on_hub.clear();
    }
    record
}

/// The Secrets that wait for their removal, the hub's first.
pub fn pending(record: &DeliveryRecordSpec, timing: Timing) -> Vec<PendingRemoval> {
    match record.deletion_policy {
        DeletionPolicy::Delete => unwanted(record, timing),
        DeletionPolicy::Retain => Vec::new(),
    }
}

fn unwanted(record: &DeliveryRecordSpec, timing: Timing) -> Vec<PendingRemoval> {
    let on_hub = record.unwanted_on_hub.iter().map(|hub| (None, &hub.secret, &hub.since));
    let copies = record.copies.iter();
    let copies = copies.filter_map(|copy| {
        Some((Some(&copy.cluster), &copy.secret, copy.unwanted_since.as_ref()?))
    });
    let listed = on_hub.chain(copies).map(|(cluster, secret, since)| PendingRemoval {
        cluster: cluster.cloned(),
        namespace: None,
        secret: secret.clone(),
        remove_at: Time(later(since, timing.removal_delay)),
    });
    listed.collect()
}

/// How long it is until time alone changes the record.
pub fn next_deadline(record: &DeliveryRecordSpec, timing: Timing) -> Option<Duration> {
    let removals = unwanted(record, timing).into_iter().map(|removal| removal.remove_at.0);
    let missing = record.copies.iter().filter_map(|copy| copy.profile_missing_since.as_ref());
    let deadlines = removals.chain(missing.map(|since| later(since, timing.profile_delay)));
    let next = deadlines.filter(|deadline| *deadline > timing.now).min()?;
    Some(next.duration_since(timing.now).unsigned_abs())
}

impl Timing {
    /// Whether a Secret that has been unwanted `since` then may go.
    pub fn is_due(&self, since: &Time) -> bool {
        self.now >= later(since, self.removal_delay)
    }

    fn start(&self) -> Time {
        Time(whole_seconds(self.now))
    }
}

fn later(since: &Time, delay: Duration) -> Timestamp {
    whole_seconds(since.0.checked_add(delay).unwrap_or(Timestamp::MAX))
}

/// The API server keeps whole seconds. Rounding up cuts no delay short.
pub fn whole_seconds(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second() + i64::from(time.subsec_nanosecond() > 0))
        .unwrap_or(time)
}
