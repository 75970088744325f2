//! `lanyard peering cordon`, `drain` and `activate`.

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use anyhow::{Context, Result};
use k8s_openapi::api::rbac::v1::RoleBinding;
use kube::ResourceExt;
use kube::core::PartialObjectMeta;
use lanyard_api::liqo::{ResourceSlice, Tenant, TenantCondition};
use lanyard_runtime::Key;
use serde_json::json;

use super::plan::{Execution, Outcome, Plan};
use crate::names;
use crate::objects::{is_copy, is_tenant_binding, operator_hint};
use crate::provider::leftover_access;
use crate::side::{Role, Side};
use crate::wait::{Deadline, Progress};

/// How long an API server may go on honouring a deleted binding.
const SETTLING: Duration = Duration::from_secs(2);

/// A Tenant's condition that has taken effect. Shown as what it means for the consumer.
pub struct ConditionSet {
    consumer: String,
    condition: TenantCondition,
}

impl fmt::Display for ConditionSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let meaning = match self.condition {
            TenantCondition::Active => "is active",
            TenantCondition::Cordoned => "is cordoned: it keeps its slices, and gets no new ones",
            TenantCondition::Drained => {
                "is drained: its access is revoked, and the namespaces of its slices stay"
            }
        };
        write!(f, "{} {meaning}.", self.consumer)
    }
}

/// Sets the condition of a consumer's Tenant. After a drain, waits until its access has ended.
pub async fn set(
    side: &Side,
    consumer: &str,
    condition: TenantCondition,
    execution: Execution,
) -> Result<Outcome<ConditionSet>> {
    let unknown = || {
        format!(
            "{} has no Tenant for {consumer}; {} lists its peers",
            side.id,
            side.flags().lanyard("peering status")
        )
    };
    let namespace = side.tenant_namespace(consumer).await?.with_context(unknown)?.name_any();
    let Execution::Apply(deadline) = execution else {
        let tenant = side.tenant(&namespace).await?.with_context(unknown)?;
        return plan(side, &tenant, condition).await.map(Outcome::Planned);
    };
    side.wait_for(deadline, "the Tenant", async || {
        let tenant = side.tenant(&namespace).await?.with_context(unknown)?;
        if tenant.spec.tenant_condition != condition {
            side.kube.merge(&tenant, json!({"spec": {"tenantCondition": condition}})).await?;
        }
        Ok(Progress::Done(()))
    })
    .await?;

    if condition == TenantCondition::Drained {
        let check = async || unbound(side, &namespace).await;
        side.wait_for(deadline, "the bindings to go", check).await?;
        check_revoked(side, &namespace, consumer).await?;
    }
    Ok(Outcome::Done(ConditionSet { consumer: consumer.to_owned(), condition }))
}

/// Fails if `consumer` has any access left.
pub(super) async fn check_revoked(side: &Side, namespace: &str, consumer: &str) -> Result<()> {
    let look = async || {
        let left = leftover_access(&side.kube, namespace, consumer).await?;
        Ok(if left.is_empty() {
            Progress::Done(())
        } else {
            Progress::Pending(format!(
                "{}; Lanyard did not make those bindings, so delete them, in Git too if they \
                 come from there",
                left.join("; ")
            ))
        })
    };
    side.wait_for(Deadline::after(SETTLING), "the access to end", look).await
}

async fn plan(side: &Side, tenant: &Tenant, condition: TenantCondition) -> Result<Plan> {
    let (mut plan, key, now) = (Plan::default(), Key::of(tenant), tenant.spec.tenant_condition);
    if now != condition {
        plan.add(side, format_args!("change Tenant {key} from {now:?} to {condition:?}"));
    }
    if condition == TenantCondition::Drained {
        let slices =
            side.list::<PartialObjectMeta<ResourceSlice>>(Some(&key.namespace), "").await?;
        for slice in slices.iter().filter(|slice| is_copy(*slice)) {
            plan.add(
                side,
                format_args!("end the slice {}, and keep its namespace", slice.name_any()),
            );
        }
        for binding in bindings(side, &key.namespace).await? {
            plan.add(side, format_args!("delete RoleBinding {binding}"));
        }
    }
    Ok(plan)
}

/// The bindings that the operator keeps for the consumer whose tenant namespace this is.
async fn bindings(side: &Side, namespace: &str) -> Result<BTreeSet<Key>> {
    let mut found = side.list::<RoleBinding>(Some(namespace), "").await?;
    found.retain(is_tenant_binding);
    found.extend(side.list(None, &format!("{}={namespace}", names::MADE_FOR)).await?);
    Ok(found.iter().map(Key::of).collect())
}

async fn unbound(side: &Side, namespace: &str) -> Result<Progress<()>> {
    Ok(bindings(side, namespace).await?.first().map_or(Progress::Done(()), |binding| {
        let hint = operator_hint(Role::Provider.module());
        Progress::Pending(format!("RoleBinding {binding} is still there; {hint}"))
    }))
}
