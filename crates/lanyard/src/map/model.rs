//! What `map` prints. The fields are the keys of the JSON output.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use lanyard_runtime::Key;
use serde::Serialize;

/// The name of a node that stands for every object of its kind in its namespace.
pub const EVERY: &str = "*";

/// Who reaches what.
#[derive(Debug, Default, Serialize)]
pub struct Map {
    pub nodes: Vec<Node>,
    pub reaches: Vec<Reach>,
    pub without: Option<Without>,
    pub unseen: Vec<String>,
}

/// Something that reaches, allows or is reached.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Node {
    /// `KIND/NAMESPACE/NAME`, or `KIND/NAME`.
    pub id: String,
    pub role: Role,
    pub kind: String,
    pub namespace: String,
    pub name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub address: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub description: String,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
}

/// A node's part in the map.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Role {
    Source,
    Namespace,
    /// A ReferenceGrant, or the binding of a delegate.
    Grant,
    Repository,
    Cluster,
    /// What a package injects or selects, such as a ConfigMap.
    Object,
    Peer,
}

/// One namespace's way to one target.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Reach {
    pub team: String,
    /// A node's ID.
    pub target: String,
    pub access: Access,
    pub state: State,
    pub by: BTreeSet<Means>,
    /// The team's objects that refer to it, as `KIND/NAME`.
    pub used_by: BTreeSet<String>,
    /// Why it is refused, or not known.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub reasons: BTreeSet<String>,
    /// With `--without`: nothing else allows it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub lost: bool,
    /// With `--without`: those of `used_by` that would lose it.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub stops: BTreeSet<String>,
}

/// What a team does to a target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Access {
    Read,
    /// Puts Secrets on a cluster.
    Deliver,
    Push,
    /// Has an identity on a peer.
    Borrow,
    /// Is open to a peer.
    Lend,
}

/// How a reach stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum State {
    InUse,
    /// Allowed, and nothing uses it.
    Permitted,
    Refused,
    /// The caller cannot see what would allow it.
    Unknown,
}

/// Something that allows a reach.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Means {
    SameNamespace,
    Grant {
        node: String,
    },
    /// A ServiceAccount of the team. Only RBAC names a binding.
    Delegate {
        account: String,
        node: Option<String>,
    },
    /// Needed to push, beside a grant or a delegate.
    WritableFrom,
    DefaultToken,
    Peering,
}

/// What would stop without one grant or binding.
#[derive(Debug, Serialize)]
pub struct Without {
    /// Its ID.
    pub removed: String,
    pub objects: Vec<Stop>,
}

/// An object that would lose something.
#[derive(Debug, PartialEq, Serialize)]
pub struct Stop {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub effect: Effect,
    /// The IDs of the targets.
    pub loses: BTreeSet<String>,
}

/// What becomes of such an object. The later is the graver.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Effect {
    /// It goes on, and its selector chooses fewer.
    Narrowed,
    /// What else may allow it could not be seen.
    Unknown,
    Refused,
}

impl Node {
    pub fn new(role: Role, kind: &str, key: Key) -> Self {
        let (id, Key { namespace, name }) = (id(kind, &key), key);
        let (address, description, labels) = Default::default();
        Self { id, role, kind: kind.into(), namespace, name, address, description, labels }
    }

    pub fn team(name: &str) -> Self {
        Self::new(Role::Namespace, "Namespace", Key::cluster_scoped(name))
    }

    /// The node of a grant or binding, from its ID.
    pub fn grant(id: &str) -> Self {
        let (kind, key) = id.split_once('/').unwrap_or_default();
        let (namespace, name) = key.split_once('/').unwrap_or(("", key));
        Self::new(Role::Grant, kind, Key::new(namespace, name))
    }

    /// What people call its kind.
    pub fn noun(&self) -> &str {
        match self.role {
            Role::Source => "source",
            Role::Namespace => "namespace",
            Role::Repository => "repository",
            Role::Cluster => "cluster",
            Role::Peer => "peer",
            Role::Grant | Role::Object => &self.kind,
        }
    }
}

impl Map {
    /// The nodes, by ID.
    pub fn index(&self) -> std::collections::HashMap<&str, &Node> {
        self.nodes.iter().map(|node| (node.id.as_str(), node)).collect()
    }
}

impl Reach {
    /// A reach that nothing allows or uses yet.
    pub fn new(team: &str, target: &str, access: Access, state: State) -> Self {
        let (by, used_by, reasons, stops) = Default::default();
        let (team, target) = (team.into(), target.into());
        Self { team, target, access, state, by, used_by, reasons, lost: false, stops }
    }

    pub fn is_allowed(&self) -> bool {
        self.state <= State::Permitted
    }

    /// Whether `--without` changes it.
    pub fn is_hit(&self) -> bool {
        self.lost || !self.stops.is_empty()
    }
}

impl Means {
    /// The ID of its node, if it has one.
    pub fn node(&self) -> Option<&str> {
        match self {
            Self::Grant { node } => Some(node),
            Self::Delegate { node, .. } => node.as_deref(),
            _ => None,
        }
    }
}

impl fmt::Display for Means {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SameNamespace => f.write_str("same namespace"),
            Self::Grant { node } => f.write_str(&spoken(node)),
            Self::Delegate { account, node: None } => write!(f, "delegate {account}"),
            Self::Delegate { account, node: Some(node) } => {
                write!(f, "delegate {account}, by {}", spoken(node))
            }
            Self::WritableFrom => f.write_str("writableFrom"),
            Self::DefaultToken => f.write_str("the operator's default token"),
            Self::Peering => f.write_str("peering"),
        }
    }
}

impl State {
    pub fn words(self) -> &'static str {
        match self {
            Self::InUse => "in use",
            Self::Permitted => "permitted",
            Self::Refused => "refused",
            Self::Unknown => "unknown",
        }
    }
}

pub fn id(kind: &str, key: &Key) -> String {
    format!("{kind}/{key}")
}

/// An ID as a sentence has it, such as `ReferenceGrant fleet/team-a`.
pub fn spoken(id: &str) -> String {
    id.replacen('/', " ", 1)
}
