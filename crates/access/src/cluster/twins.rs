//! Telling a cluster that is being removed from the instance's others.
//!
//! A twin is a second profile of the same cluster, as during a rename in Git.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use lanyard_runtime::Key;

use super::delivery::RecordedCopies;
use super::hub::Hub;
use super::remote::RemoteCluster;
use crate::enrolment::EnrolmentRecord;
use crate::location::Location;

/// Another profile by which the instance delivers to the cluster of the record `own`.
pub async fn find_twin(
    hub: &Hub,
    recorded: &RecordedCopies,
    own: &EnrolmentRecord,
    others: &[EnrolmentRecord],
) -> Result<Option<Key>> {
    let mut twins = BTreeSet::from_iter(
        others.iter().filter(|other| own.is_twin_of(other)).map(|other| other.profile.clone()),
    );
    let mut used = BTreeSet::from_iter(recorded.keys());
    used.remove(&own.profile);
    if !used.is_empty() {
        let is_there = |location: Location| location.is_same_cluster(&own.location());
        let profiles = hub.profiles().await?.readable;
        let there =
            profiles.iter().filter(|profile| Location::of(profile, None).is_some_and(is_there));
        twins.extend(there.map(Key::of).filter(|key| used.contains(key)));
    }
    // After an uninstall no profile delivers.
    Ok(twins.into_iter().next().filter(|_| hub.is_installed))
}

/// Refuses a kubeconfig for another cluster than that of the record `own`. The account has the same
/// name on every cluster, so the wrong kubeconfig would cut off one of the `others`.
pub fn check_kubeconfig(
    remote: &RemoteCluster,
    own: Option<&EnrolmentRecord>,
    others: &[EnrolmentRecord],
) -> Result<()> {
    let is_there = |record: &EnrolmentRecord| record.may_be_for(Some(&remote.id), &remote.endpoint);
    if let Some(own) = own {
        ensure!(is_there(own), "the kubeconfig is not for the cluster at {}", own.endpoint.server);
    }
    for other in others.iter().filter(|record| !own.is_some_and(|own| own.is_twin_of(record))) {
        ensure!(!is_there(other), "the kubeconfig is for the cluster {}", other.profile);
    }
    Ok(())
}
