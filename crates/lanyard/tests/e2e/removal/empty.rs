//! A store that fails or gives nothing costs a Secret none of its data.

use anyhow::Result;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Secret;
use kube::Resource;
use lanyard_api::lanyard::{SecretSource, SyncedSecret};
use lanyard_api::onepassword::{ITEM_PATH, ITEM_VERSION};
use lanyard_sandbox::connect::{Fault, Item};
use serde_json::json;

use crate::fixture::{Fixture, message, password};
use crate::fleet::{self, EVENTUALLY};
use crate::onepassword::{Account, DB, login, workload};

#[tokio::test]
async fn an_item_that_loses_all_its_keys_is_refused_unless_that_is_allowed() -> Result<()> {
    let fixture = Fixture::shared("emptied").await?;
    let (a, east) = (&fixture.a, fixture.join(fleet::east().await).await?);
    let operator = fixture.run().await?;
    fixture.deliver().await?;
    // One that never had keys is no accident.
    fixture.put("overrides", json!({})).await?;
    let from =
        ["db", "overrides"].map(|path| json!({"sourceRef": {"name": "vault"}, "path": path}));
    a.ask("merged", json!({"from": from})).await?;
    a.synced("merged", "Synced", EVENTUALLY).await?;

    fixture.put("db", json!({})).await?;
    for name in ["db", "merged"] {
        let failing = a.synced(name, "InvalidData", EVENTUALLY).await?;
        assert!(message(&failing).contains("target.allowEmpty"), "{}", message(&failing));
    }

    // With no status and no memory, the Secrets themselves show what would be lost.
    operator.process.kill()?;
    let no_status = kube::api::Patch::Merge(json!({"status": null}));
    a.api::<SyncedSecret>().patch_status("db", &Default::default(), &no_status).await?;
    let operator = fixture.run().await?;
    let is_refused = |synced: &SyncedSecret| {
        synced
            .status
            .iter()
            .flat_map(|status| &status.clusters)
            .any(|clusters| !clusters.failing.is_empty())
    };
    a.sees("db", EVENTUALLY, is_refused).await?;
    a.synced("db", "InvalidData", EVENTUALLY).await?;
    for (ns, name) in [(a, "db"), (a, "merged"), (&east, "db")] {
        ns.still_has_password(name, 1).await?;
    }

    a.ask("db", json!({"target": {"allowEmpty": true}, "clusters": fixture.prod()})).await?;
    a.synced("db", "Synced", EVENTUALLY).await?;
    east.holds("db", &[], EVENTUALLY).await?;
    fixture.finish(operator).await
}

#[tokio::test]
async fn while_the_store_fails_secrets_are_repaired_from_the_last_good_reading() -> Result<()> {
    let fixture = Fixture::shared("last-good").await?;
    let (a, east) = (&fixture.a, fixture.join(fleet::east().await).await?);
    let operator = fixture.run().await?;
    fixture.deliver().await?;

    fixture.vault.delete("secret", "last-good/db").await?;
    a.synced("db", "ItemNotFound", EVENTUALLY).await?;
    for ns in [a, &east] {
        ns.merge::<Secret>("db", json!({"stringData": {"password": "edited"}})).await?;
        ns.has_password("db", 1, EVENTUALLY).await?;
        ns.delete::<Secret>("db").await?;
        ns.has_password("db", 1, EVENTUALLY).await?;
    }

    // A value that the store no longer gives goes nowhere new.
    let west = fixture.join(fleet::west().await).await?;
    let counts = |synced: &SyncedSecret| {
        synced
            .status
            .iter()
            .flat_map(|status| &status.clusters)
            .any(|clusters| (clusters.selected, clusters.current) == (2, 0))
    };
    a.sees("db", EVENTUALLY, counts).await?;
    a.ask("newcomer", json!({})).await?;
    a.synced("newcomer", "ItemNotFound", EVENTUALLY).await?;
    assert_eq!((west.data("db").await?, a.data("newcomer").await?), (None, None));
    fixture.finish(operator).await
}

