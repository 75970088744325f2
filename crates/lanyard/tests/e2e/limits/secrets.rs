//! A Secret's size, and a SyncedSecret's clusters.

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use lanyard_api::lanyard::SyncedSecret;
use serde_json::json;

use super::{AT_LENGTH, MIB, cap, full_size, is_refused, serves_a_neighbour};
use crate::access::{profile, publish};
use crate::fleet::{self, EVENTUALLY};
use crate::scene::{Scene, all_clusters};

#[tokio::test]
async fn a_secret_holds_one_mebibyte_and_not_a_byte_more() -> Result<()> {
    let scene = Scene::shared("limit-secret").await?;
    let east = scene.join(fleet::east().await).await?;
    scene.fleet.grant(&scene.a, all_clusters()).await?;
    let operator = scene.run().await?;
    cap::operator(&operator, cap::SMALL)?;

    let (a, b) = ("a".repeat(MIB / 2), "b".repeat(MIB / 2));
    let arrived = async || {
        for place in [&scene.a, &east] {
            let data = place.data("full").await?.unwrap_or_default();
            assert!(data.values().eq([&a, &b]), "it differs on {}", place.cluster.name());
        }
        anyhow::Ok(())
    };
    scene.put("full", json!({"a": a, "b": b})).await?;
    let from = json!([{"sourceRef": {"name": "vault"}, "path": "full"}]);
    scene.a.ask("full", json!({"from": from, "clusters": scene.prod()})).await?;
    scene.a.synced("full", "Synced", EVENTUALLY).await?;
    arrived().await?;

    scene.put("full", json!({"a": a, "b": b, "c": "c"})).await?;
    is_refused(&scene, "full", "a Secret's limit of 1 MiB").await?;
    serves_a_neighbour(&scene, 2).await?;
    arrived().await?;
    scene.finish(operator).await
}

/// The profiles all lead to one server, but each has its own connection and watch.
#[tokio::test]
async fn at_full_size_a_secret_reaches_a_thousand_clusters_and_no_more() -> Result<()> {
    if !full_size("1,000 clusters") {
        return Ok(());
    }
    let (scene, member) = (Scene::shared("limit-fleet").await?, fleet::start_member("one").await?);
    let there = scene.join(&member).await?;
    let offered = profile(&member, "secretreader", json!({"clusterName": scene.credential("one")}));
    let add = async |number: u32| publish(&scene, &format!("c{number}"), offered.clone()).await;
    stream::iter(2..=1000).map(&add).buffer_unordered(8).try_collect::<Vec<_>>().await?;
    scene.fleet.grant(&scene.a, all_clusters()).await?;
    let operator = scene.instance.run(&[]).await?;
    cap::operator(&operator, 160)?;

    scene.a.ask("db", json!({"clusters": scene.prod()})).await?;
    let everywhere = |it: &SyncedSecret| {
        let clusters = it.status.as_ref().and_then(|status| status.clusters.as_ref());
        clusters.is_some_and(|it| (it.selected, it.current) == (1000, 1000))
    };
    scene.a.sees("db", AT_LENGTH, everywhere).await?;
    there.still_has_password("db", 1).await?;

    add(1001).await?;
    is_refused(&scene, "db", "limit of 1000 clusters").await?;
    serves_a_neighbour(&scene, 2).await?;
    there.still_has_password("db", 1).await?;
    scene.finish(operator).await
}
