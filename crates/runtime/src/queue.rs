//! Turns a stream of "look at this again" into reconciles.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Display;
use std::hash::Hash;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::Instant;

use crate::action::Action;
use crate::backoff::Backoff;
use crate::metrics::ReconcileMetrics;
use crate::turns::{Turns, Width};
use crate::{Key, Task, spawn};

/// Enough reconciles at once to keep an API server busy, and few enough to be fair to its other users.
const HUB_WIDTH: usize = 24;
const BACKOFF: Backoff =
    Backoff { first: Duration::from_millis(50), most: Duration::from_secs(15) };

/// What a [`Queue`] can hold.
pub trait QueueKey: Clone + Ord + Hash + Display + Send + 'static {
    /// The namespace whose turn the key's reconcile takes.
    fn tenant(&self) -> &str;
}

/// A cluster-scoped key, such as that of a Namespace, is a tenant of its own.
impl QueueKey for Key {
    fn tenant(&self) -> &str {
        self.scope().unwrap_or(&self.name)
    }
}

/// The keys that need a reconcile.
///
/// A key has at most one reconcile at a time. Pushes that arrive during a reconcile cause one more.
/// Namespaces are served in turn, and each one's keys in order.
pub struct Queue<K>(Arc<Shared<K>>);

struct Shared<K> {
    state: Mutex<State<K>>,
    changed: Notify,
}

struct State<K> {
    ready: Turns<K>,
    timers: BTreeSet<(Instant, K)>,
    slots: HashMap<K, Slot>,
}

#[derive(Default)]
struct Slot {
    wanted: bool,
    running: bool,
    due: Option<Instant>,
    failures: u32,
}

impl<K: QueueKey> Queue<K> {
    /// Asks for a reconcile of `key`.
    pub fn push(&self, key: K) {
        self.0.state.lock().want(key);
        self.0.changed.notify_one();
    }

    /// Asks for a reconcile of each of `keys`.
    pub fn extend(&self, keys: impl IntoIterator<Item = K>) {
        keys.into_iter().for_each(|key| self.push(key));
    }

    /// Asks for a reconcile of `key` within `wait`.
    pub fn push_within(&self, key: K, wait: Duration) {
        self.0.state.lock().schedule(key, Instant::now() + wait);
        self.0.changed.notify_one();
    }

    /// Runs reconciles, at most `width` at once, until the future is dropped. The last quarter of
    /// `width` is kept for namespaces that have none running, so one that hangs blocks no other.
    ///
    /// A reconcile that panics is retried like one that failed.
    pub async fn run<F>(&self, metrics: ReconcileMetrics, width: usize, reconcile: impl Fn(K) -> F)
    where
        F: Future<Output = Action> + Send + 'static,
    {
        let (mut running, width) = (JoinSet::new(), Width::shared(width));
        let finish = |(key, next, took): (K, Action, Duration)| {
            metrics.record(next, took);
            self.0.state.lock().finish(key, next, Instant::now());
        };
        loop {
            while let Some(Ok(ended)) = running.try_join_next() {
                finish(ended);
            }
            let started = Instant::now();
            let key = self.0.state.lock().start(started, width);
            if let Some(key) = key {
                let outcome = AssertUnwindSafe(reconcile(key.clone())).catch_unwind();
                running.spawn(async move {
                    let next = outcome.await.unwrap_or_else(|_| {
                        tracing::error!(object = %key, "a pass panicked; please report this");
                        Action::Retry
                    });
                    (key, next, started.elapsed())
                });
                // A reconcile may never wait. This lets sockets and timers be served between two.
                tokio::task::yield_now().await;
                continue;
            }
            let timer = self.0.state.lock().timers.first().map(|(due, _)| *due);
            tokio::select! {
                Some(Ok(ended)) = running.join_next() => finish(ended),
                () = self.0.changed.notified() => {}
                () = tokio::time::sleep_until(timer.unwrap_or(started)), if timer.is_some() => {}
            }
        }
    }
}

impl Queue<Key> {
    /// Runs `reconcile` on `context` for each key, in a task of its own.
    pub fn serve<C, F>(
        &self,
        metrics: ReconcileMetrics,
        context: Arc<C>,
        reconcile: fn(Arc<C>, Key) -> F,
    ) -> Task
    where
        C: Send + Sync + 'static,
        F: Future<Output = Action> + Send + 'static,
    {
        let queue = self.clone();
        spawn(
            async move { queue.run(metrics, HUB_WIDTH, |key| reconcile(context.clone(), key)).await },
        )
    }
}

impl<K: QueueKey> State<K> {
    fn want(&mut self, key: K) {
        let slot = self.slots.entry(key.clone()).or_default();
        if let Some(due) = slot.due.take() {
            self.timers.remove(&(due, key.clone()));
        }
        if !std::mem::replace(&mut slot.wanted, true) && !slot.running {
            self.ready.push(key.tenant(), key.clone());
        }
    }

    fn start(&mut self, now: Instant, width: Width) -> Option<K> {
        while let Some((_, key)) = self.timers.first().filter(|(due, _)| *due <= now).cloned() {
            self.want(key);
        }
        let key = self.ready.start(width)?;
        let slot = self.slots.entry(key.clone()).or_default();
        (slot.wanted, slot.running) = (false, true);
        Some(key)
    }

