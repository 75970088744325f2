//! Writes our Secrets on one cluster.

use std::collections::BTreeSet;
use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use lanyard_api::lanyard::{HUB, REVISION};
use lanyard_runtime::cache::Watch;
use lanyard_runtime::conflict::{self, Attempt};
use lanyard_runtime::{
    ApiError, Blocked, Cache, CacheUnavailable, Change, Fault, Key, Kube, Problem, Reason, Slots,
    Width,
};
use parking_lot::Mutex;

use super::audit::AuditLog;
use super::desired::DesiredSecret;
use super::drift::{Drift, KnownGood};
use super::error::{WriteError, redacted};
use super::history::History;
use super::marks::{
    self, InstanceId, OWNER, Placement, RESTART_PENDING, RecordEpoch, UNWANTED_SINCE,
};
use super::observed::{ObservedSecret, PendingRestart, WatchedSecret};
use super::options::{RevisionMark, Takeover, WriteOptions};
use super::ownership::{self, Ownership};
use super::pending_restarts::PendingRestarts;
use super::plan;
use crate::data;
use crate::engine::owner::SecretOwner;

/// How often a write that meets a conflict is planned before the reconcile gives up.
const ATTEMPTS: usize = 3;

/// A namespace writes one Secret above this size at a time. Many at once keep an API server so busy
/// that other namespaces wait for it.
const LARGE_SECRET: usize = 64 << 10;

/// Watches only the Secrets that carry our label, and keeps none of their data.
pub struct SecretWriter {
    kube: Kube,
    instance: InstanceId,
    cache: Arc<Cache<WatchedSecret, ObservedSecret>>,
    drift: Arc<Mutex<Drift>>,
    pending_restarts: Option<Arc<PendingRestarts>>,
    large_writes: Slots,
    audit: AuditLog,
}

/// Whether a change of data is marked on the Secret, so that workloads restart for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Restarts {
    Enabled,
    Disabled,
}

impl SecretWriter {
    pub fn start(instance: InstanceId, watch: Watch, restarts: Restarts) -> Self {
        let kube = watch.kube.clone();
        let cluster = if watch.cluster.is_empty() { HUB } else { watch.cluster };
        let audit = AuditLog { cluster: cluster.to_owned() };
        let watch = Watch { labels: &instance.selector(), ..watch };
        let cache = Arc::new(Cache::keeping(watch, |secret: WatchedSecret| secret.observed));
        let drift = follow_drift(&cache);
        let pending_restarts = (restarts == Restarts::Enabled)
            .then(|| Arc::new(PendingRestarts::follow(kube.clone(), cache.clone())));
        let large_writes = Slots::new(Width::one_each(usize::MAX));
        Self { kube, instance, cache, drift, pending_restarts, large_writes, audit }
    }

    /// Our Secret at `key`, as last seen.
    pub fn get(&self, key: &Key) -> Result<Option<Arc<ObservedSecret>>, CacheUnavailable> {
        self.cache.get(key)
    }

    /// Succeeds while the cache can say what `namespace` holds.
    pub fn check_cache(&self, namespace: &str) -> Result<(), CacheUnavailable> {
        self.cache.get(&Key::new(namespace, "")).map(drop)
    }

    /// The namespaces in which one of our Secrets was last seen.
    pub fn namespaces(&self) -> BTreeSet<String> {
        self.cache.finder().find(|key, _| Some(key.namespace.clone())).into_iter().collect()
    }

    /// The namespaces in which `owner` was last seen to have a Secret called `name`.
    pub fn namespaces_of(&self, owner: &SecretOwner, name: &str) -> Vec<String> {
        self.cache.finder().find(|key, seen| {
            (key.name == name && seen.owner == *owner).then(|| key.namespace.clone())
        })
    }

    /// The copies that this instance has delivered to `namespace`.
    pub fn copies_in(
        &self,
        namespace: &str,
    ) -> Result<Vec<(Key, SecretOwner, RecordEpoch)>, CacheUnavailable> {
        let secrets = self.cache.list_partly(namespace)?.readable.into_iter();
        let copies = secrets.filter_map(|(key, seen)| {
            Some((key, seen.owner.clone(), seen.delivered_by(&self.instance)?.clone()))
        });
        Ok(copies.collect())
    }

    /// Calls `listener` when somebody else touches one of our Secrets, and when the cache becomes
    /// usable or unusable.
    pub fn listen(&self, listener: impl Fn(&Change<ObservedSecret>) + Send + Sync + 'static) {
        self.cache.listen(listener);
    }

    /// `None` if restarts are disabled.
    pub fn pending_restarts(&self) -> Option<&Arc<PendingRestarts>> {
        self.pending_restarts.as_ref()
    }

