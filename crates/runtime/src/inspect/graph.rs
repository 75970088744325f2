//! The nodes and edges of `map`. The fields are the keys of the JSON output. No I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use kube::ResourceExt;
use serde::Serialize;

use crate::Key;

/// The name of a node that stands for every object of its kind, or its namespace if that is any.
pub const EVERY: &str = "*";

/// A namespace, a target that it reaches, or a grant or binding that allows that.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct MapNode {
    /// `KIND/NAMESPACE/NAME`, or `KIND/NAME`.
    pub id: String,
    /// Decides where and how it is drawn.
    pub role: NodeRole,
    /// A Kubernetes kind, or a word for something that is no object, such as `Peer`.
    pub kind: String,
    /// Empty for a node that has none.
    pub namespace: String,
    /// `*` stands for every object of the kind in the namespace.
    pub name: String,
    /// The server behind it. This never holds a password.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub address: String,
    /// One line for people.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub description: String,
    /// The object's labels, which selectors are matched against.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// What it gives away beyond the default, such as "bound in all namespaces".
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub remarks: BTreeSet<&'static str>,
}

/// A node's part in the map.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum NodeRole {
    /// Where secrets are read from.
    Source,
    /// A team's namespace, where every edge starts.
    Namespace,
    /// A ReferenceGrant, a ClusterGrant, or the binding of a delegate.
    Grant,
    /// A Git repository.
    Repository,
    /// A cluster of an inventory.
    Cluster,
    /// A Secret that is read on the hub, or written into another namespace.
    Secret,
    /// Any other object that is read, such as a ConfigMap.
    Object,
    /// A cluster that is peered with the hub.
    Peer,
}

/// One namespace's access to one target.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MapEdge {
    /// The namespace that has, or asks for, the access.
    pub team: String,
    /// A node's ID.
    pub target: String,
    /// What the team does to the target.
    pub access: AccessKind,
    /// Whether it is allowed, and used.
    pub state: EdgeState,
    /// Everything that allows it.
    pub by: BTreeSet<AllowedBy>,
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
pub enum AccessKind {
    /// Reads the target, or through it.
    Read,
    /// Puts Secrets on a cluster.
    Deliver,
    /// Puts a Secret into another namespace, on the hub and on clusters.
    Write,
    /// Writes to a repository.
    Push,
    /// Has an identity on a peer.
    Borrow,
    /// Is open to a peer.
    Lend,
}

/// Whether an edge is allowed, and used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum EdgeState {
    /// Allowed, and some object uses it.
    InUse,
    /// Allowed, and nothing uses it.
    Permitted,
    /// Some object asks for it in vain.
    Refused,
    /// The caller cannot see what would allow it.
    Unknown,
}

/// Something that allows an edge.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum AllowedBy {
    /// The target is the team's own.
    SameNamespace,
    /// A ReferenceGrant or a ClusterGrant.
    Grant {
        /// The grant's ID.
        node: String,
    },
    /// A ServiceAccount of the team.
    Delegate {
        /// The account's name.
        account: String,
        /// The ID of its binding. An authorizer other than RBAC names none.
        node: Option<String>,
    },
    /// Needed to push, beside a grant or a delegate.
    WritableFrom,
    /// A token that the operator was started with.
    DefaultToken,
    /// The team is one of the operator's `--platform-namespaces`.
    PlatformNamespace,
    /// An established peering.
    Peering,
}

impl MapNode {
    /// A node with no address, description or labels.
    pub fn new(role: NodeRole, kind: &str, key: Key) -> Self {
        let (id, Key { namespace, name }) = (node_id(kind, &key), key);
        let (address, description, labels, remarks) = Default::default();
        Self { id, role, kind: kind.into(), namespace, name, address, description, labels, remarks }
    }

    /// The node for `object`, with its labels.
    pub fn of_object(role: NodeRole, kind: &str, object: &impl ResourceExt) -> Self {
        Self { labels: object.labels().clone(), ..Self::new(role, kind, Key::of(object)) }
    }

    /// The node for the namespace `name`.
    pub fn team(name: &str) -> Self {
        Self::new(NodeRole::Namespace, "Namespace", Key::cluster_scoped(name))
    }

    /// The node of a grant or binding, from its ID.
    pub fn grant(id: &str) -> Self {
        let (kind, key) = id.split_once('/').unwrap_or_default();
        let (namespace, name) = key.split_once('/').unwrap_or(("", key));
        Self::new(NodeRole::Grant, kind, Key::new(namespace, name))
    }

    /// What people call its kind.
    pub fn noun(&self) -> &str {
        match self.role {
            NodeRole::Source => "source",
            NodeRole::Namespace => "namespace",
            NodeRole::Repository => "repository",
            NodeRole::Cluster => "cluster",
            NodeRole::Peer => "peer",
            NodeRole::Grant | NodeRole::Secret | NodeRole::Object => &self.kind,
        }
    }

    /// The namespace of the nodes that it is listed with. A Secret is listed with those of other
    /// namespaces, since one object may write hundreds.
    pub fn listed_in(&self) -> &str {
        if self.role == NodeRole::Secret { "" } else { &self.namespace }
    }

    /// Its name in that list.
    pub fn listed_as(&self) -> String {
        match self.role {
            NodeRole::Secret => format!("{}/{}", self.namespace, self.name),
            _ => self.name.clone(),
        }
    }
}

impl MapEdge {
    /// An edge that nothing allows or uses yet.
    pub fn new(team: &str, target: &str, access: AccessKind, state: EdgeState) -> Self {
        let (by, used_by, reasons, stops) = Default::default();
        let (team, target) = (team.into(), target.into());
        Self { team, target, access, state, by, used_by, reasons, lost: false, stops }
    }

    /// Whether the team has the access, whether or not it uses it.
    pub fn is_allowed(&self) -> bool {
        self.state <= EdgeState::Permitted
    }

    /// Whether `--without` changes it.
    pub fn is_hit(&self) -> bool {
        self.lost || !self.stops.is_empty()
    }
}

impl AllowedBy {
    /// The ID of its node, if it has one.
    pub fn node(&self) -> Option<&str> {
        match self {
            Self::Grant { node } => Some(node),
            Self::Delegate { node, .. } => node.as_deref(),
            _ => None,
        }
    }
}

impl fmt::Display for AllowedBy {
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
            Self::PlatformNamespace => f.write_str("--platform-namespaces"),
            Self::Peering => f.write_str("peering"),
        }
    }
}

impl EdgeState {
    /// The state as the table and the picture spell it.
    pub fn words(self) -> &'static str {
        match self {
            Self::InUse => "in use",
            Self::Permitted => "permitted",
            Self::Refused => "refused",
            Self::Unknown => "unknown",
        }
    }
}

/// The ID of the node for the object of `kind` at `key`.
pub fn node_id(kind: &str, key: &Key) -> String {
    format!("{kind}/{key}")
}

/// An ID as a sentence has it, such as `ReferenceGrant fleet/team-a`.
pub fn spoken(id: &str) -> String {
    id.replacen('/', " ", 1)
}
