//! Why a link is missing, with the cause and the fix apart.

use std::fmt;

use lanyard_runtime::Problem;

/// What a link is, or else why it is missing.
pub type LinkResult = Result<String, Defect>;

/// Why a link is missing. Shown as `cause; fix`.
#[derive(Clone, Debug)]
pub struct Defect {
    /// What is wrong. An operator's message is quoted whole, with any advice that it gives.
    pub cause: String,
    /// What the user can do about it, if that is known.
    pub fix: Option<String>,
}

impl Defect {
    pub(super) fn new(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { cause: cause.into(), fix: Some(fix.into()) }
    }

    pub(super) fn without_fix(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), fix: None }
    }

    /// Puts `subject` and a colon before the cause.
    pub(super) fn about(self, subject: impl fmt::Display) -> Self {
        Self { cause: format!("{subject}: {}", self.cause), ..self }
    }
}

impl From<Problem> for Defect {
    fn from(problem: Problem) -> Self {
        Self { cause: problem.without_fix(), fix: problem.suggested_fix().map(str::to_owned) }
    }
}

impl fmt::Display for Defect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause)?;
        self.fix.iter().try_for_each(|fix| write!(f, "; {fix}"))
    }
}
