use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The clusters of one inventory that a namespace is granted.
#[derive(Clone, Debug, Default, PartialEq, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "lanyard.dev",
    version = "v1alpha1",
    kind = "GrantedClusters",
    plural = "grantedclusters",
    namespaced,
    doc = "The clusters that SyncedSecrets of this namespace may select, with their labels. The \
           operator writes one, named after the inventory, in each namespace that a ClusterGrant \
           names. It is for reading, and grants nothing itself.",
    printcolumn = r#"{"name":"Clusters","type":"integer","jsonPath":".spec.count"}"#,
    printcolumn = r#"{"name":"Problem","type":"string","jsonPath":".spec.problem","priority":1}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
pub struct GrantedClustersSpec {
    /// How many clusters the namespace is granted, by ClusterGrants and ReferenceGrants together.
    pub count: u32,
    /// Those clusters, grouped by their labels.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<LabelledClusters>,
    /// How many of them are left out of `groups`, which holds at most 512 KiB.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub omitted: Option<u32>,
    /// What is wrong with a grant that may be meant to give this namespace more clusters.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

/// Clusters that have the same labels.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct LabelledClusters {
    /// The labels of their ClusterProfiles, which selectors are matched against.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// The clusters' names.
    pub names: Vec<String>,
}
