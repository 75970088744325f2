//! The list and watch behind one shard of a cache.
//!
//! A watch is never resumed. One that outlives a restore of etcd stays silent for good, so every
//! watch that ends, for whatever reason, is followed by a fresh list.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use kube::api::ObjectMeta;
use kube::core::ApiResource;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::task::coop::consume_budget;
use tokio::time::{Instant, sleep, timeout};

use super::allowance::{Allowance, weigh};
use super::change::{CacheUnavailable, Change, Listeners, tell};
use super::gap::Audience;
use super::gate::{Gate, Membership};
use super::grace::Grace;
use super::shard::{Difference, Entry, Kept, Shard, Version};
use super::unreadable::{Cause, Unreadable};
use crate::backoff::Backoff;
use crate::client::{Chunks, Listing, decode};
use crate::metrics::{Metrics, ScopedGauge, WatchLabels};
use crate::names::LAST_APPLIED;
use crate::scope::Namespaces;
use crate::{ApiError, Fault, Key, Kind, Kube};
use parking_lot::Mutex;

/// How long a watch lasts, and so how long a restore of etcd can go unnoticed.
const WATCH_SECONDS: Range<u32> = 230..290;

/// The same after a start or a failure, which a whole fleet has at once. This spreads its next lists.
const FIRST_WATCH_SECONDS: Range<u32> = 90..290;

/// A healthy watch brings a bookmark about once a minute.
const SILENCE_LIMIT: Duration = Duration::from_secs(150);

/// A watch that ends sooner than this counts as a failure, so that relists back off.
const SHORT_WATCH: Duration = Duration::from_secs(10);

/// How often a list that is still under way is checked for having taken too long.
const OVERDUE_CHECK: Duration = Duration::from_secs(5);

const EVENT_LIMIT: usize = 8 << 20;

/// What a cache follows.
pub struct Watch<'a> {
    /// The client of the cluster that has the objects.
    pub kube: &'a Kube,
    /// The cluster's name in logs and metrics; empty for the hub.
    pub cluster: &'a str,
    /// Where to count failures.
    pub metrics: &'a Metrics,
    /// Each listed namespace gets a watch of its own.
    pub namespaces: Namespaces,
    /// A label selector; empty for all objects.
    pub labels: &'a str,
    /// A field selector, such as `metadata.name=db`; empty for all objects.
    pub fields: &'a str,
    /// The API versions to try, in order; empty for the type's own.
    pub versions: &'static [&'static str],
    /// Hides the namespaces that `--watch-selector` leaves out. It applies only to the hub.
    pub gate: Option<Gate>,
}

impl Watch<'_> {
    /// For a cache whose user cleans up after deleted objects. With `--watch-selector`, a namespace
    /// that no longer exists is then empty, where otherwise it is not watched.
    pub fn seeing_deleted_namespaces(self) -> Self {
        Self { gate: self.gate.map(Gate::empty_when_absent), ..self }
    }

    pub(super) fn hub_gate(&self) -> Option<Gate> {
        self.gate.clone().filter(|_| self.cluster.is_empty())
    }
}

pub(super) struct Feed<K, T> {
    kube: Kube,
    metrics: Metrics,
    kind: String,
    labels: WatchLabels,
    namespace: Option<String>,
    /// One for each API version to try.
    listings: Vec<Listing>,
    keep: fn(K) -> Option<T>,
    shard: Arc<Mutex<Shard<T>>>,
    listeners: Listeners<T>,
    gate: Option<Gate>,
    /// `None` if every object is kept.
    allowance: Option<Mutex<Allowance>>,
    failing: Mutex<Option<ScopedGauge>>,
}

/// The time since a feed last had a watch.
struct Outage {
    grace: Grace,
    last_error: Option<ApiError>,
}

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(rename = "type")]
    type_: EventType,
    #[serde(borrow)]
    object: &'a RawValue,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "UPPERCASE")]
enum EventType {
    Added,
    Modified,
    Deleted,
    Bookmark,
    Error,
}

