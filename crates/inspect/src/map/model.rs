//! What `map` prints. The fields are the keys of the JSON output.

use std::collections::{BTreeSet, HashMap};
use std::fmt;

use jiff::Timestamp;
use lanyard_runtime::inspect::{
    AllowedBy, EVERY, Health, HealthNote, ItemTrace, MapEdge, MapNode, NodeRole,
};
use serde::Serialize;

/// What an answer is about, so that a saved one still says so.
#[derive(Debug, Default, Serialize)]
pub struct Heading {
    /// The address of the hub's API server.
    pub hub: String,
    /// When it was read.
    pub time: Timestamp,
    /// The one namespace that is shown.
    pub namespace: Option<String>,
}

/// Who holds one item, and who may ask for it.
#[derive(Debug, Default, Serialize)]
pub struct ItemMap {
    #[serde(flatten)]
    pub(super) heading: Heading,
    pub(super) path: String,
    #[serde(flatten)]
    pub(super) trace: ItemTrace,
    pub(super) unseen: Vec<String>,
}

/// Who reaches what.
#[derive(Debug, Default, Serialize)]
pub struct HubMap {
    #[serde(flatten)]
    pub(super) heading: Heading,
    pub(super) health: Vec<HealthNote>,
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

    /// Keeps the reaches from `namespace` and into it, with what they touch.
    pub(super) fn narrow(&mut self, namespace: &str) {
        let team = MapNode::team(namespace).id;
        let is_own = |node: &MapNode| node.namespace == namespace || node.id == team;
        let within = self.nodes.iter().filter(|node| is_own(node)).map(|node| node.id.as_str());
        let within = BTreeSet::from_iter(within);
        let anywhere = self.nodes.iter().find(|node| node.namespace == EVERY).map(|node| &node.id);
        self.edges.retain(|edge| {
            edge.team == namespace
                || within.contains(edge.target.as_str())
                || (edge.is_allowed() && Some(&edge.target) == anywhere)
        });

        let teams = BTreeSet::from_iter(self.edges.iter().map(|edge| edge.team.as_str()));
        let grants = self.edges.iter().flat_map(|edge| &edge.by).filter_map(AllowedBy::node);
        let targets = self.edges.iter().map(|edge| edge.target.as_str());
        let touched = BTreeSet::from_iter(grants.chain(targets));
        self.nodes.retain(|node| match node.role {
            NodeRole::Namespace => teams.contains(node.name.as_str()),
            _ => is_own(node) || touched.contains(node.id.as_str()),
        });

        let places = self.nodes.iter().filter(|node| node.role != NodeRole::Namespace);
        let places = BTreeSet::from_iter(places.map(|node| node.id.as_str()));
        self.health.retain(|note| note.node == team || places.contains(note.node.as_str()));
    }

    /// How many objects are not ready, in a sentence.
    pub(super) fn health_in_words(&self) -> String {
        let failing = self.health.iter().filter(|note| note.state == Health::Failing).count();
        match (failing, self.health.len() - failing) {
            (0, 0) => "Nothing is reported to fail.".to_owned(),
            (_, 0) => format!("Objects failing: {failing}."),
            (_, held) => format!("Objects failing: {failing}; held as their specs ask: {held}."),
        }
    }
}

impl ItemMap {
    /// Keeps what is in `namespace`, or comes from it, or may.
    pub(super) fn narrow(&mut self, namespace: &str) {
        self.trace.held_by.retain(|holding| {
            holding.namespaces.contains(namespace)
                || holding.namespace_selector.is_some()
                || holding.object.split('/').nth(1) == Some(namespace)
        });
        self.trace.may_ask.retain(|access| {
            access.namespace == namespace
                || [namespace, EVERY].iter().any(|name| access.other_namespaces.contains(*name))
        });
    }
}

impl fmt::Display for Heading {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Hub {} at {}", self.hub, self.time)?;
        self.namespace.iter().try_for_each(|name| write!(f, ", namespace {name}"))
    }
}
