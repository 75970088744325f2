//! A real Vault behind a relay that counts requests, and sources that read it.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use lanyard_runtime::Problem;
use lanyard_sandbox::relay::Relay;
use lanyard_sandbox::{Method, Vault};
use lanyard_stores::{
    Cached, CredentialRef, CredentialResolver, Http, Item, ItemRef, Listing, Poll, PollCause,
    Store, StoreError,
};
use parking_lot::Mutex;
use secrecy::SecretString;
use serde_json::{Value, json};

use crate::suite::{fetched, spec};

const POLICY: &str = r#"
    path "secret/data/team/*" { capabilities = ["read"] }
    path "kv1/team/*" { capabilities = ["read"] }
"#;

/// A Vault with the policy `team`, and `team/db` in both KV engines.
pub struct Rig {
    pub vault: Vault,
    pub relay: Relay,
    http: Http,
}

/// An open store, and the value of its credential.
pub struct Source {
    pub store: Box<dyn Store>,
    credential: Arc<Credential>,
}

struct Credential(Mutex<String>);

impl CredentialResolver for Credential {
    fn resolve(&self, _: &CredentialRef) -> BoxFuture<'_, Result<SecretString, Problem>> {
        async { Ok(self.0.lock().as_str().into()) }.boxed()
    }
}

impl Rig {
    pub async fn start() -> Self {
        lanyard_net::install_tls_provider();
        let vault = Vault::start().await.unwrap();
        vault.policy("team", POLICY).await.unwrap();
        for mount in ["secret", "kv1"] {
            vault.put(mount, "team/db", &json!({"password": "1"})).await.unwrap();
        }
        Self { relay: Relay::to(vault.address()).unwrap(), vault, http: Http::default() }
    }

    /// Opens `spec.vault`, which by default names the relay and a stored token.
    pub fn open(&self, mut vault: Value, credential: &str) -> Result<Source, Problem> {
        let auth = json!({"tokenSecretRef": {"name": "token"}});
        for (field, default) in [("address", json!(self.relay.url())), ("auth", auth)] {
            if vault[field].is_null() {
                vault[field] = default;
            }
        }
        let spec = spec(json!({"vault": vault}));
        let credential = Arc::new(Credential(credential.to_owned().into()));
        let config = lanyard_stores::config(&spec)?;
        let store = lanyard_stores::open(config, self.http.clone(), credential.clone())?;
        Ok(Source { store, credential })
    }

    pub fn source(&self, vault: Value, credential: &str) -> Source {
        self.open(vault, credential).unwrap()
    }

    /// Writes as root.
    pub async fn post(&self, path: &str, body: Value) -> Value {
        self.vault.request(Method::POST, path, Some(body)).await.unwrap()
    }

    /// A new token with these settings.
    pub async fn token(&self, settings: Value) -> String {
        let created = self.post("auth/token/create", settings).await;
        created["auth"]["client_token"].as_str().unwrap().to_owned()
    }

    /// A new AppRole with more `settings`: the `spec.vault` that logs in to it, and a secret ID.
    pub async fn app_role(&self, name: &str, settings: Value) -> (Value, String) {
        let (role_id, _) = self.vault.app_role(name, &["team"]).await.unwrap();
        self.post(&format!("auth/approle/role/{name}"), settings).await;
        let issued = self.post(&format!("auth/approle/role/{name}/secret-id"), json!({})).await;
        let auth = json!({"appRole": {"roleId": role_id, "secretIdRef": {"name": "id"}}});
        (json!({"auth": auth}), issued["data"]["secret_id"].as_str().unwrap().to_owned())
    }

    /// How many requests have had a path that holds `part`.
    pub fn requests(&self, part: &str) -> usize {
        self.relay.requests().iter().filter(|request| request.path.contains(part)).count()
    }

    /// How many tokens are alive, besides root's.
    pub async fn live_tokens(&self) -> usize {
        let listed = self.vault.request(Method::GET, "auth/token/accessors?list=true", None).await;
        listed.unwrap()["data"]["keys"].as_array().unwrap().len() - 1
    }
}

impl Source {
    pub fn set_credential(&self, value: &str) {
        *self.credential.0.lock() = value.to_owned();
    }

    /// A poll that reads one item.
    pub async fn poll(&self, cause: PollCause, path: &str) -> Result<Item, StoreError> {
        self.store.begin_poll(Poll { interval: Duration::from_secs(60), cause }).await?;
        self.store.get(&ItemRef::latest(path), Cached::Nothing).await.map(fetched)
    }

    pub async fn read(&self, path: &str) -> Result<Item, StoreError> {
        self.poll(PollCause::Schedule, path).await
    }

    /// A poll that lists one folder. A failure is given as its reason and message.
    pub async fn list(&self, folder: &str) -> Result<Listing, String> {
        self.store.begin_poll(Poll::scheduled(Duration::from_secs(60))).await.unwrap();
        let listed = lanyard_stores::list(&*self.store, folder, &|_| Ok(())).await;
        listed.map_err(|error| format!("{} {}", error.problem.reason, error.problem))
    }

    /// The reason and the message for a read that fails, which must be the same on a second try.
    pub async fn failure(&self, path: &str) -> String {
        let problem = self.read(path).await.unwrap_err().problem;
        assert_eq!(self.read(path).await.unwrap_err().problem, problem);
        format!("{} {problem}", problem.reason)
    }

    /// Does the store's upkeep when it is due, for ever.
    pub async fn keep_up(&self) {
        loop {
            tokio::time::sleep_until(self.store.upkeep().await.unwrap()).await;
        }
    }
}

#[track_caller]
pub fn assert_says(message: &str, parts: &[&str]) {
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in: {message}");
    }
}
