//! Decides when to poll one store, for the items that somebody has subscribed to.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use lanyard_runtime::backoff::{Backoff, jitter};
use lanyard_runtime::{Blocked, Key, Problem, Queue, Retry, Task, spawn};
use lanyard_stores::{ItemRef, StoreError};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout_at};

use super::item::Item;
use super::metrics::PollCounter;
use super::poll::{DueRead, PollOutcome, PollTarget, ReadResult};

/// The least time between polls. Subscriptions that arrive together share a poll, and no tenant can
/// make the poller spin.
const POLL_GAP: Duration = Duration::from_millis(100);

/// The least time after a refresh, which skips every cache and which any subscriber can ask for.
const REFRESH_GAP: Duration = Duration::from_secs(1);

const RETRY: Backoff = Backoff { first: Duration::from_millis(500), most: Duration::from_secs(30) };

/// Polls one store until it is dropped.
pub struct Poller {
    shared: Arc<Shared>,
    _task: Task,
}

/// What the polling task and the subscribers share.
#[derive(Default)]
struct Shared {
    state: Mutex<PollState>,
    demand: Notify,
}

#[derive(Default)]
struct PollState {
    entries: HashMap<Arc<ItemRef>, Entry>,
    health: Option<Result<(), Problem>>,
    last_subscription: u64,
    /// Why nothing is being read, during a pause that the store asked for.
    paused: Option<Problem>,
    /// A full poll has been asked for, even if there is nothing to read.
    refreshing: bool,
}

struct Entry {
    /// `None` until the first read has ended.
    result: Option<ReadResult>,
    /// To be read in the next poll, without waiting for the interval.
    demanded: bool,
    /// See [`DueRead::forced`].
    forced: bool,
    subscribers: Vec<Subscriber>,
}

struct Subscriber {
    subscription: u64,
    queue: Queue<Key>,
    key: Key,
}

/// Keeps an item polled, and its subscriber informed, until it is dropped.
pub struct Subscription {
    poller: Arc<Poller>,
    item: Arc<ItemRef>,
    id: u64,
}

/// Which items a poll reads.
#[derive(Clone, Copy, PartialEq)]
enum Due {
    Demanded,
    DemandedAndFailed,
    All,
}

impl Poller {
    /// `health_changed` is called whenever [`Poller::health`] has a new answer.
    pub(super) fn start(
        target: PollTarget,
        polls: PollCounter,
        health_changed: impl Fn() + Send + 'static,
    ) -> Arc<Self> {
        let shared = Arc::new(Shared::default());
        Arc::new(Self { _task: spawn(run(shared.clone(), target, polls, health_changed)), shared })
    }

    /// A poller of `store` that reports to nobody.
    #[cfg(test)]
    pub fn fake(store: &lanyard_stores::fake::FakeStore, interval: Duration) -> Arc<Self> {
        let blanks = super::item::BlankFields::Skip;
        let target = PollTarget { store: store.connect(), interval, blanks };
        Self::start(target, PollCounter::default(), || {})
    }

    /// Whether the store is usable; `None` until the first poll has ended.
    pub fn health(&self) -> Option<Result<(), Problem>> {
        self.shared.state.lock().health.clone()
    }

    /// Reads every item again now.
    pub fn refresh(&self) {
        let mut state = self.shared.state.lock();
        state.entries.values_mut().for_each(|entry| entry.forced = true);
        state.refreshing = true;
        self.shared.demand.notify_one();
    }

    /// Has `key` pushed to `queue` whenever the item, or the reason it cannot be read, changes.
    pub fn subscribe(
        self: &Arc<Self>,
        item: ItemRef,
        queue: &Queue<Key>,
        key: &Key,
    ) -> Subscription {
        let mut state = self.shared.state.lock();
        state.last_subscription += 1;
        let (id, result) = (state.last_subscription, state.paused.clone().map(Err));
        let entry = state.entries.entry(Arc::new(item));
        let item = entry.key().clone();
        let entry = entry.or_insert_with(|| {
            self.shared.demand.notify_one();
            Entry { result, demanded: true, forced: false, subscribers: Vec::with_capacity(1) }
        });
        let subscriber = Subscriber { subscription: id, queue: queue.clone(), key: key.clone() };
        entry.subscribers.push(subscriber);
        Subscription { poller: self.clone(), item, id }
    }
}

impl Subscription {
    pub fn is_to(&self, poller: &Arc<Poller>, item: &ItemRef) -> bool {
        Arc::ptr_eq(&self.poller, poller) && *self.item == *item
    }

    /// Reads the item again now.
    pub fn refresh(&self) {
        let shared = &self.poller.shared;
        if let Some(entry) = shared.state.lock().entries.get_mut(&self.item) {
            (entry.demanded, entry.forced) = (true, true);
            shared.demand.notify_one();
        }
    }

