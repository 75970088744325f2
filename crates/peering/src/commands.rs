//! The logic of `lanyard peering`, run as the administrator of one cluster or of both.
//!
//! These commands carry data between the clusters and wait. The operators decide and sign.

pub mod condition;
pub mod establish;
mod handshake;
pub mod messages;
mod plan;
pub mod prepare;
pub mod remove;

pub use self::plan::{Execution, Outcome, Plan};
pub use crate::objects::parse_ceiling;
pub use crate::side::{InstanceNamespace, Role, Side};
pub use crate::wait::{Console, Deadline};
