//! What the steps of the consumer's reconciles share.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Secret};
use lanyard_api::liqo::Identity;
use lanyard_runtime::{Cache, Key, Kind, Operator, Problem, Queue, Reason};
use parking_lot::Mutex;

use super::connection::ProviderConnection;
use super::replica::{NamespaceMaps, Renews, Replica, Slices};
use crate::crypto::KeyPair;
use crate::names::{self, PEER};
use crate::reconcile::{NamespaceReporter, Reconciliation};
use crate::settings::Settings;
use crate::step_error::StepError;

/// The consumer's caches and queues, for as long as this replica is the leader.
pub struct Consumer {
    pub(super) operator: Operator,
    pub(super) id: String,
    pub(super) settings: Arc<Settings>,
    pub(super) reporter: NamespaceReporter,
    pub(super) queue: Queue<Key>,
    pub(super) health_checks: Queue<Key>,
    pub(super) secrets: Cache<Secret>,
    pub(super) records: Cache<ConfigMap>,
    pub(super) identities: Cache<Identity>,
    pub(super) slices: Cache<Replica<Slices>>,
    pub(super) renews: Cache<Replica<Renews>>,
    /// Watched only where Liqo's offloading has installed the kind.
    pub(super) maps: OnceLock<Cache<Replica<NamespaceMaps>>>,
    /// By tenant namespace.
    pub(super) providers: Mutex<HashMap<String, KnownProvider>>,
}

/// What each step needs to reconcile one tenant namespace.
pub struct PeerContext<'a> {
    pub(super) run: &'a Reconciliation,
    pub(super) provider: &'a str,
    pub(super) keys: &'a KeyPair,
    /// A digest of the public key.
    pub(super) key_digest: &'a str,
}

/// A provider, as the last reconcile of its tenant namespace left it.
#[derive(Clone)]
pub struct KnownProvider {
    pub id: String,
    pub namespace: Namespace,
    pub connection: Result<Arc<ProviderConnection>, Problem>,
}

impl Consumer {
    /// The Secrets that have a label with this value, and that are for `peer`.
    pub(super) fn secrets_with(
        &self,
        run: &Reconciliation,
        peer: &str,
        (key, value): (&str, &str),
    ) -> Result<Vec<Arc<Secret>>, StepError> {
        let mut secrets = run.list(&self.secrets)?;
        secrets.retain(|secret| names::label(&**secret, key) == Some(value));
        secrets.retain(|secret| is_for(run, &**secret, PEER, peer));
        Ok(secrets)
    }
}

/// Whether an object's `label` names the peer of its namespace. If not, records a problem.
pub fn is_for(run: &Reconciliation, object: &impl Kind, label: &str, peer: &str) -> bool {
    let fits = names::label(object, label) == Some(peer);
    if !fits {
        let message = format!("its namespace is for {peer}, so it needs the label {label}={peer}");
        run.record_problem(object, Problem::new(Reason::InvalidTenant, message));
    }
    fits
}
