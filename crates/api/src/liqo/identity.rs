use k8s_openapi::ByteString;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{AuthParams, CLUSTER_ID, LocalRef};

/// A certificate that a provider issued to this cluster.
#[derive(Clone, Debug, Default, PartialEq, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "authentication.liqo.io",
    version = "v1beta1",
    kind = "Identity",
    plural = "identities",
    namespaced,
    status = "IdentityStatus",
    category = "liqo",
    shortname = "id",
    doc = "A certificate that a provider issued to this cluster. It yields a kubeconfig Secret.",
    printcolumn = r#"{"name":"Type","type":"string","jsonPath":".spec.type"}"#,
    printcolumn = r#"{"name":"Secret","type":"string","jsonPath":".status.kubeconfigSecretRef.name"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(default, rename_all = "camelCase")]
pub struct IdentitySpec {
    /// The provider's cluster ID.
    #[serde(rename = "clusterID", skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(CLUSTER_ID))]
    pub cluster_id: Option<String>,
    /// What the certificate is for.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub type_: Option<IdentityType>,
    /// The provider's address and CA, and the certificate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auth_params: Option<AuthParams>,
    /// The namespace on the provider in which the certificate has rights.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
}

/// What a certificate is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum IdentityType {
    /// Asking for slices.
    ControlPlane,
    /// Using one slice.
    ResourceSlice,
}

/// What an Identity has yielded.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct IdentityStatus {
    /// The Secret that holds its kubeconfig.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kubeconfig_secret_ref: Option<LocalRef>,
}

/// A consumer's standing request for its newest certificate.
#[derive(Clone, Debug, Default, PartialEq, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "authentication.liqo.io",
    version = "v1beta1",
    kind = "Renew",
    plural = "renews",
    namespaced,
    status = "RenewStatus",
    category = "liqo",
    doc = "A consumer's standing request for its newest certificate."
)]
#[serde(default, rename_all = "camelCase")]
pub struct RenewSpec {
    /// The consumer's cluster ID.
    #[serde(rename = "consumerClusterID", skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(CLUSTER_ID))]
    pub consumer_cluster_id: Option<String>,
    /// `ControlPlane` or `ResourceSlice`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub identity_type: Option<String>,
    /// Sent by older consumers, and ignored.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "byte"))]
    pub public_key: Option<ByteString>,
    /// Sent by older consumers, and never signed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "byte"))]
    pub csr: Option<ByteString>,
    /// The slice whose certificate is meant, if not the control plane's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource_slice_ref: Option<LocalRef>,
}

/// The provider's answer to a Renew.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct RenewStatus {
    /// The current address, CA and certificate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auth_params: Option<AuthParams>,
}
