//! Finding the instances that the flags choose.

use futures::stream::{self, StreamExt};
use k8s_openapi::api::core::v1::ServiceAccount;
use lanyard_modules::ALL;
use lanyard_runtime::inspect::{Check, Finding, HubFlags, HubReader, Unseen};
use lanyard_runtime::scope::ScopeFlags;
use lanyard_runtime::text::some_of;
use lanyard_runtime::{Key, Scope, installed};

use super::container::ReadPod;
use super::instance::InstalledInstance;

/// How many instances are read at once.
const CONCURRENCY: usize = 8;

/// The instances that `given` chooses, and all others.
pub async fn instances(
    reader: &HubReader,
    given: &ScopeFlags,
    read_pod: ReadPod,
) -> Result<(Vec<InstalledInstance>, Vec<InstalledInstance>), Unseen> {
    let listed = reader.seen(installed::instances(&ALL, &reader.hub).await);
    let mut keys = Vec::from_iter(listed.iter().flatten().map(Scope::key));
    let is_chosen = |key: &Key| given.chooses(&key.name, &key.namespace);
    // Its ClusterRoles may be gone, or hidden from the caller.
    if !keys.iter().any(is_chosen) {
        keys.push(given.key());
    }
    let found = stream::iter(keys).map(|key| InstalledInstance::read(reader, key, read_pod));
    let found = found.buffered(CONCURRENCY).collect::<Vec<_>>().await.into_iter().flatten();
    let (mut chosen, others): (Vec<_>, _) =
        found.partition(|instance| is_chosen(&instance.scope.key()));
    // With nothing to show that it exists, it is checked only if the caller has named it.
    let is_named = given.name().or(given.namespace()).is_some();
    chosen.retain(|instance| is_named || instance.recorded.is_some());
    if chosen.is_empty() {
        listed?;
    }
    Ok((chosen, others))
}

/// A finding for each chosen instance that has lost its ServiceAccount, and with it the recorded scope.
pub async fn without_account(reader: &HubReader, given: &ScopeFlags) -> Vec<Finding> {
    let keys = reader.seen(installed::accounts(&reader.hub).await).unwrap_or_default();
    let mut findings = Vec::new();
    for key in keys.iter().filter(|key| given.chooses(&key.name, &key.namespace)) {
        if matches!(reader.get::<ServiceAccount>(key).await, Ok(None)) {
            let message =
                format!("instance {} has its roles, but no ServiceAccount {key}", key.name);
            let uninstall = reader.flags.lanyard(&format!("uninstall {}", flags_for(key)));
            let fix = format!(
                "install it again with --reset and all the flags that it had; or run {uninstall}"
            );
            findings.push(Finding::missing(Check::Instance, message, fix));
        }
    }
    findings
}

/// The finding for a hub on which the flags choose no instance.
pub fn none_chosen(others: &[InstalledInstance], hub: &HubFlags) -> Finding {
    let install = format!("run {}", hub.lanyard("install"));
    if others.is_empty() {
        return Finding::missing(Check::Instance, "no instance is installed", install);
    }
    let choices =
        some_of(others.iter().map(|other| format!("`{}`", flags_for(&other.scope.key()))));
    let fix = format!("{install}, or choose one of {choices}");
    Finding::missing(Check::Instance, "no such instance is installed", fix)
}

fn flags_for(instance: &Key) -> String {
    format!("--name={} --namespace={}", instance.name, instance.namespace)
}
