//! The clusters that the operator knows, and its connections to them.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::core::PartialObjectMeta;
use lanyard_api::multicluster::{self, ClusterProfile};
use lanyard_runtime::mirror::Watch;
use lanyard_runtime::scope::Namespaces;
use lanyard_runtime::{
    ApiError, Blocked, Change, Fault, Key, Kube, Mirror, Operator, Problem, Reason,
};
use parking_lot::Mutex;

use crate::credential::{self, NAMESPACES_ANNOTATION, RESTARTS_ANNOTATION};
use crate::{Pin, Route};

/// The ClusterProfiles of the inventory namespaces. Those anywhere else are never read.
pub struct Inventory {
    operator: Operator,
    profiles: Mirror<ClusterProfile>,
    /// Only each Secret's version, to notice a change. Its data is read when it is needed.
    credentials: Mirror<PartialObjectMeta<Secret>, Option<String>>,
    connections: Arc<Mutex<HashMap<Key, Slot>>>,
}

/// Locked while a connection is being made, so that it is made once.
type Slot = Arc<tokio::sync::Mutex<Option<Arc<Connection>>>>;

/// A client for one cluster. A changed profile or credential gives a new one.
pub struct Connection {
    /// The client.
    pub kube: Kube,
    /// The namespaces that `cluster add` bound. More may have been bound since.
    pub namespaces: BTreeSet<String>,
    /// Whether the credential may restart workloads.
    pub restarts: bool,
    route: Route,
    credential_version: Option<String>,
}

impl Inventory {
    /// Starts following profiles and credentials.
    pub fn start(operator: &Operator) -> Arc<Self> {
        let scope = &operator.scope;
        let inventory = operator.watch(Namespaces::Only(scope.inventory.clone()));
        let profiles = Mirror::start(Watch { versions: multicluster::VERSIONS, ..inventory });
        let credentials = Mirror::keeping(
            operator.watch(Namespaces::one(&scope.namespace)),
            |secret: PartialObjectMeta<Secret>| Some(secret.metadata.resource_version),
        );
        let connections = Arc::<Mutex<HashMap<Key, Slot>>>::default();
        let closing = connections.clone();
        profiles.listen(move |change| {
            if let Change::Object { key, new: None, .. } = change {
                closing.lock().remove(key);
            }
        });
        Arc::new(Self { operator: operator.clone(), profiles, credentials, connections })
    }

    /// The profiles.
    pub fn profiles(&self) -> &Mirror<ClusterProfile> {
        &self.profiles
    }

    /// Calls `listener` with each profile for which [`Inventory::connect`] may have a new answer.
    pub fn listen(&self, listener: impl Fn(&Key) + Clone + Send + Sync + 'static) {
        let (profiles, tell) = (self.profiles.finder(), listener.clone());
        self.profiles.listen(move |change| match change {
            Change::Object { key, .. } => tell(key),
            Change::Gap(_) => profiles.keys(|_, _| true).iter().for_each(&tell),
        });
        let profiles = self.profiles.finder();
        self.credentials.listen(move |change| {
            let affected = profiles.keys(|_, profile| match change {
                Change::Object { key, .. } => {
                    Route::of(profile).is_ok_and(|route| route.credential == key.name)
                }
                Change::Gap(_) => true,
            });
            affected.iter().for_each(&listener);
        });
    }

    /// The connection to the cluster of the profile at `key`.
    pub async fn connect(&self, key: &Key) -> Result<Arc<Connection>, Blocked> {
        let gone =
            || Problem::new(Reason::InvalidProfile, format!("there is no ClusterProfile {key}"));
        let route = Route::of(&*self.profiles.get(key)?.ok_or_else(gone)?)?;
        let credential = Key::new(&self.operator.scope.namespace, &route.credential);
        let version = self.credentials.get(&credential)?;

        let slot = self.connections.lock().entry(key.clone()).or_default().clone();
        let mut slot = slot.lock().await;
        slot.take_if(|open| {
            open.route != route || Some(&open.credential_version) != version.as_deref()
        });
        if let Some(open) = &*slot {
            return Ok(open.clone());
        }
        let opened = self.open(route, &credential).await;
        let opened = opened.map_err(|problem| problem.about(format!("credential {credential}")))?;
        Ok(slot.insert(Arc::new(opened)).clone())
    }

    async fn open(&self, route: Route, credential: &Key) -> Result<Connection, Problem> {
        let secret = self.operator.hub.get::<Secret>(credential).await?.ok_or_else(|| {
            Problem::new(
                Reason::CredentialUnavailable,
                "there is no such Secret; run `lanyard cluster add`",
            )
        })?;
        Pin::read(secret.annotations())?.admit(&route.endpoint)?;
        let kube = Kube::new(route.config(credential::token(&secret)?)?)?;
        let bound = Namespaces::or_all(
            secret.annotations().get(NAMESPACES_ANNOTATION).iter().flat_map(|it| it.split(',')),
        );
        Ok(Connection {
            kube: kube.fenced(self.operator.fence.clone()),
            namespaces: bound.listed().cloned().collect(),
            restarts: secret.annotations().get(RESTARTS_ANNOTATION).is_some_and(|it| it == "true"),
            route,
            credential_version: secret.metadata.resource_version,
        })
    }
}

impl Connection {
    /// A failed call to another cluster, as a cause and its fix.
    pub fn explain(error: ApiError) -> Problem {
        let (reason, fix) = match error.fault {
            Fault::Unreachable(_) => (Reason::ClusterUnreachable, ""),
            Fault::Unauthenticated => {
                (Reason::CredentialRejected, "; run `lanyard cluster add` again")
            }
            Fault::Forbidden(_) => {
                (Reason::Forbidden, "; name the namespace in `lanyard cluster add --namespaces`")
            }
            _ => (Reason::ApiError, ""),
        };
        Problem::new(reason, format!("{error}{fix}"))
    }
}
