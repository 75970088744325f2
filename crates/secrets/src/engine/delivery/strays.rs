//! Reports copies that carry this hub's mark and have no record. They are never removed.
//!
//! A hub restored from a backup has forgotten its later deliveries, and `Retain` forgets on purpose.
//! What a worker watches is searched in its cache, with no request.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::stream::{self, StreamExt};
use lanyard_access::{ClusterIdentity, Likeness};
use lanyard_runtime::backoff::jitter;
use lanyard_runtime::metrics::{Metrics, ScopedGauge};
use lanyard_runtime::scope::Namespaces;
use lanyard_runtime::{Blocked, CacheUnavailable, Key, Task, spawn};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use tokio::time::{Instant, sleep, timeout_at};

use super::binding::is_cut_off;
use super::connector::RemoteClusters;
use super::job::{CopyProgress, Destination};
use super::records::Records;
use super::unrecorded::{FoundCopy, list_copies};
use super::workers::ClusterWorkers;
use crate::engine::writer::InstanceId;

const INTERVAL: Duration = Duration::from_mins(10);

/// Gives owners time to take their copies back first, and bounds how often searches run.
const SETTLING: Duration = Duration::from_secs(5);
const CONCURRENCY: usize = 8;

#[derive(Clone)]
pub struct Strays(Family<[(&'static str, String); 3], Gauge>);

/// One search, of any number of clusters.
struct Search<'a> {
    workers: &'a ClusterWorkers,
    clusters: &'a RemoteClusters,
    records: &'a Records,
    identities: OnceLock<BTreeMap<Key, ClusterIdentity>>,
}

impl Strays {
    pub fn new(metrics: &Metrics) -> Self {
        Self(metrics.register(
            "unrecorded_copy",
            "Copies on other clusters that no record lists",
            Family::default(),
        ))
    }

    /// Searches the fleet now and then, and in between the places that a record has stopped listing.
    pub fn start(&self, workers: Arc<ClusterWorkers>, records: Arc<Records>) -> Option<Task> {
        let (this, clusters) = (self.clone(), workers.context.clusters.clone()?);
        Some(spawn(async move { this.run(&workers, &clusters, &records).await }))
    }

    async fn run(&self, workers: &ClusterWorkers, clusters: &RemoteClusters, records: &Records) {
        let (profiles, losses) = (clusters.inventory.profiles(), &records.losses);
        let inventories = &workers.context.operator.scope.inventory;
        // By profile, then by copy.
        let mut reported = BTreeMap::<Key, BTreeMap<Key, ScopedGauge>>::new();
        let mut next_sweep = Instant::now();
        loop {
            _ = timeout_at(next_sweep, losses.noted()).await;
            sleep(SETTLING).await;
            while !records.is_readable()
                || inventories.iter().any(|name| is_awaited(profiles.availability(name)))
            {
                sleep(SETTLING).await;
            }
            if Instant::now() >= next_sweep {
                next_sweep = Instant::now() + jitter(INTERVAL);
                let clusters =
                    profiles.keys(|_, _| true).into_iter().chain(reported.keys().cloned());
                clusters.for_each(|cluster| losses.note(cluster, Namespaces::All));
            }
            let search = Search { workers, clusters, records, identities: OnceLock::new() };
            let searches = stream::iter(losses.take()).map(|place| search.of(place));
            let mut searches = searches.buffer_unordered(CONCURRENCY);
            while let Some((cluster, namespaces, found)) = searches.next().await {
                let Some(found) = found else {
                    losses.note(cluster, namespaces);
                    continue;
                };
                let known = reported.entry(cluster.clone()).or_default();
                known.retain(|copy, _| {
                    found.contains(copy) || !namespaces.contains(&copy.namespace)
                });
                for copy in found {
                    known.entry(copy).or_insert_with_key(|copy| self.report(&cluster, copy));
                }
                // A search of caches never waits, and a fleet has many.
                tokio::task::yield_now().await;
            }
            reported.retain(|_, known| !known.is_empty());
        }
    }

    #[cfg(test)]
    pub fn has(&self, cluster: &Key, secret: &Key) -> bool {
        self.0.get(&labels(cluster, secret)).is_some()
    }

    fn report(&self, cluster: &Key, secret: &Key) -> ScopedGauge {
        tracing::warn!(%cluster, %secret, "a copy has no record; it is kept, and not updated");
        ScopedGauge::set(&self.0, labels(cluster, secret), 1)
    }
}

impl Search<'_> {
    /// The place, and the strays there, or `None` if it is too early to tell.
    async fn of(
        &self,
        (cluster, namespaces): (Key, Namespaces),
    ) -> (Key, Namespaces, Option<BTreeSet<Key>>) {
        let strays = match self.copies(&cluster, &namespaces).await {
            Ok(copies) => {
                self.records.is_readable().then(|| self.strays(&cluster, &namespaces, copies))
            }
            Err(Blocked::Waiting) => None,
            // The owners that need the cluster say so already.
            Err(Blocked::By(_)) => Some(BTreeSet::new()),
        };
        (cluster, namespaces, strays)
    }

    /// A namespace that cannot be read is skipped.
    async fn copies(&self, cluster: &Key, among: &Namespaces) -> Result<Vec<FoundCopy>, Blocked> {
        let context = &self.workers.context;
        let watches = self.workers.connection(cluster).map(|open| open.watches()).transpose()?;
        let client = match &watches {
            Some(watches) if watches.is_starting() => return Err(Blocked::Waiting),
            Some(watches) => watches.client.clone(),
            None => self.clusters.connector.open(cluster).await?,
        };
        let namespaces = match among {
            Namespaces::Only(namespaces) => namespaces.clone(),
            Namespaces::All => {
                let watched = watches.iter().flat_map(|watches| watches.namespaces_with_secrets());
                watched.chain(client.bound_namespaces()).collect()
            }
        };
        let (instance, mut copies) = (InstanceId::of(&context.operator), Vec::new());
        for namespace in namespaces {
            match watches.as_ref().and_then(|watches| watches.open_writer(&namespace)) {
                Some(writer) => copies.extend(FoundCopy::cached_by(&writer, &namespace)),
                None => match list_copies(&instance, client.kube(), &namespace).await {
                    Ok(listed) => copies.extend(listed),
                    Err(error) if is_cut_off(&error.fault) => break,
                    Err(_) => {}
                },
            }
        }
        Ok(copies)
    }

    fn strays(&self, cluster: &Key, among: &Namespaces, copies: Vec<FoundCopy>) -> BTreeSet<Key> {
        // This spares a sweep from going through a record for every copy in the fleet. Just after a
        // loss it does not hold, since a job may be older than the record.
        let is_delivered = |copy: &FoundCopy| {
            let destination =
                Destination { cluster: cluster.clone(), secret: copy.key.name.clone() };
            let report = self.workers.report(&copy.owner, &destination);
            report.is_some_and(|report| {
                report.progress == CopyProgress::Current
                    && (report.namespaces.is_some()
                        || copy.key.namespace == copy.owner.key.namespace)
            })
        };
        let is_recorded = |copy: &FoundCopy| match self.records.get(&copy.owner) {
            Ok(Some(record)) => {
                copy.is_in(&record, cluster)
                    || self.other_names(cluster).any(|name| copy.is_in(&record, name))
            }
            Ok(None) => false,
            Err(_) => true,
        };
        let is_known = |copy: &FoundCopy| {
            (*among == Namespaces::All && is_delivered(copy)) || is_recorded(copy)
        };
        copies.into_iter().filter(|copy| !is_known(copy)).map(|copy| copy.key).collect()
    }

    /// A cluster with several profiles has its copies recorded under any one of them.
    fn other_names(&self, cluster: &Key) -> impl Iterator<Item = &Key> {
        let inventory = &self.clusters.inventory;
        let identities = self.identities.get_or_init(|| {
            let profiles = inventory.profiles().keys(|_, _| true).into_iter();
            BTreeMap::from_iter(profiles.filter_map(|key| {
                let profile = inventory.profiles().get(&key).ok()??;
                Some((key, inventory.identity(&profile)))
            }))
        });
        let own = identities.get(cluster);
        let is_same = move |other| own.is_some_and(|own| own.likeness(other) == Likeness::Same);
        identities.iter().filter(move |(_, other)| is_same(*other)).map(|(name, _)| name)
    }
}

fn labels(cluster: &Key, secret: &Key) -> [(&'static str, String); 3] {
    let Key { namespace, name } = secret.clone();
    [("cluster", cluster.to_string()), ("namespace", namespace), ("name", name)]
}

fn is_awaited<T>(read: Result<T, CacheUnavailable>) -> bool {
    read.is_err_and(|unavailable| Blocked::from(unavailable) == Blocked::Waiting)
}
