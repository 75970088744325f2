//! What all pollers share.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use lanyard_runtime::metrics::Metrics;
use lanyard_runtime::spawn;
use lanyard_stores::{CredentialResolver, Http};
use parking_lot::Mutex;
use tokio::sync::{oneshot, watch};
use tokio::time::{Instant, timeout};

use super::call::PATIENCE;
use super::cloud_calls;
use super::health::Health;
use super::item::BlankFields;
use super::kept::KeptCredentials;
use super::metrics::PollCounter;
use super::poll::{PollTarget, PollTask};
use super::poller::Poller;
use super::readers::{Inbox, Terms};
use super::schedule::Schedule;
use super::traffic::{NamespaceMeter, Permit, Traffic};
use crate::engine::budget::Budgets;
use crate::settings::EngineSettings;

/// How long a store can delay the operator's exit.
const SHUTDOWN_DEADLINE: Duration = Duration::from_secs(3);

/// Starts pollers. It outlives the operator's terms as leader, since it holds a metric.
pub struct PollerFactory {
    /// For the addresses that tenants choose.
    pub http: Http,
    pub budgets: Budgets,
    blanks: BlankFields,
    polls: PollCounter,
    traffic: Arc<Traffic>,
    /// Each poller's task holds a receiver until it has closed its store.
    shutdown: watch::Sender<()>,
}

impl PollerFactory {
    pub fn new(settings: &EngineSettings, metrics: &Metrics) -> Self {
        let blanks =
            if settings.allow_empty_values { BlankFields::KeepAsEmpty } else { BlankFields::Skip };
        Self {
            http: Http::default()
                .with_guard(settings.guard.clone())
                .counting(cloud_calls::register(metrics)),
            budgets: Budgets::new(settings.budgets, metrics),
            blanks,
            polls: PollCounter::register(metrics),
            traffic: Arc::default(),
            shutdown: watch::Sender::default(),
        }
    }

    /// The credentials for one source of `namespace`, which come from `hub`.
    pub fn keep(
        &self,
        hub: impl CredentialResolver + 'static,
        namespace: &str,
    ) -> Arc<KeptCredentials> {
        Arc::new(KeptCredentials::new(hub, namespace, self.traffic.credentials.clone()))
    }

    /// `health_changed` is called whenever [`Poller::health`] has a new answer.
    pub fn start(
        &self,
        target: PollTarget,
        health_changed: impl Fn() + Send + 'static,
    ) -> Arc<Poller> {
        let inbox = Arc::new(Inbox::default());
        let terms = Terms {
            budgets: self.budgets.clone(),
            interval: target.interval,
            inbox: inbox.clone(),
        };
        let health = Health::new(health_changed);
        let schedule = Schedule::new(terms, health, self.polls.clone(), Instant::now());
        let (schedule, traffic) = (Arc::new(Mutex::new(schedule)), self.traffic.clone());
        let task = PollTask { target, schedule, inbox, traffic, blanks: self.blanks };

        let ((stop, dropped), mut shutdown) = (oneshot::channel(), self.shutdown.subscribe());
        let poller = Arc::new(Poller::of(&task, stop));
        let run = spawn(async move {
            let stopped = async {
                tokio::select! { _ = dropped => {}, Ok(()) = shutdown.changed() => {} }
            };
            task.run(stopped).await;
        });
        // The task outlives its poller by the time that it takes to close the store.
        drop(run.detach());
        poller
    }

    /// Makes a `call` to a store that is no part of a poll, within the same bounds on `namespace`.
    pub async fn in_turn<T>(&self, namespace: &str, call: impl Future<Output = T>) -> T {
        let namespace = Arc::<str>::from(namespace);
        let Permit { prompt, open: _open } = self.traffic.permit(&namespace).await;
        let meter = NamespaceMeter { traffic: self.traffic.clone(), namespace };
        let mut call = pin!(lanyard_net::metered(Arc::new(meter), call));
        if let Ok(outcome) = timeout(PATIENCE, &mut call).await {
            return outcome;
        }
        drop(prompt);
        call.await
    }

    /// Stops every poller, and gives their stores a moment to close.
    pub async fn shut_down(&self) {
        self.shutdown.send_replace(());
        _ = timeout(SHUTDOWN_DEADLINE, self.shutdown.closed()).await;
    }
}

#[cfg(test)]
impl Poller {
    /// A poller of `store` that reports to nobody, with budgets of its own.
    pub fn fake(store: &lanyard_stores::fake::FakeStore, interval: Duration) -> Arc<Self> {
        let target = PollTarget {
            store: store.connect(),
            interval,
            namespace: "".into(),
            credentials: None,
        };
        PollerFactory::new(&EngineSettings::default(), &Metrics::default()).start(target, || {})
    }
}
