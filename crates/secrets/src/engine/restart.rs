//! Restarts the workloads that use a changed Secret, once for each change.
//!
//! 1. The write that changes a Secret's data also marks it with an ID for that change.
//! 2. The patch that restarts a workload also notes that ID on the workload.
//! 3. When every workload has been restarted or skipped, the mark is taken off.
//!
//! Each step is one conditional write, so a crash between them neither loses nor repeats a restart.
//! The ID says nothing about the data. Workloads are listed only when there is a mark.

mod argo;
mod availability;
mod found;
mod policy;
mod progress;
pub mod workload;

use std::collections::BTreeMap;
use std::sync::{Arc, Once};

use k8s_openapi::api::core::v1::ObjectReference;
use lanyard_runtime::{
    Action, ApiError, Fault, Key, Kube, Operator, Problem, Reason, Reporter, Retry, Task,
};

pub use self::availability::{Availability, availability};
use self::found::{FoundWorkload, NamespaceWorkloads};
use self::policy::NamespacePolicy;
pub use self::policy::RestartPolicy;
use super::writer::{PendingRestart, PendingRestarts, SecretWriter};

/// A cluster other than the hub.
pub struct RemoteCluster {
    pub name: String,
    /// Whether anything is delivered to a namespace. A watch may show others too.
    pub serves: Box<dyn Fn(&str) -> bool + Send + Sync>,
}

struct Restarter {
    marks: Arc<PendingRestarts>,
    /// `None` for the hub.
    cluster: Option<RemoteCluster>,
    policy: RestartPolicy,
    reporter: Reporter,
    /// For the warning that Argo Rollouts cannot be listed.
    hidden_rollouts: Once,
}

/// One reconcile of one namespace.
struct NamespaceRestarts<'a> {
    restarter: &'a Restarter,
    kube: &'a Kube,
    namespace: &'a str,
    /// By the Secret's name.
    pending: BTreeMap<String, PendingRestart>,
    policy: NamespacePolicy<'a>,
}

struct FailedStep {
    error: ApiError,
    workload: Option<ObjectReference>,
    /// The Secrets whose marks must stay because of it.
    secrets: Vec<String>,
}

/// Restarts workloads for the Secrets of `writer` until the task is dropped. There is no task if
/// restarts are disabled on that cluster.
pub fn start(
    operator: &Operator,
    policy: RestartPolicy,
    writer: &SecretWriter,
    cluster: Option<RemoteCluster>,
) -> Option<Task> {
    let marks = writer.pending_restarts()?;
    let restarter = Arc::new(Restarter {
        marks: marks.clone(),
        cluster,
        policy,
        reporter: Reporter::new(operator),
        hidden_rollouts: Once::new(),
    });
    let metrics = operator.metrics.reconciles("restart");
    Some(marks.queue().serve(metrics, restarter, Restarter::reconcile))
}

impl Restarter {
    async fn reconcile(self: Arc<Self>, namespace: Key) -> Action {
        let is_served = self.cluster.as_ref().is_none_or(|remote| (remote.serves)(&namespace.name));
        let pending =
            if is_served { self.marks.in_namespace(&namespace.name) } else { Ok(BTreeMap::new()) };
        // The cache requeues the namespace when it is usable again.
        let Ok(pending) = pending else { return Action::AwaitChange };
        let restarts = NamespaceRestarts {
            restarter: &self,
            kube: self.marks.kube(),
            namespace: &namespace.name,
            pending,
            policy: NamespacePolicy::new(self.marks.kube(), &namespace.name, self.policy),
        };
        let failures = restarts.run().await;
        // A write that lost a race is retried, and is not reported.
        let reported = Vec::from_iter(failures.iter().filter(|failure| !failure.error.lost_race()));
        // In reverse, so that each Secret ends up with its first failure.
        let by_secret = reported.iter().rev().flat_map(|failure| {
            failure.secrets.iter().map(|name| (name.clone(), self.explain(failure)))
        });
        let by_secret = by_secret.filter(|(name, _)| restarts.pending.contains_key(name));
        self.marks.set_failures(&namespace.name, by_secret.collect());

        let problem = reported.first().map(|failure| self.explain(failure));
        let workload = reported.first().and_then(|failure| failure.workload.clone());
        let subject = Key::new(&namespace.name, self.cluster()).reference("Restarts");
        if self.reporter.track(&subject, problem.as_ref())
            && self.cluster.is_none()
            && let Some((workload, problem)) = workload.zip(problem)
        {
            self.reporter.warn(workload, &problem.reason.to_string(), &problem).await;
        }
        failures.first().map_or(Action::AwaitChange, |failure| self.explain(failure).retry.into())
    }

