//! The four stores, and what their servers have seen.

use anyhow::Result;
use lanyard_sandbox::tokens::{Issuer, Trust};
use lanyard_sandbox::{Aws, Azure, Google, azure, google};
use serde_json::{Value, json};

use crate::bench::team::DELEGATE;

#[derive(Clone, Copy)]
pub enum Store<'a> {
    SecretsManager(&'a Aws),
    Parameters(&'a Aws),
    KeyVault(&'a Azure),
    Google(&'a Google),
}

/// What a server has answered.
#[derive(Clone, Copy)]
pub struct Tally {
    /// Logins too.
    pub calls: usize,
    /// The values that those calls have read, or in Parameter Store decrypted.
    pub values: usize,
}

impl Tally {
    pub fn since(self, earlier: Self) -> Self {
        Self { calls: self.calls - earlier.calls, values: self.values - earlier.values }
    }
}

impl Store<'_> {
    pub fn title(self) -> &'static str {
        match self {
            Self::SecretsManager(_) => "AWS Secrets Manager",
            Self::Parameters(_) => "AWS Parameter Store",
            Self::KeyVault(_) => "Azure Key Vault",
            Self::Google(_) => "Google Secret Manager",
        }
    }

    /// The namespace that reads it.
    pub fn team(self) -> String {
        self.title().to_lowercase().replace(' ', "-")
    }

    /// The target for an idle poll of 1,000 secrets. Google has no list or batch that shows versions.
    pub fn most_calls(self) -> Option<usize> {
        match self {
            Self::SecretsManager(_) => Some(12),
            Self::Parameters(_) => Some(100),
            Self::KeyVault(_) => Some(42),
            Self::Google(_) => None,
        }
    }

    /// Lets the team's delegate read every secret, and returns the spec of a source that does.
    pub async fn admit(self, hub: &Issuer) -> Result<Value> {
        let team = self.team();
        let in_aws = async |aws: &Aws, service: &str, actions: &[&str]| -> Result<Value> {
            let role = aws.role(&team, actions).await?;
            aws.trust(&role, Trust::new(hub, &team, DELEGATE, Aws::AUDIENCE));
            Ok(json!({"aws": {
                "region": Aws::REGION,
                "service": service,
                "endpoint": aws.address(),
                "stsEndpoint": aws.address(),
                "auth": {"serviceAccount": {"name": DELEGATE, "roleArn": role}},
            }}))
        };
        match self {
            Self::SecretsManager(aws) => in_aws(aws, "SecretsManager", &["secretsmanager:*"]).await,
            Self::Parameters(aws) => in_aws(aws, "ParameterStore", &["ssm:*"]).await,
            Self::KeyVault(vault) => {
                let client = vault.identity(azure::Role::SecretsUser);
                vault.trust(&client, Trust::new(hub, &team, DELEGATE, Azure::AUDIENCE));
                Ok(json!({"azure": {
                    "vaultName": "bench",
                    "tenantId": Azure::TENANT,
                    "endpoint": vault.address(),
                    "authorityEndpoint": vault.authority(),
                    "caBundle": vault.ca_pem(),
                    "auth": {"serviceAccount": {"name": DELEGATE, "clientId": client}},
                }}))
            }
            Self::Google(project) => {
                project.grant(&project.federate(hub, &team, DELEGATE), google::Role::Accessor, "");
                Ok(json!({"gcp": {
                    "project": Google::PROJECT,
                    "endpoint": project.address(),
                    "stsEndpoint": project.address(),
                    "caBundle": project.ca_pem(),
                    "auth": {"serviceAccount": {"name": DELEGATE, "stsAudience": Google::PROVIDER}},
                }}))
            }
        }
    }

    /// Creates the secret at `path`, or adds a version.
    pub async fn put(self, path: &str, value: &str) -> Result<()> {
        match self {
            Self::SecretsManager(aws) => aws.put_secret(path, value).await.map(drop),
            Self::Parameters(aws) => aws.put_parameter(&format!("/{path}"), value).await.map(drop),
            Self::KeyVault(vault) => vault.put(path, value).map(drop),
            Self::Google(project) => {
                project.secrets().put(path, value);
                Ok(())
            }
        }
    }

    /// The two stores of AWS share a server, so only a difference of two tallies is one store's.
    pub fn tally(self) -> Tally {
        match self {
            Self::SecretsManager(aws) | Self::Parameters(aws) => {
                let calls = aws.calls();
                let reads = calls
                    .iter()
                    .filter(|call| call.decrypted || call.operation.ends_with("GetSecretValue"));
                Tally { calls: calls.len(), values: reads.map(|call| call.names.len()).sum() }
            }
            Self::KeyVault(vault) => {
                Tally { calls: vault.calls().len(), values: vault.count(azure::Operation::Read) }
            }
            Self::Google(project) => {
                let values = project.count(google::Operation::AccessSecretVersion);
                Tally { calls: project.calls().len(), values }
            }
        }
    }
}
