//! What a run of `cluster add` changes, and which copies that affects. No I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use lanyard_api::lanyard::DeletionPolicy;
use lanyard_api::multicluster::Endpoint;
use lanyard_runtime::text::some_of;
use lanyard_runtime::{Key, duration};

use super::delivery::{CopyOwner, DeliveryState, RecordedSecret};
use crate::enrolment::{Enrolment, EnrolmentRecord};
use crate::pin::Pin;

const DAY: u64 = 24 * 60 * 60;

/// The settings of a cluster, before or after.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ClusterSettings {
    pub endpoint: Option<Endpoint>,
    pub namespaces: BTreeSet<String>,
    pub all_namespaces: bool,
    /// Those of its profile, which selectors match.
    pub labels: BTreeMap<String, String>,
    pub allow_restarts: bool,
    pub allow_adoption: bool,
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
            all_namespaces: stored.all_namespaces,
            labels,
            allow_restarts: stored.allow_restarts,
            allow_adoption: stored.allow_adoption,
            token_lifetime: stored.token_lifetime,
        }
    }

    pub fn wanted(enrolment: &Enrolment, labels: BTreeMap<String, String>) -> Self {
        Self {
            endpoint: Some(enrolment.endpoint.clone()),
            namespaces: enrolment.namespaces.clone(),
            all_namespaces: enrolment.all_namespaces,
            labels,
            allow_restarts: enrolment.allow_restarts,
            allow_adoption: enrolment.allow_adoption,
            token_lifetime: Some(enrolment.token_lifetime),
        }
    }

    fn binds(&self, namespace: &str) -> bool {
        self.all_namespaces || self.namespaces.contains(namespace)
    }

    /// Each setting that has a value, by its name.
    fn named(&self) -> BTreeMap<String, String> {
        let endpoint = self.endpoint.as_ref();
        let allowed = |is_allowed: bool| if is_allowed { "allowed" } else { "not allowed" };
        let single = [
            ("server", endpoint.map(|endpoint| endpoint.server.clone())),
            ("CA digest", endpoint.and_then(|endpoint| Pin::to(endpoint).ca_sha256)),
            ("proxy", endpoint.and_then(|endpoint| endpoint.proxy_url.clone())),
            ("TLS server name", endpoint.and_then(|endpoint| endpoint.tls_server_name.clone())),
            ("all namespaces", self.all_namespaces.then(|| "bound".to_owned())),
            ("restarts", Some(allowed(self.allow_restarts).to_owned())),
            ("adoption", Some(allowed(self.allow_adoption).to_owned())),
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

    /// A line for each SyncedSecret whose copies on `cluster` are affected. `recorded` are the copies
    /// that are on record there.
    pub fn copies(
        &self,
        cluster: &Key,
        state: &DeliveryState,
        recorded: &[RecordedSecret],
    ) -> Vec<String> {
        let mut by_owner = BTreeMap::<&Key, Vec<&RecordedSecret>>::new();
        for secret in recorded {
            by_owner.entry(&secret.owner).or_default().push(secret);
        }
        let line = |owner: &CopyOwner| {
            let recorded = by_owner.get(&owner.key).map(Vec::as_slice).unwrap_or_default();
            let effect = match owner.has_other_namespaces() {
                true => self.effect_in_others(owner, cluster, recorded)?,
                false => self.effect_in_own(owner, cluster)?.to_owned(),
            };
            Some(format!("SyncedSecret {}: {effect}", owner.key))
        };
        state.owners.iter().filter_map(line).collect()
    }

    /// For an owner whose copy goes to its own namespace.
    fn effect_in_own(&self, owner: &CopyOwner, cluster: &Key) -> Option<&'static str> {
        let (was_bound, is_bound) = self.both(|settings| settings.binds(&owner.key.namespace));
        Some(match self.both(|settings| (owner.selects)(cluster, &settings.labels)) {
            (true, _) if was_bound && !is_bound => {
                "its namespace is unbound, so its copy stays and is no longer updated"
            }
            (true, false) => deselected(owner),
            (false, true) if is_bound => "it starts selecting the cluster, which gets a copy",
            (false, true) => {
                "it starts selecting the cluster, which gets a copy once its namespace is bound there"
            }
            (true, true) if is_bound && !was_bound => {
                "its namespace is bound, so the cluster gets a copy"
            }
            (true, true) if self.ends_restarts() => {
                "the workloads that use its copy are no longer restarted"
            }
            _ => return None,
        })
    }

    /// For an owner that chooses its namespaces. Its records say which those are on this cluster.
    fn effect_in_others(
        &self,
        owner: &CopyOwner,
        cluster: &Key,
        recorded: &[&RecordedSecret],
    ) -> Option<String> {
        let everywhere = self.both(|settings| settings.all_namespaces);
        let by_selector = recorded.iter().any(|secret| secret.by_selector);
        let named = BTreeSet::from_iter(recorded.iter().flat_map(|secret| &secret.namespaces));
        let changing = |change: (bool, bool)| {
            let names = named.iter().map(|name| name.as_str());
            let names = names.filter(|name| self.both(|settings| settings.binds(name)) == change);
            let selected = (by_selector && everywhere == change)
                .then_some("the namespaces that its selector matches");
            Vec::from_iter(selected.into_iter().chain(names))
        };
        let (lost, gained) = (changing((true, false)), changing((false, true)));
        Some(match self.both(|settings| (owner.selects)(cluster, &settings.labels)) {
            (true, is_selected) if !lost.is_empty() => {
                let stay =
                    format!("its copies in {} stay and are no longer updated", some_of(lost));
                if is_selected { stay } else { format!("{stay}; otherwise {}", deselected(owner)) }
            }
            (true, false) => format!("in each namespace, {}", deselected(owner)),
            (false, true) => "it starts selecting the cluster, which gets a copy in each bound \
                              namespace that it asks for"
                .to_owned(),
            (true, true) if everywhere == (false, true) => {
                "the cluster gets a copy in each namespace that it asks for".to_owned()
            }
            (true, true) if !gained.is_empty() => {
                format!("the cluster gets a copy in {}", some_of(gained))
            }
            (true, true) if self.ends_restarts() => {
                "the workloads that use its copies are no longer restarted".to_owned()
            }
            _ => return None,
        })
    }

    /// Whether `holds` is true before, and whether it is after.
    fn both(&self, holds: impl Fn(&ClusterSettings) -> bool) -> (bool, bool) {
        (self.before.as_ref().is_some_and(&holds), holds(&self.after))
    }

    fn ends_restarts(&self) -> bool {
        self.both(|settings| settings.allow_restarts) == (true, false)
    }
}

