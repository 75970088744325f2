//! Waiting for an operator, within one deadline for the whole command.

use std::io::{IsTerminal, Write};
use std::time::Duration;

use anyhow::{Result, bail};
use lanyard_runtime::{ApiError, Fault};
use tokio::time::{Instant, sleep};

const SHORTEST_PAUSE: Duration = Duration::from_millis(15);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

/// A wait that takes longer is unusual, so it says why.
const QUIET: Duration = Duration::from_secs(3);

/// The flag that bounds a command's waits.
#[derive(clap::Args)]
pub struct WaitArgs {
    /// How long to wait for the operators, in all
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = humantime::parse_duration)]
    timeout: Duration,
}

/// What a look at a cluster found.
pub enum Progress<T> {
    /// What was waited for.
    Done(T),
    /// Why it is not there yet, and what to do if that lasts.
    Pending(String),
}

/// The time that a command has for its waits.
#[derive(Clone, Copy)]
pub struct Wait {
    start: Instant,
    limit: Duration,
}

impl WaitArgs {
    /// Starts the clock.
    pub fn start(&self) -> Wait {
        Wait::of(self.timeout)
    }
}

impl Wait {
    /// So long from now.
    pub fn of(limit: Duration) -> Self {
        Self { start: Instant::now(), limit }
    }

    /// Looks until `look` is done, and at least once. A conflict with an operator's write is tried
    /// again; any other error ends the wait.
    pub async fn until<T>(
        self,
        what: &str,
        mut look: impl AsyncFnMut() -> Result<Progress<T>>,
    ) -> Result<T> {
        let (began, mut spinner, mut told) = (Instant::now(), Spinner::default(), String::new());
        loop {
            let why = match look().await {
                Ok(Progress::Done(value)) => return Ok(value),
                Ok(Progress::Pending(why)) => why,
                Err(error) if is_conflict(&error) => format!("{error:#}"),
                Err(error) => return Err(error),
            };
            if self.start.elapsed() >= self.limit {
                bail!("gave up waiting for {what}: {why}");
            }
            if began.elapsed() >= QUIET && why != told {
                spinner.clear();
                note(format_args!("Waiting for {what}: {why}"));
                told = why;
            }
            spinner.turn(what, began.elapsed());
            sleep((began.elapsed() / 10).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await;
        }
    }
}

/// Says something on standard error, which leaves standard output to documents and results.
pub fn note(text: impl std::fmt::Display) {
    _ = writeln!(std::io::stderr(), "{text}");
}

fn is_conflict(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(ApiError { fault: Fault::Conflict(_), .. }))
}

#[derive(Default)]
struct Spinner {
    shown: bool,
}

impl Spinner {
    fn turn(&mut self, what: &str, elapsed: Duration) {
        if std::io::stderr().is_terminal() {
            let frame = ['|', '/', '-', '\\'][(elapsed.as_millis() / 250 % 4) as usize];
            _ = write!(std::io::stderr(), "\r{frame} Waiting for {what:.60}");
            self.shown = true;
        }
    }

    fn clear(&mut self) {
        if std::mem::take(&mut self.shown) {
            _ = write!(std::io::stderr(), "\r\x1b[K");
        }
    }
}

impl Drop for Spinner {
    fn drop(&mut self) {
        self.clear();
    }
}
