//! One failing part stops only what depends on it, is named, and recovers unaided.

use anyhow::Result;
use k8s_openapi::api::core::v1::Event;
use k8s_openapi::api::rbac::v1::RoleBinding;
use lanyard_api::lanyard::{SecretSource, SyncedSecret};
use lanyard_sandbox::{Instance, Vault, wait};
use serde_json::json;

use crate::fixture::{Fixture, message, password, polls, shows};
use crate::fleet::{self, EVENTUALLY, create_namespaces};
use crate::test_namespace::TestNamespace;

#[tokio::test]
async fn a_sealed_or_hung_vault_stops_only_its_own_secrets() -> Result<()> {
    let (own, other) = (Vault::start().await?, fleet::vault().await);
    let fixture = Fixture::new("sealed", fleet::hub().await, &own, &[]).await?;
    let east = fixture.join(fleet::east().await).await?;
    let neighbour = Fixture::new("sealed", fixture.hub, other, &[]).await?;
    neighbour.source(&fixture.b).await?;
    fixture.source(&fixture.a).await?;
    fixture.b.ask("db", json!({})).await?;
    let operator = fixture.run().await?;
    fixture.deliver().await?;

    own.seal().await?;
    let failing = fixture.a.synced("db", "SourceUnavailable", EVENTUALLY).await?;
    assert!(message(&failing).contains("sealed"), "{}", message(&failing));
    fixture.a.reports::<SecretSource>("vault", "SourceUnavailable", EVENTUALLY).await?;
    shows(&operator, "/metrics", r#"name="db",reason="SourceUnavailable"} 1"#).await?;
    polls(&operator, 6).await?;
    neighbour.rotate(2).await?;
    fixture.b.has_password("db", 2, EVENTUALLY).await?;
    fixture.a.still_has_password("db", 1).await?;
    east.still_has_password("db", 1).await?;

    own.unseal().await?;
    fixture.rotate(3).await?;
    east.has_password("db", 3, EVENTUALLY).await?;
    fixture.a.synced("db", "Synced", EVENTUALLY).await?;
    wait::until("one event for each revision, failure and recovery", EVENTUALLY, async || {
        let filter = kube::api::ListParams::default().fields("involvedObject.name=db");
        let mut reasons: Vec<_> = fixture
            .a
            .api::<Event>()
            .list(&filter)
            .await?
            .into_iter()
            .filter_map(|event| event.reason)
            .collect();
        // The SyncedSecret may have been seen a moment before its grant, which is one more of each.
        let early = reasons.iter().filter(|reason| *reason == "RefNotPermitted").count();
        reasons.sort();
        let expected = [
            vec!["NewRevision"; 2],
            vec!["RefNotPermitted"; early],
            vec!["SourceUnavailable"],
            vec!["Synced"; early + 1],
        ];
        anyhow::ensure!(reasons == expected.concat(), "{reasons:?}");
        Ok(())
    })
    .await?;

    own.pause()?;
    neighbour.rotate(4).await?;
    fixture.b.has_password("db", 4, EVENTUALLY).await?;
    let failing = fixture.a.synced("db", "SourceUnavailable", EVENTUALLY).await?;
    assert!(message(&failing).contains("did not answer"), "{}", message(&failing));
    own.resume()?;
    fixture.a.synced("db", "Synced", EVENTUALLY).await?;
    fixture.finish(operator).await
}

#[tokio::test]
async fn a_stopped_or_hung_cluster_is_named_and_catches_up() -> Result<()> {
    let fixture = Fixture::shared("away").await?;
    let cluster = fleet::start_member("away").await?;
    let (east, away) = (fixture.join(fleet::east().await).await?, fixture.join(&cluster).await?);
    let operator = fixture.run().await?;
    fixture.deliver().await?;
    let names_the_cluster = |synced: &SyncedSecret| {
        let clusters = synced.status.as_ref().and_then(|status| status.clusters.as_ref());
        clusters.is_some_and(|clusters| {
            clusters.current == 1 && matches!(&clusters.failing[..], [one] if one.name == "away" && one.reason == "ClusterUnreachable")
        })
    };

    cluster.stop().await?;
    fixture.a.sees("db", EVENTUALLY, names_the_cluster).await?;
    fixture.a.synced("db", "ClustersNotCurrent", EVENTUALLY).await?;
    fixture.rotate(2).await?;
    east.has_password("db", 2, EVENTUALLY).await?;
    cluster.restart().await?;
    away.has_password("db", 2, EVENTUALLY).await?;
    fixture.a.synced("db", "Synced", EVENTUALLY).await?;

    cluster.pause()?;
    for version in [3, 4] {
        fixture.rotate(version).await?;
        east.has_password("db", version, EVENTUALLY).await?;
    }
    fixture.a.sees("db", EVENTUALLY, names_the_cluster).await?;
    cluster.resume()?;
    away.has_password("db", 4, EVENTUALLY).await?;
    fixture.a.synced("db", "Synced", EVENTUALLY).await?;
    fixture.finish(operator).await
}

#[tokio::test]
async fn an_unbound_or_absent_namespace_stops_no_other_and_is_picked_up() -> Result<()> {
    let late = "unbound-late";
    let fixture = Fixture::new(
        "unbound",
        fleet::hub().await,
        fleet::vault().await,
        &["--watch-namespaces", late],
    )
    .await?;
    fixture.source(&fixture.b).await?;
    fixture.b.ask("db", json!({})).await?;
    fixture.b.delete::<RoleBinding>("unbound:watched").await?;
    let operator = fixture.run().await?;

    fixture.a.ask("db", json!({})).await?;
    fixture.a.has_password("db", 1, EVENTUALLY).await?;
    for namespace in [&fixture.b.namespace, late] {
        shows(
            &operator,
            "/readyz",
            &format!("cannot watch syncedsecrets in {namespace} on the hub"),
        )
        .await?;
    }
    let from =
        json!([{"sourceRef": {"namespace": fixture.b.namespace, "name": "vault"}, "path": "db"}]);
    fixture.a.ask("borrowed", json!({"from": from})).await?;
    let failing = fixture.a.synced("borrowed", "Forbidden", EVENTUALLY).await?;
    assert!(
        message(&failing)
            .contains(&format!("list referencegrants in namespace {}", fixture.b.namespace))
    );
    assert_eq!(fixture.b.data("db").await?, None);

    create_namespaces(fixture.hub, &[late]).await?;
    let late = TestNamespace::new(fixture.hub, late);
    fixture.source(&late).await?;
    late.ask("db", json!({})).await?;
    fixture.instance.reinstall().await?;
    fixture.b.has_password("db", 1, EVENTUALLY).await?;
    late.has_password("db", 1, EVENTUALLY).await?;
    fixture.a.synced("borrowed", "RefNotPermitted", EVENTUALLY).await?;
    fixture.finish(operator).await
}

#[tokio::test]
async fn a_killed_operator_loses_nothing() -> Result<()> {
    let fixture = Fixture::shared("killed").await?;
    let east = fixture.join(fleet::east().await).await?;
    let mut operator = fixture.run().await?;
    fixture.deliver().await?;

    // Each kill comes at another point of the work on a batch.
    let names = |round| (0..8).map(move |index| format!("s{round}-{index}"));
    for round in 0..4 {
        for name in names(round) {
            fixture.a.ask(&name, json!({"clusters": fixture.prod()})).await?;
        }
        operator.process.kill()?;
        east.still_has_password("db", round + 1).await?;
        fixture.rotate(round + 2).await?;
        for name in names(round).step_by(2) {
            fixture.a.delete::<SyncedSecret>(&name).await?;
        }
        operator = fixture.run().await?;
        east.has_password("db", round + 2, EVENTUALLY).await?;
    }
    for (index, name) in (0..4).flat_map(names).enumerate() {
        if index % 2 == 0 {
            fixture.forgets(&name).await?;
            assert_eq!(east.data(&name).await?, None, "{name}");
        } else {
            east.holds(&name, &[("password", &password(5))], EVENTUALLY).await?;
            fixture.a.synced(&name, "Synced", EVENTUALLY).await?;
        }
    }
    fixture.finish(operator).await
}

#[tokio::test]
async fn a_cluster_wide_instance_waits_for_a_missing_grant_crd() -> Result<()> {
    let hub = fleet::start_member("bare").await?;
    let fixture = Fixture::new("no-grant-crd", &hub, fleet::vault().await, &[]).await?;
    fixture.instance.admin(&["uninstall"]).await?.success()?;
    let instance = Instance::install(fleet::binary(), &hub, "wide", &[]).await?;
    let crd = ["delete", "crd", "referencegrants.gateway.networking.k8s.io"];
    lanyard_sandbox::Exit::of(hub.kubectl(crd)).await?.success()?;
    let operator = instance.run(&[]).await?;

    let from =
        json!([{"sourceRef": {"namespace": fixture.a.namespace, "name": "vault"}, "path": "db"}]);
    fixture.b.ask("db", json!({"from": from})).await?;
    fixture.b.synced("db", "RefNotPermitted", EVENTUALLY).await?;

    instance.reinstall().await?;
    fixture.a.grant(&fixture.b, json!({"group": "lanyard.dev", "kind": "SecretSource"})).await?;
    fixture.b.has_password("db", 1, EVENTUALLY).await?;
    fixture.finish(operator).await
}

#[tokio::test]
async fn a_guests_bad_paths_do_not_take_a_shared_source_down() -> Result<()> {
    let fixture = Fixture::shared("guest").await?;
    fixture.a.grant(&fixture.b, json!({"group": "lanyard.dev", "kind": "SecretSource"})).await?;
    fixture.a.ask("db", json!({})).await?;
    let operator = fixture.run().await?;
    fixture.a.synced("db", "Synced", EVENTUALLY).await?;

    let source = json!({"namespace": fixture.a.namespace, "name": "vault"});
    for (name, odd) in [("unprintable", "\u{200b}".to_owned()), ("long", "x".repeat(2000))] {
        let from: Vec<_> = (0..64)
            .map(|index| json!({"sourceRef": source, "path": format!("{index}{odd}")}))
            .collect();
        fixture.b.ask(name, json!({"from": from})).await?;
        let failing = fixture.b.synced(name, "InvalidSpec", EVENTUALLY).await?;
        assert!(message(&failing).contains("not a valid path"), "{}", message(&failing));
    }
    polls(&operator, 4).await?;
    let log = operator.process.log();
    let of_the_host = format!(r#""object":"{}/"#, fixture.a.namespace);
    let lines = Vec::from_iter(log.lines().filter(|line| line.contains(&of_the_host)));
    let is_first_delivery = matches!(lines[..], [revision, write]
        if revision.contains("the revision has changed") && write.contains("wrote a Secret"));
    assert!(is_first_delivery, "{log}");
    fixture.finish(operator).await
}
