//! Getting a token, and checking one.

use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::client::{Vault, decode};
use crate::error::Error;
use crate::path::Path;

/// A credential for Vault.
#[derive(Clone)]
pub enum Auth {
    /// A token that somebody else has obtained.
    Token(SecretString),
    /// A login at the auth method that is mounted at this path.
    Login(Path, Login),
}

/// What an auth method is shown.
#[derive(Clone)]
pub enum Login {
    /// A signed token, for the `kubernetes` and `jwt` methods.
    Jwt {
        /// The Vault role.
        role: String,
        /// The signed token.
        jwt: SecretString,
    },
    /// The two halves of an AppRole.
    AppRole {
        /// The half that identifies the role.
        role_id: SecretString,
        /// The half that proves the right to it.
        secret_id: SecretString,
    },
}

impl Login {
    /// The part that must never be shown.
    pub(crate) fn secret(&self) -> &SecretString {
        let (Self::Jwt { jwt: secret, .. } | Self::AppRole { secret_id: secret, .. }) = self;
        secret
    }

    /// The members of the request's body.
    fn members(&self) -> [(&str, &str); 2] {
        match self {
            Self::Jwt { role, jwt } => [("role", role), ("jwt", jwt.expose_secret())],
            Self::AppRole { role_id, secret_id } => {
                [("role_id", role_id.expose_secret()), ("secret_id", secret_id.expose_secret())]
            }
        }
    }
}

impl PartialEq for Auth {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Token(one), Self::Token(other)) => one.expose_secret() == other.expose_secret(),
            (Self::Login(mount, one), Self::Login(other_mount, other)) => {
                mount == other_mount && one.members() == other.members()
            }
            _ => false,
        }
    }
}

/// A token from a login.
pub struct Token {
    /// What later calls present.
    pub value: SecretString,
    /// The lifetime granted, or `None` if it does not expire.
    pub lifetime: Option<Duration>,
}

#[derive(Deserialize)]
struct LoginReply {
    auth: IssuedToken,
}

#[derive(Deserialize)]
struct IssuedToken {
    client_token: SecretString,
    #[serde(default)]
    lease_duration: u32,
}

impl IssuedToken {
    fn lifetime(&self) -> Option<Duration> {
        Some(Duration::from_secs(self.lease_duration.into())).filter(|lifetime| !lifetime.is_zero())
    }
}

/// The calls that a [`Session`](crate::Session) makes. Its tests put a model in Vault's place.
pub trait TokenApi: Send + Sync {
    /// Logs in at the auth method mounted at `mount`.
    fn login(
        &self,
        mount: &Path,
        login: &Login,
    ) -> impl Future<Output = Result<Token, Error>> + Send;

    /// Extends `token`'s life, and returns the lifetime granted from this moment.
    fn renew(
        &self,
        token: &SecretString,
    ) -> impl Future<Output = Result<Option<Duration>, Error>> + Send;

    /// Ends `token`'s life.
    fn revoke(&self, token: &SecretString) -> impl Future<Output = Result<(), Error>> + Send;
}

impl TokenApi for Vault {
    async fn login(&self, mount: &Path, login: &Login) -> Result<Token, Error> {
        let body = serde_json::Value::from_iter(login.members());
        let path = ["v1", "auth"].into_iter().chain(mount.segments()).chain(["login"]);
        let request = self.client.post(path, body.to_string().into());
        let reply = self.send(request, None).await?;
        let LoginReply { auth } = decode(&reply).map_err(|error| error.without(login.secret()))?;
        Ok(Token { lifetime: auth.lifetime(), value: auth.client_token })
    }

    async fn renew(&self, token: &SecretString) -> Result<Option<Duration>, Error> {
        let request = self.client.post(["v1", "auth", "token", "renew-self"], Vec::new());
        decode::<LoginReply>(&self.send(request, Some(token)).await?)
            .map(|reply| reply.auth.lifetime())
            .map_err(|error| error.without(token))
    }

    async fn revoke(&self, token: &SecretString) -> Result<(), Error> {
        let request = self.client.post(["v1", "auth", "token", "revoke-self"], Vec::new());
        let reply = self.send(request, Some(token)).await?;
        if reply.status == 204 { Ok(()) } else { Err(Error::of_reply(&reply).without(token)) }
    }
}

impl Vault {
    /// Checks that the server is up and knows `token`.
    pub async fn look_up(&self, token: &SecretString) -> Result<(), Error> {
        let request = self.client.get(["v1", "auth", "token", "lookup-self"]);
        decode::<IgnoredAny>(&self.send(request, Some(token)).await?)
            .map(drop)
            .map_err(|error| error.without(token))
    }
}
