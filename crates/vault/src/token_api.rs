//! The calls that make, keep and end a token.

use std::time::Duration;

use lanyard_net::Reply;
use secrecy::SecretString;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::auth::Login;
use crate::client::{Vault, decode};
use crate::error::Error;
use crate::path::Path;
use crate::token::{Grant, Token};

/// The calls that a [`Session`](crate::Session) makes. Its tests put a model in Vault's place.
pub trait TokenApi: Send + Sync {
    /// Names the server and its namespace, within which a role ID is unique.
    fn realm(&self) -> String;

    /// Logs in at the auth method mounted at `mount`.
    fn login(
        &self,
        mount: &Path,
        login: &Login,
    ) -> impl Future<Output = Result<(Token, Grant), Error>> + Send;

    /// Extends `token`'s life.
    fn renew(&self, token: &Token) -> impl Future<Output = Result<Grant, Error>> + Send;

    /// Fails with [`Error::BadToken`] if `token` is dead, whatever its policies allow.
    fn check(&self, token: &Token) -> impl Future<Output = Result<(), Error>> + Send;

    /// Ends `token`'s life.
    fn revoke(&self, token: &Token) -> impl Future<Output = Result<(), Error>> + Send;
}

#[derive(Deserialize)]
struct AuthReply {
    auth: Issued,
}

#[derive(Deserialize)]
struct Issued {
    client_token: SecretString,
    #[serde(default)]
    lease_duration: u32,
    #[serde(default)]
    renewable: bool,
    #[serde(default)]
    num_uses: u32,
}

impl Issued {
    /// Vault writes 0 where there is no limit.
    fn grant(&self) -> Grant {
        let limit = |number: u32| Some(number).filter(|&number| number > 0);
        Grant {
            lifetime: limit(self.lease_duration).map(|seconds| Duration::from_secs(seconds.into())),
            is_renewable: self.renewable,
            uses: limit(self.num_uses),
        }
    }
}

impl TokenApi for Vault {
    fn realm(&self) -> String {
        format!("{} {}", self.address(), self.namespace().unwrap_or_default().trim_matches('/'))
    }

    async fn login(&self, mount: &Path, login: &Login) -> Result<(Token, Grant), Error> {
        let client = self.client_showing(login)?;
        let body = serde_json::Value::from_iter(login.members());
        let path = ["v1", "auth"].into_iter().chain(mount.segments()).chain(["login"]);
        let request = client.as_ref().unwrap_or(&self.client).post(path, body.to_string().into());
        let reply = self.send(request, None).await?;
        if reply.status != 200 {
            return Err(Error::of_login(&reply, login.secret()));
        }
        let AuthReply { auth } = decode(&reply)?;
        let grant = auth.grant();
        let has_limited_uses = grant.uses.is_some();
        Ok((Token { value: auth.client_token, client, has_limited_uses }, grant))
    }

    async fn renew(&self, token: &Token) -> Result<Grant, Error> {
        let renewed = decode::<AuthReply>(&self.post_self(token, "renew-self").await?);
        renewed.map(|reply| reply.auth.grant()).map_err(|error| error.without(&token.value))
    }

    async fn check(&self, token: &Token) -> Result<(), Error> {
        if !token.has_limited_uses {
            match self.touch(token, ["v1", "auth", "token", "lookup-self"]).await {
                Err(Error::Denied) => {}
                settled => return settled,
            }
        }
        // The list of mounts needs no policy and spends no use, and Vault denies it to a dead token.
        match self.touch(token, ["v1", "sys", "internal", "ui", "mounts"]).await {
            Err(Error::Denied) => Err(Error::BadToken),
            // Vault does not promise to keep this path. Without it, nothing speaks against the token.
            Err(Error::NoMount | Error::NoSecret | Error::Unsupported | Error::NotVault(_)) => {
                Ok(())
            }
            settled => settled,
        }
    }

    async fn revoke(&self, token: &Token) -> Result<(), Error> {
        let reply = self.post_self(token, "revoke-self").await?;
        match reply.status {
            204 => Ok(()),
            _ => Err(Error::of_reply(&reply).without(&token.value)),
        }
    }
}

impl Vault {
    async fn post_self(&self, token: &Token, action: &str) -> Result<Reply, Error> {
        let request = self.client_for(token).post(["v1", "auth", "token", action], Vec::new());
        self.send(request, Some(token)).await
    }

    /// A GET of which only the outcome matters.
    async fn touch<const N: usize>(&self, token: &Token, path: [&str; N]) -> Result<(), Error> {
        let reply = self.send(self.client_for(token).get(path), Some(token)).await?;
        decode::<IgnoredAny>(&reply).map(drop).map_err(|error| error.without(&token.value))
    }
}
