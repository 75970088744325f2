//! Following one SyncedSecret until it has reached a goal.

use std::time::Duration;

use lanyard_runtime::command::Output;
use lanyard_runtime::{ApiError, duration};
use tokio::time::{Instant, sleep, timeout_at};

use super::error::CommandError;
use super::layout::fold;
use super::object::Observed;
use super::target::{Target, is_unreachable};

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// A wait that is over sooner shows no progress.
const QUIET: Duration = Duration::from_millis(500);

/// An API server that has just started may refuse a request for this long, and then allow it.
const REFUSAL_GRACE: Duration = Duration::from_secs(15);

/// When a command that asks the operator for something ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Until {
    /// Once it has been asked, or for a rollout command has answered.
    Asked,
    /// Once the result is on every cluster.
    Everywhere,
}

impl Until {
    /// The choice for the value of `--wait`.
    pub fn of_flag(wait: bool) -> Self {
        if wait { Self::Everywhere } else { Self::Asked }
    }
}

/// What one reading of the object means for a wait.
#[derive(Debug, PartialEq)]
pub enum Verdict {
    Done,
    /// With the lines that say what for.
    Waiting(Vec<String>),
    /// Waiting longer would not help.
    Failed(String),
}

/// The end of a command's `--timeout`.
#[derive(Clone, Copy)]
pub struct Deadline {
    at: Instant,
    length: Duration,
}

impl Deadline {
    pub fn after(length: Duration) -> Self {
        Self { at: Instant::now() + length, length }
    }

    /// Runs `calls` to the hub, but no longer than this.
    pub async fn bound<T>(
        self,
        calls: impl Future<Output = Result<T, CommandError>>,
    ) -> Result<T, CommandError> {
        timeout_at(self.at, calls).await.unwrap_or_else(|_| {
            let length = duration::format(self.length);
            Err(CommandError::Failed(format!("the hub did not answer within {length}")))
        })
    }
}

/// Reads the object that was `first` read again and again, until `judge` is done with it. Each line of
/// progress is shown when it is new, and the last ones are the error of a timeout.
pub async fn follow(
    target: &Target,
    first: &Observed,
    deadline: Deadline,
    output: &dyn Output,
    mut judge: impl FnMut(&Observed) -> Verdict,
) -> Result<Observed, CommandError> {
    let (mut latest, mut shown) = (Vec::<String>::new(), Vec::<String>::new());
    let mut outage = None::<(Instant, ApiError)>;
    let poll = async {
        let (started, mut pause) = (Instant::now(), FIRST_PAUSE);
        loop {
            match target.hub.get::<Observed>(target.key()).await {
                Ok(found) => {
                    outage = None;
                    let object = target.same(first, found)?;
                    latest = match judge(&object) {
                        Verdict::Done => return Ok(object),
                        Verdict::Failed(why) => return Err(CommandError::Failed(why)),
                        Verdict::Waiting(lines) => lines,
                    };
                }
                Err(error) => {
                    let since = outage.as_ref().map(|(since, _)| *since).unwrap_or_else(|| {
                        output.warning(&fold("", &format!("{error}; trying again")));
                        Instant::now()
                    });
                    if !is_unreachable(&error) && since.elapsed() > REFUSAL_GRACE {
                        return Err(CommandError::Api(error));
                    }
                    outage = Some((since, error));
                }
            }
            if started.elapsed() >= QUIET {
                for line in latest.iter().filter(|line| !shown.contains(line)) {
                    output.line(&fold("  ", line))?;
                }
                shown.clone_from(&latest);
            }
            sleep(pause).await;
            pause = (pause * 5 / 4).min(LONGEST_PAUSE);
        }
    };
    let ended: Result<Result<Observed, CommandError>, _> = timeout_at(deadline.at, poll).await;
    ended.unwrap_or_else(|_| {
        latest.extend(outage.map(|(_, error)| error.to_string()));
        let lines = String::from_iter(latest.iter().map(|line| format!("\n{}", fold("  ", line))));
        let length = duration::format(deadline.length);
        Err(target.failure(format_args!("timed out after {length}{lines}")))
    })
}
