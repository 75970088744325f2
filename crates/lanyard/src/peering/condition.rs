//! `lanyard peering cordon`, `drain` and `activate`.

use std::time::Duration;

use anyhow::{Context, Result};
use k8s_openapi::api::rbac::v1::RoleBinding;
use kube::ResourceExt;
use lanyard_access::enrolment::parse_name;
use lanyard_api::liqo::TenantCondition;
use lanyard_peering::names;
use lanyard_runtime::Key;
use serde_json::json;

use super::objects::{is_running, is_tenant_binding};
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

async fn unbound(side: &Side, namespace: &str) -> Result<Progress<()>> {
    let mut left = side.list::<RoleBinding>(Some(namespace), "").await?;
    left.retain(is_tenant_binding);
    left.extend(side.list(None, &format!("{}={namespace}", names::MADE_FOR)).await?);
    Ok(left.first().map_or(Progress::Done(()), |binding| {
        let hint = is_running(Role::Provider.module());
        Progress::Pending(format!("RoleBinding {} is still there; {hint}", Key::of(binding)))
    }))
}
