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
    /// The SyncedSecret.
    pub synced_secret: RecordedOwner,
    /// Its deletion policy, as last seen.
    pub deletion_policy: DeletionPolicy,
    /// Rises whenever copies that were due for removal are asked for again. Copies carry it, so
    /// that a record restored from a backup cannot remove a later delivery.
    pub epoch: u32,
    /// The copies.
    pub copies: Vec<RecordedCopy>,
}

/// A SyncedSecret, which may no longer exist.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct RecordedOwner {
    /// Its namespace, which is also that of its copies.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// Its UID, as last seen.
    pub uid: String,
}

/// A Secret on another cluster.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct RecordedCopy {
    /// The namespace of the cluster's ClusterProfile.
    pub inventory: String,
    /// The name of the cluster's ClusterProfile.
    pub cluster: String,
    /// The Secret's name.
    pub secret: String,
    /// Whether the copy is waiting to be removed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub leaving: bool,
}
