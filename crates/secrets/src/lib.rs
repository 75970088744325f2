//! From a team's vault to its namespace, on every cluster it is granted.
//!
//! ```text
//!             /-> onepassword ---------\
//! sources ---<                          >-> Shelf on the hub ---------\
//!             \-> synced (template) ---/                               >-> restart
//!                    \-> delivery --------> Shelf on another cluster -/
//! ```
//!
//! A pass never waits for a vault, a template or another cluster. Each of those is served by a task
//! of its own that wakes the pass when it has news, so one that hangs holds up nobody else.

mod cluster_admin;
mod data;
mod declaration;
mod engine;
pub mod flags;
pub mod inspect;
mod kinds;
mod settings;
mod sources;
pub mod statuses;

use std::sync::Arc;

pub use cluster_admin::ClusterAdmin;
pub use declaration::MODULE;
pub use engine::delivery::purge::{Purge, PurgeError, Purged, StraySearch};
pub use engine::template::{RENDER_COMMAND, render_in_child};
pub use engine::writer::RESTART_PENDING;
pub use kinds::onepassword::onepassword_source;
pub use kinds::synced::{check_inventory, choose_clusters};
use lanyard_access::Inventory;
use lanyard_runtime::metrics::Metrics;
use lanyard_runtime::{Operator, Problem, Task};
pub use settings::{DefaultToken, Settings, TokenSource, parse_removal_delay, parse_switch};

use crate::engine::delivery::Strays;
use crate::engine::writer::Shelf;
use crate::engine::{restart, writer};
use crate::kinds::{onepassword, synced};
use crate::sources::{Network, Sources};

/// The label selector for the Secrets of the instance `name` on the hub `hub_id`.
pub fn owned_selector(hub_id: &str, name: &str) -> String {
    writer::Instance::new(hub_id, name).selector()
}

/// The secrets module. It outlives the operator's terms as leader.
pub struct Secrets {
    settings: Arc<Settings>,
    network: Arc<Network>,
    strays: Strays,
}

/// What the controllers of one term share.
#[derive(Clone)]
struct Engine {
    operator: Operator,
    settings: Arc<Settings>,
    sources: Arc<Sources>,
    /// Our Secrets on the hub.
    shelf: Arc<Shelf>,
}

impl Secrets {
    /// The module. This fails if the default token's settings cannot be used.
    pub fn new(settings: Settings, metrics: &Metrics) -> Result<Self, Problem> {
        let network = Arc::new(Network::new(&settings, metrics)?);
        Ok(Self { settings: Arc::new(settings), network, strays: Strays::new(metrics) })
    }

    /// Runs the module until the tasks are dropped. Without `inventory` it serves the hub alone.
    pub fn start(&self, operator: &Operator, inventory: Option<Arc<Inventory>>) -> Vec<Task> {
        let (sources, polling) =
            Sources::start(operator, self.settings.clone(), self.network.clone());
        let shelf =
            Arc::new(Shelf::start(operator, operator.watch(operator.scope.watch.clone()), true));
        let engine =
            Engine { operator: operator.clone(), settings: self.settings.clone(), sources, shelf };
        let mut tasks =
            vec![polling, restart::start(operator, &self.settings, &engine.shelf, None)];
        tasks.extend(synced::start(&engine, inventory, &self.strays));
        tasks.extend(onepassword::start(&engine));
        tasks
    }
}
