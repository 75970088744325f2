//! What a module tells the rest of Lanyard about itself.
//!
//! `lanyard install` and the chart are made from these descriptions alone.

mod description;
mod list;

pub use self::description::{FoundIn, Module, Owned, Policy, Requirement, SharedRole, Unserved};
pub use self::list::Modules;
