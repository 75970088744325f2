//! Which objects share a poller.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::{Arc, Weak};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use lanyard_runtime::{Key, Problem};
use parking_lot::Mutex;

use super::poller::Poller;

/// Objects share a poller, and so its cached values, only if all of this is the same.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PollerKey {
    /// The kind of the object that configures the store.
    pub kind: Cow<'static, str>,
    pub store: Key,
    /// The namespace whose Secrets and ServiceAccounts the store's credentials name.
    pub credential_namespace: String,
}

/// Tells one version of a store's spec from another: the object's UID and generation.
type SpecRevision = (Option<String>, Option<i64>);

/// The running pollers. A poller runs only while somebody else holds it.
#[derive(Default)]
pub struct PollerRegistry(Mutex<HashMap<PollerKey, (SpecRevision, Weak<Poller>)>>);

impl PollerRegistry {
    /// The poller for the spec of the object with `metadata`. A changed spec gets a new poller, so
    /// nothing that the old spec could read is served under the new one.
    pub fn get_or_start(
        &self,
        key: &PollerKey,
        metadata: &ObjectMeta,
        start: impl FnOnce() -> Result<Arc<Poller>, Problem>,
    ) -> Result<Arc<Poller>, Problem> {
        let revision = (metadata.uid.clone(), metadata.generation);
        let mut pollers = self.0.lock();
        let current = pollers.get(key).filter(|(known, _)| *known == revision);
        if let Some(poller) = current.and_then(|(_, poller)| poller.upgrade()) {
            return Ok(poller);
        }
        let poller = start()?;
        pollers.insert(key.clone(), (revision, Arc::downgrade(&poller)));
        Ok(poller)
    }

    pub fn running(&self, key: &PollerKey) -> Option<Arc<Poller>> {
        self.0.lock().get(key)?.1.upgrade()
    }

    pub fn remove(&self, key: &PollerKey) {
        self.0.lock().remove(key);
    }
}
