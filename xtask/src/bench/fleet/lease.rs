//! Whether the operator keeps its Lease.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use anyhow::Result;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use kube::Api;
use tokio::time::sleep;

use crate::bench::rig::Rig;

/// A leader stops once it has not renewed for this long. If it then takes the Lease again, no
/// transition is counted, so the gaps are measured too.
pub const DEADLINE: Duration = Duration::from_secs(10);

const GLANCE: Duration = Duration::from_millis(500);

/// What has been seen of a Lease since somebody took it.
#[derive(Default)]
pub struct Tenure {
    /// How often it has changed hands.
    pub transitions: i32,
    /// The longest that it went without a renewal.
    pub longest_gap: Duration,
}

impl Tenure {
    /// Looks at the Lease until it is dropped.
    pub async fn follow(&mut self, rig: &Rig<'_>) -> Result<Infallible> {
        let api = Api::<Lease>::namespaced(rig.admin.clone(), rig.instance.namespace());
        let mut last: Option<(LeaseSpec, Instant)> = None;
        loop {
            sleep(GLANCE).await;
            let spec = api.get(rig.instance.name()).await?.spec.unwrap_or_default();
            if let Some((old, since)) = &last {
                self.transitions +=
                    spec.lease_transitions.unwrap_or(0) - old.lease_transitions.unwrap_or(0);
                self.longest_gap = self.longest_gap.max(since.elapsed());
            }
            if spec.holder_identity.is_some() && last.as_ref().is_none_or(|(old, _)| *old != spec) {
                last = Some((spec, Instant::now()));
            }
        }
    }
}
