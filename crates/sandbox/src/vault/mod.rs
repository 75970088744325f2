//! A Vault server.

mod api;
mod auth;
mod database;
mod kv;
mod pki;
mod tls;
mod transit;

use std::time::Duration;

use anyhow::Result;
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use self::api::Api;
pub use self::tls::TlsListener;
use crate::server::Server;
use crate::{Folder, Port, Program, wait};

const UNSEAL_TIMEOUT: Duration = Duration::from_secs(60);

/// An unsealed Vault on plain HTTP, with KV version 2 at `secret` and version 1 at `kv1`.
#[derive(Debug)]
pub struct Vault {
    // Fields drop in order: the server must go before its folder and port.
    server: Server,
    api: Api,
    unseal_key: String,
    tls: TlsListener,
    _folder: Folder,
    _port: Port,
}

#[derive(Deserialize)]
struct Initialized {
    keys: [String; 1],
    root_token: String,
}

impl Vault {
    /// Starts a Vault that keeps its data in memory, and waits until it is ready.
    pub async fn start() -> Result<Self> {
        Self::start_with(json!({"inmem": {}})).await
    }

    /// Starts one that keeps its data in files, so that it can be [restarted](Self::restart).
    pub async fn start_durable() -> Result<Self> {
        Self::start_with(json!({"file": {"path": "data"}})).await
    }

    async fn start_with(storage: Value) -> Result<Self> {
        let (folder, port) = (Folder::new("vault")?, Port::reserve()?);
        let mut api = Api::new(format!("http://{}", port.address()))?;
        let tls = TlsListener::prepare(&folder)?;
        let config = json!({
            "storage": storage,
            "listener": [{"tcp": {"address": port.address(), "tls_disable": true}}, tls.config()],
            "api_addr": api.address,
            "disable_clustering": true,
            "disable_mlock": true,
        });
        folder.write("vault.json", config.to_string())?;
        let args = vec!["server".to_owned(), "-config=vault.json".to_owned()];
        let server = Server::new(Program::Vault, &folder, args).await?;
        server.start(|| answers(&api, "sys/seal-status")).await?;

        let one_key = json!({"secret_shares": 1, "secret_threshold": 1});
        let Initialized { keys: [unseal_key], root_token } =
            api.send(Method::POST, "sys/init", Some(one_key)).await?;
        api.token = root_token;
        let vault = Self { server, api, unseal_key, tls, _folder: folder, _port: port };
        vault.unseal().await?;
        vault.mount_kv().await?;
        Ok(vault)
    }

    /// The server's URL, with no trailing slash.
    pub fn address(&self) -> &str {
        &self.api.address
    }

    /// Its second listener, for clients with a certificate.
    pub fn tls(&self) -> &TlsListener {
        &self.tls
    }

    /// A token that may do anything.
    pub fn root_token(&self) -> &str {
        &self.api.token
    }

    /// Sends a request to `/v1/<path>` as root, and fails unless Vault answers with success.
    ///
    /// An empty answer reads as `null`.
    pub async fn request(&self, method: Method, path: &str, body: Option<Value>) -> Result<Value> {
        self.api.send(method, path, body).await
    }

    /// [`request`](Self::request) with another token than root's. An empty one is none.
    pub async fn request_as(
        &self,
        token: &str,
        method: Method,
        path: &str,
        body: Option<Value>,
    ) -> Result<Value> {
        let mut api = Api::new(self.address().to_owned())?;
        api.token = token.to_owned();
        api.send(method, path, body).await
    }

    /// Seals Vault, which then answers 503. Its data and tokens are kept.
    pub async fn seal(&self) -> Result<()> {
        self.api.post("sys/seal", json!({})).await
    }

    /// Undoes [`seal`](Self::seal).
    pub async fn unseal(&self) -> Result<()> {
        let key = json!({"key": self.unseal_key});
        self.api.post("sys/unseal", key).await
    }

    /// Kills Vault. Connections are refused until a restart.
    pub fn stop(&self) {
        self.server.stop();
    }

    /// Starts a [durable](Self::start_durable) Vault afresh on the same port, and unseals it.
    pub async fn restart(&self) -> Result<()> {
        self.server.start(|| answers(&self.api, "sys/seal-status")).await?;
        self.unseal().await?;
        let mounted = || answers(&self.api, "secret/config");
        wait::until_send("Vault's KV engine", UNSEAL_TIMEOUT, mounted).await
    }

    /// Freezes Vault. Connections are accepted and get no answer.
    pub fn pause(&self) -> Result<()> {
        self.server.pause()
    }

    /// Undoes [`pause`](Self::pause).
    pub fn resume(&self) -> Result<()> {
        self.server.resume()
    }
}

async fn answers(api: &Api, path: &str) -> Result<()> {
    api.get::<Value>(path).await.map(drop)
}
