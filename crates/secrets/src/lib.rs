//! Syncs secrets from a team's store to its namespace, on every cluster that the team is granted.
//!
//! ```text
//! kinds/     SyncedSecret, OnePasswordItem, annotated Deployments
//!                | SecretRequest                          ^ SyncOutcome
//!                v                                        |
//! engine/    sources -> compose, template -+-> writer on the hub ----------------+-> restart
//!                                          +-> delivery -> writer on a cluster --+
//! ```
//!
//! A reconcile never waits for a store, a template or another cluster. Each of those has a task of
//! its own that requeues the owner when it has a result, so one that hangs holds up nobody else.

mod admission;
mod cluster_admin;
mod cluster_grants;
pub mod commands;
mod data;
mod declaration;
mod engine;
pub mod flags;
pub mod inspect;
mod kinds;
mod remote_permissions;
mod settings;
pub mod statuses;

use std::sync::Arc;
use std::time::Duration;

pub use cluster_admin::ClusterAdmin;
pub use declaration::MODULE;
pub use engine::template::{RENDER_COMMAND, render_in_child};
use lanyard_access::Inventory;
use lanyard_authority::Delegates;
use lanyard_runtime::metrics::Metrics;
use lanyard_runtime::{Operator, Problem, Task};
pub use settings::{Settings, parse_removal_delay};

use crate::engine::delivery::{RemoteClusters, Strays};
use crate::engine::granted_clusters::start_granted_clusters;
use crate::engine::issued::Issuance;
use crate::engine::restart::RestartPolicy;
use crate::engine::sources::{PollerFactory, Sources};
use crate::engine::writer::InstanceId;
use crate::engine::{Engine, EngineOptions};
use crate::kinds::onepassword::{self, OnePassword};
use crate::kinds::synced;

/// The label selector for the Secrets of the instance `name` on the hub `hub_id`.
pub fn owned_selector(hub_id: &str, name: &str) -> String {
    InstanceId::new(hub_id, name).selector()
}

/// The secrets module. It outlives the operator's terms as leader.
pub struct Secrets {
    pollers: Arc<PollerFactory>,
    issuance: Issuance,
    strays: Strays,
    restart_policy: RestartPolicy,
    removal_delay: Duration,
    onepassword: OnePassword,
}

impl Secrets {
    /// Fails if the default token's settings cannot be used.
    pub fn new(settings: Settings, metrics: &Metrics) -> Result<Self, Problem> {
        let (settings, onepassword) = settings.split();
        let pollers = Arc::new(PollerFactory::new(&settings, metrics));
        Ok(Self {
            onepassword: OnePassword::new(onepassword, &pollers)?,
            issuance: Issuance::new(&pollers, metrics),
            pollers,
            strays: Strays::new(metrics),
            restart_policy: RestartPolicy {
                by_default: settings.auto_restart,
                declared_secret: onepassword::declared_secret,
            },
            removal_delay: settings.removal_delay,
        })
    }

    /// Runs the module until the tasks are dropped. Without `inventory` it serves the hub alone.
    pub fn start(&self, operator: &Operator, inventory: Option<Arc<Inventory>>) -> Vec<Task> {
        let delegates = Arc::new(Delegates::new(operator));
        let (sources, polling) = Sources::start(operator, self.pollers.clone(), delegates);
        let options = EngineOptions {
            sources,
            issuance: self.issuance.clone(),
            clusters: inventory.map(RemoteClusters::new),
            strays: &self.strays,
            restart_policy: self.restart_policy,
            removal_delay: self.removal_delay,
        };
        let (engine, mut tasks) = Engine::start(operator, options);
        tasks.extend([polling, self.pollers.budgets.start(), synced::start(&engine)]);
        tasks.extend(start_granted_clusters(&engine));
        tasks.extend(self.onepassword.start(&engine));
        tasks
    }

    /// Stops polling, and takes a few seconds at most to revoke the tokens that logins gave.
    pub async fn shut_down(&self) {
        self.pollers.shut_down().await;
    }
}