/// The part of an object that can be decoded even when the rest cannot.
#[derive(Deserialize)]
struct Header {
    metadata: Identity,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Identity {
    namespace: String,
    name: String,
    resource_version: String,
}

impl<K: Kind, T: Send + Sync> Feed<K, T> {
    pub fn new(
        resource: &ApiResource,
        watch: &Watch,
        namespace: Option<String>,
        keep: fn(K) -> Option<T>,
        shard: Arc<Mutex<Shard<T>>>,
        listeners: Listeners<T>,
        allowance: Option<Allowance>,
    ) -> Self {
        let own_version = [resource.version.as_str()];
        let versions = if watch.versions.is_empty() { &own_version } else { watch.versions };
        let listing = |version: &&str| {
            Listing::of::<K>(resource, version, namespace.as_deref(), watch.labels)
                .with_fields(watch.fields)
        };
        Self {
            kube: watch.kube.clone(),
            metrics: watch.metrics.clone(),
            kind: resource.kind.clone(),
            labels: WatchLabels {
                cluster: watch.cluster.to_owned(),
                resource: resource.plural.clone(),
                namespace: namespace.clone().unwrap_or_default(),
            },
            listings: versions.iter().map(listing).collect(),
            namespace,
            keep,
            shard,
            listeners,
            gate: watch.hub_gate(),
            allowance: allowance.map(Mutex::new),
            failing: Mutex::default(),
        }
    }

    pub async fn run(self) {
        let mut ongoing = None;
        let (mut failures, mut seconds) = (0_u32, FIRST_WATCH_SECONDS);
        loop {
            let started = Instant::now();
            let lasting = fastrand::u32(std::mem::replace(&mut seconds, FIRST_WATCH_SECONDS));
            let outage =
                ongoing.get_or_insert(Outage { grace: Grace::starting(started), last_error: None });
            // Boxed, since a feed spends nearly all its life following.
            match Box::pin(self.open_or_report(lasting, outage)).await {
                Ok((differences, events)) => {
                    // A cache that is usable again requeues every object, so new ones need no announcement.
                    ongoing = None;
                    let reopened = self.set_unavailable(None);
                    let news = differences.into_iter().filter(|(_, old, new)| {
                        !reopened || old.is_some() || !matches!(new, Some(Ok(_)))
                    });
                    news.for_each(|difference| self.announce(difference));
                    self.follow(events).await;
                    if started.elapsed() > SHORT_WATCH {
                        failures = 0;
                    }
                    if started.elapsed().as_secs() >= u64::from(lasting) {
                        seconds = WATCH_SECONDS;
                    }
                }
                Err(error) => {
                    outage.last_error = Some(error.clone());
                    let unavailable = self.unavailable_after(error, &mut outage.grace).await;
                    self.set_unavailable(Some(unavailable));
                }
            }
            failures = failures.saturating_add(1);
            sleep(Backoff::API.after(failures)).await;
        }
    }

    /// [`Feed::open`], which may be slow for minutes without failing. Meanwhile nothing is checked, so
    /// the cache becomes overdue all the same.
    async fn open_or_report(
        &self,
        seconds: u32,
        outage: &mut Outage,
    ) -> Result<(Vec<Difference<T>>, Chunks), ApiError> {
        let report = async {
            loop {
                sleep(OVERDUE_CHECK).await;
                let error = outage.last_error.clone().unwrap_or_else(|| ApiError {
                    action: format!("list {}", self.labels.resource),
                    fault: Fault::Unreachable("the list has not ended yet".to_owned()),
                });
                let unavailable = self.unavailable_after(error, &mut outage.grace).await;
                // Repeating an earlier failure lets a fault that began as a short one be told.
                if outage.last_error.is_some()
                    || matches!(unavailable, CacheUnavailable::Overdue(_))
                {
                    self.set_unavailable(Some(unavailable));
                }
            }
        };
        tokio::select! { biased; opened = self.open(seconds) => opened, never = report => never }
    }

