//! A source's items, and when each of them next needs a poll. No I/O.
//!
//! Routine reads fall due together, so that they share one poll. Apart from that no item waits for
//! another: one that is still queued or being read just skips that poll.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use lanyard_runtime::Problem;
use lanyard_runtime::backoff::jitter;
use lanyard_stores::ItemRef;
use tokio::time::Instant;

use super::call::Refresh;
use super::entry::{Demand, Entry, Stage};
use super::throttle::Throttle;

/// The least time between polls. What falls due within it shares a poll, and no tenant can make the
/// poller spin.
const POLL_GAP: Duration = Duration::from_millis(100);

/// The least time between refreshes, which skip every cache and which any subscriber can ask for.
const REFRESH_GAP: Duration = Duration::from_secs(1);

pub struct Agenda {
    pub entries: HashMap<Arc<ItemRef>, Entry>,
    timers: Timers,
    interval: Duration,
    /// When all items are next due.
    routine_at: Instant,
    no_poll_before: Instant,
    /// Asked for, and not yet taken up by a poll.
    refresh: Refresh,
}

/// The earliest of the entries' times, so that they are not searched on every event.
struct Timers {
    poll_at: Option<Instant>,
    /// No entry's retry or deadline comes before this.
    review_at: Option<Instant>,
    no_refresh_before: Instant,
}

impl Agenda {
    pub fn new(interval: Duration, now: Instant) -> Self {
        Self {
            entries: HashMap::new(),
            timers: Timers { poll_at: None, review_at: None, no_refresh_before: now },
            interval,
            routine_at: now,
            no_poll_before: now,
            refresh: Refresh::Nobody,
        }
    }

    /// Changes the entry of `item`, and notes what it needs afterwards.
    pub fn edit<R>(
        &mut self,
        item: &ItemRef,
        now: Instant,
        change: impl FnOnce(&mut Entry) -> R,
    ) -> Option<R> {
        let entry = self.entries.get_mut(item)?;
        let result = change(entry);
        self.timers.note(entry, now);
        Some(result)
    }

    /// [`Agenda::edit`] for every entry.
    pub fn edit_all(&mut self, now: Instant, mut change: impl FnMut(&Arc<ItemRef>, &mut Entry)) {
        for (item, entry) in &mut self.entries {
            change(item, entry);
            self.timers.note(entry, now);
        }
    }

    /// Asks for a poll, even if no item needs one.
    pub fn want_poll(&mut self, now: Instant) {
        bring_forward(&mut self.timers.poll_at, now);
    }

    pub fn want_refresh(&mut self, by: Refresh) {
        self.refresh = self.refresh.max(by);
        bring_forward(&mut self.timers.poll_at, self.timers.no_refresh_before);
    }

    pub fn has_owners_refresh(&self) -> bool {
        self.refresh == Refresh::Owner
    }

    pub fn retry_failing(&mut self, now: Instant) {
        self.edit_all(now, |_, entry| {
            if entry.is_failing() {
                entry.want(Demand::Routine, now);
            }
        });
    }

    /// Has the next [`Agenda::advance`] look at every entry.
    pub fn review_soon(&mut self, now: Instant) {
        bring_forward(&mut self.timers.review_at, now);
    }

    /// Marks what has become due, and reports what is overdue. While the credential is under a
    /// `refusal`, that is the answer for every item that is due.
    pub fn advance(&mut self, throttle: &Throttle, refusal: Option<&Arc<Problem>>, now: Instant) {
        let is_routine = self.routine_at <= now;
        if is_routine {
            self.routine_at = now + jitter(self.interval);
            self.want_poll(now);
        } else if self.timers.review_at.is_none_or(|at| at > now) {
            return;
        }
        // Items are told at once of a pause that is sure to outlast their deadline.
        let earliest_read = throttle.earliest(now);
        let mut delay = None;
        self.timers.review_at = None;
        self.edit_all(now, |_, entry| {
            if entry.retry_at.take_if(|at| *at <= now + POLL_GAP).is_some() || is_routine {
                entry.want(Demand::Routine, now);
            }
            if refusal.is_some() && entry.demand.is_some() {
                entry.show(refusal.cloned());
            } else if entry.deadline().is_some_and(|deadline| deadline <= earliest_read) {
                let explain = || Arc::new(throttle.explain_delay(now));
                entry.show_overdue(|| delay.get_or_insert_with(explain).clone());
            }
        });
    }

    /// When the next poll should begin, if one is wanted.
    pub fn poll_at(&self) -> Option<Instant> {
        Some(self.timers.poll_at?.max(self.no_poll_before))
    }

    pub fn timers(&self) -> [Option<Instant>; 3] {
        [Some(self.routine_at), self.timers.review_at, self.poll_at()]
    }

    /// Has the items that are due join a new poll, and says whose refresh that serves.
    pub fn begin_poll(&mut self, now: Instant) -> Refresh {
        let may_refresh = self.timers.no_refresh_before <= now;
        let mut served =
            if may_refresh { std::mem::take(&mut self.refresh) } else { Refresh::Nobody };
        self.timers.poll_at = None;
        self.edit_all(now, |_, entry| match entry.demand {
            _ if entry.is_reading() => {}
            Some(Demand::Refresh) if may_refresh => {
                served = served.max(Refresh::Guest);
                entry.join_poll();
            }
            Some(Demand::Routine | Demand::Content) => entry.join_poll(),
            Some(Demand::Refresh) | None => {}
        });
        if served != Refresh::Nobody {
            self.timers.no_refresh_before = now + REFRESH_GAP;
        }
        if self.refresh != Refresh::Nobody {
            self.want_refresh(self.refresh);
        }
        served
    }

    /// The items that are in the poll which is beginning only because their time has come.
    pub fn routine_items(&self) -> Vec<Arc<ItemRef>> {
        let routine = self
            .entries
            .iter()
            .filter(|(_, entry)| entry.stage == Stage::Beginning(Demand::Routine));
        routine.map(|(item, _)| item.clone()).collect()
    }

    /// The beginning of a poll is over, however it went.
    pub fn keep_gap(&mut self, now: Instant) {
        self.no_poll_before = now + POLL_GAP;
    }
}

impl Timers {
    fn note(&mut self, entry: &Entry, now: Instant) {
        match entry.demand.filter(|_| !entry.is_reading()) {
            Some(Demand::Refresh) => bring_forward(&mut self.poll_at, self.no_refresh_before),
            Some(Demand::Routine | Demand::Content) => bring_forward(&mut self.poll_at, now),
            None => {}
        }
        for at in entry.retry_at.into_iter().chain(entry.deadline().filter(|at| *at > now)) {
            bring_forward(&mut self.review_at, at);
        }
    }
}

fn bring_forward(timer: &mut Option<Instant>, at: Instant) {
    *timer = Some(timer.map_or(at, |set| set.min(at)));
}
