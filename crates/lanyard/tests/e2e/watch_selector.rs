//! Two instances that choose their namespaces by label, on a hub of their own.

use anyhow::Result;
use lanyard_api::lanyard::{DeliveryRecord, SyncedSecret};
use lanyard_sandbox::{Cluster, Instance};
use serde_json::json;

use crate::fixture::Fixture;
use crate::fleet::commands::kubectl;
use crate::fleet::{self, Cleanup, EVENTUALLY, create_namespaces};
use crate::test_namespace::TestNamespace;

const NOT_WATCHED: &str = "NamespaceNotWatched";

#[tokio::test]
async fn a_label_onboards_a_team_and_its_loss_removes_nothing() -> Result<()> {
    let hub = &Cluster::builder("selector").without_controllers().audit_log().start().await?;
    let (vault, east) = tokio::join!(fleet::vault(), fleet::east());
    // Only its namespaces and its store are used.
    let fixture = Fixture::new("selector", hub, vault, &[]).await?;
    fixture.instance.admin(&["uninstall"]).await?.success()?;
    let (a, b, inventory) = (&fixture.a, &fixture.b, &fixture.fleet);
    let label = async |ns: &TestNamespace<'_>, label: &str| {
        kubectl(hub, &format!("label namespace {} {label}", ns.namespace)).await
    };

    let _cleanup = Cleanup::of("shard-one");
    let shared = "--inventory-namespaces=selector-fleet";
    let flags = ["--watch-selector=shard=one", shared];
    let one = Instance::install(fleet::binary(), hub, "shard-one", &flags).await?;
    let flags = ["--watch-selector=shard=two", "--modules=secrets", shared];
    let two = Instance::install(fleet::binary(), hub, "shard-two", &flags).await?;
    create_namespaces(east, &[&a.namespace]).await?;
    one.add_cluster(east, &["--namespaces", &a.namespace, "--label=env=prod"]).await?;
    let there = a.on(east);

    // Team b reads through the inventory, which has no label.
    fixture.source(inventory).await?;
    inventory.grant(b, json!({"group": "lanyard.dev", "kind": "SecretSource"})).await?;
    let source = json!({"name": "vault", "namespace": inventory.namespace});
    b.ask("db", json!({"from": [{"sourceRef": source, "path": "db"}]})).await?;
    label(a, "shard=one").await?;
    let (first, _second) = (one.run(&[]).await?, two.run(&[]).await?);
    fixture.deliver().await?;
    assert!(b.data("db").await?.is_none());
    assert!(b.api::<SyncedSecret>().get("db").await?.status.is_none());
    label(b, "shard=two").await?;
    b.synced("db", "Synced", EVENTUALLY).await?;

    label(a, "shard-").await?;
    a.synced("db", NOT_WATCHED, EVENTUALLY).await?;
    fixture.rotate(2).await?;
    b.has_password("db", 2, EVENTUALLY).await?;
    a.still_has_password("db", 1).await?;
    there.still_has_password("db", 1).await?;
    label(a, "shard=one").await?;
    there.has_password("db", 2, EVENTUALLY).await?;
    a.synced("db", "Synced", EVENTUALLY).await?;

    // The label may also go while no operator runs.
    first.process.terminate().await?;
    label(a, "shard-").await?;
    let first = one.run(&[]).await?;
    a.synced("db", NOT_WATCHED, EVENTUALLY).await?;
    there.still_has_password("db", 2).await?;
    let records = TestNamespace::new(hub, one.namespace()).api::<DeliveryRecord>();
    assert!(records.get_opt(&format!("{}.db", a.namespace)).await?.is_some());

    for (instance, foreign) in [(&one, b), (&two, a)] {
        for request in hub.requests_by(&instance.user())? {
            let is_write = !["get", "list", "watch"].contains(&&*request.verb);
            let is_in = |ns: &TestNamespace<'_>| request.namespace.as_ref() == Some(&ns.namespace);
            let is_shared_source =
                is_in(inventory) && request.resource.as_deref() == Some("secretsources");
            let is_foreign = is_in(foreign) || is_shared_source;
            assert!(request.code != 403 && !(is_write && is_foreign), "{request:?}");
        }
    }
    fixture.finish(first).await
}
