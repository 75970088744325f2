//! What the workers of all clusters share.

use std::sync::Arc;

use lanyard_runtime::{Blocked, Key, Operator};

use super::connector::RemoteClusters;
use super::job::{CopyKey, is_hub};
use super::pacer::Pacer;
use crate::engine::budget::Budgets;
use crate::engine::interner::Interner;
use crate::engine::owner::SecretOwner;
use crate::engine::restart::RestartPolicy;
use crate::engine::writer::{SecretWriter, WriteError};

/// Enough for two changes to reach the largest fleet at once.
const JOBS_AT_ONCE: usize = 2048;

/// A list is held in memory whole, and at a start every cluster is listed.
const FIRST_LISTS_AT_ONCE: usize = 32;

pub struct WorkerContext {
    pub operator: Operator,
    /// `None` if the operator serves the hub alone.
    pub clusters: Option<RemoteClusters>,
    pub hub_writer: Arc<SecretWriter>,
    pub restart_policy: RestartPolicy,
    pub budgets: Budgets,
    pub first_lists: Pacer,
    /// Every cluster has the same keys for the copies in other namespaces.
    pub copy_keys: Interner<(Key, SecretOwner)>,
    own_jobs: Pacer,
    spread_jobs: Pacer,
}

impl WorkerContext {
    pub fn new(
        operator: &Operator,
        clusters: Option<RemoteClusters>,
        hub_writer: &Arc<SecretWriter>,
        restart_policy: RestartPolicy,
        budgets: &Budgets,
    ) -> Self {
        Self {
            operator: operator.clone(),
            clusters,
            hub_writer: hub_writer.clone(),
            restart_policy,
            budgets: budgets.clone(),
            first_lists: Pacer::new(FIRST_LISTS_AT_ONCE),
            copy_keys: Interner::default(),
            own_jobs: Pacer::new(JOBS_AT_ONCE),
            spread_jobs: Pacer::new(JOBS_AT_ONCE / 2),
        }
    }

    /// One Secret for every namespace is a great many writes, and no team's own Secret waits for them.
    pub fn pacer_for(&self, copy: &CopyKey) -> &Pacer {
        if copy.is_in_own_namespace() { &self.own_jobs } else { &self.spread_jobs }
    }

    /// Adds the fix that suits `cluster` to a call that failed in `namespace` there.
    pub fn explain(&self, cluster: &Key, namespace: &str, error: WriteError) -> Blocked {
        match &self.clusters {
            Some(clusters) if !is_hub(cluster) => clusters.explain(cluster, namespace, error),
            _ => error.into(),
        }
    }
}
