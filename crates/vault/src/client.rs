//! Sending a request, and decoding its reply.

use lanyard_net::{Address, Client, Reply, Request};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

use crate::auth::{Auth, Login};
use crate::error::Error;
use crate::token::Token;

/// One server.
#[derive(Clone)]
pub struct Vault {
    pub(crate) client: Client,
    namespace: Option<String>,
}

impl Vault {
    /// The server behind `client`, and the Vault namespace to work in, if it has them.
    pub fn new(client: Client, namespace: Option<String>) -> Self {
        Self { client, namespace: namespace.filter(|name| !name.is_empty()) }
    }

    /// The server's URL.
    pub fn address(&self) -> &Address {
        self.client.address()
    }

    /// The Vault namespace that it works in.
    pub fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    /// The token with `value`. If `auth` is a certificate, calls with the token present that too.
    pub fn token(&self, value: SecretString, auth: Option<&Auth>) -> Result<Token, Error> {
        let client = match auth {
            Some(Auth::Login(_, login)) => self.client_showing(login)?,
            Some(Auth::Token(_)) | None => None,
        };
        Ok(Token { client, ..Token::new(value) })
    }

    /// A new client, if `login` is a certificate.
    pub(crate) fn client_showing(&self, login: &Login) -> Result<Option<Client>, Error> {
        let Login::Certificate { chain, key, .. } = login else { return Ok(None) };
        Ok(Some(self.client.with_identity(chain, key.expose_secret())?))
    }

    /// A POST to `path`, which is below `/v1`.
    pub(crate) async fn post(
        &self,
        token: &Token,
        path: &str,
        body: serde_json::Value,
    ) -> Result<Reply, Error> {
        let segments = ["v1"].into_iter().chain(path.split('/'));
        let request = self.client_for(token).post(segments, body.to_string().into());
        self.send(request, Some(token)).await
    }

    /// The client for calls with `token`.
    pub(crate) fn client_for<'a>(&'a self, token: &'a Token) -> &'a Client {
        token.client.as_ref().unwrap_or(&self.client)
    }

    pub(crate) async fn send(
        &self,
        request: Request,
        token: Option<&Token>,
    ) -> Result<Reply, Error> {
        // Vault Agent and Vault Proxy can be set to refuse a request without this header.
        let mut request = request.header("x-vault-request", "true")?;
        if let Some(namespace) = &self.namespace {
            request = request.header("x-vault-namespace", namespace)?;
        }
        if let Some(token) = token {
            request = request.header("x-vault-token", token.value.expose_secret())?;
        }
        Ok(request.send().await?)
    }
}

/// The end of `address`, if that was copied from a call to Vault's API or from its web pages. Any
/// other path may be a reverse proxy's.
pub fn misplaced_path(address: &Address) -> Option<String> {
    let address = address.to_string();
    let path = address.splitn(4, '/').nth(3)?;
    let is_vaults_own = matches!(
        Vec::from_iter(path.split('/'))[..],
        ["ui", ..] | ["v1"] | ["v1", "auth" | "sys" | "secret" | "kv", ..] | ["v1", _, "data", ..]
    );
    is_vaults_own.then(|| format!("/{path}"))
}

/// The envelope around most replies.
#[derive(Deserialize)]
pub struct Wrapped<T> {
    pub data: T,
}

/// For a reply of which only the outcome matters.
pub fn succeeded(reply: &Reply) -> Result<(), Error> {
    if matches!(reply.status, 200 | 204) { Ok(()) } else { Err(Error::of_reply(reply)) }
}

/// The body of a successful reply. Serde's own message may quote a value, so it is dropped.
pub fn decode<'a, T: Deserialize<'a>>(reply: &'a Reply) -> Result<T, Error> {
    if reply.status != 200 {
        return Err(Error::of_reply(reply));
    }
    serde_json::from_slice(&reply.body).map_err(|_| Error::NotVault(reply.status))
}

#[cfg(test)]
mod tests {
    use lanyard_net::{Guard, Transports};
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpListener;

    use super::*;

    #[tokio::test]
    async fn a_request_has_the_header_that_vault_agent_can_require() {
        lanyard_net::install_tls_provider();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = Guard::default().admit(&format!("http://{}", listener.local_addr().unwrap()));
        let vault = Vault::new(Transports::default().client(address.unwrap(), None).unwrap(), None);
        let server = async {
            let (mut stream, mut head) = (listener.accept().await.unwrap().0, Vec::new());
            while !head.ends_with(b"\r\n\r\n") {
                head.push(stream.read_u8().await.unwrap());
            }
            stream.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").await.unwrap();
            String::from_utf8(head).unwrap()
        };
        let (head, reply) = tokio::join!(server, vault.send(vault.client.get(["v1"]), None));
        assert_eq!(reply.map(|reply| reply.status), Ok(204));
        assert!(head.contains("x-vault-request: true\r\n"), "{head}");
    }

    #[test]
    fn vaults_own_paths_are_misplaced_and_a_proxys_are_not() {
        let cases = [
            ("", None),
            ("/", None),
            ("/vault", None),
            ("/api/v1", None),
            ("/v1/vault", None),
            ("/v1/", Some("/v1")),
            ("/v1/team/data/db", Some("/v1/team/data/db")),
            ("/ui/vault/dashboard", Some("/ui/vault/dashboard")),
        ];
        for (path, expected) in cases {
            let address = Guard::default().admit(&format!("https://vault.example:8200{path}"));
            assert_eq!(misplaced_path(&address.unwrap()).as_deref(), expected, "{path}");
        }
    }
}
