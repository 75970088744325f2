//! Why a call to a store failed, and what that means for other calls.

use std::fmt;
use std::time::Duration;

use lanyard_runtime::{Problem, Reason};

/// The longest that a store which asks for fewer requests is left alone.
const LONGEST_PAUSE: Duration = Duration::from_mins(15);

/// A failed call to a store. It holds no credential and no value.
#[derive(Clone, Debug, PartialEq)]
pub struct StoreError {
    /// The reason, cause and fix, as status shows them.
    pub problem: Problem,
    /// Whether other calls are likely to fail too.
    pub scope: ErrorScope,
    /// How long to send no request at all, if that is known.
    pub retry_after: Option<Duration>,
}

/// How much of a store an error says something about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorScope {
    /// Only this request, such as a read of a path that does not exist.
    Request,
    /// It looks like an outage, so other requests are likely to fail in the same way.
    Store,
    /// The store asks for fewer requests. This says nothing about the item.
    RateLimit,
    /// The store has refused the credential, so no request can succeed with it.
    Credential,
}

impl StoreError {
    /// The store does not answer, or cannot serve anybody.
    pub fn outage(problem: Problem) -> Self {
        Self { problem, scope: ErrorScope::Store, retry_after: None }
    }

    /// The store asks for fewer requests, and perhaps for a pause of a certain length.
    pub fn rate_limited(problem: Problem, asked: Option<Duration>) -> Self {
        let retry_after = asked.map(|asked| asked.min(LONGEST_PAUSE));
        Self { problem, scope: ErrorScope::RateLimit, retry_after }
    }

    /// The store has refused the credential. Every item fails with `problem`, and no poll begins for
    /// `wait`, unless the credential's Secret changes or its owner asks for a refresh.
    pub fn refused(problem: Problem, wait: Duration) -> Self {
        Self { problem, scope: ErrorScope::Credential, retry_after: Some(wait) }
    }

    /// Whether it looks as if the whole store is down.
    pub fn is_outage(&self) -> bool {
        self.scope == ErrorScope::Store
    }

    /// Names the `server` for an outage or a rate limit, which then reads the same for every item,
    /// and otherwise the `action` that failed.
    pub(crate) fn during(self, action: impl fmt::Display, server: impl fmt::Display) -> Self {
        let problem = match self.scope {
            ErrorScope::Store | ErrorScope::RateLimit => self.problem.about(server),
            ErrorScope::Request | ErrorScope::Credential => self.problem.about(action),
        };
        Self { problem, ..self }
    }
}

impl From<Problem> for StoreError {
    fn from(problem: Problem) -> Self {
        Self { problem, scope: ErrorScope::Request, retry_after: None }
    }
}

impl From<lanyard_net::Error> for StoreError {
    fn from(error: lanyard_net::Error) -> Self {
        use lanyard_net::Error::*;
        let with_reason = |reason| problem(reason, error.cause(), error.fix());
        match error {
            Refused(_) | Redirected => with_reason(Reason::AddressNotAllowed).into(),
            BadCaBundle | BadIdentity(_) | BadHeader(_) => with_reason(Reason::InvalidSpec).into(),
            Unreachable(_) | Tls(_) | Proxy(_) | TimedOut | TooSlow | Standby => {
                Self::outage(with_reason(Reason::SourceUnavailable))
            }
            TooLarge => with_reason(Reason::LimitExceeded).into(),
        }
    }
}

/// A problem from a client's error, which may know a fix.
pub fn problem(reason: Reason, cause: impl fmt::Display, fix: Option<&str>) -> Problem {
    let problem = Problem::new(reason, cause);
    match fix {
        Some(fix) => problem.fix(fix),
        None => problem,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_has_a_cap() {
        for (asked, seconds) in [(None, None), (Some(3), Some(3)), (Some(86_400), Some(900))] {
            let problem = Problem::new(Reason::RateLimited, "too many requests");
            let error = StoreError::rate_limited(problem, asked.map(Duration::from_secs));
            assert_eq!(error.retry_after, seconds.map(Duration::from_secs));
        }
    }

    #[test]
    fn an_outage_names_the_server_and_any_other_error_the_action() {
        use lanyard_net::Error::{Redirected, TimedOut};
        for (error, subject) in [(TimedOut, "https://store"), (Redirected, "cannot read db")] {
            let located = StoreError::from(error.clone()).during("cannot read db", "https://store");
            assert_eq!(located.problem.to_string(), format!("{subject}: {error}"));
        }
    }
}
