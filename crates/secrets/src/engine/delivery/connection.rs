//! Keeps the connection to one cluster, and the watches that suit its credential.
//!
//! While the cluster is away it has no watches, and its jobs make no requests. Only this keeps asking,
//! so a dead cluster costs the same however many namespaces it has.

use std::sync::Arc;
use std::time::Duration;

use lanyard_api::condition::Condition;
use lanyard_runtime::backoff::{Backoff, jitter};
use lanyard_runtime::{Blocked, Fault, Problem, Reason};
use parking_lot::Mutex;
use tokio::time::{Instant, timeout};

use super::binding::{self, Binding};
use super::connector::{ClusterClient, RemoteClusters};
use super::watches::{ClusterWatches, WatchedCluster};

/// How often a cluster with RoleBindings is asked whether it has been bound cluster-wide since.
pub const REVIEW_INTERVAL: Duration = Duration::from_mins(5);

/// The first such wait after a cluster-wide binding has gone. An API server that is starting can
/// refuse everything for a moment.
const SECOND_REVIEW: Duration = Duration::from_secs(30);

pub struct ClusterConnection {
    pub cluster: WatchedCluster,
    /// `Waiting` while it is being made.
    watches: Mutex<Result<Arc<ClusterWatches>, Blocked>>,
}

/// What the task that keeps a connection remembers.
struct Keeper<'a> {
    connection: &'a ClusterConnection,
    clusters: &'a RemoteClusters,
    /// The failure that the profile reported when the watches began.
    failure: Option<Condition>,
    last_review: Instant,
    /// While each namespace has its own watch.
    review_after: Duration,
    was_cluster_wide: bool,
}

impl ClusterConnection {
    pub fn new(cluster: WatchedCluster) -> Self {
        let watches = match &cluster.context.clusters {
            _ if cluster.is_hub() => Ok(Arc::new(ClusterWatches::of_hub(&cluster))),
            Some(_) => Err(Blocked::Waiting),
            None => Err(Problem::new(Reason::InvalidSpec, "other clusters need the access module")
                .fix("add it to the operator's --modules")
                .into()),
        };
        Self { cluster, watches: Mutex::new(watches) }
    }

    /// All jobs are requeued when this has new watches or a new problem.
    pub fn watches(&self) -> Result<Arc<ClusterWatches>, Blocked> {
        self.watches.lock().clone()
    }

    /// Runs until the future is dropped. The hub's connection needs no keeping.
    pub async fn keep(&self) {
        let clusters = self.cluster.context.clusters.as_ref().filter(|_| !self.cluster.is_hub());
        let Some(clusters) = clusters else { return };
        let mut keeper = Keeper {
            connection: self,
            clusters,
            failure: None,
            last_review: Instant::now(),
            review_after: REVIEW_INTERVAL,
            was_cluster_wide: false,
        };
        let mut failures = 0_u32;
        loop {
            // Boxed, since a cluster at rest should not hold the memory of a request.
            let wait = match Box::pin(keeper.step()).await {
                Ok(wait) => {
                    failures = 0;
                    wait
                }
                Err(blocked) => {
                    // While the hub cannot be read, the watches stay as they are.
                    if let Blocked::By(problem) = blocked {
                        self.fail(problem);
                    }
                    failures = failures.saturating_add(1);
                    Backoff::API.after(failures)
                }
            };
            if !wait.is_zero() {
                _ = timeout(wait, self.cluster.changed.notified()).await;
            }
        }
    }

    fn fail(&self, problem: Problem) {
        let WatchedCluster { key, assignments, .. } = &self.cluster;
        if problem.reason == Reason::ClusterUnreachable {
            assignments.outages.lock().went_down(Instant::now());
        }
        let blocked = Blocked::By(problem.clone());
        let before = std::mem::replace(&mut *self.watches.lock(), Err(blocked.clone()));
        if before.err() != Some(blocked) {
            tracing::warn!(cluster = %key, cause = %problem, "cannot deliver to a cluster, and will retry");
            assignments.requeue_in(None);
            self.cluster.spreads.requeue_in(None);
        }
    }

