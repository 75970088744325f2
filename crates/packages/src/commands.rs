//! The logic of `lanyard package`. It reaches Git as the caller does, never with a Repository's Secret.

mod decide;
mod folder;
mod list;
mod namespace;
mod render;

pub use self::decide::{Decided, Decision, RevisionQuery, decide, diff};
pub use self::list::{ListScope, RevisionList, RevisionRow, list};
pub use self::namespace::HubNamespace;
pub use self::render::render;
