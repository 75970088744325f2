//! How long a list may fail before the objects that depend on it stop being `Ready`. No I/O.

use std::time::Duration;

use tokio::time::Instant;

const WHOLE: Duration = Duration::from_secs(60);

/// What is left once a server that was down is up. Its watches return one by one, and reporting
/// the last of them would flip the status of every object twice.
const AFTER_OUTAGE: Duration = Duration::from_secs(20);

pub(super) struct Grace {
    ends: Instant,
}

impl Grace {
    pub fn starting(first_failure: Instant) -> Self {
        Self { ends: first_failure + WHOLE }
    }

    /// Whether it now matters if the whole server is down.
    pub fn is_ending(&self, now: Instant) -> bool {
        now + AFTER_OUTAGE >= self.ends
    }

    /// Notes that the whole server is down, and so takes no status either.
    pub fn extend_for_outage(&mut self, now: Instant) {
        self.ends = self.ends.max(now + AFTER_OUTAGE);
    }

    pub fn is_over(&self, now: Instant) -> bool {
        now >= self.ends
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_lasts_a_minute_and_outlasts_an_outage_of_the_whole_server() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let mut grace = Grace::starting(start);
        assert_eq!([39, 40].map(|second| grace.is_ending(at(second))), [false, true]);
        assert_eq!([59, 60].map(|second| grace.is_over(at(second))), [false, true]);

        grace.extend_for_outage(at(600));
        assert_eq!([619, 620].map(|second| grace.is_over(at(second))), [false, true]);
    }
}
