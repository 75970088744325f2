//! The clusters, stores and Git server that Lanyard works with.

use std::path::Path;

use anyhow::Result;
use k8s_openapi::ByteString;
use lanyard_sandbox::connect::Connect;
use lanyard_sandbox::git::Access;
use lanyard_sandbox::{ApiServer, Cluster, ControlPlane, GitRepository, GitServer, Vault};
use serde_json::{Value, json};

use super::marker::MARK;
use super::model::ClusterName;
use super::names::{GIT_USER, TENANTS};
use super::network::Network;
use super::progress::say;
use crate::example::{self, INVENTORY};

/// Everything that is not Lanyard.
pub struct Servers {
    /// Where the operator runs.
    pub hub: Cluster,
    /// An added cluster that is a peering provider too.
    pub east: Cluster,
    /// An added cluster whose Secrets are encrypted at rest.
    pub west: ControlPlane,
    /// Accepts logins of the hub's ServiceAccounts.
    pub vault: Vault,
    /// The stand-in for Connect.
    pub connect: Connect,
    pub git: GitServer,
    pub network: Network,
    /// Each site's repository. The hub's holds the blueprint.
    pub repositories: Vec<GitRepository>,
}

impl Servers {
    /// Starts them, with every tenant's namespace on every cluster.
    pub async fn start() -> Result<Self> {
        let (hub, east, west, vault) = tokio::try_join!(
            Cluster::start(ClusterName::Hub.name()),
            Cluster::builder(ClusterName::East.name()).provider().start(),
            control_plane(),
            Vault::start_durable(),
        )?;
        example::trust(&vault, &hub).await?;
        example::namespaces(&hub, &[INVENTORY]).await?;
        let git = GitServer::start()?;
        let repositories =
            ["blueprints", ClusterName::East.name(), ClusterName::West.name()].map(|name| {
                let repository = git.create(name)?;
                repository.set_user(GIT_USER, MARK, Access::ReadWrite);
                Ok(repository)
            });
        let repositories = repositories.into_iter().collect::<Result<_>>()?;
        let (connect, network) = (Connect::start()?, Network::to(&hub, &east, &vault)?);
        let servers = Self { hub, east, west, vault, connect, git, network, repositories };

        let namespace =
            |name| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        for site in ClusterName::ALL {
            servers.apply(site, &documents(TENANTS.map(namespace))).await?;
            say(format!("{:<6}{}", site.name(), servers.kubeconfig(site).display()));
        }
        Ok(servers)
    }

    /// West's one API server.
    pub fn west_server(&self) -> &ApiServer {
        &self.west.servers()[0]
    }

    /// Applies YAML as the administrator of `site`.
    pub async fn apply(&self, site: ClusterName, yaml: &str) -> Result<()> {
        match site {
            ClusterName::Hub => self.hub.apply(yaml).await,
            ClusterName::East => self.east.apply(yaml).await,
            ClusterName::West => self.west.apply(yaml).await,
        }
    }

    /// The kubeconfig of the administrator of `site`.
    pub fn kubeconfig(&self, site: ClusterName) -> &Path {
        [self.hub.kubeconfig(), self.east.kubeconfig(), self.west.kubeconfig()][site as usize]
    }

    pub fn repository(&self, site: ClusterName) -> &GitRepository {
        &self.repositories[site as usize]
    }
}

/// One YAML stream of `objects`.
pub fn documents(objects: impl IntoIterator<Item = Value>) -> String {
    Vec::from_iter(objects.into_iter().map(|object| object.to_string())).join("\n---\n")
}

/// Starts one API server that encrypts Secrets, with a key that counts as a leak if it is shown.
async fn control_plane() -> Result<ControlPlane> {
    let key = json!({"name": "first", "secret": ByteString(format!("{MARK:.<32}").into())});
    let config = json!({
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "EncryptionConfiguration",
        "resources": [{"resources": ["secrets"], "providers": [{"secretbox": {"keys": [key]}}]}],
    });
    ControlPlane::builder().servers(1).config(format!("{config:#}\n")).start().await
}
