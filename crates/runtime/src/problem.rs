//! Why something is not ready, in the one form that status, events, logs and metrics share.

use std::fmt;
use std::time::Duration;

use lanyard_api::Reason;

use crate::action::Action;

const MESSAGE_LIMIT: usize = 1024;

/// What is wrong, what to do about it, and when to try again.
///
/// It is shown as `subject: cause; fix`. No part holds a secret value, or anything that differs from
/// one try to the next, since a changed message is a write of the status.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// The cause, for programs.
    pub reason: Reason,
    subject: Option<Box<str>>,
    cause: Box<str>,
    fix: Option<Box<str>>,
    /// When the operator tries again.
    pub retry: Retry,
}

/// When the operator tries again after a [`Problem`]. A change to the object always starts a try.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retry {
    /// Only when something that it watches changes, because waiting will not help.
    OnChange,
    /// After this long, because no watch would tell of the fix.
    After(Duration),
    /// Soon, and later after each failure in a row, because the problem may pass by itself.
    Backoff,
}

impl Problem {
    /// A problem that is retried only when something changes.
    pub fn new(reason: Reason, cause: impl fmt::Display) -> Self {
        Self { reason, subject: None, cause: part(cause), fix: None, retry: Retry::OnChange }
    }

    /// Says what the user can do about it.
    pub fn fix(self, fix: impl fmt::Display) -> Self {
        Self { fix: Some(part(fix)), ..self }
    }

    /// Says what it is about, such as a field of the spec. An earlier subject follows this one.
    pub fn about(self, subject: impl fmt::Display) -> Self {
        let subject = match &self.subject {
            Some(inner) => part(format_args!("{subject}: {inner}")),
            None => part(subject),
        };
        Self { subject: Some(subject), ..self }
    }

    /// Says when to try again.
    pub fn retry(self, retry: Retry) -> Self {
        Self { retry, ..self }
    }

    /// What it is about, if that is not the whole object.
    pub fn subject(&self) -> Option<&str> {
        self.subject.as_deref()
    }

    /// What is wrong, without the subject and the fix.
    pub fn cause(&self) -> &str {
        &self.cause
    }

    /// What the user can do, if that is known.
    pub fn suggested_fix(&self) -> Option<&str> {
        self.fix.as_deref()
    }

    /// The subject and the cause, for output that shows the fix apart.
    pub fn without_fix(&self) -> String {
        Self { fix: None, ..self.clone() }.to_string()
    }
}

/// The message is cut to a length that suits a status.
impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let subject = self.subject().map(|subject| format!("{subject}: ")).unwrap_or_default();
        let fix = self.suggested_fix().map(|fix| format!("; {fix}")).unwrap_or_default();
        f.write_str(&clip(format!("{subject}{}{fix}", self.cause)))
    }
}

impl std::error::Error for Problem {}

/// The one place where a problem decides the requeue.
impl From<Retry> for Action {
    fn from(retry: Retry) -> Self {
        match retry {
            Retry::OnChange => Self::AwaitChange,
            Retry::After(wait) => Self::RequeueAfter(wait),
            Retry::Backoff => Self::Retry,
        }
    }
}

fn part(text: impl fmt::Display) -> Box<str> {
    clip(text.to_string()).into()
}

pub(crate) fn clip(mut message: String) -> String {
    if message.len() > MESSAGE_LIMIT {
        message.truncate(message.floor_char_boundary(MESSAGE_LIMIT - 3));
        message.push_str("...");
    }
    message
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_is_the_subjects_the_cause_and_the_fix() {
        let problem = Problem::new(Reason::ItemNotFound, "there is no a; b").fix("create it");
        let problem = problem.about("path").about("from[0]");
        assert_eq!(problem.to_string(), "from[0]: path: there is no a; b; create it");
        assert_eq!(problem.without_fix(), "from[0]: path: there is no a; b");
        assert_eq!(
            (problem.cause(), problem.suggested_fix()),
            ("there is no a; b", Some("create it"))
        );
    }

    #[test]
    fn a_long_message_is_cut_between_characters() {
        let message = Problem::new(Reason::InvalidSpec, "é".repeat(MESSAGE_LIMIT)).to_string();
        assert_eq!(message, format!("{}...", "é".repeat(510)));
    }
}
