use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, Time};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::condition::Condition;

/// A Secret that follows a secret store, on the hub and on other clusters.
#[derive(Clone, Debug, PartialEq, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "lanyard.dev",
    version = "v1alpha1",
    kind = "SyncedSecret",
    namespaced,
    status = "SyncedSecretStatus",
    category = "lanyard",
    doc = "A Secret that follows a secret store, on the hub and on other clusters.",
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].reason"}"#,
    printcolumn = r#"{"name":"Clusters","type":"integer","jsonPath":".status.clusters.selected"}"#,
    printcolumn = r#"{"name":"Current","type":"integer","jsonPath":".status.clusters.current"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
pub struct SyncedSecretSpec {
    /// The items whose keys make up the Secret.
    #[schemars(length(min = 1, max = 64))]
    pub from: Vec<SourceItem>,
    /// The Secret to make.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<Target>,
    /// The other clusters that get a copy, in the namespace of the same name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clusters: Option<ClusterSelection>,
}

/// One item of a store.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SourceItem {
    /// The SecretSource that reads it.
    pub source_ref: SourceRef,
    /// Its path in the store. For 1Password that is `vaults/<vault>/items/<item>`. It does not
    /// start with `/`.
    #[schemars(pattern("^[^/]"))]
    pub path: String,
    /// The version to read, from a KV version 2 engine. The default is the latest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub version: Option<i64>,
    /// The keys to take, as the store spells them, each with its name in the Secret. The default is
    /// all, under their own names.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("additionalProperties" = {"type": "string", "pattern": "^[-._a-zA-Z0-9]+$"}))]
    pub keys: BTreeMap<String, String>,
}

/// A SecretSource.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct SourceRef {
    /// The name of the SecretSource.
    pub name: String,
    /// Its namespace, if another than the SyncedSecret's. That needs a ReferenceGrant there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
}

/// The Secret to make.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Target {
    /// Its name. The default is the SyncedSecret's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(pattern("^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"))]
    pub name: Option<String>,
    /// Its type. The default is `Opaque`; types that mint credentials are refused.
    #[serde(default, rename = "type", skip_serializing_if = "Option::is_none")]
    pub type_: Option<String>,
    /// Labels to put on the Secret.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Annotations to put on the Secret.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
    /// More keys, each made by a Jinja template from the keys of `from`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub template: BTreeMap<String, String>,
    /// Whether the Secret gets only the keys of `template` and `registries`, and not those of
    /// `from`. The default is true with `registries`, and false otherwise.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub template_only: Option<bool>,
    /// Makes an image pull Secret with a login for each of these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub registries: Vec<Registry>,
    /// Whether the hub gets the Secret too. The default is true.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub local: Option<bool>,
    /// What happens to the Secret and its copies once they are no longer asked for: `Delete`, the
    /// default, or `Retain`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deletion_policy: Option<DeletionPolicy>,
    /// How long a Secret stays after its cluster is deselected, `name` changes or `local` becomes
    /// false: from `0s` to `720h`. The default is the operator's `--removal-delay`, 1h unless set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub removal_delay: Option<String>,
    /// Whether an item that had keys may become empty. The default is false: the data then stays
    /// as it is, and `Ready` says `InvalidData`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub allow_empty: Option<bool>,
}

/// A login to an image registry.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Registry {
    /// The registry, as image names spell it.
    #[schemars(length(min = 1))]
    pub server: String,
    /// The key of `from` that holds the user's name. The default is `username`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub username_key: Option<String>,
    /// The key of `from` that holds the password. The default is `password`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub password_key: Option<String>,
}

/// What happens to a Secret that is no longer asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum DeletionPolicy {
    /// It is removed.
    #[default]
    Delete,
    /// It stays, and is no longer updated.
    Retain,
}

/// Some clusters of an inventory.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct ClusterSelection {
    /// The inventory namespace. It needs a ReferenceGrant from SyncedSecret to ClusterProfile.
    pub namespace: String,
    /// Chooses among the ClusterProfiles that a grant covers. The default is all of them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selector: Option<LabelSelector>,
}

/// How far the Secret has come.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SyncedSecretStatus {
    /// The `metadata.generation` that this status describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// `Ready` is true while the Secret is current on the hub and on every selected cluster, and
    /// the workloads that use it have been restarted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The deletion policy that is in force, on the hub and for the copies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deletion_policy: Option<DeletionPolicy>,
    /// The copies on other clusters.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clusters: Option<ClustersStatus>,
    /// The Secrets that are no longer wanted, and when each will be removed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pending_removal: Vec<PendingRemoval>,
    /// The items of `from`, as they were last accepted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<SourceStatus>,
    /// The index in `from`, starting at 0, of the entry that the problem in `Ready` is about. If
    /// several entries fail, it is the first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failing_item: Option<u32>,
}

/// A Secret that is no longer wanted. It is not updated, and stays if it is selected again.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PendingRemoval {
    /// The name of its cluster's ClusterProfile. The hub has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    /// The Secret's name.
    pub secret: String,
    /// The earliest time at which it is removed. A renamed Secret also waits for its successor.
    pub remove_at: Time,
}

/// An item, as it was last accepted.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct SourceStatus {
    /// The name of its SecretSource.
    pub source: String,
    /// The item's path, as the spec has it.
    pub path: String,
    /// How many keys it had.
    pub keys: u32,
}

/// The copies on other clusters.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct ClustersStatus {
    /// How many clusters are granted and selected.
    pub selected: u32,
    /// How many of those are known to hold the current data.
    pub current: u32,
    /// How many copies are no longer updated and not removed, because their cluster has left the
    /// inventory, its grant was withdrawn, or no cluster at all is selected.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stranded: Option<u32>,
    /// The first clusters that fail, by name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failing: Vec<FailingCluster>,
}

/// A cluster that does not hold the current data.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct FailingCluster {
    /// The name of its ClusterProfile.
    pub name: String,
    /// The cause, as one word for programs.
    pub reason: String,
    /// The cause and its fix, for people.
    pub message: String,
}
