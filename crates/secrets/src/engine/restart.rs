//! Restarts the workloads that use a changed Secret, once for each change.
//!
//! 1. The write that changes a Secret's data also marks it with an ID for that change.
//! 2. The patch that restarts a workload also notes that ID on the workload.
//! 3. When every workload has been seen to, the mark is taken off.
//!
//! Each step is one conditional write, so a crash between them neither loses nor repeats a restart.
//! The ID says nothing about the data. Workloads are listed only when there is a mark.

pub mod policy;
pub mod workload;

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::api::core::v1::{Namespace, ObjectReference};
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use lanyard_access::restart_policy::RESTARTED_FOR;
use lanyard_api::onepassword::LAST_RESTARTED;
use lanyard_runtime::{Action, ApiError, Fault, Key, Operator, Problem, Reason, Reporter, Task};
use serde_json::json;
use tokio::sync::OnceCell;

use crate::Settings;
use crate::engine::restart::workload::{DaemonSet, Deployment, StatefulSet, Workload};
use crate::engine::writer::{PendingRestart, Shelf};

struct Restarter {
    shelf: Arc<Shelf>,
    /// `None` for the hub.
    cluster: Option<String>,
    by_default: bool,
    reporter: Reporter,
}

/// One pass over a namespace.
struct Pass<'a> {
    restarter: &'a Restarter,
    namespace: &'a str,
    /// By the Secret's name.
    pending: BTreeMap<String, PendingRestart>,
    namespace_default: OnceCell<bool>,
}

/// A step that failed.
struct Failure {
    error: ApiError,
    workload: Option<ObjectReference>,
    /// The Secrets whose marks must stay because of it.
    secrets: Vec<String>,
}

/// Serves the marks on one shelf until the task is dropped.
pub fn start(
    operator: &Operator,
    settings: &Settings,
    shelf: &Arc<Shelf>,
    cluster: Option<&str>,
) -> Task {
    let restarter = Restarter {
        shelf: shelf.clone(),
        cluster: cluster.map(str::to_owned),
        by_default: settings.auto_restart,
        reporter: Reporter::new(operator),
    };
    shelf.marked_namespaces().serve(
        operator.metrics.reconciles("restart"),
        Arc::new(restarter),
        Restarter::pass,
    )
}

impl Restarter {
    async fn pass(self: Arc<Self>, namespace: Key) -> Action {
        let pending = self.shelf.pending_restarts(&namespace.name);
        let pass = Pass {
            restarter: &self,
            namespace: &namespace.name,
            pending,
            namespace_default: OnceCell::new(),
        };
        let failures = pass.run().await;
        // A write that lost a race is no problem, and only needs another pass.
        let real = Vec::from_iter(failures.iter().filter(|it| !it.error.lost_race()));
        let by_secret = real.iter().rev().flat_map(|failure| {
            failure.secrets.iter().map(|name| (name.clone(), self.explain(failure)))
        });
        let by_secret = by_secret.filter(|(name, _)| pass.pending.contains_key(name));
        self.shelf.set_restart_failures(&namespace.name, by_secret.collect());

        let (real, problem) = (real.first(), real.first().map(|failure| self.explain(failure)));
        let subject = Key::new(&namespace.name, self.cluster()).reference("Restarts");
        if self.reporter.track(&subject, problem.as_ref())
            && self.cluster.is_none()
            && let Some((workload, problem)) = real.and_then(|it| it.workload.clone()).zip(problem)
        {
            self.reporter.warn(workload, &problem.reason.to_string(), &problem).await;
        }
        if failures.is_empty() { Action::AwaitChange } else { Action::Retry }
    }

    fn explain(&self, failure: &Failure) -> Problem {
        let fix = match (&failure.error.fault, &failure.workload, &self.cluster) {
            (Fault::Forbidden(_), None, Some(_)) => {
                "; bind the ClusterRole lanyard-restarts to that account in the namespace"
            }
            (Fault::Forbidden(_), None, None) => "; run `lanyard doctor`",
            (Fault::Forbidden(_) | Fault::Rejected(_), Some(_), _) => {
                "; allow that patch, or annotate the workload lanyard.dev/auto-restart=false and restart it yourself"
            }
            _ => "",
        };
        let message = format!(
            "the Secret has changed, and its workloads may still have the old data: {}{fix}",
            failure.error
        );
        Problem::new(Reason::RestartFailed, message)
    }

