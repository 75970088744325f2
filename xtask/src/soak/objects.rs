//! Whether every object is as the model says, read as each cluster's administrator.

mod packages;
mod peering;
mod secrets;

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use kube::api::ObjectMeta;
use lanyard_api::condition::{self, Condition, ConditionStatus, READY};
use lanyard_api::multicluster::{CONTROL_PLANE_HEALTHY, ClusterProfile};
use lanyard_runtime::Kind;
use serde::Deserialize;

use super::changes::persist;
use super::model::ClusterName;
use super::tenants::{self, GUEST, STRANGER};
use super::world::{PROVIDER, World};
use super::{encryption, say};
use crate::example::INVENTORY;

/// What all kinds with conditions have in common.
#[derive(Deserialize)]
struct Reported {
    metadata: ObjectMeta,
    #[serde(default)]
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    conditions: Vec<Condition>,
    observed_generation: Option<i64>,
}

/// Waits until everything is right at once. Nothing is changed meanwhile, so that no later change
/// can mend a lost one.
pub async fn settle(world: &World<'_>) -> Result<()> {
    let (started, model) = (Instant::now(), world.model.get());
    packages::check_nothing_ungranted(world, &model)?;
    persist("every object to be right", async || {
        secrets::check(world, &model).await?;
        peering::check(world, &model).await?;
        for name in [ClusterName::East.name(), ClusterName::West.name(), PROVIDER] {
            holds::<ClusterProfile>(world, INVENTORY, name, CONTROL_PLANE_HEALTHY).await?;
        }
        tenants::is_refused(world, STRANGER).await?;
        if model.withdrawn_at.is_some() {
            tenants::is_refused(world, GUEST).await?;
        }
        packages::check(world, &model).await?;
        for operator in world.operators().iter().flat_map(|operators| operators.running()) {
            operator.get("/readyz").await?;
        }
        Ok(())
    })
    .await?;
    packages::check_nothing_ungranted(world, &model)?;
    encryption::only_key(world).await?;
    say(format!("Every object is right, after {:.1} s", started.elapsed().as_secs_f64()));
    Ok(())
}

/// Succeeds if an object on the hub says that it lacks a grant.
pub async fn refused<K: Kind>(world: &World<'_>, namespace: &str, name: &str) -> Result<()> {
    let is_refusal = |condition: &Condition| {
        (condition.status, condition.reason.as_deref())
            == (ConditionStatus::False, Some("RefNotPermitted"))
    };
    reports::<K>(world, namespace, name, READY, is_refusal).await
}

async fn ready<K: Kind>(world: &World<'_>, namespace: &str, name: &str) -> Result<()> {
    holds::<K>(world, namespace, name, READY).await
}

async fn holds<K: Kind>(world: &World<'_>, namespace: &str, name: &str, type_: &str) -> Result<()> {
    reports::<K>(world, namespace, name, type_, |condition| {
        condition.status == ConditionStatus::True
    })
    .await
}

async fn reports<K: Kind>(
    world: &World<'_>,
    namespace: &str,
    name: &str,
    type_: &str,
    expected: fn(&Condition) -> bool,
) -> Result<()> {
    let about = format!("{} {namespace}/{name}", K::kind(&()));
    let request = http::Request::get(format!("{}/{name}", K::url_path(&(), Some(namespace))));
    let object = world.client(ClusterName::Hub).request(request.body(Vec::new())?).await;
    let Reported { metadata, status } = object.with_context(|| format!("cannot read {about}"))?;
    let found = condition::find(&status.conditions, type_);
    let found = found.with_context(|| format!("{about} has no condition {type_}"))?;
    let observed = status.observed_generation.or(found.observed_generation);
    let is_current = observed.is_none() || observed == metadata.generation;
    ensure!(is_current, "the status of {about} is for an earlier spec");
    ensure!(expected(found), "{about} has {found:?}");
    Ok(())
}
