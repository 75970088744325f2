//! The servers, as a platform team would have them before Lanyard.

use std::path::PathBuf;

use anyhow::Result;
use lanyard_sandbox::{Cluster, Folder, Vault};

use crate::example::{self, INVENTORY, TEAM};

/// A namespace that east and west have beside the team's.
pub const PLATFORM: &str = "platform";

/// Three clusters, and a Vault that trusts the hub's ServiceAccounts.
pub struct Servers {
    /// Where Lanyard runs.
    pub hub: Cluster,
    /// A cluster to deliver to, and to peer with.
    pub east: Cluster,
    /// A second cluster to deliver to.
    pub west: Cluster,
    /// Where the team keeps its secrets.
    pub vault: Vault,
    folder: Folder,
}

impl Servers {
    /// Starts them all, with their namespaces and the team's Vault role.
    pub async fn start() -> Result<Self> {
        let (hub, east, west, vault) = tokio::try_join!(
            Cluster::start("hub"),
            Cluster::builder("east").provider().start(),
            Cluster::builder("west").without_controllers().start(),
            Vault::start()
        )?;
        for (cluster, other) in [(&hub, INVENTORY), (&east, PLATFORM), (&west, PLATFORM)] {
            example::namespaces(cluster, &[TEAM, other]).await?;
        }

        example::trust(&vault, &hub).await?;
        Ok(Self { hub, east, west, vault, folder: Folder::new("demo")? })
    }

    /// The hub, east and west.
    pub fn clusters(&self) -> [&Cluster; 3] {
        [&self.hub, &self.east, &self.west]
    }

    /// Writes a shell script that points `vault` at this server, so that its token is not printed.
    pub fn write_vault_settings(&self) -> Result<PathBuf> {
        let (address, token) = (self.vault.address(), self.vault.root_token());
        self.folder.write("vault.sh", format!("export VAULT_ADDR={address} VAULT_TOKEN={token}\n"))
    }
}