    fn explain(&self, failure: &FailedStep) -> Problem {
        let cause = format!(
            "the Secret has changed, and its workloads may still have the old data: {}",
            failure.error
        );
        let problem = Problem::new(Reason::RestartFailed, cause).retry(Retry::Backoff);
        match (&failure.error.fault, &failure.workload, &self.cluster) {
            (Fault::Forbidden(_), None, Some(_)) => {
                problem.fix("bind the ClusterRole lanyard-restarts to that account in the namespace")
            }
            (Fault::Forbidden(_), None, None) => problem.fix("run `lanyard doctor`"),
            (Fault::Forbidden(_) | Fault::Rejected(_), Some(_), _) => problem.fix(
                "allow that patch, or annotate the workload lanyard.dev/auto-restart=false and restart it yourself",
            ),
            _ => problem,
        }
    }

    /// No Secret fails for this, since no Rollout may have opted in.
    fn warn_of_hidden_rollouts(&self, namespace: &str) {
        self.hidden_rollouts.call_once(|| {
            tracing::warn!(
                cluster = self.cluster(),
                namespace,
                "Argo Rollouts are not restarted, because the operator may not list them; run \
                 `lanyard doctor` for the fix"
            );
        });
    }

    fn cluster(&self) -> &str {
        self.cluster.as_ref().map_or("hub", |remote| &remote.name)
    }
}

impl NamespaceRestarts<'_> {
    async fn run(&self) -> Vec<FailedStep> {
        let mut failures = Vec::new();
        // A Secret that forbids restarts has the last word, so no workload need be listed for it.
        if self.pending.values().any(|pending| pending.auto_restart != Some(false)) {
            failures = self.restart_all().await;
        }
        for (name, pending) in &self.pending {
            let secret = Key::new(self.namespace, name);
            if !failures.iter().any(|failure| failure.secrets.contains(name))
                && let Err(error) = self.restarter.marks.unmark(&secret, &pending.change).await
            {
                failures.push(FailedStep { error, workload: None, secrets: vec![name.clone()] });
            }
        }
        failures
    }

    /// A workload that cannot be restarted does not keep the others waiting.
    async fn restart_all(&self) -> Vec<FailedStep> {
        let declared = self.restarter.policy.declared_secret;
        let NamespaceWorkloads { found, errors, unsupported, rollouts_are_hidden } =
            NamespaceWorkloads::list(self.kube, self.namespace, declared).await;
        if rollouts_are_hidden {
            self.restarter.warn_of_hidden_rollouts(self.namespace);
        }
        let mut failures =
            Vec::from_iter(errors.into_iter().map(|error| self.unknown(error, None)));
        for workload in found {
            if let Err(error) = self.restart(&workload).await {
                let FoundWorkload { reference, secrets, .. } = workload;
                failures.push(FailedStep { error, workload: Some(reference), secrets });
            }
        }
        for (rollout, error) in unsupported {
            failures.push(self.unknown(error, Some(rollout)));
        }
        failures
    }

    /// A failure that leaves open which Secrets' workloads were missed.
    fn unknown(&self, error: ApiError, workload: Option<ObjectReference>) -> FailedStep {
        let affected = self.pending.iter().filter(|(_, mark)| mark.auto_restart != Some(false));
        FailedStep { error, workload, secrets: affected.map(|(name, _)| name.clone()).collect() }
    }

    /// Restarts `workload`, if one of its Secrets has a change that it has not been restarted for.
    async fn restart(&self, workload: &FoundWorkload) -> Result<(), ApiError> {
        let done = Vec::from_iter(workload.restarted_for().unwrap_or_default().split(','));
        let used: BTreeMap<_, _> =
            workload.secrets.iter().filter_map(|name| self.pending.get_key_value(name)).collect();
        let created = workload.metadata.creation_timestamp.as_ref();
        let mut is_due = false;
        for pending in used.values() {
            if done.contains(&pending.change.as_str()) || pending.precedes(created) {
                continue;
            }
            is_due |= self.policy.restarts(workload, pending.auto_restart).await?;
        }
        if !is_due {
            return Ok(());
        }
        let changes =
            used.values().map(|pending| pending.change.as_str()).collect::<Vec<_>>().join(",");
        workload.restart(self.kube, &changes).await?;
        let (cluster, kind) = (self.restarter.cluster(), &workload.resource.kind);
        tracing::info!(cluster, %kind, object = %workload.key(), "restarted for a changed Secret");
        Ok(())
    }
}
