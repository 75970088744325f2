//! What one run of `cluster add` asks to change. Whatever it does not name stays.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use lanyard_api::multicluster::Endpoint;

use super::{Enrolment, Refusal, Stored};
use crate::location::same_address;

/// The flags of `cluster add`.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// Where the operator reaches the cluster.
    pub server: Server,
    /// Namespaces to bind.
    pub namespaces: BTreeSet<String>,
    /// Namespaces to unbind.
    pub remove_namespaces: BTreeSet<String>,
    /// Labels to set.
    pub labels: BTreeMap<String, String>,
    /// The keys of labels to remove.
    pub remove_labels: BTreeSet<String>,
    /// Whether the account may restart workloads.
    pub allow_restarts: Option<bool>,
    /// The lifetime to ask tokens for.
    pub token_lifetime: Option<Duration>,
}

/// Which address the operator is to use.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Server {
    /// The stored one, or for a new cluster the kubeconfig's.
    #[default]
    Keep,
    /// The kubeconfig's.
    FromKubeconfig,
    /// This one.
    Given(String),
}

impl Request {
    /// The cluster as it will be.
    ///
    /// `found` is the cluster as the administrator's kubeconfig shows it, with the labels that it
    /// has and the defaults for all else. `stored` is the hub's record of it.
    pub fn apply(&self, found: Enrolment, stored: Option<&Stored>) -> Result<Enrolment, Refusal> {
        let endpoint = match (&self.server, stored) {
            (Server::Given(server), _) => Endpoint { server: server.clone(), ..found.endpoint },
            // This administrator comes another way than the operator, so the CA and the proxy in
            // the kubeconfig may not be the operator's either.
            (Server::Keep, Some(stored)) if !same_address(&stored.endpoint, &found.endpoint) => {
                if !stored.may_be_for(found.cluster_id.as_deref(), &found.endpoint) {
                    return Err(Refusal(format!(
                        "{} is another cluster, at {}; pass its kubeconfig or choose another name. If it \
                         was rebuilt, pass --server too",
                        stored.profile, stored.endpoint.server
                    )));
                }
                stored.endpoint.clone()
            }
            _ => found.endpoint,
        };
        let mut labels = found.labels;
        self.relabel(&mut labels);
        // `--print` does not call the cluster.
        let known_id =
            stored.filter(|it| it.may_be_for(None, &endpoint)).and_then(|it| it.cluster_id.clone());
        Ok(Enrolment {
            endpoint,
            labels,
            namespaces: self.rebind(stored.iter().flat_map(|it| it.namespaces.clone())),
            cluster_id: found.cluster_id.or(known_id),
            allow_restarts: (self.allow_restarts.or(stored.map(|it| it.allow_restarts)))
                .unwrap_or(found.allow_restarts),
            token_lifetime: (self.token_lifetime.or(stored.and_then(|it| it.token_lifetime)))
                .unwrap_or(found.token_lifetime),
            ..found
        })
    }

    /// Sets and removes the labels that are named.
    pub fn relabel(&self, labels: &mut BTreeMap<String, String>) {
        labels.retain(|key, _| !self.remove_labels.contains(key));
        labels.extend(self.labels.clone());
    }

    /// The namespaces that are bound afterwards, if `bound` are now.
    pub fn rebind(&self, bound: impl IntoIterator<Item = String>) -> BTreeSet<String> {
        let all = bound.into_iter().chain(self.namespaces.clone());
        all.filter(|it| !self.remove_namespaces.contains(it)).collect()
    }
}
