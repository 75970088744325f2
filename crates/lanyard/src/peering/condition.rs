//! `lanyard peering cordon`, `drain` and `activate`.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result};
use k8s_openapi::api::rbac::v1::RoleBinding;
use kube::ResourceExt;
use kube::core::PartialObjectMeta;
use lanyard_access::enrolment::parse_name;
use lanyard_api::liqo::{ResourceSlice, Tenant, TenantCondition};
use lanyard_peering::names;
use lanyard_runtime::Key;
use serde_json::json;

use super::objects::{is_copy, is_running, is_tenant_binding};
use super::plan::Plan;
use super::side::{LocalArgs, Role, Side};
use super::wait::{Progress, Wait, WaitArgs};
use crate::output;

/// How long an API server may go on honouring a deleted binding.
const SETTLING: Duration = Duration::from_secs(2);

/// The arguments of `lanyard peering cordon`, `drain` and `activate`.
#[derive(clap::Args)]
pub struct ConditionArgs {
    /// The consumer's cluster ID
    #[arg(value_parser = parse_name)]
    consumer: String,
    /// Print the plan and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    wait: WaitArgs,
    #[command(flatten)]
    local: LocalArgs,
}

/// Sets a Tenant's condition, and sees a drain through.
pub async fn set(args: ConditionArgs, condition: TenantCondition) -> Result<()> {
    let (side, wait) = (args.local.open(Role::Provider).await?, args.wait.start());
    let consumer = &args.consumer;
    let unknown = || {
        format!(
            "{} has no Tenant for {consumer}; `lanyard peering status` lists its peers",
            side.id
        )
    };
    let namespace = side.tenant_namespace(consumer).await?.with_context(unknown)?.name_any();
    if args.dry_run {
        let tenant = side.tenant(&namespace).await?.with_context(unknown)?;
        return plan(&side, &tenant, condition).await?.print();
    }
    wait.until("the Tenant", async || {
        let tenant = side.tenant(&namespace).await?.with_context(unknown)?;
        if tenant.spec.tenant_condition != condition {
            side.kube.merge(&tenant, json!({"spec": {"tenantCondition": condition}})).await?;
        }
        Ok(Progress::Done(()))
    })
    .await?;

    let result = match condition {
        TenantCondition::Active => "is active",
        TenantCondition::Cordoned => "is cordoned: it keeps its slices, and gets no new ones",
        TenantCondition::Drained => {
            wait.until("the bindings to go", async || unbound(&side, &namespace).await).await?;
            check_revoked(&side, &namespace, consumer).await?;
            "is drained: its access is revoked, and the namespaces of its slices stay"
        }
    };
    Ok(output::line(format_args!("{consumer} {result}."))?)
}

/// Fails if `consumer` has any access left.
pub async fn check_revoked(side: &Side, namespace: &str, consumer: &str) -> Result<()> {
    let look = async || {
        let left = lanyard_peering::leftover_access(&side.kube, namespace, consumer).await?;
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
    Wait::of(SETTLING).until("the access to end", look).await
}

async fn plan(side: &Side, tenant: &Tenant, condition: TenantCondition) -> Result<Plan> {
    let (mut plan, key, now) = (Plan::default(), Key::of(tenant), tenant.spec.tenant_condition);
    if now != condition {
        plan.add(side, format_args!("change Tenant {key} from {now:?} to {condition:?}"));
    }
    if condition == TenantCondition::Drained {
        let slices =
            side.list::<PartialObjectMeta<ResourceSlice>>(Some(&key.namespace), "").await?;
        for slice in slices.iter().filter(|it| is_copy(*it)) {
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
        let hint = is_running(Role::Provider.module());
        Progress::Pending(format!("RoleBinding {binding} is still there; {hint}"))
    }))
}