    fn finish(&mut self, key: K, next: Action, now: Instant) {
        self.ready.finish(key.tenant());
        let slot = self.slots.entry(key.clone()).or_default();
        slot.running = false;
        slot.failures = if next == Action::Retry { slot.failures.saturating_add(1) } else { 0 };
        if slot.wanted {
            return self.ready.push(key.tenant(), key.clone());
        }
        let wait = match next {
            Action::AwaitChange => {
                if slot.due.is_none() {
                    self.forget(&key);
                }
                return;
            }
            Action::RequeueAfter(wait) => wait,
            Action::Retry => BACKOFF.after(slot.failures),
        };
        self.schedule(key, now + wait);
    }

    /// Also gives back the memory of a burst, since there can be a queue for each cluster.
    fn forget(&mut self, key: &K) {
        self.slots.remove(key);
        if self.slots.len() <= self.slots.capacity() / 4 {
            self.slots.shrink_to_fit();
        }
        if self.timers.is_empty() {
            self.timers = BTreeSet::new();
        }
    }

    fn schedule(&mut self, key: K, due: Instant) {
        let slot = self.slots.entry(key.clone()).or_default();
        if slot.wanted || slot.due.is_some_and(|sooner| sooner <= due) {
            return;
        }
        if let Some(later) = slot.due.replace(due) {
            self.timers.remove(&(later, key.clone()));
        }
        self.timers.insert((due, key));
    }
}

impl<K> Default for State<K> {
    fn default() -> Self {
        Self { ready: Turns::default(), timers: BTreeSet::new(), slots: HashMap::new() }
    }
}

impl<K> Default for Queue<K> {
    fn default() -> Self {
        Self(Arc::new(Shared { state: Mutex::default(), changed: Notify::new() }))
    }
}

impl<K> Clone for Queue<K> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering};

    use super::*;
    use crate::metrics::Metrics;

    const WIDTH: Width = Width::shared(4);

    impl QueueKey for &'static str {
        fn tenant(&self) -> &str {
            self
        }
    }

    #[test]
    fn pushes_during_a_pass_cause_exactly_one_more() {
        let (mut state, now) = (State::default(), Instant::now());
        state.want("a");
        state.want("a");
        assert_eq!((state.start(now, WIDTH), state.start(now, WIDTH)), (Some("a"), None));
        state.want("a");
        state.want("a");
        assert_eq!(state.start(now, WIDTH), None, "one pass at a time");
        state.finish("a", Action::AwaitChange, now);
        assert_eq!((state.start(now, WIDTH), state.start(now, WIDTH)), (Some("a"), None));
        state.finish("a", Action::AwaitChange, now);
        assert_eq!(state.slots.capacity(), 0, "a key at rest takes no memory");
    }

    #[test]
    fn a_failure_waits_unless_something_changes() {
        let (mut state, now) = (State::default(), Instant::now());
        state.want("a");
        state.start(now, WIDTH);
        state.finish("a", Action::Retry, now);
        assert_eq!(state.start(now, WIDTH), None);
        assert_eq!(state.start(now + BACKOFF.first, WIDTH), Some("a"));
        state.finish("a", Action::Retry, now);
        assert_eq!(state.start(now + BACKOFF.first, WIDTH), None, "the wait has doubled");
        state.want("a");
        assert_eq!(state.start(now, WIDTH), Some("a"));
        assert!(state.timers.is_empty());
    }

    #[tokio::test]
    async fn a_panic_costs_one_pass() {
        let queue = Queue::default();
        let (reconciles, recovered) = (Arc::new(AtomicU32::new(0)), Arc::new(Notify::new()));
        queue.push("a");
        let run = queue.run(Metrics::default().reconciles("test"), 1, |_| {
            let (reconciles, recovered) = (reconciles.clone(), recovered.clone());
            async move {
                assert!(reconciles.fetch_add(1, Ordering::SeqCst) > 0, "the first pass panics");
                recovered.notify_one();
                Action::AwaitChange
            }
        });
        tokio::select! { () = run => {}, () = recovered.notified() => {} }
        assert_eq!(reconciles.load(Ordering::SeqCst), 2);
    }

    #[tokio::test(start_paused = true)]
    async fn a_namespace_whose_reconciles_hang_fills_the_hub_and_delays_no_other() {
        let (queue, started) = (Queue::default(), Arc::new(Mutex::new(Vec::new())));
        let metrics = Metrics::default().reconciles("test");
        let _serving = queue.serve(metrics, started.clone(), |started, key| async move {
            started.lock().push(key.namespace.clone());
            if key.namespace == "stuck" {
                tokio::time::sleep(Duration::from_secs(35)).await;
            }
            Action::AwaitChange
        });
        for (namespace, expected) in [("stuck", 18), ("quiet", 100)] {
            queue.extend((0..100).map(|name| Key::new(namespace, name.to_string())));
            tokio::time::sleep(Duration::from_millis(1)).await;
            assert_eq!(std::mem::take(&mut *started.lock()), vec![namespace; expected]);
        }
    }

    #[tokio::test]
    async fn a_socket_is_served_between_reconciles_that_never_wait() {
        let (queue, count) = (Queue::default(), AtomicU32::new(0));
        let (sender, receiver) = std::os::unix::net::UnixDatagram::pair().unwrap();
        receiver.set_nonblocking(true).unwrap();
        let receiver = tokio::net::UnixDatagram::from_std(receiver).unwrap();
        queue.extend((0..1000).map(|name| Key::new("busy", name.to_string())));
        let run = queue.run(Metrics::default().reconciles("test"), HUB_WIDTH, |_| {
            if count.fetch_add(1, Ordering::SeqCst) == 100 {
                sender.send(b"event").unwrap();
            }
            std::future::ready(Action::AwaitChange)
        });
        tokio::select! { biased; _ = receiver.readable() => {}, () = run => {} }
        assert!(count.load(Ordering::SeqCst) <= 102, "{count:?}");
    }
}
