//! Lanyard installed on the servers, and the state that the parts of the soak share.

use std::cell::{Cell, RefCell};
use std::path::Path;
use std::{env, fs};

use anyhow::Result;
use k8s_openapi::jiff::Timestamp;
use kube::Client;
use lanyard_sandbox::{Cli, Instance};

use super::model::{ClusterName, Model};
use super::names::PROVIDER;
use super::operators::Operators;
use super::progress::say;
use super::schedule::{LEASE, REMOVAL_DELAY, Route};
use super::servers::Servers;
use crate::example::{HUB_ID, INSTANCE, INVENTORY};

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
        on_hub.reach_hub_at(servers.network.url(Route::Hub));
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
