use k8s_openapi::ByteString;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{AuthParams, CLUSTER_ID};

/// A consumer, as its provider knows it.
#[derive(Clone, Debug, Default, PartialEq, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "authentication.liqo.io",
    version = "v1beta1",
    kind = "Tenant",
    namespaced,
    status = "TenantStatus",
    category = "liqo",
    shortname = "tn",
    doc = "A consumer, as its provider knows it. It stands in that consumer's tenant namespace.",
    printcolumn = r#"{"name":"Condition","type":"string","jsonPath":".spec.tenantCondition"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(default, rename_all = "camelCase")]
pub struct TenantSpec {
    /// The consumer's cluster ID.
    #[serde(rename = "clusterID", skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(CLUSTER_ID), extend("x-kubernetes-validations" = [{
        "rule": "self == oldSelf",
        "message": "a tenant's cluster ID cannot change",
    }]))]
    pub cluster_id: Option<String>,
    /// Whether the consumer must prove its key by a handshake.
    pub authz_policy: AuthzPolicy,
    /// The consumer's public key, in PEM.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "byte"))]
    pub public_key: Option<ByteString>,
    /// Its request for a control-plane certificate, in PEM.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "byte"))]
    pub csr: Option<ByteString>,
    /// Its signature of the nonce.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "byte"))]
    pub signature: Option<ByteString>,
    /// A proxy through which it is to reach this cluster.
    #[serde(rename = "proxyURL", skip_serializing_if = "Option::is_none")]
    pub proxy_url: Option<String>,
    /// `Cordoned` refuses new slices; `Drained` also revokes all access.
    pub tenant_condition: TenantCondition,
}

/// Whether a consumer must prove its key by a handshake.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum AuthzPolicy {
    /// It signs a nonce, and gets a certificate.
    #[default]
    KeysExchange,
    /// It has a credential from elsewhere.
    TolerateNoHandshake,
}

/// What a consumer may still do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum TenantCondition {
    /// Everything.
    #[default]
    Active,
    /// Keep what it has.
    Cordoned,
    /// Nothing.
    Drained,
}

/// What the provider has made of a Tenant. Failures are Events.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct TenantStatus {
    /// The tenant namespace, once the Tenant is admitted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tenant_namespace: Option<String>,
    /// The control-plane identity, after a handshake.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auth_params: Option<AuthParams>,
}
