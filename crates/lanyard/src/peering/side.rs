//! One cluster of a peering, reached as its administrator.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use k8s_openapi::api::core::v1::{ConfigMap, Event, Namespace};
use kube::core::DeserializeGuard;
use kube::core::error_boundary::InvalidObject;
use kube::{Config, ResourceExt};
use lanyard_access::enrolment::parse_name;
use lanyard_api::liqo::Tenant;
use lanyard_peering::names;
use lanyard_runtime::{ApiError, Fault, Key, Kind, Kube, Scope};

use super::objects::{self, ESTABLISHED, is_going};
use super::wait::{Progress, Wait};
use crate::args::{KubeArgs, load_config};

/// How long an operator that has just started may take to publish its ID and keys.
pub const STARTING: Duration = Duration::from_millis(2500);

/// The flags that choose this cluster.
#[derive(clap::Args)]
pub struct LocalArgs {
    #[command(flatten)]
    kube: KubeArgs,
    /// Where the instance runs
    #[arg(long, short, default_value_t = Scope::default().namespace, value_parser = parse_name)]
    namespace: String,
    /// Accepted like everywhere else, though an instance's namespace is enough here
    #[arg(long = "name", id = "instance", value_name = "NAME", hide = true)]
    _name: Option<String>,
}

/// The flags that choose the other cluster.
#[derive(clap::Args)]
#[command(next_help_heading = "The other cluster")]
pub struct RemoteArgs {
    /// Its kubeconfig file [default: the same as this cluster's]
    #[arg(long, value_name = "FILE")]
    remote_kubeconfig: Option<PathBuf>,
    /// Its kubeconfig context [default: the current one]
    #[arg(long, value_name = "NAME")]
    remote_context: Option<String>,
    /// Where its instance runs
    #[arg(long, value_name = "NAMESPACE", default_value_t = Scope::default().namespace, value_parser = parse_name)]
    remote_namespace: String,
}

/// What a command takes a cluster for.
#[derive(Clone, Copy)]
pub enum Role {
    /// It asks for slices.
    Consumer,
    /// It grants them.
    Provider,
    /// Either, or both.
    Any,
}

/// A cluster whose operator has published its ID.
pub struct Side {
    /// Its API server.
    pub kube: Kube,
    /// Its cluster ID.
    pub id: String,
    /// The instance's namespace.
    pub namespace: String,
}

/// The name of a peer's tenant namespace, and whether the namespace is there.
pub enum TenantNamespace {
    /// It exists.
    Usable(String),
    /// It is being deleted.
    Going(String),
    /// It is yet to be made.
    Missing(String),
}

impl LocalArgs {
    /// Connects, and reads the cluster's ID.
    pub async fn open(&self, role: Role) -> Result<Side> {
        Side::open(self.kube.config().await?, &self.namespace, role, "--namespace").await
    }
}

impl RemoteArgs {
    /// Whether the flags name a cluster.
    pub fn is_given(&self) -> bool {
        self.remote_kubeconfig.is_some() || self.remote_context.is_some()
    }

    /// Connects, and reads the cluster's ID.
    pub async fn open(&self, local: &LocalArgs, role: Role) -> Result<Side> {
        let mut path = self.remote_kubeconfig.clone();
        if path.is_none() {
            let paths = local.kube.identity(&local.namespace)?.kubeconfig.unwrap_or_default();
            // Several files can only be the default ones.
            if let [only] = &Vec::from_iter(std::env::split_paths(&paths))[..] {
                path = Some(only.clone()).filter(|path| !path.as_os_str().is_empty());
            }
        }
        let config = load_config(path.as_deref(), self.remote_context.as_deref()).await?;
        Side::open(config, &self.remote_namespace, role, "--remote-namespace").await
    }
}

impl Role {
    /// The module that plays this role.
    pub fn module(self) -> &'static str {
        match self {
            Self::Consumer => "peering-consumer",
            Self::Provider => "peering-provider",
            Self::Any => "peering-consumer or peering-provider",
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Consumer => "consumer",
            Self::Provider => "provider",
            Self::Any => "cluster",
        })
    }
}

impl Side {
    async fn open(config: Config, namespace: &str, role: Role, flag: &str) -> Result<Self> {
        let place = format!("on the {role} at {}", config.cluster_url);
        Self::on(Kube::new(config)?, namespace, role, flag).await.context(place)
    }

    /// Reads the ID that the instance in `namespace` has published. `flag` chooses another.
    pub async fn on(kube: Kube, namespace: &str, role: Role, flag: &str) -> Result<Self> {
        let key = Key::new(namespace, names::ID_CONFIG_MAP);
        let look = async || {
            let map = kube.get::<ConfigMap>(&key).await?;
            if let Some(id) = map.and_then(|it| it.data?.remove("CLUSTER_ID")) {
                let id = parse_name(&id).with_context(|| format!("the ID in ConfigMap {key}"))?;
                return Ok(Progress::Done(id));
            }
            let others = instances(&kube).await.join(", ");
            let or = format!(", or choose the one in {others} with {flag}");
            Ok(Progress::Pending(format!(
                "there is no ConfigMap {key}; {}{}",
                objects::is_running(role.module()),
                if others.is_empty() { "" } else { &or }
            )))
        };
        let id = Wait::of(STARTING).until("the cluster ID", look).await?;
        Ok(Self { kube, id, namespace: namespace.to_owned() })
    }

