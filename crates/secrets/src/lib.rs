//! From a team's vault to its namespace, on every cluster it is granted.
//!
//! ```text
//! SecretSource -> sources -> synced -> secret::Shelf        (the hub)
//!                              \-----> delivery -> Shelf    (each other cluster)
//! ```
//!
//! A pass never waits for a vault or for another cluster. Each source is polled, and each cluster
//! served, by a task of its own that wakes the pass when it has news, so one that hangs holds up
//! nobody else.

mod data;
mod declaration;
mod delivery;
mod secret;
mod sources;
mod synced;

use std::sync::Arc;

pub use declaration::DECLARATION;
use lanyard_access::Inventory;
use lanyard_net::{Guard, Transports};
use lanyard_runtime::metrics::Metrics;
use lanyard_runtime::{Operator, Task};

use crate::delivery::Strays;
use crate::secret::Shelf;
use crate::sources::{Network, Sources};

/// The secrets module. It outlives the operator's terms as leader.
pub struct Secrets {
    network: Arc<Network>,
    strays: Strays,
}

impl Secrets {
    /// The module, calling only addresses that `guard` admits.
    pub fn new(guard: Guard, metrics: &Metrics) -> Self {
        let network = Arc::new(Network::new(guard, Transports::default(), metrics));
        Self { network, strays: Strays::new(metrics) }
    }

    /// Runs the module until the tasks are dropped. Without `inventory` it serves the hub alone.
    pub fn start(&self, operator: &Operator, inventory: Option<Arc<Inventory>>) -> Vec<Task> {
        let (sources, polling) = Sources::start(operator, self.network.clone());
        let shelf = Arc::new(Shelf::start(operator, operator.watch(operator.scope.watch.clone())));
        let mut tasks = synced::start(operator, &sources, &shelf, inventory, &self.strays);
        tasks.push(polling);
        tasks
    }
}
