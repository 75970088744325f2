//! The handle of one store's poller, and subscriptions to its items.

use std::sync::Arc;

use lanyard_runtime::{Blocked, Problem};
use lanyard_stores::ItemRef;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::call::Refresh;
use super::item::{Item, Keys};
use super::poll::PollTask;
use super::readers::{Applicant, Inbox, Ticket};
use super::schedule::Schedule;
use crate::engine::budget::Refusal;

/// Has one store polled until it is dropped.
pub struct Poller {
    schedule: Arc<Mutex<Schedule>>,
    inbox: Arc<Inbox>,
    /// The namespace that holds the credential.
    namespace: Arc<str>,
    _stop: oneshot::Sender<()>,
}

/// An item that an object asks for.
pub struct Wanted {
    pub poller: Arc<Poller>,
    pub item: ItemRef,
    pub keys: Keys,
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

impl Subscription {
    /// Fails if the applicant's namespace has no budget left for the reads.
    pub fn new(
        Wanted { poller, item, keys }: Wanted,
        applicant: Applicant,
    ) -> Result<Self, Refusal> {
        let (item, ticket) =
            poller.change(|schedule, now| schedule.subscribe(item, &keys, applicant, now))?;
        Ok(Self { poller, item, keys, ticket })
    }

    pub fn is_to(&self, Wanted { poller, item, keys }: &Wanted) -> bool {
        Arc::ptr_eq(&self.poller, poller) && *self.item == *item && self.keys == *keys
    }

    /// Reads the item again now, for an object in `namespace`.
    pub fn refresh(&self, namespace: &str) {
        let by = if *self.poller.namespace == *namespace { Refresh::Owner } else { Refresh::Guest };
        self.poller.change(|schedule, now| schedule.refresh(&self.item, by, now));
    }

    /// The result of the latest read. The subscriber need not retry a failure, since the poller does.
    pub fn latest(&self) -> Result<Arc<Item>, Blocked> {
        self.poller.schedule.lock().latest(&self.item, self.ticket)
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.poller.schedule.lock().unsubscribe(&self.item, self.ticket);
    }
}