#[tokio::test]
async fn a_1password_secret_keeps_its_keys_through_empty_fields_and_empty_replies() -> Result<()> {
    let (fixture, account) = (Fixture::shared("op-empty").await?, Account::start()?);
    let a = &fixture.a;
    let id = account
        .put(&Item::new("app").field("user", password(1)).field("password", "").field("note", ""));
    let item = a.item("app", "vaults/Team/items/app", json!({})).await?;
    // Version 1.10 of the 1Password operator wrote empty fields.
    let annotations =
        json!({ITEM_PATH: format!("vaults/{}/items/{id}", account.vault), ITEM_VERSION: "1"});
    let metadata = json!({"annotations": annotations, "ownerReferences": [item.owner_ref(&())]});
    a.apply::<Secret>(
        "app",
        json!({"metadata": metadata, "stringData": {"user": password(1), "password": ""}}),
    )
    .await?;
    a.apply::<Deployment>("app", workload(json!({}), &["app"])).await?;
    let operator = account.run(&fixture, &["--auto-restart"]).await?;
    a.item_reports("app", "Synced").await?;
    let inherited = [("user", &*password(1)), ("password", "")];
    a.holds("app", &inherited, EVENTUALLY).await?;
    a.delete::<Secret>("app").await?;
    a.holds("app", &inherited, EVENTUALLY).await?;
    a.settled("app").await?;
    assert!(a.never_restarted("app").await?);

    account.put(&Item::new("app").field("user", "").field("password", password(2)));
    let swapped = [("user", ""), ("password", &*password(2))];
    a.holds("app", &swapped, EVENTUALLY).await?;
    account.put(&Item::new("app"));
    a.item_reports("app", "InvalidData").await?;

    // This stand-in's error, sent with 200, is an object that has nothing of an item.
    account.connect.fail(&format!("items/{id}"), Fault::Status(200));
    account.put(&login("app", 3));
    assert!(message(&a.item_reports("app", "SourceUnavailable").await?).contains("ID or version"));
    a.holds("app", &swapped, EVENTUALLY).await?;
    account.connect.heal();
    a.has_password("app", 3, EVENTUALLY).await?;
    fixture.finish(operator).await
}

#[tokio::test]
async fn namesakes_are_noted_for_an_item_and_refused_for_a_synced_secret() -> Result<()> {
    let (fixture, account) = (Fixture::shared("namesakes").await?, Account::start()?);
    let a = &fixture.a;
    a.apply::<Secret>("connect", json!({"stringData": {"token": account.token}})).await?;
    let connect =
        json!({"address": account.connect.address(), "tokenSecretRef": {"name": "connect"}});
    a.apply::<SecretSource>(
        "onepassword",
        json!({"spec": {"refreshInterval": "1s", "onePasswordConnect": connect}}),
    )
    .await?;
    let through =
        |path: &str| json!({"from": [{"sourceRef": {"name": "onepassword"}, "path": path}]});
    a.item("item", DB, json!({})).await?;
    a.ask("synced", through("vaults/Team/items/DB")).await?;
    let operator = fixture.run().await?;
    assert!(message(&a.synced("synced", "Synced", EVENTUALLY).await?).contains("another case"));

    let second = account.connect.add(&account.vault, &login("db", 2));
    let refused = a.synced("synced", "InvalidSpec", EVENTUALLY).await?;
    assert!(message(&refused).contains(&second), "{}", message(&refused));
    a.sees("item", EVENTUALLY, |item: &lanyard_api::onepassword::OnePasswordItem| {
        message(item).contains("the oldest is read")
    })
    .await?;
    for name in ["item", "synced"] {
        a.still_has_password(name, 1).await?;
    }

    a.ask("synced", through(&format!("vaults/Team/items/{second}"))).await?;
    a.has_password("synced", 2, EVENTUALLY).await?;
    fixture.finish(operator).await
}
