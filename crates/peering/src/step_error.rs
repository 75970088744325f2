//! Why one step of a reconcile did not finish, and when it is tried again.

use lanyard_runtime::{ApiError, Blocked, CacheUnavailable, Problem, Retry};

/// Why a step did not finish. The other steps of the reconcile go on.
#[derive(Debug, PartialEq)]
pub enum StepError {
    /// A write lost a race, or a cache is not filled yet. There is nothing to report.
    ///
    /// It is retried, since no change need follow in the namespace that is being reconciled.
    Transient,
    /// Something is wrong that the user should hear of.
    Failed(Problem),
}

impl StepError {
    pub fn retry(&self) -> Retry {
        match self {
            Self::Transient => Retry::Backoff,
            Self::Failed(problem) => problem.retry,
        }
    }
}

/// A failed call to this cluster's API server. A refusal is retried too, since the operator does
/// not watch for its own permissions to be granted.
pub fn hub_problem(error: ApiError) -> Problem {
    Problem::from(error).retry(Retry::Backoff)
}

impl From<Problem> for StepError {
    fn from(problem: Problem) -> Self {
        Self::Failed(problem)
    }
}

/// For caches of this cluster.
impl From<CacheUnavailable> for StepError {
    fn from(unavailable: CacheUnavailable) -> Self {
        let call_failed = matches!(unavailable, CacheUnavailable::Failed(_));
        match Blocked::from(unavailable) {
            Blocked::Waiting => Self::Transient,
            Blocked::By(problem) if call_failed => Self::Failed(problem.retry(Retry::Backoff)),
            Blocked::By(problem) => Self::Failed(problem),
        }
    }
}

#[cfg(test)]
mod tests {
    use lanyard_runtime::{Fault, Reason};

    use super::*;
    use crate::writes::{hub_error, name_conflict};

    #[test]
    fn only_what_no_watch_would_announce_is_retried() {
        let error = |fault| ApiError { action: "write".into(), fault };
        let forbidden = || error(Fault::Forbidden("no".into()));
        let lost_race = hub_error(error(Fault::Conflict("changed".into())));
        assert_eq!(lost_race, StepError::Transient);
        for (error, retry) in [
            (lost_race, Retry::Backoff),
            (hub_error(forbidden()), Retry::Backoff),
            (name_conflict("Secret a exists").into(), Retry::Backoff),
            (CacheUnavailable::Starting.into(), Retry::Backoff),
            (CacheUnavailable::Failed(forbidden()).into(), Retry::Backoff),
            (CacheUnavailable::NotWatched("a".into()).into(), Retry::OnChange),
            (Problem::new(Reason::InvalidCSR, "it has no CSR").into(), Retry::OnChange),
        ] {
            assert_eq!(error.retry(), retry, "{error:?}");
        }
    }
}
