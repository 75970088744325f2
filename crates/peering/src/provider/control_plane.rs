//! A tenant's own identity: its nonce, certificate and binding, and the Renews that fetch it.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use lanyard_access::credential::value;
use lanyard_api::liqo::{AuthParams, RenewStatus, Tenant, TenantCondition, TenantStatus};
use lanyard_runtime::{Action, Blocked, Problem, Reason};
use serde_json::json;

use super::issuer::Order;
use super::tenant::Admitted;
use super::{Provider, bindings, leftover_access};
use crate::crypto;
use crate::names::{self, PEER};
use crate::pass::Pass;
use crate::writes::written;

/// How long the authorizer may go on honouring a binding that is gone.
const RBAC_LAG: Duration = Duration::from_secs(1);

impl Provider {
    /// The nonce of the namespace, which is filled in if it is empty.
    pub(super) async fn nonce(
        &self,
        pass: &Pass,
        peer: Option<&str>,
    ) -> Result<Option<Vec<u8>>, Blocked> {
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

    /// Gives a Tenant its label, binding, certificate and status, and returns its identity.
    pub(super) async fn keep(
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
            pass.again(Action::RequeueAfter(RBAC_LAG));
            return Ok(());
        }
        let left = leftover_access(&self.operator.hub, &pass.namespace, &admitted.id).await;
        let left = left.map_err(Problem::from)?;
        if !left.is_empty() {
            let message = format!("it is drained, yet {}; remove those bindings", left.join("; "));
            pass.blame(tenant, Problem::new(Reason::AccessRemains, message));
            pass.again(Action::RequeueAfter(self.settings.health_interval));
        }
        Ok(())
    }

    /// A Renew is shown what has been issued. Its own request is never signed.
    pub(super) async fn answer_renews(
        &self,
        pass: &Pass,
        own: Option<AuthParams>,
    ) -> Result<(), Blocked> {
        for renew in pass.list(&self.renews)? {
            let auth_params = match &renew.spec.resource_slice_ref {
                None => own.clone(),
                Some(slice) => {
                    // The last answer stands while the slice cannot be read.
                    let Ok(slice) = self.slices.get(&pass.key(&slice.name)) else { continue };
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
