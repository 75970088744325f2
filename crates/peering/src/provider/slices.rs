//! Deciding on all of one tenant's slices, and carrying that out.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use jiff::Timestamp;
use kube::ResourceExt;
use lanyard_api::liqo::{ResourceSlice, ResourceSliceStatus, TenantCondition};
use lanyard_runtime::cache::Unreadable;
use lanyard_runtime::digest::Digest;
use lanyard_runtime::{Action, Problem, Reason};
use serde_json::json;

use super::allocation::{Allocation, FrozenGrant, QuotaRequest, allocate};
use super::issuer::CertificateOrder;
use super::slice_namespace::SliceNamespace;
use super::slice_status::{self, Resources};
use super::state::Provider;
use super::tenant::{AdmittedTenant, BoundSubjects};
use super::unreadable::metadata_only;
use crate::amounts::Amounts;
use crate::crypto::PublicKey;
use crate::names::{self, CORDON, CORDON_TENANT};
use crate::reconcile::{Reconciliation, run_concurrently};
use crate::step_error::StepError;
use crate::writes::{deleted, written};

/// How long a new slice's status waits for both of its conditions, so that it is written once.
const PARTIAL_STATUS_DELAY: Duration = Duration::from_secs(5);

/// What becomes of a slice, before resources are shared out.
enum SliceDecision<'a> {
    /// It belongs to no admitted tenant, and gets no status unless it has one already.
    Ignored(Problem),
    Denied(Problem),
    /// Its tenant is drained.
    Removed,
    /// It cannot be decoded, and keeps what it had.
    Unreadable(&'a AdmittedTenant, &'a Unreadable),
    Served(&'a AdmittedTenant, &'a [u8]),
}

impl Provider {
    pub(super) async fn serve_slices(
        &self,
        run: &Reconciliation,
        tenant: Option<&AdmittedTenant>,
    ) -> Result<(), StepError> {
        if let Some(tenant) = tenant {
            self.adopt_slice_namespaces(run, &tenant.id).await?;
        }
        let (mut slices, slice_namespaces) =
            (run.list(&self.slices)?, self.slice_namespaces_of(run)?);
        let unreadable = run.unreadable(&self.slices)?;
        slices.extend(unreadable.iter().map(|object| Arc::new(metadata_only(object))));
        slices.sort_by_key(|slice| (slice.creation_timestamp(), slice.name_any()));
        if slices.is_empty() && slice_namespaces.is_empty() {
            return Ok(());
        }
        let mut bound = self.bound_elsewhere(run)?;
        for (key, namespace) in self.namespaces.list("")? {
            let id = names::peer_of(&*namespace).map(str::to_owned);
            bound.extend(id.map(|id| (id, format!("the tenant namespace {key}"))));
        }
        let (mut decisions, mut requests) = (Vec::new(), Vec::new());
        for slice in &slices {
            let slice_namespace = slice_namespaces.get(&slice.name_any());
            let object = unreadable.iter().find(|object| object.metadata.uid == slice.metadata.uid);
            let decision = match object.zip(tenant) {
                Some((_, tenant)) if tenant.condition == TenantCondition::Drained => {
                    SliceDecision::Removed
                }
                Some((object, tenant)) => SliceDecision::Unreadable(tenant, object),
                None => self.decide(run, slice, slice_namespace, tenant, &bound)?,
            };
            match decision {
                SliceDecision::Served(tenant, _) if is_ours_to_grant(slice) => {
                    requests.push(self.quota_request(slice, slice_namespace, tenant));
                }
                SliceDecision::Unreadable(tenant, object) => {
                    let wanted = Err(FrozenGrant::Invalid(object.problem.to_string()));
                    requests.push(QuotaRequest {
                        wanted,
                        ..self.quota_request(slice, slice_namespace, tenant)
                    });
                }
                _ => {}
            }
            decisions.push(decision);
        }
        let ceiling = tenant.and_then(|tenant| tenant.ceiling.clone().ok()).unwrap_or_default();
        let occupied = slice_namespaces
            .iter()
            .map(|(name, slice_namespace)| (name.clone(), slice_namespace.occupied()))
            .collect();
        let allocations = allocate(&requests, &occupied, &ceiling);
        let allocations: BTreeMap<_, _> =
            requests.into_iter().map(|quota_request| quota_request.name).zip(allocations).collect();

        // Access ends before any status says so.
        let granted = |name: &String| {
            allocations.get(name).is_some_and(|allocation| allocation.granted.is_some())
        };
        let revocations = slice_namespaces.iter().filter(|(name, _)| !granted(name)).map(
            |(_, slice_namespace)| {
                async move {
                    _ = run.record_outcome(
                        &*slice_namespace.namespace,
                        self.revoke_access(run, slice_namespace).await,
                    )
                }
                .boxed()
            },
        );
        run_concurrently(revocations.collect()).await;
        let serving = slices.iter().zip(decisions).map(|(slice, decision)| {
            let name = slice.name_any();
            let allocated = (slice_namespaces.get(&name), allocations.get(&name));
            async move {
                _ = run.record_outcome(&**slice, self.serve(run, slice, decision, allocated).await)
            }
            .boxed()
        });
        run_concurrently(serving.collect()).await;
        Ok(())
    }

