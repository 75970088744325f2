//! What a run of `cluster add` changes, and which copies that affects. No I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use lanyard_api::lanyard::DeletionPolicy;
use lanyard_api::multicluster::Endpoint;
use lanyard_runtime::{Key, duration};

use super::delivery::{CopyOwner, DeliveryState};
use crate::enrolment::{Enrolment, EnrolmentRecord};
use crate::pin::Pin;

const DAY: u64 = 24 * 60 * 60;

/// The settings of a cluster, before or after.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ClusterSettings {
    pub endpoint: Option<Endpoint>,
    pub namespaces: BTreeSet<String>,
    /// Those of its profile, which selectors match.
    pub labels: BTreeMap<String, String>,
    pub allow_restarts: bool,
    pub token_lifetime: Option<Duration>,
}

/// One run's effect on a cluster.
pub struct ClusterChanges {
    /// `None` for a new cluster.
    pub before: Option<ClusterSettings>,
    pub after: ClusterSettings,
}

impl ClusterSettings {
    pub fn stored(stored: Option<&EnrolmentRecord>, labels: BTreeMap<String, String>) -> Self {
        let Some(stored) = stored else { return Self { labels, ..Self::default() } };
        Self {
            endpoint: Some(stored.endpoint.clone()),
            namespaces: stored.namespaces.clone(),
            labels,
            allow_restarts: stored.allow_restarts,
            token_lifetime: stored.token_lifetime,
        }
    }

    pub fn wanted(enrolment: &Enrolment, labels: BTreeMap<String, String>) -> Self {
        Self {
            endpoint: Some(enrolment.endpoint.clone()),
            namespaces: enrolment.namespaces.clone(),
            labels,
            allow_restarts: enrolment.allow_restarts,
            token_lifetime: Some(enrolment.token_lifetime),
        }
    }

    /// Each setting that has a value, by its name.
    fn named(&self) -> BTreeMap<String, String> {
        let endpoint = self.endpoint.as_ref();
        let restarts = if self.allow_restarts { "allowed" } else { "not allowed" };
        let single = [
            ("server", endpoint.map(|endpoint| endpoint.server.clone())),
            ("CA digest", endpoint.and_then(|endpoint| Pin::to(endpoint).ca_sha256)),
            ("proxy", endpoint.and_then(|endpoint| endpoint.proxy_url.clone())),
            ("TLS server name", endpoint.and_then(|endpoint| endpoint.tls_server_name.clone())),
            ("restarts", Some(restarts.to_owned())),
            ("token lifetime", self.token_lifetime.map(spell)),
        ];
        let single = single.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?)));
        let labels = self.labels.iter().map(|(key, value)| (format!("label {key}"), value.clone()));
        let bound =
            self.namespaces.iter().map(|name| (format!("namespace {name}"), "bound".to_owned()));
        single.chain(labels).chain(bound).collect()
    }
}

impl ClusterChanges {
    /// A line for each setting of a known cluster that changes.
    pub fn settings(&self) -> Vec<String> {
        let Some(before) = &self.before else { return Vec::new() };
        let (before, after) = (before.named(), self.after.named());
        let names = BTreeSet::from_iter(before.keys().chain(after.keys()));
        let lines =
            names.into_iter().filter_map(|name| match (before.get(name), after.get(name)) {
                (None, Some(new)) => Some(format!("+ {name}: {new}")),
                (Some(old), None) => Some(format!("- {name}: was {old}")),
                (Some(old), Some(new)) if old != new => Some(format!("~ {name}: {old} -> {new}")),
                _ => None,
            });
        lines.collect()
    }

    /// A line for each SyncedSecret whose copy on `cluster` is affected.
    pub fn copies(&self, cluster: &Key, state: &DeliveryState) -> Vec<String> {
        let line = |owner: &CopyOwner| {
            let effect = self.effect(owner, cluster)?;
            Some(format!("SyncedSecret {}: {effect}", owner.key))
        };
        state.owners.iter().filter_map(line).collect()
    }

