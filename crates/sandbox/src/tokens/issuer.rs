//! Who signs tokens.

use anyhow::{Result, anyhow};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::Timestamp;
use rcgen::{KeyPair, SigningKey};
use ring::signature::{RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};

use super::claims::{Claims, subject};
use crate::Cluster;
use crate::rsa::new_rsa_key;

const LIFETIME_SECONDS: i64 = 600;

/// What a cloud knows of a cluster: its issuer's URL and public key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Issuer {
    url: String,
    /// An `RSAPublicKey` in DER.
    key: Vec<u8>,
}

impl Issuer {
    /// The issuer of a cluster's ServiceAccount tokens.
    pub fn of(cluster: &Cluster) -> Result<Self> {
        Self::new(cluster.issuer(), cluster.service_account_public_key_pem())
    }

    /// Any issuer, given its RSA key as a `PUBLIC KEY` in PEM.
    pub fn new(url: &str, public_key_pem: &str) -> Result<Self> {
        let info = pem::parse(public_key_pem)?;
        let key = yasna::parse_der(info.contents(), |der| {
            der.read_sequence(|info| {
                let _algorithm = info.next().read_der()?;
                info.next().read_bitvec_bytes()
            })
        });
        let (key, _bits) = key.map_err(|error| anyhow!("this is not a public key: {error}"))?;
        Ok(Self { url: url.to_owned(), key })
    }

    /// The `iss` claim of its tokens.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Whether `signature` is this issuer's RS256 signature of `message`.
    pub(super) fn signed(&self, message: &[u8], signature: &[u8]) -> bool {
        let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, &self.key);
        key.verify(message, signature).is_ok()
    }
}

/// Makes tokens like a cluster's, for tests that have no cluster.
#[derive(Debug)]
pub struct TestIssuer {
    issuer: Issuer,
    key: KeyPair,
}

impl TestIssuer {
    /// An issuer with a new key and a URL of its own, at which nothing is served.
    pub fn new() -> Result<Self> {
        let key = new_rsa_key()?;
        let url = format!("https://{:016x}.issuer.test", fastrand::u64(..));
        Ok(Self { issuer: Issuer::new(&url, &key.public_key_pem())?, key })
    }

    /// Its public half, to be trusted.
    pub fn issuer(&self) -> &Issuer {
        &self.issuer
    }

    /// A ServiceAccount's token for one audience, which lasts ten minutes.
    pub fn token(&self, namespace: &str, service_account: &str, audience: &str) -> Result<String> {
        self.sign(&self.claims(namespace, service_account, audience))
    }

    /// The claims of such a [`token`](Self::token), to change and [`sign`](Self::sign).
    pub fn claims(&self, namespace: &str, service_account: &str, audience: &str) -> Claims {
        Claims {
            issuer: self.issuer.url.clone(),
            subject: subject(namespace, service_account),
            audiences: vec![audience.to_owned()],
            expires: Timestamp::now().as_second() + LIFETIME_SECONDS,
        }
    }

    /// A token with any claims.
    pub fn sign(&self, claims: &Claims) -> Result<String> {
        let header = URL_SAFE_NO_PAD.encode(r#"{"alg":"RS256","typ":"JWT"}"#);
        let message = format!("{header}.{}", URL_SAFE_NO_PAD.encode(serde_json::to_vec(claims)?));
        let signature = URL_SAFE_NO_PAD.encode(self.key.sign(message.as_bytes())?);
        Ok(format!("{message}.{signature}"))
    }
}
