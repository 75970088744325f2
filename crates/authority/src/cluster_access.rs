//! Which clusters of an inventory a namespace is granted. No I/O: the operator and the commands both
//! decide here.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use lanyard_api::gateway::ReferenceGrant;
use lanyard_api::lanyard::ClusterGrant;
use lanyard_api::multicluster::ClusterProfile;
use lanyard_runtime::names::{is_label_value, is_metadata_key};
use lanyard_runtime::{Key, Problem, Reason};

use crate::coverage::{Coverage, Party, refusal};

/// What the ReferenceGrants and the ClusterGrants of one inventory give one namespace, together.
#[derive(Clone, Debug, PartialEq)]
pub struct ClusterAccess {
    by_name: Arc<Coverage>,
    by_label: Vec<Arc<Selector>>,
    fault: Option<Problem>,
}

impl ClusterAccess {
    /// What `from` is granted in `inventory`, which the caller knows to be one. Grants of any other
    /// namespace are ignored.
    pub fn of<'a>(
        reference_grants: impl IntoIterator<Item = &'a ReferenceGrant>,
        cluster_grants: impl IntoIterator<Item = &'a ClusterGrant>,
        from: &Party,
        inventory: &str,
    ) -> Self {
        if from.namespace == inventory {
            return Coverage::All.into();
        }
        let own = reference_grants
            .into_iter()
            .filter(|grant| grant.metadata.namespace.as_deref() == Some(inventory));
        let to = Party::of::<ClusterProfile>(inventory);
        let mut access = Self::from(Coverage::of(own, from, &to));
        for grant in cluster_grants {
            if from.takes_cluster_grants()
                && grant.metadata.namespace.as_deref() == Some(inventory)
                && grant.spec.namespaces.iter().any(|name| name == from.namespace)
            {
                access.add(&grant_selector(grant).map(Arc::new));
            }
        }
        access
    }

    /// Whether the cluster called `name`, whose profile has `labels`, is granted.
    pub fn covers(&self, name: &str, labels: &BTreeMap<String, String>) -> bool {
        self.by_name.covers(name) || self.by_label.iter().any(|selector| selector.matches(labels))
    }

    /// Refuses a selection that no grant allows. This does not depend on which clusters exist.
    pub fn permit(&self, from: &Party, inventory: &str) -> Result<(), Problem> {
        if self.by_name.allows(None) || !self.by_label.is_empty() {
            return Ok(());
        }
        let to = Party::of::<ClusterProfile>(inventory);
        Err(self.fault.clone().unwrap_or_else(|| refusal(from, &to, None)))
    }

    /// What is wrong with a grant that gives nothing, and may be meant to give more clusters.
    pub fn fault(&self) -> Option<&Problem> {
        self.fault.as_ref().filter(|_| !self.covers_all())
    }

    pub(crate) fn by_name(by_name: Arc<Coverage>) -> Self {
        Self { by_name, by_label: Vec::new(), fault: None }
    }

    pub(crate) fn covers_all(&self) -> bool {
        *self.by_name == Coverage::All || self.by_label.iter().any(|it| it.selects_all())
    }

    pub(crate) fn add(&mut self, selector: &Result<Arc<Selector>, Problem>) {
        match selector {
            Ok(selector) => self.by_label.push(selector.clone()),
            Err(problem) => self.note_fault(problem),
        }
    }

    pub(crate) fn note_fault(&mut self, problem: &Problem) {
        self.fault.get_or_insert_with(|| problem.clone());
    }
}

/// What ReferenceGrants alone give.
impl From<Coverage> for ClusterAccess {
    fn from(coverage: Coverage) -> Self {
        Self::by_name(Arc::new(coverage))
    }
}

/// The selector of `grant`, or why the grant gives nothing.
pub fn grant_selector(grant: &ClusterGrant) -> Result<Selector, Problem> {
    parse(&grant.spec.cluster_selector).map_err(|error| {
        let key = Key::of(grant);
        let cause = format!("ClusterGrant {key} grants nothing: in its clusterSelector, {error}");
        Problem::new(Reason::RefNotPermitted, cause).fix("correct that selector")
    })
}

/// Stricter than kube's conversion, in which `NotIn` with no values or with a key that no label can
/// have matches every cluster.
fn parse(selector: &LabelSelector) -> Result<Selector, String> {
    for (key, value) in selector.match_labels.iter().flatten() {
        check_label(key, std::slice::from_ref(value))?;
    }
    for requirement in selector.match_expressions.iter().flatten() {
        let (key, operator) = (&requirement.key, requirement.operator.as_str());
        let values = requirement.values.as_deref().unwrap_or_default();
        check_label(key, values)?;
        match (operator, values.is_empty()) {
            ("In" | "NotIn", false) | ("Exists" | "DoesNotExist", true) => {}
            ("In" | "NotIn", true) => return Err(format!("{operator} needs values")),
            ("Exists" | "DoesNotExist", false) => {
                return Err(format!("{operator} takes no values"));
            }
            _ => return Err(format!("{operator:?} is not In, NotIn, Exists or DoesNotExist")),
        }
    }
    Selector::try_from(selector.clone()).map_err(|error| error.0)
}