    /// Succeeds once the workloads that use the Secret at `key` have been restarted for its data.
    pub fn check_restarted(&self, key: &Key) -> Result<(), Blocked> {
        self.pending_restarts.as_ref().map_or(Ok(()), |pending| pending.check_done(key))
    }

    /// Has the restarts made for a mark on the Secret at `key`. It may have been passed over while
    /// nothing was delivered to its namespace.
    pub fn resume_restarts(&self, key: &Key) {
        self.pending_restarts.iter().for_each(|pending| pending.resume(key));
    }

    /// Lets an edit of the Secret at `key` stand for now. Pods may start with it, so undoing it later
    /// counts as a change.
    pub fn accept_edit(&self, key: &Key) {
        self.drift.lock().ended(key);
    }

    /// Makes the Secret at `key` match `desired`. If the cache shows that it does, no request is made.
    pub async fn apply(
        &self,
        key: &Key,
        desired: &DesiredSecret,
        placement: Placement<'_>,
        options: WriteOptions<'_>,
    ) -> Result<(), WriteError> {
        let observed = self.cache.get(key)?;
        if observed.as_ref().is_some_and(|seen| !options.replaces.covers(seen.content.revision)) {
            return Ok(());
        }
        let before_drift = self.drift.lock().known_good(key);
        let empty_keys = before_drift.as_ref().map(|before| &before.empty_keys);
        let empty_keys =
            empty_keys.or(observed.as_ref().map(|observed| &observed.content.empty_keys));
        let desired =
            &*desired.keeping_empty_keys(|key| empty_keys.is_some_and(|keys| keys.contains(key)));
        let has_drifted = before_drift.is_some();
        let is_current = before_drift.is_none_or(|before| before.data == desired.fingerprint.data)
            && observed.as_ref().is_some_and(|seen| {
                let revision = seen.content.revision;
                seen.matches(&self.instance, desired, placement)
                    && revision == options.revision_beside(revision, desired.keeps_existing_data())
            });

        let now = if is_current {
            Some(KnownGood::of(desired))
        } else {
            let is_large = data::size(&desired.data) > LARGE_SECRET;
            let tenant = &desired.meta.owner.key.namespace;
            let _turn = if is_large { Some(self.large_writes.take(tenant).await) } else { None };
            let expects_none =
                options.history == History::New && options.rival.is_none() && observed.is_none();
            let replaceable = observed.as_deref().filter(|_| !has_drifted).and_then(|seen| {
                Some((seen, seen.replaceable_at(&self.instance, desired, placement)?))
            });
            let read_and_write = |attempt| async move {
                let found = match (attempt, replaceable) {
                    (Attempt::First, Some(seen)) => {
                        self.replace_unread(key, seen, desired, placement, options).await?;
                        return Ok(Some(KnownGood::of(desired)));
                    }
                    (Attempt::First, None) if expects_none => None,
                    _ => self.kube.get::<Secret>(key).await?,
                };
                let revision = found.as_ref().map(|found| marks::revision(found.annotations()));
                if revision.is_some_and(|revision| !options.replaces.covers(revision)) {
                    return Ok(None);
                }
                self.write(key, found.as_ref(), desired, placement, options).await.map(Some)
            };
            conflict::retry_if(ATTEMPTS, is_conflict, read_and_write).await?
        };
        let Some(now) = now else { return Ok(()) };

        // The cache may have seen the next edit while the reply to our write was on its way.
        let is_edited = self
            .cache
            .get(key)
            .is_ok_and(|observed| observed.is_none_or(|observed| observed.data() != now.data));
        let mut drift = self.drift.lock();
        drift.ended(key);
        if is_edited && !desired.keeps_existing_data() {
            drift.began(key, now);
        }
        Ok(())
    }

    /// Rewrites a Secret of which the cache knows all but the data, at the resource `version` that
    /// it has there. If the cache is behind, the write meets a conflict.
    async fn replace_unread(
        &self,
        key: &Key,
        (seen, version): (&ObservedSecret, u64),
        desired: &DesiredSecret,
        placement: Placement<'_>,
        options: WriteOptions<'_>,
    ) -> Result<(), WriteError> {
        let mut secret = plan::create(&self.instance, key, desired, placement);
        secret.metadata.uid = Some(seen.uid.to_string());
        secret.metadata.resource_version = Some(version.to_string());
        let changes_data = seen.data() != desired.fingerprint.data;
        let kept_revision = seen.content.revision.filter(|_| !changes_data);
        marks::set(&mut secret, REVISION, options.revision_beside(kept_revision, false));
        let restarts = self.pending_restarts.as_ref().filter(|_| changes_data);
        let new_change = restarts.map(|_| PendingRestart::new_change());
        let change = new_change.or(seen.restart.as_ref().map(|restart| restart.change.clone()));
        marks::set(&mut secret, RESTART_PENDING, change);
        match self.kube.replace(&secret).await {
            Ok(written) => self.cache.record_write(written.into()),
            Err(error) if error.lost_race() => {
                let fault = Fault::Conflict("the cache is behind".to_owned());
                return Err(ApiError { fault, ..error }.into());
            }
            Err(error) => {
                // A webhook may have quoted the old values too.
                let found = self.kube.get::<Secret>(key).await?;
                return Err(redacted(error, found.iter().chain([&secret])).into());
            }
        }
        self.audit.wrote(&desired.meta.owner, &secret, &desired.versions);
        restarts.iter().for_each(|pending| pending.schedule(key));
        Ok(())
    }

