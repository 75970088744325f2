//! Where one item of a store is, and who may ask for it, as `map --path` shows it. The fields are
//! the keys of the JSON output. No I/O.

use std::collections::BTreeSet;

use serde::Serialize;

/// The answer for one path.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ItemTrace {
    /// The sources that can read it.
    pub sources: Vec<ItemSource>,
    /// The Secrets that are made from it.
    pub held_by: Vec<Holding>,
    /// The namespaces that need no further grant to get it.
    pub may_ask: Vec<ItemAccess>,
}

/// A source whose part of its store has the item in it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct ItemSource {
    /// The ID of its node on the map.
    pub id: String,
    /// Its store's server.
    pub address: String,
    /// The item as the store spells it.
    pub item: String,
    /// The item as a spec that uses this source spells it.
    pub path: String,
}

/// The Secrets of one object that are in the same state, and in the same namespaces of each cluster.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Holding {
    /// What is known of them.
    pub state: HoldingState,
    /// The object that makes them, as `KIND/NAMESPACE/NAME`.
    pub object: String,
    /// The IDs of the sources, or of the Secrets on the hub, through which it gets the item.
    pub through: BTreeSet<String>,
    /// Their name.
    pub secret: String,
    /// The namespaces that have one.
    pub namespaces: BTreeSet<String>,
    /// If this is set, so has each namespace that it matches. An empty selector matches all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace_selector: Option<String>,
    /// Whether they are on the hub.
    pub hub: bool,
    /// The clusters that they are on, each as `INVENTORY/NAME`.
    pub clusters: BTreeSet<String>,
}

/// What is known of a Secret that is made from an item. Those that need attention come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum HoldingState {
    /// It was delivered, and is neither updated nor removed.
    Stranded,
    /// It is asked for, and no status says that it was delivered.
    Unconfirmed,
    /// It was delivered, and may have an earlier version.
    Outdated,
    /// It waits for its removal.
    Leaving,
    /// It has the data that its object last read.
    Current,
}

/// What one namespace could do with the item today.
#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ItemAccess {
    /// The namespace on the hub.
    pub namespace: String,
    /// The IDs of the sources, and of the Secrets on the hub, that it may read.
    pub through: BTreeSet<String>,
    /// The clusters that it may deliver to, each as `INVENTORY/NAME`.
    pub clusters: BTreeSet<String>,
    /// The other namespaces that it may write to. `*` stands for nearly all.
    pub other_namespaces: BTreeSet<String>,
}

impl HoldingState {
    /// The state as the table spells it.
    pub fn words(self) -> &'static str {
        match self {
            Self::Stranded => "stranded",
            Self::Unconfirmed => "unconfirmed",
            Self::Outdated => "outdated",
            Self::Leaving => "leaving",
            Self::Current => "current",
        }
    }
}
