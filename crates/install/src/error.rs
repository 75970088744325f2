//! The error of a plan that cannot be made.

/// Why nothing at all may be changed, with the fix.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct PlanError(pub String);