    fn effect(&self, owner: &CopyOwner, cluster: &Key) -> Option<&'static str> {
        let selected = |settings: &ClusterSettings| (owner.selects)(cluster, &settings.labels);
        let was_selected = self.before.as_ref().is_some_and(selected);
        let (is_selected, namespace) = (selected(&self.after), &owner.key.namespace);
        let was_bound =
            self.before.as_ref().is_some_and(|before| before.namespaces.contains(namespace));
        let is_bound = self.after.namespaces.contains(namespace);
        let could_restart = self.before.as_ref().is_some_and(|before| before.allow_restarts);
        Some(match (was_selected, is_selected) {
            (true, _) if was_bound && !is_bound => {
                "its namespace is unbound, so its copy stays and is no longer updated"
            }
            (true, false) if owner.deletion_policy == DeletionPolicy::Retain => {
                "it stops selecting the cluster; its copy is retained, and no longer updated"
            }
            (true, false) if owner.clusters.selected == 1 => {
                "it then selects no cluster; its copy stays until it selects another"
            }
            (true, false) => {
                "it stops selecting the cluster; its copy is deleted after its removal delay"
            }
            (false, true) if is_bound => "it starts selecting the cluster, which gets a copy",
            (false, true) => {
                "it starts selecting the cluster, which gets a copy once its namespace is bound there"
            }
            (true, true) if is_bound && !was_bound => {
                "its namespace is bound, so the cluster gets a copy"
            }
            (true, true) if could_restart && !self.after.allow_restarts => {
                "the workloads that use its copy are no longer restarted"
            }
            _ => return None,
        })
    }
}

/// Whole days stay days. The usual format would spell 90 days in months of 30.44 days, with odd hours left over.
pub fn spell(lifetime: Duration) -> String {
    match lifetime.as_secs() {
        seconds if seconds % DAY == 0 => format!("{}d", seconds / DAY),
        seconds => duration::format(Duration::from_secs(seconds)).to_string(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn settings(namespaces: &[&str], env: &str) -> ClusterSettings {
        ClusterSettings {
            namespaces: namespaces.iter().map(|&name| name.to_owned()).collect(),
            labels: [("env".to_owned(), env.to_owned())].into(),
            ..ClusterSettings::default()
        }
    }

    #[test]
    fn each_changed_setting_has_a_line() {
        let before = Some(settings(&["a", "b"], "prod"));
        assert!(
            ClusterChanges { before: before.clone(), after: settings(&["a", "b"], "prod") }
                .settings()
                .is_empty()
        );
        let lines = ClusterChanges { before, after: settings(&["a", "c"], "test") }.settings();
        assert_eq!(
            lines,
            ["~ label env: prod -> test", "- namespace b: was bound", "+ namespace c: bound"]
        );
    }

    #[test]
    fn each_affected_copy_has_a_line() {
        let selecting = |count: u32| json!({"clusters": {"selected": count, "current": count}});
        let (prod, test) = (settings(&["a"], "prod"), settings(&["a"], "test"));
        let restarting = ClusterSettings { allow_restarts: true, ..prod.clone() };
        let cases = [
            (Some(&prod), &prod, selecting(2), None),
            (Some(&test), &settings(&[], "test"), selecting(2), None),
            (Some(&prod), &test, selecting(2), Some("is deleted after")),
            (Some(&prod), &test, selecting(1), Some("selects no cluster")),
            (Some(&prod), &test, json!({"deletionPolicy": "Retain"}), Some("is retained")),
            (Some(&prod), &settings(&[], "test"), selecting(2), Some("is unbound")),
            (Some(&settings(&[], "prod")), &prod, selecting(2), Some("is bound, so")),
            (Some(&restarting), &prod, selecting(2), Some("no longer restarted")),
            (None, &prod, selecting(0), Some("starts selecting")),
        ];
        for (before, after, status, expected) in cases {
            let changes = ClusterChanges { before: before.cloned(), after: after.clone() };
            let owners = vec![CopyOwner::selecting_prod("a", &status)];
            let state = DeliveryState { owners, ..Default::default() };
            let lines = changes.copies(&Key::new("fleet", "east"), &state);
            assert_eq!(lines.len(), usize::from(expected.is_some()), "{lines:?}");
            assert!(
                lines.iter().zip(expected).all(|(line, text)| line.contains(text)),
                "{lines:?}"
            );
        }
    }
}