    /// Like [`Kube::list`], but a kind that only the other role installs has no objects.
    pub async fn list<K: Kind>(&self, namespace: Option<&str>, labels: &str) -> Result<Vec<K>> {
        match self.kube.list(namespace, labels).await {
            Err(ApiError { fault: Fault::NotServed, .. }) => Ok(Vec::new()),
            other => Ok(other?),
        }
    }

    /// The tenant namespace for `peer`, which may be on its way out.
    pub async fn tenant_namespace(&self, peer: &str) -> Result<Option<Namespace>> {
        let labels = format!("{}=true,{}={peer}", names::TENANT_NAMESPACE, names::PEER);
        let mut found = self.kube.list::<Namespace>(None, &labels).await?;
        ensure!(
            found.len() < 2,
            "the namespaces {} are all labelled for {peer}; take {} off all but one",
            Vec::from_iter(found.iter().map(ResourceExt::name_any)).join(", "),
            names::PEER
        );
        Ok(found.pop())
    }

    /// The tenant namespace that `peer` has, or is to have under the name that was `asked` for.
    pub async fn choose_namespace(
        &self,
        peer: &str,
        asked: Option<&str>,
    ) -> Result<TenantNamespace> {
        let name = asked.map_or_else(|| names::tenant_namespace(peer), str::to_owned);
        let existing = match self.tenant_namespace(peer).await? {
            None => self.kube.get::<Namespace>(&Key::cluster_scoped(&name)).await?,
            found => found,
        };
        let Some(existing) = existing else { return Ok(TenantNamespace::Missing(name)) };
        let found = existing.name_any();
        if is_going(&existing) {
            return Ok(TenantNamespace::Going(found));
        }
        match names::peer_of(&existing) {
            Some(owner) if owner != peer => {
                bail!("namespace {found} is the tenant namespace for {owner}; choose another")
            }
            Some(_) if asked.is_none_or(|asked| asked == found) => {
                Ok(TenantNamespace::Usable(found))
            }
            Some(_) => bail!("the tenant namespace for {peer} is {found}; ask for no other"),
            None => bail!(
                "namespace {found} exists and is no tenant namespace; choose another, or run \
                 `kubectl label namespace {found} {}=true {}={peer}`",
                names::TENANT_NAMESPACE,
                names::PEER
            ),
        }
    }

    /// The name of the tenant namespace for `peer`, made if there is none.
    pub async fn ensure_namespace(
        &self,
        peer: &str,
        asked: Option<&str>,
        wait: Wait,
    ) -> Result<String> {
        let look = async || {
            Ok(match self.choose_namespace(peer, asked).await? {
                TenantNamespace::Usable(name) => Progress::Done(name),
                TenantNamespace::Going(name) => {
                    Progress::Pending(format!("namespace {name} is still being deleted"))
                }
                TenantNamespace::Missing(name) => {
                    let mut namespace = objects::namespace(&name, peer);
                    namespace.metadata.annotations = Some(names::map(&[(ESTABLISHED, "true")]));
                    Progress::Done(self.kube.create(&namespace).await?.name_any())
                }
            })
        };
        wait.until("the tenant namespace", look).await
    }

    /// The Tenant in a tenant namespace, whatever its name.
    pub async fn tenant(&self, namespace: &str) -> Result<Option<Tenant>> {
        let mut found = self.kube.list::<DeserializeGuard<Tenant>>(Some(namespace), "").await?;
        ensure!(found.len() < 2, "namespace {namespace} has several Tenants; delete all but one");
        let unreadable =
            |object: InvalidObject| anyhow!(objects::unreadable::<Tenant>(&object.metadata));
        found.pop().map(|tenant| tenant.0.map_err(unreadable)).transpose()
    }

    /// Why the operator has not dealt with `object`, as far as its Events tell.
    pub async fn why<K: Kind, T>(&self, object: &K, role: Role) -> Progress<T> {
        let key = Key::of(object);
        let events = self.kube.list::<Event>(Some(&key.namespace), "").await;
        let warning = objects::warning(&events.unwrap_or_default(), object);
        let subject = format!("{} {key}", K::kind(&()));
        Progress::Pending(warning.map_or_else(
            || format!("{subject} has no answer; {}", objects::is_running(role.module())),
            |warning| format!("{subject}: {warning}"),
        ))
    }
}

/// Refuses a peering of a cluster with itself.
pub fn check_distinct(consumer: &str, provider: &str) -> Result<()> {
    ensure!(
        consumer != provider,
        "both sides have the cluster ID {consumer}; choose two clusters, each with a --cluster-id \
         of its own"
    );
    Ok(())
}

/// The namespaces in which an operator has published an ID, as far as the user may see.
async fn instances(kube: &Kube) -> Vec<String> {
    #[derive(serde::Deserialize)]
    struct List {
        items: Vec<ConfigMap>,
    }
    let path = format!("/api/v1/configmaps?fieldSelector=metadata.name%3D{}", names::ID_CONFIG_MAP);
    let found = kube.get_path::<List>(&path).await.map(|list| list.items).unwrap_or_default();
    found.iter().filter_map(ResourceExt::namespace).collect()
}
