//! What polling Connect costs, and what its failures do.

use anyhow::{Result, ensure};
use lanyard_api::onepassword::OnePasswordItem;
use lanyard_sandbox::connect::Fault;
use lanyard_sandbox::wait;
use serde_json::json;

use super::{Account, DB, login};
use crate::fixture::{Fixture, message};
use crate::fleet::EVENTUALLY;

#[tokio::test]
async fn an_idle_poll_is_one_request_and_a_change_fetches_one_item() -> Result<()> {
    let (fixture, account) = (Fixture::shared("op-polls").await?, Account::start()?);
    let names: Vec<_> = (0..20).map(|index| format!("item-{index}")).collect();
    for name in &names {
        account.put(&login(name, 1));
        for ns in [&fixture.a, &fixture.b] {
            ns.item(name, &format!("vaults/Team/items/{name}"), json!({})).await?;
        }
    }
    let operator = account.run(&fixture, &[]).await?;
    for name in &names {
        fixture.a.item_reports(name, "Synced").await?;
        fixture.b.item_reports(name, "Synced").await?;
    }
    let fetched = || {
        account
            .connect
            .requests()
            .into_iter()
            .filter(|path| path.contains("/items/"))
            .collect::<Vec<_>>()
    };
    assert_eq!(fetched().len(), names.len(), "two namespaces share each fetch");

    // The operator's own count of polls includes those of the fixture's Vault source.
    let connect_polls = async |more: usize| {
        let count =
            || account.connect.requests().iter().filter(|path| *path == "/v1/vaults").count();
        let wanted = count() + more;
        wait::until("more polls of Connect", EVENTUALLY, async || {
            ensure!(count() >= wanted, "too few");
            Ok(())
        })
        .await
    };
    connect_polls(1).await?;
    let (before, writes) = (account.connect.request_count(), fixture.writes()?);
    connect_polls(3).await?;
    let idle = account.connect.requests().split_off(before);
    let lists = idle.iter().filter(|path| *path != "/v1/vaults").count();
    assert!(idle.len() >= 2 && lists <= 1, "only the occasional relist is more: {idle:?}");
    assert_eq!(fixture.writes()?, writes);

    let id = account.put(&login("item-7", 2));
    fixture.b.has_password("item-7", 2, EVENTUALLY).await?;
    assert_eq!(
        fetched().split_off(names.len()),
        [format!("/v1/vaults/{}/items/{id}", account.vault)]
    );

    // An edit that does not raise the vault's version is found by the slower relist.
    account.connect.put_quietly(&account.vault, &login("item-7", 3));
    fixture.b.has_password("item-7", 3, EVENTUALLY).await?;
    assert!(account.connect.requests().iter().all(|path| !path.contains("filter")));
    fixture.finish(operator).await
}

#[tokio::test]
async fn ready_follows_every_poll_and_no_error_becomes_a_guess() -> Result<()> {
    let (fixture, account) = (Fixture::shared("op-faults").await?, Account::start()?);
    // An item whose title is the other's ID is what a fallback would find.
    account.put(&login(&account.db, 99));
    account.put(&login("files", 1).file("late", "content"));
    fixture.a.item("db", &format!("vaults/Team/items/{}", account.db), json!({})).await?;
    fixture.a.item("titled", DB, json!({})).await?;
    account.connect.fail("/content", Fault::Status(500));
    fixture.a.item("files", "vaults/Team/items/files", json!({})).await?;
    let operator = account.run(&fixture, &[]).await?;
    fixture.a.has_password("db", 1, EVENTUALLY).await?;
    assert!(
        message(&fixture.a.item_reports("files", "SourceUnavailable").await?)
            .contains("download a file")
    );
    assert_eq!(fixture.a.data("files").await?, None);
    account.connect.heal();
    fixture.a.item_reports("files", "Synced").await?;

    let faults = [
        ("", Fault::Html(502), "SourceUnavailable"),
        ("", Fault::Status(401), "SourceDenied"),
        (account.db.as_str(), Fault::Status(500), "SourceUnavailable"),
    ];
    for (version, (path, fault, reason)) in (2..).zip(faults) {
        account.connect.fail(path, fault);
        account.put(&login("db", version));
        fixture.a.item_reports("db", reason).await?;
        fixture.a.still_has_password("db", version - 1).await?;
        account.connect.heal();
        fixture.a.item_reports("db", "Synced").await?;
        fixture.a.still_has_password("db", version).await?;
    }

    // A short pause only delays the change.
    account.connect.fail("", Fault::RateLimit { seconds: 1 });
    account.put(&login("db", 5));
    let refused = account.connect.request_count() + 3;
    wait::until("refused polls", EVENTUALLY, async || {
        ensure!(account.connect.request_count() >= refused, "too few");
        Ok(())
    })
    .await?;
    fixture.a.still_has_password("db", 4).await?;
    account.connect.heal();
    fixture.a.has_password("titled", 5, EVENTUALLY).await?;
    assert!(!operator.process.log().contains("RateLimited"));
    account.connect.remove(&account.vault, &account.db);
    fixture.a.item_reports("titled", "ItemNotFound").await?;
    fixture.a.still_has_password("titled", 5).await?;
    account.put(&login("db", 6));
    fixture.a.has_password("titled", 6, EVENTUALLY).await?;
    fixture.finish(operator).await
}

#[tokio::test]
async fn a_refresh_trusts_no_version_and_does_not_wait() -> Result<()> {
    let (fixture, account) = (Fixture::shared("op-refresh").await?, Account::start()?);
    fixture.a.item("db", DB, json!({})).await?;
    let operator = account.run(&fixture, &["--polling-interval=1h"]).await?;
    fixture.a.has_password("db", 1, EVENTUALLY).await?;

    account.connect.put_quietly(&account.vault, &login("db", 2));
    fixture
        .a
        .merge::<OnePasswordItem>(
            "db",
            json!({"metadata": {"annotations": {"lanyard.dev/refresh": "1"}}}),
        )
        .await?;
    fixture.a.has_password("db", 2, EVENTUALLY).await?;
    fixture.finish(operator).await
}

#[tokio::test]
async fn a_large_file_is_not_downloaded_and_a_pause_is_told_to_newcomers() -> Result<()> {
    let (fixture, account) = (Fixture::shared("op-limits").await?, Account::start()?);
    account.put(&login("db", 1).file("large", vec![0; (1 << 20) + 1]));
    fixture.a.item("db", DB, json!({})).await?;
    let operator = account.run(&fixture, &[]).await?;
    fixture.a.item_reports("db", "LimitExceeded").await?;
    assert!(account.connect.requests().iter().all(|path| !path.contains("/files/")));

    account.connect.fail("", Fault::RateLimit { seconds: 600 });
    fixture.a.item_reports("db", "RateLimited").await?;
    let requests = account.connect.request_count();
    fixture.b.item("new", "vaults/Team/items/new", json!({})).await?;
    fixture.b.item_reports("new", "RateLimited").await?;
    assert_eq!(account.connect.request_count(), requests);
    fixture.finish(operator).await
}
