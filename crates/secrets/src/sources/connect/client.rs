//! The four reads of the Connect API, and what their failures mean.

use lanyard_net::{Client, Reply};
use lanyard_runtime::{Problem, Reason};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use zeroize::Zeroizing;

use super::wire::{Item, List, Summary, TOO_LONG, Vault};
use crate::data::Value;
use crate::sources::provider::Setback;

/// A server, and the token that it is asked with.
pub struct Connect {
    client: Client,
    token: SecretString,
}

/// Service accounts reach 1Password by another protocol, whose only implementation is closed.
pub fn check_token(token: &SecretString) -> Result<(), Problem> {
    if token.expose_secret().starts_with("ops_") {
        let message = "this is a 1Password service-account token, which Connect does not accept; \
                       run a Connect server and use one of its access tokens";
        return Err(Problem::new(Reason::CredentialUnavailable, message));
    }
    Ok(())
}

impl Connect {
    pub fn new(client: Client, token: SecretString) -> Result<Self, Problem> {
        check_token(&token)?;
        Ok(Self { client, token })
    }

    pub fn has_token(&self, token: &SecretString) -> bool {
        self.token.expose_secret() == token.expose_secret()
    }

    pub async fn vaults(&self) -> Result<Vec<Vault>, Setback> {
        self.json("list vaults", &[]).await.map(|List(vaults)| vaults)
    }

    pub async fn items(&self, vault: &str) -> Result<Vec<Summary>, Setback> {
        self.json("list the vault's items", &[vault, "items"]).await.map(|List(items)| items)
    }

    pub async fn item(&self, vault: &str, item: &str) -> Result<Item, Setback> {
        self.json("read the item", &[vault, "items", item]).await
    }

    pub async fn file(&self, vault: &str, item: &str, file: &str) -> Result<Value, Setback> {
        let mut reply =
            self.get("download a file", &[vault, "items", item, "files", file, "content"]).await?;
        Ok(std::mem::take(&mut *reply.body).into())
    }

    async fn json<T: DeserializeOwned>(&self, action: &str, path: &[&str]) -> Result<T, Setback> {
        // Serde's own message may quote a value.
        serde_json::from_slice(&self.get(action, path).await?.body).map_err(|error| {
            if error.to_string().starts_with(TOO_LONG) {
                return Problem::new(Reason::LimitExceeded, format!("cannot {action}: {TOO_LONG}"))
                    .into();
            }
            let message =
                format!("cannot {action}: the reply is not what Connect sends; check the address");
            Problem::new(Reason::SourceUnavailable, message).into()
        })
    }

    async fn get(&self, action: &str, path: &[&str]) -> Result<Reply, Setback> {
        let bearer = Zeroizing::new(format!("Bearer {}", self.token.expose_secret()));
        let request = self.client.get(["v1", "vaults"].into_iter().chain(path.iter().copied()));
        let sent = async { request.header("authorization", &bearer)?.send().await };
        let setback = match sent.await {
            Ok(reply) if reply.status == 200 => return Ok(reply),
            Ok(reply) => refusal(&reply, path.is_empty()),
            Err(error) => error.into(),
        };
        Err(if setback.outage {
            setback.about(self.client.address())
        } else {
            setback.about(format!("cannot {action}"))
        })
    }
}

/// The body is not quoted, since any server may have sent it.
fn refusal(reply: &Reply, listing_vaults: bool) -> Setback {
    let status = reply.status;
    let problem =
        |reason, message: &str| Problem::new(reason, format!("{message} (status {status})"));
    if status == 429 || String::from_utf8_lossy(&reply.body).to_lowercase().contains("rate limit") {
        return Setback::rate_limited(
            "Connect limits the rate of requests; poll less often",
            reply.retry_after,
        );
    }
    match status {
        401 => {
            problem(Reason::SourceDenied, "Connect does not accept the token; replace it").into()
        }
        403 => problem(Reason::SourceDenied, "the token's scope does not cover this vault").into(),
        404 if !listing_vaults => problem(Reason::ItemNotFound, "Connect no longer has it").into(),
        // Connect answers so for a single file that it has not synced yet.
        500 | 501 => {
            problem(Reason::SourceUnavailable, "Connect failed, or is still syncing").into()
        }
        502.. => Setback::outage(problem(Reason::SourceUnavailable, "Connect is unavailable")),
        _ => problem(
            Reason::SourceUnavailable,
            "the reply is not what Connect sends; check the address",
        )
        .into(),
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn only_a_404_means_absence() {
        let cases = [
            (404, "", Reason::ItemNotFound, None),
            (401, "", Reason::SourceDenied, None),
            (500, r#"{"message": "hunter2"}"#, Reason::SourceUnavailable, None),
            (502, "<html>hunter2", Reason::SourceUnavailable, None),
            (
                500,
                r#"{"message": "Rate limit exceeded"}"#,
                Reason::RateLimited,
                Some(Duration::from_secs(60)),
            ),
        ];
        for (status, body, reason, pause) in cases {
            let setback =
                refusal(&Reply { status, retry_after: None, body: Vec::from(body).into() }, false);
            assert_eq!((setback.problem.reason, setback.pause), (reason, pause), "{status}");
            assert!(!setback.problem.to_string().contains("hunter2"));
        }
    }
}
