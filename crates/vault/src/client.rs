//! Sending a request, and decoding its reply.

use lanyard_net::{Reply, Request};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

use crate::error::Error;

/// One server.
#[derive(Clone)]
pub struct Vault {
    pub(crate) client: lanyard_net::Client,
    namespace: Option<String>,
}

impl Vault {
    /// The server behind `client`, and the Vault namespace to work in, if it has them.
    pub fn new(client: lanyard_net::Client, namespace: Option<String>) -> Self {
        Self { client, namespace }
    }

    pub(crate) async fn send(
        &self,
        mut request: Request,
        token: Option<&SecretString>,
    ) -> Result<Reply, Error> {
        if let Some(namespace) = &self.namespace {
            request = request.header("x-vault-namespace", namespace)?;
        }
        if let Some(token) = token {
            request = request.header("x-vault-token", token.expose_secret())?;
        }
        Ok(request.send().await?)
    }
}

/// The envelope around most replies.
#[derive(Deserialize)]
pub struct Wrapped<T> {
    pub data: T,
}

/// The body of a successful reply. Serde's own message may quote a value, so it is dropped.
pub fn decode<'a, T: Deserialize<'a>>(reply: &'a Reply) -> Result<T, Error> {
    if reply.status != 200 {
        return Err(Error::of_reply(reply));
    }
    serde_json::from_slice(&reply.body).map_err(|_| Error::NotVault(reply.status))
}
