//! Lanyard's connections to an API server, on a network that is not an idle loopback.

use std::time::Duration;

use anyhow::Result;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use lanyard_sandbox::relay::{Link, Verdict};
use serde_json::json;

use crate::fixture::Fixture;
use crate::fleet::{self, EVENTUALLY, reserve_core};
use crate::limits::cap;

#[tokio::test]
async fn two_connections_carry_everything_and_their_silence_costs_no_lease() -> Result<()> {
    let fixture = Fixture::shared("silenced").await?;
    let link = Link::to(fixture.hub.server())?;
    fixture.instance.reach_hub_at(link.url());
    let operator = fixture.instance.run(&["--leader-elect"]).await?;
    fixture.a.ask("db", json!({})).await?;
    fixture.a.synced("db", "Synced", EVENTUALLY).await?;
    assert_eq!(link.opened(), 2, "one for the lease, and one for all else");

    link.silence();
    fixture.a.ask("later", json!({})).await?;
    // A watch's own limit on silence is 150 s.
    fixture.a.has_password("later", 1, Duration::from_secs(60)).await?;
    assert!(!operator.process.log().contains("lost the lease"), "{}", operator.process.log());
    fixture.finish(operator).await
}

#[tokio::test]
async fn a_members_probes_watches_and_writes_share_one_connection() -> Result<()> {
    let (fixture, east) = (Fixture::shared("one-link").await?, fleet::east().await);
    let link = Link::to(east.server())?;
    let copies = fixture.join_with(east, &["--server", link.url()]).await?;
    let before = link.opened();
    let operator = fixture.instance.run(&["--health-interval=1s"]).await?;
    fixture.deliver().await?;
    fixture.rotate(2).await?;
    copies.has_password("db", 2, EVENTUALLY).await?;
    assert_eq!(link.opened() - before, 1);
    fixture.finish(operator).await
}

#[tokio::test]
async fn a_write_waits_for_retry_after_and_outlasts_a_slow_webhook() -> Result<()> {
    let fixture = Fixture::shared("patient").await?;
    let relay = fixture.hub.relay()?;
    let path = format!("/api/v1/namespaces/{}/secrets", fixture.a.namespace);
    let mut verdicts =
        [Verdict::RetryAfter(2), Verdict::Delay(Duration::from_secs(11))].into_iter();
    let secrets = path.clone();
    relay.decide(move |request| match request.method == "POST" && request.path == secrets {
        true => verdicts.next().unwrap_or(Verdict::Pass),
        false => Verdict::Pass,
    });
    fixture.instance.reach_hub_at(relay.url());
    let operator = fixture.run().await?;
    fixture.a.ask("db", json!({})).await?;
    fixture.a.synced("db", "Synced", EVENTUALLY).await?;

    let mut creates = relay.requests();
    creates.retain(|request| request.method == "POST" && request.path == path);
    let [refused, slow] = &creates[..] else { panic!("{creates:?}") };
    assert!(slow.at - refused.at >= Duration::from_secs(2));
    fixture.finish(operator).await
}

#[tokio::test]
async fn a_list_may_be_larger_than_the_operators_memory() -> Result<()> {
    let _core = reserve_core().await;
    let fixture = Fixture::shared("long-list").await?;
    let link = Link::to(fixture.hub.server())?;
    fixture.instance.reach_hub_at(link.url());
    let operator = fixture.run().await?;
    fixture.a.ask("db", json!({})).await?;
    fixture.a.has_password("db", 1, EVENTUALLY).await?;
    cap::operator(&operator, cap::SMALL)?;

    // 35 MB of JSON, under the labels that the operator lists.
    let labels = fixture.a.secret("db").await?.labels().clone();
    let large = json!({"metadata": {"labels": labels}, "stringData": {"a": "x".repeat(1_000_000)}});
    for index in 0..26 {
        fixture.a.apply::<Secret>(&format!("large-{index}"), large.clone()).await?;
    }
    // Only a new list can tell it of this deletion.
    link.silence();
    fixture.a.delete::<Secret>("db").await?;
    link.cut();
    fixture.a.has_password("db", 1, EVENTUALLY).await?;
    for index in 0..26 {
        fixture.a.delete::<Secret>(&format!("large-{index}")).await?;
    }
    fixture.finish(operator).await
}
