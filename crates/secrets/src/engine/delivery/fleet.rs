//! What is known of the clusters in a record, and so what may be done to each copy. No I/O.
//!
//! Two profiles can name one cluster, as they do while it is renamed in Git. A copy is therefore
//! removed only once it is known not to be one that another profile keeps.

use std::collections::BTreeMap;

use lanyard_access::{ClusterIdentity, Likeness};
use lanyard_api::lanyard::{DeliveryRecordSpec, RecordedCopy};
use lanyard_runtime::Key;

use super::desired::DesiredCopies;
use super::job::{CopyProgress, CopyReport, Destination, Presence};

/// The profiles and the copies of one owner, as last seen.
#[derive(Default)]
pub struct Fleet {
    pub profiles: BTreeMap<Key, ProfileState>,
    pub reports: BTreeMap<Destination, CopyReport>,
}

/// A ClusterProfile, as one namespace sees it.
#[derive(Clone, Debug)]
pub enum ProfileState {
    Granted(ClusterIdentity),
    NotGranted,
    Gone,
    /// It cannot be read just now.
    Unknown,
}

/// What is to be done about a recorded copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CopyStep {
    Deliver,
    /// Nothing, and no connection is made. The cluster is not selected, but the owner did not choose
    /// that: the profile, the grant or the whole selection is gone.
    Leave,
    /// The copy is unwanted, and may not be removed yet.
    Release,
    Remove,
}

/// Some of a fleet's clusters, looked up once, since each is compared with many others.
pub struct GrantedClusters<'a> {
    fleet: &'a Fleet,
    identities: Vec<(&'a Key, &'a ClusterIdentity)>,
}

/// A copy that stays for now, and so holds back the removal of any copy that may be the same.
struct StayingCopy<'a> {
    destination: Destination,
    identity: Option<&'a ClusterIdentity>,
    report: Option<&'a CopyReport>,
    is_wanted: bool,
}

impl Fleet {
    pub fn profile(&self, cluster: &Key) -> &ProfileState {
        self.profiles.get(cluster).unwrap_or(&ProfileState::Unknown)
    }

    /// Those of `clusters` that are granted.
    pub fn among<'a>(&'a self, clusters: impl Iterator<Item = &'a Key>) -> GrantedClusters<'a> {
        let identities = clusters.filter_map(|key| Some((key, self.identity(key)?))).collect();
        GrantedClusters { fleet: self, identities }
    }

    /// The step for each copy of `record`, which `desired` has revised, in order.
    pub fn steps(&self, record: &DeliveryRecordSpec, desired: &DesiredCopies) -> Vec<CopyStep> {
        let any_leaving = record.copies.iter().any(|copy| copy.leaving);
        let copies = record.copies.iter().filter(|_| any_leaving);
        let staying = Vec::from_iter(copies.filter_map(|copy| self.staying(copy, desired)));
        let step = |copy: &RecordedCopy| {
            let destination = Destination::of(copy);
            if desired.wants(&destination) {
                return CopyStep::Deliver;
            }
            let identity = self.identity(&destination.cluster);
            let Some(identity) = identity.filter(|_| copy.unwanted_since.is_some()) else {
                return CopyStep::Leave;
            };
            let uid = self.uid(&destination);
            let is_free =
                || staying.iter().all(|other| other.allows_removal_of(&destination, identity, uid));
            if copy.leaving && is_free() { CopyStep::Remove } else { CopyStep::Release }
        };
        record.copies.iter().map(step).collect()
    }

    fn staying(&self, copy: &RecordedCopy, desired: &DesiredCopies) -> Option<StayingCopy<'_>> {
        let destination = Destination::of(copy);
        let is_wanted = desired.wants(&destination);
        (is_wanted || (copy.unwanted_since.is_some() && !copy.leaving)).then(|| StayingCopy {
            identity: self.identity(&destination.cluster),
            report: self.reports.get(&destination),
            destination,
            is_wanted,
        })
    }

    fn identity(&self, cluster: &Key) -> Option<&ClusterIdentity> {
        match self.profile(cluster) {
            ProfileState::Granted(identity) => Some(identity),
            ProfileState::NotGranted | ProfileState::Gone | ProfileState::Unknown => None,
        }
    }

    fn uid(&self, copy: &Destination) -> Option<&str> {
        match &self.reports.get(copy)?.presence {
            Presence::Present(seen) => Some(&seen.uid),
            Presence::Unknown | Presence::Unreachable | Presence::Absent => None,
        }
    }
}

impl<'a> GrantedClusters<'a> {
    /// The one of these that is known to be the cluster of `copy`.
    pub fn other_name_for(&self, copy: &Destination) -> Option<&'a Key> {
        let (identity, uid) = (self.fleet.identity(&copy.cluster)?, self.fleet.uid(copy));
        let is_same = |cluster: &Key, other| match identity.likeness(other) {
            Likeness::Same => true,
            Likeness::Different => false,
            Likeness::ProbablyDifferent | Likeness::Unknown => uid.is_some_and(|uid| {
                let there = Destination { cluster: cluster.clone(), secret: copy.secret.clone() };
                self.fleet.uid(&there) == Some(uid)
            }),
        };
        self.identities
            .iter()
            .find(|(cluster, other)| is_same(cluster, other))
            .map(|(cluster, _)| *cluster)
    }
}

impl StayingCopy<'_> {
    /// Whether `copy`, on the cluster with `identity` and last seen with `uid`, may be removed.
    fn allows_removal_of(
        &self,
        copy: &Destination,
        identity: &ClusterIdentity,
        uid: Option<&str>,
    ) -> bool {
        let likeness = match self.identity {
            _ if self.destination.cluster == copy.cluster => Likeness::Same,
            Some(own) => own.likeness(identity),
            None => Likeness::Unknown,
        };
        let presence = self.report.map_or(&Presence::Unknown, |report| &report.presence);
        if likeness == Likeness::Different {
            return true;
        }
        if self.destination.secret != copy.secret {
            // A renamed Secret goes only once its successor is there.
            let is_current =
                self.report.is_some_and(|report| report.progress == CopyProgress::Current);
            let is_elsewhere =
                likeness == Likeness::ProbablyDifferent && *presence != Presence::Unknown;
            return !self.is_wanted || is_current || is_elsewhere;
        }
        match (uid, presence) {
            _ if likeness == Likeness::Same => false,
            (None, _) | (_, Presence::Unknown) => false,
            (Some(uid), Presence::Present(own)) => uid != &*own.uid,
            (Some(_), Presence::Absent) => true,
            // Otherwise one dead cluster would hold back every removal in the fleet.
            (Some(_), Presence::Unreachable) => likeness == Likeness::ProbablyDifferent,
        }
    }
}
