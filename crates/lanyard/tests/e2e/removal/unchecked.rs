//! What the operator cannot decode or list is neither deleted nor Ready.

use std::time::Duration;

use anyhow::{Result, ensure};
use hyper::{Method, StatusCode};
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::ResourceExt;
use lanyard_api::lanyard::SyncedSecret;
use lanyard_sandbox::relay::Verdict;
use lanyard_sandbox::{Exit, wait};
use serde_json::json;

use crate::explain::blames;
use crate::fixture::{Fixture, message, polls};
use crate::fleet::commands::kubectl;
use crate::fleet::{self, EVENTUALLY};
use crate::onepassword::warned;

#[tokio::test]
async fn an_object_that_cannot_be_decoded_keeps_its_secrets_and_says_so() -> Result<()> {
    let fixture = Fixture::shared("undecodable").await?;
    let (a, east) = (&fixture.a, fixture.join(fleet::east().await).await?);
    let operator = fixture.run().await?;
    fixture.deliver().await?;
    let before = east.secret("db").await?;

    // The API server takes this for an integer, and passes it on as it is.
    let from = json!([{"sourceRef": {"name": "vault"}, "path": "db", "version": 1.000_000_000_1}]);
    let patch = json!({"spec": {"from": from}}).to_string();
    Exit::of(fixture.hub.kubectl([
        "patch",
        "syncedsecret",
        "db",
        "-n",
        &a.namespace,
        "--type=merge",
        "-p",
        &patch,
    ]))
    .await?
    .success()?;
    let read = format!(
        "get syncedsecret db -n {} -o jsonpath={{.status.conditions[0].reason}},{{.metadata.resourceVersion}}",
        a.namespace
    );
    let status = wait::until("the status to say so", EVENTUALLY, async || {
        assert_eq!(east.data("db").await?.map(|data| data.len()), Some(1), "the copy was removed");
        let status = kubectl(fixture.hub, &read).await?;
        ensure!(status.starts_with("Unreadable,"), "{status}");
        Ok(status)
    })
    .await?;
    warned(a, "db", "Unreadable", "spec.from[0].version").await?;
    blames(a, "syncedsecret/db", "Decoding", "spec.from[0].version").await?;

    // It stops no neighbour, and a restart neither removes the copy nor writes the status again.
    operator.process.kill()?;
    let operator = fixture.run().await?;
    a.ask("neighbour", json!({"clusters": fixture.prod()})).await?;
    a.synced("neighbour", "Synced", EVENTUALLY).await?;
    polls(&operator, 2).await?;
    assert_eq!(kubectl(fixture.hub, &read).await?, status);

    fixture.deliver().await?;
    assert_eq!(east.secret("db").await?, before);
    fixture.finish(operator).await
}

#[tokio::test]
async fn a_rejected_token_shows_in_ready_with_no_change_due() -> Result<()> {
    let fixture = Fixture::shared("revoked").await?;
    let (east, west) = (fleet::east().await, fleet::west().await);
    let copies = [fixture.join(east).await?, fixture.join(west).await?];
    let operator = fixture.instance.run(&["--health-interval=1s"]).await?;
    fixture.deliver().await?;

    for cluster in [east, west] {
        let accounts = crate::test_namespace::TestNamespace::new(cluster, "lanyard-access");
        let listed = accounts.api::<ServiceAccount>().list(&Default::default()).await?;
        let account =
            listed.iter().find(|account| account.name_any().starts_with("revoked.")).unwrap();
        accounts.delete::<ServiceAccount>(&account.name_any()).await?;
    }
    let both_rejected = |synced: &SyncedSecret| {
        let failing = synced
            .status
            .iter()
            .flat_map(|status| &status.clusters)
            .flat_map(|clusters| &clusters.failing);
        failing.filter(|failure| failure.reason == "CredentialRejected").count() == 2
    };
    fixture.a.sees("db", EVENTUALLY, both_rejected).await?;
    fixture.a.synced("db", "ClustersNotCurrent", EVENTUALLY).await?;
    let tree = crate::explain::explain(&fixture.a, "syncedsecret/db", "tree").await?;
    assert_eq!(
        (tree.code, tree.stdout.matches("[BROKEN]").count()),
        (Some(1), 2),
        "{}",
        tree.stdout
    );
    for copy in copies {
        copy.still_has_password("db", 1).await?;
    }
    fixture.finish(operator).await
}

#[tokio::test]
#[ignore = "slow; run with --include-ignored"]
async fn a_cache_that_cannot_be_filled_for_a_minute_ends_ready() -> Result<()> {
    let fixture = Fixture::shared("unfilled").await?;
    let (a, b, instance) = (&fixture.a, &fixture.b, &fixture.instance);
    fixture.source(b).await?;
    let relay = fixture.hub.relay()?;
    instance.reach_hub_at(relay.url());
    let _operator = fixture.run().await?;
    for ns in [a, b] {
        ns.ask("db", json!({})).await?;
        ns.synced("db", "Synced", EVENTUALLY).await?;
    }

    let refused = [format!("{}/secrets", a.namespace), format!("{}/syncedsecrets", b.namespace)];
    relay.decide(move |request| {
        if request.method == Method::GET && refused.iter().any(|list| request.path.ends_with(list))
        {
            Verdict::Reply(StatusCode::TOO_MANY_REQUESTS, String::new())
        } else {
            Verdict::Pass
        }
    });
    relay.cut();
    fixture.rotate(2).await?;
    for (ns, list) in [(a, "list secrets"), (b, "list syncedsecrets")] {
        let failing =
            ns.synced("db", "CacheUnavailable", Duration::from_secs(60) + EVENTUALLY).await?;
        assert!(message(&failing).contains(list), "{}", message(&failing));
        ns.still_has_password("db", 1).await?;
    }
    blames(a, "syncedsecret/db", "Secret unfilled-a/db", "over a minute").await?;
    let doctor = instance.admin(&["doctor"]).await?;
    assert!(doctor.code == Some(1) && doctor.stdout.contains("over a minute"), "{doctor:?}");

    relay.pass_all();
    for ns in [a, b] {
        ns.synced("db", "Synced", EVENTUALLY).await?;
        ns.has_password("db", 2, EVENTUALLY).await?;
    }
    Ok(())
}
