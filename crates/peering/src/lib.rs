//! Two clusters agree on identity and quota, by handshake or from Git.
//!
//! This is Liqo's authentication API and its replication. Only the consumer opens connections.
//!
//! ```text
//! consumer                                 provider
//! Identity -> kubeconfig Secret            Tenant -> certificate, RoleBinding
//! ResourceSlice ------- spec ------------> ResourceSlice -> namespace, quota, RoleBinding
//!   Identity <--------- status -----------    certificate
//! ```

mod amounts;
mod cluster_identity;
pub mod commands;
mod consumer;
pub mod crypto;
mod declaration;
pub mod flags;
pub mod inspect;
pub mod names;
mod objects;
mod provider;
mod reconcile;
mod settings;
mod side;
pub mod status;
mod step_error;
mod wait;
mod writes;

use std::sync::Arc;

use lanyard_runtime::backoff::Backoff;
use lanyard_runtime::metrics::Metrics;
use lanyard_runtime::{Operator, Problem, Task, spawn};

pub use self::amounts::{Amounts, Milli};
use self::consumer::Consumer;
use self::crypto::KeyType;
pub use self::declaration::{CONSUMER, PROVIDER};
use self::provider::Provider;
pub use self::settings::{Ca, Settings};

/// The part of the module that outlives the operator's terms as leader.
#[derive(Clone)]
pub struct Peering {
    settings: Arc<Settings>,
    expiries: reconcile::Expiries,
}

impl Peering {
    /// Prepares both roles.
    pub fn new(settings: Settings, metrics: &Metrics) -> Self {
        Self { settings: Arc::new(settings), expiries: reconcile::register_expiries(metrics) }
    }

    /// Runs the roles that the operator's scope names, if any, until the task is dropped.
    pub fn start(&self, operator: &Operator) -> Option<Task> {
        let (consumes, provides) = (operator.scope.runs(&CONSUMER), operator.scope.runs(&PROVIDER));
        let (Self { settings, expiries }, operator) = (self.clone(), operator.clone());
        let run = async move {
            let key_type = consumes.then_some(settings.key_type);
            let mut failures = 0;
            let id = loop {
                match publish_cluster_id(&operator, &settings, key_type).await {
                    Ok(id) => break id,
                    Err(problem) => tracing::warn!(%problem, "cannot start peering; trying again"),
                }
                failures += 1;
                tokio::time::sleep(Backoff::API.after(failures)).await;
            };
            tracing::info!(cluster_id = id, consumes, provides, "peering");
            let _roles = [
                consumes.then(|| Consumer::start(&operator, &id, settings.clone(), &expiries)),
                provides.then(|| Provider::start(&operator, &id, settings.clone(), &expiries)),
            ];
            std::future::pending().await
        };
        (consumes || provides).then(|| spawn(run))
    }
}

/// Publishes the cluster's ID, and returns it. With a `key_type`, first makes a key if there is none.
async fn publish_cluster_id(
    operator: &Operator,
    settings: &Settings,
    key_type: Option<KeyType>,
) -> Result<String, Problem> {
    if let Some(key_type) = key_type {
        cluster_identity::keys(operator, key_type).await?;
    }
    cluster_identity::id(operator, settings.cluster_id.as_deref()).await
}
