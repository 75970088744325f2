use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::key_ref::SecretKeyRef;
use super::rules;

/// The secrets and certificates of an Azure Key Vault.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AzureProvider {
    /// The key vault's name, which is the first part of its host name.
    pub vault_name: String,
    /// The ID or the domain of the Microsoft Entra tenant.
    pub tenant_id: String,
    /// `Public`, the default, `USGovernment` or `China`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cloud: Option<AzureCloud>,
    /// Put before every secret's name, such as `team-a-`. It ends with `-`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name_prefix: Option<String>,
    /// The version of Key Vault's API. The default is `2025-07-01`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub api_version: Option<String>,
    /// The key vault's URL. The default follows from `vaultName` and `cloud`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub endpoint: Option<String>,
    /// The URL of Microsoft Entra ID, without the tenant. It is sent the delegate's token or the
    /// client secret. The default is that of `cloud`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub authority_endpoint: Option<String>,
    /// The certificates that vouch for every endpoint, in PEM or base64 of PEM. The default is the
    /// operator's trust store.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ca_bundle: Option<String>,
    /// How to log in.
    pub auth: AzureAuth,
}

/// One of Azure's separate clouds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum AzureCloud {
    /// The global cloud.
    #[default]
    Public,
    /// Azure Government.
    #[serde(rename = "USGovernment")]
    UsGovernment,
    /// Azure in China.
    China,
}

/// How to log in to Azure. Exactly one field is set.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = rules::one_azure_login)]
pub struct AzureAuth {
    /// A short-lived token of a delegate, for a federated identity credential.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service_account: Option<AzureServiceAccountLogin>,
    /// An application's client secret, kept in a Secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub client_secret: Option<ClientSecretLogin>,
}

/// A login to Azure as a ServiceAccount in the same namespace.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AzureServiceAccountLogin {
    /// One of the operator's delegate accounts. Whoever writes this field must be allowed to `use`
    /// it.
    pub name: String,
    /// The client ID of the managed identity or the application that trusts the delegate.
    pub client_id: String,
    /// One of the operator's token audiences that starts with `api://AzureADTokenExchange`. The
    /// default is that of `cloud`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub audience: Option<String>,
}

/// A login with an application's client secret.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClientSecretLogin {
    /// The application's client ID.
    pub client_id: String,
    /// The client secret. When it changes, Lanyard logs in again.
    pub secret_ref: SecretKeyRef,
}