    /// Creates the Secret or updates `found`, and returns what the Secret then holds.
    async fn write(
        &self,
        key: &Key,
        found: Option<&Secret>,
        desired: &DesiredSecret,
        placement: Placement<'_>,
        options: WriteOptions<'_>,
    ) -> Result<KnownGood, WriteError> {
        let data = found.and_then(|found| found.data.as_ref());
        let desired =
            &*desired.keeping_empty_keys(|key| data.is_some_and(|data| data.contains_key(key)));
        let ownership = found.map(|found| self.ownership(found, desired, placement, options));
        let found = found.zip(ownership.transpose()?);
        let mut secret = match (found, options.rival) {
            (Some((found, ownership)), _) => {
                plan::update(&self.instance, found, ownership, desired, placement)?
            }
            (None, None) => plan::create(&self.instance, key, desired, placement),
            (None, Some(rival)) => return Err(lost_to(rival, desired).into()),
        };
        let revision = match found {
            Some((found, Ownership::Ours)) if found.data == secret.data => {
                let old = marks::revision(found.annotations());
                options.revision_beside(old, desired.keeps_existing_data())
            }
            _ => options.revision.map(RevisionMark::number),
        };
        marks::set(&mut secret, REVISION, revision);

        let before_drift = self.drift.lock().known_good(key);
        let data_before_drift = before_drift.as_ref().map(|before| before.data);
        let needs_restart = self.pending_restarts.is_some()
            && ownership::changes_data(found, data_before_drift, options.history, desired);
        let new_change = needs_restart.then(PendingRestart::new_change);
        let change = new_change.or(before_drift.and_then(|before| before.pending_change));
        let is_marked = change.is_some();
        secret.annotations_mut().extend(change.map(|change| (RESTART_PENDING.to_owned(), change)));

        let written = match found {
            Some((found, _)) if *found == secret => return Ok(KnownGood::of(desired)),
            Some(_) => self.kube.replace(&secret).await,
            None => self.kube.create(&secret).await,
        };
        let written = written.map_err(|error| {
            redacted(error, found.iter().map(|(found, _)| *found).chain([&secret]))
        })?;
        self.audit.wrote(&desired.meta.owner, &secret, &desired.versions);
        match found {
            // The former owner must be requeued, to learn that the Secret is no longer its own.
            Some((_, Ownership::HandedOver | Ownership::Released)) => {
                self.cache.record_write_and_notify(written.into())
            }
            _ => self.cache.record_write(written.into()),
        }
        if let Some(pending) = self.pending_restarts.as_ref().filter(|_| is_marked) {
            pending.schedule(key);
        }
        Ok(KnownGood::of(desired))
    }

    /// A released Secret passes only to an owner of the same kind. Between kinds, a person decides.
    fn ownership(
        &self,
        found: &Secret,
        desired: &DesiredSecret,
        placement: Placement,
        options: WriteOptions,
    ) -> Result<Ownership, Problem> {
        Ownership::of(&self.instance, found, desired, placement).or_else(|conflict| {
            let holder = self.instance.owner(found.annotations());
            let is_released = options.rival.is_none()
                && holder.is_some_and(|holder| holder.kind == desired.meta.owner.kind)
                && ObservedSecret::of(found).as_ref().is_some_and(options.is_released);
            match options.takeover {
                _ if is_released => Ok(Ownership::Released),
                // No spec takes a Secret from another owner, hub or instance.
                _ if found.annotations().contains_key(OWNER) => Err(conflict),
                Takeover::Allowed if options.rival.is_none() => Ok(Ownership::HandedOver),
                Takeover::Refused(fix) => Err(conflict.fix(fix)),
                Takeover::Allowed | Takeover::NotAsked => Err(conflict),
            }
        })
    }

