//! Restarts the workloads that use a changed Secret, once for each change.
//!
//! 1. The write that changes a Secret's data also marks it with an ID for that change.
//! 2. The patch that restarts a workload also notes that ID on the workload.
//! 3. When every workload has been restarted or skipped, the mark is taken off.
//!
//! Each step is one conditional write, so a crash between them neither loses nor repeats a restart.
//! The ID says nothing about the data. Workloads are listed only when there is a mark.

pub mod workload;

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::api::core::v1::{Namespace, ObjectReference};
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use lanyard_access::restart_policy::RESTARTED_FOR;
use lanyard_api::onepassword::LAST_RESTARTED;
use lanyard_runtime::{
    Action, ApiError, Fault, Key, Kube, Operator, Problem, Reason, Reporter, Retry, Task,
};
use serde_json::json;
use tokio::sync::OnceCell;

use self::workload::{DaemonSet, DeclaredSecret, Deployment, StatefulSet, Workload};
use super::auto_restart;
use super::writer::{PendingRestart, PendingRestarts, SecretWriter};

/// Which workloads restart, beyond what their own specs and annotations say.
#[derive(Clone, Copy)]
pub struct RestartPolicy {
    /// Whether a Deployment restarts if no annotation says.
    pub by_default: bool,
    pub declared_secret: DeclaredSecret,
}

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
}

/// One reconcile of one namespace.
struct NamespaceRestarts<'a> {
    restarter: &'a Restarter,
    kube: &'a Kube,
    namespace: &'a str,
    /// By the Secret's name.
    pending: BTreeMap<String, PendingRestart>,
    namespace_default: OnceCell<bool>,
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
            namespace_default: OnceCell::new(),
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

    fn cluster(&self) -> &str {
        self.cluster.as_ref().map_or("hub", |remote| &remote.name)
    }
}

impl NamespaceRestarts<'_> {
    async fn run(&self) -> Vec<FailedStep> {
        let mut failures = Vec::new();
        // A Secret that forbids restarts has the last word, so no workload need be listed for it.
        if self.pending.values().any(|pending| pending.auto_restart != Some(false)) {
            let kinds = tokio::join!(
                self.restart_all::<Deployment>(),
                self.restart_all::<StatefulSet>(),
                self.restart_all::<DaemonSet>()
            );
            failures.extend([kinds.0, kinds.1, kinds.2].into_iter().flatten());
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
    async fn restart_all<W: Workload>(&self) -> Vec<FailedStep> {
        let workloads = match self.kube.list::<W>(Some(self.namespace), "").await {
            Ok(workloads) => workloads,
            Err(error) => {
                let secrets = self.pending.keys().cloned().collect();
                return vec![FailedStep { error, workload: None, secrets }];
            }
        };
        let mut failures = Vec::new();
        for workload in workloads {
            let secrets = workload.secrets(self.restarter.policy.declared_secret);
            if let Err(error) = self.restart(&workload, &secrets).await {
                let workload = Some(workload.object_ref(&()));
                failures.push(FailedStep { error, workload, secrets });
            }
        }
        failures
    }

    /// Restarts `workload`, if one of its `secrets` has a change that it has not been restarted for.
    async fn restart<W: Workload>(&self, workload: &W, secrets: &[String]) -> Result<(), ApiError> {
        let done = workload.annotations().get(RESTARTED_FOR);
        let done = Vec::from_iter(done.into_iter().flat_map(|changes| changes.split(',')));
        let used: BTreeMap<_, _> =
            secrets.iter().filter_map(|name| self.pending.get_key_value(name)).collect();
        let created = workload.meta().creation_timestamp.as_ref();
        let setting = auto_restart::setting(workload.annotations());
        let mut is_due = false;
        for pending in used.values() {
            if done.contains(&pending.change.as_str()) || pending.precedes(created) {
                continue;
            }
            is_due |= match auto_restart::decide(pending.auto_restart, setting, W::RESTART_RULE) {
                Some(answer) => answer,
                None => self.namespace_default().await?,
            };
        }
        if !is_due || workload.meta().deletion_timestamp.is_some() {
            return Ok(());
        }
        let changes =
            used.values().map(|pending| pending.change.as_str()).collect::<Vec<_>>().join(",");
        let patch = json!({
            "metadata": {"annotations": {RESTARTED_FOR: changes}},
            "spec": {"template": {"metadata": {"annotations": {LAST_RESTARTED: Timestamp::now().to_string()}}}},
        });
        self.kube.merge(workload, patch).await?;
        let (cluster, kind) = (self.restarter.cluster(), W::kind(&()));
        tracing::info!(cluster, %kind, object = %Key::of(workload), "restarted for a changed Secret");
        Ok(())
    }

    async fn namespace_default(&self) -> Result<bool, ApiError> {
        let read = || async {
            let found = self.kube.get::<Namespace>(&Key::cluster_scoped(self.namespace)).await?;
            let setting =
                found.and_then(|namespace| auto_restart::setting(namespace.annotations()));
            Ok(setting.unwrap_or(self.restarter.policy.by_default))
        };
        self.namespace_default.get_or_try_init(read).await.copied()
    }
}
