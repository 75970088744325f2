//! Reads, in rounds, the items that somebody has subscribed to at one source.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::stream::{self, StreamExt};
use lanyard_runtime::backoff::{Backoff, jitter};
use lanyard_runtime::{Blocked, Key, Problem, Queue, Task, spawn};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout_at};

use super::provider::{Network, Provider, Setback};
use crate::data::Noted;

/// The most requests that one source has in flight.
const WIDTH: usize = 8;

/// Subscriptions that arrive together share a round, and no tenant can make rounds spin.
const ROUND_GAP: Duration = Duration::from_millis(100);

const RETRY: Backoff = Backoff { first: Duration::from_millis(500), most: Duration::from_secs(30) };

/// An item at a source.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ItemRef {
    pub path: String,
}

/// What an item holds.
#[derive(Debug, Default, PartialEq)]
pub struct Item {
    pub content: Noted,
}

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
}

struct Entry {
    reading: Option<Reading>,
    /// To be read in the next round, without waiting for the interval.
    demanded: bool,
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
enum Round {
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

    /// Has `key` pushed to `queue` whenever the item, or the reason it cannot be read, changes.
    pub fn subscribe(
        self: &Arc<Self>,
        item: ItemRef,
        queue: &Queue<Key>,
        key: &Key,
    ) -> Subscription {
        let mut state = self.board.state.lock();
        state.subscriptions += 1;
        let id = state.subscriptions;
        let entry = state.entries.entry(Arc::new(item));
        let item = entry.key().clone();
        let entry = entry.or_insert_with(|| {
            self.board.demand.notify_one();
            Entry { reading: None, demanded: true, readers: Vec::with_capacity(1) }
        });
        entry.readers.push(Reader { subscription: id, queue: queue.clone(), key: key.clone() });
        Subscription { poller: self.clone(), item, id }
    }
}

impl Subscription {
    pub fn is_to(&self, poller: &Arc<Poller>, item: &ItemRef) -> bool {
        Arc::ptr_eq(&self.poller, poller) && *self.item == *item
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
        let round = if now >= all_at {
            all_at = now + jitter(interval);
            Round::All
        } else if retry_at.is_some_and(|at| now >= at) {
            Round::DemandedAndFailed
        } else {
            Round::Demanded
        };
        let items = board.state.lock().due(round);
        if round == Round::Demanded && items.is_empty() {
            continue;
        }

        let (health, pause) = board.read(&mut provider, &items).await;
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
        let pending = retry_at.filter(|_| round == Round::Demanded);
        retry_at = failing.then(|| pending.map_or(retry, |pending| pending.min(retry)));
        sleep(pause.unwrap_or_default().max(ROUND_GAP)).await;
    }
}

impl Board {
    /// One round. Returns the source's health, and the pause that the vault asked for.
    async fn read(
        &self,
        provider: &mut Provider,
        items: &[Arc<ItemRef>],
    ) -> (Result<(), Problem>, Option<Duration>) {
        if let Err(Setback { problem, pause }) = provider.begin().await {
            items.iter().for_each(|item| self.state.lock().publish(item, Err(problem.clone())));
            return (Err(problem), pause);
        }
        let provider = &*provider;
        let outage = Mutex::new(Outage::default());
        let reads = stream::iter(items).for_each_concurrent(WIDTH, |item| async {
            let certain = outage.lock().certain();
            let result = match certain {
                Some(setback) => Err(setback),
                None => provider.read(item).await,
            };
            outage.lock().record(result.as_ref().err());
            self.state.lock().publish(item, result.map_err(|setback| setback.problem));
        });
        reads.await;

        let outage = outage.into_inner().latest;
        let pause = outage.as_ref().and_then(|setback| setback.pause);
        let health = match outage {
            _ if self.state.lock().any(Result::is_ok) => Ok(()),
            Some(setback) => Err(setback),
            None => provider.check().await,
        };
        let pause = pause.or(health.as_ref().err().and_then(|setback| setback.pause));
        (health.map_err(|setback| setback.problem), pause)
    }
}

/// Spares a vault that is down, or that asks for a pause, the rest of a round.
#[derive(Default)]
struct Outage {
    latest: Option<Setback>,
    in_a_row: usize,
}

impl Outage {
    fn record(&mut self, setback: Option<&Setback>) {
        if self.certain().is_none() {
            let setback = setback.filter(|setback| setback.is_outage());
            self.in_a_row = setback.map_or(0, |_| self.in_a_row + 1);
            self.latest = setback.cloned().or(self.latest.take());
        }
    }

    fn certain(&self) -> Option<Setback> {
        self.latest.clone().filter(|setback| self.in_a_row >= WIDTH || setback.pause.is_some())
    }
}

impl State {
    fn due(&mut self, round: Round) -> Vec<Arc<ItemRef>> {
        let mut due = Vec::new();
        for (item, entry) in &mut self.entries {
            let failed = matches!(entry.reading, Some(Err(_)));
            let demanded = std::mem::take(&mut entry.demanded);
            if demanded || round == Round::All || (failed && round == Round::DemandedAndFailed) {
                due.push(item.clone());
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

    fn any(&self, test: fn(&Reading) -> bool) -> bool {
        self.entries.values().filter_map(|entry| entry.reading.as_ref()).any(test)
    }
}
