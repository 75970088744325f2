//! Entries that read a whole folder, and entries whose item may be missing.

use anyhow::Result;
use k8s_openapi::api::core::v1::Secret;
use lanyard_api::lanyard::SyncedSecret;
use lanyard_sandbox::Method;
use serde_json::{Value, json};

use crate::fixture::{Fixture, message, password};
use crate::fleet::EVENTUALLY;

fn folder(source: &str, path: &str) -> Value {
    json!({"from": [{"sourceRef": {"name": source}, "folder": path}]})
}

/// Deletes an item with all its versions, so that Vault no longer lists it.
async fn purge(fixture: &Fixture<'_>, path: &str) -> Result<()> {
    let path = format!("secret/metadata/{}/{path}", fixture.name());
    fixture.vault.request(Method::DELETE, &path, None).await.map(drop)
}

#[tokio::test]
async fn a_folder_follows_its_items_keeps_its_data_when_emptied_and_stays_under_the_prefix()
-> Result<()> {
    let fixture = Fixture::shared("folder").await?;
    let (team, vault) = (&fixture.a, fixture.vault);
    let [one, two, three] = [1, 2, 3].map(password);
    fixture.put("web/db", json!({"user": "app", "password": one})).await?;
    fixture.put("web/eu/cache", json!({"password": two})).await?;
    fixture.put("web-other/db", json!({"password": three})).await?;
    vault.put("secret", "folder-neighbour/db", &json!({"password": three})).await?;
    team.ask("web", folder("vault", "web")).await?;
    let operator = fixture.run().await?;

    let denied = team.synced("web", "SourceDenied", EVENTUALLY).await?;
    let list = r#"path "secret/metadata/folder/web/*" { capabilities = ["list"] }"#;
    assert!(message(&denied).contains(list), "{}", message(&denied));
    let read = r#"path "secret/data/folder/*" { capabilities = ["read"] }"#;
    vault.policy("folder", &format!("{read}\n{list}")).await?;
    let [user, db] = [("db_user", "app"), ("db_password", one.as_str())];
    let [cache, queue] =
        [("eu_cache_password", two.as_str()), ("eu_a_queue_token", three.as_str())];
    team.holds("web", &[user, db, cache], EVENTUALLY).await?;

    fixture.put("web/eu/a/queue", json!({"token": three})).await?;
    team.holds("web", &[user, db, cache, queue], EVENTUALLY).await?;
    // Vault goes on listing the first of these.
    vault.delete("secret", "folder/web/db").await?;
    purge(&fixture, "web/eu/cache").await?;
    team.holds("web", &[queue], EVENTUALLY).await?;
    team.synced("web", "Synced", EVENTUALLY).await?;

    let kept = team.data("web").await?;
    let says = |words: &'static str| move |synced: &SyncedSecret| message(synced).contains(words);
    vault.delete("secret", "folder/web/eu/a/queue").await?;
    team.sees("web", EVENTUALLY, says("is deleted")).await?;
    assert_eq!(team.data("web").await?, kept);
    purge(&fixture, "web/db").await?;
    purge(&fixture, "web/eu/a/queue").await?;
    team.sees("web", EVENTUALLY, says("no secret below this folder")).await?;
    assert_eq!(team.data("web").await?, kept);

    // With this token, only pathPrefix keeps the neighbour's folder out of reach.
    team.apply::<Secret>("root", json!({"stringData": {"token": vault.root_token()}})).await?;
    fixture
        .source_with(team, "root", json!({"auth": {"tokenSecretRef": {"name": "root"}}}))
        .await?;
    let escapes = [
        ("../folder-neighbour", "InvalidSpec"),
        ("web/../../folder-neighbour", "InvalidSpec"),
        ("%2e%2e/folder-neighbour", "ItemNotFound"),
        ("folder-neighbour", "ItemNotFound"),
    ];
    for (path, reason) in escapes {
        match team.ask("escape", folder("root", path)).await {
            Ok(_) => _ = team.synced("escape", reason, EVENTUALLY).await?,
            // The schema refuses some of them first.
            Err(refusal) => assert!(refusal.to_string().contains("spec.from[0]"), "{refusal}"),
        }
        assert_eq!(team.data("escape").await?, None, "{path}");
    }
    fixture.finish(operator).await
}

#[tokio::test]
async fn an_optional_item_is_skipped_until_it_appears_and_then_kept() -> Result<()> {
    let fixture = Fixture::shared("optional").await?;
    let team = &fixture.a;
    let entry = |path: &str, optional: bool| json!({"sourceRef": {"name": "vault"}, "path": path, "optional": optional});
    team.ask("db", json!({"from": [entry("db", false), entry("extra", true)]})).await?;
    let operator = fixture.run().await?;
    let skipped = team.synced("db", "Synced", EVENTUALLY).await?;
    assert!(message(&skipped).contains("extra is optional and not found"), "{}", message(&skipped));
    team.has_password("db", 1, EVENTUALLY).await?;

    let [first, token] = [1, 2].map(password);
    let both = [("password", first.as_str()), ("token", token.as_str())];
    fixture.put("extra", json!({"token": token})).await?;
    team.holds("db", &both, EVENTUALLY).await?;
    team.sees("db", EVENTUALLY, |synced: &SyncedSecret| {
        json!(synced.status)["sources"][1]["version"] == "1"
    })
    .await?;

    team.ask("db", json!({"from": [entry("db", false), entry("extar", true)]})).await?;
    let mistyped = team.synced("db", "InvalidData", EVENTUALLY).await?;
    assert!(message(&mistyped).contains("extar is not found"), "{}", message(&mistyped));
    team.holds("db", &both, EVENTUALLY).await?;
    team.ask("db", json!({"from": [entry("db", false), entry("extra", true)]})).await?;
    team.synced("db", "Synced", EVENTUALLY).await?;

    purge(&fixture, "extra").await?;
    let vanished = team.synced("db", "ItemNotFound", EVENTUALLY).await?;
    assert!(message(&vanished).contains("extra"), "{}", message(&vanished));
    team.holds("db", &both, EVENTUALLY).await?;

    // A new process knows from the status that the item was delivered.
    fixture.finish(operator).await?;
    let operator = fixture.run().await?;
    let labelled = json!({"spec": {"target": {"labels": {"edited": "true"}}}});
    team.merge::<SyncedSecret>("db", labelled).await?;
    team.synced("db", "ItemNotFound", EVENTUALLY).await?;
    team.holds("db", &both, EVENTUALLY).await?;

    team.ask("db", json!({})).await?;
    team.has_password("db", 1, EVENTUALLY).await?;
    fixture.finish(operator).await
}
