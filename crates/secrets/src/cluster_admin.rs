//! What the `cluster` commands need from this module.

/// Placeholder.
pub struct ClusterAdmin;
