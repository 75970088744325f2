//! A Secret's size, and a SyncedSecret's clusters.

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use lanyard_api::lanyard::SyncedSecret;
use serde_json::json;

use super::{AT_LENGTH, MIB, cap, full_size, is_refused, serves_a_neighbour};
use crate::access::{profile, publish};
use crate::fixture::{Fixture, all_clusters};
use crate::fleet::{self, EVENTUALLY};

#[tokio::test]
async fn a_secret_holds_one_mebibyte_and_not_a_byte_more() -> Result<()> {
    let fixture = Fixture::shared("limit-secret").await?;
    let east = fixture.join(fleet::east().await).await?;
    fixture.fleet.grant(&fixture.a, all_clusters()).await?;
    let operator = fixture.run().await?;
    cap::operator(&operator, cap::SMALL)?;

    let (a, b) = ("a".repeat(MIB / 2), "b".repeat(MIB / 2));
    let arrived = async || {
        for ns in [&fixture.a, &east] {
            let data = ns.data("full").await?.unwrap_or_default();
            assert!(data.values().eq([&a, &b]), "it differs on {}", ns.cluster.name());
        }
        anyhow::Ok(())
    };
    fixture.put("full", json!({"a": a, "b": b})).await?;
    let from = json!([{"sourceRef": {"name": "vault"}, "path": "full"}]);
    fixture.a.ask("full", json!({"from": from, "clusters": fixture.prod()})).await?;
    fixture.a.synced("full", "Synced", EVENTUALLY).await?;
    arrived().await?;

    fixture.put("full", json!({"a": a, "b": b, "c": "c"})).await?;
    is_refused(&fixture, "full", "a Secret's limit of 1 MiB").await?;
    serves_a_neighbour(&fixture, 2).await?;
    arrived().await?;
    fixture.finish(operator).await
}

/// The profiles all lead to one server, but each has its own connection and watch.
#[tokio::test]
async fn at_full_size_a_secret_reaches_a_thousand_clusters_and_no_more() -> Result<()> {
    if !full_size("1,000 clusters") {
        return Ok(());
    }
    let (fixture, member) =
        (Fixture::shared("limit-fleet").await?, fleet::start_member("one").await?);
    let there = fixture.join(&member).await?;
    let offered =
        profile(&member, "secretreader", json!({"clusterName": fixture.credential("one")}));
    let add = async |number: u32| publish(&fixture, &format!("c{number}"), offered.clone()).await;
    stream::iter(2..=1000).map(&add).buffer_unordered(8).try_collect::<Vec<_>>().await?;
    fixture.fleet.grant(&fixture.a, all_clusters()).await?;
    let operator = fixture.instance.run(&[]).await?;
    cap::operator(&operator, 160)?;

    fixture.a.ask("db", json!({"clusters": fixture.prod()})).await?;
    let everywhere = |synced: &SyncedSecret| {
        let clusters = synced.status.as_ref().and_then(|status| status.clusters.as_ref());
        clusters.is_some_and(|clusters| (clusters.selected, clusters.current) == (1000, 1000))
    };
    fixture.a.sees("db", AT_LENGTH, everywhere).await?;
    there.still_has_password("db", 1).await?;

    add(1001).await?;
    is_refused(&fixture, "db", "limit of 1000 clusters").await?;
    serves_a_neighbour(&fixture, 2).await?;
    there.still_has_password("db", 1).await?;
    fixture.finish(operator).await
}