    fn cluster(&self) -> &str {
        self.cluster.as_deref().unwrap_or("hub")
    }
}

impl Pass<'_> {
    async fn run(&self) -> Vec<Failure> {
        if self.pending.is_empty() {
            return Vec::new();
        }
        let kinds = tokio::join!(
            self.restart_all::<Deployment>(),
            self.restart_all::<StatefulSet>(),
            self.restart_all::<DaemonSet>()
        );
        let mut failures: Vec<_> = [kinds.0, kinds.1, kinds.2].into_iter().flatten().collect();
        for (name, pending) in &self.pending {
            if !failures.iter().any(|failure| failure.secrets.contains(name))
                && let Err(error) = self
                    .restarter
                    .shelf
                    .unmark(&Key::new(self.namespace, name), &pending.change)
                    .await
            {
                failures.push(Failure { error, workload: None, secrets: vec![name.clone()] });
            }
        }
        failures
    }

    /// A workload that cannot be restarted does not keep the others waiting.
    async fn restart_all<W: Workload>(&self) -> Vec<Failure> {
        let workloads = match self.restarter.shelf.kube().list::<W>(Some(self.namespace), "").await
        {
            Ok(workloads) => workloads,
            Err(error) => {
                return vec![Failure {
                    error,
                    workload: None,
                    secrets: self.pending.keys().cloned().collect(),
                }];
            }
        };
        let mut failures = Vec::new();
        for workload in workloads {
            if let Err(error) = self.restart(&workload).await {
                failures.push(Failure {
                    error,
                    workload: Some(workload.object_ref(&())),
                    secrets: workload.secrets(),
                });
            }
        }
        failures
    }

    async fn restart<W: Workload>(&self, workload: &W) -> Result<(), ApiError> {
        let done: Vec<_> = workload
            .annotations()
            .get(RESTARTED_FOR)
            .into_iter()
            .flat_map(|it| it.split(','))
            .collect();
        let used: BTreeMap<_, _> =
            workload.secrets().iter().filter_map(|name| self.pending.get_key_value(name)).collect();
        let mut due = false;
        let created = workload.meta().creation_timestamp.as_ref();
        for pending in
            used.values().filter(|it| !done.contains(&it.change.as_str()) && !it.precedes(created))
        {
            due |= match policy::decide(
                pending.auto_restart,
                policy::setting(workload.annotations()),
                W::OPTS_IN,
            ) {
                Some(answer) => answer,
                None => self.namespace_default().await?,
            };
        }
        if !due || workload.meta().deletion_timestamp.is_some() {
            return Ok(());
        }
        let changes =
            used.values().map(|pending| pending.change.as_str()).collect::<Vec<_>>().join(",");
        let patch = json!({
            "metadata": {"annotations": {RESTARTED_FOR: changes}},
            "spec": {"template": {"metadata": {"annotations": {LAST_RESTARTED: Timestamp::now().to_string()}}}},
        });
        self.restarter.shelf.kube().merge(workload, patch).await?;
        let (cluster, kind) = (self.restarter.cluster(), W::kind(&()));
        tracing::info!(cluster, %kind, object = %Key::of(workload), "restarted for a changed Secret");
        Ok(())
    }

    async fn namespace_default(&self) -> Result<bool, ApiError> {
        let read = || async {
            let namespace = self
                .restarter
                .shelf
                .kube()
                .get::<Namespace>(&Key::cluster_scoped(self.namespace))
                .await?;
            Ok(namespace
                .and_then(|it| policy::setting(it.annotations()))
                .unwrap_or(self.restarter.by_default))
        };
        self.namespace_default.get_or_try_init(read).await.copied()
    }
}
