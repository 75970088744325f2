//! One cluster of a peering, reached as its administrator.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use k8s_openapi::api::core::v1::{ConfigMap, Event, Namespace};
use kube::core::DeserializeGuard;
use kube::core::error_boundary::InvalidObject;
use kube::{Config, ResourceExt};
use lanyard_access::enrolment::parse_name;
use lanyard_api::liqo::Tenant;
use lanyard_runtime::inspect::HubFlags;
use lanyard_runtime::{ApiError, Fault, Key, Kind, Kube, Scope};

use crate::names;
use crate::objects::{self, ESTABLISHED, is_being_deleted};
use crate::wait::{Console, Deadline, Progress};

/// How long an operator that has just started may take to publish its ID and keys.
pub const STARTING: Duration = Duration::from_millis(2500);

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
    pub(crate) kube: Kube,
    pub(crate) id: String,
    /// The namespace in which the cluster's Lanyard instance runs.
    pub(crate) namespace: String,
    pub(crate) console: Arc<dyn Console>,
    /// The flags that choose this cluster, for commands in messages.
    cluster_flags: HubFlags,
}

/// Where to find a cluster's Lanyard instance.
#[derive(Clone, Copy)]
pub struct InstanceNamespace<'a> {
    /// The namespace in which the instance runs.
    pub name: &'a str,
    /// The flag that chooses another namespace, for error messages.
    pub flag: &'a str,
    /// The `--kubeconfig` and `--context` that choose the cluster.
    pub cluster_flags: &'a [String],
}

/// The name of a peer's tenant namespace, and whether the namespace is there.
pub enum TenantNamespace {
    /// It exists.
    Usable(String),
    /// It is being deleted.
    Terminating(String),
    /// It is yet to be made.
    Missing(String),
}

impl Role {
    /// The module that plays this role.
    pub(crate) fn module(self) -> &'static str {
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
    /// Connects to a cluster, and reads the ID that its instance has published.
    pub async fn open(
        config: Config,
        instance: InstanceNamespace<'_>,
        role: Role,
        console: Arc<dyn Console>,
    ) -> Result<Self> {
        let location = format!("on the {role} at {}", config.cluster_url);
        Self::with_client(Kube::new(config)?, instance, role, console).await.context(location)
    }

    /// [`Side::open`], for a cluster that there is a client for already.
    pub(crate) async fn with_client(
        kube: Kube,
        InstanceNamespace { name: namespace, flag, cluster_flags }: InstanceNamespace<'_>,
        role: Role,
        console: Arc<dyn Console>,
    ) -> Result<Self> {
        let key = Key::new(namespace, names::ID_CONFIG_MAP);
        let look = async || {
            let map = kube.get::<ConfigMap>(&key).await?;
            if let Some(id) = map.and_then(|map| map.data?.remove("CLUSTER_ID")) {
                let id = parse_name(&id).with_context(|| format!("the ID in ConfigMap {key}"))?;
                return Ok(Progress::Done(id));
            }
            let others = instances(&kube).await.join(", ");
            let or = format!(", or choose the one in {others} with {flag}");
            Ok(Progress::Pending(format!(
                "there is no ConfigMap {key}; {}{}",
                objects::operator_hint(role.module()),
                if others.is_empty() { "" } else { &or }
            )))
        };
        let id = Deadline::after(STARTING).wait_for(&*console, "the cluster ID", look).await?;
        let cluster_flags = HubFlags(cluster_flags.to_vec());
        Ok(Self { kube, id, namespace: namespace.to_owned(), console, cluster_flags })
    }

    /// The flags with which another `lanyard peering` command acts on this cluster and instance.
    pub(crate) fn flags(&self) -> HubFlags {
        let mut flags = self.cluster_flags.clone();
        if self.namespace != Scope::default().namespace {
            flags.0.push(format!("--namespace {}", self.namespace));
        }
        flags
    }

    /// Calls `check` until it is done or `deadline` has passed, and reports a long wait.
    pub(crate) async fn wait_for<T>(
        &self,
        deadline: Deadline,
        what: &str,
        check: impl AsyncFnMut() -> Result<Progress<T>>,
    ) -> Result<T> {
        deadline.wait_for(&*self.console, what, check).await
    }

    /// Like [`Kube::list`], but a kind that only the other role installs has no objects.
    pub(crate) async fn list<K: Kind>(
        &self,
        namespace: Option<&str>,
        labels: &str,
    ) -> Result<Vec<K>> {
        match self.kube.list(namespace, labels).await {
            Err(ApiError { fault: Fault::NotServed, .. }) => Ok(Vec::new()),
            other => Ok(other?),
        }
    }

    /// The tenant namespace for `peer`, which may be on its way out.
    pub(crate) async fn tenant_namespace(&self, peer: &str) -> Result<Option<Namespace>> {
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
    pub(crate) async fn choose_namespace(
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
        if is_being_deleted(&existing) {
            return Ok(TenantNamespace::Terminating(found));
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
                "namespace {found} exists and is no tenant namespace; choose another, or run {}",
                self.cluster_flags.kubectl(&format!(
                    "label namespace {found} {}=true {}={peer}",
                    names::TENANT_NAMESPACE,
                    names::PEER
                ))
            ),
        }
    }

    /// The name of the tenant namespace for `peer`, made if there is none.
    pub(crate) async fn ensure_namespace(
        &self,
        peer: &str,
        asked: Option<&str>,
        deadline: Deadline,
    ) -> Result<String> {
        let look = async || {
            Ok(match self.choose_namespace(peer, asked).await? {
                TenantNamespace::Usable(name) => Progress::Done(name),
                TenantNamespace::Terminating(name) => {
                    Progress::Pending(format!("namespace {name} is still being deleted"))
                }
                TenantNamespace::Missing(name) => {
                    let mut namespace = objects::namespace(&name, peer);
                    namespace.metadata.annotations = Some(names::map(&[(ESTABLISHED, "true")]));
                    Progress::Done(self.kube.create(&namespace).await?.name_any())
                }
            })
        };
        self.wait_for(deadline, "the tenant namespace", look).await
    }

    /// The Tenant in a tenant namespace, whatever its name.
    pub(crate) async fn tenant(&self, namespace: &str) -> Result<Option<Tenant>> {
        let mut found = self.kube.list::<DeserializeGuard<Tenant>>(Some(namespace), "").await?;
        ensure!(found.len() < 2, "namespace {namespace} has several Tenants; delete all but one");
        let unreadable = |object: InvalidObject| {
            let (cause, fix) = objects::unreadable::<Tenant>(&object.metadata);
            anyhow!("{cause}; {fix}")
        };
        found.pop().map(|tenant| tenant.0.map_err(unreadable)).transpose()
    }

    /// Why the operator has not dealt with `object`, as far as its Events tell.
    pub(crate) async fn why<K: Kind, T>(&self, object: &K, role: Role) -> Progress<T> {
        let key = Key::of(object);
        let events = self.kube.list::<Event>(Some(&key.namespace), "").await;
        let warning = objects::warning(&events.unwrap_or_default(), object);
        let subject = format!("{} {key}", K::kind(&()));
        Progress::Pending(warning.map_or_else(
            || format!("{subject} has no answer; {}", objects::operator_hint(role.module())),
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
