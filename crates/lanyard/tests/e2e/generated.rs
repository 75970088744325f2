//! A generated password is made once, and is never replaced by accident.

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Secret;
use lanyard_api::lanyard::{DeliveryRecord, SyncedSecret};
use serde_json::json;

use crate::fixture::{Fixture, all_clusters, message};
use crate::fleet::{self, EVENTUALLY};
use crate::test_namespace::TestNamespace;

const STORED: &str = "lanyard-generated-db";

async fn cookie(ns: &TestNamespace<'_>, secret: &str) -> Result<String> {
    ns.data(secret).await?.and_then(|mut data| data.remove("cookie")).context("no cookie")
}

#[tokio::test]
async fn a_password_outlives_restarts_edits_and_the_hub_and_its_loss_replaces_nothing() -> Result<()>
{
    let fixture = Fixture::shared("generated").await?;
    let (hub, east) = (&fixture.a, fixture.join(fleet::east().await).await?);
    fixture.fleet.grant(hub, all_clusters()).await?;
    let generate = |length: u32| json!({"generate": {"key": "cookie", "length": length}});
    let from_vault = json!({"sourceRef": {"name": "vault"}, "path": "db"});
    let spec = json!({"from": [generate(20)], "clusters": fixture.prod()});
    let operator = fixture.run().await?;
    hub.ask("db", spec.clone()).await?;
    hub.synced("db", "Synced", EVENTUALLY).await?;
    let made = cookie(hub, STORED).await?;
    assert_eq!(made.len(), 20);
    let is_everywhere = async |value: &str| -> Result<()> {
        hub.synced("db", "Synced", EVENTUALLY).await?;
        assert_eq!([cookie(hub, "db").await?, cookie(&east, "db").await?], [value, value]);
        Ok(())
    };
    is_everywhere(&made).await?;
    assert!(!operator.process.log().contains(&made));
    fixture.finish(operator).await?;

    let operator = fixture.run().await?;
    hub.ask("db", json!({"from": [from_vault], "clusters": fixture.prod()})).await?;
    east.has_password("db", 1, EVENTUALLY).await?;
    hub.ask("db", json!({"from": [from_vault, generate(64)], "clusters": fixture.prod()})).await?;
    is_everywhere(&made).await?;
    fixture.finish(operator).await?;

    // A hub that is built again has new UIDs, no status and no record, and Git's old annotations.
    let backup = hub.secret(STORED).await?;
    hub.delete::<SyncedSecret>("db").await?;
    hub.delete::<Secret>(STORED).await?;
    fixture.own().delete::<DeliveryRecord>(&format!("{}.db", hub.namespace)).await?;
    hub.lacks::<Secret>("db", EVENTUALLY).await?;
    let regenerate = |value: &str| json!({"annotations": {"lanyard.dev/regenerate": value}});
    hub.apply::<SyncedSecret>("db", json!({"metadata": regenerate("stale"), "spec": spec})).await?;
    let operator = fixture.run().await?;
    let lost = hub.synced("db", "GeneratedValueLost", EVENTUALLY).await?;
    assert!(message(&lost).contains("east"), "{}", message(&lost));
    assert_eq!((hub.data(STORED).await?, hub.data("db").await?), (None, None));
    assert_eq!(cookie(&east, "db").await?, made);

    let metadata = json!({"annotations": backup.metadata.annotations});
    let restored = json!({"metadata": metadata, "type": backup.type_, "data": backup.data});
    hub.apply::<Secret>(STORED, restored).await?;
    is_everywhere(&made).await?;

    hub.delete::<Secret>(STORED).await?;
    let lost = hub.synced("db", "GeneratedValueLost", EVENTUALLY).await?;
    assert_eq!([cookie(hub, "db").await?, cookie(&east, "db").await?], [&*made, &*made]);
    let (_, named) = message(&lost).split_once("regenerate=").context("no command")?;
    let (named, _) = named.split_once('`').context("no end of the command")?;
    hub.merge::<SyncedSecret>("db", json!({"metadata": regenerate(named)})).await?;
    hub.synced("db", "Synced", EVENTUALLY).await?;
    let replaced = cookie(hub, STORED).await?;
    assert_ne!(replaced, made);
    is_everywhere(&replaced).await?;
    fixture.finish(operator).await
}
