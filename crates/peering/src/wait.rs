//! Waiting for an operator, within one deadline for the whole command.

use std::time::Duration;

use anyhow::{Result, bail};
use lanyard_runtime::conflict;
use tokio::time::{Instant, sleep};

const SHORTEST_PAUSE: Duration = Duration::from_millis(15);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

/// A wait that takes longer is unusual, so the user is told why.
const QUIET: Duration = Duration::from_secs(3);

/// Where a command reports while it runs. Each method does nothing by default.
pub trait Console: Send + Sync {
    /// Shows something that the command has done, as a part of its result.
    fn result(&self, _line: &str) -> std::io::Result<()> {
        Ok(())
    }

    /// Shows a remark, apart from the result, which the user may be saving to a file.
    fn note(&self, _line: &str) {}

    /// Shows that the command is still waiting for `what`. It is called before each pause.
    fn waiting(&self, _what: &str, _elapsed: Duration) {}

    /// Removes what [`Console::waiting`] showed.
    fn clear_waiting(&self) {}
}

/// A console that shows nothing.
pub struct Silent;

impl Console for Silent {}

/// What one check of a cluster found.
pub enum Progress<T> {
    /// What was waited for.
    Done(T),
    /// Why it is not there yet, and what to do if that lasts.
    Pending(String),
}

/// The time that a command has for all of its waits.
#[derive(Clone, Copy)]
pub struct Deadline {
    start: Instant,
    limit: Duration,
}

impl Deadline {
    /// The deadline that is `limit` from now.
    pub fn after(limit: Duration) -> Self {
        Self { start: Instant::now(), limit }
    }

    /// Calls `check` until it is done, and at least once. A conflict with an operator's write is
    /// tried again; any other error ends the wait.
    pub(crate) async fn wait_for<T>(
        self,
        console: &dyn Console,
        what: &str,
        mut check: impl AsyncFnMut() -> Result<Progress<T>>,
    ) -> Result<T> {
        let (began, _clear, mut told) = (Instant::now(), ClearOnDrop(console), String::new());
        loop {
            let why = match check().await {
                Ok(Progress::Done(value)) => return Ok(value),
                Ok(Progress::Pending(why)) => why,
                Err(error) if is_conflict(&error) => format!("{error:#}"),
                Err(error) => return Err(error),
            };
            if self.start.elapsed() >= self.limit {
                bail!("gave up waiting for {what}: {why}");
            }
            if began.elapsed() >= QUIET && why != told {
                console.clear_waiting();
                console.note(&format!("Waiting for {what}: {why}"));
                told = why;
            }
            console.waiting(what, began.elapsed());
            sleep((began.elapsed() / 10).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await;
        }
    }
}

fn is_conflict(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(conflict::is_conflict)
}

/// Clears the sign of a wait however the wait ends, also if its future is dropped.
struct ClearOnDrop<'a>(&'a dyn Console);

impl Drop for ClearOnDrop<'_> {
    fn drop(&mut self) {
        self.0.clear_waiting();
    }
}

#[cfg(test)]
mod tests {
    use anyhow::anyhow;
    use parking_lot::Mutex;

    use super::*;

    #[derive(Default)]
    struct Notes(Mutex<Vec<String>>);

    impl Console for Notes {
        fn note(&self, line: &str) {
            self.0.lock().push(line.to_owned());
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_long_wait_tells_each_cause_once_and_ends_with_the_last() {
        let (notes, start) = (Notes::default(), Instant::now());
        let check = async || {
            let causes = ["early", "middle", "late"];
            let cause = causes[(start.elapsed().as_secs() as usize / 3).min(2)];
            Ok(Progress::<()>::Pending(cause.to_owned()))
        };
        let waited = Deadline::after(Duration::from_secs(10)).wait_for(&notes, "x", check).await;
        assert_eq!(waited.unwrap_err().to_string(), "gave up waiting for x: late");
        assert_eq!(*notes.0.lock(), ["Waiting for x: middle", "Waiting for x: late"]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_passed_deadline_still_checks_once_and_an_error_ends_a_wait() {
        let done = async || Ok(Progress::Done(7));
        assert_eq!(Deadline::after(Duration::ZERO).wait_for(&Silent, "x", done).await.unwrap(), 7);

        let (start, fail) = (Instant::now(), async || Err::<Progress<()>, _>(anyhow!("refused")));
        let waited = Deadline::after(Duration::from_secs(10)).wait_for(&Silent, "x", fail).await;
        assert_eq!(waited.unwrap_err().to_string(), "refused");
        assert_eq!(start.elapsed(), Duration::ZERO);
    }
}
