//! One item of a source: how far its next read has come, and what its last one gave. No I/O.

use std::sync::Arc;
use std::time::Duration;

use lanyard_runtime::backoff::Backoff;
use lanyard_runtime::{Blocked, Problem, Reason, Retry};
use lanyard_stores::{ItemRef, Metadata};
use tokio::time::Instant;

use super::call::{Found, Known};
use super::freshness::{Freshness, Tick};
use super::item::Item;
use super::lines::Place;
use super::readers::{Readers, Terms, Ticket};

/// How long past its time an item may go unchecked, and still count as current.
pub const GRACE: Duration = Duration::from_secs(60);

/// Short, because an object is often created a moment before its item.
const FIRST_RETRY: Duration = Duration::from_millis(500);

/// An item that was slow last time queues behind those that become due within this time.
const SLOW_HANDICAP: Duration = Duration::from_secs(20);

/// Why an item is to be read. A later reason includes the earlier ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Demand {
    /// Its interval or its wait after a failure is over.
    Routine,
    /// Somebody lacks its content.
    Content,
    /// Somebody has asked for a refresh, so no version is to be trusted.
    Refresh,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Idle,
    /// It belongs to the poll that is beginning.
    Beginning(Demand),
    Queued(Demand),
    Reading(Demand),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    Prompt,
    Slow,
}

pub struct Entry {
    pub id: u64,
    pub readers: Readers,
    pub stage: Stage,
    /// For the next poll to take up.
    pub demand: Option<Demand>,
    pub retry_at: Option<Instant>,
    /// Of its last read.
    pub pace: Pace,
    /// Since when it has waited for a read that shows what the store holds.
    due_since: Option<Instant>,
    /// When it joined the poll of its next or present read. Reset if that read may trust a cache.
    joined_at: Tick,
    /// The `joined_at` of the last read that trusted no cache, and showed what the store holds.
    fresh_at: Tick,
    failures: u32,
    /// Of the newest version seen. It outlasts failures, so no older version can follow one.
    newest: Option<Metadata>,
    /// Set while the store serves an older version than `newest`.
    regression: Option<Arc<Problem>>,
    /// The reported regression that the source's own namespace has accepted with a refresh.
    accepted: Option<Arc<Problem>>,
    /// Why subscribers cannot have the item. What is kept for them stays meanwhile.
    problem: Option<Arc<Problem>>,
}

impl Entry {
    pub fn new(id: u64) -> Self {
        Self {
            id,
            readers: Readers::default(),
            stage: Stage::Idle,
            demand: None,
            retry_at: None,
            pace: Pace::Prompt,
            due_since: None,
            joined_at: Tick::START,
            fresh_at: Tick::START,
            failures: 0,
            newest: None,
            regression: None,
            accepted: None,
            problem: None,
        }
    }

    /// The subscriber need not retry a failure, since the poller does.
    pub fn latest(&self, ticket: Ticket) -> Result<Arc<Item>, Blocked> {
        let failed = self.problem.as_deref().cloned().map(Err);
        let result = failed.or_else(|| self.readers.kept_for(ticket)).ok_or(Blocked::Waiting)?;
        result.map_err(|problem| problem.retry(Retry::OnChange).into())
    }

    pub fn freshness(&self, refreshed_at: Tick) -> Freshness {
        if self.fresh_at >= refreshed_at { Freshness::Fresh } else { Freshness::Awaited }
    }

    pub fn is_failing(&self) -> bool {
        self.problem.is_some()
    }

    pub fn was_read(&self) -> bool {
        self.newest.is_some() && !self.is_failing()
    }

    pub fn is_reading(&self) -> bool {
        matches!(self.stage, Stage::Reading(_))
    }

    /// When it stops counting as current, unless it is read before.
    pub fn deadline(&self) -> Option<Instant> {
        Some(self.due_since? + GRACE)
    }

    /// Asks for a read. A routine one is not added to one that is under way.
    pub fn want(&mut self, demand: Demand, now: Instant) {
        if demand > Demand::Routine || self.stage == Stage::Idle {
            self.demand = self.demand.max(Some(demand));
            self.due_since.get_or_insert(now);
        }
    }

    /// Lets the next refresh take an older version, if one has been reported. Only a person can tell a
    /// store that was restored from a replica that lags, and a guest may not decide that for all.
    pub fn accept_reported_regression(&mut self) {
        self.accepted = self.regression.clone().filter(|_| self.problem == self.regression);
    }

    /// Makes its demand a part of the poll that is beginning.
    pub fn join_poll(&mut self) {
        if let Some(demand) = self.demand.take().max(self.leave_poll()) {
            (self.stage, self.retry_at) = (Stage::Beginning(demand), None);
            self.joined_at = Tick::next();
        }
    }

    /// Returns why it was in a poll, if it was.
    fn leave_poll(&mut self) -> Option<Demand> {
        match std::mem::replace(&mut self.stage, Stage::Idle) {
            Stage::Idle => None,
            Stage::Beginning(demand) | Stage::Queued(demand) | Stage::Reading(demand) => {
                Some(demand)
            }
        }
    }

