//! Waiting for something to become true.

use std::time::Duration;

use anyhow::{Error, Result, anyhow, bail};
use tokio::time::{Instant, sleep, timeout_at};

use crate::tuning;

const SHORTEST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// Calls `check` until it succeeds, and returns its value.
///
/// After `within`, even in the middle of a call, this fails with `what` and the last error.
pub async fn until<T>(
    what: &str,
    within: Duration,
    mut check: impl AsyncFnMut() -> Result<T>,
) -> Result<T> {
    let mut wait = Wait::new(what, within);
    loop {
        if let Some(value) = wait.attempt(check()).await? {
            return Ok(value);
        }
    }
}

/// [`until`] for a closure that returns a future.
///
/// The compiler cannot prove that a future which awaits [`until`] is `Send`, so use this one in
/// code that may be spawned.
pub async fn until_send<T, F>(
    what: &str,
    within: Duration,
    mut check: impl FnMut() -> F,
) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    let mut wait = Wait::new(what, within);
    loop {
        if let Some(value) = wait.attempt(check()).await? {
            return Ok(value);
        }
    }
}

struct Wait<'a> {
    what: &'a str,
    within: Duration,
    started: Instant,
    last_error: Error,
}

impl<'a> Wait<'a> {
    fn new(what: &'a str, within: Duration) -> Self {
        Self {
            what,
            within,
            started: Instant::now(),
            last_error: anyhow!("the check never returned"),
        }
    }

    /// Runs one check. `None` means that it is time for another.
    async fn attempt<T>(&mut self, check: impl Future<Output = Result<T>>) -> Result<Option<T>> {
        let (what, within, began) = (self.what, self.within, Instant::now());
        match timeout_at(self.started + within, check).await {
            Ok(Ok(value)) => return Ok(Some(value)),
            Ok(Err(error)) => self.last_error = error,
            Err(_elapsed) => {}
        }
        if self.started.elapsed() >= within {
            bail!("waited {within:?} for {what}: {:#}", self.last_error);
        }
        let pause = pause(began.elapsed(), self.started.elapsed(), within);
        sleep(if tuning::is_on() { pause } else { SHORTEST_PAUSE }).await;
        Ok(None)
    }
}

/// How long to pause after a check that took `cost`, having `waited` of the time allowed.
///
/// A request or a command takes processor time from what it waits for, so it is repeated less
/// often as the wait goes on. A cheap check, and one with a near deadline, stay frequent.
fn pause(cost: Duration, waited: Duration, within: Duration) -> Duration {
    (cost * 40).min(waited / 4).min(within / 40).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
}

#[cfg(test)]
mod tests {
    use anyhow::ensure;

    use super::*;

    #[test]
    fn only_a_costly_check_in_a_long_wait_slows_down() {
        // The cost, the time waited, the time allowed, and the pause, all in milliseconds.
        for case in [
            [0, 30_000, 60_000, 25],
            [5, 50, 60_000, 25],
            [5, 400, 60_000, 100],
            [5, 30_000, 60_000, 200],
            [300, 30_000, 60_000, 500],
            [300, 1_900, 2_000, 50],
        ] {
            let [cost, waited, within, expected] = case.map(Duration::from_millis);
            assert_eq!(pause(cost, waited, within), expected, "{case:?}");
        }
    }

    #[tokio::test]
    async fn returns_the_first_success() {
        let mut calls = 0;
        let third = until("a third call", Duration::from_secs(30), async || {
            calls += 1;
            ensure!(calls >= 3, "too early");
            Ok(calls)
        });
        assert_eq!(third.await.unwrap(), 3);
    }

    #[tokio::test]
    async fn a_hanging_check_times_out_with_the_last_error() {
        let mut first = true;
        let never = until::<()>("rain", Duration::from_millis(100), async || {
            ensure!(!std::mem::take(&mut first), "still dry");
            std::future::pending().await
        });
        let error = never.await.unwrap_err();
        assert_eq!(error.to_string(), "waited 100ms for rain: still dry");
    }
}
