//! Vault's key-value engines.

use std::time::Duration;

use anyhow::Result;
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Vault;
use super::api::Data;
use crate::wait;

const UPGRADE_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Deserialize)]
struct Mount {
    options: Option<MountOptions>,
}

#[derive(Deserialize)]
struct MountOptions {
    version: Option<String>,
}

impl Vault {
    /// Writes a secret to a KV mount of either version, replacing all its pairs.
    pub async fn put(&self, mount: &str, path: &str, pairs: &impl Serialize) -> Result<()> {
        let pairs = serde_json::to_value(pairs)?;
        let (path, body) = if self.is_versioned(mount).await? {
            (format!("{mount}/data/{path}"), json!({"data": pairs}))
        } else {
            (format!("{mount}/{path}"), pairs)
        };
        self.api.post(&path, body).await
    }

    /// Deletes a secret as `vault kv delete` does: on version 2, its history stays.
    pub async fn delete(&self, mount: &str, path: &str) -> Result<()> {
        let path = if self.is_versioned(mount).await? {
            format!("{mount}/data/{path}")
        } else {
            format!("{mount}/{path}")
        };
        self.api.send(Method::DELETE, &path, None).await
    }

    /// Mounts `secret` and `kv1`.
    pub(super) async fn mount_kv(&self) -> Result<()> {
        for (mount, version) in [("secret", "2"), ("kv1", "1")] {
            let engine = json!({"type": "kv", "options": {"version": version}});
            let path = format!("sys/mounts/{mount}");
            self.api.post(&path, engine).await?;
        }
        // A new version 2 mount refuses requests while it sets itself up.
        let probe = || self.api.get::<Value>("secret/config");
        wait::until_send("Vault's KV engine", UPGRADE_TIMEOUT, probe).await?;
        Ok(())
    }

    async fn is_versioned(&self, mount: &str) -> Result<bool> {
        let mount: Data<Mount> = self.api.get(&format!("sys/mounts/{mount}")).await?;
        let version = mount.data.options.and_then(|options| options.version);
        Ok(version.as_deref() == Some("2"))
    }
}
