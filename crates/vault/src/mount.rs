//! What is mounted at a path.

use serde::Deserialize;

use crate::client::{Vault, Wrapped, decode};
use crate::error::Error;
use crate::kv::KvVersion;
use crate::path::Path;
use crate::token::Token;

/// What Vault tells one token about the secrets engine at a path.
#[derive(Clone, Debug, PartialEq)]
pub enum Mount {
    /// A KV engine.
    Kv {
        /// Its version.
        version: KvVersion,
        /// Where it is mounted, which may be above the path that was asked for.
        path: Path,
    },
    /// An engine of this other type, such as `pki`.
    Other(String),
    /// Nothing is mounted there, or the token's policies grant nothing in it. Vault does not say which.
    Hidden,
    /// The server does not answer this question.
    Unknown,
}

#[derive(Deserialize)]
struct Described {
    #[serde(rename = "type")]
    kind: String,
    path: String,
    options: Option<Options>,
}

#[derive(Deserialize)]
struct Options {
    version: Option<String>,
}

impl Vault {
    /// The engine at `path`. `vault kv` asks the same question, which needs no policy of its own
    /// and spends no use of the token.
    pub async fn mount(&self, token: &Token, path: &Path) -> Result<Mount, Error> {
        let path = ["v1", "sys", "internal", "ui", "mounts"].into_iter().chain(path.segments());
        let reply = self.send(self.client_for(token).get(path), Some(token)).await?;
        match decode::<Wrapped<Described>>(&reply) {
            Ok(Wrapped { data }) => Ok(data.into()),
            Err(Error::Denied) => Ok(Mount::Hidden),
            Err(error @ (Error::BadToken | Error::Sealed | Error::RateLimited(_))) => Err(error),
            Err(_) => Ok(Mount::Unknown),
        }
    }

    /// Whether it is certain that no auth method is mounted at `mount`. A method answers a GET of its
    /// login path with an error of its own, and does not count that as a failed login.
    pub async fn lacks_auth_method(&self, mount: &Path) -> Result<bool, Error> {
        let path = ["v1", "auth"].into_iter().chain(mount.segments()).chain(["login"]);
        match Error::of_reply(&self.send(self.client.get(path), None).await?) {
            error @ (Error::Sealed | Error::RateLimited(_)) => Err(error),
            error => Ok(error == Error::Denied),
        }
    }
}

impl From<Described> for Mount {
    fn from(Described { kind, path, options }: Described) -> Self {
        let Ok(path) = Path::folder(&path) else { return Self::Unknown };
        // `generic` is KV's old name, and a cubbyhole is read like version 1.
        let is_kv = |word| matches!(word, "kv" | "generic" | "cubbyhole");
        if !kind.split(['-', '_']).any(is_kv) {
            return Self::Other(kind.chars().take(64).collect());
        }
        let version = match options.and_then(|options| options.version).as_deref() {
            Some("2") => KvVersion::Two,
            _ => KvVersion::One,
        };
        Self::Kv { version, path }
    }
}
