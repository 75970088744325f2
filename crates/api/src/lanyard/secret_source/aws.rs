use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rules;

/// AWS Secrets Manager or Parameter Store, in one region.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AwsProvider {
    /// The region, such as `eu-west-1`.
    pub region: String,
    /// `SecretsManager`, the default, or `ParameterStore`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service: Option<AwsService>,
    /// Put before every path with a `/` between them. No path can leave it, and none may be an ARN.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path_prefix: Option<String>,
    /// The service's URL, such as a FIPS or VPC endpoint. The default is the region's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub endpoint: Option<String>,
    /// The URL of STS, which is sent the delegate's token. The default is the region's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sts_endpoint: Option<String>,
    /// The certificates that vouch for every endpoint, in PEM or base64 of PEM. The default is the
    /// operator's trust store.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ca_bundle: Option<String>,
    /// How to log in.
    pub auth: AwsAuth,
}

/// A service of AWS that keeps secrets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum AwsService {
    /// AWS Secrets Manager.
    #[default]
    SecretsManager,
    /// The Parameter Store of AWS Systems Manager.
    ParameterStore,
}

/// How to log in to AWS. Exactly one field is set.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = rules::one_aws_login)]
pub struct AwsAuth {
    /// A short-lived token of a delegate, with which an IAM role is assumed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service_account: Option<AwsServiceAccountLogin>,
    /// An access key, kept in a Secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub access_key_secret_ref: Option<AccessKeySecretRef>,
}

/// A login to AWS as a ServiceAccount in the same namespace.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AwsServiceAccountLogin {
    /// One of the operator's delegate accounts. Whoever writes this field must be allowed to `use`
    /// it.
    pub name: String,
    /// The role to assume, such as `arn:aws:iam::123456789012:role/team-a`.
    pub role_arn: String,
    /// One of the operator's token audiences that starts with `sts.amazonaws.com`, which is the
    /// default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub audience: Option<String>,
}

/// A Secret in the same namespace with the keys `accessKeyId` and `secretAccessKey`, and for
/// temporary credentials `sessionToken`.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AccessKeySecretRef {
    /// The Secret's name. Whoever writes this field must be allowed to `get` it.
    pub name: String,
}
