//! Prometheus metrics. Labels hold names and fixed words, never a message.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use prometheus_client::encoding::EncodeLabelSet;
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};

use crate::Action;

const PREFIX: &str = "lanyard";

/// The process's metrics. Modules add their own with [`Metrics::register`].
#[derive(Clone)]
pub struct Metrics(Arc<Families>);

struct Families {
    catalog: Mutex<Catalog>,
    reconciles: Family<[(&'static str, &'static str); 2], Counter>,
    reconcile_seconds: Family<[(&'static str, &'static str); 1], Histogram>,
    watch_failing: Family<WatchLabels, Gauge>,
    not_ready: Family<NotReadyLabels, Gauge>,
    leader: Gauge,
    /// The members of `watch_failing`, which a family cannot list.
    failing_watches: Mutex<BTreeSet<WatchLabels>>,
}

/// The registry, and what is in it: a registry does not tell of a family that has no series.
struct Catalog {
    registry: Registry,
    descriptions: Vec<Description>,
}

/// Whether a replica is the one that acts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReplicaRole {
    /// It holds the lease, or there is no election.
    Leader,
    /// It waits for the lease.
    Standby,
}

/// A registered metric.
#[derive(Clone, Debug)]
pub struct Description {
    /// Its name, without the `_total` that a counter's series get.
    pub name: String,
    /// Whether it is a counter, a gauge or a histogram.
    pub type_: MetricType,
    /// What it measures.
    pub help: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, EncodeLabelSet)]
pub(crate) struct WatchLabels {
    pub cluster: String,
    pub resource: String,
    pub namespace: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, EncodeLabelSet)]
pub(crate) struct NotReadyLabels {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub reason: String,
}

/// One series of a gauge, which is exported for as long as this value lives.
pub struct ScopedGauge(Option<Box<dyn FnOnce() + Send + Sync>>);

impl ScopedGauge {
    /// Exports `value` under `labels`.
    pub fn set<L>(family: &Family<L, Gauge>, labels: L, value: i64) -> Self
    where
        L: Clone + Eq + Hash + Send + Sync + 'static,
    {
        family.get_or_create(&labels).set(value);
        let family = family.clone();
        Self(Some(Box::new(move || _ = family.remove(&labels))))
    }
}

impl Drop for ScopedGauge {
    fn drop(&mut self) {
        if let Some(lower) = self.0.take() {
            lower();
        }
    }
}

/// The metrics of one queue.
#[derive(Clone)]
pub struct ReconcileMetrics {
    done: Counter,
    retried: Counter,
    seconds: Histogram,
}

impl ReconcileMetrics {
    /// How many reconciles have ended.
    pub fn count(&self) -> u64 {
        self.done.get() + self.retried.get()
    }

    pub(crate) fn record(&self, next: Action, took: Duration) {
        if next == Action::Retry { &self.retried } else { &self.done }.inc();
        self.seconds.observe(took.as_secs_f64());
    }
}

impl Metrics {
    /// Adds a metric called `lanyard_<name>`, and returns it. Call this once for each name.
    pub fn register<M: Metric + Clone>(&self, name: &str, help: &str, metric: M) -> M {
        register(&mut self.0.catalog.lock(), name, help, metric)
    }

    /// Every metric that has been registered, with or without a series.
    pub fn descriptions(&self) -> Vec<Description> {
        self.0.catalog.lock().descriptions.clone()
    }

    /// A page of `/metrics` with a series of each metric that belongs to no module.
    pub fn specimen() -> Result<String, std::fmt::Error> {
        let metrics = Self::default();
        metrics.reconciles("");
        let _raised = [
            metrics.watch_failing(WatchLabels::default()),
            metrics.not_ready(NotReadyLabels::default()),
        ];
        metrics.encode()
    }

    /// The metrics for the queue of one controller.
    pub fn reconciles(&self, controller: &'static str) -> ReconcileMetrics {
        let controller = ("controller", controller);
        let counter =
            |result| self.0.reconciles.get_or_create(&[controller, ("result", result)]).clone();
        ReconcileMetrics {
            done: counter("done"),
            retried: counter("retry"),
            seconds: self.0.reconcile_seconds.get_or_create(&[controller]).clone(),
        }
    }

    /// Records whether this replica is the one that acts.
    pub fn set_role(&self, role: ReplicaRole) {
        self.0.leader.set((role == ReplicaRole::Leader).into());
    }

    pub(crate) fn is_leading(&self) -> bool {
        self.0.leader.get() != 0
    }

    pub(crate) fn watch_failing(&self, labels: WatchLabels) -> ScopedGauge {
        let series = ScopedGauge::set(&self.0.watch_failing, labels.clone(), 1);
        self.0.failing_watches.lock().insert(labels.clone());
        let families = self.0.clone();
        ScopedGauge(Some(Box::new(move || {
            families.failing_watches.lock().remove(&labels);
            drop(series);
        })))
    }

    pub(crate) fn failing_watches(&self) -> BTreeSet<WatchLabels> {
        self.0.failing_watches.lock().clone()
    }

    pub(crate) fn not_ready(&self, labels: NotReadyLabels) -> ScopedGauge {
        ScopedGauge::set(&self.0.not_ready, labels, 1)
    }

    pub(crate) fn encode(&self) -> Result<String, std::fmt::Error> {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.0.catalog.lock().registry)?;
        Ok(text)
    }
}

impl Default for Metrics {
    fn default() -> Self {
        let mut catalog = Catalog { registry: Registry::with_prefix(PREFIX), descriptions: vec![] };
        let histogram: fn() -> Histogram = || Histogram::new(exponential_buckets(0.001, 4.0, 8));
        let r = &mut catalog;
        Self(Arc::new(Families {
            reconciles: register(r, "passes", "Passes over objects", Family::default()),
            reconcile_seconds: register(
                r,
                "pass_duration_seconds",
                "How long passes take",
                Family::new_with_constructor(histogram),
            ),
            watch_failing: register(
                r,
                "watch_failing",
                "1 for each watch that fails",
                Family::default(),
            ),
            not_ready: register(
                r,
                "not_ready",
                "1 for each object that is not ready",
                Family::default(),
            ),
            leader: register(r, "leader", "1 on the replica that acts", Gauge::default()),
            failing_watches: Mutex::default(),
            catalog: Mutex::new(catalog),
        }))
    }
}

fn register<M: Metric + Clone>(catalog: &mut Catalog, name: &str, help: &str, metric: M) -> M {
    catalog.registry.register(name, help, metric.clone());
    catalog.descriptions.push(Description {
        name: format!("{PREFIX}_{name}"),
        type_: metric.metric_type(),
        help: help.to_owned(),
    });
    metric
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_series_goes_with_its_flag() {
        let metrics = Metrics::default();
        let labels = WatchLabels {
            cluster: String::new(),
            resource: "secrets".into(),
            namespace: "a".into(),
        };
        let series = r#"lanyard_watch_failing{cluster="",resource="secrets",namespace="a"} 1"#;
        let flag = metrics.watch_failing(labels);
        assert!(metrics.encode().unwrap().contains(series));
        drop(flag);
        assert!(!metrics.encode().unwrap().contains(series));
        assert!(metrics.failing_watches().is_empty());
    }
}
