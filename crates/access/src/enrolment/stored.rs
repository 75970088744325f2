//! What a credential Secret records beside its token.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Secret;

use kube::ResourceExt;
use kube::api::ObjectMeta;
use lanyard_api::multicluster::Endpoint;
use lanyard_runtime::Key;

use super::{Account, same_address};
use crate::Pin;
use crate::credential::{
    self, CA_KEY, CLUSTER_LABEL, INVENTORY_LABEL, NAMESPACES_ANNOTATION, RESTARTS_ANNOTATION,
    TLS_SERVER_NAME_ANNOTATION,
};

pub(super) const ACCOUNT: &str = "lanyard.dev/account";
const CLUSTER_ID: &str = "lanyard.dev/cluster-id";

/// Enough to revoke a token without its profile, which may be gone or may have been edited.
#[derive(Clone, Debug, PartialEq)]
pub struct Stored {
    /// The ClusterProfile that it serves.
    pub profile: Key,
    /// Whose token it is.
    pub account: Account,
    /// The UID of the cluster's `kube-system`, unless the credential came from Git.
    pub cluster_id: Option<String>,
    /// The pinned server.
    pub endpoint: Endpoint,
    /// The namespaces that `cluster add` bound.
    pub namespaces: BTreeSet<String>,
    /// Whether the operator may restart workloads with the token.
    pub allow_restarts: bool,
}

impl Stored {
    /// The record in `secret`, if `cluster add` wrote or printed one.
    pub fn read(secret: &Secret) -> Option<Self> {
        let (labels, annotations) = (secret.labels(), secret.annotations());
        let pin = Pin::read(annotations).ok()?;
        let namespaces = annotations.get(NAMESPACES_ANNOTATION)?.split(',');
        let ca = secret.data.as_ref().and_then(|data| data.get(CA_KEY));
        Some(Self {
            profile: Key::new(labels.get(INVENTORY_LABEL)?, labels.get(CLUSTER_LABEL)?),
            account: Account::named_in(secret)?,
            cluster_id: annotations.get(CLUSTER_ID).cloned(),
            endpoint: Endpoint {
                server: pin.server,
                proxy_url: pin.proxy_url,
                certificate_authority_data: ca.cloned(),
                tls_server_name: annotations.get(TLS_SERVER_NAME_ANNOTATION).cloned(),
                ..Default::default()
            },
            namespaces: namespaces.map(str::to_owned).collect(),
            allow_restarts: credential::allows_restarts(secret.annotations()),
        })
    }

    /// Whether the token is for the cluster with this ID, or for the one at this address.
    pub fn is_for(&self, cluster_id: Option<&str>, endpoint: &Endpoint) -> bool {
        (cluster_id.is_some() && self.cluster_id.as_deref() == cluster_id)
            || same_address(&self.endpoint, endpoint)
    }

    /// [`Stored::is_for`], or else whether nothing tells the two apart but their addresses. A
    /// cluster that came from Git has no recorded ID, and its administrator may use another address.
    pub fn may_be_for(&self, cluster_id: &str, endpoint: &Endpoint) -> bool {
        let ca = &self.endpoint.certificate_authority_data;
        let same_ca = ca.is_some() && *ca == endpoint.certificate_authority_data;
        self.is_for(Some(cluster_id), endpoint) || (self.cluster_id.is_none() && same_ca)
    }

    /// A Secret with this record and no token yet.
    pub(super) fn to_secret(&self, metadata: ObjectMeta) -> Secret {
        let ca = self.endpoint.certificate_authority_data.clone();
        let data = ca.map(|pem| [(CA_KEY.to_owned(), pem)].into());
        let mut secret = Secret { metadata, data, ..Default::default() };
        let labels =
            [(CLUSTER_LABEL, &self.profile.name), (INVENTORY_LABEL, &self.profile.namespace)];
        secret.labels_mut().extend(labels.map(|(key, value)| (key.to_owned(), value.clone())));

        let facts = [
            (ACCOUNT, Some(self.account.name.clone())),
            (CLUSTER_ID, self.cluster_id.clone()),
            (NAMESPACES_ANNOTATION, Some(Vec::from_iter(self.namespaces.clone()).join(","))),
            (RESTARTS_ANNOTATION, self.allow_restarts.then(|| "true".to_owned())),
            (TLS_SERVER_NAME_ANNOTATION, self.endpoint.tls_server_name.clone()),
        ];
        let facts = facts.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?)));
        secret.annotations_mut().extend(facts.chain(Pin::to(&self.endpoint).annotations()));
        secret
    }
}
