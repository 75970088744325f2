use std::time::Duration;

use anyhow::ensure;
use reqwest::{RequestBuilder, StatusCode};
use serde_json::{Value, json};

use super::*;
use crate::{http, wait};

/// A server with the vault `team`, and a token for it.
struct Fixture {
    connect: Connect,
    vault: String,
    token: String,
}

impl Fixture {
    fn new() -> Self {
        let connect = Connect::start().unwrap();
        let vault = connect.vault("team");
        Self { token: connect.token(&[&vault]), connect, vault }
    }

    fn request(&self, path: &str) -> RequestBuilder {
        let url = format!("{}/{path}", self.connect.address());
        http::client().unwrap().get(url).bearer_auth(&self.token)
    }

    async fn get(&self, path: &str) -> Value {
        self.request(path).send().await.unwrap().json().await.unwrap()
    }

    async fn items(&self, rest: &str) -> Value {
        self.get(&format!("v1/vaults/{}/items{rest}", self.vault)).await
    }

    async fn content_version(&self) -> u64 {
        self.get("v1/vaults").await[0]["contentVersion"].as_u64().unwrap()
    }
}

#[tokio::test]
async fn a_summary_has_no_secrets_and_the_item_has_all() {
    let server = Fixture::new();
    let item = Item::new("db").field("password", "hunter2").file("key", [0, 255]).tag("prod");
    let id = server.connect.put(&server.vault, &item.url("admin", "https://db.example", true));

    let summary = &server.items("").await[0];
    assert_eq!(summary["tags"], json!(["prod"]));
    assert_eq!(summary["urls"][0]["href"], "https://db.example");
    assert_eq!((summary.get("fields"), summary.get("files")), (None, None));

    let full = server.items(&format!("/{id}")).await;
    assert_eq!(full["fields"][0]["value"], "hunter2");
    let details = &full["files"][0];
    let path = format!("/{id}/files/{}", details["id"].as_str().unwrap());
    assert_eq!(server.items(&path).await, *details);
    let file = server.request(details["content_path"].as_str().unwrap());
    assert_eq!(file.send().await.unwrap().bytes().await.unwrap(), [0, 255][..]);
}

#[tokio::test]
async fn writes_raise_the_versions() {
    let server = Fixture::new();
    let (connect, vault, item) = (&server.connect, &server.vault, Item::new("db"));
    let id = connect.put(vault, &item);
    let first = server.content_version().await;

    assert_eq!(connect.put_quietly(vault, &item), id);
    assert_eq!(server.content_version().await, first);
    assert_eq!(connect.put(vault, &Item::new("renamed").id(&id)), id);
    assert_eq!(server.content_version().await, first + 1);
    assert_eq!(server.items("").await[0]["version"], 3);
    assert_eq!(server.items(r#"?filter=title eq "db""#).await, json!([]));

    connect.remove(vault, &id);
    assert_eq!(server.content_version().await, first + 2);
    assert_eq!(server.items("").await, json!([]));
}

#[tokio::test]
async fn a_filter_finds_namesakes_newest_first() {
    let server = Fixture::new();
    let add = |title| server.connect.add(&server.vault, &Item::new(title));
    let [old, _, new] = ["my db", "other", "my db"].map(add);

    let found = server.items("?filter=title+eq+%22my%20db%22").await;
    assert_eq!(found.as_array().unwrap().len(), 2);
    assert_eq!([&found[0]["id"], &found[1]["id"]], [&new, &old]);
    assert!(found[0]["createdAt"].as_str() > found[1]["createdAt"].as_str());
    assert_eq!(server.items("?filter=title").await["status"], 400);
}

#[tokio::test]
async fn a_token_reads_only_its_vaults() {
    let mut server = Fixture::new();
    assert!(server.token.starts_with("eyJhbGci"));
    let other = server.connect.vault("other");
    assert_eq!(server.get("v1/vaults").await.as_array().unwrap().len(), 1);
    for (vault, status) in [(other.as_str(), 403), (&"a".repeat(26), 404), ("team", 400)] {
        assert_eq!(server.get(&format!("v1/vaults/{vault}/items")).await["status"], status);
    }

    server.token = "forged".to_owned();
    assert_eq!(server.get("v1/vaults").await["status"], 401);
    assert_eq!(server.get("health").await["version"], "1.7.1");
}

#[tokio::test]
async fn the_latest_fault_that_fits_applies() {
    let server = Fixture::new();
    server.connect.fail("", Fault::Status(500));
    server.connect.fail("/health", Fault::Html(502));
    server.connect.fail("/heartbeat", Fault::RateLimit { seconds: 7 });

    assert_eq!(server.get("v1/vaults?x=1").await["status"], 500);
    let page = server.request("health").send().await.unwrap();
    assert_eq!(page.status(), StatusCode::BAD_GATEWAY);
    assert!(page.text().await.unwrap().starts_with("<html>"));
    let limited = server.request("heartbeat").send().await.unwrap();
    assert_eq!(limited.status(), StatusCode::TOO_MANY_REQUESTS);
    assert_eq!(limited.headers()["retry-after"], "7");
    assert_eq!(server.connect.requests(), ["/v1/vaults?x=1", "/health", "/heartbeat"]);
}

#[tokio::test]
async fn healing_releases_a_hanging_request_and_a_drop_ends_it() -> Result<()> {
    async fn hang(server: &Fixture) -> Result<impl Future<Output = bool> + use<>> {
        server.connect.fail("/vaults", Fault::Hang);
        let before = server.connect.request_count();
        let request = tokio::spawn(server.request("v1/vaults").send());
        wait::until("the request", Duration::from_secs(30), async || {
            ensure!(server.connect.request_count() > before, "it has not arrived");
            Ok(())
        })
        .await?;
        server.get("health").await;
        assert!(!request.is_finished());
        Ok(async { request.await.unwrap().is_ok_and(|reply| reply.status().is_success()) })
    }

    let server = Fixture::new();
    let succeeded = hang(&server).await?;
    server.connect.heal();
    assert!(succeeded.await);

    let succeeded = hang(&server).await?;
    drop(server);
    assert!(!succeeded.await);
    Ok(())
}
