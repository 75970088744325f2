//! What one tenant, one event and one short fault cost everybody else.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use hyper::{Method, StatusCode};
use lanyard_api::multicluster::ClusterProfile;
use lanyard_sandbox::relay::{Request, Verdict};
use lanyard_sandbox::{Operator, wait};
use serde_json::json;

use crate::fixture::{Fixture, polls};
use crate::fleet::{self, EVENTUALLY};

async fn reconciles(operator: &Operator) -> Result<u64> {
    let page = operator.get("/metrics").await?;
    let series = page.lines().filter(|line| {
        line.starts_with("lanyard_passes_total") && line.contains("\"syncedsecret\"")
    });
    let count = series.filter_map(|line| line.rsplit(' ').next()?.parse::<u64>().ok()).sum();
    ensure!(count > 0, "{page}");
    Ok(count)
}

/// The count of reconciles, once it has stayed the same for two polls.
async fn settled(operator: &Operator) -> Result<u64> {
    wait::until("reconciles to stop", EVENTUALLY, async || {
        let before = reconciles(operator).await?;
        polls(operator, 2).await?;
        ensure!(reconciles(operator).await? == before, "they go on");
        Ok(before)
    })
    .await
}

#[tokio::test]
async fn unrelated_edits_reconcile_nothing_and_a_short_fault_of_the_hub_writes_nothing()
-> Result<()> {
    let fixture = Fixture::shared("wakes").await?;
    let east = fixture.join(fleet::east().await).await?;
    let relay = fixture.hub.relay()?;
    fixture.instance.reach_hub_at(relay.url());
    // A health probe that fell into the fault would be refused a read, and then wake its readers.
    let operator = fixture.instance.run(&["--log-level=debug", "--health-interval=2m"]).await?;
    fixture.deliver().await?;
    let before = (settled(&operator).await?, fixture.writes()?);

    let sources = json!({"group": "lanyard.dev", "kind": "SecretSource"});
    fixture.b.grant(&fixture.a, sources).await?;
    let profile = east.cluster.name();
    let noted = json!({"metadata": {"annotations": {"note": "x"}, "labels": {"colour": "red"}}});
    fixture.fleet.merge::<ClusterProfile>(profile, noted).await?;
    assert_eq!((settled(&operator).await?, fixture.writes()?), before);

    // Every watch ends, and each list fails once before it works again.
    let failure = json!({"kind": "Status", "code": 500, "message": "etcdserver: leader changed"});
    let mut failed = BTreeSet::new();
    let asked = relay.requests().len();
    relay.decide(move |request| {
        let is_list = request.query.contains("limit=") && !request.query.contains("watch=");
        if is_list && failed.insert(request.path.clone()) {
            return Verdict::Reply(StatusCode::INTERNAL_SERVER_ERROR, failure.to_string());
        }
        Verdict::Pass
    });
    relay.cut();
    wait::until("every watch to be open again", EVENTUALLY, async || {
        let requests = relay.requests();
        let watches = requests.iter().enumerate().filter(|(_, sent)| sent.query.contains("watch="));
        let (old, new): (Vec<_>, Vec<_>) = watches.partition(|(index, _)| *index < asked);
        let is_back = |path: &String| new.iter().any(|(_, sent)| sent.path == *path);
        ensure!(!old.is_empty() && old.iter().all(|(_, sent)| is_back(&sent.path)), "not yet");
        Ok(())
    })
    .await?;
    // A periodic read that falls into the fault wakes its namespace once. Telling everybody of the
    // fault and of its end would take at least two reconciles.
    let more = settled(&operator).await? - before.0;
    assert!(more <= 1, "{more} reconciles");
    assert_eq!(fixture.writes()?, before.1);

    let deselected = json!({"metadata": {"labels": {"env": "test"}}});
    fixture.fleet.merge::<ClusterProfile>(profile, deselected).await?;
    fixture.a.synced("db", "NoClusterSelected", EVENTUALLY).await?;
    fixture.finish(operator).await
}

#[tokio::test]
async fn a_namespace_whose_writes_hang_delays_no_other() -> Result<()> {
    let fixture = Fixture::shared("hung-writes").await?;
    fixture.source(&fixture.b).await?;
    let relay = fixture.hub.relay()?;
    fixture.instance.reach_hub_at(relay.url());
    let secrets = format!("/api/v1/namespaces/{}/secrets", fixture.a.namespace);
    let is_held =
        move |request: &Request| request.method == Method::POST && request.path == secrets;
    let holds = is_held.clone();
    relay.decide(move |request| if holds(request) { Verdict::Hold } else { Verdict::Pass });
    for number in 0..60 {
        fixture.a.ask(&format!("db-{number}"), json!({})).await?;
    }
    let operator = fixture.run().await?;
    let held = || relay.requests().iter().filter(|request| is_held(request)).count();
    wait::until("team a's writes to hang", EVENTUALLY, async || {
        ensure!(held() >= 16, "only {}", held());
        Ok(())
    })
    .await?;

    fixture.b.ask("db", json!({})).await?;
    fixture.b.has_password("db", 1, EVENTUALLY).await?;
    assert!(held() <= 18, "team b was served only after writes of team a had timed out");
    fixture.finish(operator).await
}
