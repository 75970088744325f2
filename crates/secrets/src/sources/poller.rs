//! Reads, in rounds, the items that somebody has subscribed to at one source.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use lanyard_runtime::backoff::{Backoff, jitter};
use lanyard_runtime::{Blocked, Key, Problem, Queue, Task, spawn};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout_at};

use super::item::{Item, ItemRef, Read};
use super::network::Network;
use super::provider::Provider;
use super::round;

/// Subscriptions that arrive together share a round, and no tenant can make rounds spin.
const ROUND_GAP: Duration = Duration::from_millis(100);

/// A refresh skips every cache, and anyone who reads through a source can ask for one.
const REFRESH_GAP: Duration = Duration::from_secs(1);

const RETRY: Backoff = Backoff { first: Duration::from_millis(500), most: Duration::from_secs(30) };

type Reading = Result<Arc<Item>, Problem>;

/// Polls one source until it is dropped.
pub struct Poller {
    board: Arc<Board>,
    _task: Task,
}

/// What the polling task and the subscribers share.
#[derive(Default)]
struct Board {
    state: Mutex<State>,
    demand: Notify,
}

#[derive(Default)]
struct State {
    entries: HashMap<Arc<ItemRef>, Entry>,
    health: Option<Result<(), Problem>>,
    subscriptions: u64,
    /// Why nothing is being read, while the vault is being left alone.
    paused: Option<Problem>,
    /// A whole round has been asked for, even if there is nothing to read.
    refreshing: bool,
}

struct Entry {
    reading: Option<Reading>,
    /// To be read in the next round, without waiting for the interval.
    demanded: bool,
    /// See [`Read::forced`].
    forced: bool,
    readers: Vec<Reader>,
}

struct Reader {
    subscription: u64,
    queue: Queue<Key>,
    key: Key,
}

/// Keeps an item polled, and its reader woken, until it is dropped.
pub struct Subscription {
    poller: Arc<Poller>,
    item: Arc<ItemRef>,
    id: u64,
}

/// Which items a round reads.
#[derive(Clone, Copy, PartialEq)]
enum Due {
    Demanded,
    DemandedAndFailed,
    All,
}

impl Poller {
    /// `health_changed` is called whenever [`Poller::health`] has a new answer.
    pub(super) fn start(
        provider: Provider,
        interval: Duration,
        network: Arc<Network>,
        health_changed: impl Fn() + Send + 'static,
    ) -> Self {
        let board = Arc::new(Board::default());
        Self {
            _task: spawn(poll(board.clone(), provider, interval, network, health_changed)),
            board,
        }
    }

    /// Whether the vault is usable; `None` until the first round has ended.
    pub fn health(&self) -> Option<Result<(), Problem>> {
        self.board.state.lock().health.clone()
    }

    /// Reads every item again now.
    pub fn refresh(&self) {
        let mut state = self.board.state.lock();
        state.entries.values_mut().for_each(|entry| entry.forced = true);
        state.refreshing = true;
        self.board.demand.notify_one();
    }

    /// Has `key` pushed to `queue` whenever the item, or the reason it cannot be read, changes.
    pub fn subscribe(
        self: &Arc<Self>,
        item: ItemRef,
        queue: &Queue<Key>,
        key: &Key,
    ) -> Subscription {
        let mut state = self.board.state.lock();
        state.subscriptions += 1;
        let (id, reading) = (state.subscriptions, state.paused.clone().map(Err));
        let entry = state.entries.entry(Arc::new(item));
        let item = entry.key().clone();
        let entry = entry.or_insert_with(|| {
            self.board.demand.notify_one();
            Entry { reading, demanded: true, forced: false, readers: Vec::with_capacity(1) }
        });
        entry.readers.push(Reader { subscription: id, queue: queue.clone(), key: key.clone() });
        Subscription { poller: self.clone(), item, id }
    }
}

impl Subscription {
    pub fn is_to(&self, poller: &Arc<Poller>, item: &ItemRef) -> bool {
        Arc::ptr_eq(&self.poller, poller) && *self.item == *item
    }

    /// Reads the item again now.
    pub fn refresh(&self) {
        let board = &self.poller.board;
        if let Some(entry) = board.state.lock().entries.get_mut(&self.item) {
            (entry.demanded, entry.forced) = (true, true);
            board.demand.notify_one();
        }
    }

