//! What `doctor`, `explain` and `map` share with the modules.
//!
//! A module reads the hub through a [`HubReader`], decides with the operator's own code, and
//! answers in a typed form that the commands render: [`Finding`]s for `doctor`, [`ChainLink`]s for
//! `explain`, and [`MapNode`]s, [`MapEdge`]s, [`HealthNote`]s and an [`ItemTrace`] for `map`.

mod chain;
mod commands;
mod finding;
mod graph;
mod health;
mod lister;
mod reader;
mod reported;
mod reviews;
mod trace;

pub use self::chain::{ChainLink, LinkState, ManifestFix, MissingGrant};
pub use self::commands::HubFlags;
pub use self::finding::{Check, Finding, ModuleFindings, Severity};
pub use self::graph::{
    AccessKind, AllowedBy, EVERY, EdgeState, MapEdge, MapNode, NodeRole, node_id, spoken,
};
pub use self::health::{HasHealth, Health, HealthNote};
pub use self::lister::{Lister, Visible};
pub use self::reader::{HubReader, Unseen};
pub use self::reported::{ReportedStatus, is_among};
pub use self::reviews::{Authorization, groups_of};
pub use self::trace::{Holding, HoldingState, ItemAccess, ItemSource, ItemTrace};
