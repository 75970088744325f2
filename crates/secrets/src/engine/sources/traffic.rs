//! Bounds on what all sources together have in flight. Namespaces take turns at each.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use futures::FutureExt;
use futures::future::BoxFuture;
use lanyard_net::{ReplyMeter, ReplySize};
use lanyard_runtime::{Slot, Slots, Width};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// How many calls the sources of one namespace may have open, slow ones included.
pub const OPEN_CALL_LIMIT: usize = 256;

pub struct Traffic {
    prompt_calls: Slots,
    /// For each namespace that has a call open.
    open_calls: Mutex<HashMap<Arc<str>, Weak<Semaphore>>>,
    /// Requests to the hub for credentials.
    pub credentials: Arc<Slots>,
    /// Replies of up to 2 MiB, which is 64 MiB in all.
    medium_replies: Slots,
    /// Replies of up to 32 MiB, which is 128 MiB in all.
    large_replies: Slots,
}

/// Leave to make one call to a store.
pub struct Permit {
    /// Given back once the call is slow, so that hung sources starve nobody.
    pub prompt: Slot,
    /// Held until the call ends.
    pub open: Option<OwnedSemaphorePermit>,
}

/// Has the replies for one namespace wait for room.
pub struct NamespaceMeter {
    pub traffic: Arc<Traffic>,
    pub namespace: Arc<str>,
}

impl Default for Traffic {
    fn default() -> Self {
        Self {
            prompt_calls: Slots::new(Width::shared(64)),
            open_calls: Mutex::default(),
            credentials: Arc::new(Slots::new(Width::shared(8))),
            medium_replies: Slots::new(Width::shared(32)),
            large_replies: Slots::new(Width::one_each(4)),
        }
    }
}

impl Traffic {
    /// Waits until a source of `namespace` may make a call.
    pub async fn permit(&self, namespace: &Arc<str>) -> Permit {
        // The semaphore is never closed.
        let open = self.open_calls_of(namespace).acquire_owned().await.ok();
        Permit { prompt: self.prompt_calls.take(namespace).await, open }
    }

    fn open_calls_of(&self, namespace: &Arc<str>) -> Arc<Semaphore> {
        let mut all = self.open_calls.lock();
        all.get(namespace).and_then(Weak::upgrade).unwrap_or_else(|| {
            all.retain(|_, calls| calls.strong_count() > 0);
            let calls = Arc::new(Semaphore::new(OPEN_CALL_LIMIT));
            all.insert(namespace.clone(), Arc::downgrade(&calls));
            calls
        })
    }
}

impl ReplyMeter for NamespaceMeter {
    fn admit(&self, size: ReplySize) -> BoxFuture<'_, Box<dyn Send>> {
        let slots = match size {
            ReplySize::Medium => &self.traffic.medium_replies,
            ReplySize::Large => &self.traffic.large_replies,
        };
        slots.take(&self.namespace).map(|slot| Box::new(slot) as Box<dyn Send>).boxed()
    }
}
