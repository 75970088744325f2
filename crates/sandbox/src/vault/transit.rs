//! Vault's transit engine, mounted at `transit` on first use.

use anyhow::Result;
use reqwest::Method;
use serde_json::json;

use super::Vault;

impl Vault {
    /// Creates a key.
    pub async fn create_transit_key(&self, name: &str) -> Result<()> {
        self.enable("sys/mounts/transit", "transit").await?;
        self.api.post(&format!("transit/keys/{name}"), json!({})).await
    }

    /// Adds a version to a key.
    pub async fn rotate_transit_key(&self, name: &str) -> Result<()> {
        self.api.post(&format!("transit/keys/{name}/rotate"), json!({})).await
    }

    /// Deletes a key with all its versions.
    pub async fn delete_transit_key(&self, name: &str) -> Result<()> {
        let path = format!("transit/keys/{name}");
        self.api.post(&format!("{path}/config"), json!({"deletion_allowed": true})).await?;
        self.api.send(Method::DELETE, &path, None).await
    }
}
