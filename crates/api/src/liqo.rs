//! `authentication.liqo.io`: how two clusters agree on an identity and on resources.
//!
//! The schemas are those that Liqo serves, so that either project's definitions will do.

mod identity;
mod slice;
mod tenant;

use k8s_openapi::ByteString;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, JSON,
};
use kube::CustomResourceExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::identity::{
    Identity, IdentitySpec, IdentityStatus, IdentityType, Renew, RenewSpec, RenewStatus,
};
pub use self::slice::{
    Amount, Aspect, ResourceSlice, ResourceSliceSpec, ResourceSliceStatus, SliceCondition, Verdict,
};
pub use self::tenant::{AuthzPolicy, Tenant, TenantCondition, TenantSpec, TenantStatus};

/// The API group.
pub const GROUP: &str = "authentication.liqo.io";

/// The API group of Liqo's NamespaceMaps, which Lanyard copies and does not define.
pub const OFFLOADING_GROUP: &str = "offloading.liqo.io";

/// The kinds that a consumer copies to its provider, by group and plural name.
pub const REPLICATED_KINDS: [(&str, &str); 3] =
    [(GROUP, "resourceslices"), (GROUP, "renews"), (OFFLOADING_GROUP, "namespacemaps")];

const CLUSTER_ID: &str = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$";

/// How to reach a provider, and the certificate that it issued.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AuthParams {
    /// The provider's API server.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_server: Option<String>,
    /// Its CA in PEM; absent if it is publicly trusted.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "byte"))]
    pub ca: Option<ByteString>,
    /// The client certificate, in PEM.
    #[serde(rename = "signedCRT", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "byte"))]
    pub signed_crt: Option<ByteString>,
    /// A proxy on the way to the API server.
    #[serde(rename = "proxyURL", skip_serializing_if = "Option::is_none")]
    pub proxy_url: Option<String>,
    /// An IAM identity, which Lanyard neither issues nor uses.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub aws_config: Option<AwsConfig>,
}

/// An IAM identity on EKS.
#[derive(Clone, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AwsConfig {
    aws_user_arn: String,
    #[serde(rename = "awsAccessKeyID")]
    aws_access_key_id: String,
    aws_secret_access_key: String,
    aws_region: String,
    aws_cluster_name: String,
}

impl std::fmt::Debug for AwsConfig {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("AwsConfig(..)")
    }
}

/// An object in the same namespace.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct LocalRef {
    /// The name of the object that is referred to.
    #[serde(default)]
    pub name: String,
}

/// The definition of Tenant.
pub fn tenant_crd() -> CustomResourceDefinition {
    with_optional_spec(Tenant::crd())
}

/// The definition of Identity.
pub fn identity_crd() -> CustomResourceDefinition {
    with_optional_spec(Identity::crd())
}

/// The definition of ResourceSlice.
pub fn slice_crd() -> CustomResourceDefinition {
    with_optional_spec(ResourceSlice::crd())
}

/// The definition of Renew.
pub fn renew_crd() -> CustomResourceDefinition {
    with_optional_spec(Renew::crd())
}

/// Liqo's definitions accept an object with no spec. The default keeps such an object readable.
fn with_optional_spec(mut crd: CustomResourceDefinition) -> CustomResourceDefinition {
    let versions = crd.spec.versions.iter_mut();
    for schema in
        versions.filter_map(|version| version.schema.as_mut()?.open_api_v3_schema.as_mut())
    {
        schema.required = None;
        if let Some(spec) = schema.properties.as_mut().and_then(|fields| fields.get_mut("spec")) {
            spec.default = Some(JSON(serde_json::json!({})));
        }
    }
    crd
}
