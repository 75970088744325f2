//! What an object on the hub reports about its current spec.

use anyhow::{Context, Result, ensure};
use kube::api::ObjectMeta;
use lanyard_api::condition::{self, Condition, ConditionStatus, READY};
use lanyard_runtime::Kind;
use serde::Deserialize;

use super::model::ClusterName;
use super::world::World;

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

/// Succeeds if an object on the hub says that it lacks a grant.
pub async fn refused<K: Kind>(world: &World<'_>, namespace: &str, name: &str) -> Result<()> {
    let is_refusal = |condition: &Condition| {
        (condition.status, condition.reason.as_deref())
            == (ConditionStatus::False, Some("RefNotPermitted"))
    };
    reports::<K>(world, namespace, name, READY, is_refusal).await
}

/// Succeeds if an object on the hub is ready.
pub async fn ready<K: Kind>(world: &World<'_>, namespace: &str, name: &str) -> Result<()> {
    holds::<K>(world, namespace, name, READY).await
}

/// Succeeds if the condition `type_` of an object on the hub is true.
pub async fn holds<K: Kind>(
    world: &World<'_>,
    namespace: &str,
    name: &str,
    type_: &str,
) -> Result<()> {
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
