//! The least that any operator must do: write each Secret and each status once.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use lanyard_runtime::Key;
use tokio::task::spawn_blocking;

use super::logins::Synced;
use super::resource::OnePasswordItem;
use super::rig::Rig;
use crate::bench::bulk;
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
    let owners = bulk::list::<OnePasswordItem>(&rig.admin).await?;
    let mut writes = Vec::new();
    for Synced { resource, secret } in synced {
        let owner = owners.get(&Key::of(resource)).context("a OnePasswordItem is gone")?;
        let status = bulk::patch_status::<OnePasswordItem>(&Key::of(owner), &resource.status)?;
        writes.extend([bulk::create_like(secret, owner)?, status]);
    }
    let (namespace, name) = (rig.instance.namespace(), rig.instance.name());
    let token = rig.cluster.service_account_token(namespace, name, &[]).await?;
    let batch = Batch::new(rig.cluster, &token, &writes)?;

    let (started, cpu_before) = (Instant::now(), proc::own_cpu_time()?);
    spawn_blocking(|| batch.send()).await??;
    Ok(Floor { time: started.elapsed(), cpu_time: proc::own_cpu_time()? - cpu_before })
}
