//! `onepassword.com`: the resource and annotations of the 1Password operator.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, JSONSchemaProps,
};
use kube::api::ObjectMeta;
use kube::{CustomResourceExt, Resource};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::definition::OnePasswordItemSpec;
use crate::condition::Condition;

/// What the annotations below start with.
pub const PREFIX: &str = "operator.1password.io/";
/// On a Deployment, the item to sync. On a Secret, the item that it holds, by IDs.
pub const ITEM_PATH: &str = "operator.1password.io/item-path";
/// On a Deployment, the name of the Secret.
pub const ITEM_NAME: &str = "operator.1password.io/item-name";
/// On a Secret, the item's version.
pub const ITEM_VERSION: &str = "operator.1password.io/item-version";
/// Whether a change of data restarts workloads.
pub const AUTO_RESTART: &str = "operator.1password.io/auto-restart";
/// On a pod template, the time of the last restart.
pub const LAST_RESTARTED: &str = "operator.1password.io/last-restarted";
/// The finalizer that the 1Password operator puts on items and Deployments.
pub const FINALIZER: &str = "onepassword.com/finalizer.secret";
/// The tag of an item whose Secrets keep the data that they have.
pub const IGNORE_TAG: &str = "operator.1password.io:ignore-secret";

/// A Secret of the same name that follows one 1Password item.
#[derive(Clone, Debug, Resource, Deserialize, Serialize)]
#[resource(inherit = definition::OnePasswordItem)]
pub struct OnePasswordItem {
    /// Its labels go on the Secret.
    pub metadata: ObjectMeta,
    /// The Secret's type.
    #[serde(default, rename = "type", skip_serializing_if = "Option::is_none")]
    pub type_: Option<String>,
    /// Which 1Password item to read.
    #[serde(default)]
    pub spec: OnePasswordItemSpec,
    /// Whether the Secret is current.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<OnePasswordItemStatus>,
}

/// Whether the Secret is current.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct OnePasswordItemStatus {
    /// `Ready` is true while the Secret holds the item's data.
    pub conditions: Vec<Condition>,
}

/// kube's derive has no room for a field beside `spec`, so its type gives only names and schema.
mod definition {
    use super::*;

    /// Which 1Password item to read.
    #[derive(Clone, Debug, Default, kube::CustomResource, Deserialize, Serialize, JsonSchema)]
    #[kube(
        group = "onepassword.com",
        version = "v1",
        kind = "OnePasswordItem",
        namespaced,
        status = "OnePasswordItemStatus",
        shortname = "opi",
        doc = "A Secret of the same name that follows one 1Password item.",
        printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
        printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
        printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].reason"}"#
    )]
    #[serde(rename_all = "camelCase")]
    pub struct OnePasswordItemSpec {
        /// `vaults/<vault>/items/<item>`, each by name or by ID.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub item_path: Option<String>,
    }
}

/// The definition of OnePasswordItem, whose status also has `reason` and `observedGeneration`.
pub fn item_crd() -> CustomResourceDefinition {
    let mut crd = definition::OnePasswordItem::crd();
    let schemas = crd
        .spec
        .versions
        .iter_mut()
        .filter_map(|version| version.schema.as_mut()?.open_api_v3_schema.as_mut());
    for schema in schemas {
        let type_ = JSONSchemaProps {
            type_: Some("string".to_owned()),
            description: Some("The Secret's type. The default is `Opaque`.".to_owned()),
            ..Default::default()
        };
        schema.properties.get_or_insert_default().insert("type".to_owned(), type_);
        schema.required = None;
    }
    crd
}
