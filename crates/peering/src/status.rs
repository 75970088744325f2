//! The state of a cluster's peerings, for `lanyard peering status`, `doctor`, `explain` and `map`.
//!
//! A peering is a chain of links, such as its nonce, its Tenant and its credential. The report shows
//! each link, and names the first one that is missing.

mod chain;
mod compare;
mod defect;
mod report;
mod slices;
mod snapshot;
#[cfg(test)]
mod tests;
mod view;

use std::sync::Arc;

use anyhow::{Result, bail};
use jiff::Timestamp;
use lanyard_runtime::Kube;

pub use self::defect::Defect;
pub use self::report::{
    LeftoverNamespace, LinkState, PeeringLink, PeeringStatus, SliceStatus, StatusReport,
};
use self::snapshot::Snapshot;
use crate::side::{InstanceNamespace, Role, Side, check_distinct};
use crate::wait::Silent;

/// What `hub` alone knows of its peerings with `peer`, or with anyone. `namespace` is the instance's.
pub async fn report(hub: &Kube, namespace: &str, peer: Option<&str>) -> Result<StatusReport> {
    let instance = InstanceNamespace { name: namespace, flag: "--namespace", cluster_flags: &[] };
    let side = Side::with_client(hub.clone(), instance, Role::Any, Arc::new(Silent)).await?;
    report_of_sides(&side, None, peer).await
}

/// The peerings of `here` with `there`, or with `peer`, or else with anyone.
///
/// If `there` could not be opened or read, the report says why, and shows what `here` knows.
pub async fn report_of_sides(
    here: &Side,
    there: Option<Result<Side>>,
    peer: Option<&str>,
) -> Result<StatusReport> {
    let here = Snapshot::take(here).await?;
    let there = async {
        match there.transpose()? {
            Some(side) => Snapshot::take(&side).await.map(Some),
            None => Ok(None),
        }
    };
    let (there, remote_error) = match there.await {
        Ok(there) => (there, None),
        Err(error) => (None, Some(error)),
    };
    if let Some(Snapshot { id, .. }) = &there {
        check_distinct(&here.id, id)?;
        if let Some(peer) = peer.filter(|peer| peer != id) {
            bail!("the other cluster is {id}, not {peer}; check the --remote flags");
        }
    }
    let mut report = StatusReport::of(&here, there.as_ref(), peer, Timestamp::now());
    report.remote_failed = remote_error.is_some();
    report.unseen.extend(remote_error.map(|error| format!("the other cluster: {error:#}")));
    Ok(report)
}
