//! The figures that the operator, the floor and the script are compared by.

use std::time::Duration;

use lanyard_sandbox::git::Counts;

/// What one way of making all drafts took.
#[derive(Clone, Copy)]
pub struct Cost {
    /// From the start to the last draft and status.
    pub time: Duration,
    /// Its requests to the Git server.
    pub git: Counts,
}