    /// Leaves its poll, to join the next.
    pub fn postpone(&mut self) {
        self.demand = self.demand.max(self.leave_poll());
    }

    /// Returns where it queues, if it was in a poll.
    pub fn queue(&mut self, now: Instant) -> Option<Place> {
        let demand = self.leave_poll()?;
        self.stage = Stage::Queued(demand);
        Some(match (demand, self.pace) {
            (Demand::Routine, Pace::Prompt) => Place::Routine(now),
            (Demand::Routine, Pace::Slow) => Place::Routine(now + SLOW_HANDICAP),
            (Demand::Content | Demand::Refresh, _) => Place::Urgent(now),
        })
    }

    pub fn start_reading(&mut self) -> Known {
        let met = self.demand.take_if(|demand| *demand < Demand::Refresh);
        let demand = self.leave_poll().max(met).unwrap_or(Demand::Routine);
        self.stage = Stage::Reading(demand);
        // A refresh that has failed is retried like any read, and still trusts no cache.
        if demand == Demand::Refresh || self.readers.await_refreshes() {
            return Known::Bypass;
        }
        self.joined_at = Tick::START;
        match (demand, &self.newest) {
            (Demand::Routine, Some(newest)) if !self.readers.lack_keys() => {
                Known::Item(newest.clone())
            }
            _ => Known::Nothing,
        }
    }

    /// Takes what a read has `found`, unless that is older than what an earlier read found.
    pub fn accept(&mut self, found: Found, item: &Arc<ItemRef>, terms: &Terms, now: Instant) {
        let is_refresh = self.leave_poll() == Some(Demand::Refresh);
        let accepted = self.accepted.take_if(|_| is_refresh);
        let is_confirmed = accepted.is_some() && accepted == self.regression;
        if let Found::Item(whole) = found {
            let newer = self.newest.as_ref().filter(|newest| whole.metadata.is_older_than(newest));
            if let Some(newest) = newer.filter(|_| !is_confirmed) {
                self.regression = Some(Arc::new(regression(item, newest)));
                return self.back_off(terms.interval, now);
            }
            self.newest = Some(whole.metadata.clone());
            self.readers.deliver(&whole, item, terms);
            self.demand.take_if(|demand| *demand == Demand::Content);
        }
        (self.failures, self.regression) = (0, None);
        self.due_since = self.demand.map(|_| now);
        self.show(None);
        self.settle_refreshes();
    }

    /// Takes the failure of its own read.
    pub fn fail(&mut self, problem: Problem, interval: Duration, now: Instant) {
        self.leave_poll();
        (self.due_since, self.regression) = (self.demand.map(|_| now), None);
        self.back_off(interval, now);
        let is_absent = problem.reason == Reason::ItemNotFound;
        self.show(Some(Arc::new(problem)));
        if is_absent {
            // What is kept is older than this read, so the store must not be able to call it unchanged.
            if let Some(newest) = &mut self.newest {
                newest.version = None;
            }
            self.settle_refreshes();
        }
    }

    /// For a read that has shown what the store holds.
    fn settle_refreshes(&mut self) {
        if self.joined_at > self.fresh_at {
            self.fresh_at = self.joined_at;
            self.readers.requeue_refreshed(self.fresh_at);
        }
    }

    /// Gives its read up, for a failure of the whole source, which is retried as a whole.
    pub fn fail_with_source(&mut self, problem: Arc<Problem>) {
        self.leave_poll();
        self.regression = None;
        self.show(Some(problem));
    }

    /// Has subscribers see `problem`, or with `None` the item.
    pub fn show(&mut self, problem: Option<Arc<Problem>>) {
        if self.problem != problem {
            self.problem = problem;
            self.readers.requeue_all();
        }
    }

    /// For an item that is past its [`Entry::deadline`]. `why` says what holds up its source.
    pub fn show_overdue(&mut self, why: impl FnOnce() -> Arc<Problem>) {
        let problem = self.regression.clone().or_else(|| self.problem.clone());
        self.show(Some(problem.unwrap_or_else(why)));
    }

    /// Once the wait nears the interval, the item is just read with all the others.
    fn back_off(&mut self, interval: Duration, now: Instant) {
        self.failures = self.failures.saturating_add(1);
        let wait = Backoff { first: FIRST_RETRY, most: interval }.after(self.failures);
        self.retry_at = (wait <= interval / 2).then(|| now + wait);
    }
}

fn regression(item: &ItemRef, newest: &Metadata) -> Problem {
    let number = newest.sequence.map(|sequence| sequence.number).unwrap_or_default();
    let cause = format!("the store serves an older version than {number}, which was read before");
    let fix = "repair the replica that lags; if the store was restored, write the item again, or \
               accept the older version with a new value of the annotation lanyard.dev/refresh \
               on the SecretSource";
    Problem::new(Reason::SourceUnavailable, cause).about(&item.path).fix(fix)
}
