//! What the workers of all clusters share.

use lanyard_runtime::Operator;

use super::connector::RemoteClusters;
use super::pacer::Pacer;
use crate::engine::restart::RestartPolicy;

/// Enough for two changes to reach the largest fleet at once.
const JOBS_AT_ONCE: usize = 2048;

/// A list is held in memory whole, and at a start every cluster is listed.
const FIRST_LISTS_AT_ONCE: usize = 32;

pub struct WorkerContext {
    pub operator: Operator,
    pub clusters: RemoteClusters,
    pub restart_policy: RestartPolicy,
    pub jobs: Pacer,
    pub first_lists: Pacer,
}

impl WorkerContext {
    pub fn new(
        operator: &Operator,
        clusters: RemoteClusters,
        restart_policy: RestartPolicy,
    ) -> Self {
        Self {
            operator: operator.clone(),
            clusters,
            restart_policy,
            jobs: Pacer::new(JOBS_AT_ONCE),
            first_lists: Pacer::new(FIRST_LISTS_AT_ONCE),
        }
    }
}
