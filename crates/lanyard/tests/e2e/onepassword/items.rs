//! From a OnePasswordItem to its Secret.

use anyhow::Result;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use lanyard_api::onepassword::{
    AUTO_RESTART, IGNORE_TAG, ITEM_PATH, ITEM_VERSION, OnePasswordItem,
};
use lanyard_sandbox::Exit;
use lanyard_sandbox::connect::Item;
use serde_json::json;

use super::{Account, DB, login};
use crate::fixture::{Fixture, PROMPTLY, message, password, polls};
use crate::fleet::{self, EVENTUALLY};

#[tokio::test]
async fn an_item_becomes_a_secret_whatever_its_labels_and_others_metadata_is_left_alone()
-> Result<()> {
    let (fixture, account) = (Fixture::shared("op-item").await?, Account::start()?);
    let item =
        Item::new("My \"App\"").field("API Key", "k").field("empty", "").field("..x", "skipped");
    let item = item
        .field("a b", "first")
        .field("a:b", "last")
        .url("site", "https://a.example", true)
        .file("tls key.pem", "file\n");
    let id = account.put(&item);
    let metadata = json!({
        "labels": {"app": "shop", "app.kubernetes.io/instance": "argo"},
        "annotations": {AUTO_RESTART: "yes", "note": "mine"},
    });
    let fields = json!({"metadata": metadata, "type": "example.com/own"});
    let resource = fixture.a.item("app", "vaults/team/items/My \"App\"", fields).await?;
    let operator = account.run(&fixture, &[]).await?;

    let data = [
        ("API-Key", "k"),
        ("a-b", "last"),
        ("site", "https://a.example"),
        ("tls-key.pem", "file\n"),
    ];
    fixture.a.holds("app", &data, EVENTUALLY).await?;
    let synced = fixture.a.item_reports("app", "Synced").await?;
    for note in [r#""..x" is skipped"#, "several entries give the key a-b", "counts as false"] {
        assert!(message(&synced).contains(note), "{}", message(&synced));
    }
    assert_eq!(synced.finalizers(), [""; 0]);
    let secret = fixture.a.secret("app").await?;
    assert_eq!(secret.type_.as_deref(), Some("example.com/own"));
    assert_eq!(secret.labels().keys().collect::<Vec<_>>(), ["app", "lanyard.dev/instance"]);
    assert_eq!(secret.annotations()[ITEM_PATH], format!("vaults/{}/items/{id}", account.vault));
    assert_eq!(secret.annotations()[ITEM_VERSION], "1");
    assert!(!secret.annotations().contains_key("note"));
    assert_eq!(secret.owner_references()[0].uid, resource.uid().unwrap());

    let theirs = json!({"metadata": {"labels": {"theirs": "1"}, "annotations": {"theirs": "2"}}, "stringData": {"site": "edited"}});
    fixture.a.merge::<Secret>("app", theirs).await?;
    fixture.a.holds("app", &data, PROMPTLY).await?;
    fixture.finish(operator).await?;

    let operator = account.run(&fixture, &["--enable-annotations", "--allow-empty-values"]).await?;
    fixture.a.holds("app", &[&data[..], &[("empty", "")]].concat(), EVENTUALLY).await?;
    let secret = fixture.a.secret("app").await?;
    assert_eq!(
        [
            &secret.labels()["theirs"],
            &secret.annotations()["theirs"],
            &secret.annotations()["note"]
        ],
        ["1", "2", "mine"]
    );

    fixture.a.merge::<OnePasswordItem>("app", json!({"type": "Opaque"})).await?;
    fixture.a.item_reports("app", "SecretConflict").await?;
    fixture.a.delete::<OnePasswordItem>("app").await?;
    fixture.a.lacks::<Secret>("app", EVENTUALLY).await?;
    fixture.finish(operator).await
}

