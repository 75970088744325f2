//! The marks that say which Secrets still owe restarts, and why those restarts fail.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use lanyard_runtime::{ApiError, Blocked, Change, Key, Problem, Queue};

use super::{Shelf, redacted};
use crate::engine::writer::marks::RESTART_PENDING;
use crate::engine::writer::{Held, PendingRestart};

/// Secrets that change in one poll should cost a workload that uses them all one restart.
const RESTART_DELAY: Duration = Duration::from_millis(500);

impl Shelf {
    /// Notices marks that this process did not write, such as an earlier leader's.
    pub(super) fn follow_marks(&self) {
        let (finder, marked) = (self.held.finder(), self.marked.clone());
        self.listen(move |change| match *change {
            Change::Availability(_) => {
                let secrets = finder.keys(|_, held| held.restart.is_some());
                secrets.iter().for_each(|secret| schedule(&marked, secret));
            }
            Change::Object { key, old, new: Some(new) } if new.is_marked_since(old) => {
                schedule(&marked, key);
            }
            _ => {}
        });
    }

    pub(super) fn restart_soon(&self, secret: &Key) {
        schedule(&self.marked, secret);
    }

    /// The namespaces in which some Secret has been marked.
    pub fn marked_namespaces(&self) -> &Queue<Key> {
        &self.marked
    }

    /// The marks in `namespace`, by the Secret's name.
    pub fn pending_restarts(&self, namespace: &str) -> BTreeMap<String, PendingRestart> {
        let pending = |key: &Key, held: &Held| {
            let restart = held.restart.as_ref().filter(|_| key.namespace == namespace)?;
            Some((key.name.clone(), restart.clone()))
        };
        self.held.finder().find(pending).into_iter().collect()
    }

    /// Takes the mark of `change` off a Secret. That of a later change stays.
    pub async fn unmark(&self, key: &Key, change: &str) -> Result<(), ApiError> {
        let Some(mut secret) = self.kube.get::<Secret>(key).await? else { return Ok(()) };
        if secret.annotations_mut().remove(RESTART_PENDING).is_some_and(|mark| mark == change) {
            // Not taken into the cache, where it could hide an edit that came just before it.
            self.kube.replace(&secret).await.map_err(|error| redacted(error, [&secret]))?;
        }
        Ok(())
    }

    /// Replaces the failures in `namespace`, given by the Secret's name, and requeues the owners
    /// for whom that is news.
    pub fn set_restart_failures(&self, namespace: &str, failures: BTreeMap<String, Problem>) {
        let mut known = self.restart_failures.lock();
        known.retain(|key, _| key.namespace != namespace || failures.contains_key(&key.name));
        let mut news = Vec::new();
        for (name, problem) in failures {
            let key = Key::new(namespace, name);
            if known.insert(key.clone(), problem.clone()) != Some(problem) {
                news.push(key);
            }
        }
        drop(known);
        news.iter().for_each(|key| self.held.notify(key));
    }

    /// Succeeds once the Secret at `key` owes no restart. Its owner is requeued when that changes.
    pub fn restarted(&self, key: &Key) -> Result<(), Blocked> {
        if !self.restarts || self.held.get(key)?.is_none_or(|held| held.restart.is_none()) {
            return Ok(());
        }
        Err(self.restart_failures.lock().get(key).cloned().map_or(Blocked::Waiting, Blocked::By))
    }
}

fn schedule(marked: &Queue<Key>, secret: &Key) {
    marked.push_within(Key::cluster_scoped(&secret.namespace), RESTART_DELAY);
}
