//! What `map` prints. The fields are the keys of the JSON output.

use std::collections::{BTreeSet, HashMap};

use lanyard_runtime::inspect::{MapEdge, MapNode};
use serde::Serialize;

/// The name of a node that stands for every object of its kind in its namespace.
pub const EVERY: &str = "*";

/// Who reaches what.
#[derive(Debug, Default, Serialize)]
pub struct HubMap {
    pub(super) nodes: Vec<MapNode>,
    #[serde(rename = "reaches")]
    pub(super) edges: Vec<MapEdge>,
    pub(super) without: Option<Without>,
    pub(super) unseen: Vec<String>,
}

/// What would stop without one grant or binding.
#[derive(Debug, Serialize)]
pub struct Without {
    /// The ID of that grant or binding.
    pub removed: String,
    pub objects: Vec<AffectedObject>,
}

/// An object that would lose something.
#[derive(Debug, PartialEq, Serialize)]
pub struct AffectedObject {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub effect: Effect,
    /// The IDs of the targets.
    pub loses: BTreeSet<String>,
}

/// What becomes of such an object. A later variant is worse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Effect {
    /// It goes on, and its selector chooses fewer.
    Narrowed,
    /// What else may allow it could not be seen.
    Unknown,
    Refused,
}

impl HubMap {
    /// The nodes, by ID.
    pub(super) fn index(&self) -> HashMap<&str, &MapNode> {
        self.nodes.iter().map(|node| (node.id.as_str(), node)).collect()
    }
}
