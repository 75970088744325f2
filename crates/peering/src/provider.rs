//! The provider: admits tenants, issues their certificates, and gives slices a place to run.
//!
//! Every verdict follows from specs, from policy, and from objects that no consumer can write. A
//! status is never read back as evidence.

mod allot;
mod bindings;
mod issuer;
mod room;
mod slices;
mod tenant;
mod verdict;

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::ByteString;
use k8s_openapi::api::certificates::v1::CertificateSigningRequest;
use k8s_openapi::api::core::v1::{Namespace, ResourceQuota, Secret};
use k8s_openapi::api::rbac::v1::{ClusterRoleBinding, RoleBinding};
use kube::ResourceExt;
use lanyard_access::credential::value;
use lanyard_api::liqo::{
    AuthParams, Renew, RenewStatus, ResourceSlice, Tenant, TenantCondition, TenantStatus,
};
use lanyard_runtime::mirror::Watch;
use lanyard_runtime::scope::Namespaces;
use lanyard_runtime::{
    Blocked, Change, Key, Kind, Mirror, Next, Operator, Problem, Queue, Reason, Task,
};
use serde_json::json;

pub use self::bindings::leftover_access;
use self::issuer::Order;
pub use self::tenant::verify;
use self::tenant::{Admitted, Surroundings};
use crate::names::{self, MADE_FOR, PEER};
use crate::pass::{Expiries, Journal, Pass, wake, written};
use crate::{Settings, crypto};

/// How long the authorizer may go on honouring a binding that is gone.
const RBAC_LAG: Duration = Duration::from_secs(1);

/// One term of the provider.
pub struct Provider {
    operator: Operator,
    id: String,
    settings: Arc<Settings>,
    journal: Journal,
    namespaces: Mirror<Namespace>,
    secrets: Mirror<Secret>,
    tenants: Mirror<Tenant>,
    slices: Mirror<ResourceSlice>,
    renews: Mirror<Renew>,
    requests: Mirror<CertificateSigningRequest>,
    rooms: Mirror<Namespace>,
    quotas: Mirror<ResourceQuota>,
    bindings: Mirror<RoleBinding>,
    cluster_bindings: Mirror<ClusterRoleBinding>,
}

