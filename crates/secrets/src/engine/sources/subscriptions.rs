//! The items that each object of one kind reads.

use std::collections::HashMap;
use std::mem;
use std::sync::Arc;

use lanyard_runtime::{Blocked, Key, Queue};
use parking_lot::Mutex;

use super::freshness::{Freshness, RefreshToken, Tick};
use super::item::Item;
use super::poller::{Subscription, Topic, Wanted};
use super::readers::Applicant;
use crate::engine::budget::{Standing, Waiter};

pub struct Subscriptions {
    queue: Queue<Key>,
    /// An object's entry is empty while a [`Reading`] holds its contents.
    by_object: Mutex<HashMap<Key, ObjectSubscriptions>>,
}

#[derive(Default)]
struct ObjectSubscriptions {
    subscriptions: Vec<Subscription>,
    /// The last seen value of the refresh annotation.
    refresh: Option<Box<str>>,
    /// When that refresh was asked for, or [`Tick::START`] if none is.
    refreshed_at: Tick,
    /// Requeues the object when its namespace has room for an item that was refused.
    waiter: Option<Waiter>,
}

type Latest = Result<Arc<Item>, Blocked>;

/// The reads of one reconcile. An object has one at a time, and may hold it while it waits. If it
/// is dropped before [`Reading::finish`], every subscription stays.
pub struct Reading<'a> {
    owner: &'a Subscriptions,
    key: Key,
    standing: Standing,
    /// Without its subscriptions, which are in `unread` and `read`.
    object: ObjectSubscriptions,
    unread: HashMap<Topic, Subscription>,
    /// With what each gave, so that one reconcile sees one version of an item.
    read: HashMap<Topic, (Subscription, Latest)>,
    waiter: Option<Waiter>,
    freshness: Freshness,
}

impl Subscriptions {
    /// Objects are pushed to `queue` when an item of theirs changes.
    pub fn new(queue: &Queue<Key>) -> Self {
        Self { queue: queue.clone(), by_object: Mutex::default() }
    }

    /// Begins to say which items the object at `key` reads. A new or owed `refresh` has them all read
    /// again. The object's namespace pays, with its `standing`.
    pub fn begin(&self, key: &Key, refresh: RefreshToken<'_>, standing: Standing) -> Reading<'_> {
        let known = self.by_object.lock().insert(key.clone(), ObjectSubscriptions::default());
        let is_changed = known.as_ref().is_some_and(|old| old.refresh.as_deref() != refresh.value);
        let mut object = known.unwrap_or_default();
        object.refresh = refresh.value.map(Box::from);
        if refresh.value.is_none() {
            object.refreshed_at = Tick::START;
        } else if is_changed || (refresh.is_owed && object.refreshed_at == Tick::START) {
            object.refreshed_at = Tick::next();
            for subscription in &object.subscriptions {
                subscription.refresh(&key.namespace, object.refreshed_at);
            }
        }
        let subscriptions = mem::take(&mut object.subscriptions).into_iter();
        Reading {
            owner: self,
            key: key.clone(),
            standing,
            object,
            unread: subscriptions.map(|old| (old.topic(), old)).collect(),
            read: HashMap::new(),
            waiter: None,
            freshness: Freshness::Fresh,
        }
    }

    /// Stops reading for the object at `key`. Values that nobody else reads are dropped, at the
    /// latest when its [`Reading`] ends.
    pub fn cancel(&self, key: &Key) {
        self.by_object.lock().remove(key);
    }
}

impl Reading<'_> {
    /// Subscribes to what is `wanted`, and returns what its poller last read.
    pub fn read(&mut self, wanted: Wanted) -> Result<Arc<Item>, Blocked> {
        let topic = wanted.topic();
        if let Some((_, latest)) = self.read.get(&topic) {
            return latest.clone();
        }
        let subscription = match self.unread.remove(&topic) {
            Some(subscription) => subscription,
            None => self.subscribe(wanted)?,
        };
        let (latest, freshness) = subscription.latest(self.object.refreshed_at);
        if freshness == Freshness::Awaited {
            self.freshness = freshness;
        }
        self.read.insert(topic, (subscription, latest.clone()));
        latest
    }

    /// Drops the subscriptions that were not read. The answer is about what [`Reading::read`] has
    /// returned, and not about what a poller has read since.
    pub fn finish(mut self) -> Freshness {
        self.unread.clear();
        self.object.waiter = None;
        self.freshness
    }

    fn subscribe(&mut self, wanted: Wanted) -> Result<Subscription, Blocked> {
        let (key, queue) = (&self.key, &self.owner.queue);
        let applicant = Applicant { key, queue, standing: self.standing };
        let refusal = match Subscription::new(wanted, applicant, self.object.refreshed_at) {
            Ok(subscription) => return Ok(subscription),
            Err(refusal) => refusal,
        };
        if self.waiter.is_none() {
            let (queue, key) = (queue.clone(), key.clone());
            self.waiter = Some(refusal.when_room(move || queue.push(key)));
        }
        if self.object.refreshed_at != Tick::START {
            self.freshness = Freshness::Awaited;
        }
        Err(Blocked::By(refusal.problem()))
    }
}

impl Drop for Reading<'_> {
    fn drop(&mut self) {
        let mut object = mem::take(&mut self.object);
        object.subscriptions.reserve_exact(self.read.len() + self.unread.len());
        object.subscriptions.extend(self.read.drain().map(|(_, (subscription, _))| subscription));
        object.subscriptions.extend(self.unread.drain().map(|(_, subscription)| subscription));
        object.waiter = self.waiter.take().or(object.waiter.take());
        // There is no entry if the object was cancelled meanwhile.
        if let Some(entry) = self.owner.by_object.lock().get_mut(&self.key) {
            *entry = object;
        }
    }
}
