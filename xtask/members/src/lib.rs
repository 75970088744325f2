//! What the benchmark and `lanyard-members` say to each other, as lines of JSON.
//!
//! The program reads a [`Setup`] and then any number of [`Command`]s. It answers each with a
//! `Result` whose error is a message, and ends when its input does.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// How many requests one HTTP/2 connection may have open, as on a real API server.
pub const STREAMS: u32 = 100;

/// The clusters to play. The answer is their socket addresses, in the same order.
#[derive(Deserialize, Serialize)]
pub struct Setup {
    /// One for each cluster.
    pub identities: Vec<Identity>,
    /// What the tokens are allowed.
    pub binding: Binding,
}

/// What tells one cluster from the others.
#[derive(Clone, Deserialize, Serialize)]
pub struct Identity {
    /// The only token that it accepts.
    pub token: String,
    /// Its self-signed certificate for 127.0.0.1, in PEM.
    pub certificate: String,
    /// That certificate's key, in PEM.
    pub key: String,
}

/// Where a cluster's token may read and write.
#[derive(Clone, Deserialize, Serialize)]
pub enum Binding {
    /// Everywhere, as by a ClusterRoleBinding.
    ClusterWide,
    /// In these namespaces, as by RoleBindings.
    Namespaces(BTreeSet<String>),
}

/// What the benchmark asks of the running clusters.
#[derive(Deserialize, Serialize)]
pub enum Command {
    /// The answer is the [`Counts`].
    Count,
    /// Creates these on every cluster.
    AddNamespaces(Namespaces),
    /// Fails unless every cluster has these Secrets and no others.
    Check(Copies),
    /// Has a plain client do the work on every cluster at once. The answer is the time that it took.
    Floor(Work, Copies),
}

/// Namespaces for a selector to match, or not to.
#[derive(Deserialize, Serialize)]
pub struct Namespaces {
    /// Their names.
    pub names: Vec<String>,
    /// The labels of each.
    pub labels: BTreeMap<String, String>,
}

/// The Secrets that each cluster should have.
#[derive(Deserialize, Serialize)]
pub struct Copies {
    /// The name of them all.
    pub name: String,
    /// Their `data`, by namespace.
    pub data: BTreeMap<String, Value>,
}

/// The least that a client must do. Writes go to twins of the copies, which are then removed.
#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
pub enum Work {
    /// Connect, and list the copies and any namespaces that were added.
    List,
    /// Create each copy, on an open connection.
    Create,
    /// Replace each copy, likewise.
    Replace,
    /// Read each copy and then replace it, likewise.
    ReadAndReplace,
}

/// What all clusters together have seen since the start.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Counts {
    /// The connections that are open.
    pub connections: usize,
    /// The most that are open to one cluster.
    pub most_connections: usize,
    /// The connections that there have been.
    pub handshakes: usize,
    /// The watches that are open.
    pub watches: usize,
    /// All requests but those for health and version.
    pub requests: usize,
    /// Those that ask for a change, whether or not it is made.
    pub writes: usize,
    /// The Secrets that lists have returned.
    pub listed: usize,
    /// The writes that created a Secret or changed its data.
    pub changes: usize,
    /// When the last of those was made.
    pub last_change: Option<SystemTime>,
    /// A request that a real cluster might have served, and the stand-in cannot.
    pub unsupported: Option<String>,
}
