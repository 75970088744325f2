//! The team in `examples/`, and what its files take for granted.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use lanyard_sandbox::{Cluster, GitRepository, Vault};
use serde_json::json;

use crate::checkout;

/// The name under which Lanyard is installed.
pub const INSTANCE: &str = "lanyard";
/// The value of `--hub-id`.
pub const HUB_ID: &str = "hub";
/// The namespace of the ClusterProfiles.
pub const INVENTORY: &str = "fleet";
/// The team's namespace, and its prefix in Vault.
pub const TEAM: &str = "team-a";
/// The team's item in Vault, under that prefix.
pub const ITEM: &str = "apps/db";
/// The Secret that the inventory's Repositories name.
pub const GIT_SECRET: &str = "git";

/// The Git server in the files.
pub const GIT_ADDRESS: &str = "https://git.example";

/// The Vault in the files.
const ADDRESS: &str = "https://vault.example:8200";

/// The text of a file in `examples/`.
pub fn text(file: &str) -> Result<String> {
    let yaml = fs::read_to_string(checkout::root().join("examples").join(file));
    yaml.with_context(|| format!("cannot read examples/{file}"))
}

/// The text of a file in `examples/`, pointed at `vault`.
pub fn read(file: &str, vault: &Vault) -> Result<String> {
    Ok(text(file)?.replace(ADDRESS, vault.address()))
}

pub async fn namespaces(cluster: &Cluster, names: &[&str]) -> Result<()> {
    for name in names {
        let yaml = format!("{{apiVersion: v1, kind: Namespace, metadata: {{name: {name}}}}}");
        cluster.apply(&yaml).await?;
    }
    Ok(())
}

/// Lets the team's delegate on `hub` read the team's items.
pub async fn trust(vault: &Vault, hub: &Cluster) -> Result<()> {
    vault.trust_cluster("jwt", hub).await?;
    admit(vault, TEAM).await
}

/// Lets the delegate of `team` read its items, once `vault` trusts the hub.
pub async fn admit(vault: &Vault, team: &str) -> Result<()> {
    let policy = format!(r#"path "secret/data/{team}/*" {{ capabilities = ["read"] }}"#);
    vault.policy(team, &policy).await?;
    let ttl = Duration::from_secs(600);
    vault.jwt_role("jwt", team, team, "lanyard-delegate", "vault", &[team], ttl).await
}

pub fn password() -> String {
    format!("{:032x}", fastrand::u128(..))
}

/// Gives the team's item a new password, and returns it.
pub async fn write_password(vault: &Vault) -> Result<String> {
    write_password_of(vault, TEAM).await
}

/// Like [`write_password`], for any `team`.
pub async fn write_password_of(vault: &Vault, team: &str) -> Result<String> {
    let password = password();
    let pairs = json!({"username": "app", "password": password});
    vault.put("secret", &format!("{team}/{ITEM}"), &pairs).await?;
    Ok(password)
}

/// Creates the [`GIT_SECRET`].
pub async fn git_secret(hub: &Cluster, user: &str, password: &str) -> Result<()> {
    let secret = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": GIT_SECRET, "namespace": INVENTORY},
        "stringData": {"username": user, "password": password},
    });
    hub.apply(&secret.to_string()).await
}

/// Makes the files in `folder` revision 1 of `package`.
pub fn publish(repository: &GitRepository, package: &str, folder: &Path) -> Result<()> {
    let commit = repository.copy_folder("main", None, package, folder)?;
    repository.tag(&format!("{package}/v1"), &commit)
}
