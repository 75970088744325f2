//! Service accounts' keys, and the JWTs that they sign.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::Timestamp;
use rcgen::KeyPair;
use ring::signature::{RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

const LONGEST_SECONDS: i64 = 3600;

/// The public half of each key, by its account's email address and its ID.
#[derive(Default)]
pub(super) struct Keys(BTreeMap<String, BTreeMap<String, Vec<u8>>>);

#[derive(Deserialize)]
struct Header {
    alg: String,
    kid: String,
}

/// What a JWT of a service account says.
#[derive(Deserialize)]
pub(super) struct Assertion {
    pub(super) iss: String,
    pub(super) sub: Option<String>,
    pub(super) aud: Option<String>,
    pub(super) scope: String,
    iat: i64,
    exp: i64,
}

impl Keys {
    /// Registers `pair`, and returns the file that Google would give for it.
    pub(super) fn add(&mut self, email: &str, pair: &KeyPair, token_uri: &str) -> Value {
        let id = format!("{:040x}", fastrand::u128(..));
        let own = self.0.entry(email.to_owned()).or_default();
        own.insert(id.clone(), pair.public_key_raw().to_vec());
        json!({
            "type": "service_account",
            "private_key_id": id,
            "private_key": pair.serialize_pem(),
            "client_email": email,
            "token_uri": token_uri,
            "universe_domain": "googleapis.com",
        })
    }

    pub(super) fn delete(&mut self, email: &str) {
        self.0.entry(email.to_owned()).or_default().clear();
    }

    /// What `jwt` says if it is valid now, or else why it is not.
    pub(super) fn verify(&self, jwt: &str) -> Result<Assertion, &'static str> {
        let (message, signature, header, assertion) = parse(jwt).ok_or("Invalid JWT.")?;
        let own = self.0.get(&assertion.iss).ok_or("Invalid grant: account not found")?;
        let is_signed = own.get(&header.kid).is_some_and(|key| {
            let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, key);
            key.verify(message.as_bytes(), &signature).is_ok()
        });
        if header.alg != "RS256" || !is_signed {
            return Err("Invalid JWT Signature.");
        }
        let is_current = (assertion.iat..assertion.exp).contains(&Timestamp::now().as_second());
        if !is_current || assertion.exp.saturating_sub(assertion.iat) > LONGEST_SECONDS {
            return Err(
                "Invalid JWT: Token must be a short-lived token and in a reasonable timeframe.",
            );
        }
        Ok(assertion)
    }
}

/// The part that is signed, the signature, and what that part says.
fn parse(jwt: &str) -> Option<(&str, Vec<u8>, Header, Assertion)> {
    let (message, signature) = jwt.rsplit_once('.')?;
    let (header, claims) = message.split_once('.')?;
    Some((message, URL_SAFE_NO_PAD.decode(signature).ok()?, decode(header)?, decode(claims)?))
}

fn decode<T: DeserializeOwned>(part: &str) -> Option<T> {
    serde_json::from_slice(&URL_SAFE_NO_PAD.decode(part).ok()?).ok()
}
