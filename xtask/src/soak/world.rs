//! The servers, Lanyard on them, and what is asked of it at the start.

use std::cell::{Cell, RefCell};
use std::path::Path;
use std::{env, fs};

use anyhow::Result;
use futures::future::try_join_all;
use k8s_openapi::jiff::Timestamp;
use kube::Client;
use lanyard_sandbox::connect::Connect;
use lanyard_sandbox::git::Access;
use lanyard_sandbox::{
    ApiServer, Cli, Cluster, ControlPlane, GitRepository, GitServer, Instance, Vault,
};
use serde_json::json;

use super::marker::MARK;
use super::model::{Change, ClusterName, ITEMS, Model, SLICES};
use super::operators::Operators;
use super::schedule::{LEASE, REMOVAL_DELAY};
use super::tenants::{self, GUEST, STRANGER};
use super::{changes, encryption, say};
use crate::example::{self, HUB_ID, INSTANCE, INVENTORY, TEAM};

/// East's ID as a peering provider. It names a profile, so it cannot be `east` too.
pub const PROVIDER: &str = "datacentre";
/// The one user of the Git server.
pub const GIT_USER: &str = "lanyard";

const TENANTS: [&str; 3] = [TEAM, STRANGER, GUEST];

/// Everything that is not Lanyard.
pub struct Servers {
    /// Where the operator runs.
    pub hub: Cluster,
    /// An added cluster that is a peering provider too.
    pub east: Cluster,
    /// An added cluster whose Secrets are encrypted at rest.
    pub west: ControlPlane,
    /// It trusts the hub.
    pub vault: Vault,
    /// The stand-in for Connect.
    pub connect: Connect,
    /// The Git server.
    pub git: GitServer,
    /// Each site's repository. The hub's holds the blueprint.
    pub repositories: Vec<GitRepository>,
}

/// The servers with Lanyard installed, and what the soak remembers.
pub struct World<'a> {
    pub servers: &'a Servers,
    pub cli: Cli,
    /// The hub's replicas.
    pub hub_operators: Operators<'a>,
    /// East's one operator.
    pub provider: Operators<'a>,
    /// What is asked for.
    pub model: Cell<Model>,
    /// A moment before the pinned item last changed, once it has.
    pub rotated: Cell<Option<Timestamp>>,
    /// What must not leak, besides the markers.
    pub tokens: RefCell<Vec<String>>,
    clients: [Client; 3],
}

impl Servers {
    /// Starts them, with every tenant's namespace on every cluster.
    pub async fn start() -> Result<Self> {
        let (hub, east, west, vault) = tokio::try_join!(
            Cluster::start(ClusterName::Hub.name()),
            Cluster::builder(ClusterName::East.name()).provider().start(),
            encryption::control_plane(),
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
        let servers =
            Self { hub, east, west, vault, connect: Connect::start()?, git, repositories };

        let namespace =
            |name| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        for site in ClusterName::ALL {
            servers.apply(site, &tenants::documents(TENANTS.map(namespace))).await?;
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

    /// That administrator's kubeconfig.
    pub fn kubeconfig(&self, site: ClusterName) -> &Path {
        [self.hub.kubeconfig(), self.east.kubeconfig(), self.west.kubeconfig()][site as usize]
    }

    /// The repository of `site`.
    pub fn repository(&self, site: ClusterName) -> &GitRepository {
        &self.repositories[site as usize]
    }
}

impl<'a> World<'a> {
    /// Installs Lanyard on the hub and on east.
    pub async fn build(servers: &'a Servers, binary: &Path) -> Result<Self> {
        let Servers { hub, east, .. } = servers;
        let modules = "--modules=secrets,access,peering-consumer,packages";
        let scope = ["--hub-id", HUB_ID, "--inventory-namespaces", INVENTORY, modules];
        let (on_hub, on_east) = tokio::try_join!(
            Instance::install(binary, hub, INSTANCE, &scope),
            Instance::install(binary, east, INSTANCE, &["--modules=peering-provider"]),
        )?;
        // So that the garbage collectors know the new kinds at once.
        tokio::try_join!(hub.restart_controllers(), east.restart_controllers())?;
        let lease = format!("--lease-duration={}s", LEASE.as_secs());
        let delay = format!("--removal-delay={}s", REMOVAL_DELAY.as_secs());
        let flags =
            ["--leader-elect", &lease, &delay, "--health-interval=2s", "--repository-interval=2s"];
        Ok(Self {
            servers,
            cli: Cli::new(binary)?,
            hub_operators: Operators::new("hub operator", on_hub, &flags)?,
            provider: Operators::new("provider", on_east, &["--cluster-id", PROVIDER])?,
            model: Cell::new(Model::new()),
            rotated: Cell::default(),
            tokens: RefCell::default(),
            clients: [hub.client()?, east.client()?, servers.west_server().client()?],
        })
    }

    /// Starts the operators, adds the clusters, peers, and asks for all that the model starts with.
    pub async fn populate(&self) -> Result<()> {
        say("Adding the clusters, peering, and making the tenants' requests");
        try_join_all(self.operators().map(|operators| operators.scale(1))).await?;
        let remote =
            |site| format!("--remote-kubeconfig={}", self.servers.kubeconfig(site).display());
        let instance = &self.hub_operators.instance;
        // Every tenant is bound on both clusters, so that nothing but a grant stands in its way.
        for site in ClusterName::REMOTE {
            let (bound, label) = (TENANTS.join(","), format!("--label=site={}", site.name()));
            let flags = ["--namespaces", &bound, &label, "--allow-restarts", &remote(site)];
            instance
                .admin(&[&["cluster", "add", site.name()], &flags[..]].concat())
                .await?
                .success()?;
        }
        let establish =
            ["peering", "establish", &remote(ClusterName::East), "-n", instance.namespace()];
        self.cli.run_on(&self.servers.hub, &establish).await?.success()?;

        tenants::set_up(self).await?;
        let model = self.model.get();
        let first = ((0..ITEMS).map(Change::Rotate))
            .chain(ClusterName::REMOTE.map(Change::Describe))
            .chain([Change::Release, Change::Grant(true), Change::Mistake(None)])
            .chain((0..ITEMS).map(|item| Change::Place(item, model.places[item])))
            .chain((0..SLICES).map(|slice| Change::Slice(slice, model.slices[slice])));
        for change in first {
            changes::write(self, change, &model).await?;
        }
        Ok(())
    }

    /// An administrator's client for `site`.
    pub fn client(&self, site: ClusterName) -> Client {
        self.clients[site as usize].clone()
    }

    /// The hub's replicas, and the provider.
    pub fn operators(&self) -> [&Operators<'a>; 2] {
        [&self.hub_operators, &self.provider]
    }

    /// Leaves the operators' logs where they outlive the run, and says where.
    pub fn keep_logs(&self, seed: u64) {
        let folder = env::temp_dir().join(format!("soak-{seed}-{}", std::process::id()));
        let kept = fs::create_dir(&folder).and_then(|()| {
            self.operators().iter().try_for_each(|operators| {
                let path = |index| {
                    folder.join(format!("{}-{index}.log", operators.name.replace(' ', "-")))
                };
                (0..).zip(operators.logs()).try_for_each(|(index, log)| fs::write(path(index), log))
            })
        });
        match kept {
            Ok(()) => say(format!("The operators' logs are in {}", folder.display())),
            Err(error) => say(format!("Cannot keep the logs in {}: {error}", folder.display())),
        }
    }
}
