//! Decides which call a poller makes next, and what its outcome means. No I/O.
//!
//! Failed reads alone never prove an outage: a tenant chose their paths, and could otherwise take a
//! shared source down for everyone. After a few reads with no answer, a check of the store decides.

use std::sync::Arc;

use lanyard_runtime::{Blocked, Problem, Reason};
use lanyard_stores::{ErrorScope, ItemRef, PollStart, StoreError};
use tokio::time::Instant;

use super::agenda::Agenda;
use super::call::{Call, Credential, Failure, Found, Read, Refresh};
use super::entry::{Demand, Entry, Pace, Stage};
use super::freshness::{Freshness, Tick};
use super::health::{Health, Severity};
use super::item::{Item, Keys};
use super::lines::Lines;
use super::metrics::PollCounter;
use super::readers::{Applicant, Terms, Ticket};
use super::throttle::Throttle;
use crate::engine::budget::Refusal;

/// How many reads are sent to a store that does not answer, before it is checked.
pub const UNANSWERED_LIMIT: usize = 8;

pub struct Schedule {
    terms: Terms,
    agenda: Agenda,
    lines: Lines,
    throttle: Throttle,
    health: Health,
    polls: PollCounter,
    running: Running,
    /// What the latest poll has shown. `None` once it has ended.
    evidence: Option<Evidence>,
    /// The reads that have been sent since the store last answered.
    unanswered: usize,
    /// While it is replaced, reads wait for a poll to take the new one up.
    credential: Credential,
    last_id: u64,
}

/// The calls in flight.
#[derive(Default)]
struct Running {
    /// The beginning of a poll, and the refresh that it serves.
    beginning: Option<Refresh>,
    reads: usize,
    /// The reads that still hold their turn.
    prompt_reads: usize,
    check: Option<Check>,
    is_rereading: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Check {
    Decisive,
    /// The store has answered another call meanwhile, so it is not down.
    Overtaken,
}

/// What shows that the store works.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Evidence {
    Nothing,
    Checked,
    Read,
}

/// The kinds of [`Call`].
enum Next {
    BeginPoll,
    Read,
    Check,
    RereadCredentials,
}

/// What subscribers do.
impl Schedule {
    pub fn new(terms: Terms, health: Health, polls: PollCounter, now: Instant) -> Self {
        Self {
            agenda: Agenda::new(terms.interval, now),
            terms,
            lines: Lines::default(),
            throttle: Throttle::default(),
            health,
            polls,
            running: Running::default(),
            evidence: None,
            unanswered: 0,
            credential: Credential::InUse,
            last_id: 0,
        }
    }

    pub fn health(&self) -> Option<Result<(), Problem>> {
        self.health.get()
    }

    pub fn subscribe(
        &mut self,
        item: ItemRef,
        keys: &Keys,
        applicant: Applicant,
        now: Instant,
    ) -> Result<(Arc<ItemRef>, Ticket), Refusal> {
        self.last_id += 1;
        let entry = self.agenda.entries.entry(Arc::new(item));
        let item = entry.key().clone();
        let entry = entry.or_insert_with(|| Entry::new(self.last_id));
        let added = entry.readers.add(self.last_id, &item, keys, applicant, &self.terms);
        if entry.readers.is_empty() {
            self.agenda.entries.remove(&item);
        } else if added.as_ref().is_ok_and(|ticket| entry.readers.kept_for(*ticket).is_none()) {
            self.want(&item, Demand::Content, now);
        }
        Ok((item, added?))
    }

    pub fn unsubscribe(&mut self, item: &ItemRef, ticket: Ticket) {
        let entries = &mut self.agenda.entries;
        let Some(entry) = entries.get_mut(item) else { return };
        entry.readers.remove(ticket);
        if entry.readers.is_empty() {
            entries.remove(item);
            // What is no longer charged must not stay allocated.
            if entries.len() < entries.capacity() / 4 {
                entries.shrink_to_fit();
            }
        }
    }

    pub fn latest(&self, item: &ItemRef, ticket: Ticket) -> Result<Arc<Item>, Blocked> {
        self.agenda.entries.get(item).ok_or(Blocked::Waiting)?.latest(ticket)
    }

    pub fn freshness(&self, item: &ItemRef, refreshed_at: Tick) -> Freshness {
        self.agenda
            .entries
            .get(item)
            .map_or(Freshness::Awaited, |entry| entry.freshness(refreshed_at))
    }

