//! Which clusters a SyncedSecret may and does choose.

use std::collections::BTreeSet;
use std::sync::Arc;

use kube::ResourceExt;
use kube::core::{Selector, SelectorExt};
use lanyard_access::Inventory;
use lanyard_api::lanyard::{ClusterSelection, SyncedSecret};
use lanyard_api::multicluster::ClusterProfile;
use lanyard_authority::peers::is_peer_profile;
use lanyard_authority::{Grants, Party};
use lanyard_runtime::{Blocked, Key, Problem, Reason, Scope};

const CLUSTER_LIMIT: usize = 1000;

pub struct Clusters {
    pub scope: Arc<Scope>,
    pub grants: Arc<Grants>,
    pub inventory: Option<Arc<Inventory>>,
}

impl Clusters {
    /// The profiles that `selection` chooses among those granted to `namespace`.
    pub fn select(
        &self,
        namespace: &str,
        selection: &ClusterSelection,
    ) -> Result<BTreeSet<Key>, Blocked> {
        let refuse = |reason, message: String| Blocked::By(Problem::new(reason, message));
        let inventory = self.inventory.as_ref().ok_or_else(|| {
            refuse(
                Reason::InvalidSpec,
                "clusters needs the access module; add it to the operator's --modules".into(),
            )
        })?;
        check_inventory(&self.scope, selection)?;
        let (from, to) = parties(namespace, &selection.namespace);
        let coverage = self.grants.permit_selection(&from, &to)?;
        let selector = Selector::try_from(selection.selector.clone().unwrap_or_default()).map_err(
            |error| {
                refuse(Reason::InvalidSpec, format!("clusters.selector is not valid: {}", error.0))
            },
        )?;
        let profiles = inventory.profiles().list(&selection.namespace)?.into_iter();
        let chosen = profiles.filter(|(key, profile)| {
            coverage.covers(&key.name)
                && !is_peer_profile(profile)
                && selector.matches(profile.labels())
        });
        Ok(within_limit(chosen.map(|(key, _)| key).collect())?)
    }

    /// Whether `cluster` is known to be in the inventory and granted to `namespace`.
    pub fn is_selectable(&self, namespace: &str, cluster: &Key) -> bool {
        let (from, to) = parties(namespace, &cluster.namespace);
        self.grants.permit(&from, &to, &cluster.name).is_ok()
            && self
                .inventory
                .as_ref()
                .is_some_and(|it| matches!(it.profiles().get(cluster), Ok(Some(profile)) if !is_peer_profile(&profile)))
    }
}

/// Refuses a selection of clusters in a namespace that is no inventory.
pub fn check_inventory(scope: &Scope, selection: &ClusterSelection) -> Result<(), Problem> {
    if scope.inventory.contains(&selection.namespace) {
        return Ok(());
    }
    let known = scope.inventory.iter().map(String::as_str).collect::<Vec<_>>().join(", ");
    let message = format!(
        "ClusterProfiles count only in an inventory namespace ({known}); set clusters.namespace to one of those"
    );
    Err(Problem::new(Reason::RefNotPermitted, message))
}

fn within_limit(chosen: BTreeSet<Key>) -> Result<BTreeSet<Key>, Problem> {
    if chosen.len() > CLUSTER_LIMIT {
        let message =
            format!("the selector matches over the limit of {CLUSTER_LIMIT} clusters; narrow it");
        return Err(Problem::new(Reason::LimitExceeded, message));
    }
    Ok(chosen)
}

fn parties<'a>(tenant: &'a str, inventory: &'a str) -> (Party<'a>, Party<'a>) {
    (Party::of::<SyncedSecret>(tenant), Party::of::<ClusterProfile>(inventory))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_selection_may_reach_the_limit_and_not_pass_it() {
        let clusters =
            |count| BTreeSet::from_iter((0..count).map(|n| Key::new("fleet", format!("c{n}"))));
        assert_eq!(within_limit(clusters(1000)), Ok(clusters(1000)));
        let problem = within_limit(clusters(1001)).unwrap_err();
        assert_eq!(problem.reason, Reason::LimitExceeded);
        assert!(problem.to_string().contains("limit of 1000 clusters"), "{problem}");
    }
}
