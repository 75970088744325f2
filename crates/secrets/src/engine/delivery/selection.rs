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
use lanyard_authority::{ClusterAccess, Grants, Party};
use lanyard_runtime::cache::{Listed, Unreadable};
use lanyard_runtime::{Blocked, CacheUnavailable, Key, Problem, Reason, Scope};

use super::fleet::ProfileState;
use crate::engine::request::SecretRequest;

const CLUSTER_LIMIT: usize = 1000;

/// How many labels a message names.
const LABEL_LIMIT: usize = 20;

type Labels = BTreeMap<String, String>;

static NO_LABELS: Labels = Labels::new();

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

    /// Every profile of an inventory. If an unreadable one is selected, its cluster is reported.
    pub fn all(listed: &'a Listed<ClusterProfile>) -> impl Iterator<Item = Self> {
        let readable = listed.readable.iter().map(|(_, profile)| Self::of(profile));
        readable.chain(listed.unreadable.iter().map(|profile| Self::of_unreadable(profile)))
    }

    /// Whether an owner whose grants give `access` may select this cluster.
    pub fn is_selectable(&self, access: &ClusterAccess) -> bool {
        !self.is_peer && access.covers(&self.key.name, self.labels)
    }

    /// An unreadable profile still has its labels.
    fn of_unreadable(profile: &'a Unreadable) -> Self {
        let labels = profile.metadata.labels.as_ref().unwrap_or(&NO_LABELS);
        Self { key: profile.key.clone(), labels, is_peer: false }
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
        let from = self.party(&request.owner().key.namespace);
        let access = self.grants.cluster_access(&from, &selection.namespace)?;
        access.permit(&from, &selection.namespace)?;
        let listed = inventory.profiles().list_partly(&selection.namespace)?;
        Ok(select_clusters(selection, &access, Candidate::all(&listed))?)
    }

    /// The labels of a cluster's profile, as last seen. A cluster with no profile has none.
    pub fn labels(&self, cluster: &Key) -> BTreeMap<String, String> {
        let Some(inventory) = &self.inventory else { return Labels::new() };
        match inventory.profiles().get(cluster) {
            Ok(profile) => profile.map(|profile| profile.labels().clone()).unwrap_or_default(),
            Err(CacheUnavailable::Unreadable(profile)) => {
                Candidate::of_unreadable(&profile).labels.clone()
            }
            // Without its labels, the cluster would move to another wave while the cache is away.
            Err(_) => {
                let profiles = inventory.profiles().finder();
                let mut found = profiles
                    .find(|key, profile| (key == cluster).then(|| profile.labels().clone()));
                found.pop().unwrap_or_default()
            }
        }
    }

    /// Those of `clusters` that the owners in `namespace` are granted. Having no grant is no error.
    pub fn granted_to(
        &self,
        namespace: &str,
        clusters: &BTreeSet<Key>,
    ) -> Result<BTreeSet<Key>, Blocked> {
        let mut granted = BTreeSet::new();
        let Some(inventory) = &self.inventory else { return Ok(granted) };
        let from = self.party(namespace);
        for place in BTreeSet::from_iter(clusters.iter().map(|key| key.namespace.as_str())) {
            let access = self.grants.cluster_access(&from, place)?;
            if access.permit(&from, place).is_err() {
                if let Some(fault) = access.fault() {
                    return Err(Blocked::By(fault.clone()));
                }
                continue;
            }
            for cluster in clusters.iter().filter(|cluster| cluster.namespace == place) {
                let is_granted = match inventory.profiles().get(cluster) {
                    Ok(profile) => profile.is_some_and(|profile| {
                        !is_peer_profile(&profile) && access.covers(&cluster.name, profile.labels())
                    }),
                    Err(CacheUnavailable::Unreadable(profile)) => {
                        Candidate::of_unreadable(&profile).is_selectable(&access)
                    }
                    Err(unavailable) => return Err(unavailable.into()),
                };
                granted.extend(is_granted.then(|| cluster.clone()));
            }
        }
        Ok(granted)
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
            let access = by_inventory.entry(cluster.namespace.clone()).or_insert_with(|| {
                self.grants.cluster_access(&self.party(namespace), &cluster.namespace)
            });
            let state = self.profile(&cluster, access);
            (cluster, state)
        };
        BTreeSet::from_iter(clusters).into_iter().map(with_state).collect()
    }

    fn profile(&self, cluster: &Key, access: &Result<ClusterAccess, Blocked>) -> ProfileState {
        let Some(inventory) = &self.inventory else { return ProfileState::Unknown };
        let profile = match inventory.profiles().get(cluster) {
            Ok(Some(profile)) => profile,
            Ok(None) => return ProfileState::Gone,
            Err(_) => return ProfileState::Unknown,
        };
        match access {
            Ok(access) if Candidate::of(&profile).is_selectable(access) => {
                ProfileState::Granted(inventory.identity(&profile))
            }
            Ok(_) | Err(Blocked::By(_)) => ProfileState::NotGranted,
            Err(Blocked::Waiting) => ProfileState::Unknown,
        }
    }

    fn party<'a>(&'a self, tenant: &'a str) -> Party<'a> {
        Party::of_kind(&self.owner_resource, tenant)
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

/// The `candidates` that `selection` selects, for an owner whose grants give `access`. Selecting
/// none is a problem.
pub fn select_clusters<'a>(
    selection: &ClusterSelection,
    access: &ClusterAccess,
    candidates: impl IntoIterator<Item = Candidate<'a>>,
) -> Result<BTreeSet<Key>, Problem> {
    let selector = cluster_selector(selection).map_err(|error| {
        Problem::new(Reason::InvalidSpec, format!("clusters.selector is not valid: {error}"))
    })?;
    let granted = Vec::from_iter(candidates.into_iter().filter(|candidate| {
        candidate.key.namespace == selection.namespace && candidate.is_selectable(access)
    }));
    let granted = Vec::from_iter(granted.iter().map(|cluster| (&cluster.key, cluster.labels)));
    choose(&granted, &selector).map_err(|problem| match access.fault() {
        // The cluster that is meant may be one that the faulty grant should give.
        Some(fault) if problem.reason == Reason::NoClusterSelected => {
            let fix = format!("{}; also, {fault}", problem.suggested_fix().unwrap_or_default());
            problem.fix(fix)
        }
        _ => problem,
    })
}

