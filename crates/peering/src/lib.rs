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
pub mod commands;
mod consumer;
pub mod crypto;
mod declaration;
pub mod flags;
pub mod names;
mod objects;
mod own;
mod pass;
mod provider;
mod side;
pub mod status;
mod wait;
mod writes;

use std::sync::Arc;
use std::time::Duration;

use lanyard_runtime::backoff::Backoff;
use lanyard_runtime::metrics::Metrics;
use lanyard_runtime::{Operator, Problem, Task, spawn};

pub use self::amounts::{Amounts, Milli};
use self::consumer::Consumer;
pub use self::declaration::{CONSUMER, PROVIDER};
use self::provider::Provider;

/// How this cluster peers.
#[derive(Clone, Debug)]
pub struct Settings {
    /// Its ID, if not the one that it had before, or the hub's.
    pub cluster_id: Option<String>,
    /// The kind of key to make, if it has none yet.
    pub key_type: crypto::KeyType,
    /// Where consumers reach it, if not where the operator does.
    pub address: Option<String>,
    /// What vouches for that address.
    pub ca: Ca,
    /// The ceiling of a tenant that has none of its own.
    pub ceiling: Amounts,
    /// What a slice gets of what it does not name.
    pub defaults: Amounts,
    /// How long to ask certificates for.
    pub lifetime: Duration,
    /// How often providers are asked for their health.
    pub health_interval: Duration,
}

/// What vouches for a provider's address.
#[derive(Clone, Debug)]
pub enum Ca {
    /// The CA that the operator itself trusts.
    Own,
    /// A public one, so none is handed out.
    Public,
    /// These certificates.
    Pem(Vec<u8>),
}

/// The part of the module that outlives the operator's terms as leader.
#[derive(Clone)]
pub struct Peering {
    settings: Arc<Settings>,
    expiries: pass::Expiries,
}

impl Peering {
    /// Prepares both roles.
    pub fn new(settings: Settings, metrics: &Metrics) -> Self {
        Self { settings: Arc::new(settings), expiries: pass::register_expiries(metrics) }
    }

    /// Runs the roles that the operator's scope names, if any, until the task is dropped.
    pub fn start(&self, operator: &Operator) -> Option<Task> {
        let (consumes, provides) = (operator.scope.runs(&CONSUMER), operator.scope.runs(&PROVIDER));
        let (Self { settings, expiries }, operator) = (self.clone(), operator.clone());
        let run = async move {
            let mut failures = 0;
            let id = loop {
                match introduce(&operator, &settings, consumes).await {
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

/// Sees that the cluster has an ID and, as a consumer, a key.
async fn introduce(
    operator: &Operator,
    settings: &Settings,
    keyed: bool,
) -> Result<String, Problem> {
    if keyed {
        own::keys(operator, settings.key_type).await?;
    }
    own::id(operator, settings.cluster_id.as_deref()).await
}
