//! A poller's task: makes the calls that its schedule asks for, and closes the store at the end.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures::future::OptionFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use lanyard_runtime::{Problem, Reason};
use lanyard_stores::{ErrorScope, Fetched, Poll, PollCause, PollStart, Store, StoreError};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until, timeout, timeout_at};

use super::call::{Call, Credential, Failure, Found, Known, PATIENCE, Read, Refresh};
use super::entry::Pace;
use super::item::{BlankFields, Item};
use super::kept::{KeptCredentials, Occasion};
use super::readers::Inbox;
use super::schedule::Schedule;
use super::traffic::{NamespaceMeter, Permit, Traffic};

/// Keeps a store that always has upkeep due from spinning.
const UPKEEP_GAP: Duration = Duration::from_millis(100);

/// What is not given back in this time is left to expire.
const CLOSE_DEADLINE: Duration = Duration::from_secs(15);

/// A store, and how it is read.
pub struct PollTarget {
    pub store: Box<dyn Store>,
    pub interval: Duration,
    /// The namespace that holds the credential. It is empty for the operator's own.
    pub namespace: Arc<str>,
    /// What `store` was opened with, if it takes its credential from the hub.
    pub credentials: Option<Arc<KeptCredentials>>,
}

pub struct PollTask {
    pub target: PollTarget,
    pub schedule: Arc<Mutex<Schedule>>,
    pub inbox: Arc<Inbox>,
    pub traffic: Arc<Traffic>,
    pub blanks: BlankFields,
}

/// The task while it polls.
struct Polling<'a> {
    task: &'a PollTask,
    call_ended: Notify,
    /// [`KeptCredentials::changes`], when the latest poll began.
    changes_polled: AtomicU64,
}

impl PollTask {
    /// Polls until `stop` ends, and then closes the store.
    pub async fn run(self, stop: impl Future<Output = ()>) {
        let polling = Polling { task: &self, call_ended: Notify::new(), changes_polled: 0.into() };
        tokio::select! {
            biased;
            () = stop => {}
            () = polling.dispatch() => {}
            () = polling.keep_up() => {}
        }
        let close = async {
            let permit = self.traffic.permit(&self.target.namespace).await;
            self.patiently(&self.target.namespace, self.target.store.close(), || drop(permit)).await
        };
        _ = timeout(CLOSE_DEADLINE, Box::pin(close)).await;
    }

    /// Makes a `call` for `namespace`, and ends its turn as soon as it ends or grows slow.
    async fn patiently<T>(
        &self,
        namespace: &Arc<str>,
        call: impl Future<Output = T>,
        end_turn: impl FnOnce(),
    ) -> (T, Pace) {
        let mut call = pin!(self.metered(namespace, call));
        let prompt = timeout(PATIENCE, &mut call).await;
        end_turn();
        match prompt {
            Ok(outcome) => (outcome, Pace::Prompt),
            Err(_) => {
                self.inbox.changed.notify_one();
                (call.await, Pace::Slow)
            }
        }
    }

    fn metered<F: Future>(&self, namespace: &Arc<str>, call: F) -> impl Future<Output = F::Output> {
        let meter = NamespaceMeter { traffic: self.traffic.clone(), namespace: namespace.clone() };
        lanyard_net::metered(Arc::new(meter), call)
    }
}