    /// The outcome of the latest read.
    pub fn latest(&self) -> Result<Arc<Item>, Blocked> {
        let state = self.poller.board.state.lock();
        let reading = state.entries.get(&self.item).and_then(|entry| entry.reading.clone());
        Ok(reading.ok_or(Blocked::Waiting)??)
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let entries = &mut self.poller.board.state.lock().entries;
        let Some(entry) = entries.get_mut(&self.item) else { return };
        entry.readers.retain(|reader| reader.subscription != self.id);
        if entry.readers.is_empty() {
            entries.remove(&self.item);
        }
    }
}

async fn poll(
    board: Arc<Board>,
    mut provider: Provider,
    interval: Duration,
    network: Arc<Network>,
    health_changed: impl Fn(),
) {
    let (mut all_at, mut retry_at) = (Instant::now(), None);
    let mut failures = 0;
    loop {
        let demanded = timeout_at(retry_at.unwrap_or(all_at).min(all_at), board.demand.notified())
            .await
            .is_ok();
        let now = Instant::now();
        let round = if std::mem::take(&mut board.state.lock().refreshing) || now >= all_at {
            all_at = now + jitter(interval);
            Due::All
        } else if retry_at.is_some_and(|at| now >= at) {
            Due::DemandedAndFailed
        } else {
            Due::Demanded
        };
        let reads = board.state.lock().due(round);
        if round == Due::Demanded && reads.is_empty() {
            continue;
        }

        let publish = |item: &ItemRef, reading| board.state.lock().publish(item, reading);
        let health = match round::read(&mut provider, &reads, publish).await {
            // A token may be allowed to read and not to look itself up.
            Err(unwell) if unwell.lookup_denied && board.state.lock().any(Result::is_ok) => Ok(()),
            health => health,
        };
        let pause =
            health.as_ref().err().and_then(|unwell| Some((unwell.pause?, unwell.problem.clone())));
        let health = health.map_err(|unwell| unwell.problem);
        network.count_poll(health.is_ok());
        let failing = health.is_err() || board.state.lock().any(Result::is_err);
        if board.state.lock().health.replace(health.clone()) != Some(health) {
            health_changed();
        }

        // A new item is often created a moment before its secret, so it restarts the backoff.
        failures = if !failing {
            0
        } else if demanded {
            1
        } else {
            failures + 1
        };
        let retry = Instant::now() + RETRY.after(failures);
        let pending = retry_at.filter(|_| round == Due::Demanded);
        retry_at = failing.then(|| pending.map_or(retry, |pending| pending.min(retry)));
        let gap = if reads.iter().any(|read| read.forced) { REFRESH_GAP } else { ROUND_GAP };
        board.state.lock().pause(pause.as_ref().map(|(_, why)| why));
        sleep(pause.map_or(gap, |(pause, _)| pause.max(gap))).await;
        board.state.lock().pause(None);
    }
}

impl State {
    fn due(&mut self, round: Due) -> Vec<Read> {
        let mut due = Vec::new();
        for (item, entry) in &mut self.entries {
            let failed = matches!(entry.reading, Some(Err(_)));
            let demanded = std::mem::take(&mut entry.demanded);
            if demanded || round == Due::All || (failed && round == Due::DemandedAndFailed) {
                let previous =
                    entry.reading.as_ref().and_then(|reading| reading.as_ref().ok()).cloned();
                due.push(Read {
                    item: item.clone(),
                    previous,
                    forced: std::mem::take(&mut entry.forced),
                });
            }
        }
        // A few items that always hang must not make the same others look like an outage each time.
        fastrand::shuffle(&mut due);
        due
    }

    fn publish(&mut self, item: &ItemRef, reading: Reading) {
        let Some(entry) = self.entries.get_mut(item) else { return };
        if entry.reading.as_ref() != Some(&reading) {
            entry.reading = Some(reading);
            entry.readers.iter().for_each(|reader| reader.queue.push(reader.key.clone()));
        }
    }

    /// During a pause, an item that has not been read says why, instead of nothing.
    fn pause(&mut self, why: Option<&Problem>) {
        self.paused = why.cloned();
        let Some(why) = why else { return };
        let unread = self.entries.iter().filter(|(_, entry)| entry.reading.is_none());
        for item in unread.map(|(item, _)| item.clone()).collect::<Vec<_>>() {
            self.publish(&item, Err(why.clone()));
        }
    }

    fn any(&self, test: fn(&Reading) -> bool) -> bool {
        self.entries.values().filter_map(|entry| entry.reading.as_ref()).any(test)
    }
}
