//! What a reconcile asks its queue for.

use std::time::Duration;

/// What a reconcile wants to happen next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Action {
    /// Nothing, until something changes.
    AwaitChange,
    /// Another reconcile after this long, or sooner if something changes.
    RequeueAfter(Duration),
    /// Another reconcile, after a wait that grows with each failure in a row.
    Retry,
}

impl Action {
    /// The action that reconciles no later than either asks for.
    pub fn sooner(self, other: Self) -> Self {
        match (self, other) {
            (Self::RequeueAfter(one), Self::RequeueAfter(other)) => {
                Self::RequeueAfter(one.min(other))
            }
            _ => self.max(other),
        }
    }
}
