//! Requests to Vault's HTTP API.

use anyhow::{Context, Result, ensure};
use reqwest::{Client, Method};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::http;

/// The envelope around most of Vault's answers.
#[derive(Deserialize)]
pub(super) struct Data<T> {
    pub(super) data: T,
}

/// A connection to Vault with one token, or none.
#[derive(Debug)]
pub(super) struct Api {
    client: Client,
    pub(super) address: String,
    pub(super) token: String,
}

impl Api {
    /// A connection that has no token yet.
    pub(super) fn new(address: String) -> Result<Self> {
        Ok(Self { client: http::client()?, address, token: String::new() })
    }

    /// Reads `/v1/<path>`.
    pub(super) async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.send(Method::GET, path, None).await
    }

    /// Writes to `/v1/<path>` and ignores the answer.
    pub(super) async fn post(&self, path: &str, body: Value) -> Result<()> {
        self.send::<Value>(Method::POST, path, Some(body)).await?;
        Ok(())
    }

    /// Sends a request to `/v1/<path>`. An empty answer reads as `null`.
    pub(super) async fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Option<Value>,
    ) -> Result<T> {
        let action = format!("{method} {path}");
        let url = format!("{}/v1/{path}", self.address);
        let mut request = self.client.request(method, url);
        if let Some(body) = body {
            request = request.json(&body);
        }
        let response = request
            .header("X-Vault-Token", &self.token)
            .send()
            .await
            .with_context(|| format!("Vault did not answer {action}"))?;
        let status = response.status();
        let text = response.text().await?;
        let text = text.trim();
        ensure!(status.is_success(), "Vault answered {action} with {status}: {text}");
        serde_json::from_str(if text.is_empty() { "null" } else { text })
            .with_context(|| format!("cannot parse Vault's answer to {action}"))
    }
}