    /// The Secrets that `owner` has on this cluster. This scans the cache of its whole namespace.
    pub fn owned_by(&self, owner: &SecretOwner) -> Result<Vec<Key>, CacheUnavailable> {
        let secrets = self.cache.list(&owner.key.namespace)?.into_iter();
        Ok(secrets.filter(|(_, observed)| observed.owner == *owner).map(|(key, _)| key).collect())
    }

    /// Sets the owner references of a Secret that `owner` has, without touching its data.
    pub async fn set_owner_references(
        &self,
        key: &Key,
        owner: &SecretOwner,
        references: &[OwnerReference],
    ) -> Result<(), ApiError> {
        let observed = self.cache.get(key).ok().flatten();
        if observed.is_none_or(|seen| seen.owner != *owner || seen.has_references(references)) {
            return Ok(());
        }
        let Some(found) = self.read(key, owner).await? else { return Ok(()) };
        let mut secret = found.clone();
        plan::set_references(&mut secret, owner.kind, references);
        if secret != found {
            self.kube.replace(&secret).await.map_err(|error| redacted(error, [&secret]))?;
            self.audit.marked(owner, &secret);
        }
        Ok(())
    }

    /// Notes on a Secret of `owner` `since` when it has been unwanted, or with `None` that it is
    /// wanted again. Its data is not touched.
    pub async fn set_unwanted_since(
        &self,
        key: &Key,
        owner: &SecretOwner,
        since: Option<Timestamp>,
    ) -> Result<(), ApiError> {
        let Some(mut secret) = self.read(key, owner).await? else { return Ok(()) };
        marks::set(&mut secret, UNWANTED_SINCE, since);
        // Not recorded in the cache, where it could hide an edit that came just before it.
        self.kube.replace(&secret).await.map_err(|error| redacted(error, [&secret]))?;
        self.audit.marked(owner, &secret);
        Ok(())
    }

    /// Deletes a Secret that `owner` has, if `is_removable` accepts it as read from the API server.
    /// Returns whether a Secret was deleted.
    pub async fn remove(
        &self,
        key: &Key,
        owner: &SecretOwner,
        is_removable: impl Fn(&ObservedSecret) -> bool,
    ) -> Result<bool, ApiError> {
        let Some(found) = self.read(key, owner).await? else { return Ok(false) };
        if !ObservedSecret::of(&found).as_ref().is_some_and(is_removable) {
            return Ok(false);
        }
        self.kube.delete(&found).await.map_err(|error| redacted(error, [&found]))?;
        self.audit.removed(owner, &found);
        self.cache.record_deletion(&found.into());
        Ok(true)
    }

    /// Whether `owner` has a Secret at `key`. One that the cache lacks may only have lost its label.
    pub async fn has(&self, key: &Key, owner: &SecretOwner) -> Result<bool, WriteError> {
        let is_cached = self.cache.get(key)?.is_some_and(|observed| observed.owner == *owner);
        Ok(is_cached || self.read(key, owner).await?.is_some())
    }

    async fn read(&self, key: &Key, owner: &SecretOwner) -> Result<Option<Secret>, ApiError> {
        let found = self.kube.get::<Secret>(key).await?;
        Ok(found.filter(|secret| self.instance.owner(secret.annotations()).as_ref() == Some(owner)))
    }
}

/// Notices when somebody else edits or deletes a Secret.
fn follow_drift(cache: &Cache<WatchedSecret, ObservedSecret>) -> Arc<Mutex<Drift>> {
    let shared = Arc::<Mutex<Drift>>::default();
    let drift = shared.clone();
    cache.listen(move |change| match *change {
        // A new mark is a write of ours, whose reply is late or lost.
        Change::Object { key, old, new: Some(new) } if new.is_marked_since(old) => {
            drift.lock().ended(key);
        }
        Change::Object { key, old: Some(old), new }
            if new.is_none_or(|new| new.data() != old.data()) =>
        {
            let (data, empty_keys) = (old.data(), old.content.empty_keys.clone());
            let lost_restart = old.restart.as_ref().filter(|_| new.is_none());
            let pending_change = lost_restart.map(|restart| restart.change.clone());
            drift.lock().began(key, KnownGood { data, empty_keys, pending_change });
        }
        _ => {}
    });
    shared
}

fn is_conflict(error: &WriteError) -> bool {
    matches!(error, WriteError::Api(error) if conflict::is_conflict(error))
}

fn lost_to(rival: &str, desired: &DesiredSecret) -> Problem {
    let (kind, secret) = (desired.meta.owner.kind, &desired.meta.name);
    let cause = format!("{kind} {rival} asks for Secret {secret} too, and came first");
    Problem::new(Reason::SecretConflict, cause).fix("choose another target.name")
}
