//! Reports copies that carry this hub's mark and have no record. They are never removed.
//!
//! A hub restored from a backup has forgotten its later deliveries, and `Retain` forgets on purpose.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures::stream::{self, StreamExt};
use lanyard_access::Likeness;
use lanyard_runtime::backoff::jitter;
use lanyard_runtime::metrics::{Metrics, ScopedGauge};
use lanyard_runtime::{Change, Key, Task, spawn};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::records::Records;
use super::unrecorded::unrecorded;
use super::workers::ClusterWorkers;
use crate::engine::owner::SecretOwner;
use crate::engine::writer::InstanceId;

const INTERVAL: Duration = Duration::from_mins(10);

/// Gives owners time to take their copies back first, and bounds how often sweeps run.
const SETTLING: Duration = Duration::from_secs(5);
const CONCURRENCY: usize = 8;

/// A profile, and a copy on its cluster.
type Stray = (Key, Key);

pub struct Strays(Family<[(&'static str, String); 3], Gauge>);

impl Strays {
    pub fn new(metrics: &Metrics) -> Self {
        Self(metrics.register(
            "unrecorded_copy",
            "Copies on other clusters that no record lists",
            Family::default(),
        ))
    }

    /// Sweeps now and then, and whenever records may have been lost.
    pub fn start(&self, workers: Arc<ClusterWorkers>, records: Arc<Records>) -> Task {
        let (family, loss) = (self.0.clone(), Arc::new(Notify::new()));
        let notify = loss.clone();
        records.listen(move |change| {
            if matches!(change, Change::Availability(_) | Change::Object { new: None, .. }) {
                notify.notify_one();
            }
        });
        spawn(async move {
            let mut reported = BTreeMap::new();
            loop {
                _ = timeout(jitter(INTERVAL), loss.notified()).await;
                sleep(SETTLING).await;
                let found = sweep(&workers, &records).await;
                reported.retain(|stray, _| found.contains(stray));
                for stray in found {
                    reported.entry(stray).or_insert_with_key(|(cluster, secret)| {
                        tracing::warn!(%cluster, %secret, "a copy has no record; it is kept, and not updated");
                        let Key { namespace, name } = secret.clone();
                        ScopedGauge::set(&family, [("cluster", cluster.to_string()), ("namespace", namespace), ("name", name)], 1)
                    });
                }
            }
        })
    }
}

async fn sweep(workers: &ClusterWorkers, records: &Records) -> BTreeSet<Stray> {
    let clusters = workers.context.clusters.inventory.profiles().keys(|_, _| true);
    let sweeps = stream::iter(clusters).map(|cluster| sweep_cluster(workers, records, cluster));
    let found: BTreeSet<_> =
        sweeps.buffer_unordered(CONCURRENCY).flat_map(stream::iter).collect().await;
    if found.is_empty() {
        return found;
    }
    // A cluster with several profiles has its copies recorded under any one of them.
    let inventory = &workers.context.clusters.inventory;
    let profiles = inventory.profiles().keys(|_, _| true).into_iter();
    let identities = BTreeMap::from_iter(profiles.filter_map(|key| {
        let profile = inventory.profiles().get(&key).ok()??;
        Some((key, inventory.identity(&profile)))
    }));
    let is_stray = |(cluster, secret): &&Stray| {
        let is_same = |other| {
            identities.get(cluster).is_some_and(|own| own.likeness(other) == Likeness::Same)
        };
        let mut names = identities.iter().filter(|(_, other)| is_same(other));
        names.all(|(name, _)| found.contains(&(name.clone(), secret.clone())))
    };
    found.iter().filter(is_stray).cloned().collect()
}

/// What cannot be reached is skipped: the owners that need it say so already.
async fn sweep_cluster(workers: &ClusterWorkers, records: &Records, cluster: Key) -> Vec<Stray> {
    let mut strays = Vec::new();
    let inventory = &workers.context.clusters.inventory;
    let Ok(connection) = inventory.connect(&cluster).await else { return strays };
    let instance = InstanceId::of(&workers.context.operator);
    let mut namespaces = connection.namespaces.clone();
    namespaces.extend(workers.namespaces(&cluster));
    for namespace in namespaces {
        let record = |owner: &SecretOwner| records.get(owner);
        let found = unrecorded(&instance, &cluster, &connection.kube, &namespace, record).await;
        strays.extend(found.into_iter().flatten().map(|copy| (cluster.clone(), copy)));
    }
    strays
}
