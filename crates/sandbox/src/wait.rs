//! Waiting for something to become true.

use std::time::Duration;

use anyhow::{Error, Result, anyhow, bail};
use tokio::time::{Instant, sleep, timeout_at};

const INTERVAL: Duration = Duration::from_millis(25);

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
        let (what, within) = (self.what, self.within);
        match timeout_at(self.started + within, check).await {
            Ok(Ok(value)) => return Ok(Some(value)),
            Ok(Err(error)) => self.last_error = error,
            Err(_elapsed) => {}
        }
        if self.started.elapsed() >= within {
            bail!("waited {within:?} for {what}: {:#}", self.last_error);
        }
        sleep(INTERVAL).await;
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use anyhow::ensure;

    use super::*;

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
