//! Whether every object is as the model says, read as each cluster's administrator.

mod packages;
mod peering;
mod secrets;

use std::time::Instant;

use anyhow::Result;
use lanyard_api::multicluster::{CONTROL_PLANE_HEALTHY, ClusterProfile};

use super::conditions::holds;
use super::encryption;
use super::model::ClusterName;
use super::names::{GUEST, PROVIDER, STRANGER};
use super::progress::say;
use super::retry::persist;
use super::tenants;
use super::world::World;
use crate::example::INVENTORY;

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
