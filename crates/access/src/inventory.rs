//! The clusters that the operator knows, and its connections to them.

pub(crate) mod index;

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

use self::index::Index;
use crate::advice::Advice;
use crate::built_in::BuiltIn;
use crate::consumer::{Consumer, Plan};
use crate::credential::{
    ACCOUNT_ANNOTATION, REMOVING_ANNOTATION, allows_adoption, allows_restarts, bound_namespaces,
    has_all_namespaces, unavailable,
};
use crate::enrolment::ACCESS_NAMESPACE;
use crate::entry::Entry;
use crate::identity::ClusterIdentity;
use crate::location::Location;
use crate::route::{BUILT_IN, Route};
use crate::session::ClusterSession;

/// A Secret in the operator's namespace, without its data, which is read when it is needed.
pub(crate) type SecretMetadata = PartialObjectMeta<Secret>;

/// The ClusterProfiles of the inventory namespaces. Those anywhere else are never read.
pub struct Inventory {
    pub(crate) operator: Operator,
    consumer: Arc<Consumer>,
    built_in: Arc<BuiltIn>,
    profiles: Cache<ClusterProfile>,
    pub(crate) credentials: Cache<SecretMetadata>,
    /// The profiles, by the credential Secret that each names.
    by_credential: Index,
    connections: Arc<Mutex<HashMap<Key, Arc<Connection>>>>,
}

/// A client for one cluster. A changed profile or credential Secret gives a new one.
pub struct Connection {
    /// Its credential is kept fresh, and it stops writing when the lease lapses.
    pub kube: Kube,
    /// The namespaces that `cluster add` bound. More may have been bound since.
    pub namespaces: BTreeSet<String>,
    /// Whether the credential is bound in all namespaces, and may list them.
    pub all_namespaces: bool,
    /// Whether the credential may restart workloads.
    pub restarts: bool,
    /// Whether a SyncedSecret's `target.adopt` may take over Secrets on the cluster.
    pub adoption: bool,
    /// The namespace of the credential's ServiceAccount, if `cluster add` made that.
    pub account_namespace: Option<String>,
    session: ClusterSession,
    /// The method and the version of the credential Secret that it was made from.
    origin: (AccessMethod, Option<String>),
}

/// How the operator gets a credential for a cluster.
#[derive(Clone, PartialEq)]
enum AccessMethod {
    BuiltIn(Box<Route>),
    Plugin(Box<Plan>),
}

impl AccessMethod {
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
        let (methods, namespace) = (consumer.clone(), scope.namespace.clone());
        let by_credential = Index::follow(&profiles, move |profile| {
            Some(Key::new(&namespace, AccessMethod::of(&methods, profile).ok()?.credential()?))
        });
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
            by_credential,
            connections,
        })
    }

    /// The cache of the profiles.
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
        let location = Location::of(profile, credential.as_ref().map(|secret| &secret.metadata));
        location.map(|location| location.identity()).unwrap_or_default()
    }

    /// Calls `listener` with each profile for which [`Inventory::connect`] may have a new answer.
    pub fn listen(&self, listener: impl Fn(&Key) + Clone + Send + Sync + 'static) {
        let (profiles, on_profile) = (self.profiles.finder(), listener.clone());
        self.profiles.listen(move |change| match change {
            Change::Object { key, .. } | Change::Unreadable { key, .. } => on_profile(key),
            Change::Availability(_) => profiles.keys(|_, _| true).iter().for_each(&on_profile),
        });
        let (profiles, by_credential) = (self.profiles.finder(), self.by_credential.clone());
        self.credentials.listen(move |change| {
            let affected = match change {
                Change::Object { key, .. } | Change::Unreadable { key, .. } => {
                    by_credential.naming(key)
                }
                Change::Availability(_) => profiles.keys(|_, _| true),
            };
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
        let method =
            profile.as_ref().and_then(|profile| AccessMethod::of(&self.consumer, profile).ok());
        let secret = method.as_ref().and_then(AccessMethod::credential).and_then(|name| {
            self.credentials.get(&Key::new(&self.operator.scope.namespace, name)).ok()?
        });
        Advice::new(
            self.entry(key),
            profile.as_deref(),
            secret.as_ref().map(|secret| &secret.metadata),
        )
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
        let method = AccessMethod::of(&self.consumer, &profile)?;
        let credential =
            method.credential().map(|name| Key::new(&self.operator.scope.namespace, name));
        let secret = credential.map(|key| self.credentials.get(&key)).transpose()?.flatten();
        // A cluster that a plugin opens has no Secret of ours, so its settings are on its profile.
        let settings = secret.as_ref().map_or(profile.annotations(), |secret| secret.annotations());
        if settings.contains_key(REMOVING_ANNOTATION) {
            let fix = format!(
                "if that was interrupted, run {} to go on, or {} to keep it",
                self.advice(key).command("remove", &[]),
                self.advice(key).remote_command("add", &[]),
            );
            return Err(unavailable("the cluster is being removed").fix(fix).into());
        }
        let (all_namespaces, restarts, adoption) =
            (has_all_namespaces(settings), allows_restarts(settings), allows_adoption(settings));
        let account_namespace =
            settings.contains_key(ACCOUNT_ANNOTATION).then(|| ACCESS_NAMESPACE.to_owned());
        let origin = (method, secret.as_ref().and_then(|secret| secret.resource_version()));

        let mut connections = self.connections.lock();
        if let Some(open) = connections.get(key)
            && open.origin == origin
            && (open.all_namespaces, open.restarts, open.adoption)
                == (all_namespaces, restarts, adoption)
            && open.account_namespace == account_namespace
        {
            return Ok(open.clone());
        }
        let session = match origin.0.clone() {
            AccessMethod::BuiltIn(route) => self.built_in.session(*route)?,
            AccessMethod::Plugin(plan) => self.consumer.session(*plan)?,
        };
        tracing::debug!(cluster = %key, "connecting");
        let kube = session.kube().fenced(self.operator.fence.clone());
        let connection = Arc::new(Connection {
            kube,
            namespaces: bound_namespaces(settings),
            all_namespaces,
            restarts,
            adoption,
            account_namespace,
            session,
            origin,
        });
        connections.insert(key.clone(), connection.clone());
        Ok(connection)
    }
}
