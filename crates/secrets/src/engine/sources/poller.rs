//! The handle of one store's poller, and subscriptions to its items.

use std::sync::Arc;
use std::time::Duration;

use lanyard_runtime::{Blocked, Problem};
use lanyard_stores::{Issuer, ItemRef};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::call::Refresh;
use super::freshness::{Freshness, Tick};
use super::item::{Item, Keys};
use super::poll::PollTask;
use super::readers::{Applicant, Inbox, Ticket};
use super::schedule::Schedule;
use crate::engine::budget::Refusal;

/// Has one store polled until it is dropped.
pub struct Poller {
    /// Set if the store issues credentials. No poll uses it.
    pub issuer: Option<Arc<dyn Issuer>>,
    pub interval: Duration,
    schedule: Arc<Mutex<Schedule>>,
    inbox: Arc<Inbox>,
    /// The namespace that holds the credential.
    namespace: Arc<str>,
    _stop: oneshot::Sender<()>,
}

/// An item or a folder that an object asks for.
pub struct Wanted {
    pub poller: Arc<Poller>,
    pub item: ItemRef,
    pub keys: Keys,
}

/// Tells apart what one object subscribes to.
#[derive(PartialEq, Eq, Hash)]
pub struct Topic {
    /// Its address, which no other poller can have while a subscription holds it.
    poller: usize,
    item: Arc<ItemRef>,
    keys: Keys,
}

/// Keeps an item polled, and its subscriber informed, until it is dropped.
pub struct Subscription {
    poller: Arc<Poller>,
    item: Arc<ItemRef>,
    keys: Keys,
    ticket: Ticket,
}

impl Poller {
    /// The handle of `task`, which has to end when `stop` is dropped.
    pub(super) fn of(task: &PollTask, stop: oneshot::Sender<()>) -> Self {
        Self {
            issuer: task.target.store.issuer(),
            interval: task.target.interval,
            schedule: task.schedule.clone(),
            inbox: task.inbox.clone(),
            namespace: task.target.namespace.clone(),
            _stop: stop,
        }
    }

    /// Whether the store is usable; `None` until a poll has shown it.
    pub fn health(&self) -> Option<Result<(), Problem>> {
        self.schedule.lock().health()
    }

    /// Reads the credential and every item again now.
    pub fn refresh(&self) {
        self.change(Schedule::refresh_all);
    }

    fn change<R>(&self, change: impl FnOnce(&mut Schedule, Instant) -> R) -> R {
        let result = change(&mut self.schedule.lock(), Instant::now());
        self.inbox.changed.notify_one();
        result
    }
}

impl Wanted {
    pub(super) fn topic(&self) -> Topic {
        Topic::new(&self.poller, Arc::new(self.item.clone()), &self.keys)
    }
}

impl Topic {
    fn new(poller: &Arc<Poller>, item: Arc<ItemRef>, keys: &Keys) -> Self {
        Self { poller: Arc::as_ptr(poller).addr(), item, keys: keys.clone() }
    }
}

impl Subscription {
    /// Has the item read again, if it has not been since the applicant was `refreshed_at`. Fails if
    /// the applicant's namespace has no budget left for the reads.
    pub fn new(
        Wanted { poller, item, keys }: Wanted,
        applicant: Applicant,
        refreshed_at: Tick,
    ) -> Result<Self, Refusal> {
        let (item, ticket) = poller.change(|schedule, now| -> Result<_, Refusal> {
            let (item, ticket) = schedule.subscribe(item, &keys, applicant, now)?;
            // Nobody has just asked for this, so it has none of the powers of an owner's refresh.
            if schedule.freshness(&item, refreshed_at) == Freshness::Awaited {
                schedule.refresh(&item, ticket, Refresh::Guest, refreshed_at, now);
            }
            Ok((item, ticket))
        })?;
        Ok(Self { poller, item, keys, ticket })
    }

    pub fn topic(&self) -> Topic {
        Topic::new(&self.poller, self.item.clone(), &self.keys)
    }

    /// Reads the item again now, for an object in `namespace` that has asked for it `at` that tick.
    pub fn refresh(&self, namespace: &str, at: Tick) {
        let by = if *self.poller.namespace == *namespace { Refresh::Owner } else { Refresh::Guest };
        self.poller.change(|schedule, now| schedule.refresh(&self.item, self.ticket, by, at, now));
    }

    /// The result of the latest read, and whether that is from after `refreshed_at`. The subscriber
    /// need not retry a failure, since the poller does.
    pub fn latest(&self, refreshed_at: Tick) -> (Result<Arc<Item>, Blocked>, Freshness) {
        let schedule = self.poller.schedule.lock();
        (schedule.latest(&self.item, self.ticket), schedule.freshness(&self.item, refreshed_at))
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.poller.schedule.lock().unsubscribe(&self.item, self.ticket);
    }
}
