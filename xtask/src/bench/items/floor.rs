//! The least that any operator must do: write each Secret and each status once.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Secret;
use kube::api::{ObjectMeta, Patch, PatchParams};
use kube::{Resource, ResourceExt};
use lanyard_runtime::Key;
use serde_json::json;
use tokio::task::spawn_blocking;

use super::logins::{self, Synced};
use super::resource::OnePasswordItem;
use super::rig::Rig;
use crate::bench::bulk::{self, Write};
use crate::bench::plain::Batch;
use crate::proc;

/// What the bare writes took.
pub struct Floor {
    /// From the first request to the last reply.
    pub time: Duration,
    /// The client's processor time.
    pub cpu_time: Duration,
}

/// Writes again what the operator wrote, to a rig that has been reset.
///
/// The client has the operator's identity, so its writes meet the same checks.
pub async fn measure(rig: &Rig<'_>, synced: &[Synced]) -> Result<Floor> {
    let owners = logins::list::<OnePasswordItem>(&rig.admin).await?;
    let mut writes = Vec::new();
    for Synced { resource, secret } in synced {
        let owner = owners.get(&Key::of(resource)).context("a OnePasswordItem is gone")?;
        writes.extend([create_secret(secret, owner)?, patch_status(resource)?]);
    }
    let (namespace, name) = (rig.instance.namespace(), rig.instance.name());
    let token = rig.cluster.service_account_token(namespace, name, &[]).await?;
    let batch = Batch::new(rig.cluster, &token, &writes)?;

    let (started, cpu_before) = (Instant::now(), proc::own_cpu_time()?);
    spawn_blocking(|| batch.send()).await??;
    Ok(Floor { time: started.elapsed(), cpu_time: proc::own_cpu_time()? - cpu_before })
}

fn create_secret(secret: &Secret, owner: &OnePasswordItem) -> Result<Write> {
    let mut metadata = ObjectMeta {
        labels: secret.meta().labels.clone(),
        annotations: secret.meta().annotations.clone(),
        owner_references: secret.meta().owner_references.clone(),
        ..Key::of(secret).metadata()
    };
    for reference in metadata.owner_references.iter_mut().flatten() {
        reference.uid = owner.uid().unwrap_or_default();
    }
    bulk::create(&Secret { metadata, ..secret.clone() })
}

fn patch_status(resource: &OnePasswordItem) -> Result<Write> {
    let key = Key::of(resource);
    let patch = Patch::Merge(json!({ "status": resource.status }));
    let requests = bulk::requests::<OnePasswordItem>(Some(&key.namespace));
    Ok(requests.patch_subresource("status", &key.name, &PatchParams::default(), &patch)?)
}
