//! What `doctor` finds to be wrong, with its fix. No I/O.

use serde::Serialize;

use crate::Problem;

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Severity {
    /// The instance lacks something that it needs, or does not do its work.
    Missing,
    /// It works, for now or with more than it needs.
    Warning,
}

/// The section of the report that a finding belongs to, in the order of printing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Check {
    /// Whether an instance is installed.
    Instance,
    /// Permissions that the operator lacks.
    #[serde(rename = "rights")]
    Permissions,
    /// CRDs that are absent or drop fields.
    Crds,
    /// Admission policies that are not in force.
    Policies,
    /// Whether the operator runs and leads.
    Operator,
    /// Permissions that the operator has and does not need.
    Excess,
    /// Instances that get in each other's way.
    Overlap,
    /// ClusterGrants that grant nothing.
    Grants,
    /// Credentials for other clusters.
    Credentials,
    /// Clusters that cannot be used for another reason.
    Clusters,
    /// Secrets that are not kept current.
    Secrets,
    /// Copies on other clusters that no record lists.
    Copies,
}

/// One thing that is wrong. The fields are the keys of the JSON output.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Finding {
    /// Whether it fails the check, or only warns.
    pub severity: Severity,
    /// The section of the report.
    pub check: Check,
    /// What is wrong, and with which object.
    pub message: String,
    /// What to do. A command for the hub is written through [`super::HubFlags`].
    pub fix: String,
    /// The YAML that the fix speaks of.
    pub manifest: Option<String>,
}

/// What one module finds in one instance.
#[derive(Default)]
pub struct ModuleFindings {
    /// In any order.
    pub findings: Vec<Finding>,
    /// The clusters that are known only by the operator's reports, each with the reason.
    pub not_called: Vec<String>,
    /// What is as it was asked for and worth knowing, such as a setting that gives much away.
    pub notes: Vec<String>,
}

impl Finding {
    /// A finding that fails the check.
    pub fn missing(check: Check, message: impl ToString, fix: impl ToString) -> Self {
        let (message, fix) = (message.to_string(), fix.to_string());
        Self { severity: Severity::Missing, check, message, fix, manifest: None }
    }

    /// A finding that leaves the instance healthy.
    pub fn warning(check: Check, message: impl ToString, fix: impl ToString) -> Self {
        Self { severity: Severity::Warning, ..Self::missing(check, message, fix) }
    }

    /// A finding that fails the check for `problem`. The fix is `otherwise` if it names none.
    pub fn of_problem(check: Check, problem: &Problem, otherwise: &str) -> Self {
        Self::missing(check, problem.without_fix(), problem.suggested_fix().unwrap_or(otherwise))
    }
}

impl From<Vec<Finding>> for ModuleFindings {
    fn from(findings: Vec<Finding>) -> Self {
        Self { findings, ..Self::default() }
    }
}