    /// Has `item` read for the refresh that was asked for `at` that tick, and then has the holder of
    /// `ticket` requeued.
    pub fn refresh(&mut self, item: &ItemRef, ticket: Ticket, by: Refresh, at: Tick, now: Instant) {
        self.agenda.want_refresh(by);
        self.agenda.edit(item, now, |entry| {
            entry.readers.await_refresh(ticket, at);
            if by == Refresh::Owner {
                entry.accept_reported_regression();
            }
        });
        self.want(item, Demand::Refresh, now);
    }

    pub fn refresh_all(&mut self, now: Instant) {
        self.agenda.want_refresh(Refresh::Owner);
        self.agenda.edit_all(now, |_, entry| {
            entry.accept_reported_regression();
            entry.want(Demand::Refresh, now);
        });
        self.agenda.review_soon(now);
    }

    fn want(&mut self, item: &ItemRef, demand: Demand, now: Instant) {
        self.agenda.edit(item, now, |entry| entry.want(demand, now));
        if self.refusal().is_some() || self.throttle.paused_until(now).is_some() {
            self.agenda.review_soon(now);
        }
    }
}

/// Which call is next.
impl Schedule {
    /// Does all that is due at `now` and needs no call.
    pub fn advance(&mut self, now: Instant) {
        let with_room = std::mem::take(&mut *self.terms.inbox.with_room.lock());
        with_room.iter().for_each(|item| self.want(item, Demand::Content, now));
        if let Some(severity) = self.health.take_retry(now) {
            self.agenda.want_poll(now);
            if severity != Severity::Doubtful {
                self.agenda.retry_failing(now);
            }
        }
        let refusal = self.refusal().cloned();
        self.agenda.advance(&self.throttle, refusal.as_ref(), now);
        if self.is_at_rest() && self.evidence.is_some_and(|shown| shown != Evidence::Nothing) {
            self.end_poll();
        }
    }

    /// When there is next something to do, unless a call ends or a subscriber acts before.
    pub fn wake_at(&self, now: Instant) -> Option<Instant> {
        let timers = self.agenda.timers().into_iter().chain(self.health.timers());
        timers.chain([self.throttle.paused_until(now)]).flatten().filter(|at| *at > now).min()
    }

    pub fn has_call(&mut self, now: Instant) -> bool {
        self.next(now).is_some()
    }

    /// The caller reports the outcome to the method for that kind of call.
    pub fn start_call(&mut self, now: Instant) -> Option<Call> {
        Some(match self.next(now)? {
            Next::BeginPoll => {
                let refresh = self.agenda.begin_poll(now);
                if refresh == Refresh::Owner {
                    self.health.stop_waiting();
                }
                self.running.beginning = Some(refresh);
                Call::BeginPoll(refresh, self.agenda.routine_items())
            }
            Next::Read => Call::Read(self.start_read()?),
            Next::Check => {
                self.running.check = Some(Check::Decisive);
                Call::Check
            }
            Next::RereadCredentials => {
                self.running.is_rereading = true;
                Call::RereadCredentials
            }
        })
    }

    fn next(&mut self, now: Instant) -> Option<Next> {
        if !self.running.is_rereading && self.health.is_reread_due(now) {
            return Some(Next::RereadCredentials);
        }
        if self.throttle.paused_until(now).is_some() || self.refusal().is_some() {
            return None;
        }
        if self.running.beginning.is_none() && self.agenda.poll_at().is_some_and(|at| at <= now) {
            return Some(Next::BeginPoll);
        }
        if self.credential == Credential::Replaced {
            return None;
        }
        let is_silent = self.unanswered >= UNANSWERED_LIMIT;
        let is_unproven = self.evidence == Some(Evidence::Nothing) && self.is_at_rest();
        if is_unproven || (is_silent && self.running.prompt_reads == 0) {
            return self.running.check.is_none().then_some(Next::Check);
        }
        (!is_silent && self.lines.has_turn()).then_some(Next::Read)
    }

