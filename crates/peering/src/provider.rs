//! The provider: admits tenants, issues their certificates, and gives slices a place to run.
//!
//! Every decision follows from specs, from policy, and from objects that no consumer can write. A
//! status is never read back as evidence.

mod allocation;
mod bindings;
mod control_plane;
mod issuer;
mod leftover;
mod slice_namespace;
mod slice_status;
mod slices;
mod state;
mod tenant;
mod unreadable;

use std::sync::Arc;

use k8s_openapi::api::core::v1::{Namespace, Secret};
use kube::ResourceExt;
use lanyard_api::liqo::{Renew, ResourceSlice, Tenant};
use lanyard_runtime::cache::Watch;
use lanyard_runtime::scope::Namespaces;
use lanyard_runtime::{
    Action, Cache, CacheUnavailable, Change, Key, Kind, Operator, Problem, Queue, Reason, Task,
};

pub use self::leftover::leftover_access;
pub use self::state::Provider;
use self::tenant::AdmissionContext;
pub use self::tenant::verify;
use crate::names::{self, MADE_FOR, PEER};
use crate::reconcile::{Expiries, NamespaceReporter, Reconciliation, requeue_on_change};
use crate::settings::Settings;
use crate::step_error::StepError;

impl Provider {
    /// Runs until the task is dropped.
    pub fn start(
        operator: &Operator,
        id: &str,
        settings: Arc<Settings>,
        expiries: &Expiries,
    ) -> Task {
        let watched = |labels| {
            Watch { labels, ..operator.watch(operator.scope.watch.clone()) }
                .seeing_deleted_namespaces()
        };
        let anywhere = |labels| Watch { labels, gate: None, ..operator.watch(Namespaces::All) };
        let copies = "liqo.io/replicated=true";
        let provider = Self {
            namespaces: Cache::start(anywhere("liqo.io/tenant-namespace=true")),
            secrets: Cache::start(watched(PEER)),
            tenants: Cache::start(watched("")),
            slices: Cache::start(watched(copies)),
            renews: Cache::start(watched(copies)),
            requests: Cache::start(anywhere(MADE_FOR)),
            slice_namespaces: Cache::start(anywhere(MADE_FOR)),
            quotas: Cache::keeping(anywhere(MADE_FOR), slice_namespace::without_ordinary_use),
            bindings: Cache::keeping(anywhere(""), bindings::keep_people),
            cluster_bindings: Cache::keeping(anywhere(""), bindings::keep_people_of_cluster),
            reporter: NamespaceReporter::new(operator, "provider", expiries),
            operator: operator.clone(),
            id: id.to_owned(),
            settings,
        };
        let queue = Queue::default();
        provider.requeue_on_changes(&queue);
        queue.serve(
            operator.metrics.reconciles("peering-provider"),
            Arc::new(provider),
            Self::reconcile_and_report,
        )
    }

    fn requeue_on_changes(&self, queue: &Queue<Key>) {
        fn made_for(object: &impl Kind) -> Option<String> {
            names::label(object, MADE_FOR).map(str::to_owned)
        }
        requeue_on_change(&self.namespaces, queue, |namespace| Some(namespace.name_any()));
        requeue_on_change(&self.secrets, queue, Secret::namespace);
        requeue_on_change(&self.tenants, queue, Tenant::namespace);
        requeue_on_change(&self.slices, queue, ResourceSlice::namespace);
        requeue_on_change(&self.renews, queue, Renew::namespace);
        requeue_on_change(&self.slice_namespaces, queue, made_for);
        requeue_on_change(&self.bindings, queue, |binding| {
            made_for(binding).or(binding.namespace())
        });
        requeue_on_change(&self.requests, queue, made_for);
        // A tenant namespace that starts to match the selector may have no object yet.
        let selected = queue.clone();
        self.tenants.listen(move |change| {
            if let Change::Availability(Some(namespace)) = *change {
                selected.push(Key::cluster_scoped(namespace));
            }
        });
        let queue = queue.clone();
        self.quotas.listen(move |change| {
            let Change::Object { old, new, .. } = change else { return };
            if !old.zip(*new).is_some_and(|(old, new)| slice_namespace::is_same(old, new)) {
                queue.extend(old.or(*new).and_then(made_for).map(Key::cluster_scoped));
            }
        });
    }

    async fn reconcile_and_report(self: Arc<Self>, key: Key) -> Action {
        let run = self.reporter.begin(key);
        let outcome = match self.tenants.availability(&run.namespace) {
            Err(CacheUnavailable::NotWatched(_)) => Ok(()),
            _ => self.reconcile(&run).await,
        };
        self.reporter.finish(run, outcome).await
    }

    async fn reconcile(&self, run: &Reconciliation) -> Result<(), StepError> {
        let namespace = self.namespaces.get(&Key::cluster_scoped(&run.namespace))?;
        if namespace.is_some() && !self.operator.serves(&run.namespace) {
            // The selector has yet to see this namespace.
            return Err(StepError::Transient);
        }
        let peer = namespace.as_deref().and_then(names::peer_of);
        let nonce = self.nonce(run, peer).await?;
        let tenants = run.list(&self.tenants)?;
        // The oldest Tenant sets the terms. While those are unknown, nothing is granted or closed.
        let oldest = tenants.first().and_then(|tenant| tenant.creation_timestamp());
        let unreadable = run.unreadable(&self.tenants)?;
        if unreadable
            .iter()
            .any(|object| oldest.is_none() || object.metadata.creation_timestamp <= oldest)
        {
            return Ok(());
        }
        for extra in tenants.iter().skip(1) {
            let problem = Problem::new(Reason::InvalidTenant, "its namespace has an older Tenant");
            run.record_problem(&**extra, problem.fix("keep one"));
        }
        let mut admitted = None;
        if let Some(tenant) = tenants.first() {
            let context = AdmissionContext {
                own_id: &self.id,
                peer,
                nonce: nonce.as_deref(),
                older_namespace: self.older_namespace_for_peer(namespace.as_deref())?,
                bound: self.bound_elsewhere(run)?,
            };
            match tenant::admit(tenant, &context, &self.settings.ceiling) {
                Ok(tenant) => admitted = Some(tenant),
                Err(problem) => run.record_problem(&**tenant, problem),
            }
        }
        let own = match tenants.first() {
            Some(tenant) => run.record_outcome(
                &**tenant,
                self.reconcile_tenant(run, tenant, admitted.as_ref()).await,
            ),
            None => None,
        };
        self.serve_slices(run, admitted.as_ref()).await?;
        match own {
            Some(params) => self.answer_renews(run, params).await,
            None => Ok(()),
        }
    }

    /// An older tenant namespace for the same peer.
    fn older_namespace_for_peer(
        &self,
        namespace: Option<&Namespace>,
    ) -> Result<Option<String>, StepError> {
        let Some(namespace) = namespace else { return Ok(None) };
        let age = |namespace: &Namespace| (namespace.creation_timestamp(), namespace.name_any());
        let others = self.namespaces.list("")?.into_iter().map(|(_, other)| other);
        let mut same_peer =
            others.filter(|other| names::peer_of(&**other) == names::peer_of(namespace));
        Ok(same_peer
            .find(|older_namespace| age(older_namespace) < age(namespace))
            .map(|older_namespace| older_namespace.name_any()))
    }
}
