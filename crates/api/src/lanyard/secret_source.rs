mod aws;
mod azure;
mod cloud;
mod gcp;
mod key_ref;
mod rules;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::aws::{AccessKeySecretRef, AwsAuth, AwsProvider, AwsService, AwsServiceAccountLogin};
pub use self::azure::{
    AzureAuth, AzureCloud, AzureProvider, AzureServiceAccountLogin, ClientSecretLogin,
};
pub use self::cloud::Cloud;
pub use self::gcp::{GcpAuth, GcpProvider, GcpServiceAccountLogin};
pub use self::key_ref::SecretKeyRef;
use super::synced_secret::schema;
use crate::condition::Condition;

/// A secret store, and the identity that reads it.
#[derive(Clone, Debug, PartialEq, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "lanyard.dev",
    version = "v1alpha1",
    kind = "SecretSource",
    namespaced,
    status = "SecretSourceStatus",
    category = "lanyard",
    doc = "A secret store, and the identity that reads it.",
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].reason"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = rules::one_store)]
pub struct SecretSourceSpec {
    /// How often the store is read, such as `30s` or `1h`. The least is `1s`. The default is `60s`,
    /// or `5m` for `gcp`, where a poll makes a call for each secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(transform = schema::refresh_interval)]
    pub refresh_interval: Option<String>,
    /// A KV secrets engine of Vault or OpenBao.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub vault: Option<VaultProvider>,
    /// A 1Password Connect server.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub one_password_connect: Option<ConnectProvider>,
    /// AWS Secrets Manager or Parameter Store.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub aws: Option<AwsProvider>,
    /// Google Secret Manager.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gcp: Option<GcpProvider>,
    /// An Azure Key Vault.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub azure: Option<AzureProvider>,
}

/// A 1Password Connect server.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConnectProvider {
    /// The server's URL, without `/v1`.
    pub address: String,
    /// The certificates that vouch for the server, in PEM or base64 of PEM. The default is the
    /// operator's trust store.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ca_bundle: Option<String>,
    /// An access token of that server.
    pub token_secret_ref: SecretKeyRef,
    /// The vaults that may be read, by name or ID. The default is all that the token can read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub vaults: Vec<String>,
}

/// A KV secrets engine of Vault or OpenBao.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct VaultProvider {
    /// The server's URL, such as `https://vault.example:8200`, without `/v1`.
    pub address: String,
    /// The certificates that vouch for the server, in PEM or base64 of PEM. The default is the
    /// operator's trust store.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ca_bundle: Option<String>,
    /// The Vault namespace, on servers that have them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// Where the engine is mounted. The default is `secret`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mount: Option<String>,
    /// The engine's version, 1 or 2. The default is 2.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kv_version: Option<i64>,
    /// Put before every path, which cannot leave it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path_prefix: Option<String>,
    /// The paths at which a SyncedSecret may have credentials issued, such as `database/creds/app`
    /// or `pki/issue/web`. The default is none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(transform = schema::issue_paths)]
    pub issue_paths: Vec<String>,
    /// How to log in.
    pub auth: VaultAuth,
}

/// How to log in to Vault. Exactly one field is set.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct VaultAuth {
    /// A Vault token, kept in a Secret. Lanyard renews it, and never revokes it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub token_secret_ref: Option<SecretKeyRef>,
    /// A short-lived token of a delegate, for Vault's `kubernetes` or `jwt` auth method.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service_account: Option<ServiceAccountLogin>,
    /// A role ID and a secret ID, for Vault's `approle` auth method.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub app_role: Option<AppRoleLogin>,
    /// A TLS client certificate, for Vault's `cert` auth method.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cert: Option<CertificateLogin>,
}

/// A login with a TLS client certificate.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CertificateLogin {
    /// Where the auth method is mounted. The default is `cert`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mount: Option<String>,
    /// The Vault role. The default is any that trusts the certificate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
    /// The certificate and its key. When they change, Lanyard logs in again.
    pub secret_ref: TlsSecretRef,
}

/// A Secret in the same namespace with the keys `tls.crt` and `tls.key`.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct TlsSecretRef {
    /// The Secret's name. Whoever writes this field must be allowed to `get` it.
    pub name: String,
}

/// A login with an AppRole.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AppRoleLogin {
    /// Where the auth method is mounted. The default is `approle`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mount: Option<String>,
    /// The role ID.
    pub role_id: String,
    /// The secret ID. When it changes, Lanyard logs in again.
    pub secret_id_ref: SecretKeyRef,
}

/// A login as a ServiceAccount in the same namespace.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct ServiceAccountLogin {
    /// One of the operator's delegate accounts. Whoever writes this field must be allowed to `use`
    /// it.
    pub name: String,
    /// Where the auth method is mounted. The default is `kubernetes`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mount: Option<String>,
    /// The Vault role.
    pub role: String,
    /// One of the operator's token audiences that is not a cloud's. The default is the first of those.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub audience: Option<String>,
}

/// Whether the store can be read.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SecretSourceStatus {
    /// The `metadata.generation` that this status describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// `Ready` is true while the store answers and accepts the login.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}
