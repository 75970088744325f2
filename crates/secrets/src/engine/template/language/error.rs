//! Why a template cannot be rendered, in a form that leaves the child process.

use lanyard_runtime::{Problem, Reason};
use serde::{Deserialize, Serialize};

/// How many steps one template may take.
pub const STEP_LIMIT: u64 = 1_000_000;

/// A failure of ours, whose words are known to hold no value.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Plain(pub &'static str);

/// It holds no value.
#[derive(Debug, PartialEq, Deserialize, Serialize)]
pub struct TemplateError {
    fault: Fault,
    cause: String,
    fix: Option<String>,
}

#[derive(Debug, PartialEq, Deserialize, Serialize)]
enum Fault {
    Template,
    MissingLabel,
}

impl TemplateError {
    pub(super) fn new(cause: impl ToString) -> Self {
        Self { fault: Fault::Template, cause: cause.to_string(), fix: None }
    }

    pub(super) fn missing_label(label: &str) -> Self {
        let error = Self::new(format!("the cluster has no label {label}"))
            .fix("label its ClusterProfile, leave it out of clusters.selector, or use | default");
        Self { fault: Fault::MissingLabel, ..error }
    }

    pub(super) fn fix(self, fix: impl ToString) -> Self {
        Self { fix: Some(fix.to_string()), ..self }
    }

    pub(super) fn on_line(self, line: Option<usize>) -> Self {
        let Some(line) = line else { return self };
        Self { cause: format!("line {line}: {}", self.cause), ..self }
    }
}

impl From<TemplateError> for Problem {
    fn from(TemplateError { fault, cause, fix }: TemplateError) -> Self {
        let reason = match fault {
            Fault::Template => Reason::TemplateFailed,
            Fault::MissingLabel => Reason::ClusterLabelMissing,
        };
        let problem = Self::new(reason, cause);
        match fix {
            Some(fix) => problem.fix(fix),
            None => problem,
        }
    }
}
