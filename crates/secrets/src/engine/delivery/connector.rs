//! How delivery reaches other clusters.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::future::BoxFuture;
use lanyard_access::{Connection, Inventory};
use lanyard_api::condition::{self, Condition, ConditionStatus};
use lanyard_api::multicluster::CONTROL_PLANE_HEALTHY;
use lanyard_runtime::{Blocked, CacheUnavailable, Fault, Key, Kube, Reason, Retry};

use crate::engine::writer::{Restarts, WriteError};

/// Opens the cluster of a profile. The [`Inventory`] does that, except in tests.
pub trait Connector: Send + Sync {
    /// Returns the same client for as long as the profile and its credential stay the same.
    fn open<'a>(
        &'a self,
        cluster: &'a Key,
    ) -> BoxFuture<'a, Result<Arc<dyn ClusterClient>, Blocked>>;
}

pub trait ClusterClient: Send + Sync {
    fn kube(&self) -> &Kube;

    /// Whether the credential may restart workloads.
    fn restarts(&self) -> Restarts;

    /// The namespaces that `cluster add` bound.
    fn bound_namespaces(&self) -> BTreeSet<String>;

    fn terms(&self) -> ClusterTerms<'_>;
}

/// What a cluster's administrator has agreed to.
#[derive(Clone, Copy, Debug, Default)]
pub struct ClusterTerms<'a> {
    /// Whether the credential is meant to be bound cluster-wide.
    pub all_namespaces: bool,
    /// Whether a spec may take over Secrets there.
    pub adoption: bool,
    /// The namespace of Lanyard's own account there.
    pub account_namespace: Option<&'a str>,
}

/// The hub, for copies in other namespaces than their owner's.
pub struct HubClient(pub Kube);

/// The clusters other than the hub.
#[derive(Clone)]
pub struct RemoteClusters {
    pub inventory: Arc<Inventory>,
    pub connector: Arc<dyn Connector>,
}

impl RemoteClusters {
    pub fn new(inventory: Arc<Inventory>) -> Self {
        Self { connector: inventory.clone(), inventory }
    }

    /// The profile's health condition, unless the cluster is healthy.
    pub(super) fn reported_failure(&self, cluster: &Key) -> Option<Condition> {
        let profile = self.inventory.profiles().get(cluster).ok()??;
        let health = condition::find(&profile.status.as_ref()?.conditions, CONTROL_PLANE_HEALTHY)?;
        // Another manager's message may change at every probe.
        (health.status != ConditionStatus::True)
            .then(|| Condition { message: None, ..health.clone() })
    }

    /// Adds the fix that suits `cluster` to a call that failed in `namespace` there.
    pub(super) fn explain(&self, cluster: &Key, namespace: &str, error: WriteError) -> Blocked {
        match error {
            WriteError::Api(error)
            | WriteError::CacheUnavailable(
                CacheUnavailable::Failed(error) | CacheUnavailable::Overdue(error),
            ) => {
                // Only a credential that is bound cluster-wide is told that a namespace is missing.
                let is_missing = matches!(error.fault, Fault::NotFound(_));
                let mut problem = self.inventory.advice(cluster).explain_in(namespace, error);
                if is_missing {
                    problem.reason = Reason::NamespaceNotFound;
                    problem = problem
                        .fix(format!("if namespace {namespace} does not exist there, create it"));
                }
                problem.retry(Retry::Backoff).into()
            }
            other => other.into(),
        }
    }
}

impl Connector for Inventory {
    fn open<'a>(
        &'a self,
        cluster: &'a Key,
    ) -> BoxFuture<'a, Result<Arc<dyn ClusterClient>, Blocked>> {
        Box::pin(async move { Ok(self.connect(cluster).await? as Arc<dyn ClusterClient>) })
    }
}

impl ClusterClient for Connection {
    fn kube(&self) -> &Kube {
        &self.kube
    }

    fn restarts(&self) -> Restarts {
        if self.restarts { Restarts::Enabled } else { Restarts::Disabled }
    }

    fn bound_namespaces(&self) -> BTreeSet<String> {
        self.namespaces.clone()
    }

    fn terms(&self) -> ClusterTerms<'_> {
        ClusterTerms {
            all_namespaces: self.all_namespaces,
            adoption: self.adoption,
            account_namespace: self.account_namespace.as_deref(),
        }
    }
}

impl ClusterClient for HubClient {
    fn kube(&self) -> &Kube {
        &self.0
    }

    fn restarts(&self) -> Restarts {
        Restarts::Enabled
    }

    fn bound_namespaces(&self) -> BTreeSet<String> {
        BTreeSet::new()
    }

    /// On the hub, admission decides who may ask for adoption.
    fn terms(&self) -> ClusterTerms<'_> {
        ClusterTerms { all_namespaces: true, adoption: true, account_namespace: None }
    }
}
