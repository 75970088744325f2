//! The metric of the calls that clouds bill for.

use lanyard_runtime::metrics::Metrics;
use lanyard_stores::CallCounter;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;

type Calls = Family<[(&'static str, &'static str); 2], Counter>;

/// The counter that `/metrics` shows.
pub fn register(metrics: &Metrics) -> CallCounter {
    let help = "Calls to AWS, Google and Azure: login, list, batch, read, or hourly_read";
    let calls = metrics.register("store_calls", help, Calls::default());
    CallCounter::new(move |provider, operation| {
        calls.get_or_create(&[("provider", provider), ("operation", operation.label())]).inc();
    })
}
