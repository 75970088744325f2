//! The items that each object of one kind reads.

use std::collections::HashMap;
use std::sync::Arc;

use lanyard_runtime::{Blocked, Key, Queue};
use parking_lot::Mutex;

use super::poller::Subscription;
use super::{Item, ItemRef, Poller};

pub struct Subscriptions {
    queue: Queue<Key>,
    by_object: Mutex<HashMap<Key, Vec<Subscription>>>,
}

impl Subscriptions {
    /// Objects are pushed to `queue` when an item of theirs changes.
    pub fn new(queue: &Queue<Key>) -> Self {
        Self { queue: queue.clone(), by_object: Mutex::default() }
    }

    /// Makes `wanted` the items of the object at `key`, and returns what they hold, in order.
    pub fn read(
        &self,
        key: &Key,
        wanted: Vec<(Arc<Poller>, ItemRef)>,
    ) -> Vec<Result<Arc<Item>, Blocked>> {
        let mut by_object = self.by_object.lock();
        let mut before = by_object.remove(key).unwrap_or_default();
        let subscribe = |(poller, item): (Arc<Poller>, ItemRef)| match before
            .iter()
            .position(|it| it.is_to(&poller, &item))
        {
            Some(index) => before.swap_remove(index),
            None => poller.subscribe(item, &self.queue, key),
        };
        let subscriptions: Vec<_> = wanted.into_iter().map(subscribe).collect();
        let items = subscriptions.iter().map(Subscription::latest).collect();
        by_object.insert(key.clone(), subscriptions);
        items
    }

    /// Stops reading for the object at `key`. Values that nobody else reads are dropped.
    pub fn cancel(&self, key: &Key) {
        self.by_object.lock().remove(key);
    }
}
