//! `lanyard rollout`: commands to the operator, and waiting for their result.

mod command;
mod plan;
mod watch;

pub use self::command::{RolloutRequest, send_command};
pub use self::plan::RolloutAction;
pub use self::watch::wait_for_rollout;
