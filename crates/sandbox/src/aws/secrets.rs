//! Secrets Manager's secrets.

use anyhow::{Context, Result};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Aws;
use super::wire::Service::SecretsManager;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Written {
    version_id: String,
}

impl Aws {
    /// Creates a secret or gives it a new current version, and returns the version's ID.
    ///
    /// The version that was current becomes `AWSPREVIOUS`.
    pub async fn put_secret(&self, name: &str, value: &str) -> Result<String> {
        self.put(name, "SecretString", value).await
    }

    /// [`put_secret`](Self::put_secret) for a binary value.
    pub async fn put_binary_secret(&self, name: &str, value: &[u8]) -> Result<String> {
        self.put(name, "SecretBinary", &STANDARD.encode(value)).await
    }

    /// [`put_secret`](Self::put_secret) for each name and value. A thousand take some seconds.
    pub async fn put_secrets(&self, secrets: &[(String, String)]) -> Result<()> {
        for (name, value) in secrets {
            self.put_secret(name, value).await?;
        }
        Ok(())
    }

    /// Adds a version with one stage, such as `AWSPENDING`, to a secret, and returns its ID.
    pub async fn stage_secret(&self, name: &str, stage: &str, value: &str) -> Result<String> {
        let body = json!({"SecretId": name, "SecretString": value, "VersionStages": [stage]});
        version_id(self.request(SecretsManager, "PutSecretValue", body).await?)
    }

    /// A secret's full ARN.
    pub async fn secret_arn(&self, name: &str) -> Result<String> {
        let found =
            self.request(SecretsManager, "DescribeSecret", json!({"SecretId": name})).await?;
        Ok(found["ARN"].as_str().context("the secret has no ARN")?.to_owned())
    }

    /// Schedules a secret's deletion. It leaves the list, and reads get `InvalidRequestException`.
    pub async fn delete_secret(&self, name: &str) -> Result<()> {
        self.request(SecretsManager, "DeleteSecret", json!({"SecretId": name})).await.map(drop)
    }

    /// Undoes [`delete_secret`](Self::delete_secret).
    pub async fn restore_secret(&self, name: &str) -> Result<()> {
        self.request(SecretsManager, "RestoreSecret", json!({"SecretId": name})).await.map(drop)
    }

    /// Deletes a secret at once. A later one of that name has another ARN.
    pub async fn purge_secret(&self, name: &str) -> Result<()> {
        let body = json!({"SecretId": name, "ForceDeleteWithoutRecovery": true});
        self.request(SecretsManager, "DeleteSecret", body).await.map(drop)
    }

    /// Makes `ListSecrets` lag: until [`heal`](Self::heal), it gives the secrets as they are now.
    pub async fn freeze_list(&self) -> Result<()> {
        let (mut list, mut body) = (Vec::new(), json!({"MaxResults": 100}));
        loop {
            let page = self.request(SecretsManager, "ListSecrets", body.clone()).await?;
            list.extend(page["SecretList"].as_array().into_iter().flatten().cloned());
            let Some(token) = page["NextToken"].as_str() else { break };
            body["NextToken"] = token.into();
        }
        self.front.faults.lock().frozen_list = Some(list);
        Ok(())
    }

    async fn put(&self, name: &str, member: &str, value: &str) -> Result<String> {
        let create = json!({"Name": name, member: value});
        let created = self.front.moto.json(SecretsManager, "CreateSecret", &create).await?;
        if !created.is_error("ResourceExistsException") {
            return version_id(created.into_json()?);
        }
        let update = json!({"SecretId": name, member: value});
        version_id(self.request(SecretsManager, "PutSecretValue", update).await?)
    }
}

fn version_id(answer: Value) -> Result<String> {
    Ok(serde_json::from_value::<Written>(answer)?.version_id)
}
