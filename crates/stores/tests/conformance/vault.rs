//! A real Vault: KV version 2 with a stored token, and version 1 with an AppRole.

mod folders;
mod mistakes;
mod rig;
mod tokens;

use std::collections::BTreeMap;
use std::time::Duration;

use lanyard_api::lanyard::SecretSourceSpec;
use lanyard_sandbox::{Method, Vault, wait};
use lanyard_stores::fake::Loss;
use lanyard_stores::{ItemRef, StoreConfig};
use serde_json::{Value, json};

use crate::suite::{Backend, Opened, assert_fields, put_db, spec};

const POLICY: &str = r#"
    path "secret/data/team/*" { capabilities = ["read"] }
    path "secret/metadata/team/*" { capabilities = ["list"] }
    path "kv1/team/*" { capabilities = ["read", "list"] }
    path "kv1/team/forbidden" { capabilities = ["deny"] }
"#;

config_conformance!(|address| {
    let logins = [
        json!({"tokenSecretRef": {"name": "token"}}),
        json!({"serviceAccount": {"name": "account", "role": "role"}}),
        json!({"appRole": {"roleId": "role", "secretIdRef": {"name": "secret-id"}}}),
        json!({"cert": {"secretRef": {"name": "certificate"}}}),
    ];
    // A certificate needs TLS.
    let address = address.replace("http:", "https:");
    logins.map(|auth| json!({"vault": {"address": address, "auth": auth}})).into()
});

mod with_a_token {
    store_conformance!(super::Kv<2>);
}

mod with_an_app_role {
    store_conformance!(super::Kv<1>);
}

struct Kv<const VERSION: u8> {
    server: Vault,
    spec: SecretSourceSpec,
    credential: String,
}

impl<const VERSION: u8> Kv<VERSION> {
    const MOUNT: &str = if VERSION == 1 { "kv1" } else { "secret" };
}

impl<const VERSION: u8> Backend for Kv<VERSION> {
    const HAS_VERSIONS: bool = VERSION == 2;

    async fn start() -> Self {
        let server = Vault::start().await.unwrap();
        server.policy("team", POLICY).await.unwrap();
        let (auth, credential) = if VERSION == 1 {
            let (role_id, secret_id) = server.app_role("team", &["team"]).await.unwrap();
            (json!({"appRole": {"roleId": role_id, "secretIdRef": {"name": "id"}}}), secret_id)
        } else {
            (json!({"tokenSecretRef": {"name": "token"}}), server.token(&["team"]).await.unwrap())
        };
        let spec = spec(json!({"vault": {
            "address": server.address(),
            "mount": Self::MOUNT,
            "kvVersion": VERSION,
            "pathPrefix": "team",
            "auth": auth,
        }}));
        Self { server, spec, credential }
    }

    fn config(&self) -> &dyn StoreConfig {
        lanyard_stores::config(&self.spec).unwrap()
    }

    fn credential(&self) -> String {
        self.credential.clone()
    }

    fn path(&self, name: &str) -> String {
        name.to_owned()
    }

    async fn put(&self, name: &str, fields: &[(&str, &str)]) {
        let fields = BTreeMap::from_iter(fields.iter().copied());
        self.server.put(Self::MOUNT, &format!("team/{name}"), &fields).await.unwrap();
    }

    /// Purges the item's history too.
    async fn remove(&self, name: &str) {
        let folder = if VERSION == 1 { "kv1" } else { "secret/metadata" };
        self.server.request(Method::DELETE, &format!("{folder}/team/{name}"), None).await.unwrap();
    }

    async fn lose(&self, name: &str, version: u64, loss: Loss) {
        let action = if loss == Loss::Deleted { "delete" } else { "destroy" };
        let (path, body) = (format!("secret/{action}/team/{name}"), json!({"versions": [version]}));
        self.server.request(Method::POST, &path, Some(body)).await.unwrap();
    }

    async fn break_down(&self) {
        self.server.seal().await.unwrap();
    }

    async fn recover(&self) {
        self.server.unseal().await.unwrap();
        let mounted = async || self.server.request(Method::GET, "secret/config", None).await;
        wait::until("Vault's KV engine", Duration::from_secs(30), mounted).await.unwrap();
    }
}

#[tokio::test]
async fn a_pinned_version_is_read_and_the_raw_payload_keeps_its_types() {
    let backend = Kv::<2>::start().await;
    let document = json!({"port": 5432, "text": "5432", "list": [null]});
    backend.server.put("secret", "team/db", &document).await.unwrap();
    let pinned = ItemRef::at(put_db(&backend, "newer").await.path, 1.into());
    let item = Opened::new(&backend).read(&pinned).await.unwrap();
    assert_fields(&item, &[("port", "5432"), ("text", "5432"), ("list", "[null]")]);
    assert_eq!(serde_json::from_slice::<Value>(item.raw.unwrap().expose()).unwrap(), document);
}

#[tokio::test]
async fn an_earlier_version_is_older_and_one_written_after_a_purge_is_not() {
    let backend = Kv::<2>::start().await;
    let (db, mut opened) = (put_db(&backend, "1").await, Opened::new(&backend));
    let first = opened.read(&db).await.unwrap().metadata;
    put_db(&backend, "2").await;
    let second = opened.read(&db).await.unwrap().metadata;
    backend.remove("db").await;
    put_db(&backend, "3").await;
    let rewritten = opened.read(&db).await.unwrap().metadata;
    assert!(first.is_older_than(&second) && first.is_older_than(&rewritten));
    assert!(!second.is_older_than(&first) && !rewritten.is_older_than(&second));
}

#[tokio::test]
async fn a_denied_path_leaves_one_live_token_however_often_it_is_read() {
    let backend = Kv::<1>::start().await;
    let (db, mut opened) = (put_db(&backend, "1").await, Opened::new(&backend));
    for _ in 0..3 {
        let error = opened.read(&ItemRef::latest("forbidden")).await.unwrap_err();
        assert_eq!(
            error.problem.to_string(),
            r#"cannot read kv1/team/forbidden: the token is valid, and its policy denies this; add path "kv1/team/forbidden" { capabilities = ["read"] } to the policy"#
        );
    }
    assert_fields(&opened.read(&db).await.unwrap(), &[("password", "1")]);
    let tokens = backend.server.request(Method::GET, "auth/token/accessors?list=true", None).await;
    assert_eq!(
        tokens.unwrap()["data"]["keys"].as_array().unwrap().len(),
        2,
        "root's, and one more"
    );
}