    /// Replaces the watches, and waits until they have listed or failed.
    async fn open(&self, client: Arc<dyn ClusterClient>, binding: Binding) {
        let WatchedCluster { context, key, assignments, spreads, changed } = &self.cluster;
        let open = || async {
            tracing::debug!(cluster = %key, ?binding, "watching a cluster");
            assignments.outages.lock().came_up(Instant::now());
            let watches = Arc::new(ClusterWatches::new(&self.cluster, client, binding));
            *self.watches.lock() = Ok(watches.clone());
            assignments.namespaces().iter().for_each(|namespace| drop(watches.writer(namespace)));
            spreads.requeue_in(None);
            let listed = async {
                while watches.is_starting() {
                    changed.notified().await;
                }
            };
            // A namespace that hangs must not keep this task from its other work.
            _ = timeout(Duration::from_secs(1), listed).await;
        };
        context.first_lists.run(open).await;
    }
}

impl Keeper<'_> {
    /// Does what is due, and says how long nothing else is unless something changes.
    async fn step(&mut self) -> Result<Duration, Blocked> {
        let key = &self.connection.cluster.key;
        let client = self.clusters.connector.open(key).await?;
        let open = self.watches_for(&client);
        if let Some(open) = &open {
            if open.has_lost_binding() {
                self.open(client, Binding::Namespaces).await;
                return Ok(Duration::ZERO);
            }
            self.was_cluster_wide = open.binding == Binding::ClusterWide
                && (self.was_cluster_wide || !(open.is_starting() || open.fails_with(|_| true)));
            let wait = self.review_interval(open).saturating_sub(self.last_review.elapsed());
            if !wait.is_zero() {
                return Ok(wait);
            }
        }
        let reviewed = binding::review(client.kube()).await;
        self.last_review = Instant::now();
        self.review_after = jitter(REVIEW_INTERVAL);
        match (reviewed, open) {
            (Ok(binding), Some(open)) if binding == open.binding => {}
            (Ok(binding), _) => self.open(client, binding).await,
            (Err(error), _) if error.fault == Fault::NotLeader => return Err(Blocked::Waiting),
            // One throttled request is no reason to end watches that work.
            (Err(error), Some(open))
                if matches!(error.fault, Fault::Unreachable(_))
                    && !open.fails_with(binding::is_cut_off) => {}
            (Err(error), _) => {
                return Err(self.clusters.inventory.advice(key).explain(error).into());
            }
        }
        Ok(Duration::ZERO)
    }

    /// The open watches, unless they have to be replaced. Those are ended.
    fn watches_for(&self, client: &Arc<dyn ClusterClient>) -> Option<Arc<ClusterWatches>> {
        let (open, failure) = (self.connection.watches().ok()?, self.reported_failure());
        // An open watch outlives a revoked token and a silent server. Only a new watch finds out.
        if Arc::ptr_eq(&open.client, client) && (failure.is_none() || failure == self.failure) {
            return Some(open);
        }
        *self.connection.watches.lock() = Err(Blocked::Waiting);
        None
    }

    /// When a watch fails, a review tells a cluster that is away from a namespace that hangs.
    fn review_interval(&self, open: &ClusterWatches) -> Duration {
        match open.binding {
            _ if open.fails_with(binding::is_cut_off) => Backoff::API.most,
            Binding::Namespaces => self.review_after,
            Binding::ClusterWide => Duration::MAX,
        }
    }

    async fn open(&mut self, client: Arc<dyn ClusterClient>, binding: Binding) {
        if binding == Binding::Namespaces && std::mem::take(&mut self.was_cluster_wide) {
            (self.last_review, self.review_after) = (Instant::now(), SECOND_REVIEW);
        }
        self.failure = self.reported_failure();
        self.connection.open(client, binding).await;
    }

    fn reported_failure(&self) -> Option<Condition> {
        self.clusters.reported_failure(&self.connection.cluster.key)
    }
}
