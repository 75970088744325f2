//! The two ways in which a reconcile stops early.

use std::fmt;

use crate::{ApiError, CacheUnavailable, Fault, Problem, Reason};

/// Why a reconcile cannot go on.
#[derive(Clone, Debug, PartialEq)]
pub enum Blocked {
    /// Something has not been read yet. Its arrival starts the next reconcile; status stays as it is.
    Waiting,
    /// Something is wrong, and status says what.
    By(Problem),
}

impl Blocked {
    /// All the values, or else the first problem. Waiting for one value hides no other's problem.
    pub fn all<T>(results: Vec<Result<T, Self>>) -> Result<Vec<T>, Self> {
        let problem = results
            .iter()
            .filter_map(|result| result.as_ref().err())
            .find(|blocked| **blocked != Self::Waiting);
        problem.cloned().map_or_else(|| results.into_iter().collect(), Err)
    }

    /// The same, saying first what a problem is about.
    pub fn about(self, subject: impl fmt::Display) -> Self {
        match self {
            Self::Waiting => Self::Waiting,
            Self::By(problem) => Self::By(problem.about(subject)),
        }
    }
}

impl From<Problem> for Blocked {
    fn from(problem: Problem) -> Self {
        Self::By(problem)
    }
}

/// For caches of the hub.
impl From<CacheUnavailable> for Blocked {
    fn from(unavailable: CacheUnavailable) -> Self {
        match unavailable {
            // One that lasts becomes overdue.
            CacheUnavailable::Starting
            | CacheUnavailable::Failed(ApiError { fault: Fault::Unreachable(_), .. }) => {
                Self::Waiting
            }
            CacheUnavailable::Failed(error) => Self::By(error.into()),
            CacheUnavailable::Overdue(error) => Self::By(
                Problem::new(
                    Reason::CacheUnavailable,
                    format!("nothing could be checked for over a minute: {error}"),
                )
                .fix("check the API server"),
            ),
            CacheUnavailable::Unreadable(object) => Self::By(object.problem.clone()),
            CacheUnavailable::NotWatched(namespace) => Self::By(
                Problem::new(
                    Reason::NamespaceNotWatched,
                    format!("this instance does not read namespace {namespace}"),
                )
                .fix(
                    "add it to --watch-namespaces or --inventory-namespaces, or label it to match \
                     --watch-selector",
                ),
            ),
        }
    }
}