    /// The result of the latest read. The subscriber need not retry a failure, since the poller does.
    pub fn latest(&self) -> Result<Arc<Item>, Blocked> {
        let state = self.poller.shared.state.lock();
        let result = state.entries.get(&self.item).and_then(|entry| entry.result.clone());
        result.ok_or(Blocked::Waiting)?.map_err(|problem| problem.retry(Retry::OnChange).into())
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let entries = &mut self.poller.shared.state.lock().entries;
        let Some(entry) = entries.get_mut(&self.item) else { return };
        entry.subscribers.retain(|subscriber| subscriber.subscription != self.id);
        if entry.subscribers.is_empty() {
            entries.remove(&self.item);
        }
    }
}

async fn run(
    shared: Arc<Shared>,
    mut target: PollTarget,
    polls: PollCounter,
    health_changed: impl Fn(),
) {
    let Shared { state, demand } = &*shared;
    let (mut all_at, mut retry_at) = (Instant::now(), None);
    let mut failures = 0;
    loop {
        let wake_at = retry_at.unwrap_or(all_at).min(all_at);
        let demanded = timeout_at(wake_at, demand.notified()).await.is_ok();
        let now = Instant::now();
        let due = if std::mem::take(&mut state.lock().refreshing) || now >= all_at {
            all_at = now + jitter(target.interval);
            Due::All
        } else if retry_at.is_some_and(|at| now >= at) {
            Due::DemandedAndFailed
        } else {
            Due::Demanded
        };
        let reads = state.lock().take_due(due);
        if due == Due::Demanded && reads.is_empty() {
            continue;
        }

        let publish = |item: &ItemRef, result| state.lock().publish(item, result);
        let error = match target.poll(&reads, publish).await {
            PollOutcome::Healthy => None,
            // A token may be allowed to read and not to look itself up.
            PollOutcome::CheckRefused(_) if state.lock().any(Result::is_ok) => None,
            PollOutcome::CheckRefused(error) | PollOutcome::Down(error) => Some(error),
        };
        polls.count(error.as_ref());
        let failing = error.is_some() || state.lock().any(Result::is_err);
        let health = error.as_ref().map_or(Ok(()), |error| Err(error.problem.clone()));
        if state.lock().health.replace(health.clone()) != Some(health) {
            health_changed();
        }

        // A new item is often created a moment before its secret, so it restarts the backoff.
        failures = match (failing, demanded) {
            (false, _) => 0,
            (true, true) => 1,
            (true, false) => failures + 1,
        };
        let retry = Instant::now() + RETRY.after(failures);
        let pending = retry_at.filter(|_| due == Due::Demanded);
        retry_at = failing.then(|| pending.map_or(retry, |pending| pending.min(retry)));

        let gap = if reads.iter().any(|read| read.forced) { REFRESH_GAP } else { POLL_GAP };
        if let Some(StoreError { problem, retry_after: Some(pause), .. }) = error {
            state.lock().pause(problem);
            sleep(pause.max(gap)).await;
            state.lock().paused = None;
        } else {
            sleep(gap).await;
        }
    }
}

impl PollState {
    fn take_due(&mut self, due: Due) -> Vec<DueRead> {
        let mut reads = Vec::new();
        for (item, entry) in &mut self.entries {
            let failed = matches!(entry.result, Some(Err(_)));
            let demanded = std::mem::take(&mut entry.demanded);
            if demanded || due == Due::All || (failed && due == Due::DemandedAndFailed) {
                reads.push(DueRead {
                    item: item.clone(),
                    previous: entry.result.clone().and_then(Result::ok),
                    forced: std::mem::take(&mut entry.forced),
                });
            }
        }
        // A few items that always hang must not make the same others look like an outage each time.
        fastrand::shuffle(&mut reads);
        reads
    }

    fn publish(&mut self, item: &ItemRef, result: ReadResult) {
        let Some(entry) = self.entries.get_mut(item) else { return };
        if entry.result.as_ref() != Some(&result) {
            entry.result = Some(result);
            for Subscriber { queue, key, .. } in &entry.subscribers {
                queue.push(key.clone());
            }
        }
    }

    /// During a pause, an item that has not been read says why, instead of nothing.
    fn pause(&mut self, why: Problem) {
        let unread = self.entries.iter().filter(|(_, entry)| entry.result.is_none());
        for item in unread.map(|(item, _)| item.clone()).collect::<Vec<_>>() {
            self.publish(&item, Err(why.clone()));
        }
        self.paused = Some(why);
    }

    fn any(&self, test: fn(&ReadResult) -> bool) -> bool {
        self.entries.values().filter_map(|entry| entry.result.as_ref()).any(test)
    }
}