    fn start_read(&mut self) -> Option<Read> {
        let entries = &mut self.agenda.entries;
        let (namespace, item) = self.lines.take_turn(|item| {
            entries.get(item).is_some_and(|entry| matches!(entry.stage, Stage::Queued(_)))
        })?;
        let entry = entries.get_mut(&item)?;
        self.running.reads += 1;
        self.running.prompt_reads += 1;
        self.unanswered += 1;
        Some(Read { known: entry.start_reading(), entry: entry.id, item, namespace })
    }

    fn refusal(&self) -> Option<&Arc<Problem>> {
        self.health.refusal().filter(|_| !self.agenda.has_owners_refresh())
    }

    /// Whether every read so far has ended.
    fn is_at_rest(&self) -> bool {
        self.running.beginning.is_none() && self.running.reads == 0 && self.lines.is_empty()
    }
}

/// What the outcome of a call means.
impl Schedule {
    pub fn poll_began(&mut self, outcome: Result<PollStart, Failure>, now: Instant) {
        let refresh = self.running.beginning.take().unwrap_or_default();
        self.agenda.keep_gap(now);
        self.credential = Credential::InUse;
        let start = match outcome {
            Ok(start) => start,
            Err(Failure::OldCredential) => {
                self.postpone_poll(now);
                return self.replace_credential(now);
            }
            Err(Failure::Store(error)) if error.scope == ErrorScope::RateLimit => {
                self.postpone_poll(now);
                if refresh != Refresh::Nobody {
                    self.agenda.want_refresh(refresh);
                }
                return self.slow_down(error, now);
            }
            Err(Failure::Store(error)) => return self.go_down(error, now),
        };
        if self.evidence.is_some() {
            self.end_poll();
        }
        self.agenda.edit_all(now, |item, entry| {
            if matches!(entry.stage, Stage::Beginning(_)) {
                queue(&mut self.lines, item, entry, now);
            }
        });
        self.evidence = Some(Evidence::Nothing);
        if start == PollStart::Checked {
            self.prove(Evidence::Checked, now);
        }
    }

    /// Whether some subscriber pays for a `read` of a folder that takes so many `requests`.
    pub fn afford(&mut self, read: &Read, requests: usize) -> Result<(), Problem> {
        let entry = self.agenda.entries.get_mut(&read.item).filter(|entry| entry.id == read.entry);
        if entry.is_some_and(|entry| entry.readers.afford(requests, &self.terms)) {
            return Ok(());
        }
        let cause = "the namespace's budget of reads has no room to list its subfolders, which \
                     take one read each";
        Err(Problem::new(Reason::BudgetExceeded, cause)
            .fix("name a folder with fewer subfolders, or raise the source's refreshInterval"))
    }

    /// The read has ended or grown slow, so another may start.
    pub fn end_turn(&mut self, read: &Read) {
        self.running.prompt_reads -= 1;
        self.lines.end_turn(&read.namespace);
    }

    pub fn read_ended(
        &mut self,
        read: &Read,
        outcome: Result<Found, Failure>,
        pace: Pace,
        now: Instant,
    ) {
        self.running.reads -= 1;
        self.edit_entry_of(read, now, |entry, _, _| entry.pace = pace);
        match outcome {
            Ok(found) => {
                self.edit_entry_of(read, now, |entry, terms, _| {
                    entry.accept(found, &read.item, terms, now);
                });
                self.prove(Evidence::Read, now);
            }
            Err(Failure::Store(error)) => self.read_failed(read, error, now),
            Err(Failure::OldCredential) => {
                self.edit_entry_of(read, now, |entry, _, _| entry.postpone());
                self.replace_credential(now);
            }
        }
    }

    pub fn check_ended(&mut self, outcome: Result<(), Failure>, now: Instant) {
        let check = self.running.check.take();
        let error = match outcome {
            Ok(()) => return self.prove(Evidence::Checked, now),
            Err(Failure::OldCredential) => return self.replace_credential(now),
            Err(Failure::Store(error)) => error,
        };
        match error.scope {
            ErrorScope::RateLimit => self.slow_down(error, now),
            ErrorScope::Store if check == Some(Check::Overtaken) => {}
            ErrorScope::Store | ErrorScope::Credential => self.go_down(error, now),
            // A token may be allowed to read and not to look itself up.
            ErrorScope::Request if self.agenda.entries.values().any(Entry::was_read) => {
                self.prove(Evidence::Checked, now);
            }
            ErrorScope::Request => {
                self.note_service();
                if self.evidence == Some(Evidence::Nothing) && self.is_at_rest() {
                    self.health.fail(Arc::new(error.problem), Severity::Doubtful, now);
                    self.end_poll();
                }
            }
        }
    }