impl Provider {
    /// Runs until the task is dropped.
    pub fn start(operator: &Operator, id: &str, settings: Arc<Settings>, ends: &Expiries) -> Task {
        let watched = |labels| Watch { labels, ..operator.watch(operator.scope.watch.clone()) };
        let anywhere = |labels| Watch { labels, ..operator.watch(Namespaces::All) };
        let copies = "liqo.io/replicated=true";
        let provider = Self {
            namespaces: Mirror::start(anywhere("liqo.io/tenant-namespace=true")),
            secrets: Mirror::start(watched(PEER)),
            tenants: Mirror::start(watched("")),
            slices: Mirror::start(watched(copies)),
            renews: Mirror::start(watched(copies)),
            requests: Mirror::start(anywhere(MADE_FOR)),
            rooms: Mirror::start(anywhere(MADE_FOR)),
            quotas: Mirror::keeping(anywhere(MADE_FOR), room::without_ordinary_use),
            bindings: Mirror::keeping(anywhere(""), bindings::of_people),
            cluster_bindings: Mirror::keeping(anywhere(""), bindings::of_people_anywhere),
            journal: Journal::new(operator, "provider", ends),
            operator: operator.clone(),
            id: id.to_owned(),
            settings,
        };
        let queue = Queue::default();
        provider.wire(&queue);
        queue.serve(operator.metrics.passes("peering-provider"), Arc::new(provider), Self::pass)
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

    async fn pass(self: Arc<Self>, key: Key) -> Next {
        if !self.operator.scope.watch.contains(&key.name) {
            return Next::Rest;
        }
        let pass = Pass::over(key);
        let outcome = self.tend(&pass).await;
        self.journal.close(pass, outcome).await
    }

    async fn tend(&self, pass: &Pass) -> Result<(), Blocked> {
        let namespace = self.namespaces.get(&Key::cluster_scoped(&pass.namespace))?;
        let peer = namespace.as_deref().and_then(names::peer_of);
        let nonce = self.nonce(pass, peer).await?;
        let tenants = pass.list(&self.tenants)?;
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

    /// The nonce of the namespace, which is filled in if it is empty.
    async fn nonce(&self, pass: &Pass, peer: Option<&str>) -> Result<Option<Vec<u8>>, Blocked> {
        let is_nonce = |it: &Arc<Secret>| {
            names::is_marked(&**it, names::NONCE_LABEL) && names::label(&**it, PEER) == peer
        };
        let Some(secret) = pass.list(&self.secrets)?.into_iter().find(is_nonce) else {
            return Ok(None);
        };
        if let Some(nonce) = value(&secret, "nonce").filter(|nonce| !nonce.is_empty()) {
            return Ok(Some(nonce.to_vec()));
        }
        let nonce = crypto::new_nonce().map_err(|why| Problem::new(Reason::NonceNotFound, why))?;
        let mut filled = (*secret).clone();
        filled
            .data
            .get_or_insert_default()
            .insert("nonce".into(), ByteString(nonce.clone().into()));
        let filled = written(&self.secrets, self.operator.hub.replace(&filled).await);
        Ok(pass.note(&*secret, filled).map(|_| nonce.into_bytes()))
    }

    /// An older tenant namespace for the same peer.
    fn older_twin(&self, namespace: Option<&Namespace>) -> Result<Option<String>, Blocked> {
        let Some(namespace) = namespace else { return Ok(None) };
        let age = |it: &Namespace| (it.creation_timestamp(), it.name_any());
        let others = self.namespaces.list("")?.into_iter().map(|(_, other)| other);
        let mut twins = others.filter(|it| names::peer_of(&**it) == names::peer_of(namespace));
        Ok(twins.find(|twin| age(twin) < age(namespace)).map(|twin| twin.name_any()))
    }

    /// Gives a Tenant its label, binding, certificate and status, and returns its identity.
    async fn keep(
        &self,
        pass: &Pass,
        tenant: &Tenant,
        admitted: Option<&Admitted>,
    ) -> Result<Option<AuthParams>, Blocked> {
        let (hub, stored) = (&self.operator.hub, tenant.status.clone().unwrap_or_default());
        let binding = admitted.and_then(|it| bindings::for_tenant(pass, tenant, it));
        let binding_key = pass.key(names::CONTROL_PLANE_BINDING);
        let rebound = pass.note(tenant, self.bind(pass, &binding_key, binding).await);
        let mut status = TenantStatus { auth_params: None, ..stored.clone() };
        let mut tenant = tenant.clone();
        if let Some(admitted) = admitted {
            if let Err(problem) = &admitted.ceiling {
                pass.blame(&tenant, problem.clone());
            }
            if admitted.condition == TenantCondition::Drained {
                return self.see_drained(pass, &tenant, admitted, rebound).await.and(Ok(None));
            }
            if names::label(&tenant, PEER).is_none() {
                let label = json!({"metadata": {"labels": {PEER: admitted.id}}});
                tenant = written(&self.tenants, hub.merge(&tenant, label).await)?;
            }
            status.tenant_namespace = Some(pass.namespace.clone());
            if let Some(csr) = tenant.spec.csr.as_ref().filter(|_| admitted.key.is_some()) {
                let order = Order { tenant: admitted, slice: None, csr: &csr.0 };
                status.auth_params = self.issue(pass, &tenant, &order).await?;
                // One write, when the certificate is there.
                if status.auth_params.is_none() && stored.auth_params.is_none() {
                    return Ok(None);
                }
            }
        }
        if status != stored {
            written(&self.tenants, hub.replace_status(&tenant, &status).await)?;
        }
        Ok(status.auth_params)
    }

    /// A binding that somebody else made is not ours to delete, but it must not go unnoticed.
    async fn see_drained(
        &self,
        pass: &Pass,
        tenant: &Tenant,
        admitted: &Admitted,
        unbound: Option<bool>,
    ) -> Result<(), Blocked> {
        if unbound == Some(true) {
            pass.again(Next::After(RBAC_LAG));
            return Ok(());
        }
        let left = leftover_access(&self.operator.hub, &pass.namespace, &admitted.id).await;
        let left = left.map_err(Problem::from)?;
        if !left.is_empty() {
            let message = format!(
                "it is drained, yet {} can still create slices here, which are denied; remove the \
                 bindings that allow it",
                left.join(", ")
            );
            pass.blame(tenant, Problem::new(Reason::AccessRemains, message));
            pass.again(Next::After(self.settings.health_interval));
        }
        Ok(())
    }

    /// A Renew is shown what has been issued. Its own request is never signed.
    async fn answer_renews(&self, pass: &Pass, own: Option<AuthParams>) -> Result<(), Blocked> {
        for renew in pass.list(&self.renews)? {
            let auth_params = match &renew.spec.resource_slice_ref {
                None => own.clone(),
                Some(slice) => {
                    let slice = self.slices.get(&pass.key(&slice.name)).ok().flatten();
                    slice.and_then(|slice| slice.status.as_ref()?.auth_params.clone())
                }
            };
            let status = RenewStatus { auth_params };
            if status != renew.status.clone().unwrap_or_default() {
                let write = self.operator.hub.replace_status(&*renew, &status).await;
                pass.note(&*renew, written(&self.renews, write));
            }
        }
        Ok(())
    }
}
