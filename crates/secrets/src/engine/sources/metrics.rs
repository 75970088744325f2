//! The metric of the pollers.

use lanyard_runtime::metrics::Metrics;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;

/// Counts polls by their result.
#[derive(Clone, Default)]
pub struct PollCounter(Family<[(&'static str, &'static str); 1], Counter>);

impl PollCounter {
    /// The counter that `/metrics` shows.
    pub fn register(metrics: &Metrics) -> Self {
        Self(metrics.register("source_polls", "Polls of secret stores", Family::default()))
    }

    /// Counts a poll that ended with `error`, or with none.
    pub fn count<E>(&self, error: Option<&E>) {
        self.0.get_or_create(&[("result", if error.is_none() { "ok" } else { "failed" })]).inc();
    }
}
