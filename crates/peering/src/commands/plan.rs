//! Whether a command changes anything, and what a dry run gives in place of its result.

use std::fmt::{self, Display};

use crate::side::Side;
use crate::wait::Deadline;

/// Whether a command makes its changes, and how long it may then wait.
#[derive(Clone, Copy)]
pub enum Execution {
    /// Make them, and wait for the operators until the deadline.
    Apply(Deadline),
    /// Make the same checks and decisions, and only list the changes.
    DryRun,
}

/// The result of a command that can be a dry run.
pub enum Outcome<T> {
    /// What a dry run would have changed.
    Planned(Plan),
    /// The changes are made.
    Done(T),
}

/// The changes that a command would make, in order. Shown as one line for each.
#[derive(Default)]
pub struct Plan(Vec<String>);

impl Plan {
    /// Adds a change to `side`, such as `create Namespace x`.
    pub(super) fn add(&mut self, side: &Side, change: impl Display) {
        self.0.push(format!("On {}, would {change}.", side.id));
    }
}

impl Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return f.write_str("Nothing would change.");
        }
        f.write_str(&self.0.join("\n"))
    }
}

impl<T: Display> Display for Outcome<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Planned(plan) => plan.fmt(f),
            Self::Done(result) => result.fmt(f),
        }
    }
}