/// Whether `selection` would select `cluster` with `labels`, for an owner whose grants give `access`.
pub fn selects_cluster(
    selection: &ClusterSelection,
    access: &ClusterAccess,
    cluster: &Key,
    labels: &Labels,
) -> bool {
    let candidate = Candidate { key: cluster.clone(), labels, is_peer: false };
    select_clusters(selection, access, [candidate]).is_ok()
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
    use lanyard_api::lanyard::{ClusterGrant, SyncedSecret};
    use lanyard_authority::Coverage;
    use serde_json::{from_value, json};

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
        let selected = select_clusters(&selection, &ClusterAccess::from(coverage), candidates);
        assert_eq!(selected, Ok([Key::new("fleet", "east")].into()));
    }

    #[test]
    fn an_empty_selection_names_a_faulty_grant_and_no_label_of_a_cluster_that_is_not_granted() {
        let grant = |name: &str, selector: serde_json::Value| -> ClusterGrant {
            let spec = json!({"namespaces": ["team-a"], "clusterSelector": selector});
            let metadata = json!({"namespace": "fleet", "name": name});
            from_value(json!({"metadata": metadata, "spec": spec})).unwrap()
        };
        let grants = [
            grant("staging", json!({"matchLabels": {"env": "staging"}})),
            grant("typo", json!({"matchExpressions": [{"key": "env", "operator": "Is"}]})),
        ];
        let access = ClusterAccess::of([], &grants, &Party::of::<SyncedSecret>("team-a"), "fleet");
        let labels = ["staging", "prod"].map(|env| Labels::from([("env".into(), env.into())]));
        let candidates = labels.iter().map(|labels| Candidate {
            key: Key::new("fleet", labels["env"].as_str()),
            labels,
            is_peer: false,
        });
        let selection = json!({"namespace": "fleet", "selector": {"matchLabels": {"env": "prod"}}});
        let selection: ClusterSelection = from_value(selection).unwrap();
        let message = select_clusters(&selection, &access, candidates).unwrap_err().to_string();
        assert!(message.contains("env=staging; also, ClusterGrant fleet/typo"), "{message}");
        assert!(!message.contains("prod"), "{message}");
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
