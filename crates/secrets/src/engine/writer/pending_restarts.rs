//! The Secrets of one cluster that are marked for restarts, and why those restarts fail.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use lanyard_runtime::{
    ApiError, Blocked, Cache, CacheUnavailable, Change, Key, Kube, Problem, Queue,
};
use parking_lot::Mutex;

use super::error::{WriteError, redacted};
use super::marks::RESTART_PENDING;
use super::observed::{ObservedSecret, PendingRestart, WatchedSecret};

/// Secrets that change in one poll should cost a workload that uses them all one restart.
const RESTART_DELAY: Duration = Duration::from_millis(500);

/// Shared by the writer, which sets the marks, and the restarter, which takes them off.
pub struct PendingRestarts {
    kube: Kube,
    cache: Arc<Cache<WatchedSecret, ObservedSecret>>,
    namespaces: Queue<Key>,
    failures: Mutex<HashMap<Key, Problem>>,
}

impl PendingRestarts {
    /// Also notices marks that this process did not write, such as an earlier leader's.
    pub(super) fn follow(kube: Kube, cache: Arc<Cache<WatchedSecret, ObservedSecret>>) -> Self {
        let namespaces = Queue::default();
        let (finder, queue) = (cache.finder(), namespaces.clone());
        cache.listen(move |change| match *change {
            Change::Availability(_) => {
                let secrets = finder.keys(|_, observed| observed.restart.is_some());
                secrets.iter().for_each(|secret| schedule(&queue, secret));
            }
            Change::Object { key, old, new: Some(new) } if new.is_marked_since(old) => {
                schedule(&queue, key);
            }
            _ => {}
        });
        Self { kube, cache, namespaces, failures: Mutex::default() }
    }

    /// For a mark that this process wrote, of which the cache tells no listener.
    pub(super) fn schedule(&self, secret: &Key) {
        schedule(&self.namespaces, secret);
    }

    /// For a mark that may have been passed over. One whose restarts fail is retried anyway.
    pub(super) fn resume(&self, key: &Key) {
        let is_marked =
            self.cache.get(key).ok().flatten().is_some_and(|seen| seen.restart.is_some());
        if is_marked && !self.failures.lock().contains_key(key) {
            self.schedule(key);
        }
    }

    /// Succeeds once the Secret at `key` has no mark. Its owner is requeued when that changes.
    pub(super) fn check_done(&self, key: &Key) -> Result<(), Blocked> {
        let observed = self.cache.get(key).map_err(WriteError::from)?;
        if observed.is_none_or(|observed| observed.restart.is_none()) {
            return Ok(());
        }
        Err(self.failures.lock().get(key).cloned().map_or(Blocked::Waiting, Blocked::By))
    }

    pub fn kube(&self) -> &Kube {
        &self.kube
    }

    /// The namespaces in which a Secret has been marked.
    pub fn queue(&self) -> &Queue<Key> {
        &self.namespaces
    }

    /// The marks in `namespace`, by the Secret's name.
    pub fn in_namespace(
        &self,
        namespace: &str,
    ) -> Result<BTreeMap<String, PendingRestart>, CacheUnavailable> {
        let secrets = self.cache.list_partly(namespace)?.readable.into_iter();
        Ok(secrets.filter_map(|(key, seen)| Some((key.name, seen.restart.clone()?))).collect())
    }

    /// Takes the mark of `change` off a Secret. The mark of a later change stays.
    pub async fn unmark(&self, key: &Key, change: &str) -> Result<(), ApiError> {
        let Some(mut secret) = self.kube.get::<Secret>(key).await? else { return Ok(()) };
        if secret.annotations_mut().remove(RESTART_PENDING).is_some_and(|mark| mark == change) {
            // Not recorded in the cache, where it could hide an edit that came just before it.
            self.kube.replace(&secret).await.map_err(|error| redacted(error, [&secret]))?;
        }
        Ok(())
    }

    /// Replaces the failures in `namespace`, given by the Secret's name, and requeues each owner
    /// whose failure is new.
    pub fn set_failures(&self, namespace: &str, failures: BTreeMap<String, Problem>) {
        let mut known = self.failures.lock();
        known.retain(|key, _| key.namespace != namespace || failures.contains_key(&key.name));
        let mut changed = Vec::new();
        for (name, problem) in failures {
            let key = Key::new(namespace, name);
            if known.insert(key.clone(), problem.clone()) != Some(problem) {
                changed.push(key);
            }
        }
        drop(known);
        changed.iter().for_each(|key| self.cache.notify(key));
    }
}

fn schedule(namespaces: &Queue<Key>, secret: &Key) {
    namespaces.push_within(Key::cluster_scoped(&secret.namespace), RESTART_DELAY);
}