impl Polling<'_> {
    /// A call is chosen only once it has a permit, so that none is sent during a pause that has begun
    /// meanwhile, and a source waits for one permit at a time.
    async fn dispatch(&self) {
        let PollTask { target, schedule, inbox, traffic, .. } = self.task;
        let (mut calls, mut waiting) = (FuturesUnordered::new(), None);
        loop {
            let (has_call, wake_at) = {
                let (mut schedule, now) = (schedule.lock(), Instant::now());
                schedule.advance(now);
                (schedule.has_call(now), schedule.wake_at(now))
            };
            if has_call != waiting.is_some() {
                waiting = has_call.then(|| traffic.permit(&target.namespace).boxed());
            }
            tokio::select! {
                biased;
                Some(()) = calls.next() => self.call_ended.notify_one(),
                Some(permit) = OptionFuture::from(waiting.as_mut()) => {
                    waiting = None;
                    let call = schedule.lock().start_call(Instant::now());
                    calls.extend(call.map(|call| self.make(call, permit).boxed()));
                }
                () = inbox.changed.notified() => {}
                Some(()) = OptionFuture::from(wake_at.map(sleep_until)) => {}
            }
        }
    }

    async fn keep_up(&self) {
        let PollTarget { store, namespace, .. } = &self.task.target;
        self.call_ended.notified().await;
        loop {
            match self.task.metered(namespace, store.upkeep()).await {
                Some(due) => {
                    let due = due.max(Instant::now() + UPKEEP_GAP);
                    _ = timeout_at(due, self.call_ended.notified()).await;
                }
                None => self.call_ended.notified().await,
            }
        }
    }

    async fn make(&self, call: Call, Permit { prompt, open: _open }: Permit) {
        let task @ PollTask { target, schedule, .. } = self.task;
        let (owner, release) = (&target.namespace, || drop(prompt));
        match call {
            Call::BeginPoll(refresh, due) => {
                target.store.announce(due);
                let (outcome, _) = task.patiently(owner, self.begin_poll(refresh), release).await;
                schedule.lock().poll_began(outcome, Instant::now());
            }
            Call::Read(read) => {
                let end_turn = || {
                    release();
                    schedule.lock().end_turn(&read);
                };
                let reading = self.with_credential(self.read(&read));
                let (outcome, pace) = task.patiently(&read.namespace, reading, end_turn).await;
                schedule.lock().read_ended(&read, outcome, pace, Instant::now());
            }
            Call::Check => {
                let check = self.with_credential(target.store.check());
                let (outcome, _) = task.patiently(owner, check, release).await;
                schedule.lock().check_ended(outcome, Instant::now());
            }
            Call::RereadCredentials => {
                release();
                let credential = self.reread(self.changes_polled.load(Ordering::Relaxed)).await;
                schedule.lock().reread_ended(credential, Instant::now());
            }
        }
    }

    async fn begin_poll(&self, refresh: Refresh) -> Result<PollStart, Failure> {
        let PollTarget { store, interval, credentials, .. } = &self.task.target;
        if let Some(credentials) = credentials {
            if refresh != Refresh::Nobody {
                credentials.reread(Occasion::Refresh).await;
            }
            self.changes_polled.store(credentials.changes(), Ordering::Relaxed);
        }
        let cause = match refresh {
            Refresh::Owner => PollCause::Refresh,
            Refresh::Guest | Refresh::Nobody => PollCause::Schedule,
        };
        self.with_credential(store.begin_poll(Poll { interval: *interval, cause })).await
    }

    async fn read(&self, read: &Read) -> Result<Found, StoreError> {
        if read.item.is_folder() {
            // Boxed, so that the many reads of items do not each hold room for it.
            return self.list(read).boxed().await;
        }
        match (self.task.target.store.get(&read.item, read.known.as_cached()).await?, &read.known) {
            (Fetched::Item(item), _) => {
                Ok(Found::Item(Box::new(Item::shape(item, self.task.blanks))))
            }
            (Fetched::Unchanged, Known::Item(_)) => Ok(Found::Unchanged),
            (Fetched::Unchanged, Known::Nothing | Known::Bypass) => {
                let cause = "the store calls an item unchanged that it was asked to return";
                Err(Problem::new(Reason::SourceUnavailable, cause).fix("please report this").into())
            }
        }
    }

    async fn list(&self, read: &Read) -> Result<Found, StoreError> {
        let PollTask { target, schedule, .. } = self.task;
        let afford = |requests: usize| schedule.lock().afford(read, requests);
        let listing = lanyard_stores::list(&*target.store, &read.item.path, &afford).await?;
        Ok(Found::Item(Box::new(Item::folder(listing))))
    }

    /// A denial counts only if the credential has not been replaced, so a rotation shows no failure.
    async fn with_credential<T>(
        &self,
        call: impl Future<Output = Result<T, StoreError>>,
    ) -> Result<T, Failure> {
        let changes = self.changes_polled.load(Ordering::Relaxed);
        let error = match call.await {
            Ok(outcome) => return Ok(outcome),
            Err(error) => error,
        };
        let is_denial =
            error.scope == ErrorScope::Credential || error.problem.reason == Reason::SourceDenied;
        if is_denial && self.reread(changes).await == Credential::Replaced {
            return Err(Failure::OldCredential);
        }
        Err(Failure::Store(error))
    }

    async fn reread(&self, changes: u64) -> Credential {
        let Some(credentials) = &self.task.target.credentials else { return Credential::InUse };
        credentials.reread(Occasion::Denial).await;
        if credentials.changes() == changes { Credential::InUse } else { Credential::Replaced }
    }
}
