//! What all pollers share.

use std::sync::Arc;
use std::time::Duration;

use lanyard_runtime::metrics::Metrics;
use lanyard_stores::{Http, Store};

use super::item::BlankFields;
use super::metrics::PollCounter;
use super::poll::PollTarget;
use super::poller::Poller;
use crate::engine::budget::Budgets;
use crate::settings::EngineSettings;

/// Starts pollers. It outlives the operator's terms as leader, since it holds a metric.
pub struct PollerFactory {
    /// For the addresses that tenants choose.
    pub http: Http,
    pub budgets: Budgets,
    blanks: BlankFields,
    polls: PollCounter,
}

impl PollerFactory {
    pub fn new(settings: &EngineSettings, metrics: &Metrics) -> Self {
        let blanks =
            if settings.allow_empty_values { BlankFields::KeepAsEmpty } else { BlankFields::Skip };
        Self {
            http: Http::default().with_guard(settings.guard.clone()),
            budgets: Budgets::new(settings.budgets, metrics),
            blanks,
            polls: PollCounter::register(metrics),
        }
    }

    /// `health_changed` is called whenever [`Poller::health`] has a new answer.
    pub fn start(
        &self,
        store: Box<dyn Store>,
        interval: Duration,
        health_changed: impl Fn() + Send + 'static,
    ) -> Arc<Poller> {
        let target = PollTarget { store, interval, blanks: self.blanks };
        Poller::start(target, self.polls.clone(), health_changed)
    }
}
