//! The four reads of the Connect API, and what their failures mean.

use lanyard_net::{Client, Reply};
use lanyard_runtime::{Problem, Reason};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use zeroize::Zeroizing;

use super::wire::{FullItem, List, Summary, TOO_LONG, Vault};
use crate::error::StoreError;
use crate::value::Value;

/// A server, and the token that it is asked with.
pub struct ConnectClient {
    client: Client,
    token: SecretString,
}

const NOT_CONNECT: &str = "the reply is not what Connect sends";

/// Refuses the token of a 1Password service account. Those use another protocol, whose only
/// implementation is closed.
pub fn check_token(token: &SecretString) -> Result<(), Problem> {
    if token.expose_secret().starts_with("ops_") {
        let cause = "this is a 1Password service-account token, which Connect does not accept";
        return Err(Problem::new(Reason::CredentialUnavailable, cause)
            .fix("run a Connect server and use one of its access tokens"));
    }
    Ok(())
}

impl ConnectClient {
    pub fn new(client: Client, token: SecretString) -> Result<Self, Problem> {
        check_token(&token)?;
        Ok(Self { client, token })
    }

    pub fn has_token(&self, token: &SecretString) -> bool {
        self.token.expose_secret() == token.expose_secret()
    }

    pub async fn vaults(&self) -> Result<Vec<Vault>, StoreError> {
        self.json("list vaults", &[]).await.map(|List(vaults)| vaults)
    }

    pub async fn items(&self, vault: &str) -> Result<Vec<Summary>, StoreError> {
        self.json("list the vault's items", &[vault, "items"]).await.map(|List(items)| items)
    }

    pub async fn item(&self, vault: &str, item: &str) -> Result<FullItem, StoreError> {
        self.json("read the item", &[vault, "items", item]).await
    }

    pub async fn file(&self, vault: &str, item: &str, file: &str) -> Result<Value, StoreError> {
        let mut reply =
            self.get("download a file", &[vault, "items", item, "files", file, "content"]).await?;
        Ok(std::mem::take(&mut *reply.body).into())
    }

    async fn json<T: DeserializeOwned>(
        &self,
        action: &str,
        path: &[&str],
    ) -> Result<T, StoreError> {
        // Serde's own message may quote a value.
        serde_json::from_slice(&self.get(action, path).await?.body).map_err(|error| {
            let problem = if error.to_string().starts_with(TOO_LONG) {
                Problem::new(Reason::LimitExceeded, TOO_LONG)
            } else {
                Problem::new(Reason::SourceUnavailable, NOT_CONNECT).fix("check the address")
            };
            problem.about(format!("cannot {action}")).into()
        })
    }

    async fn get(&self, action: &str, path: &[&str]) -> Result<Reply, StoreError> {
        let bearer = Zeroizing::new(format!("Bearer {}", self.token.expose_secret()));
        let request = self.client.get(["v1", "vaults"].into_iter().chain(path.iter().copied()));
        let sent = async { request.header("authorization", &bearer)?.send().await };
        let error = match sent.await {
            Ok(reply) if reply.status == 200 => return Ok(reply),
            Ok(reply) => classify(&reply, path),
            Err(error) => error.into(),
        };
        Err(error.during(format!("cannot {action}"), self.client.address()))
    }
}

/// What a failed request for `path`, below the list of vaults, means. The body is not quoted, since
/// any server may have sent it.
fn classify(reply: &Reply, path: &[&str]) -> StoreError {
    let status = reply.status;
    if status == 429 || String::from_utf8_lossy(&reply.body).to_lowercase().contains("rate limit") {
        let problem = Problem::new(Reason::RateLimited, "Connect limits the rate of requests");
        return StoreError::rate_limited(problem.fix("poll less often"), reply.retry_after);
    }
    // The status comes last in the message, so it follows the fix if there is one.
    let with_status = |text: &str| format!("{text} (status {status})");
    let plain = |reason, cause| Problem::new(reason, with_status(cause));
    let fixable = |reason, cause, fix| Problem::new(reason, cause).fix(with_status(fix));
    match status {
        401 => {
            fixable(Reason::SourceDenied, "Connect does not accept the token", "replace it").into()
        }
        403 => plain(Reason::SourceDenied, "the token's scope does not cover this vault").into(),
        404 if !path.is_empty() => plain(Reason::ItemNotFound, "Connect no longer has it").into(),
        // Connect answers so for a single file that it has not synced yet.
        500 | 501 => plain(Reason::SourceUnavailable, "Connect failed, or is still syncing").into(),
        502.. => StoreError::outage(plain(Reason::SourceUnavailable, "Connect is unavailable")),
        _ => fixable(Reason::SourceUnavailable, NOT_CONNECT, "check the address").into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::ErrorScope;

    #[test]
    fn only_a_404_means_absence() {
        let cases = [
            (404, "", Reason::ItemNotFound),
            (401, "", Reason::SourceDenied),
            (500, r#"{"message": "hunter2"}"#, Reason::SourceUnavailable),
            (502, "<html>hunter2", Reason::SourceUnavailable),
            (500, r#"{"message": "Rate limit exceeded"}"#, Reason::RateLimited),
        ];
        for (status, body, reason) in cases {
            let reply = Reply { status, retry_after: None, body: Vec::from(body).into() };
            let error = classify(&reply, &["vault", "items"]);
            assert_eq!(error.problem.reason, reason, "{status}");
            assert_eq!(error.scope == ErrorScope::RateLimit, reason == Reason::RateLimited);
            assert!(!error.problem.to_string().contains("hunter2"));
        }
    }
}
