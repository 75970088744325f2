//! The clusters that the operator knows, and its connections to them.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::core::PartialObjectMeta;
use lanyard_api::multicluster::{self, ClusterProfile};
use lanyard_runtime::cache::Watch;
use lanyard_runtime::scope::Namespaces;
use lanyard_runtime::{Blocked, Cache, Change, Key, Kube, Operator, Problem, Reason};
use parking_lot::Mutex;

use crate::built_in::BuiltIn;
use crate::consumer::session::Session;
use crate::consumer::{Consumer, Plan};
use crate::credential::{REMOVING_ANNOTATION, allows_restarts, bound_namespaces};
use crate::enrolment::Entry;
use crate::route::BUILT_IN;
use crate::{Advice, Route};
use crate::{ClusterIdentity, Location};

/// A Secret in the operator's namespace, without its data, which is read when it is needed.
pub(crate) type Described = PartialObjectMeta<Secret>;

/// The ClusterProfiles of the inventory namespaces. Those anywhere else are never read.
pub struct Inventory {
    pub(crate) operator: Operator,
    consumer: Arc<Consumer>,
    built_in: Arc<BuiltIn>,
    profiles: Cache<ClusterProfile>,
    pub(crate) credentials: Cache<Described>,
    connections: Arc<Mutex<HashMap<Key, Arc<Connection>>>>,
}

/// A client for one cluster. A changed profile or credential Secret gives a new one.
pub struct Connection {
    /// The client.
    pub kube: Kube,
    /// The namespaces that `cluster add` bound. More may have been bound since.
    pub namespaces: BTreeSet<String>,
    /// Whether the credential may restart workloads.
    pub restarts: bool,
    session: Session,
    /// What it was made from.
    origin: (Way, Option<String>),
}

#[derive(Clone, PartialEq)]
enum Way {
    BuiltIn(Box<Route>),
    Plugin(Box<Plan>),
}

impl Way {
    /// The file's order comes first. A built-in name is never run as a program, because only the
    /// built-in provider is sure to demand a pin.
    fn of(consumer: &Consumer, profile: &ClusterProfile) -> Result<Self, Problem> {
        match consumer.file().choose(profile) {
            Some((provider, endpoint)) if BUILT_IN.contains(&provider.name.as_str()) => {
                Route::secure(&provider.name, endpoint).map(Box::new).map(Self::BuiltIn)
            }
            Some((provider, endpoint)) => {
                Ok(Self::Plugin(Box::new(Plan::new(provider, endpoint)?)))
            }
            None => Route::of(profile).map(Box::new).map(Self::BuiltIn),
        }
    }

    fn credential(&self) -> Option<&str> {
        match self {
            Self::BuiltIn(route) => Some(&route.credential),
            Self::Plugin(_) => None,
        }
    }
}

impl Inventory {
    /// Starts following profiles and credentials.
    pub fn start(operator: &Operator, consumer: Arc<Consumer>) -> Arc<Self> {
        let scope = &operator.scope;
        let inventory = operator.watch(Namespaces::Only(scope.inventory.clone()));
        let profiles = Cache::start(Watch { versions: multicluster::VERSIONS, ..inventory });
        let credentials = Cache::start(operator.watch(Namespaces::one(&scope.namespace)));
        let connections = Arc::<Mutex<HashMap<_, _>>>::default();
        let closing = connections.clone();
        profiles.listen(move |change| {
            if let Change::Object { key, new: None, .. } = change {
                closing.lock().remove(*key);
            }
        });
        let built_in = Arc::new(BuiltIn::new(operator));
        Arc::new(Self {
            operator: operator.clone(),
            consumer,
            built_in,
            profiles,
            credentials,
            connections,
        })
    }

    /// The profiles.
    pub fn profiles(&self) -> &Cache<ClusterProfile> {
        &self.profiles
    }

    /// What tells the cluster of `profile` from others.
    pub fn identity(&self, profile: &ClusterProfile) -> ClusterIdentity {
        let credential = Route::of(profile).ok().and_then(|route| {
            self.credentials
                .get(&Key::new(&self.operator.scope.namespace, route.credential))
                .ok()?
        });
        let location = Location::of(profile, credential.as_ref().map(|it| &it.metadata));
        location.map(|location| location.identity()).unwrap_or_default()
    }

