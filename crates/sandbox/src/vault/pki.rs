//! Vault's PKI engine, mounted at `pki` on first use.

use std::time::Duration;

use anyhow::Result;
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use super::Vault;
use super::api::Data;

#[derive(Deserialize)]
struct Root {
    certificate: String,
    issuer_id: String,
}

impl Vault {
    /// Creates a role for `pki/issue/<role>`, which allows any name for up to `max_ttl`.
    ///
    /// The role has a new authority that lasts 30 days. This returns that one's certificate in PEM.
    pub async fn pki_role(&self, role: &str, max_ttl: Duration) -> Result<String> {
        self.enable("sys/mounts/pki", "pki").await?;
        let name = format!("{role} authority");
        let root = json!({"common_name": name, "key_type": "ec", "ttl": "720h"});
        let path = "pki/root/generate/internal";
        let root: Data<Root> = self.api.send(Method::POST, path, Some(root)).await?;
        let body = json!({
            "issuer_ref": root.data.issuer_id,
            "allow_any_name": true,
            "key_type": "ec",
            "ttl": max_ttl.as_secs(),
            "max_ttl": max_ttl.as_secs(),
        });
        self.api.post(&format!("pki/roles/{role}"), body).await?;
        Ok(root.data.certificate)
    }
}
