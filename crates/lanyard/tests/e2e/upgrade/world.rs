//! The servers of an upgrade, and what is in those that Lanyard only reads.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use lanyard_sandbox::connect::Connect;
use lanyard_sandbox::git::Access;
use lanyard_sandbox::{Cli, Cluster, GitRepository, GitServer, Instance, Operator, Vault};
use serde_json::{Value, json};

use crate::fixture::{MARKER, password};
use crate::onepassword::login;
use crate::packages::rig::{PERSON, PERSONS_PASSWORD, ROBOT};
use crate::test_namespace::TestNamespace;

/// The hub's instance.
pub const INSTANCE: &str = "lanyard";
/// The edge's instance, which is a peering provider.
pub const PROVIDER_INSTANCE: &str = "provider";
/// The hub's cluster ID in the peering.
pub const CONSUMER: &str = "laptop";
/// The edge's.
pub const PROVIDER: &str = "datacentre";

const VAULT_ID: &str = "teamteamteamteamteamteam00";
const ITEM_ID: &str = "itemitemitemitemitemitem00";
/// The 1Password item.
pub const ITEM: &str = "vaults/teamteamteamteamteamteam00/items/db";

/// What Kubernetes writes by itself, or deletes within hours.
const NOT_KEPT: [&str; 6] = [
    "apiregistration.k8s.io/",
    "certificatesigningrequests/",
    "configmaps/kube-system/",
    "events/",
    "leases/",
    "masterleases/",
];

/// A cluster's objects, by their keys in etcd.
pub type Objects = BTreeMap<String, Value>;

pub struct World {
    pub hub: Cluster,
    /// Both a cluster that Secrets are delivered to and the provider of a peering.
    pub edge: Cluster,
    pub vault: Vault,
    pub vault_token: String,
    pub git: GitServer,
    pub blueprints: GitRepository,
    /// The downstream repository.
    pub sites: GitRepository,
    connect: Connect,
    /// The keys of the objects that a new cluster has.
    built_in: BTreeSet<String>,
}

impl World {
    /// Clusters with nothing of Lanyard's, empty Git repositories, and stores at version 1.
    pub async fn start() -> Result<Self> {
        let (hub, edge, vault) = tokio::try_join!(
            Cluster::builder("hub").json_storage().start(),
            Cluster::builder("edge").json_storage().provider().start(),
            Vault::start(),
        )?;
        vault.policy("team", r#"path "secret/data/*" { capabilities = ["read"] }"#).await?;
        vault.put("secret", "steady", &json!({"password": password(0)})).await?;
        let git = GitServer::start()?;
        let [blueprints, sites] = [git.create_empty("blueprints")?, git.create_empty("sites")?];
        for repository in [&blueprints, &sites] {
            repository.set_user(ROBOT, MARKER, Access::ReadWrite);
            repository.set_user(PERSON, PERSONS_PASSWORD, Access::ReadWrite);
        }
        let built_in = [hub.stored().await?, edge.stored().await?].into_iter().flatten();
        let world = Self {
            built_in: built_in.map(|(key, _)| key).collect(),
            vault_token: vault.token(&["team"]).await?,
            connect: Connect::start()?,
            hub,
            edge,
            vault,
            git,
            blueprints,
            sites,
        };
        world.rotate(1).await?;
        Ok(world)
    }

    /// Writes a new password to Vault's `db` and to the 1Password item.
    pub async fn rotate(&self, version: u32) -> Result<()> {
        self.connect.put(VAULT_ID, &login("db", version).id(ITEM_ID));
        self.vault.put("secret", "db", &json!({"password": password(version)})).await
    }

    /// The team that has grants, on the hub.
    pub fn team(&self) -> TestNamespace<'_> {
        TestNamespace::new(&self.hub, "team-a")
    }

    /// The objects that have been added to `cluster`, and `kube-system`, whose UID is its identity.
    pub async fn objects(&self, cluster: &Cluster) -> Result<Objects> {
        let mut objects = Objects::from_iter(cluster.stored().await?);
        objects.retain(|key, _| {
            let by_kubernetes = self.built_in.contains(key)
                || NOT_KEPT.iter().any(|prefix| key.starts_with(prefix))
                || (key.starts_with("serviceaccounts/") && key.ends_with("/default"));
            !by_kubernetes || key == "namespaces/kube-system"
        });
        Ok(objects)
    }

    /// Starts the hub's operator, with a default 1Password token and short intervals.
    pub async fn run(&self, instance: &Instance<'_>, flags: &[&str]) -> Result<Operator> {
        let (path, token) = (std::env::var("PATH")?, self.connect.token(&[VAULT_ID]));
        let environment = [
            ("PATH", path.as_str()),
            ("OP_CONNECT_HOST", self.connect.address()),
            ("OP_CONNECT_TOKEN", &token),
            ("POLLING_INTERVAL", "1"),
        ];
        let flags = [flags, &["--repository-interval=1s"]].concat();
        let operator = instance.spawn(&flags, &environment).await?;
        operator.ready().await?;
        Ok(operator)
    }

    /// Runs `lanyard package <args>` for the team, as a person with access to Git.
    pub async fn package(&self, binary: &Path, args: &[&str]) -> Result<String> {
        let cli = Cli::new(binary)?;
        let mut command = cli.command(&[&["package"], args, &["-n", "team-a"]].concat());
        command.arg("--kubeconfig").arg(self.hub.kubeconfig());
        command.envs(self.git.environment(PERSON, PERSONS_PASSWORD));
        lanyard_sandbox::Exit::of(command).await?.success()
    }

    /// The flags by which a peering command on the hub finds the provider.
    pub fn remote_flags(&self) -> [String; 2] {
        [
            format!("--remote-kubeconfig={}", self.edge.kubeconfig().display()),
            format!("--remote-namespace={PROVIDER_INSTANCE}-system"),
        ]
    }
}
