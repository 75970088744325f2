//! A tenant's own identity: its nonce, certificate and binding, and the Renews that fetch it.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use lanyard_access::credential::value;
use lanyard_api::liqo::{AuthParams, RenewStatus, Tenant, TenantCondition, TenantStatus};
use lanyard_runtime::{Action, Problem, Reason, Retry};
use serde_json::json;

use super::bindings::{self, BindingChange};
use super::issuer::CertificateOrder;
use super::leftover::leftover_access;
use super::state::Provider;
use super::tenant::AdmittedTenant;
use crate::crypto;
use crate::names::{self, PEER};
use crate::reconcile::Reconciliation;
use crate::step_error::{StepError, hub_problem};
use crate::writes::written;

/// How long the authorizer may go on honouring a binding that is gone.
const RBAC_LAG: Duration = Duration::from_secs(1);

impl Provider {
    /// The nonce of the namespace, which is filled in if it is empty.
    pub(super) async fn nonce(
        &self,
        run: &Reconciliation,
        peer: Option<&str>,
    ) -> Result<Option<Vec<u8>>, StepError> {
        let is_nonce = |secret: &Arc<Secret>| {
            names::is_marked(&**secret, names::NONCE_LABEL) && names::label(&**secret, PEER) == peer
        };
        let Some(secret) = run.list(&self.secrets)?.into_iter().find(is_nonce) else {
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
        Ok(run.record_outcome(&*secret, filled).map(|_| nonce.into_bytes()))
    }

    /// Gives a Tenant its label, binding, certificate and status, and returns its identity.
    pub(super) async fn reconcile_tenant(
        &self,
        run: &Reconciliation,
        tenant: &Tenant,
        admitted: Option<&AdmittedTenant>,
    ) -> Result<Option<AuthParams>, StepError> {
        let (hub, stored) = (&self.operator.hub, tenant.status.clone().unwrap_or_default());
        let binding = admitted.and_then(|admitted| bindings::for_tenant(run, tenant, admitted));
        let binding_key = run.key(names::CONTROL_PLANE_BINDING);
        let binding_change =
            run.record_outcome(tenant, self.bind(run, &binding_key, binding).await);
        let mut status = TenantStatus { auth_params: None, ..stored.clone() };
        let mut tenant = tenant.clone();
        if let Some(admitted) = admitted {
            if let Err(problem) = &admitted.ceiling {
                run.record_problem(&tenant, problem.clone());
            }
            if admitted.condition == TenantCondition::Drained {
                return self
                    .check_drained(run, &tenant, admitted, binding_change)
                    .await
                    .and(Ok(None));
            }
            if names::label(&tenant, PEER).is_none() {
                let label = json!({"metadata": {"labels": {PEER: admitted.id}}});
                tenant = written(&self.tenants, hub.merge(&tenant, label).await)?;
            }
            status.tenant_namespace = Some(run.namespace.clone());
            if let Some(csr) = tenant.spec.csr.as_ref().filter(|_| admitted.key.is_some()) {
                let order = CertificateOrder { tenant: admitted, slice: None, csr: &csr.0 };
                status.auth_params = self.issue(run, &tenant, &order).await?;
                // The status is written once, when the certificate is there.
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

    /// Reports any access that a drained tenant still has. A binding that somebody else made is not
    /// ours to delete.
    async fn check_drained(
        &self,
        run: &Reconciliation,
        tenant: &Tenant,
        admitted: &AdmittedTenant,
        binding_change: Option<BindingChange>,
    ) -> Result<(), StepError> {
        if binding_change == Some(BindingChange::Written) {
            run.requeue(Action::RequeueAfter(RBAC_LAG));
            return Ok(());
        }
        let left = leftover_access(&self.operator.hub, &run.namespace, &admitted.id).await;
        let left = left.map_err(hub_problem)?;
        if !left.is_empty() {
            let cause = format!("it is drained, yet {}", left.join("; "));
            let problem = Problem::new(Reason::AccessRemains, cause).fix("remove those bindings");
            run.record_problem(tenant, problem.retry(Retry::After(self.settings.health_interval)));
        }
        Ok(())
    }

    /// Copies the current certificate into each Renew's status. A Renew's own request is never
    /// signed.
    pub(super) async fn answer_renews(
        &self,
        run: &Reconciliation,
        own: Option<AuthParams>,
    ) -> Result<(), StepError> {
        for renew in run.list(&self.renews)? {
            let auth_params = match &renew.spec.resource_slice_ref {
                None => own.clone(),
                Some(slice) => {
                    // The last answer stands while the slice cannot be read.
                    let Ok(slice) = self.slices.get(&run.key(&slice.name)) else { continue };
                    slice.and_then(|slice| slice.status.as_ref()?.auth_params.clone())
                }
            };
            let status = RenewStatus { auth_params };
            if status != renew.status.clone().unwrap_or_default() {
                let write = self.operator.hub.replace_status(&*renew, &status).await;
                run.record_outcome(&*renew, written(&self.renews, write));
            }
        }
        Ok(())
    }
}
