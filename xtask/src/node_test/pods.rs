//! A release's chart and image, installed with Helm, in namespaces that enforce `restricted`.

mod hub;
mod image;
mod packages;
mod plugin;
mod rollout;
mod scope;
mod secrets;

use anyhow::{Result, ensure};

pub use self::hub::Hub;
use self::hub::lives;
use super::progress::{beside, step};

/// Takes each step. The instance is left running.
pub async fn test(hub: &Hub<'_>) -> Result<()> {
    let steps = async {
        step("A pod is confined, reaps orphans and obeys SIGTERM", image::test(hub)).await?;
        step("A secret reaches the hub and east", secrets::deliver(hub)).await?;
        // All of these mostly wait for pods.
        let title =
            "A bad password stops in staging and is undone, and a good one passes every wave";
        let others = async {
            step("The plugin works in another pod", plugin::test(hub)).await?;
            step("A rotation restarts a Deployment, once", secrets::restart(hub)).await?;
            step("A package comes by ssh and goes by https", packages::test(hub)).await
        };
        beside(title, rollout::test(hub), others).await?;
        step("A change survives the leader's deletion", secrets::fail_over(hub)).await?;
        scope::test(hub).await
    };
    hub.explained(steps.await).await
}

/// Sees that the same pods still deliver, after whatever has befallen the API server.
pub async fn outlive(hub: &Hub<'_>, trouble: impl Future<Output = Result<()>>) -> Result<()> {
    let before = hub.operators().await?;
    trouble.await?;
    let still = step("The same pods still deliver", async {
        secrets::rotate(hub).await?;
        let after = hub.operators().await?;
        ensure!(lives(&after) == lives(&before), "they are now {:?}", lives(&after));
        Ok(())
    });
    hub.explained(still.await).await
}
