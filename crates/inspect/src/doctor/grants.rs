//! ClusterGrants that grant nothing. They harm no Secret, so each is a warning.

use std::collections::BTreeMap;

use kube::core::ApiResource;
use lanyard_api::lanyard::ClusterGrant;
use lanyard_api::multicluster::ClusterProfile;
use lanyard_authority::inspect::clusters_granted_by;
use lanyard_runtime::inspect::{Check, Finding, HubReader};
use lanyard_runtime::text::some_of;
use lanyard_runtime::{Key, Scope};

use crate::kinds::modules_of;

/// Checks those in the namespaces that `scope` reads. `all` are the hub's instances.
pub async fn check(reader: &HubReader, scope: &Scope, all: &[&Scope]) -> Vec<Finding> {
    let kind = ApiResource::erase::<ClusterGrant>(&());
    if !modules_of(&kind).into_iter().any(|module| scope.runs(module)) {
        return Vec::new();
    }
    let grants = reader.list_in::<ClusterGrant>(&scope.readable()).await;
    let mut profiles = BTreeMap::new();
    for inventory in &scope.inventory {
        if grants.iter().any(|grant| grant.metadata.namespace.as_ref() == Some(inventory))
            && let Ok(listed) = reader.list::<ClusterProfile>(Some(inventory)).await
        {
            profiles.insert(inventory.clone(), listed);
        }
    }
    grants.iter().filter_map(|grant| finding(grant, &profiles, scope, all)).collect()
}

fn finding(
    grant: &ClusterGrant,
    profiles: &BTreeMap<String, Vec<ClusterProfile>>,
    scope: &Scope,
    all: &[&Scope],
) -> Option<Finding> {
    let key = Key::of(grant);
    if !all.iter().any(|instance| instance.inventory.contains(&key.namespace)) {
        return Some(Finding::warning(
            Check::Grants,
            format!("ClusterGrant {key} grants nothing: its namespace is no inventory"),
            format!(
                "move it to the namespace of the ClusterProfiles: {}",
                some_of(&scope.inventory)
            ),
        ));
    }
    let problem = clusters_granted_by(grant, profiles.get(&key.namespace)?).err()?;
    let fix = problem.suggested_fix().unwrap_or_default();
    Some(Finding::warning(Check::Grants, problem.without_fix(), fix))
}

#[cfg(test)]
mod tests {
    use lanyard_modules::ALL;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_grant_must_be_in_an_inventory_and_match_a_cluster() {
        let with =
            |inventory: &str| Scope { inventory: [inventory.into()].into(), ..ALL.default_scope() };
        let (ours, theirs) = (with("fleet"), with("lab"));
        let east = json!({
            "metadata": {"name": "east", "labels": {"env": "prod"}},
            "spec": {"clusterManager": {"name": "m"}},
        });
        let east: ClusterProfile = serde_json::from_value(east).unwrap();
        let profiles = BTreeMap::from([("fleet".to_owned(), vec![east])]);
        let cases = [
            ("fleet", "prod", None),
            ("fleet", "production", Some("no cluster has env=production")),
            ("fleet", "not a value", Some("in its clusterSelector")),
            ("team-a", "prod", Some("its namespace is no inventory")),
            ("lab", "other", None),
        ];
        for (namespace, env, expected) in cases {
            let grant: ClusterGrant = serde_json::from_value(json!({
                "metadata": {"namespace": namespace, "name": "g"},
                "spec": {"namespaces": ["a"], "clusterSelector": {"matchLabels": {"env": env}}},
            }))
            .unwrap();
            let found = finding(&grant, &profiles, &ours, &[&ours, &theirs]);
            assert_eq!(found.is_some(), expected.is_some(), "{namespace} {env}");
            assert!(
                found.iter().zip(expected).all(|(it, text)| it.message.contains(text)),
                "{found:?}"
            );
        }
    }
}