    pub fn reread_ended(&mut self, credential: Credential, now: Instant) {
        self.running.is_rereading = false;
        self.health.postpone_reread(now);
        if credential == Credential::Replaced {
            self.replace_credential(now);
        }
    }

    fn read_failed(&mut self, read: &Read, error: StoreError, now: Instant) {
        match error.scope {
            ErrorScope::RateLimit => {
                self.edit_entry_of(read, now, |entry, _, lines| {
                    queue(lines, &read.item, entry, now);
                });
                return self.slow_down(error, now);
            }
            ErrorScope::Credential => {
                let problem = Arc::new(error.problem.clone());
                self.edit_entry_of(read, now, |entry, _, _| entry.fail_with_source(problem));
                return self.go_down(error, now);
            }
            ErrorScope::Request => self.note_service(),
            ErrorScope::Store if self.evidence == Some(Evidence::Checked) => {
                self.evidence = Some(Evidence::Nothing);
            }
            ErrorScope::Store => {}
        }
        self.edit_entry_of(read, now, |entry, terms, _| {
            entry.fail(error.problem, terms.interval, now);
        });
    }

    /// Does nothing if the item's subscribers have left during the read.
    fn edit_entry_of(
        &mut self,
        read: &Read,
        now: Instant,
        change: impl FnOnce(&mut Entry, &Terms, &mut Lines),
    ) {
        self.agenda.edit(&read.item, now, |entry| {
            if entry.id == read.entry {
                change(entry, &self.terms, &mut self.lines);
            }
        });
    }

    fn note_answer(&mut self) {
        self.unanswered = 0;
        self.running.check = self.running.check.map(|_| Check::Overtaken);
    }

    /// For an answer other than a request to slow down.
    fn note_service(&mut self) {
        self.note_answer();
        self.throttle.ease();
    }

    /// A success that arrives after its poll has failed is too old to show the store's health.
    fn prove(&mut self, shown: Evidence, now: Instant) {
        self.note_service();
        let Some(evidence) = &mut self.evidence else { return };
        *evidence = shown.max(*evidence);
        if self.health.is_failing() {
            self.agenda.retry_failing(now);
        }
        self.health.succeed();
    }

    fn slow_down(&mut self, error: StoreError, now: Instant) {
        self.note_answer();
        self.throttle.slow_down(error, now);
        self.agenda.review_soon(now);
        if self.throttle.is_starved(now) {
            self.health.fail(Arc::new(self.throttle.explain_delay(now)), Severity::Doubtful, now);
        }
    }

    /// Fails the items that wait for a read, with no request for any of them.
    fn go_down(&mut self, error: StoreError, now: Instant) {
        let wait = error.retry_after.filter(|_| error.scope == ErrorScope::Credential);
        let problem = Arc::new(error.problem);
        self.agenda.edit_all(now, |_, entry| {
            if matches!(entry.stage, Stage::Beginning(_) | Stage::Queued(_)) {
                entry.fail_with_source(problem.clone());
            }
        });
        self.health.fail(problem, wait.map_or(Severity::Down, Severity::Refused), now);
        self.end_poll();
        // The next try sends one read, and the others only once the store has answered.
        self.unanswered = UNANSWERED_LIMIT - 1;
    }

    fn postpone_poll(&mut self, now: Instant) {
        self.agenda.want_poll(now);
        self.agenda.edit_all(now, |_, entry| {
            if matches!(entry.stage, Stage::Beginning(_)) {
                entry.postpone();
            }
        });
    }

    fn replace_credential(&mut self, now: Instant) {
        self.credential = Credential::Replaced;
        self.unanswered = 0;
        self.health.stop_waiting();
        self.agenda.want_poll(now);
        self.agenda.retry_failing(now);
    }

    fn end_poll(&mut self) {
        self.evidence = None;
        self.polls.count(self.health.get().and_then(Result::err).as_ref());
    }
}

fn queue(lines: &mut Lines, item: &Arc<ItemRef>, entry: &mut Entry, now: Instant) {
    if let Some(place) = entry.queue(now) {
        entry.readers.namespaces().for_each(|namespace| lines.push(namespace, place, item));
    }
}
