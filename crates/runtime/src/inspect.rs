//! What `doctor`, `explain` and `map` share with the modules.
//!
//! A module reads the hub through a [`HubReader`], decides with the operator's own code, and
//! answers in a typed form that the commands render: [`Finding`]s for `doctor`, [`ChainLink`]s for
//! `explain`, and [`MapNode`]s and [`MapEdge`]s for `map`.

mod chain;
mod commands;
mod finding;
mod graph;
mod lister;
mod reader;
mod reported;
mod reviews;

pub use self::chain::{ChainLink, LinkState, ManifestFix, MissingGrant};
pub use self::commands::HubFlags;
pub use self::finding::{Check, Finding, ModuleFindings, Severity};
pub use self::graph::{
    AccessKind, AllowedBy, EdgeState, MapEdge, MapNode, NodeRole, node_id, spoken,
};
pub use self::lister::{Lister, Visible};
pub use self::reader::{HubReader, Unseen};
pub use self::reported::{ReportedStatus, is_among};
pub use self::reviews::{Authorization, groups_of};
