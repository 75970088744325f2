//! Getting a token, and checking one.

use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::{Error, Path, Vault, decode};

/// What an auth method is shown.
pub enum Login<'a> {
    /// A signed token, for the `kubernetes` and `jwt` methods.
    Jwt {
        /// The Vault role.
        role: &'a str,
        /// The token.
        jwt: &'a SecretString,
    },
    /// The two halves of an AppRole.
    AppRole {
        /// The public half.
        role_id: &'a str,
        /// The secret half.
        secret_id: &'a SecretString,
    },
}

/// A token from a login.
pub struct Token {
    /// The token.
    pub value: SecretString,
    /// The lifetime granted, or `None` if it does not expire.
    pub lifetime: Option<Duration>,
}

#[derive(Deserialize)]
struct LoginReply {
    auth: Auth,
}

#[derive(Deserialize)]
struct Auth {
    client_token: SecretString,
    #[serde(default)]
    lease_duration: u32,
}

impl Auth {
    fn lifetime(&self) -> Option<Duration> {
        Some(Duration::from_secs(self.lease_duration.into())).filter(|it| !it.is_zero())
    }
}

impl Vault {
    /// Logs in at the auth method mounted at `mount`.
    pub async fn login(&self, mount: &Path, login: Login<'_>) -> Result<Token, Error> {
        let (body, shown) = match login {
            Login::Jwt { role, jwt } => {
                (serde_json::json!({"role": role, "jwt": jwt.expose_secret()}), jwt)
            }
            Login::AppRole { role_id, secret_id } => (
                serde_json::json!({"role_id": role_id, "secret_id": secret_id.expose_secret()}),
                secret_id,
            ),
        };
        let path = ["v1", "auth"].into_iter().chain(mount.segments()).chain(["login"]);
        let reply = self.send(self.client.post(path, body.to_string().into()), None).await?;
        let LoginReply { auth } = decode(&reply).map_err(|error| error.without(shown))?;
        Ok(Token { lifetime: auth.lifetime(), value: auth.client_token })
    }

    /// Extends `token`'s life, and returns the lifetime granted from this moment.
    pub async fn renew(&self, token: &SecretString) -> Result<Option<Duration>, Error> {
        let request = self.client.post(["v1", "auth", "token", "renew-self"], Vec::new());
        decode::<LoginReply>(&self.send(request, Some(token)).await?)
            .map(|reply| reply.auth.lifetime())
            .map_err(|error| error.without(token))
    }

    /// Ends `token`'s life.
    pub async fn revoke(&self, token: &SecretString) -> Result<(), Error> {
        let request = self.client.post(["v1", "auth", "token", "revoke-self"], Vec::new());
        let reply = self.send(request, Some(token)).await?;
        if reply.status == 204 { Ok(()) } else { Err(Error::of_reply(&reply).without(token)) }
    }

    /// Checks that the server is up and knows `token`.
    pub async fn look_up(&self, token: &SecretString) -> Result<(), Error> {
        let request = self.client.get(["v1", "auth", "token", "lookup-self"]);
        decode::<IgnoredAny>(&self.send(request, Some(token)).await?)
            .map(drop)
            .map_err(|error| error.without(token))
    }
}
