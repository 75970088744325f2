//! What is refused before anything is touched, beyond what the planner refuses.

use anyhow::{Result, bail};

use crate::cluster::{ClusterState, running};
use crate::control_plane::Archive;
use crate::goal::Goal;
use crate::key::{KmsVersion, Label};
use crate::plan::PlanError;

/// Checks that the servers will accept `goal`, and that it means what its author thinks.
pub async fn check(state: &ClusterState<'_>, archive: &Archive, goal: &Goal) -> Result<()> {
    let (layout, current) = (goal.layout(), state.observed.prevailing());
    state.require_in_this_etcd(&layout).await?;
    state.require_rewritable(&layout).await?;

    if let Some(key) = layout.writers().keys().find(|key| key.is_example()) {
        bail!(
            "{} is the example's key; make your own: head -c 32 /dev/urandom | base64",
            key.label()
        );
    }

    let files = state.members.iter().filter_map(|member| member.host_state.disk.configuration());
    let named: Vec<_> =
        files.flat_map(|file| file.entries()).flat_map(|entry| &entry.selectors).collect();
    let mut selectors = goal.file.entries().iter().flat_map(|entry| &entry.selectors);
    if let Some(unknown) =
        selectors.find(|selector| !state.catalog.knows(selector) && !named.contains(selector))
    {
        bail!(
            "this cluster stores no {unknown}, so nothing would be encrypted under that name; \
             write it as plural.group, as `kubectl api-resources -o name` does, or install its \
             CustomResourceDefinition first"
        );
    }

    // An older snapshot could not be told apart from today's values.
    let reused = archive.files.values().flat_map(|file| layout.clashes(&file.into()));
    let is_new = |label: &Label| current.keys().all(|key| key.label() != *label);
    if let Some(label) = reused.filter(is_new).find(|label| matches!(label, Label::Local(..))) {
        return Err(PlanError::NameReused(label).into());
    }

    let mut added =
        layout.plugins().filter(|plugin| current.plugins().all(|old| old.name != plugin.name));
    let outdated = added.find(|plugin| plugin.version == KmsVersion::V1);
    for (member, _) in running(&state.members) {
        let (name, allowed) =
            (&member.host.name, member.host_state.metrics().map(|metrics| metrics.allows_kms_v1));
        if let Some(plugin) = outdated.filter(|_| allowed != Some(true)) {
            bail!(
                "the KMS provider {} is of the first version, which the API server of {name} has \
                 switched off; add `apiVersion: v2` to it",
                plugin.name
            );
        }
        // A server that has loaded a plugin reaches it, wherever its mounts may put the socket.
        let loaded = member.host_state.known.clone().unwrap_or_default();
        let wanted = layout.reading_all_of([&current]);
        let new =
            wanted.plugins().filter(|plugin| loaded.plugins().all(|old| old.name != plugin.name));
        if let Some(socket) = member.host.missing_socket(&member.host_state.disk, new).await? {
            bail!("there is no {} on {name}; start the KMS plugin there first", socket.display());
        }
    }
    Ok(())
}
