//! What `lanyard status`, `lanyard sync`, `lanyard rollout` and `lanyard source` do.
//!
//! They use the caller's own permissions, and talk to the hub alone. They learn everything from the
//! statuses that the operator writes, and ask for a change with an annotation.

mod advice;
mod detail;
mod error;
#[cfg(test)]
mod fixture;
mod granted;
mod groups;
mod health;
mod layout;
mod object;
mod operators;
mod overview;
mod progress;
mod rollout;
mod sync;
mod target;
mod trust;
mod wait;

pub use self::detail::{Detail, detail};
pub use self::error::CommandError;
pub use self::overview::{Overview, OverviewScope, overview};
pub use self::rollout::{RolloutAction, RolloutRequest, send_command, wait_for_rollout};
pub use self::sync::sync;
pub use self::target::Target;
pub use self::trust::{TrustReport, trust};
pub use self::wait::Until;