    /// Why the cache is unavailable after a list that failed with `error`.
    async fn unavailable_after(&self, error: ApiError, grace: &mut Grace) -> CacheUnavailable {
        // Other faults have a cause of their own to report, and at once.
        let may_pass = matches!(error.fault, Fault::Unreachable(_) | Fault::Rejected(_));
        if may_pass && grace.is_ending(Instant::now()) && self.kube.touch("/livez").await.is_err() {
            grace.extend_for_outage(Instant::now());
        }
        if may_pass && grace.is_over(Instant::now()) {
            CacheUnavailable::Overdue(error)
        } else {
            CacheUnavailable::Failed(error)
        }
    }

    async fn open(&self, seconds: u32) -> Result<(Vec<Difference<T>>, Chunks), ApiError> {
        let mut unserved =
            ApiError { action: format!("list {}", self.labels.resource), fault: Fault::NotServed };
        for listing in &self.listings {
            match self.open_version(listing, seconds).await {
                Err(error) if error.fault == Fault::NotServed => unserved = error,
                other => return other,
            }
        }
        Err(unserved)
    }

    async fn open_version(
        &self,
        listing: &Listing,
        seconds: u32,
    ) -> Result<(Vec<Difference<T>>, Chunks), ApiError> {
        // Each list shares out the room afresh, in its own order, just as after a restart.
        if let Some(allowance) = &self.allowance {
            *allowance.lock() = Allowance::default();
        }
        let keep = |json: &[u8]| {
            let (key, version) = identify(json)?;
            let unchanged = self.shard.lock().unchanged(&key, version);
            let kept = self.admit(&key, json, unchanged);
            if kept.is_none() {
                self.release(&key);
            }
            Ok(kept.map(|kept| (key, Entry { version, kept: Some(kept) })))
        };
        self.shard.lock().list_begins();
        let (entries, version) = self.kube.pages(listing, keep).await?;
        let entries = BTreeMap::from_iter(entries);
        let request = listing.watch(&version, seconds);
        let events =
            self.kube.stream(request).await.map_err(|fault| listing.error("watch", fault))?;
        Ok((self.shard.lock().relisted(entries, parse(&version)), events))
    }

    /// Applies events until the watch ends, breaks, falls silent or makes no sense.
    async fn follow(&self, mut events: Chunks) -> Option<()> {
        let mut line = Vec::new();
        loop {
            let chunk = timeout(SILENCE_LIMIT, events.next()).await.ok()??.ok()?;
            for piece in chunk.split_inclusive(|&byte| byte == b'\n') {
                line.extend_from_slice(piece);
                if line.ends_with(b"\n") {
                    self.apply(decode(&std::mem::take(&mut line)).ok()?)?;
                    consume_budget().await;
                } else if line.len() > EVENT_LIMIT {
                    return None;
                }
            }
        }
    }

    fn apply(&self, event: Event) -> Option<()> {
        match event.type_ {
            EventType::Error => return None,
            EventType::Bookmark => return Some(()),
            EventType::Added | EventType::Modified | EventType::Deleted => {}
        }
        let json = event.object.get().as_bytes();
        let (key, version) = identify(json).ok()?;
        let exists = event.type_ != EventType::Deleted;
        // The reply to our own write has usually been decoded already.
        let unchanged = self.shard.lock().unchanged(&key, version);
        let kept = exists.then(|| self.admit(&key, json, unchanged)).flatten();
        if kept.is_none() {
            self.release(&key);
        }
        // An object that had no room is read once as it goes, since it may say what is to stay.
        let had_no_room = matches!(self.shard.lock().last_known(&key), Some((_, Err(object))) if object.cause == Cause::NoRoom);
        let last = (!exists && had_no_room).then(|| self.decode(&key, json)?.ok()).flatten();
        let difference = self.shard.lock().observed(key, version, kept);
        if let Some((key, old, new)) = difference {
            self.announce((key, old.or(last), new));
        }
        Some(())
    }

