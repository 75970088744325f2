//! `lanyard cluster add` on a cluster that the hub knows.

use anyhow::Result;
use k8s_openapi::api::core::v1::{Namespace, Secret};
use k8s_openapi::api::rbac::v1::RoleBinding;
use kube::ResourceExt;
use lanyard_api::multicluster::ClusterProfile;
use lanyard_runtime::Key;
use serde_json::{Value, json};

use super::{Setup, admin, follow};
use crate::fixture::{Fixture, all_clusters, message};
use crate::fleet::commands::assert_refused;
use crate::fleet::{self, EVENTUALLY, create_namespaces};
use crate::test_namespace::TestNamespace;

/// All of the cluster's settings on the hub.
async fn settings(setup: &Setup) -> Result<Value> {
    let (mut credential, profile) = (setup.credential("east").await?, setup.profile("east").await?);
    credential
        .annotations_mut()
        .retain(|key, _| !key.ends_with("expires") && !key.ends_with("renew-at"));
    Ok(json!([credential.labels(), credential.annotations(), profile.labels(), profile.status]))
}

#[tokio::test]
async fn another_clusters_kubeconfig_replaces_no_token() -> Result<()> {
    let (east, west) = (fleet::east().await, fleet::west().await);
    let setup = Setup::new("cl-wrong", east).await?;
    setup.add(east, &format!("--namespaces {}", setup.teams[0])).await?;
    let before = setup.credential("east").await?;

    let line = format!("add east --server {}", east.server());
    assert_refused(
        &setup.run(&line, Some(west.kubeconfig())).await?,
        1,
        "pass the right kubeconfig",
    );
    assert_eq!(setup.credential("east").await?, before);
    Ok(())
}

#[tokio::test]
async fn omitted_flags_keep_their_values_and_each_can_be_turned_off() -> Result<()> {
    let east = fleet::east().await;
    let setup = Setup::new("cl-keep", east).await?;
    let [a, b, c] = &setup.teams;
    let alias = east.server().replace("127.0.0.1", "localhost");
    let all = format!(
        "--namespaces {a},{b} --label env=prod --label zone=1 --allow-restarts --server {alias} --token-lifetime 2h"
    );
    assert!(setup.add(east, &all).await?.starts_with("Added "));
    let edit = json!({"metadata": {"labels": {"zone": "edited"}}});
    TestNamespace::new(setup.hub, &setup.fleet).merge::<ClusterProfile>("east", edit).await?;
    let (before, [objects, _]) = (settings(&setup).await?, setup.versions(east).await?);

    let named = setup.add(east, &format!("--namespaces {a}")).await?;
    assert_eq!(settings(&setup).await?, before);
    let bare = setup.run("add east", Some(east.kubeconfig())).await?.success()?;
    assert_eq!(settings(&setup).await?, before);
    assert_eq!(setup.versions(east).await?[0], objects);
    for output in [named, bare] {
        assert!(
            output.starts_with("Updated ") && output.contains("No setting changes"),
            "{output}"
        );
    }
    let printed = setup.add(east, &format!("--namespaces {c} --print")).await?;
    for kept in [&format!("{a},{b},{c}"), "env: prod", "lanyard-restarts", &alias, "7200s"] {
        assert!(printed.contains(kept), "{kept}: {printed}");
    }
    // The kept address does not vouch for the kubeconfig.
    let other = setup.run("add east", Some(fleet::west().await.kubeconfig())).await?;
    assert_refused(&other, 1, "is another cluster");
    let typo = setup.run("add east --remove-label evn", Some(east.kubeconfig())).await?;
    assert!(typo.stderr.contains("evn is not among the cluster's labels [env,zone]"), "{typo:?}");

    let off = format!(
        "--remove-namespaces {b} --remove-label env --allow-restarts=false --reset-server --token-lifetime 30d"
    );
    let untouched = setup.versions(east).await?;
    let plan = setup.add(east, &format!("{off} --dry-run")).await?;
    assert_eq!(setup.versions(east).await?, untouched);
    let done = setup.add(east, &off).await?;
    for line in [
        "- label env: was prod",
        &format!("- namespace {b}: was bound"),
        "~ restarts: allowed -> not allowed",
        &format!("~ server: {alias} -> {}", east.server()),
        "~ token lifetime: 2h -> 30d",
        &format!("- RoleBinding {a}/lanyard-restarts.cl-keep.hub"),
    ] {
        assert!(plan.contains(line) && done.contains(line), "{line}: {plan}{done}");
    }
    let row = &setup.list().await?[0];
    assert_eq!(
        json!([row["labels"], row["namespaces"], row["allowRestarts"], row["server"]]),
        json!([{"zone": "edited"}, [a], false, east.server()])
    );
    Ok(())
}

