//! The running cluster: its API servers, and the etcd behind them. Nothing here changes it.

mod catalog;
mod etcd_overrides;
mod host_state;
mod member;
mod membership;
mod metrics;
mod objects;
mod server;
mod servers;
mod state;
mod storage;

use anyhow::{Context, Result, anyhow, bail};
use futures::future::try_join_all;
use kube::Config;
use tokio::sync::OnceCell;

pub use self::catalog::Catalog;
pub use self::host_state::HostState;
pub use self::member::{Member, agreed_remote_keys, last_operation, running};
#[cfg(test)]
pub use self::metrics::ServerMetrics;
pub use self::objects::{ObjectErrors, Objects, read, retrying};
pub use self::server::{ApiServer, Scrape, signs_of_owners};
pub use self::servers::Servers;
pub use self::state::ClusterState;
pub use self::storage::{EtcdStorage, Object};
use crate::control_plane::{ControlPlaneHosts, Host};
use crate::layout::Layout;
use crate::plan::Observed;

/// A control plane, with a client for each of its API servers.
pub struct Cluster {
    pub(crate) control_plane: ControlPlaneHosts,
    /// One for each host, in the order of the hosts file.
    servers: Vec<Option<ApiServer>>,
    storage: OnceCell<EtcdStorage>,
}

impl Cluster {
    /// Prepares to ask each host's API server under the identity in `config`.
    pub async fn new(control_plane: ControlPlaneHosts, config: &Config) -> Result<Self> {
        let servers =
            try_join_all(control_plane.hosts.iter().map(|host| ApiServer::of(host, config)))
                .await?;
        Ok(Self { control_plane, servers, storage: OnceCell::new() })
    }

    /// Looks at every host that can be reached.
    pub(crate) async fn members(&self) -> Result<Vec<Member<'_>>> {
        let hosts = self.control_plane.hosts.iter().zip(&self.servers);
        try_join_all(hosts.map(|(host, api)| self.observe_host(host, api.as_ref()))).await
    }

    pub(crate) async fn observe(&self) -> Result<ClusterState<'_>> {
        self.control_plane.require_all()?;
        self.observe_with(self.members().await?).await
    }

    /// Adds etcd to what was seen of the hosts.
    pub(crate) async fn observe_with<'a>(
        &'a self,
        members: Vec<Member<'a>>,
    ) -> Result<ClusterState<'a>> {
        let for_planner = |member: &Member| {
            member.host_state.server().map_err(|why| anyhow!("{}: {why}", member.host.name))
        };
        let servers = members.iter().map(for_planner).collect::<Result<_>>()?;
        let catalog = self.catalog(&members).await?;
        let storage = self.storage().await?;
        let census = Objects::new(storage, &catalog, &members)?.census().await?;
        let observed = Observed { servers, census, remote_keys: agreed_remote_keys(&members) };
        Ok(ClusterState { members, catalog, observed, storage })
    }

    /// What the servers store, once it is clear that these are all of them, and this their etcd.
    pub(crate) async fn catalog(&self, members: &[Member<'_>]) -> Result<Catalog> {
        let Some((_, first)) = running(members).next() else {
            self.control_plane.require_any().await?;
            bail!("no API server answers; `lanyard encryption status` shows each host");
        };
        let storage = self.storage().await?;
        for (member, kube) in running(members) {
            let whose = || format!("the API server of {}", member.host.name);
            storage.require_behind(kube).await.with_context(whose)?;
        }
        let present = running(members).map(|(member, _)| membership::RunningServer {
            name: &member.host.name,
            hostname: member.host.shell.hostname(),
            id: member.host_state.metrics().and_then(|metrics| metrics.id.as_deref()),
        });
        membership::require_all_listed(first, &present.collect::<Vec<_>>()).await?;
        Catalog::discover(first).await
    }

    pub(crate) async fn storage(&self) -> Result<&EtcdStorage> {
        self.storage.get_or_try_init(|| EtcdStorage::open(&self.control_plane)).await
    }

    async fn observe_host<'a>(
        &self,
        host: &'a Host,
        api: Option<&'a ApiServer>,
    ) -> Result<Member<'a>> {
        let scrape = async {
            let Some(api) = api else { return Ok(None) };
            api.scrape().await.map(Some).with_context(|| format!("the API server of {}", host.name))
        };
        let (disk, scrape) = futures::try_join!(host.read(), scrape)?;
        let mut host_state = HostState { disk, scrape, known: None, uses_file: true };
        if host_state.metrics().is_some_and(|metrics| metrics.hash.is_none() && !metrics.transforms)
        {
            let name = host.config_file.file_name().unwrap_or_default().to_string_lossy();
            host_state.uses_file =
                host.shell.has_process(&["--encryption-provider-config", &name]).await?;
        }
        host_state.known = match host_state.loaded() {
            Ok(hash) if hash == host_state.disk.hash() => {
                host_state.disk.configuration().map(Layout::from)
            }
            Ok(Some(hash)) => self.control_plane.archived(&hash).await?.as_ref().map(Layout::from),
            _ => None,
        };
        Ok(Member { host, api, host_state })
    }
}
