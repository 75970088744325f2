//! What the operator must learn from the hub before it may act, or call itself ready.

use anyhow::{Context, Result, bail};
use k8s_openapi::api::core::v1::ServiceAccount;
use lanyard_runtime::backoff::Backoff;
use lanyard_runtime::installed::scope_of;
use lanyard_runtime::lease::{self, Annotations};
use lanyard_runtime::scope::{ScopeFlags, watch_variable};
use lanyard_runtime::{ApiError, Fault, Key, Kube, Scope};

/// The installed scope, with `WATCH_NAMESPACE` and the flags that were `given` in place of its own.
pub async fn scope(hub: &Kube, given: &ScopeFlags) -> Result<Scope> {
    let key = given.key();
    let account = patiently(async || hub.get::<ServiceAccount>(&key).await).await;
    let mut installed = scope_of(
        &lanyard_modules::ALL,
        &account.with_context(|| {
            format!(
                "the instance {key} is not installed on the hub; run `lanyard install`, or choose \
             another with --name and --namespace"
            )
        })?,
    );
    installed.watch = watch_variable().unwrap_or(installed.watch);
    Ok(given.over(&installed)?)
}

/// The hub's ID, which the first start stores. It fails if `scope` asks for another one.
pub async fn hub_id(hub: &Kube, scope: &Scope) -> Result<String> {
    let store = async || match lanyard_runtime::hub_id::store(hub, scope).await {
        Err(ApiError { fault: Fault::Conflict(refusal), .. }) => Ok(Err(refusal)),
        other => other.map(Ok),
    };
    match patiently(store).await {
        Ok(id) => Ok(id),
        Err(refusal) => bail!(refusal),
    }
}

/// Publishes the scope of an operator that elects no leader.
pub async fn publish(hub: &Kube, lease: &Key, scope: &Annotations) {
    patiently(async || lease::publish(hub, lease, scope).await).await;
}

/// Repeats `call` until the hub answers it.
async fn patiently<T>(call: impl AsyncFn() -> Result<T, ApiError>) -> T {
    let mut failures = 0;
    loop {
        match call().await {
            Ok(answer) => return answer,
            Err(error @ ApiError { fault: Fault::Forbidden(_), .. }) => {
                tracing::warn!(%error, "cannot start yet; check --name and --namespace, or install this version's permissions with `lanyard install` or the chart");
            }
            Err(error) => tracing::warn!(%error, "cannot start yet; trying again"),
        }
        failures += 1;
        tokio::time::sleep(Backoff::API.after(failures)).await;
    }
}
