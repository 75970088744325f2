//! `OnePasswordItem` as its users know it, so that the check shares no mistake with the operator.

use kube::CustomResource;
use lanyard_api::condition::Condition;
use serde::{Deserialize, Serialize};

/// What a `OnePasswordItem` asks for.
#[derive(Clone, Debug, CustomResource, Deserialize, Serialize)]
#[kube(group = "onepassword.com", version = "v1", kind = "OnePasswordItem", namespaced)]
#[kube(status = "Status", schema = "disabled")]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    /// `vaults/<vault>/items/<item>`.
    pub item_path: String,
}

/// What the operator reports about a `OnePasswordItem`.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Status {
    /// Holds the `Ready` condition.
    pub conditions: Vec<Condition>,
}
