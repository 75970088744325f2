//! The transit engine, which encrypts with keys that never leave Vault.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::client::{Vault, Wrapped, decode};
use crate::error::Error;
use crate::path::Path;
use crate::token::Token;

/// A key of a transit engine.
#[derive(Clone, Debug)]
pub struct TransitKey {
    /// Where the engine is mounted.
    pub mount: Path,
    /// The key's name.
    pub name: Path,
}

/// An HMAC by the latest version of a key.
#[derive(Debug, PartialEq)]
pub struct Hmac {
    /// That version.
    pub version: u32,
    /// The HMAC, in base64.
    pub value: String,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Body<'a> {
    Hmac { input: &'a str },
    Encrypt { plaintext: &'a str, key_version: u32 },
    Decrypt { ciphertext: &'a str },
}

#[derive(Deserialize)]
struct Signed {
    hmac: String,
}

#[derive(Deserialize)]
struct Encrypted {
    ciphertext: String,
}

#[derive(Deserialize)]
struct Decrypted {
    plaintext: SecretString,
}

impl Vault {
    /// The HMAC of `input`. Unlike encrypting, it never creates a key that is missing.
    pub async fn hmac(&self, token: &Token, key: &TransitKey, input: &[u8]) -> Result<Hmac, Error> {
        let body = Body::Hmac { input: &BASE64_STANDARD.encode(input) };
        let Signed { hmac } = self.transit(token, key, body).await?;
        Hmac::parse(&hmac).ok_or(Error::NotVault(200))
    }

    /// Encrypts with one `version` of the key. The ciphertext names that version.
    pub async fn encrypt(
        &self,
        token: &Token,
        key: &TransitKey,
        version: u32,
        plaintext: &[u8],
    ) -> Result<String, Error> {
        let plaintext = Zeroizing::new(BASE64_STANDARD.encode(plaintext));
        let body = Body::Encrypt { plaintext: &plaintext, key_version: version };
        let Encrypted { ciphertext } = self.transit(token, key, body).await?;
        Ok(ciphertext)
    }

    /// Undoes [`encrypt`](Self::encrypt), for any version that the key still allows.
    pub async fn decrypt(
        &self,
        token: &Token,
        key: &TransitKey,
        ciphertext: &str,
    ) -> Result<Zeroizing<Vec<u8>>, Error> {
        let Decrypted { plaintext } =
            self.transit(token, key, Body::Decrypt { ciphertext }).await?;
        let plaintext = BASE64_STANDARD.decode(plaintext.expose_secret());
        plaintext.map(Zeroizing::new).map_err(|_| Error::NotVault(200))
    }

    async fn transit<T: DeserializeOwned>(
        &self,
        token: &Token,
        key: &TransitKey,
        body: Body<'_>,
    ) -> Result<T, Error> {
        let (action, shown) = match body {
            Body::Hmac { input } => ("hmac", input),
            Body::Encrypt { plaintext, .. } => ("encrypt", plaintext),
            Body::Decrypt { ciphertext } => ("decrypt", ciphertext),
        };
        let path = ["v1"].into_iter().chain(key.mount.segments()).chain([action]);
        // Strings and a number always serialise.
        let json = serde_json::to_vec(&body).unwrap_or_default();
        let request = self.client_for(token).post(path.chain(key.name.segments()), json);
        let reply = self.send(request, Some(token)).await?;
        decode::<Wrapped<T>>(&reply)
            .map(|body| body.data)
            .map_err(|error| error.without(&token.value).without(&shown.into()))
    }
}

impl Hmac {
    fn parse(text: &str) -> Option<Self> {
        let (version, value) = text.strip_prefix("vault:v")?.split_once(':')?;
        Some(Self { version: version.parse().ok()?, value: value.to_owned() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_hmac_names_its_version() {
        assert_eq!(Hmac::parse("vault:v12:YQ=="), Some(Hmac { version: 12, value: "YQ==".into() }));
        for text in ["", "vault:v:YQ==", "vault:v1", "other:v1:YQ=="] {
            assert_eq!(Hmac::parse(text), None, "{text}");
        }
    }
}
