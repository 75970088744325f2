//! The items that each object of one kind reads.

use std::collections::HashMap;
use std::sync::Arc;

use lanyard_runtime::{Blocked, Key, Queue};
use parking_lot::Mutex;

use super::item::Item;
use super::poller::{Subscription, Wanted};
use super::readers::Applicant;
use crate::engine::budget::{Standing, Waiter};

pub struct Subscriptions {
    queue: Queue<Key>,
    by_object: Mutex<HashMap<Key, ObjectSubscriptions>>,
}

#[derive(Default)]
struct ObjectSubscriptions {
    subscriptions: Vec<Subscription>,
    /// The last seen value of the refresh annotation.
    refresh: Option<String>,
    /// Requeues the object when its namespace has room for an item that was refused.
    waiter: Option<Waiter>,
}

impl Subscriptions {
    /// Objects are pushed to `queue` when an item of theirs changes.
    pub fn new(queue: &Queue<Key>) -> Self {
        Self { queue: queue.clone(), by_object: Mutex::default() }
    }

    /// Makes `wanted` the items of the object at `key`, and returns what they hold, in order. A new
    /// value of `refresh` has them read again. The object's namespace pays, with its `standing`.
    pub fn read(
        &self,
        key: &Key,
        wanted: Vec<Wanted>,
        refresh: Option<&String>,
        standing: Standing,
    ) -> Vec<Result<Arc<Item>, Blocked>> {
        let mut by_object = self.by_object.lock();
        let object = by_object.entry(key.clone()).or_default();
        let mut before = std::mem::take(object);
        if refresh.is_some() && before.refresh.as_ref() != refresh {
            before.subscriptions.iter().for_each(|old| old.refresh(&key.namespace));
        }
        object.refresh = refresh.cloned();
        object.subscriptions.reserve_exact(wanted.len());
        let applicant = Applicant { key, queue: &self.queue, standing };
        let read = |wanted: Wanted| {
            let subscription = match before.subscriptions.iter().position(|old| old.is_to(&wanted))
            {
                Some(index) => before.subscriptions.swap_remove(index),
                None => Subscription::new(wanted, applicant).map_err(|refusal| {
                    let (queue, key) = (self.queue.clone(), key.clone());
                    object.waiter.get_or_insert_with(|| refusal.when_room(move || queue.push(key)));
                    Blocked::By(refusal.problem())
                })?,
            };
            let latest = subscription.latest();
            object.subscriptions.push(subscription);
            latest
        };
        wanted.into_iter().map(read).collect()
    }

    /// Stops reading for the object at `key`. Values that nobody else reads are dropped.
    pub fn cancel(&self, key: &Key) {
        self.by_object.lock().remove(key);
    }
}
