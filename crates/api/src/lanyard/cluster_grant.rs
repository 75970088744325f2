use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::CustomResource;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::synced_secret::schema::refuse_unknown_selector_fields;

/// Lets the SyncedSecrets of some namespaces deliver to the clusters that match.
#[derive(Clone, Debug, PartialEq, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "lanyard.dev",
    version = "v1alpha1",
    kind = "ClusterGrant",
    namespaced,
    doc = "Lets the SyncedSecrets of some namespaces deliver to the clusters that match. It counts \
           only in an inventory namespace, for that inventory's clusters, and adds to what \
           ReferenceGrants allow.",
    printcolumn = r#"{"name":"Namespaces","type":"string","jsonPath":".spec.namespaces"}"#,
    printcolumn = r#"{"name":"Selector","type":"string","jsonPath":".spec.clusterSelector"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct ClusterGrantSpec {
    /// The namespaces on the hub whose SyncedSecrets may select the clusters. There are no wildcards.
    #[schemars(schema_with = "namespace_names")]
    pub namespaces: Vec<String>,
    /// Chooses the clusters by the labels of their ClusterProfiles; `{}` chooses all. A cluster that
    /// stops matching keeps its copies, which are no longer updated.
    #[schemars(schema_with = "strict_selector")]
    pub cluster_selector: LabelSelector,
}

fn namespace_names(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "array",
        "maxItems": 1024,
        "items": {"type": "string", "maxLength": 63, "pattern": "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"},
    })
}

fn strict_selector(_: &mut SchemaGenerator) -> Schema {
    let value = json!({
        "type": "string",
        "maxLength": 63,
        "pattern": "^([A-Za-z0-9]([-_.A-Za-z0-9]*[A-Za-z0-9])?)?$",
    });
    let key = json!({
        "type": "string",
        "description": "The label's key.",
        "maxLength": 317,
        "pattern": "^([a-z0-9]([-.a-z0-9]*[a-z0-9])?/)?[A-Za-z0-9]([-_.A-Za-z0-9]*[A-Za-z0-9])?$",
    });
    let operator = json!({
        "type": "string",
        "description": "How the label is tested.",
        "enum": ["In", "NotIn", "Exists", "DoesNotExist"],
    });
    let values = json!({
        "type": "array",
        "description": "The values for `In` and `NotIn`.",
        "maxItems": 1024,
        "items": value,
    });
    let requirement = json!({
        "type": "object",
        "required": ["key", "operator"],
        "properties": {"key": key, "operator": operator, "values": values},
        "x-kubernetes-validations": [{
            "rule": "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
            "message": "In and NotIn need values, and Exists and DoesNotExist take none",
        }],
    });
    let match_labels = json!({
        "type": "object",
        "description": "The labels that a cluster must have.",
        "maxProperties": 64,
        "additionalProperties": value,
    });
    let match_expressions = json!({
        "type": "array",
        "description": "The tests that a cluster's labels must all pass.",
        "maxItems": 64,
        "items": requirement,
    });
    let mut schema = json_schema!({
        "type": "object",
        "properties": {"matchLabels": match_labels, "matchExpressions": match_expressions},
    });
    refuse_unknown_selector_fields(&mut schema);
    schema
}
