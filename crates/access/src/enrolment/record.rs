//! What a credential Secret records beside its token.

use std::collections::BTreeSet;
use std::time::Duration;

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use lanyard_api::multicluster::Endpoint;
use lanyard_runtime::Key;

use super::account::Account;
use crate::credential::{
    self, ACCOUNT_ANNOTATION, ADOPTION_ANNOTATION, ALL_NAMESPACES_ANNOTATION, CA_KEY,
    CLUSTER_ID_ANNOTATION, CLUSTER_LABEL, INVENTORY_LABEL, NAMESPACES_ANNOTATION,
    RESTARTS_ANNOTATION, TLS_SERVER_NAME_ANNOTATION, cluster_id,
};
use crate::location::Location;
use crate::pin::Pin;
use crate::renewal::{self, LIFETIME_ANNOTATION};

/// Enough to revoke a token without its profile, which may be gone or may have been edited.
#[derive(Clone, Debug, PartialEq)]
pub struct EnrolmentRecord {
    /// The ClusterProfile that it serves.
    pub profile: Key,
    /// Whose token it is.
    pub account: Account,
    /// The UID of the cluster's `kube-system`, unless the credential came from Git.
    pub cluster_id: Option<String>,
    /// The only server that the token may be sent to.
    pub endpoint: Endpoint,
    /// The namespaces that `cluster add` bound.
    pub namespaces: BTreeSet<String>,
    /// Whether it bound the account in all namespaces too.
    pub all_namespaces: bool,
    /// Whether the operator may restart workloads with the token.
    pub allow_restarts: bool,
    /// Whether SyncedSecrets may take over Secrets that exist.
    pub allow_adoption: bool,
    /// The lifetime that tokens are asked for, if they are renewed.
    pub token_lifetime: Option<Duration>,
}

impl EnrolmentRecord {
    /// The record in `secret`, if `cluster add` wrote or printed one.
    pub fn read(secret: &Secret) -> Option<Self> {
        let (labels, annotations) = (secret.labels(), secret.annotations());
        let pin = Pin::read(annotations).ok()?;
        // With all namespaces the list may be empty, and some tools drop an empty annotation.
        annotations.get(NAMESPACES_ANNOTATION).or(annotations.get(ALL_NAMESPACES_ANNOTATION))?;
        let ca = secret.data.as_ref().and_then(|data| data.get(CA_KEY));
        Some(Self {
            profile: Key::new(labels.get(INVENTORY_LABEL)?, labels.get(CLUSTER_LABEL)?),
            account: Account::named_in(secret)?,
            cluster_id: cluster_id(&secret.metadata),
            endpoint: Endpoint {
                server: pin.server,
                proxy_url: pin.proxy_url,
                certificate_authority_data: ca.cloned(),
                tls_server_name: annotations.get(TLS_SERVER_NAME_ANNOTATION).cloned(),
                ..Default::default()
            },
            namespaces: credential::bound_namespaces(annotations),
            token_lifetime: renewal::lifetime(annotations),
            all_namespaces: credential::has_all_namespaces(annotations),
            allow_restarts: credential::allows_restarts(annotations),
            allow_adoption: credential::allows_adoption(annotations),
        })
    }

    /// Where the token's cluster is.
    pub fn location(&self) -> Location {
        Location { cluster_id: self.cluster_id.clone(), endpoint: self.endpoint.clone() }
    }

    /// Whether `other` is a second name for the same cluster, as during a rename in Git.
    pub fn is_twin_of(&self, other: &Self) -> bool {
        self.profile != other.profile && self.location().is_same_cluster(&other.location())
    }

    /// Whether the token is for this cluster, or nothing tells the two apart but their addresses. A
    /// cluster that came from Git has no recorded ID, and its administrator may use another address.
    pub fn may_be_for(&self, cluster_id: Option<&str>, endpoint: &Endpoint) -> bool {
        let ca = &self.endpoint.certificate_authority_data;
        let same_ca = ca.is_some() && *ca == endpoint.certificate_authority_data;
        let lacks_id = self.cluster_id.is_none() || cluster_id.is_none();
        let other =
            Location { cluster_id: cluster_id.map(str::to_owned), endpoint: endpoint.clone() };
        self.location().is_same_cluster(&other) || (lacks_id && same_ca)
    }

    /// Puts this record into `secret`, in place of any earlier one.
    pub(super) fn write(&self, secret: &mut Secret) {
        secret.data.iter_mut().for_each(|data| _ = data.remove(CA_KEY));
        if let Some(pem) = &self.endpoint.certificate_authority_data {
            secret.data.get_or_insert_default().insert(CA_KEY.to_owned(), pem.clone());
        }
        let labels =
            [(CLUSTER_LABEL, &self.profile.name), (INVENTORY_LABEL, &self.profile.namespace)];
        secret.labels_mut().extend(labels.map(|(key, value)| (key.to_owned(), value.clone())));

        let facts = [
            (ACCOUNT_ANNOTATION, Some(self.account.name.clone())),
            (CLUSTER_ID_ANNOTATION, self.cluster_id.clone()),
            (NAMESPACES_ANNOTATION, Some(Vec::from_iter(self.namespaces.clone()).join(","))),
            (ALL_NAMESPACES_ANNOTATION, self.all_namespaces.then(|| "true".to_owned())),
            (RESTARTS_ANNOTATION, self.allow_restarts.then(|| "true".to_owned())),
            (ADOPTION_ANNOTATION, self.allow_adoption.then(|| "true".to_owned())),
            (TLS_SERVER_NAME_ANNOTATION, self.endpoint.tls_server_name.clone()),
            (
                LIFETIME_ANNOTATION,
                self.token_lifetime.map(|lifetime| format!("{}s", lifetime.as_secs())),
            ),
        ];
        let annotations = secret.annotations_mut();
        for (key, value) in facts.into_iter().chain(Pin::to(&self.endpoint).fields()) {
            match value {
                Some(value) => annotations.insert(key.to_owned(), value),
                None => annotations.remove(key),
            };
        }
    }
}
