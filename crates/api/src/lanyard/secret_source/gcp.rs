use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::key_ref::SecretKeyRef;
use super::rules;

/// Google Secret Manager, in one project.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GcpProvider {
    /// The project's ID or number.
    pub project: String,
    /// The location of regional secrets, such as `europe-west3`. The default is global secrets.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
    /// Put before every secret's ID, such as `team-a-`. It ends with `-` or `_`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name_prefix: Option<String>,
    /// Whether a poll asks for each secret's version, which is free, and accesses only what has
    /// changed. That needs `secretmanager.versions.get`, and uses the project's quota of 600 such
    /// requests a minute. The default is false.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub poll_versions: Option<bool>,
    /// The domain of a sovereign cloud. The default is `googleapis.com`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub universe_domain: Option<String>,
    /// Secret Manager's URL, without `/v1`. The default is that of `location`, or the global one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub endpoint: Option<String>,
    /// The URL of the Security Token Service, without `/v1`. It is sent the delegate's token.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sts_endpoint: Option<String>,
    /// The URL of the IAM Service Account Credentials API, without `/v1`, for `auth.impersonate`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub iam_credentials_endpoint: Option<String>,
    /// The certificates that vouch for every endpoint, in PEM or base64 of PEM. The default is the
    /// operator's trust store.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ca_bundle: Option<String>,
    /// How to log in.
    pub auth: GcpAuth,
}

/// How to log in to Google Cloud. Exactly one of `serviceAccount` and `keySecretRef` is set.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = rules::one_gcp_login)]
pub struct GcpAuth {
    /// A short-lived token of a delegate, for Workload Identity Federation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service_account: Option<GcpServiceAccountLogin>,
    /// The JSON key of a Google service account, kept in a Secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key_secret_ref: Option<SecretKeyRef>,
    /// The email address of a Google service account to impersonate after the login. By default the
    /// login's own identity reads the secrets.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub impersonate: Option<String>,
}

/// A login to Google Cloud as a ServiceAccount in the same namespace.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GcpServiceAccountLogin {
    /// One of the operator's delegate accounts. Whoever writes this field must be allowed to `use`
    /// it.
    pub name: String,
    /// The workload identity provider, as
    /// `//iam.googleapis.com/projects/NUMBER/locations/global/workloadIdentityPools/POOL/providers/NAME`.
    /// On GKE it may be `identitynamespace:PROJECT.svc.id.goog:CLUSTER_URL`.
    pub sts_audience: String,
    /// The token's own audience, which must be among the operator's token audiences. The default is
    /// `stsAudience`, or in GKE's form `PROJECT.svc.id.goog`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub audience: Option<String>,
}
