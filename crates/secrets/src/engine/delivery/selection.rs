//! Which clusters an owner may and does select. The free functions do no I/O, and are also what the
//! commands call.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kube::ResourceExt;
use kube::core::{ApiResource, Expression, Selector, SelectorExt};
use lanyard_access::Inventory;
use lanyard_api::lanyard::ClusterSelection;
use lanyard_api::multicluster::ClusterProfile;
use lanyard_authority::peers::is_peer_profile;
use lanyard_authority::{Coverage, Grants, Party};
use lanyard_runtime::{Blocked, Key, Problem, Reason, Scope};

use super::fleet::ProfileState;
use crate::engine::request::SecretRequest;

const CLUSTER_LIMIT: usize = 1000;

/// How many labels a message names.
const LABEL_LIMIT: usize = 20;

type Labels = BTreeMap<String, String>;

/// Selects for the owners of one kind, from the operator's caches.
pub struct ClusterSelector {
    /// The owners' kind, which grants have to name.
    pub owner_resource: ApiResource,
    pub scope: Arc<Scope>,
    pub grants: Arc<Grants>,
    pub inventory: Option<Arc<Inventory>>,
}

/// What selection needs to know of a ClusterProfile.
pub struct Candidate<'a> {
    /// The profile's namespace and name.
    pub key: Key,
    /// What a selector is matched against.
    pub labels: &'a Labels,
    /// Whether a peering made the profile, which then offers no way to deliver.
    pub is_peer: bool,
}

impl<'a> Candidate<'a> {
    /// For a profile that could be decoded.
    pub fn of(profile: &'a ClusterProfile) -> Self {
        Self { key: Key::of(profile), labels: profile.labels(), is_peer: is_peer_profile(profile) }
    }

    /// Whether an owner whose grants give `coverage` may select this cluster.
    pub fn is_selectable(&self, coverage: &Coverage) -> bool {
        coverage.covers(&self.key.name) && !self.is_peer
    }
}

impl ClusterSelector {
    /// The clusters that `request` selects. There are none only if it asks for none.
    pub fn select(&self, request: &SecretRequest) -> Result<BTreeSet<Key>, Blocked> {
        let Some(selection) = &request.clusters else { return Ok(BTreeSet::new()) };
        let inventory = self.inventory.as_ref().ok_or_else(|| {
            Problem::new(Reason::InvalidSpec, "clusters needs the access module")
                .fix("add it to the operator's --modules")
        })?;
        check_inventory(&self.scope, selection)?;
        let (from, to) = self.parties(&request.owner().key.namespace, &selection.namespace);
        let coverage = self.grants.permit_selection(&from, &to)?;
        let listed = inventory.profiles().list_partly(&selection.namespace)?;
        let readable = listed.readable.iter().map(|(_, profile)| Candidate::of(profile));
        // An unreadable profile still has its labels. If they match, its cluster is reported.
        let no_labels = Labels::new();
        let unreadable = listed.unreadable.iter().map(|profile| Candidate {
            key: profile.key.clone(),
            labels: profile.metadata.labels.as_ref().unwrap_or(&no_labels),
            is_peer: false,
        });
        Ok(select_clusters(selection, &coverage, readable.chain(unreadable))?)
    }

    /// The profiles of `clusters`, as an owner in `namespace` sees them.
    pub(super) fn profiles(
        &self,
        namespace: &str,
        clusters: impl Iterator<Item = Key>,
    ) -> BTreeMap<Key, ProfileState> {
        // The grants of an inventory are gone through once, and not for each of its clusters.
        let mut by_inventory = BTreeMap::new();
        let with_state = |cluster: Key| {
            let coverage = by_inventory.entry(cluster.namespace.clone()).or_insert_with(|| {
                let (from, to) = self.parties(namespace, &cluster.namespace);
                self.grants.permit_selection(&from, &to)
            });
            let state = self.profile(&cluster, coverage);
            (cluster, state)
        };
        BTreeSet::from_iter(clusters).into_iter().map(with_state).collect()
    }

    fn profile(&self, cluster: &Key, coverage: &Result<Coverage, Blocked>) -> ProfileState {
        let Some(inventory) = &self.inventory else { return ProfileState::Unknown };
        let profile = match inventory.profiles().get(cluster) {
            Ok(Some(profile)) => profile,
            Ok(None) => return ProfileState::Gone,
            Err(_) => return ProfileState::Unknown,
        };
        match coverage {
            Ok(coverage) if Candidate::of(&profile).is_selectable(coverage) => {
                ProfileState::Granted(inventory.identity(&profile))
            }
            Ok(_) | Err(Blocked::By(_)) => ProfileState::NotGranted,
            Err(Blocked::Waiting) => ProfileState::Unknown,
        }
    }

    fn parties<'a>(&'a self, tenant: &'a str, inventory: &'a str) -> (Party<'a>, Party<'a>) {
        (Party::of_kind(&self.owner_resource, tenant), Party::of::<ClusterProfile>(inventory))
    }
}

/// Refuses a selection of clusters in a namespace that is no inventory.
pub fn check_inventory(scope: &Scope, selection: &ClusterSelection) -> Result<(), Problem> {
    if scope.inventory.contains(&selection.namespace) {
        return Ok(());
    }
    let known = scope.inventory.iter().map(String::as_str).collect::<Vec<_>>().join(", ");
    let cause = format!("ClusterProfiles count only in an inventory namespace ({known})");
    Err(Problem::new(Reason::RefNotPermitted, cause).fix("set clusters.namespace to one of those"))
}

