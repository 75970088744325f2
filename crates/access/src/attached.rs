//! Keeps `lanyard uninstall` from leaving clusters' tokens in force unnoticed.

use anyhow::bail;
use k8s_openapi::api::core::v1::Secret;
use kube::core::PartialObjectMeta;
use lanyard_runtime::command::Output;
use lanyard_runtime::inspect::HubFlags;
use lanyard_runtime::text::commas;
use lanyard_runtime::{Key, Kube, Scope};

use crate::credential::CLUSTER_LABEL;
use crate::manager::profile_of;

/// What `lanyard uninstall` does when clusters are still attached to the instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WhenAttached {
    /// It refuses.
    Refuse,
    /// It goes ahead, and says how to remove them.
    Keep,
}

/// Refuses to leave attached clusters behind, unless the user has said to keep them. `hub_flags` are
/// those that chose the hub, for the advice.
pub async fn check_detached(
    hub: &Kube,
    scope: &Scope,
    when_attached: WhenAttached,
    hub_flags: &[String],
    output: &dyn Output,
) -> anyhow::Result<()> {
    let Scope { name, namespace, inventory, .. } = scope;
    let credentials = hub.list::<PartialObjectMeta<Secret>>(Some(namespace), CLUSTER_LABEL).await?;
    let cluster = |secret| profile_of(secret, inventory).unwrap_or_else(|| Key::of(secret));
    let clusters = Vec::from_iter(credentials.iter().map(cluster));
    let Some(first) = clusters.first() else { return Ok(()) };
    let attached = commas(&clusters);
    let command = HubFlags(hub_flags.to_vec()).lanyard(&format!(
        "cluster remove {} --inventory {} --keep-copies --name {name} --namespace {namespace}",
        first.name, first.namespace
    ));
    let removal = format!("{command} (--purge in place of --keep-copies deletes its copies)");
    if when_attached == WhenAttached::Refuse {
        bail!(
            "clusters are still attached to instance {name} ({attached}), and their tokens and \
             accounts would stay in force; remove each, as with {removal}, or pass --keep-clusters"
        );
    }
    output.note(&format_args!(
        "these clusters stay attached, and nothing renews their tokens now: {attached}; \
         remove each, as with {removal}"
    ));
    Ok(())
}
