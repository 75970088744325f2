//! What all kinds share during one term as leader.

use std::sync::Arc;
use std::time::Duration;

use lanyard_access::Inventory;
use lanyard_authority::Grants;
use lanyard_runtime::{Operator, Task};

use super::budget::Budgets;
use super::delivery::{ClusterWorkers, Dispatcher, Records, RemoteClusters, Strays, WorkerContext};
use super::issued::{Issuance, IssuedCredentials};
use super::owner::OwnerQueues;
use super::restart::{self, RestartPolicy};
use super::sources::Sources;
use super::template::Renderer;
use super::writer::{InstanceId, Restarts, SecretWriter};

pub struct Engine {
    pub operator: Operator,
    pub(super) queues: OwnerQueues,
    pub(super) budgets: Budgets,
    pub(super) grants: Arc<Grants>,
    pub(super) sources: Arc<Sources>,
    pub(super) issued: Arc<IssuedCredentials>,
    pub(super) renderer: Renderer,
    pub(super) hub_writer: Arc<SecretWriter>,
    pub(super) inventory: Option<Arc<Inventory>>,
    pub(super) dispatcher: Arc<Dispatcher>,
}

pub struct EngineOptions<'a> {
    pub sources: Arc<Sources>,
    pub issuance: Issuance,
    /// Without these, the engine serves the hub alone.
    pub clusters: Option<RemoteClusters>,
    pub strays: &'a Strays,
    pub restart_policy: RestartPolicy,
    /// For a request that sets none.
    pub removal_delay: Duration,
}

impl Engine {
    /// Runs until the engine and the tasks are dropped.
    pub fn start(operator: &Operator, options: EngineOptions) -> (Arc<Self>, Vec<Task>) {
        let EngineOptions { sources, issuance, clusters, strays, restart_policy, removal_delay } =
            options;
        let queues = OwnerQueues::default();
        let watch = operator.watch(operator.scope.watch.clone());
        let hub_writer = SecretWriter::start(InstanceId::of(operator), watch, Restarts::Enabled);
        let hub_writer = Arc::new(hub_writer);
        let mut tasks = Vec::from_iter(restart::start(operator, restart_policy, &hub_writer, None));

        let inventory = clusters.as_ref().map(|clusters| clusters.inventory.clone());
        let records = Arc::new(Records::start(operator, &queues, inventory.as_deref()));
        let budgets = sources.budgets().clone();
        let context = WorkerContext::new(operator, clusters, &hub_writer, restart_policy, &budgets);
        let workers = ClusterWorkers::start(context, &queues);
        tasks.extend(strays.start(workers.clone(), records.clone()));
        let grants = Arc::new(Grants::start_for_delivery(operator));
        let (issued, listing) =
            IssuedCredentials::start(operator, issuance, (&grants, &sources), &queues);
        tasks.push(listing);
        let engine = Self {
            operator: operator.clone(),
            budgets,
            grants,
            sources,
            issued,
            renderer: Renderer::new(&queues),
            hub_writer,
            inventory,
            dispatcher: Arc::new(Dispatcher::new(operator, records, workers, removal_delay)),
            queues,
        };
        (Arc::new(engine), tasks)
    }
}