/// The label selector of `selection`, or what is wrong with it.
pub fn cluster_selector(selection: &ClusterSelection) -> Result<Selector, String> {
    Selector::try_from(selection.selector.clone().unwrap_or_default()).map_err(|error| error.0)
}

/// The `candidates` that `selection` selects, for an owner whose grants give `coverage`. Selecting
/// none is a problem.
pub fn select_clusters<'a>(
    selection: &ClusterSelection,
    coverage: &Coverage,
    candidates: impl IntoIterator<Item = Candidate<'a>>,
) -> Result<BTreeSet<Key>, Problem> {
    let selector = cluster_selector(selection).map_err(|error| {
        Problem::new(Reason::InvalidSpec, format!("clusters.selector is not valid: {error}"))
    })?;
    let granted = Vec::from_iter(candidates.into_iter().filter(|candidate| {
        candidate.key.namespace == selection.namespace && candidate.is_selectable(coverage)
    }));
    let granted = Vec::from_iter(granted.iter().map(|cluster| (&cluster.key, cluster.labels)));
    choose(&granted, &selector)
}

/// Those of the `granted` clusters whose labels `selector` matches.
pub fn choose(granted: &[(&Key, &Labels)], selector: &Selector) -> Result<BTreeSet<Key>, Problem> {
    let chosen = granted.iter().filter(|(_, labels)| selector.matches(labels));
    let chosen = BTreeSet::from_iter(chosen.map(|(key, _)| (*key).clone()));
    if !chosen.is_empty() {
        return within_limit(chosen);
    }
    let labels = granted.iter().flat_map(|(_, labels)| labels.iter());
    let mut labels = Vec::from_iter(BTreeSet::from_iter(labels));
    // The labels that the selector is about come first, since they show a typo.
    let asked = Vec::from_iter(selector.clone());
    let is_asked = |key: &str| asked.iter().any(|expression| label_of(expression) == key);
    labels.sort_by_key(|(key, _)| !is_asked(key));
    let named = labels.iter().take(LABEL_LIMIT).map(|(key, value)| format!("{key}={value}"));
    let more = (labels.len() > LABEL_LIMIT).then(|| format!("{} more", labels.len() - LABEL_LIMIT));
    let fix = match (granted, Vec::from_iter(named.chain(more)).join(", ")) {
        ([], _) => "the inventory has no cluster that this namespace is granted".to_owned(),
        (_, labels) if labels.is_empty() => "the granted clusters have no labels".to_owned(),
        (_, labels) => format!("correct clusters.selector or the labels, which are {labels}"),
    };
    let cause = "no granted cluster is selected, so no copy is updated or removed";
    Err(Problem::new(Reason::NoClusterSelected, cause).fix(fix))
}

fn label_of(expression: &Expression) -> &str {
    use Expression::{DoesNotExist, Equal, Exists, In, NotEqual, NotIn};
    let (In(key, _)
    | NotIn(key, _)
    | Equal(key, _)
    | NotEqual(key, _)
    | Exists(key)
    | DoesNotExist(key)) = expression;
    key
}

fn within_limit(chosen: BTreeSet<Key>) -> Result<BTreeSet<Key>, Problem> {
    if chosen.len() > CLUSTER_LIMIT {
        let cause = format!("the selector matches over the limit of {CLUSTER_LIMIT} clusters");
        return Err(Problem::new(Reason::LimitExceeded, cause).fix("narrow it"));
    }
    Ok(chosen)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_selector_that_matches_nothing_is_shown_the_labels_that_it_could_match() {
        let east = Key::new("fleet", "east");
        let typo = Selector::from_iter([("tier", "production")]);
        let message = |granted: &[_]| choose(granted, &typo).unwrap_err().to_string();
        let mut labels = Labels::from_iter((10..40).map(|n| (format!("a{n}"), "x".to_owned())));
        labels.insert("tier".into(), "prod".into());
        let crowded = message(&[(&east, &labels)]);
        assert!(
            crowded.contains("which are tier=prod, a10=x,") && crowded.ends_with(", 11 more"),
            "{crowded}"
        );
        let none = Labels::new();
        assert!(message(&[(&east, &none)]).ends_with("have no labels"));
        assert!(message(&[]).ends_with("no cluster that this namespace is granted"));
    }

    #[test]
    fn only_a_granted_cluster_of_the_inventory_that_is_no_peer_is_selected() {
        let selection = ClusterSelection { namespace: "fleet".into(), selector: None };
        let coverage = Coverage::Named(["east", "peer", "elsewhere"].map(String::from).into());
        let labels = Labels::new();
        let profiles =
            [("fleet", "east"), ("fleet", "west"), ("fleet", "peer"), ("other", "elsewhere")];
        let candidates = profiles.map(|(namespace, name)| Candidate {
            key: Key::new(namespace, name),
            labels: &labels,
            is_peer: name == "peer",
        });
        let selected = select_clusters(&selection, &coverage, candidates);
        assert_eq!(selected, Ok([Key::new("fleet", "east")].into()));
    }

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
