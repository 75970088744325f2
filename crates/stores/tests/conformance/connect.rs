//! The sandbox's stand-in for 1Password Connect.

use std::collections::HashMap;

use lanyard_api::lanyard::SecretSourceSpec;
use lanyard_sandbox::connect::{Connect, Fault, Item};
use lanyard_stores::{Cached, Fetched, StoreConfig};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::suite::{Backend, Opened, assert_fields, fetched, put_db, spec};

config_conformance!(|address| vec![connect_spec(address)]);
store_conformance!(StandIn);

fn connect_spec(address: &str) -> Value {
    json!({"onePasswordConnect": {"address": address, "tokenSecretRef": {"name": "token"}}})
}

struct StandIn {
    server: Connect,
    vault: String,
    spec: SecretSourceSpec,
    /// By title.
    item_ids: Mutex<HashMap<String, String>>,
}

impl Backend for StandIn {
    const KEEPS_VERSIONS: bool = false;
    const HAS_FOLDERS: bool = false;

    async fn start() -> Self {
        let server = Connect::start().unwrap();
        let (vault, spec) = (server.vault("team"), spec(connect_spec(server.address())));
        Self { server, vault, spec, item_ids: Mutex::default() }
    }

    fn config(&self) -> &dyn StoreConfig {
        lanyard_stores::config(&self.spec).unwrap()
    }

    fn credential(&self) -> String {
        self.server.token(&[&self.vault])
    }

    fn path(&self, name: &str) -> String {
        format!("vaults/team/items/{name}")
    }

    async fn put(&self, name: &str, fields: &[(&str, &str)]) {
        let item =
            fields.iter().fold(Item::new(name), |item, &(label, value)| item.field(label, value));
        self.item_ids.lock().insert(name.to_owned(), self.server.put(&self.vault, &item));
    }

    async fn remove(&self, name: &str) {
        self.server.remove(&self.vault, &self.item_ids.lock()[name]);
    }

    async fn break_down(&self) {
        self.server.fail("", Fault::Html(502));
    }

    async fn recover(&self) {
        self.server.heal();
    }
}

#[tokio::test]
async fn an_idle_poll_is_one_request_and_a_refresh_finds_an_unannounced_edit() {
    let backend = StandIn::start().await;
    let (db, mut opened) = (put_db(&backend, "1").await, Opened::new(&backend));
    let known = opened.read(&db).await.unwrap().metadata;
    backend.server.put_quietly(&backend.vault, &Item::new("db").field("password", "2"));

    let before = backend.server.request_count();
    assert_eq!(opened.poll(&db, Cached::Item(&known)).await, Ok(Fetched::Unchanged));
    assert_eq!(backend.server.request_count(), before + 1);
    let refreshed = fetched(opened.poll(&db, Cached::Bypass).await.unwrap());
    assert_fields(&refreshed, &[("password", "2")]);
}

#[tokio::test]
async fn a_list_that_shows_no_reason_for_a_new_content_version_is_not_trusted() {
    let backend = StandIn::start().await;
    let (db, mut opened) = (put_db(&backend, "1").await, Opened::new(&backend));
    let known = opened.read(&db).await.unwrap().metadata;
    // To the provider this looks like a new version from one replica, and an old list from another.
    let move_version_alone = async || {
        backend.put("passing", &[]).await;
        backend.remove("passing").await;
    };

    move_version_alone().await;
    let mut requests = Vec::new();
    for _ in 0..6 {
        let before = backend.server.request_count();
        assert_eq!(opened.poll(&db, Cached::Item(&known)).await, Ok(Fetched::Unchanged));
        requests.push(backend.server.request_count() - before);
    }
    assert_eq!(requests, [2, 2, 2, 2, 1, 1]);

    move_version_alone().await;
    assert_eq!(opened.poll(&db, Cached::Item(&known)).await, Ok(Fetched::Unchanged));
    backend.server.put_quietly(&backend.vault, &Item::new("db").field("password", "2"));
    let caught_up = fetched(opened.poll(&db, Cached::Item(&known)).await.unwrap());
    assert_fields(&caught_up, &[("password", "2")]);
}
