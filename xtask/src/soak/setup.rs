//! What is asked of Lanyard before the first change.

use anyhow::Result;
use futures::future::try_join_all;

use super::model::{Change, ClusterName, ITEMS, SLICES};
use super::names::TENANTS;
use super::progress::say;
use super::schedule::Route;
use super::world::World;
use super::{changes, tenants, waves};

/// Starts the operators, adds the clusters, peers, and asks for all that the model starts with.
pub async fn populate(world: &World<'_>) -> Result<()> {
    say("Adding the clusters, peering, and making the tenants' requests");
    try_join_all(world.operators().map(|operators| operators.scale(1))).await?;
    let remote = |site| format!("--remote-kubeconfig={}", world.servers.kubeconfig(site).display());
    let instance = &world.hub_operators.instance;
    // Every tenant is bound on both clusters, so that nothing but a grant stands in its way.
    for site in ClusterName::REMOTE {
        let (bound, label) = (TENANTS.join(","), format!("--label=site={}", site.name()));
        let remote = remote(site);
        let mut add = vec!["cluster", "add", site.name(), &remote, &label, "--allow-restarts"];
        add.extend(["--namespaces", &bound]);
        if site == ClusterName::East {
            add.extend(["--server", world.servers.network.url(Route::East)]);
        }
        instance.admin(&add).await?.success()?;
    }
    let establish =
        ["peering", "establish", &remote(ClusterName::East), "-n", instance.namespace()];
    world.cli.run_on(&world.servers.hub, &establish).await?.success()?;

    tenants::set_up(world).await?;
    let model = world.model.get();
    let first = ((0..ITEMS).map(Change::Rotate))
        .chain(ClusterName::REMOTE.map(Change::Describe))
        .chain([Change::Release, Change::Grant(true), Change::Mistake(None)])
        .chain((0..ITEMS).map(|item| Change::Place(item, model.places[item])))
        .chain((0..SLICES).map(|slice| Change::Slice(slice, model.slices[slice])));
    for change in first {
        changes::write(world, change, &model).await?;
    }
    world.servers.hub.apply(&waves::manifest().to_string()).await
}
