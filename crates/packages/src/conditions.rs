//! Conditions with the reasons that programs written for Porch expect.

use lanyard_api::condition::{Condition, ConditionStatus, READY};
use lanyard_api::porch::STALLED;
use lanyard_runtime::status::{self, Reported, Success};
use lanyard_runtime::{Problem, Reason};

/// Makes the next conditions of one object.
pub struct Conditions<'a> {
    before: &'a [Condition],
    generation: Option<i64>,
}

impl<'a> Conditions<'a> {
    pub fn of(object: &'a impl Reported) -> Self {
        Self { before: object.conditions(), generation: object.meta().generation }
    }

    pub fn make(
        &self,
        type_: &str,
        status: ConditionStatus,
        reason: &'static str,
        message: &str,
    ) -> Condition {
        let words = Ok(Success { reason, message: message.to_owned() });
        status::condition(type_, status, self.before, self.generation, &words)
    }

    /// `Ready=False` with Porch's `reason`, unless the cause is a refusal that Porch does not have.
    pub fn not_ready(&self, problem: &Problem, reason: &'static str) -> Condition {
        match problem.reason {
            Reason::RefNotPermitted
            | Reason::NamespaceNotWatched
            | Reason::Forbidden
            | Reason::AddressNotAllowed
            | Reason::Unreadable
            | Reason::CacheUnavailable
            | Reason::LimitExceeded => {
                status::ready(self.before, self.generation, &Err(problem.clone()))
            }
            _ => self.make(READY, ConditionStatus::False, reason, &problem.to_string()),
        }
    }

    /// `Stalled`, which is true with a reason and a cause.
    pub fn stalled(&self, cause: Option<(&'static str, &Problem)>) -> Condition {
        match cause {
            Some((reason, problem)) => {
                self.make(STALLED, ConditionStatus::True, reason, &problem.to_string())
            }
            None => self.make(STALLED, ConditionStatus::False, "Valid", "the spec is valid"),
        }
    }
}