    /// What to keep of an object. `unchanged` is what is kept already of this very version.
    fn admit(&self, key: &Key, json: &[u8], unchanged: Option<Kept<T>>) -> Option<Kept<T>> {
        let room = match &self.allowance {
            Some(allowance) => allowance.lock().admit(key, weigh(json)),
            None => Ok(()),
        };
        let had_no_room = matches!(&unchanged, Some(Err(object)) if object.cause == Cause::NoRoom);
        match room {
            Ok(()) => unchanged.filter(|_| !had_no_room).or_else(|| self.decode(key, json)),
            Err(_) if had_no_room => unchanged,
            Err(size) => {
                let unreadable = Unreadable::without_room(&self.kind, key, json, size);
                tracing::warn!(cause = %unreadable.problem, "an object is not kept");
                Some(Err(Arc::new(unreadable)))
            }
        }
    }

    fn release(&self, key: &Key) {
        if let Some(allowance) = &self.allowance {
            allowance.lock().release(key);
        }
    }

    fn decode(&self, key: &Key, json: &[u8]) -> Option<Kept<T>> {
        match serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(json)) {
            Ok(object) => reduce(object, self.keep).1.map(|kept| Ok(Arc::new(kept))),
            Err(error) => {
                let field = error.path().to_string();
                let unreadable = Unreadable::new(&self.kind, key, json, &field);
                let cluster = &self.labels.cluster;
                tracing::warn!(cluster, cause = %unreadable.problem, "an object is unreadable");
                Some(Err(Arc::new(unreadable)))
            }
        }
    }

    /// Marks the shard as unavailable, or with `None` as usable, and says whether all were told.
    fn set_unavailable(&self, unavailable: Option<CacheUnavailable>) -> bool {
        if !self.shard.lock().set_unavailable(unavailable.clone()) {
            return false;
        }
        let WatchLabels { cluster, resource, namespace } = &self.labels;
        let was_failing = self.failing.lock().take().is_some();
        if let Some(CacheUnavailable::Failed(error) | CacheUnavailable::Overdue(error)) =
            unavailable
        {
            tracing::warn!(cluster, resource, namespace, %error, "a watch fails and will be retried");
            *self.failing.lock() = Some(self.metrics.watch_failing(self.labels.clone()));
        } else if was_failing {
            tracing::info!(cluster, resource, namespace, "a watch has recovered");
        }
        let audience = self.shard.lock().take_audience();
        for place in audience.places(self.namespace.as_deref()) {
            self.tell(&Change::Availability(place));
        }
        audience == Audience::Everyone
    }

    fn announce(&self, (key, old, new): Difference<T>) {
        match self.gate.as_ref().map(|gate| gate.membership(&key.namespace)) {
            None | Some(Membership::Selected) => {}
            // The deletion of a namespace may be seen before those of its objects.
            Some(Membership::Absent) if new.is_none() => {}
            Some(Membership::Absent | Membership::NotSelected) => return,
        }
        let (key, old) = (&key, old.as_deref());
        match new.transpose() {
            Ok(new) => self.tell(&Change::Object { key, old, new: new.as_deref() }),
            Err(_) => self.tell(&Change::Unreadable { key, old }),
        }
    }

    fn tell(&self, change: &Change<T>) {
        tell(&self.listeners, change);
    }
}

/// Drops the bulky metadata that no module reads, then lets `keep` choose.
pub(super) fn reduce<K: Kind, T>(mut object: K, keep: fn(K) -> Option<T>) -> (Version, Option<T>) {
    let meta = object.meta_mut();
    meta.managed_fields = None;
    meta.annotations = meta.annotations.take().and_then(|mut annotations| {
        annotations.remove(LAST_APPLIED);
        Some(annotations).filter(|annotations| !annotations.is_empty())
    });
    (version_of(meta), keep(object))
}

pub(super) fn version_of(meta: &ObjectMeta) -> Version {
    parse(meta.resource_version.as_deref().unwrap_or_default())
}

fn parse(version: &str) -> Version {
    version.parse().unwrap_or_default()
}

fn identify(json: &[u8]) -> Result<(Key, Version), Fault> {
    let Header { metadata } = decode(json)?;
    Ok((Key::new(metadata.namespace, metadata.name), parse(&metadata.resource_version)))
}
