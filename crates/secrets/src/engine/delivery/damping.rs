//! Keeps a cluster that comes and goes from rewriting the status of every owner each time. No I/O.
//!
//! A short outage does not show on a copy that was current, and a cluster that keeps failing shows as
//! failing throughout. Only reports are damped: deliveries resume as soon as the cluster answers.

use std::time::Duration;

use lanyard_runtime::{Problem, Reason};
use tokio::time::Instant;

use super::job::CopyProgress;
use crate::engine::writer::History;

/// How long a copy stays current unchecked. Noticing that a cluster is silent takes time too, and
/// the two together must stay under a minute.
pub const GRACE: Duration = Duration::from_secs(15);

/// A cluster that has been up, or down, for this long is steady.
pub const STEADY: Duration = Duration::from_mins(2);

/// A cluster is flapping once it has had this many outages with no steady time between them.
const FLAPS: u32 = 3;

/// The recent outages of one cluster.
#[derive(Default)]
pub struct Outages {
    count: u32,
    is_down: bool,
    last_change: Option<Instant>,
}

/// How an attempt to deliver a copy ended.
pub enum Delivery {
    /// The copy was compared with its data, and written if they differed.
    Checked(CopyProgress),
    /// Nothing is known of the copy, because it cannot be watched.
    Unchecked(Problem),
}

/// What one copy needs to remember.
#[derive(Clone, Copy)]
pub struct Damper {
    unchecked_since: Option<Instant>,
    /// An earlier leader has delivered the copy, and this one has not seen it yet.
    is_inherited: bool,
}

impl Outages {
    pub fn went_down(&mut self, now: Instant) {
        if !std::mem::replace(&mut self.is_down, true) {
            self.changed(now);
            self.count = self.count.saturating_add(1);
        }
    }

    pub fn came_up(&mut self, now: Instant) {
        if std::mem::replace(&mut self.is_down, false) {
            self.changed(now);
        }
    }

    /// If the cluster is flapping, when it will be steady unless it changes again.
    pub fn flapping_until(&self, now: Instant) -> Option<Instant> {
        self.steady_from().filter(|steady| self.count >= FLAPS && now < *steady)
    }

    fn changed(&mut self, now: Instant) {
        if self.steady_from().is_some_and(|steady| now >= steady) {
            self.count = 0;
        }
        self.last_change = Some(now);
    }

    fn steady_from(&self) -> Option<Instant> {
        Some(self.last_change? + STEADY)
    }
}

impl Damper {
    pub fn new(history: History) -> Self {
        Self { unchecked_since: None, is_inherited: history == History::Written }
    }

    /// What to report in place of `shown`, and when that runs out.
    pub fn damp(
        &mut self,
        shown: &CopyProgress,
        delivery: Delivery,
        outages: &Outages,
        now: Instant,
    ) -> (CopyProgress, Option<Instant>) {
        let progress = match delivery {
            Delivery::Checked(progress) => {
                *self = Self { unchecked_since: None, is_inherited: false };
                progress
            }
            Delivery::Unchecked(problem) => {
                let ends = *self.unchecked_since.get_or_insert(now) + GRACE;
                let was_current = *shown == CopyProgress::Current
                    || (*shown == CopyProgress::Pending && self.is_inherited);
                if was_current && problem.reason == Reason::ClusterUnreachable && now < ends {
                    return (shown.clone(), Some(ends));
                }
                CopyProgress::Failed(problem)
            }
        };
        let is_back = progress == CopyProgress::Current && is_unreachable(shown);
        match outages.flapping_until(now) {
            Some(steady) if is_back || is_unreachable(&progress) => {
                (CopyProgress::Failed(flapping()), Some(steady))
            }
            _ => (progress, None),
        }
    }
}

fn is_unreachable(progress: &CopyProgress) -> bool {
    matches!(progress, CopyProgress::Failed(problem) if problem.reason == Reason::ClusterUnreachable)
}

/// It reads the same whether the cluster is up or down.
fn flapping() -> Problem {
    let minutes = STEADY.as_secs() / 60;
    let cause = format!(
        "the cluster keeps becoming unreachable, and counts as current only once it has stayed up for {minutes} minutes"
    );
    Problem::new(Reason::ClusterUnreachable, cause).fix("check its API server and the network")
}

#[cfg(test)]
mod tests {
    use super::CopyProgress::{Current, Failed, Pending};
    use super::*;

    fn down() -> Problem {
        Problem::new(Reason::ClusterUnreachable, "down")
    }

    #[test]
    fn only_a_copy_that_may_be_current_outlasts_a_short_outage() {
        let rejected = Problem::new(Reason::CredentialRejected, "401");
        let cases = [
            (Current, History::Unwritten, Delivery::Unchecked(down()), Current),
            (Pending, History::Written, Delivery::Unchecked(down()), Pending),
            (Pending, History::Unwritten, Delivery::Unchecked(down()), Failed(down())),
            (Current, History::Written, Delivery::Checked(Failed(down())), Failed(down())),
            (Current, History::Written, Delivery::Unchecked(rejected.clone()), Failed(rejected)),
        ];
        for (shown, history, delivery, expected) in cases {
            let damped =
                Damper::new(history).damp(&shown, delivery, &Outages::default(), Instant::now());
            assert_eq!(damped.0, expected, "{shown:?} {history:?}");
        }
    }

    #[test]
    fn only_a_check_starts_the_grace_again() {
        let (mut damper, start) = (Damper::new(History::Written), Instant::now());
        let mut damp =
            |shown, delivery, now| damper.damp(&shown, delivery, &Outages::default(), now);
        let (unchecked, end) = (|| Delivery::Unchecked(down()), start + GRACE);
        assert_eq!(damp(Current, unchecked(), start), (Current, Some(end)));
        assert_eq!(damp(Current, unchecked(), start + GRACE / 2), (Current, Some(end)));
        assert_eq!(damp(Current, unchecked(), end), (Failed(down()), None));
        assert_eq!(damp(Failed(down()), Delivery::Checked(Current), end), (Current, None));
        assert_eq!(damp(Current, unchecked(), end), (Current, Some(end + GRACE)));
        assert_eq!(damp(Pending, unchecked(), end), (Failed(down()), None), "the data has changed");
    }

    #[test]
    fn outages_with_steady_time_between_them_are_no_flapping() {
        for (uptime, is_flapping) in [(STEADY / 2, true), (STEADY, false)] {
            let (mut outages, mut now) = (Outages::default(), Instant::now());
            for _ in 0..FLAPS {
                assert_eq!(outages.flapping_until(now), None);
                now += uptime;
                outages.went_down(now);
                outages.went_down(now);
                outages.came_up(now);
            }
            assert_eq!(outages.flapping_until(now), is_flapping.then_some(now + STEADY));
            assert_eq!(outages.flapping_until(now + STEADY), None);
        }
    }
}
