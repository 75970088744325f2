//! Each further way for a secret to travel, as `explain`, `map` and `doctor` tell it.

use anyhow::Result;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::api::rbac::v1::RoleBinding;
use lanyard_api::lanyard::{ClusterGrant, SyncedSecret};
use serde_json::{Value, json};

use super::{blames, mend, whole};
use crate::fixture::{Fixture, MARKER};
use crate::fleet::{self, EVENTUALLY};

#[tokio::test]
async fn grants_of_each_kind_are_asked_for_and_an_item_is_followed_through_them() -> Result<()> {
    let (hub, vault) = (fleet::hub().await, fleet::vault().await);
    let fixture = Fixture::new("ways", hub, vault, &["--platform-namespaces=ways-b"]).await?;
    let Fixture { a, b, fleet: inventory, .. } = &fixture;
    fixture.join(fleet::east().await).await?;
    let operator = fixture.run().await?;
    let doctor = async || fixture.instance.admin(&["doctor"]).await?.success();

    let grant = |env: &str| json!({"spec": {"namespaces": ["ways-a"], "clusterSelector": {"matchLabels": {"env": env}}}});
    a.apply::<ClusterGrant>("own", grant("prod")).await?;
    inventory.apply::<ClusterGrant>("teams", grant("production")).await?;
    blames(a, "clustergrant/own", "Inventory ways-a", "only in an inventory").await?;
    blames(inventory, "clustergrant/teams", "clusterSelector", "env=production").await?;
    let report = doctor().await?;
    for words in ["is no inventory", "no cluster has env=production", "Note: --platform-namespaces"]
    {
        assert!(report.contains(words), "{words} in {report}");
    }
    a.delete::<ClusterGrant>("own").await?;
    inventory.apply::<ClusterGrant>("teams", grant("prod")).await?;

    // A grant to every Secret allows writing, and only on the clusters that both are granted.
    let db = "syncedsecret/db";
    a.ask("db", json!({"clusters": fixture.prod(), "namespaces": {"names": ["ways-b"]}})).await?;
    blames(a, db, "namespaces.names[0]", "no grant allows").await?;
    b.grant(a, json!({"group": "", "kind": "Secret"})).await?;
    blames(a, db, "The clusters of namespace ways-b", "granted none").await?;
    mend(a, db, &["ReferenceGrant"]).await?;
    a.synced("db", "Synced", EVENTUALLY).await?;
    assert!(whole(a, db).await?.contains("allowed by ClusterGrant ways-fleet/teams"));

    // It allows no reading, and a tenant is told the same whether or not there is such a Secret.
    let viewer = json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "ways:view"},
        "subjects": [{"apiGroup": "rbac.authorization.k8s.io", "kind": "User", "name": "ways-viewer"}],
    });
    a.apply::<RoleBinding>("viewer", viewer).await?;
    hub.authorizer_synced().await?;
    let tenant = format!("--kubeconfig={}", hub.user_kubeconfig("ways-viewer", &[])?.display());
    let as_tenant = ["explain", "syncedsecret/tls", "-n", "ways-a", tenant.as_str()];
    a.ask("tls", json!({"from": [{"secretRef": {"namespace": "ways-b", "name": "tls"}}]})).await?;
    a.synced("tls", "RefNotPermitted", EVENTUALLY).await?;
    let absent = fleet::cli().run(&as_tenant).await?;
    assert!(absent.code == Some(1) && absent.stdout.contains("name: tls"), "{absent:?}");
    b.apply::<Secret>("tls", json!({"stringData": {"key": MARKER}})).await?;
    assert_eq!(fleet::cli().run(&as_tenant).await?.stdout, absent.stdout);
    mend(a, "syncedsecret/tls", &["ReferenceGrant"]).await?;
    a.synced("tls", "Synced", EVENTUALLY).await?;
    assert!(!whole(a, "syncedsecret/tls").await?.contains(MARKER));

    let from = json!([{"secretRef": {"name": "db"}}, {"generate": {"key": "cookie"}}]);
    b.ask("onward", json!({"from": from, "namespaces": {"names": ["ways-a"]}})).await?;
    b.synced("onward", "Synced", EVENTUALLY).await?;
    let tree = whole(b, "syncedsecret/onward").await?;
    assert!(
        tree.contains("allowed by --platform-namespaces") && tree.contains("generated key"),
        "{tree}"
    );

    let map =
        async |args: &[&str]| fleet::cli().run_on(hub, &[&["map"], args].concat()).await?.success();
    let item: Value = serde_json::from_str(&map(&["--path=secret/data/ways/db", "-ojson"]).await?)?;
    let held = item["heldBy"].as_array().unwrap().iter();
    let held = held
        .map(|it| json!([it["state"], it["secret"], it["namespaces"], it["hub"], it["clusters"]]));
    let expected = json!([
        ["current", "db", ["ways-a", "ways-b"], true, []],
        ["current", "db", ["ways-b"], false, ["ways-fleet/east"]],
        ["current", "onward", ["ways-a", "ways-b"], true, []],
    ]);
    assert_eq!(Value::from_iter(held), expected, "{item:#}");
    let table = map(&["--path=secret/ways/db", "-n", "ways-b"]).await?;
    assert!(table.contains("any namespace") && table.lines().all(|it| it.len() <= 120), "{table}");
    assert!(map(&["--path=no-mount/ways"]).await?.contains("Nothing matches"));

    a.merge::<SyncedSecret>("db", json!({"spec": {"suspend": true}})).await?;
    a.synced("db", "Suspended", EVENTUALLY).await?;
    assert!(whole(a, db).await?.contains("[held] suspend"));
    let report = doctor().await?;
    assert!(
        report.contains("Note: Suspended") && !report.contains("Warning: Suspended"),
        "{report}"
    );
    fixture.finish(operator).await
}