/// What becomes of a copy whose `owner` stops selecting its cluster.
fn deselected(owner: &CopyOwner) -> &'static str {
    if owner.deletion_policy == DeletionPolicy::Retain {
        "it stops selecting the cluster; its copy is retained, and no longer updated"
    } else if owner.clusters.selected == 1 {
        "it then selects no cluster; its copy stays until it selects another"
    } else {
        "it stops selecting the cluster; its copy is deleted after its removal delay"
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
        let everywhere = ClusterSettings { all_namespaces: true, ..settings(&[], "prod") };
        let cases = [
            (Some(&prod), &prod, selecting(2), None),
            (Some(&prod), &everywhere, selecting(2), None),
            (Some(&everywhere), &prod, selecting(2), None),
            (Some(&everywhere), &settings(&["b"], "prod"), selecting(2), Some("is unbound")),
            (Some(&settings(&[], "prod")), &everywhere, selecting(2), Some("is bound, so")),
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
            let lines = changes.copies(&Key::new("fleet", "east"), &state, &[]);
            assert_eq!(lines.len(), usize::from(expected.is_some()), "{lines:?}");
            assert!(
                lines.iter().zip(expected).all(|(line, text)| line.contains(text)),
                "{lines:?}"
            );
        }
    }

    #[test]
    fn copies_in_other_namespaces_follow_those_and_not_their_owners() {
        let (both, shop) = (settings(&["platform", "shop"], "prod"), settings(&["shop"], "prod"));
        let (none, test) = (settings(&[], "prod"), settings(&["shop"], "test"));
        let all = ClusterSettings { all_namespaces: true, ..shop.clone() };
        // Before, after, whether it has a selector beside the name `shop`, and the line.
        let cases = [
            (&both, &shop, false, None),
            (&shop, &none, false, Some("its copies in shop stay")),
            (&none, &shop, false, Some("gets a copy in shop")),
            (&all, &shop, false, None),
            (
                &all,
                &shop,
                true,
                Some("its copies in the namespaces that its selector matches stay"),
            ),
            (&shop, &all, true, Some("in each namespace that it asks for")),
            (&shop, &test, false, Some("is deleted after")),
        ];
        for (before, after, by_selector, expected) in cases {
            let status = json!({"clusters": {"selected": 2, "current": 2, "copies": 2}});
            let owner = CopyOwner::selecting_prod("platform", &status);
            let recorded = RecordedSecret {
                owner: owner.key.clone(),
                name: "db".to_owned(),
                namespaces: ["shop".to_owned()].into(),
                by_selector,
            };
            let state = DeliveryState { owners: vec![owner], ..Default::default() };
            let changes = ClusterChanges { before: Some(before.clone()), after: after.clone() };
            let lines = changes.copies(&Key::new("fleet", "east"), &state, &[recorded]);
            assert_eq!(lines.len(), usize::from(expected.is_some()), "{lines:?}");
            assert!(
                lines.iter().zip(expected).all(|(line, text)| line.contains(text)),
                "{lines:?}"
            );
        }
    }
}
