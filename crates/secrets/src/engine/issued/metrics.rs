//! The metrics of issued credentials.

use k8s_openapi::jiff::Timestamp;
use lanyard_runtime::Key;
use lanyard_runtime::metrics::{Metrics, ScopedGauge};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;

use super::holding::Holding;

type Labels = [(&'static str, String); 2];

#[derive(Clone)]
pub struct Gauges {
    expiry: Family<Labels, Gauge>,
    at_risk: Family<Labels, Gauge>,
}

/// One owner's series.
#[derive(Default)]
pub struct OwnerGauges(Vec<ScopedGauge>);

impl Gauges {
    pub fn register(metrics: &Metrics) -> Self {
        Self {
            expiry: metrics.register(
                "issued_credential_expiry_timestamp_seconds",
                "When the first of the issued credentials ends that a SyncedSecret's Secrets may hold",
                Family::default(),
            ),
            at_risk: metrics.register(
                "issued_credential_at_risk",
                "1 while such a credential cannot be renewed or replaced, or is in the last sixth of its life",
                Family::default(),
            ),
        }
    }
}

impl OwnerGauges {
    pub fn set(&mut self, gauges: &Gauges, owner: &Key, holdings: &[Holding]) {
        // First, since dropping a gauge removes its series.
        self.0.clear();
        let held = || holdings.iter().flat_map(|holding| &holding.view.held);
        let expiry = held().filter_map(|held| held.expires_at).min().map(Timestamp::as_second);
        let at_risk = held().map(|held| i64::from(held.is_ending || held.is_failing)).max();
        for (family, value) in [(&gauges.expiry, expiry), (&gauges.at_risk, at_risk)] {
            let labels = || [("namespace", owner.namespace.clone()), ("name", owner.name.clone())];
            self.0.extend(value.map(|value| ScopedGauge::set(family, labels(), value)));
        }
    }
}
