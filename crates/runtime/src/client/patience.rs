//! How long each kind of call waits. No I/O.
//!
//! These are for a server that is alive. One that is dead is noticed sooner, by its connection.

use std::time::Duration;

use http::header::RETRY_AFTER;
use http::{HeaderMap, StatusCode};

/// However steadily a reply arrives, it must end some time. An API server ends its own in a minute.
pub(super) const LONGEST_REPLY: Duration = Duration::from_secs(300);

/// As often as kubectl.
const MOST_REPEATS: u32 = 10;

#[derive(Clone, Copy, Debug)]
pub(super) struct Patience {
    /// How long to wait for a reply's start, and then for each further piece.
    pub silence: Duration,
    /// Asks the server to give up a little sooner, so that it says why and leaves no work running.
    pub server_timeout: Option<&'static str>,
    /// How long to wait in all when the server says to try again later.
    pub retry_after: Duration,
}

impl Patience {
    /// For health and discovery, which pass no webhook.
    pub const PROBE: Self = Self::of(10, None, 10);

    /// For one object, or the start of a watch. A busy server may queue a request for 15 s.
    pub const READ: Self = Self::of(35, None, 30);

    /// A webhook may take 30 s and then be ignored. The server allows a write 34 s.
    pub const WRITE: Self = Self::of(35, Some("timeout=34s"), 30);

    /// For one page, for which a server may have to read every object of the kind from etcd.
    pub const LIST: Self = Self::of(60, Some("timeout=59s"), 30);

    /// For a caller that has deadlines and retries of its own.
    pub const UNLIMITED: Self = Self::of(u32::MAX as u64, None, 0);

    const fn of(silence: u64, server_timeout: Option<&'static str>, retry_after: u64) -> Self {
        let (silence, retry_after) =
            (Duration::from_secs(silence), Duration::from_secs(retry_after));
        Self { silence, server_timeout, retry_after }
    }
}

/// What is left of one call's patience with `Retry-After`.
pub(super) struct Pauses {
    time: Duration,
    repeats: u32,
}

/// What to do about a reply.
#[derive(Debug, PartialEq)]
pub(super) enum Verdict {
    Accept,
    RepeatAfter(Duration),
    /// The wait keeps the caller's own next try from coming at once.
    GiveUpAfter(Duration),
}

impl Pauses {
    pub fn new(patience: Patience) -> Self {
        Self { time: patience.retry_after, repeats: MOST_REPEATS }
    }

    pub fn judge(&mut self, status: StatusCode, headers: &HeaderMap) -> Verdict {
        let may_ask = status == StatusCode::TOO_MANY_REQUESTS || status.is_server_error();
        let header = headers.get(RETRY_AFTER).filter(|_| may_ask);
        let Some(seconds) = header.and_then(|value| value.to_str().ok()?.parse().ok()) else {
            return Verdict::Accept;
        };
        let asked = Duration::from_secs(seconds);
        if asked > self.time || self.repeats == 0 {
            return Verdict::GiveUpAfter(asked.min(self.time));
        }
        (self.time, self.repeats) = (self.time - asked, self.repeats - 1);
        Verdict::RepeatAfter(asked)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judge(pauses: &mut Pauses, status: u16, header: &'static str) -> Verdict {
        let headers = HeaderMap::from_iter([(RETRY_AFTER, header.try_into().unwrap())]);
        pauses.judge(status.try_into().unwrap(), &headers)
    }

    #[test]
    fn only_a_429_or_a_5xx_with_a_number_of_seconds_is_waited_for() {
        let seconds = Duration::from_secs;
        for (status, header, expected) in [
            (429, "4", Verdict::RepeatAfter(seconds(4))),
            (503, "30", Verdict::RepeatAfter(seconds(30))),
            (500, "18446744073709551615", Verdict::GiveUpAfter(seconds(30))),
            (429, "soon", Verdict::Accept),
            (429, "-1", Verdict::Accept),
            (403, "4", Verdict::Accept),
            (200, "4", Verdict::Accept),
        ] {
            let verdict = judge(&mut Pauses::new(Patience::WRITE), status, header);
            assert_eq!(verdict, expected, "{status} {header}");
        }
    }

    #[test]
    fn the_waits_of_one_call_are_bounded_in_time_and_in_number() {
        for (header, repeats, last_wait) in [("8", 3, 6), ("1", 10, 1), ("0", 10, 0)] {
            let mut pauses = Pauses::new(Patience::WRITE);
            for _ in 0..repeats {
                assert!(matches!(judge(&mut pauses, 429, header), Verdict::RepeatAfter(_)));
            }
            let expected = Verdict::GiveUpAfter(Duration::from_secs(last_wait));
            assert_eq!(judge(&mut pauses, 429, header), expected, "{header}");
        }
    }
}
