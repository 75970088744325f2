use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use k8s_openapi::ByteString;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use super::{AuthParams, CLUSTER_ID};

/// A consumer's request for a share of a provider.
#[derive(Clone, Debug, Default, PartialEq, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "authentication.liqo.io",
    version = "v1beta1",
    kind = "ResourceSlice",
    namespaced,
    status = "ResourceSliceStatus",
    category = "liqo",
    shortname = "rslice",
    doc = "A consumer's request for a share of a provider. Its status is the provider's verdict.",
    printcolumn = r#"{"name":"Authentication","type":"string","jsonPath":".status.conditions[?(@.type==\"Authentication\")].status"}"#,
    printcolumn = r#"{"name":"Resources","type":"string","jsonPath":".status.conditions[?(@.type==\"Resources\")].status"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(default, rename_all = "camelCase")]
pub struct ResourceSliceSpec {
    /// The consumer's cluster ID. The consumer fills it in.
    #[serde(rename = "consumerClusterID", skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(CLUSTER_ID))]
    pub consumer_cluster_id: Option<String>,
    /// The provider's cluster ID. The consumer fills it in.
    #[serde(rename = "providerClusterID", skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(CLUSTER_ID))]
    pub provider_cluster_id: Option<String>,
    /// Who decides on the resources: Lanyard for `default`, and another controller for the rest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub class: Option<String>,
    /// What is asked for, such as `cpu`, `memory` and `pods`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub resources: BTreeMap<String, Amount>,
    /// The request for the slice's certificate, in PEM. The consumer fills it in.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "byte"))]
    pub csr: Option<ByteString>,
}

/// The provider's verdict.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ResourceSliceStatus {
    /// One for each aspect that has been decided.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<SliceCondition>,
    /// What is granted.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub resources: BTreeMap<String, Amount>,
    /// The slice's identity.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auth_params: Option<AuthParams>,
    /// Facts about the share. `lanyard.dev/namespace` is its namespace on the provider.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub node_labels: BTreeMap<String, String>,
    /// For pod offloading, which Lanyard does not do.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub node_selector: BTreeMap<String, String>,
    /// For pod offloading.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub storage_classes: Vec<StorageClass>,
    /// For pod offloading.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ingress_classes: Vec<IngressClass>,
    /// For pod offloading.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub load_balancer_classes: Vec<LoadBalancerClass>,
}

/// The verdict on one aspect.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SliceCondition {
    /// The part of the request that this condition answers.
    #[serde(rename = "type")]
    pub aspect: Aspect,
    /// The provider's answer.
    pub status: Verdict,
    /// The cause, as one word for programs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The cause, for people.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// When the verdict last changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_transition_time: Option<Time>,
}

/// What a provider decides on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum Aspect {
    /// The certificate for the slice's user.
    Authentication,
    /// The amounts of resources that the slice asks for.
    Resources,
}

/// What it decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum Verdict {
    /// Yes.
    Accepted,
    /// No.
    Denied,
}

/// A quantity, which may be written as a bare integer.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(untagged)]
pub enum Amount {
    /// Such as `4`.
    Number(i64),
    /// Such as `500m` or `8Gi`.
    Text(String),
}

macro_rules! classes {
    ($($class:ident { $field:ident }),*) => {$(
        /// A class that a provider offers.
        #[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
        #[serde(rename_all = "camelCase")]
        pub struct $class {
            $field: String,
            #[serde(default, skip_serializing_if = "Option::is_none")]
            default: Option<bool>,
        }
    )*};
}

classes! {
    StorageClass { storage_class_name },
    IngressClass { ingress_class_name },
    LoadBalancerClass { load_balancer_class_name }
}

impl ResourceSliceStatus {
    /// The condition of one aspect.
    pub fn condition(&self, aspect: Aspect) -> Option<&SliceCondition> {
        self.conditions.iter().find(|condition| condition.aspect == aspect)
    }

    /// The verdict on one aspect.
    pub fn verdict(&self, aspect: Aspect) -> Option<Verdict> {
        self.condition(aspect).map(|condition| condition.status)
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

impl JsonSchema for Amount {
    fn schema_name() -> Cow<'static, str> {
        "Amount".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"x-kubernetes-int-or-string": true})
    }
}