    /// Calls `listener` with each profile for which [`Inventory::connect`] may have a new answer.
    pub fn listen(&self, listener: impl Fn(&Key) + Clone + Send + Sync + 'static) {
        let (profiles, tell) = (self.profiles.finder(), listener.clone());
        self.profiles.listen(move |change| match change {
            Change::Object { key, .. } | Change::Unreadable { key, .. } => tell(key),
            Change::Availability(_) => profiles.keys(|_, _| true).iter().for_each(&tell),
        });
        let (profiles, consumer) = (self.profiles.finder(), self.consumer.clone());
        self.credentials.listen(move |change| {
            let affected = profiles.keys(|_, profile| match change {
                Change::Object { key, .. } | Change::Unreadable { key, .. } => {
                    Way::of(&consumer, profile).is_ok_and(|way| way.credential() == Some(&key.name))
                }
                Change::Availability(_) => true,
            });
            affected.iter().for_each(&listener);
        });
    }

    /// The connection to the cluster of the profile at `key`, once it has a credential.
    pub async fn connect(&self, key: &Key) -> Result<Arc<Connection>, Blocked> {
        let connection = self.connection(key).inspect_err(|blocked| {
            if *blocked != Blocked::Waiting {
                self.connections.lock().remove(key);
            }
        })?;
        connection.session.ready().await.map_err(|problem| self.advice(key).complete(problem))?;
        Ok(connection)
    }

    /// The fixes for the cluster of the profile at `key`.
    pub fn advice(&self, key: &Key) -> Advice {
        let profile = self.profiles.get(key).ok().flatten();
        let way = profile.as_ref().and_then(|profile| Way::of(&self.consumer, profile).ok());
        let secret = way.as_ref().and_then(Way::credential).and_then(|name| {
            self.credentials.get(&Key::new(&self.operator.scope.namespace, name)).ok()?
        });
        Advice::new(self.entry(key), profile.as_deref(), secret.as_ref().map(|it| &it.metadata))
    }

    /// This instance's entry for the profile at `key`.
    pub(crate) fn entry(&self, key: &Key) -> Entry {
        let scope = &self.operator.scope;
        Entry { instance: Key::new(&scope.namespace, &scope.name), profile: key.clone() }
    }

    fn connection(&self, key: &Key) -> Result<Arc<Connection>, Blocked> {
        let gone =
            || Problem::new(Reason::InvalidProfile, format!("there is no ClusterProfile {key}"));
        let profile = self.profiles.get(key)?.ok_or_else(gone)?;
        let way = Way::of(&self.consumer, &profile)?;
        let credential =
            way.credential().map(|name| Key::new(&self.operator.scope.namespace, name));
        let secret = credential.map(|key| self.credentials.get(&key)).transpose()?.flatten();
        // A cluster that a plugin opens has no Secret of ours, so its profile speaks for it.
        let settings = secret.as_ref().map_or(profile.annotations(), |secret| secret.annotations());
        if settings.contains_key(REMOVING_ANNOTATION) {
            let message = format!(
                "the cluster is being removed; if that was interrupted, run {} to go on, or {} to keep it",
                self.advice(key).command("remove", &[]),
                self.advice(key).remote_command("add", &[]),
            );
            return Err(Problem::new(Reason::CredentialUnavailable, message).into());
        }
        let restarts = allows_restarts(settings);
        let origin = (way, secret.as_ref().and_then(|secret| secret.resource_version()));

        let mut connections = self.connections.lock();
        if let Some(open) =
            connections.get(key).filter(|open| open.origin == origin && open.restarts == restarts)
        {
            return Ok(open.clone());
        }
        let session = match origin.0.clone() {
            Way::BuiltIn(route) => self.built_in.session(*route)?,
            Way::Plugin(plan) => self.consumer.client(*plan)?,
        };
        tracing::debug!(cluster = %key, "connecting");
        let kube = Kube::from(session.client()).fenced(self.operator.fence.clone());
        let connection = Arc::new(Connection {
            kube,
            namespaces: bound_namespaces(settings),
            restarts,
            session,
            origin,
        });
        connections.insert(key.clone(), connection.clone());
        Ok(connection)
    }
}
