//! Tells [`Rivals`] where an owner asks for its Secret, and who has it there now.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use lanyard_runtime::Key;

use super::delivery::{ClusterSelector, Destination};
use super::owner::SecretOwner;
use super::request::SecretRequest;
use super::rivals::{Rivals, SecretClaim, TargetCluster};
use super::shared::Engine;

/// One owner's claim to the Secret in its own namespace. In other namespaces the first to write a
/// Secret keeps it.
pub struct Claim<'a> {
    pub engine: &'a Engine,
    pub clusters: &'a ClusterSelector,
    pub request: &'a SecretRequest,
    pub selected: Option<&'a BTreeSet<Key>>,
    pub has_data: bool,
}

impl Claim<'_> {
    /// Returns the clusters that the owner must leave to another, with that owner's name.
    /// `request_of` gives the request of another object of the kind.
    pub fn settle(
        &self,
        rivals: &Rivals,
        request_of: impl Fn(&Key) -> Option<SecretRequest>,
    ) -> BTreeMap<TargetCluster, String> {
        let Self { engine, clusters, request, .. } = *self;
        let (own, secret) = (request.owner(), &request.secret.name);
        let owner = |key: &Key| SecretOwner::new(own.kind, key.clone());
        let targets_now = |rival: &Key| {
            let request = request_of(rival)?;
            Some(targets(&request, clusters.select(&request).ok().as_ref()))
        };
        let on_hub = engine.hub_writer.get(&request.secret_key());
        let holds = |claimant: &Key, target: &TargetCluster| match (target, &on_hub) {
            (TargetCluster::Hub, Ok(found)) => {
                found.as_ref().is_some_and(|found| found.owner == owner(claimant))
            }
            // While the cache is unavailable, each owner assumes that the other has the Secret.
            (TargetCluster::Hub, Err(_)) => *claimant != own.key,
            (TargetCluster::Remote(cluster), _) => {
                let copy = Destination { cluster: cluster.clone(), secret: secret.clone() };
                engine.dispatcher.is_current(&owner(claimant), &copy)
            }
        };
        let holder = on_hub.iter().flatten().map(|found| &found.owner).find(|holder| {
            holder.kind == own.kind
                && *holder != own
                && holder.key.namespace == own.key.namespace
                && request_of(&holder.key).is_some_and(|theirs| theirs.secret.name == *secret)
        });
        let claim = SecretClaim {
            holder: holder.map(|holder| holder.key.clone()),
            secret: secret.clone(),
            targets: Arc::new(targets(request, self.selected)),
            has_data: self.has_data,
        };
        rivals.claim(&own.key, claim, targets_now, holds)
    }
}

fn targets(request: &SecretRequest, selected: Option<&BTreeSet<Key>>) -> BTreeSet<TargetCluster> {
    let remote = selected.filter(|_| request.names_own_namespace()).into_iter().flatten();
    let remote = remote.cloned().map(TargetCluster::Remote);
    remote.chain(request.on_hub.then_some(TargetCluster::Hub)).collect()
}
