//! What the operator last reported of an object. No I/O.

use lanyard_api::Reported;
use lanyard_api::condition::{self, Condition, ConditionStatus, READY};

use crate::{Problem, Reason};

/// One condition of an object, as far as it speaks of the present spec.
#[derive(Clone, Debug, PartialEq)]
pub enum ReportedStatus {
    /// The condition is true, with this message.
    Ready(String),
    /// The condition is not true.
    Failing {
        /// A [`Reason`], or the word of another project's controller.
        reason: String,
        /// The cause and the fix, for people.
        message: String,
    },
    /// There is no condition, or it describes an earlier spec.
    Silent,
}

impl ReportedStatus {
    /// What the condition `Ready` of `object` says.
    pub fn of(object: &impl Reported) -> Self {
        Self::in_condition(condition::find(object.conditions(), READY), object.meta().generation)
    }

    /// What `condition` says of an object at `generation`.
    pub fn in_condition(condition: Option<&Condition>, generation: Option<i64>) -> Self {
        let is_current = |condition: &&Condition| {
            condition.observed_generation.is_none() || condition.observed_generation == generation
        };
        let Some(condition) = condition.filter(is_current) else { return Self::Silent };
        let message = condition.message.clone().unwrap_or_default();
        match condition.status {
            ConditionStatus::True => Self::Ready(message),
            _ => Self::Failing { reason: condition.reason.clone().unwrap_or_default(), message },
        }
    }

    /// Whether the condition is true for the present spec.
    pub fn is_ready(&self) -> bool {
        matches!(self, Self::Ready(_))
    }

    /// Whether the object fails for one of `reasons`.
    pub fn is_for(&self, reasons: &[Reason]) -> bool {
        matches!(self, Self::Failing { reason, .. } if is_among(reason, reasons))
    }

    /// Whether the object is not ready only because it waits as its spec asks.
    pub fn is_intended(&self) -> bool {
        matches!(self, Self::Failing { reason, .. } if reason.parse().is_ok_and(Reason::is_intended))
    }

    /// Whether the condition reports `problem`, perhaps among other things.
    pub fn includes(&self, problem: &Problem) -> bool {
        let is_told =
            matches!(self, Self::Failing { message, .. } if message.contains(problem.cause()));
        is_told && self.is_for(&[problem.reason])
    }

    /// Whether this is the very condition that the operator writes for `problem`.
    pub fn is(&self, problem: &Problem) -> bool {
        *self == Self::Failing { reason: problem.reason.to_string(), message: problem.to_string() }
    }
}

/// Whether the `reason` in a status is one of `reasons`.
pub fn is_among(reason: &str, reasons: &[Reason]) -> bool {
    reasons.iter().any(|known| known.to_string() == reason)
}
