//! The provider: admits tenants, issues their certificates, and gives slices a place to run.
//!
//! Every verdict follows from specs, from policy, and from objects that no consumer can write. A
//! status is never read back as evidence.

mod allot;
mod bindings;
mod control_plane;
mod issuer;
mod leftover;
mod room;
mod slices;
mod tenant;
mod unreadable;
mod verdict;

use std::sync::Arc;

use k8s_openapi::api::certificates::v1::CertificateSigningRequest;
use k8s_openapi::api::core::v1::{Namespace, ResourceQuota, Secret};
use k8s_openapi::api::rbac::v1::{ClusterRoleBinding, RoleBinding};
use kube::ResourceExt;
use lanyard_api::liqo::{Renew, ResourceSlice, Tenant};
use lanyard_runtime::cache::Watch;
use lanyard_runtime::scope::Namespaces;
use lanyard_runtime::{
    Action, Blocked, Cache, Change, Key, Kind, Operator, Problem, Queue, Reason, Task,
};

pub use self::leftover::leftover_access;
use self::tenant::Surroundings;
pub use self::tenant::verify;
use crate::Settings;
use crate::names::{self, MADE_FOR, PEER};
use crate::pass::{Expiries, Journal, Pass, wake};

/// One term of the provider.
pub struct Provider {
    operator: Operator,
    id: String,
    settings: Arc<Settings>,
    journal: Journal,
    namespaces: Cache<Namespace>,
    secrets: Cache<Secret>,
    tenants: Cache<Tenant>,
    slices: Cache<ResourceSlice>,
    renews: Cache<Renew>,
    requests: Cache<CertificateSigningRequest>,
    rooms: Cache<Namespace>,
    quotas: Cache<ResourceQuota>,
    bindings: Cache<RoleBinding>,
    cluster_bindings: Cache<ClusterRoleBinding>,
}

impl Provider {
    /// Runs until the task is dropped.
    pub fn start(operator: &Operator, id: &str, settings: Arc<Settings>, ends: &Expiries) -> Task {
        let watched = |labels| Watch { labels, ..operator.watch(operator.scope.watch.clone()) };
        let anywhere = |labels| Watch { labels, ..operator.watch(Namespaces::All) };
        let copies = "liqo.io/replicated=true";
        let provider = Self {
            namespaces: Cache::start(anywhere("liqo.io/tenant-namespace=true")),
            secrets: Cache::start(watched(PEER)),
            tenants: Cache::start(watched("")),
            slices: Cache::start(watched(copies)),
            renews: Cache::start(watched(copies)),
            requests: Cache::start(anywhere(MADE_FOR)),
            rooms: Cache::start(anywhere(MADE_FOR)),
            quotas: Cache::keeping(anywhere(MADE_FOR), room::without_ordinary_use),
            bindings: Cache::keeping(anywhere(""), bindings::of_people),
            cluster_bindings: Cache::keeping(anywhere(""), bindings::of_people_anywhere),
            journal: Journal::new(operator, "provider", ends),
            operator: operator.clone(),
            id: id.to_owned(),
            settings,
        };
        let queue = Queue::default();
        provider.wire(&queue);
        queue.serve(operator.metrics.reconciles("peering-provider"), Arc::new(provider), Self::pass)
    }

    fn wire(&self, queue: &Queue<Key>) {
        fn made_for(object: &impl Kind) -> Option<String> {
            names::label(object, MADE_FOR).map(str::to_owned)
        }
        wake(&self.namespaces, queue, |it| Some(it.name_any()));
        wake(&self.secrets, queue, Secret::namespace);
        wake(&self.tenants, queue, Tenant::namespace);
        wake(&self.slices, queue, ResourceSlice::namespace);
        wake(&self.renews, queue, Renew::namespace);
        wake(&self.rooms, queue, made_for);
        wake(&self.bindings, queue, |it| made_for(it).or(it.namespace()));
        wake(&self.requests, queue, made_for);
        let queue = queue.clone();
        self.quotas.listen(move |change| {
            let Change::Object { old, new, .. } = change else { return };
            if !old.zip(*new).is_some_and(|(old, new)| room::is_same(old, new)) {
                queue.extend(old.or(*new).and_then(made_for).map(Key::cluster_scoped));
            }
        });
    }

    async fn pass(self: Arc<Self>, key: Key) -> Action {
        if !self.operator.scope.watch.contains(&key.name) {
            return Action::AwaitChange;
        }
        let pass = self.journal.open(key);
        let outcome = self.tend(&pass).await;
        self.journal.close(pass, outcome).await
    }

    async fn tend(&self, pass: &Pass) -> Result<(), Blocked> {
        let namespace = self.namespaces.get(&Key::cluster_scoped(&pass.namespace))?;
        let peer = namespace.as_deref().and_then(names::peer_of);
        let nonce = self.nonce(pass, peer).await?;
        let tenants = pass.list(&self.tenants)?;
        // The oldest Tenant sets the terms. While those are unknown, nothing is granted or closed.
        let oldest = tenants.first().and_then(|tenant| tenant.creation_timestamp());
        let unreadable = pass.unreadable(&self.tenants)?;
        if unreadable.iter().any(|it| oldest.is_none() || it.metadata.creation_timestamp <= oldest)
        {
            return Ok(());
        }
        for extra in tenants.iter().skip(1) {
            let message = "its namespace has an older Tenant; keep one";
            pass.blame(&**extra, Problem::new(Reason::InvalidTenant, message));
        }
        let mut admitted = None;
        if let Some(tenant) = tenants.first() {
            let around = Surroundings {
                own_id: &self.id,
                peer,
                nonce: nonce.as_deref(),
                twin: self.older_twin(namespace.as_deref())?,
                bound: self.bound_elsewhere(pass)?,
            };
            match tenant::admit(tenant, &around, &self.settings.ceiling) {
                Ok(tenant) => admitted = Some(tenant),
                Err(problem) => pass.blame(&**tenant, problem),
            }
        }
        let own = match tenants.first() {
            Some(tenant) => pass.note(&**tenant, self.keep(pass, tenant, admitted.as_ref()).await),
            None => None,
        };
        self.serve_slices(pass, admitted.as_ref()).await?;
        match own {
            Some(params) => self.answer_renews(pass, params).await,
            None => Ok(()),
        }
    }

    /// An older tenant namespace for the same peer.
    fn older_twin(&self, namespace: Option<&Namespace>) -> Result<Option<String>, Blocked> {
        let Some(namespace) = namespace else { return Ok(None) };
        let age = |it: &Namespace| (it.creation_timestamp(), it.name_any());
        let others = self.namespaces.list("")?.into_iter().map(|(_, other)| other);
        let mut twins = others.filter(|it| names::peer_of(&**it) == names::peer_of(namespace));
        Ok(twins.find(|twin| age(twin) < age(namespace)).map(|twin| twin.name_any()))
    }
}
