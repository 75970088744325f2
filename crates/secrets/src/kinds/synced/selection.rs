//! Which clusters a SyncedSecret may and does choose.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kube::ResourceExt;
use kube::core::{Expression, Selector, SelectorExt};
use lanyard_access::Inventory;
use lanyard_api::lanyard::{ClusterSelection, SyncedSecret};
use lanyard_api::multicluster::ClusterProfile;
use lanyard_authority::peers::is_peer_profile;
use lanyard_authority::{Grants, Party};
use lanyard_runtime::{Blocked, Key, Problem, Reason, Scope};

use super::fleet::Profile;

const CLUSTER_LIMIT: usize = 1000;

/// How many labels a message names.
const LABEL_LIMIT: usize = 20;

type Labels = BTreeMap<String, String>;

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
        let listed = inventory.profiles().list_partly(&selection.namespace)?;
        let readable = listed.readable.iter().filter(|(_, profile)| !is_peer_profile(profile));
        let readable = readable.map(|(key, profile)| (key, profile.labels()));
        // An unreadable profile still has its labels. If they match, its cluster is reported.
        let no_labels = Labels::new();
        let unreadable = listed.unreadable.iter();
        let unreadable =
            unreadable.map(|it| (&it.key, it.metadata.labels.as_ref().unwrap_or(&no_labels)));
        let granted = readable.chain(unreadable).filter(|(key, _)| coverage.covers(&key.name));
        Ok(choose(&Vec::from_iter(granted), &selector)?)
    }

    /// The profile at `cluster`, as `namespace` sees it.
    pub fn profile(&self, namespace: &str, cluster: &Key) -> Profile {
        let Some(inventory) = &self.inventory else { return Profile::Unknown };
        let profile = match inventory.profiles().get(cluster) {
            Ok(Some(profile)) => profile,
            Ok(None) => return Profile::Gone,
            Err(_) => return Profile::Unknown,
        };
        let (from, to) = parties(namespace, &cluster.namespace);
        match self.grants.permit(&from, &to, &cluster.name) {
            Ok(()) if !is_peer_profile(&profile) => Profile::Granted(inventory.identity(&profile)),
            Ok(()) | Err(Blocked::By(_)) => Profile::NotGranted,
            Err(Blocked::Waiting) => Profile::Unknown,
        }
    }
}

/// Those of the `granted` clusters whose labels `selector` matches. To match none is a mistake.
pub fn choose(granted: &[(&Key, &Labels)], selector: &Selector) -> Result<BTreeSet<Key>, Problem> {
    let chosen = granted.iter().filter(|(_, labels)| selector.matches(labels));
    let chosen = BTreeSet::from_iter(chosen.map(|(key, _)| (*key).clone()));
    if !chosen.is_empty() {
        return within_limit(chosen);
    }
    let labels = granted.iter().flat_map(|(_, labels)| labels.iter());
    let mut labels = Vec::from_iter(BTreeSet::from_iter(labels));
    // The labels that the selector is about are the ones that show a typo.
    let asked = Vec::from_iter(selector.clone());
    let is_asked = |key: &str| asked.iter().any(|it| label_of(it) == key);
    labels.sort_by_key(|(key, _)| !is_asked(key));
    let named = labels.iter().take(LABEL_LIMIT).map(|(key, value)| format!("{key}={value}"));
    let more = (labels.len() > LABEL_LIMIT).then(|| format!("{} more", labels.len() - LABEL_LIMIT));
    let fix = match (granted, Vec::from_iter(named.chain(more)).join(", ")) {
        ([], _) => "the inventory has no cluster that this namespace is granted".to_owned(),
        (_, labels) if labels.is_empty() => "the granted clusters have no labels".to_owned(),
        (_, labels) => format!("correct clusters.selector or the labels, which are {labels}"),
    };
    let message =
        format!("no granted cluster is selected, so no copy is updated or removed; {fix}");
    Err(Problem::new(Reason::NoClusterSelected, message))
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
    fn a_selection_may_reach_the_limit_and_not_pass_it() {
        let clusters =
            |count| BTreeSet::from_iter((0..count).map(|n| Key::new("fleet", format!("c{n}"))));
        assert_eq!(within_limit(clusters(1000)), Ok(clusters(1000)));
        let problem = within_limit(clusters(1001)).unwrap_err();
        assert_eq!(problem.reason, Reason::LimitExceeded);
        assert!(problem.to_string().contains("limit of 1000 clusters"), "{problem}");
    }
}
