//! Whether a source's store is usable, and when to try it again if it is not. No I/O.

use std::sync::Arc;
use std::time::Duration;

use lanyard_runtime::backoff::Backoff;
use lanyard_runtime::{Problem, Reason};
use tokio::time::Instant;

const RETRY: Backoff = Backoff { first: Duration::from_millis(500), most: Duration::from_secs(30) };

/// How often to ask whether a credential that does not work has been replaced.
const REREAD_GAP: Duration = Duration::from_secs(2);

/// How far a failure keeps items from being read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// Not at all.
    Doubtful,
    /// Items that were due have gone unread.
    Down,
    /// As `Down`, and the credential must not be sent for this long.
    Refused(Duration),
}

pub struct Health {
    state: State,
    changed: Box<dyn Fn() + Send>,
}

enum State {
    Unknown,
    Healthy,
    Failing(Failing),
}

struct Failing {
    problem: Arc<Problem>,
    severity: Severity,
    failures: u32,
    retry_at: Option<Instant>,
    reread_at: Option<Instant>,
}

impl Health {
    /// `changed` is called whenever [`Health::get`] has a new answer.
    pub fn new(changed: impl Fn() + Send + 'static) -> Self {
        Self { state: State::Unknown, changed: Box::new(changed) }
    }

    /// `None` until something is known.
    pub fn get(&self) -> Option<Result<(), Problem>> {
        match &self.state {
            State::Unknown => None,
            State::Healthy => Some(Ok(())),
            State::Failing(failing) => Some(Err(Problem::clone(&failing.problem))),
        }
    }

    pub fn is_failing(&self) -> bool {
        self.failing().is_some()
    }

    pub fn succeed(&mut self) {
        if !matches!(std::mem::replace(&mut self.state, State::Healthy), State::Healthy) {
            (self.changed)();
        }
    }

    pub fn fail(&mut self, problem: Arc<Problem>, severity: Severity, now: Instant) {
        let is_news = self.failing().is_none_or(|before| before.problem != problem);
        let failures = self.failing().map_or(0, |before| before.failures).saturating_add(1);
        let wait = match severity {
            Severity::Refused(wait) => wait.max(RETRY.first),
            Severity::Doubtful | Severity::Down => RETRY.after(failures),
        };
        let blames_credential = matches!(severity, Severity::Refused(_))
            || matches!(problem.reason, Reason::SourceDenied | Reason::CredentialUnavailable);
        let (retry_at, reread_at) = (Some(now + wait), blames_credential.then(|| now + REREAD_GAP));
        self.state = State::Failing(Failing { problem, severity, failures, retry_at, reread_at });
        if is_news {
            (self.changed)();
        }
    }

    /// Why the credential must not be sent, while that is so.
    pub fn refusal(&self) -> Option<&Arc<Problem>> {
        let failing = self.failing().filter(|failing| failing.retry_at.is_some())?;
        matches!(failing.severity, Severity::Refused(_)).then_some(&failing.problem)
    }

    /// Ends the wait after a failure, if it is over, and says what kind of failure it was.
    pub fn take_retry(&mut self, now: Instant) -> Option<Severity> {
        let failing = self.failing_mut()?;
        failing.retry_at.take_if(|at| *at <= now).map(|_| failing.severity)
    }

    /// Ends that wait early, for another credential.
    pub fn stop_waiting(&mut self) {
        if let Some(failing) = self.failing_mut() {
            (failing.retry_at, failing.failures) = (None, 0);
        }
    }

    pub fn is_reread_due(&self, now: Instant) -> bool {
        self.failing().and_then(|failing| failing.reread_at).is_some_and(|at| at <= now)
    }

    pub fn postpone_reread(&mut self, now: Instant) {
        if let Some(at) = self.failing_mut().and_then(|failing| failing.reread_at.as_mut()) {
            *at = now + REREAD_GAP;
        }
    }

    /// When a retry and a look at the credential are due.
    pub fn timers(&self) -> [Option<Instant>; 2] {
        self.failing().map_or([None; 2], |failing| [failing.retry_at, failing.reread_at])
    }

    fn failing(&self) -> Option<&Failing> {
        if let State::Failing(failing) = &self.state { Some(failing) } else { None }
    }

    fn failing_mut(&mut self) -> Option<&mut Failing> {
        if let State::Failing(failing) = &mut self.state { Some(failing) } else { None }
    }
}