#[tokio::test]
async fn a_deleted_credential_or_namespace_does_not_cost_the_rest() -> Result<()> {
    let east = fleet::east().await;
    let setup = Setup::new("cl-lost", east).await?;
    let [a, b, _] = &setup.teams;
    setup.add(east, &format!("--namespaces {a},{b} --label env=prod")).await?;
    let before = settings(&setup).await?;
    admin(setup.hub).delete(&setup.credential("east").await?).await?;
    // East runs no controllers, so the namespace stays Terminating, without its binding.
    let namespace = admin(east).get::<Namespace>(&Key::cluster_scoped(b)).await?.unwrap();
    TestNamespace::new(east, b).delete::<RoleBinding>("lanyard-delivery.cl-lost.hub").await?;
    admin(east).delete(&namespace).await?;

    let exit = setup.run("add east", Some(east.kubeconfig())).await?;
    assert!(
        exit.code == Some(0) && exit.stderr.contains(&format!("--remove-namespaces {b}")),
        "{exit:?}"
    );
    assert_eq!(settings(&setup).await?, before);
    Ok(())
}

#[tokio::test]
async fn following_the_advice_in_a_status_fixes_it_and_costs_no_copy() -> Result<()> {
    let (fixture, east) = (Fixture::shared("cl-advice").await?, fleet::east().await);
    create_namespaces(east, &[&fixture.a.namespace]).await?;
    fixture
        .instance
        .add_cluster(east, &["--namespaces", &fixture.a.namespace, "--label=env=prod"])
        .await?;
    // With no delay, a lost label would show at once.
    let operator = fixture.instance.run(&["--removal-delay=0s"]).await?;
    fixture.deliver().await?;
    let copy = fixture.a.on(east).secret("db").await?;

    // Team b's namespace does not exist on east.
    fixture.source(&fixture.b).await?;
    fixture.fleet.grant(&fixture.b, all_clusters()).await?;
    fixture.b.ask("db", json!({"clusters": fixture.prod()})).await?;
    let failing = fixture.b.synced("db", "ClustersNotCurrent", EVENTUALLY).await?;
    assert!(message(&failing).contains("cl-advice-b does not exist"), "{}", message(&failing));
    let output = follow(message(&failing), fixture.hub, east).await?;
    assert!(output.contains("SyncedSecret cl-advice-b/db: its namespace is bound"), "{output}");
    fixture.b.on(east).has_password("db", 1, EVENTUALLY).await?;

    let rejected = json!({"stringData": {"token": "revoked"}});
    fixture.own().merge::<Secret>(&fixture.credential("east"), rejected).await?;
    let failing = fixture.a.synced("db", "ClustersNotCurrent", EVENTUALLY).await?;
    follow(message(&failing), fixture.hub, east).await?;
    fixture.rotate(2).await?;
    for team in [&fixture.a, &fixture.b] {
        team.on(east).has_password("db", 2, EVENTUALLY).await?;
    }
    assert_eq!(fixture.a.on(east).secret("db").await?.uid(), copy.uid());

    let plan = fixture.instance.add_cluster(east, &["--label=env=test", "--dry-run"]).await?;
    for line in [
        "~ label env: prod -> test",
        "SyncedSecret cl-advice-a/db: ",
        "SyncedSecret cl-advice-b/db: ",
    ] {
        assert!(plan.contains(line), "{plan}");
    }
    fixture.finish(operator).await
}
