//! From a labelled credential Secret to the profile that it stands for. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::jiff::Timestamp;
use kube::{Resource, ResourceExt};
use lanyard_api::is_own_key;
use lanyard_api::multicluster::{ClusterProfile, ClusterProfileStatus, MANAGER_LABEL};
use lanyard_runtime::names::{DNS_SUBDOMAIN_RULE, claims_ownership, is_dns_subdomain};
use lanyard_runtime::{Key, Problem, Reason};

use crate::credential::{
    self, AUDIENCE_ANNOTATION, CLUSTER_LABEL, INVENTORY_LABEL, KUBECONFIG_KEY,
};
use crate::entry::Entry;
use crate::kubeconfig::StoredContext;
use crate::pin::Pin;
use crate::route::{CredentialKind, Route};
use crate::{endpoint, renewal};

/// On a profile: the labels last taken from its credential, as `key=value` with commas.
const PUBLISHED_LABELS: &str = "lanyard.dev/published-labels";

/// What a credential Secret says about its cluster.
pub struct Publication {
    route: Route,
    labels: BTreeMap<String, String>,
    /// When the stored credential ends.
    pub expires: Option<Timestamp>,
    /// Whether it is a token that the operator renews.
    pub renewable: bool,
}

/// The profile that `secret` is labelled for. With several `inventories` and no label to choose
/// one, its namespace is empty.
pub fn profile_of(secret: &impl Resource, inventories: &BTreeSet<String>) -> Option<Key> {
    let name = secret.labels().get(CLUSTER_LABEL)?;
    let only = inventories.first().filter(|_| inventories.len() == 1);
    Some(Key::new(secret.labels().get(INVENTORY_LABEL).or(only).cloned().unwrap_or_default(), name))
}

/// The labels of a credential or a profile that describe its cluster.
pub fn cluster_labels(object: &impl Resource) -> BTreeMap<String, String> {
    let mut labels = object.labels().clone();
    labels.retain(|key, _| !is_own_key(key) && key != MANAGER_LABEL && !claims_ownership(key));
    labels
}

/// Why no profile can be published from `secret`, if that is so.
pub fn check_credential(secret: &Secret) -> Result<(), Problem> {
    Publication::of(secret).map(drop)
}

impl Publication {
    pub fn of(secret: &Secret) -> Result<Self, Problem> {
        if secret.labels().get(CLUSTER_LABEL).is_some_and(|name| !is_dns_subdomain(name)) {
            let cause = format!("its label {CLUSTER_LABEL} cannot name a profile");
            return Err(Problem::new(Reason::InvalidSpec, cause).fix(DNS_SUBDOMAIN_RULE));
        }
        let (endpoint, kind) = if credential::value(secret, KUBECONFIG_KEY).is_some() {
            let kind = CredentialKind::Kubeconfig {
                namespace: None,
                key: KUBECONFIG_KEY.to_owned(),
                context: None,
            };
            (StoredContext::read(secret, KUBECONFIG_KEY, None)?.endpoint, kind)
        } else if secret.annotations().contains_key(AUDIENCE_ANNOTATION) {
            (Pin::endpoint(secret)?, CredentialKind::HubToken)
        } else {
            (Pin::endpoint(secret)?, CredentialKind::Token)
        };
        let route = Route {
            endpoint: endpoint::publishable(endpoint)?,
            credential: secret.name_any(),
            kind,
        };
        Ok(Self {
            expires: route.inspect(secret).ok().and_then(|credential| credential.expires),
            renewable: route.kind == CredentialKind::Token
                && renewal::is_asked_for(secret.annotations()),
            route,
            labels: cluster_labels(secret),
        })
    }

    /// The profile as it should be. One that Git carries is taken on, unless another instance or
    /// manager has it.
    ///
    /// Only changes to the credential's labels are passed on, so an edit of the profile's stands.
    pub fn profile(
        &self,
        entry: &Entry,
        found: Option<&ClusterProfile>,
    ) -> Result<ClusterProfile, Problem> {
        let mut profile = match found {
            Some(found) => entry.claim(found.clone()).map_err(|error| {
                error.into_problem(|cause| Problem::new(Reason::InvalidProfile, cause))
            })?,
            None => entry.new_profile(),
        };
        let published = profile.annotations().get(PUBLISHED_LABELS).cloned().unwrap_or_default();
        let before: BTreeMap<_, _> =
            published.split(',').filter_map(|pair| pair.split_once('=')).collect();
        let labels = profile.labels_mut();
        labels.retain(|key, _| self.labels.contains_key(key) || !before.contains_key(key.as_str()));
        labels.extend(
            self.labels
                .clone()
                .into_iter()
                .filter(|(key, value)| before.get(key.as_str()) != Some(&value.as_str())),
        );
        let pairs: Vec<_> =
            self.labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
        profile.annotations_mut().insert(PUBLISHED_LABELS.to_owned(), pairs.join(","));
        Ok(profile)
    }

    /// `status` with this credential's access provider.
    pub fn status(&self, status: ClusterProfileStatus) -> ClusterProfileStatus {
        self.route.offered_in(status)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn publication(labels: Value) -> Publication {
        let metadata = json!({"name": "c", "labels": labels, "annotations": {"lanyard.dev/server": "https://a.example"}});
        Publication::of(&serde_json::from_value(json!({"metadata": metadata})).unwrap()).unwrap()
    }

    fn entry(instance: &str) -> Entry {
        Entry { instance: Key::new("system", instance), profile: Key::new("fleet", "east") }
    }

    #[test]
    fn a_change_of_the_credentials_labels_is_passed_on_and_an_edit_stands() {
        let first = publication(
            json!({CLUSTER_LABEL: "east", "env": "test", "zone": "a", "old": "x", "app.kubernetes.io/instance": "git"}),
        );
        let mut profile = first.profile(&entry("a"), None).unwrap();
        assert_eq!(
            json!(profile.labels()),
            json!({"env": "test", "zone": "a", "old": "x", MANAGER_LABEL: "lanyard"})
        );

        profile.labels_mut().extend([("zone".into(), "edited".into()), ("own".into(), "1".into())]);
        assert_eq!(first.profile(&entry("a"), Some(&profile)).unwrap().metadata, profile.metadata);
        let next = publication(json!({"env": "prod", "zone": "a"}))
            .profile(&entry("a"), Some(&profile))
            .unwrap();
        assert_eq!(
            json!(next.labels()),
            json!({"env": "prod", "zone": "edited", "own": "1", MANAGER_LABEL: "lanyard"})
        );
    }

    #[test]
    fn another_instances_or_managers_profile_is_left_alone() {
        let publication = publication(json!({}));
        let mut profile = publication.profile(&entry("a"), None).unwrap();
        assert!(publication.profile(&entry("b"), Some(&profile)).is_err());
        profile.metadata.annotations = None;
        assert!(
            publication.profile(&entry("b"), Some(&profile)).is_ok(),
            "one from Git has no owner yet"
        );
        profile.spec.cluster_manager.name = "other".into();
        assert!(publication.profile(&entry("b"), Some(&profile)).is_err());
    }
}
