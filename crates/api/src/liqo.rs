//! `authentication.liqo.io`: how two clusters agree on an identity and on resources.
//!
//! The schemas are those that Liqo serves, so that either project's definitions will do.

mod identity;
mod slice;
mod tenant;

use k8s_openapi::ByteString;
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
    /// Its name.
    #[serde(default)]
    pub name: String,
}
