//! Why there is no new data.

use lanyard_runtime::{Blocked, Problem, Reason};

#[derive(Clone, Debug, PartialEq)]
pub struct ComposeError {
    pub blocked: Blocked,
    /// The index of the request's item that the problem is about, if it is about one.
    pub item: Option<usize>,
}

impl ComposeError {
    pub fn of_item(index: usize, blocked: impl Into<Blocked>) -> Self {
        let blocked = blocked.into();
        Self { item: (blocked != Blocked::Waiting).then_some(index), blocked }
    }

    /// `None` while the data is only being waited for.
    pub fn problem(&self) -> Option<&Problem> {
        match &self.blocked {
            Blocked::By(problem) => Some(problem),
            Blocked::Waiting => None,
        }
    }

    /// Whether there is likely to be data as soon as the store answers.
    pub fn awaits_store(&self) -> bool {
        self.problem().is_none_or(|problem| {
            matches!(problem.reason, Reason::SourceUnavailable | Reason::RateLimited)
        })
    }
}

impl From<Blocked> for ComposeError {
    fn from(blocked: Blocked) -> Self {
        Self { blocked, item: None }
    }
}

impl From<Problem> for ComposeError {
    fn from(problem: Problem) -> Self {
        Blocked::By(problem).into()
    }
}