fn check_label(key: &str, values: &[String]) -> Result<(), String> {
    if !is_metadata_key(key) {
        return Err(format!("{key:?} cannot be a label's key"));
    }
    match values.iter().find(|value| !is_label_value(value)) {
        Some(value) => Err(format!("{value:?} cannot be a label's value")),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use lanyard_api::lanyard::SyncedSecret;
    use lanyard_api::porch::PackageVariant;
    use serde_json::{Value, from_value, json};

    use super::*;

    fn by_label(place: &str, team: &str, selector: Value) -> ClusterGrant {
        let spec = json!({"namespaces": ["other", team], "clusterSelector": selector});
        from_value(json!({"metadata": {"namespace": place, "name": "g"}, "spec": spec})).unwrap()
    }

    fn by_name(place: &str, name: &str) -> ReferenceGrant {
        let from = json!([{"group": "lanyard.dev", "kind": "SyncedSecret", "namespace": "team-a"}]);
        let to =
            json!([{"group": "multicluster.x-k8s.io", "kind": "ClusterProfile", "name": name}]);
        let spec = json!({"from": from, "to": to});
        from_value(json!({"metadata": {"namespace": place}, "spec": spec})).unwrap()
    }

    fn env(value: &str) -> Value {
        json!({"matchLabels": {"env": value}})
    }

    /// Which of two clusters are covered. Each is named after its label `env`.
    fn covered(access: &ClusterAccess) -> String {
        let is_covered =
            |name: &&str| access.covers(name, &[("env".to_owned(), (*name).to_owned())].into());
        Vec::from_iter(["prod", "staging"].into_iter().filter(is_covered)).join(" ")
    }

    #[test]
    fn grants_of_both_kinds_add_up_in_their_own_inventory() {
        let staging = || by_label("fleet", "team-a", env("staging"));
        let cases = [
            (vec![], vec![], ""),
            (vec![], vec![staging()], "staging"),
            (vec![], vec![by_label("fleet", "team-a", json!({}))], "prod staging"),
            (vec![], vec![staging(), by_label("fleet", "team-a", env("prod"))], "prod staging"),
            (vec![by_name("fleet", "prod")], vec![staging()], "prod staging"),
            (vec![], vec![staging(), by_label("fleet", "team-b", env("prod"))], "staging"),
            (vec![], vec![by_label("fleet", "*", json!({}))], ""),
            (vec![by_name("team-a", "prod")], vec![by_label("team-a", "team-a", json!({}))], ""),
        ];
        let from = Party::of::<SyncedSecret>("team-a");
        for (references, grants, expected) in cases {
            let access = ClusterAccess::of(&references, &grants, &from, "fleet");
            assert_eq!(covered(&access), expected, "{references:?} {grants:?}");
            assert_eq!(access.permit(&from, "fleet").is_ok(), !expected.is_empty());
        }
    }

    #[test]
    fn only_a_synced_secret_is_given_a_cluster_grant_or_told_of_one() {
        let all = by_label("fleet", "team-a", json!({}));
        let package = Party::of::<PackageVariant>("team-a");
        let access = ClusterAccess::of([], [&all], &package, "fleet");
        assert_eq!(covered(&access), "");
        let refusal = access.permit(&package, "fleet").unwrap_err().to_string();
        assert!(refusal.ends_with("kind: ClusterProfile}]"), "{refusal}");

        let other = Party::of::<SyncedSecret>("team-b");
        let access = ClusterAccess::of([], [&all], &other, "fleet");
        let refusal = access.permit(&other, "fleet").unwrap_err().to_string();
        let ending = "kind: ClusterProfile}], or a ClusterGrant with team-b in spec.namespaces";
        assert!(refusal.ends_with(ending), "{refusal}");
    }

    #[test]
    fn an_invalid_selector_grants_nothing_says_why_and_leaves_other_grants_alone() {
        let from = Party::of::<SyncedSecret>("team-a");
        let staging = by_label("fleet", "team-a", env("staging"));
        for (requirement, expected) in [
            (json!({"key": "env", "operator": "NotIn", "values": []}), "NotIn needs values"),
            (json!({"key": "env", "operator": "Exists", "values": ["a"]}), "takes no values"),
            (json!({"key": "env", "operator": "notin", "values": ["a"]}), "\"notin\" is not In"),
            (json!({"key": "env ", "operator": "DoesNotExist"}), "a label's key"),
            (json!({"key": "env", "operator": "NotIn", "values": ["a,prod"]}), "a label's value"),
        ] {
            let invalid = by_label("fleet", "team-a", json!({"matchExpressions": [requirement]}));
            let alone = ClusterAccess::of([], [&invalid], &from, "fleet");
            let problem = alone.permit(&from, "fleet").unwrap_err();
            assert_eq!(covered(&alone), "");
            assert!(
                problem.cause().starts_with("ClusterGrant fleet/g grants nothing"),
                "{problem}"
            );
            assert!(problem.cause().contains(expected), "{problem}");

            let beside = ClusterAccess::of([], [&invalid, &staging], &from, "fleet");
            assert_eq!(covered(&beside), "staging");
            assert_eq!((beside.permit(&from, "fleet"), beside.fault()), (Ok(()), Some(&problem)));
        }
    }
}
