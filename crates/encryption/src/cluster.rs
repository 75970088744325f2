//! The running cluster: its API servers, and the etcd behind them. Nothing here changes it.

mod catalog;
mod objects;
mod report;
mod roll;
mod server;
mod sight;
mod standing;
mod store;

use anyhow::{Context, Result, anyhow, bail};
use futures::future::try_join_all;
use kube::Config;
use lanyard_runtime::Kube;
use tokio::sync::OnceCell;

pub use self::catalog::Catalog;
pub use self::objects::{Failures, Objects, read, retrying};
pub use self::report::Report;
pub use self::server::{Answer, ApiServer, Servers, signs_of_owners};
pub use self::standing::Seen;
pub use self::store::{Object, Store};
use crate::layout::Layout;
use crate::plan::Observed;
use crate::site::{Host, Operation, Site};
use crate::stored::RemoteKeys;

/// A control plane, with a way to each of its API servers.
pub struct Cluster {
    pub(crate) site: Site,
    /// One for each host of the site.
    servers: Vec<Option<ApiServer>>,
    store: OnceCell<Store>,
}

/// One host of a cluster, as it was seen.
pub struct Member<'a> {
    pub host: &'a Host,
    pub api: Option<&'a ApiServer>,
    pub seen: Seen,
}

/// Everything at one moment, with no doubt about any host.
pub struct Survey<'a> {
    pub members: Vec<Member<'a>>,
    pub catalog: Catalog,
    pub observed: Observed,
    store: &'a Store,
}

impl<'a> Member<'a> {
    /// Its API server, if that answered.
    pub fn running(&self) -> Option<&'a ApiServer> {
        self.api.filter(|_| self.seen.report().is_some())
    }
}

impl Cluster {
    /// Prepares to ask each host's API server under the identity in `config`.
    pub async fn new(site: Site, config: &Config) -> Result<Self> {
        let servers = try_join_all(site.hosts.iter().map(|it| ApiServer::of(it, config))).await?;
        Ok(Self { site, servers, store: OnceCell::new() })
    }

    /// Looks at every host that can be reached.
    pub(crate) async fn members(&self) -> Result<Vec<Member<'_>>> {
        let hosts = self.site.hosts.iter().zip(&self.servers);
        try_join_all(hosts.map(|(host, api)| self.look(host, api.as_ref()))).await
    }

    pub(crate) async fn survey(&self) -> Result<Survey<'_>> {
        self.site.require_all()?;
        self.survey_of(self.members().await?).await
    }

    /// Adds etcd to what was seen of the hosts.
    pub(crate) async fn survey_of<'a>(&'a self, members: Vec<Member<'a>>) -> Result<Survey<'a>> {
        let judge =
            |it: &Member| it.seen.server().map_err(|why| anyhow!("{}: {why}", it.host.name));
        let servers = members.iter().map(judge).collect::<Result<_>>()?;
        let catalog = self.catalog(&members).await?;
        let store = self.store().await?;
        let census = Objects::new(store, &catalog, &members)?.census().await?;
        let observed = Observed { servers, census, remote_keys: agreed_remote_keys(&members) };
        Ok(Survey { members, catalog, observed, store })
    }

    /// What the servers store, once it is clear that these are all of them, and this their etcd.
    pub(crate) async fn catalog(&self, members: &[Member<'_>]) -> Result<Catalog> {
        let Some((_, first)) = running(members).next() else {
            self.site.require_any().await?;
            bail!("no API server answers; `lanyard encryption status` shows each host");
        };
        let store = self.store().await?;
        for (member, kube) in running(members) {
            let whose = || format!("the API server of {}", member.host.name);
            store.require_behind(kube).await.with_context(whose)?;
        }
        let present = running(members).map(|(member, _)| roll::Present {
            name: &member.host.name,
            hostname: member.host.shell.hostname(),
            id: member.seen.report().and_then(|report| report.id.as_deref()),
        });
        roll::call(first, &present.collect::<Vec<_>>()).await?;
        Catalog::discover(first).await
    }

    pub(crate) async fn store(&self) -> Result<&Store> {
        self.store.get_or_try_init(|| Store::open(&self.site)).await
    }

    async fn look<'a>(&self, host: &'a Host, api: Option<&'a ApiServer>) -> Result<Member<'a>> {
        let ask = async {
            let Some(api) = api else { return Ok(None) };
            api.ask().await.map(Some).with_context(|| format!("the API server of {}", host.name))
        };
        let (disk, answer) = futures::try_join!(host.read(), ask)?;
        let mut seen = Seen { disk, answer, known: None, uses_file: true };
        if seen.report().is_some_and(|report| report.hash.is_none() && !report.transforms) {
            let name = host.config_file.file_name().unwrap_or_default().to_string_lossy();
            seen.uses_file =
                host.shell.has_process(&["--encryption-provider-config", &name]).await?;
        }
        seen.known = match seen.loaded() {
            Ok(hash) if hash == seen.disk.hash() => seen.disk.configuration().map(Layout::from),
            Ok(Some(hash)) => self.site.archived(&hash).await?.as_ref().map(Layout::from),
            _ => None,
        };
        Ok(Member { host, api, seen })
    }
}

/// The members whose API server answered, each with its client.
pub fn running<'a, 'b>(
    members: &'b [Member<'a>],
) -> impl Iterator<Item = (&'b Member<'a>, &'a Kube)> {
    members.iter().filter_map(|member| Some((member, &member.running()?.kube)))
}

/// The newest record of a goal that the members have.
pub fn last_operation<'a>(members: &'a [Member]) -> Option<&'a Operation> {
    Operation::latest(members.iter().filter_map(|member| member.seen.disk.operation.as_ref()))
}

/// The remote keys on which all servers that answered agree.
pub fn agreed_remote_keys(members: &[Member]) -> RemoteKeys {
    let reports = || members.iter().filter_map(|member| member.seen.report());
    let named = reports().take(1).flat_map(|report| &report.remote_keys);
    let agreed = named.filter(|(provider, (key, _))| {
        reports().all(|report| report.remote_keys.get(provider).is_some_and(|it| it.0 == *key))
    });
    agreed.map(|(provider, (key, _))| (provider.clone(), key.clone())).collect()
}
