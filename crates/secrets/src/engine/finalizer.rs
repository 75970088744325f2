//! Removes the finalizer of an operator that Lanyard has replaced.
//!
//! Lanyard needs no finalizer, and nobody else would remove that one, so the object could never be
//! deleted.

use std::time::Duration;

use kube::ResourceExt;
use lanyard_runtime::{Action, Cache, Kind, Kube};
use serde_json::json;

#[derive(Clone, Copy)]
pub struct ForeignFinalizer {
    pub name: &'static str,
    /// Who set it, for the log.
    pub operator: &'static str,
}

impl ForeignFinalizer {
    pub fn is_on(&self, object: &impl Kind) -> bool {
        object.finalizers().iter().any(|finalizer| finalizer == self.name)
    }

    /// Removes the finalizer if `object` has it. [`Action::RequeueAfter`] means that `object` is
    /// now out of date.
    pub async fn release<K: Kind>(&self, hub: &Kube, cache: &Cache<K>, object: &K) -> Action {
        if !self.is_on(object) {
            return Action::AwaitChange;
        }
        let others = Vec::from_iter(object.finalizers().iter().filter(|name| *name != self.name));
        match hub.merge(object, json!({"metadata": {"finalizers": others}})).await {
            // The object may be gone now, so the reply must not go into the cache.
            Ok(released) if released.meta().deletion_timestamp.is_some() => Action::AwaitChange,
            Ok(released) => {
                cache.record_write(released);
                Action::RequeueAfter(Duration::ZERO)
            }
            Err(error) => {
                if !error.lost_race() {
                    tracing::warn!(%error, "cannot release {}'s finalizer", self.operator);
                }
                Action::Retry
            }
        }
    }
}
