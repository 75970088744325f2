use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::DeletionPolicy;

/// Where the copies of one SyncedSecret were sent.
#[derive(Clone, Debug, PartialEq, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "lanyard.dev",
    version = "v1alpha1",
    kind = "DeliveryRecord",
    namespaced,
    doc = "Where the copies of one SyncedSecret were sent. The operator writes it in its own \
           namespace before each delivery, and removes no copy that it does not list."
)]
#[serde(rename_all = "camelCase")]
pub struct DeliveryRecordSpec {
    /// The object whose copies are recorded here.
    pub synced_secret: RecordedOwner,
    /// Its deletion policy, as last seen.
    pub deletion_policy: DeletionPolicy,
    /// Rises whenever copies that were due for removal are asked for again. Copies carry it, so
    /// that a record restored from a backup cannot remove a later delivery.
    pub epoch: u32,
    /// Each Secret that may exist on another cluster. It is listed here before it is written.
    pub copies: Vec<RecordedCopy>,
    /// The SyncedSecret's Secrets on the hub that are no longer wanted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unwanted_on_hub: Vec<UnwantedSecret>,
}

/// The object that the copies belong to, which may no longer exist.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct RecordedOwner {
    /// The object's kind. The default is `SyncedSecret`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// Its namespace, which is also that of the copies that name no others.
    pub namespace: String,
    /// The name of the object that asks for the copies.
    pub name: String,
    /// Its UID, as last seen.
    pub uid: String,
}

/// A Secret on another cluster, in one or more namespaces. The hub's other namespaces are recorded
/// as the cluster `(hub)`, with no inventory.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RecordedCopy {
    /// The namespace of the cluster's ClusterProfile.
    pub inventory: String,
    /// The name of the cluster's ClusterProfile.
    pub cluster: String,
    /// The Secret's name.
    pub secret: String,
    /// The namespaces that may hold it. The default is the owner's alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespaces: Option<Box<RecordedNamespaces>>,
    /// Whether the copy is due for removal: its SyncedSecret is gone, or its delay has passed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub leaving: bool,
    /// Since when the SyncedSecret, which still exists, has not wanted the copy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unwanted_since: Option<Time>,
    /// When the cluster lost its ClusterProfile, unless it has been selected again since.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile_missing_since: Option<Time>,
}

/// The namespaces of one cluster that may hold a Secret.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema,
)]
pub struct RecordedNamespaces {
    /// Those that were asked for by name.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    #[schemars(with = "Vec<String>")]
    pub names: BTreeSet<String>,
    /// Whether a selector was used, so that any namespace may hold it. Those are not listed, since
    /// they would not fit. Their copies are found by the marks that they carry.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub any: bool,
}

/// A Secret on the hub that waits for its removal.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct UnwantedSecret {
    /// The Secret's name.
    pub secret: String,
    /// Since when the SyncedSecret has not wanted it.
    pub since: Time,
}