    fn decide<'a>(
        &self,
        run: &Reconciliation,
        slice: &'a ResourceSlice,
        slice_namespace: Option<&SliceNamespace>,
        tenant: Option<&'a AdmittedTenant>,
        bound: &BoundSubjects,
    ) -> Result<SliceDecision<'a>, StepError> {
        let refusal = |why: &str| Problem::new(Reason::InvalidTenant, why);
        let Some(tenant) = tenant else {
            return Ok(SliceDecision::Ignored(refusal(
                "the provider has admitted no Tenant in its namespace",
            )));
        };
        let claims_to_be =
            [slice.spec.consumer_cluster_id.as_deref(), names::label(slice, names::ORIGIN_ID)];
        if claims_to_be != [Some(tenant.id.as_str()); 2] {
            let why =
                format!("its consumerClusterID and {} must be {}", names::ORIGIN_ID, tenant.id);
            return Ok(SliceDecision::Ignored(refusal(&why)));
        }
        let name = slice.name_any();
        let stored = self.secrets.get(&Self::certificate_key(run, Some(&name)))?;
        let known = stored.is_some_and(|stored| names::is_owned_by(&*stored, slice))
            || slice_namespace
                .is_some_and(|slice_namespace| slice_namespace.granted_to(slice).is_some());
        let user = names::slice_user(&tenant.id, &name);
        Ok(match (tenant.condition, &slice.spec.csr) {
            (TenantCondition::Drained, _) if known => SliceDecision::Removed,
            (TenantCondition::Drained, _) => {
                SliceDecision::Denied(refusal("the tenant is drained"))
            }
            (TenantCondition::Cordoned, _) if !known => {
                SliceDecision::Denied(refusal("the tenant is cordoned"))
            }
            (_, None) => SliceDecision::Ignored(Problem::new(Reason::InvalidCSR, "it has no CSR")),
            // The message does not name the binding, which the consumer has no need to know.
            _ if !known && bound.contains_key(&user) => {
                let cause = format!("the name {user} is in use on the provider");
                SliceDecision::Denied(
                    Problem::new(Reason::InvalidCSR, cause).fix("rename the slice"),
                )
            }
            (_, Some(csr)) => {
                let key = tenant.key.as_ref().map(PublicKey::pem).unwrap_or_default();
                let inputs = Digest::of_parts([
                    user.as_bytes(),
                    tenant.id.as_bytes(),
                    key.as_bytes(),
                    &csr.0,
                ]);
                if !run.was_verified(inputs)
                    && let Err(problem) = tenant.check_slice_request(slice, &csr.0)
                {
                    return Ok(SliceDecision::Denied(problem));
                }
                run.mark_verified(inputs);
                SliceDecision::Served(tenant, &csr.0)
            }
        })
    }

    fn quota_request(
        &self,
        slice: &ResourceSlice,
        slice_namespace: Option<&SliceNamespace>,
        tenant: &AdmittedTenant,
    ) -> QuotaRequest {
        // The namespace's annotation counts too, since the consumer can remove that of the slice.
        let marks = [slice.annotations()]
            .into_iter()
            .chain(slice_namespace.map(|existing| existing.namespace.annotations()));
        let cordoned = marks
            .filter_map(|annotations| annotations.get(CORDON))
            .any(|value| !["false", "False", "0"].contains(&&**value));
        let wanted = if cordoned || tenant.condition == TenantCondition::Cordoned {
            Err(FrozenGrant::Cordoned)
        } else if tenant.ceiling.is_err() {
            Err(FrozenGrant::Invalid("the provider cannot read the tenant's ceiling".into()))
        } else {
            let asked = Amounts::read(&slice.spec.resources).map_err(FrozenGrant::Invalid);
            asked.map(|asked| asked.or(&self.settings.defaults))
        };
        QuotaRequest {
            name: slice.name_any(),
            granted_before: slice_namespace
                .and_then(|slice_namespace| slice_namespace.granted_to(slice)),
            wanted,
        }
    }

    async fn serve(
        &self,
        run: &Reconciliation,
        slice: &ResourceSlice,
        decision: SliceDecision<'_>,
        (slice_namespace, allocation): (Option<&SliceNamespace>, Option<&Allocation>),
    ) -> Result<(), StepError> {
        let hub = &self.operator.hub;
        let (tenant, csr) = match decision {
            SliceDecision::Served(tenant, csr) => (tenant, csr),
            SliceDecision::Removed => return deleted(&self.slices, slice, hub.delete(slice).await),
            SliceDecision::Unreadable(_, object) => {
                return self.report_unreadable(run, object, allocation).await;
            }
            SliceDecision::Ignored(problem) if slice.status.is_none() => {
                run.record_problem(slice, problem);
                return Ok(());
            }
            SliceDecision::Ignored(problem) | SliceDecision::Denied(problem) => {
                let status = slice_status::denied(slice, &problem.to_string());
                run.record_problem(slice, problem);
                return self.set_status(slice, &status).await;
            }
        };
        let mut slice = slice.clone();
        let mark = (tenant.condition == TenantCondition::Cordoned).then_some("true");
        if slice.annotations().get(CORDON_TENANT).map(String::as_str) != mark {
            let annotation = json!({"metadata": {"annotations": {CORDON_TENANT: mark}}});
            slice = written(&self.slices, hub.merge(&slice, annotation).await)?;
        }

        let name = slice.name_any();
        let params =
            self.issue(run, &slice, &CertificateOrder { tenant, slice: Some(&name), csr }).await?;
        let (mut usable, mut blocked) = (false, None);
        if let Some(granted) = allocation.and_then(|allocation| allocation.granted.as_ref()) {
            // While the ceiling cannot be read, what the quota limits stays limited.
            let capped = tenant
                .ceiling
                .clone()
                .ok()
                .or(slice_namespace.map(SliceNamespace::occupied))
                .unwrap_or_default();
            match self
                .grant_access(run, (&tenant.id, &slice), slice_namespace, (granted, &capped))
                .await
            {
                Err(StepError::Failed(problem)) if problem.reason == Reason::NameConflict => {
                    let why = "its namespace, or something in it, is taken on the provider";
                    blocked = Some(Allocation { granted: None, refusal: Some(why.to_owned()) });
                    run.record_problem(&slice, problem);
                }
                opened => usable = opened?,
            }
        }
        let (allocation, namespace) =
            (blocked.as_ref().or(allocation), names::slice_namespace(&tenant.id, &name));
        let resources = allocation.map_or(Resources::Theirs, |allocation| Resources::Decided {
            allocation,
            namespace,
            usable,
        });
        let status = slice_status::accepted(&slice, params, resources);

        let complete = status.conditions.len() == 1 + usize::from(allocation.is_some());
        let created_at = slice.creation_timestamp().map_or(Timestamp::MIN, |time| time.0);
        let wait = PARTIAL_STATUS_DELAY
            .checked_sub(Timestamp::now().duration_since(created_at).unsigned_abs());
        if let Some(wait) = wait.filter(|_| !complete && slice.status.is_none()) {
            run.requeue(Action::RequeueAfter(wait));
            return Ok(());
        }
        self.set_status(&slice, &status).await
    }

    async fn set_status(
        &self,
        slice: &ResourceSlice,
        status: &ResourceSliceStatus,
    ) -> Result<(), StepError> {
        if slice.status.clone().unwrap_or_default() == *status {
            return Ok(());
        }
        written(&self.slices, self.operator.hub.replace_status(slice, status).await).map(drop)
    }
}

fn is_ours_to_grant(slice: &ResourceSlice) -> bool {
    matches!(slice.spec.class.as_deref(), None | Some("" | "default"))
}