#[tokio::test]
async fn only_what_is_declared_is_filled_and_only_what_is_ours_is_touched() -> Result<()> {
    let (fixture, account) = (Fixture::shared("op-foreign").await?, Account::start()?);
    let path = format!("vaults/{}/items/{}", account.vault, account.db);
    let bait = fixture
        .a
        .apply::<Secret>(
            "bait",
            json!({"metadata": {"annotations": {ITEM_PATH: path, ITEM_VERSION: "0"}}}),
        )
        .await?;
    let theirs = fixture.a.apply::<Secret>("theirs", json!({"stringData": {"a": "b"}})).await?;
    fixture.a.item("theirs", DB, json!({})).await?;
    fixture.a.item("db", &path, json!({})).await?;
    fixture.a.item("empty", "", json!({})).await?;
    fixture.a.item("minting", DB, json!({"type": "kubernetes.io/service-account-token"})).await?;
    let operator = account.run(&fixture, &[]).await?;

    fixture.a.has_password("db", 1, EVENTUALLY).await?;
    fixture.a.item_reports("empty", "InvalidSpec").await?;
    fixture.a.item_reports("minting", "InvalidSpec").await?;
    fixture.a.item_reports("theirs", "SecretConflict").await?;
    fixture.a.delete::<OnePasswordItem>("theirs").await?;
    polls(&operator, 2).await?;
    assert_eq!(
        [fixture.a.secret("bait").await?, fixture.a.secret("theirs").await?],
        [bait, theirs]
    );
    fixture.finish(operator).await
}

#[tokio::test]
async fn the_ignore_tag_holds_the_data_on_every_path() -> Result<()> {
    let (fixture, account) = (Fixture::shared("op-ignore").await?, Account::start()?);
    account.put(&login("db", 1).tag(IGNORE_TAG));
    fixture.a.item("db", DB, json!({})).await?;
    super::teams::own_source(&fixture.b, &account, &account.token, json!({})).await?;
    fixture
        .b
        .ask("db", json!({"from": [{"sourceRef": {"name": "onepassword"}, "path": DB}]}))
        .await?;
    let operator = account.run(&fixture, &["--auto-restart"]).await?;
    fixture.a.has_password("db", 1, EVENTUALLY).await?;
    fixture.b.has_password("db", 1, EVENTUALLY).await?;

    account.put(&login("db", 2).tag(IGNORE_TAG));
    let advanced = fixture
        .a
        .sees("db", EVENTUALLY, |secret: &Secret| secret.annotations()[ITEM_VERSION] == "3")
        .await?;
    assert!(!advanced.annotations().contains_key("lanyard.dev/restart-pending"));
    operator.process.kill()?;
    fixture.a.item("db", DB, json!({"metadata": {"labels": {"edited": "yes"}}})).await?;
    fixture
        .b
        .merge::<lanyard_api::lanyard::SyncedSecret>(
            "db",
            json!({"spec": {"target": {"labels": {"edited": "yes"}}}}),
        )
        .await?;
    let operator = account.run(&fixture, &["--auto-restart"]).await?;
    for ns in [&fixture.a, &fixture.b] {
        ns.sees("db", EVENTUALLY, |secret: &Secret| secret.labels().contains_key("edited")).await?;
        ns.still_has_password("db", 1).await?;
    }
    assert!(message(&fixture.a.item_reports("db", "Synced").await?).contains(IGNORE_TAG));

    account.put(&Item::new("db").field("renamed", password(2)));
    for ns in [&fixture.a, &fixture.b] {
        ns.holds("db", &[("renamed", &password(2))], EVENTUALLY).await?;
    }
    fixture.finish(operator).await
}

#[tokio::test]
async fn settings_that_cannot_work_are_refused_at_the_start() -> Result<()> {
    let cases: [(&[(&str, &str)], &str); 7] = [
        (&[("OP_SERVICE_ACCOUNT_TOKEN", "ops_abc")], "run a Connect server"),
        (&[("OP_CONNECT_TOKEN", "ops_abc")], "service-account token"),
        (&[("OP_CONNECT_HOST", "http://127.0.0.1:1")], "OP_CONNECT_TOKEN is not"),
        (&[("OP_CONNECT_HOST", "connect:8080"), ("OP_CONNECT_TOKEN", "abc")], "http or https"),
        (&[("POLLING_INTERVAL", "0")], "POLLING_INTERVAL"),
        (&[("AUTO_RESTART", "maybe")], "AUTO_RESTART"),
        (&[("WATCH_NAMESPACE", "a,B")], "\"B\" is not valid"),
    ];
    let cli = fleet::cli();
    for (env, hint) in cases {
        let mut command = cli.command(&["run"]);
        command.envs(env.iter().copied());
        let exit = Exit::of(command).await?;
        assert_eq!(exit.code, Some(2), "{env:?}: {}", exit.stderr);
        assert!(exit.stderr.contains(hint) && !exit.stderr.contains("abc"), "{}", exit.stderr);
    }
    Ok(())
}
