//! One failing part stops only what depends on it, is named, and recovers unaided.

use anyhow::Result;
use k8s_openapi::api::core::v1::Event;
use k8s_openapi::api::rbac::v1::RoleBinding;
use lanyard_api::lanyard::{SecretSource, SyncedSecret};
use lanyard_sandbox::{Instance, Vault, wait};
use serde_json::json;

use crate::fleet::{self, EVENTUALLY, create_namespaces};
use crate::place::Place;
use crate::scene::{Scene, message, password, polls, shows};

#[tokio::test]
async fn a_sealed_or_hung_vault_stops_only_its_own_secrets() -> Result<()> {
    let (own, other) = (Vault::start().await?, fleet::vault().await);
    let scene = Scene::new("sealed", fleet::hub().await, &own, &[]).await?;
    let east = scene.join(fleet::east().await).await?;
    let neighbour = Scene::new("sealed", scene.hub, other, &[]).await?;
    neighbour.source(&scene.b).await?;
    scene.source(&scene.a).await?;
    scene.b.ask("db", json!({})).await?;
    let operator = scene.run().await?;
    scene.deliver().await?;

    own.seal().await?;
    let failing = scene.a.synced("db", "SourceUnavailable", EVENTUALLY).await?;
    assert!(message(&failing).contains("sealed"), "{}", message(&failing));
    scene.a.reports::<SecretSource>("vault", "SourceUnavailable", EVENTUALLY).await?;
    shows(&operator, "/metrics", r#"name="db",reason="SourceUnavailable"} 1"#).await?;
    polls(&operator, 6).await?;
    neighbour.rotate(2).await?;
    scene.b.has_password("db", 2, EVENTUALLY).await?;
    scene.a.still_has_password("db", 1).await?;
    east.still_has_password("db", 1).await?;

    own.unseal().await?;
    scene.rotate(3).await?;
    east.has_password("db", 3, EVENTUALLY).await?;
    scene.a.synced("db", "Synced", EVENTUALLY).await?;
    wait::until("one event for the failure and one for the recovery", EVENTUALLY, async || {
        let filter = kube::api::ListParams::default().fields("involvedObject.name=db");
        let mut reasons: Vec<_> = scene
            .a
            .api::<Event>()
            .list(&filter)
            .await?
            .into_iter()
            .filter_map(|it| it.reason)
            .collect();
        // The SyncedSecret may have been seen a moment before its grant, which is one more of each.
        let early = reasons.iter().filter(|reason| *reason == "RefNotPermitted").count();
        reasons.sort();
        let expected =
            [vec!["RefNotPermitted"; early], vec!["SourceUnavailable"], vec!["Synced"; early + 1]];
        anyhow::ensure!(reasons == expected.concat(), "{reasons:?}");
        Ok(())
    })
    .await?;

    own.pause()?;
    neighbour.rotate(4).await?;
    scene.b.has_password("db", 4, EVENTUALLY).await?;
    let failing = scene.a.synced("db", "SourceUnavailable", EVENTUALLY).await?;
    assert!(message(&failing).contains("did not answer"), "{}", message(&failing));
    own.resume()?;
    scene.a.synced("db", "Synced", EVENTUALLY).await?;
    scene.finish(operator).await
}

#[tokio::test]
async fn a_stopped_or_hung_cluster_is_named_and_catches_up() -> Result<()> {
    let scene = Scene::shared("away").await?;
    let cluster = fleet::start_member("away").await?;
    let (east, away) = (scene.join(fleet::east().await).await?, scene.join(&cluster).await?);
    let operator = scene.run().await?;
    scene.deliver().await?;
    let names_the_cluster = |synced: &SyncedSecret| {
        let clusters = synced.status.as_ref().and_then(|status| status.clusters.as_ref());
        clusters.is_some_and(|it| {
            it.current == 1 && matches!(&it.failing[..], [one] if one.name == "away" && one.reason == "ClusterUnreachable")
        })
    };

    cluster.stop().await?;
    scene.a.sees("db", EVENTUALLY, names_the_cluster).await?;
    scene.a.synced("db", "ClustersNotCurrent", EVENTUALLY).await?;
    scene.rotate(2).await?;
    east.has_password("db", 2, EVENTUALLY).await?;
    cluster.restart().await?;
    away.has_password("db", 2, EVENTUALLY).await?;
    scene.a.synced("db", "Synced", EVENTUALLY).await?;

    cluster.pause()?;
    for version in [3, 4] {
        scene.rotate(version).await?;
        east.has_password("db", version, EVENTUALLY).await?;
    }
    scene.a.sees("db", EVENTUALLY, names_the_cluster).await?;
    cluster.resume()?;
    away.has_password("db", 4, EVENTUALLY).await?;
    scene.a.synced("db", "Synced", EVENTUALLY).await?;
    scene.finish(operator).await
}

#[tokio::test]
async fn an_unbound_or_absent_namespace_stops_no_other_and_is_picked_up() -> Result<()> {
    let late = "unbound-late";
    let scene = Scene::new(
        "unbound",
        fleet::hub().await,
        fleet::vault().await,
        &["--watch-namespaces", late],
    )
    .await?;
    scene.source(&scene.b).await?;
    scene.b.ask("db", json!({})).await?;
    scene.b.delete::<RoleBinding>("unbound:watched").await?;
    let operator = scene.run().await?;

    scene.a.ask("db", json!({})).await?;
    scene.a.has_password("db", 1, EVENTUALLY).await?;
    for namespace in [&scene.b.namespace, late] {
        shows(
            &operator,
            "/readyz",
            &format!("cannot watch syncedsecrets in {namespace} on the hub"),
        )
        .await?;
    }
    let from =
        json!([{"sourceRef": {"namespace": scene.b.namespace, "name": "vault"}, "path": "db"}]);
    scene.a.ask("borrowed", json!({"from": from})).await?;
    let failing = scene.a.synced("borrowed", "Forbidden", EVENTUALLY).await?;
    assert!(
        message(&failing)
            .contains(&format!("list referencegrants in namespace {}", scene.b.namespace))
    );
    assert_eq!(scene.b.data("db").await?, None);

    create_namespaces(scene.hub, &[late]).await?;
    let late = Place::new(scene.hub, late);
    scene.source(&late).await?;
    late.ask("db", json!({})).await?;
    scene.instance.reinstall().await?;
    scene.b.has_password("db", 1, EVENTUALLY).await?;
    late.has_password("db", 1, EVENTUALLY).await?;
    scene.a.synced("borrowed", "RefNotPermitted", EVENTUALLY).await?;
    scene.finish(operator).await
}

#[tokio::test]
async fn a_killed_operator_loses_nothing() -> Result<()> {
    let scene = Scene::shared("killed").await?;
    let east = scene.join(fleet::east().await).await?;
    let mut operator = scene.run().await?;
    scene.deliver().await?;

    // Each kill comes at another point of the work on a batch.
    let names = |round| (0..8).map(move |index| format!("s{round}-{index}"));
    for round in 0..4 {
        for name in names(round) {
            scene.a.ask(&name, json!({"clusters": scene.prod()})).await?;
        }
        operator.process.kill()?;
        east.still_has_password("db", round + 1).await?;
        scene.rotate(round + 2).await?;
        for name in names(round).step_by(2) {
            scene.a.delete::<SyncedSecret>(&name).await?;
        }
        operator = scene.run().await?;
        east.has_password("db", round + 2, EVENTUALLY).await?;
    }
    for (index, name) in (0..4).flat_map(names).enumerate() {
        if index % 2 == 0 {
            scene.forgets(&name).await?;
            assert_eq!(east.data(&name).await?, None, "{name}");
        } else {
            east.holds(&name, &[("password", &password(5))], EVENTUALLY).await?;
            scene.a.synced(&name, "Synced", EVENTUALLY).await?;
        }
    }
    scene.finish(operator).await
}

#[tokio::test]
async fn a_cluster_wide_instance_waits_for_a_missing_grant_crd() -> Result<()> {
    let hub = fleet::start_member("bare").await?;
    let scene = Scene::new("no-grant-crd", &hub, fleet::vault().await, &[]).await?;
    scene.instance.admin(&["uninstall"]).await?.success()?;
    let instance = Instance::install(fleet::binary(), &hub, "wide", &[]).await?;
    let crd = ["delete", "crd", "referencegrants.gateway.networking.k8s.io"];
    lanyard_sandbox::Exit::of(hub.kubectl(crd)).await?.success()?;
    let operator = instance.run(&[]).await?;

    let from =
        json!([{"sourceRef": {"namespace": scene.a.namespace, "name": "vault"}, "path": "db"}]);
    scene.b.ask("db", json!({"from": from})).await?;
    scene.b.synced("db", "RefNotPermitted", EVENTUALLY).await?;

    instance.reinstall().await?;
    scene.a.grant(&scene.b, json!({"group": "lanyard.dev", "kind": "SecretSource"})).await?;
    scene.b.has_password("db", 1, EVENTUALLY).await?;
    scene.finish(operator).await
}

#[tokio::test]
async fn a_guests_bad_paths_do_not_take_a_shared_source_down() -> Result<()> {
    let scene = Scene::shared("guest").await?;
    scene.a.grant(&scene.b, json!({"group": "lanyard.dev", "kind": "SecretSource"})).await?;
    scene.a.ask("db", json!({})).await?;
    let operator = scene.run().await?;
    scene.a.synced("db", "Synced", EVENTUALLY).await?;

    let source = json!({"namespace": scene.a.namespace, "name": "vault"});
    for (name, odd) in [("unprintable", "\u{200b}".to_owned()), ("long", "x".repeat(2000))] {
        let from: Vec<_> = (0..64)
            .map(|index| json!({"sourceRef": source, "path": format!("{index}{odd}")}))
            .collect();
        scene.b.ask(name, json!({"from": from})).await?;
        let failing = scene.b.synced(name, "InvalidSpec", EVENTUALLY).await?;
        assert!(message(&failing).contains("not a valid path"), "{}", message(&failing));
    }
    polls(&operator, 4).await?;
    let log = operator.process.log();
    assert!(!log.contains(&format!(r#""object":"{}/"#, scene.a.namespace)), "{log}");
    scene.finish(operator).await
}
