//! The team in `examples/`, and what its files take for granted.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result};
use lanyard_sandbox::{Cluster, Vault};
use serde_json::json;

/// The instance's name.
pub const INSTANCE: &str = "lanyard";
/// Its hub ID.
pub const HUB_ID: &str = "hub";
/// Its inventory.
pub const INVENTORY: &str = "fleet";
/// The team's namespace, and its prefix in Vault.
pub const TEAM: &str = "team-a";
/// The team's item in Vault, under that prefix.
pub const ITEM: &str = "apps/db";

/// The one thing in the files that is replaced.
const ADDRESS: &str = "https://vault.example:8200";

/// The text of a file in `examples/`, pointed at `vault`.
pub fn read(file: &str, vault: &Vault) -> Result<String> {
    let yaml = fs::read_to_string(crate::root().join("examples").join(file));
    let yaml = yaml.with_context(|| format!("cannot read examples/{file}"))?;
    Ok(yaml.replace(ADDRESS, vault.address()))
}

/// Creates namespaces.
pub async fn namespaces(cluster: &Cluster, names: &[&str]) -> Result<()> {
    for name in names {
        let yaml = format!("{{apiVersion: v1, kind: Namespace, metadata: {{name: {name}}}}}");
        cluster.apply(&yaml).await?;
    }
    Ok(())
}

/// Lets the team's delegate on `hub` read the team's items.
pub async fn trust(vault: &Vault, hub: &Cluster) -> Result<()> {
    let policy = format!(r#"path "secret/data/{TEAM}/*" {{ capabilities = ["read"] }}"#);
    vault.policy(TEAM, &policy).await?;
    vault.trust_cluster("jwt", hub).await?;
    let ttl = Duration::from_secs(600);
    vault.jwt_role("jwt", TEAM, TEAM, "lanyard-delegate", "vault", &[TEAM], ttl).await
}

/// Gives the team's item a new password, and returns it.
pub async fn write_password(vault: &Vault) -> Result<String> {
    let password = format!("{:032x}", fastrand::u128(..));
    let pairs = json!({"username": "app", "password": password});
    vault.put("secret", &format!("{TEAM}/{ITEM}"), &pairs).await?;
    Ok(password)
}
