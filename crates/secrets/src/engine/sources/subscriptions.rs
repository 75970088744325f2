//! The items that each object of one kind reads.

use std::collections::HashMap;
use std::sync::Arc;

use lanyard_runtime::{Blocked, Key, Queue};
use lanyard_stores::ItemRef;
use parking_lot::Mutex;

use super::item::Item;
use super::poller::{Poller, Subscription};

pub struct Subscriptions {
    queue: Queue<Key>,
    by_object: Mutex<HashMap<Key, ObjectSubscriptions>>,
}

#[derive(Default)]
struct ObjectSubscriptions {
    subscriptions: Vec<Subscription>,
    /// The last seen value of the refresh annotation.
    refresh: Option<String>,
}

impl Subscriptions {
    /// Objects are pushed to `queue` when an item of theirs changes.
    pub fn new(queue: &Queue<Key>) -> Self {
        Self { queue: queue.clone(), by_object: Mutex::default() }
    }

    /// Makes `wanted` the items of the object at `key`, and returns what they hold, in order. A new
    /// value of `refresh` has them read again.
    pub fn read(
        &self,
        key: &Key,
        wanted: Vec<(Arc<Poller>, ItemRef)>,
        refresh: Option<&String>,
    ) -> Vec<Result<Arc<Item>, Blocked>> {
        let mut by_object = self.by_object.lock();
        let object = by_object.entry(key.clone()).or_default();
        if refresh.is_some() && object.refresh.as_ref() != refresh {
            object.subscriptions.iter().for_each(Subscription::refresh);
        }
        let mut before = std::mem::take(&mut object.subscriptions);
        let subscribe = |(poller, item): (Arc<Poller>, ItemRef)| {
            let kept = before.iter().position(|subscription| subscription.is_to(&poller, &item));
            kept.map_or_else(
                || poller.subscribe(item, &self.queue, key),
                |index| before.swap_remove(index),
            )
        };
        *object = ObjectSubscriptions {
            subscriptions: wanted.into_iter().map(subscribe).collect(),
            refresh: refresh.cloned(),
        };
        object.subscriptions.iter().map(Subscription::latest).collect()
    }

    /// Stops reading for the object at `key`. Values that nobody else reads are dropped.
    pub fn cancel(&self, key: &Key) {
        self.by_object.lock().remove(key);
    }
}
