//! How long to leave a store alone that asks for fewer requests. No I/O.

use std::time::Duration;

use lanyard_runtime::{Problem, Reason};
use lanyard_stores::StoreError;
use tokio::time::Instant;

use super::entry::GRACE;

/// Most quotas fill again each second.
const FIRST_PAUSE: Duration = Duration::from_secs(1);

/// Unless the store asks for more.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Throttle {
    /// The end of the latest pause, and the store's reason for it.
    pause: Option<(Instant, Problem)>,
    /// While the store serves nothing: since when, and the length of the last pause.
    streak: Option<(Instant, Duration)>,
}

impl Throttle {
    /// The end of the pause, during one.
    pub fn paused_until(&self, now: Instant) -> Option<Instant> {
        self.pause.as_ref().map(|(until, _)| *until).filter(|until| *until > now)
    }

    /// The earliest time at which a request can be sent.
    pub fn earliest(&self, now: Instant) -> Instant {
        self.paused_until(now).unwrap_or(now)
    }

    /// Pauses for as long as `error` asks, or else twice as long as last time.
    pub fn slow_down(&mut self, error: StoreError, now: Instant) {
        let (since, pause) = match (self.streak, self.paused_until(now)) {
            (None, _) => (now, FIRST_PAUSE),
            // Requests that were in flight together count once.
            (Some(streak), Some(_)) => streak,
            (Some((since, last)), None) => (since, LONGEST_PAUSE.min(last * 2)),
        };
        self.streak = Some((since, pause));
        // A little longer, so that sources under one quota take turns at being first.
        let own = pause.mul_f64(1.0 + fastrand::f64() / 10.0);
        let until = now + error.retry_after.map_or(own, |asked| asked.max(FIRST_PAUSE));
        self.pause = Some((until.max(self.earliest(now)), error.problem));
    }

    /// The store has served a request.
    pub fn ease(&mut self) {
        self.streak = None;
    }

    /// Whether the store will have served nothing for too long by the end of the pause.
    pub fn is_starved(&self, now: Instant) -> bool {
        self.streak.is_some_and(|(since, _)| since + GRACE <= self.earliest(now))
    }

    /// Why reads are more than [`GRACE`] late.
    pub fn explain_delay(&self, now: Instant) -> Problem {
        match self.pause.as_ref().filter(|(until, _)| now < *until + GRACE) {
            Some((_, limit)) => {
                let cause = format!("{}, which delays reads by over a minute", limit.without_fix());
                Problem::new(Reason::RateLimited, cause)
                    .fix("raise its quota, or have its clients read fewer items, or less often")
            }
            None => {
                let cause = "the store answers so slowly that reads are over a minute late";
                Problem::new(Reason::SourceUnavailable, cause)
                    .fix("check its load and its network, or read fewer items, or less often")
            }
        }
    }
}
