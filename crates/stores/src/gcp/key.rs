//! A service account's JSON key, and the JWTs that it signs. No I/O.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use k8s_openapi::jiff::Timestamp;
use lanyard_net::pem::{self, Label};
use lanyard_runtime::{Problem, Reason};
use ring::rand::SystemRandom;
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::{Value, json};
use zeroize::Zeroizing;

use super::settings::{PUBLIC_UNIVERSE, SCOPE};

/// The longest that Google allows.
pub const JWT_LIFETIME: Duration = Duration::from_hours(1);

/// Google expects this audience at any `token_uri`, such as a private endpoint's.
const GRANT_AUDIENCE: &str = "https://oauth2.googleapis.com/token";

pub struct Key {
    email: String,
    id: Option<String>,
    pair: RsaKeyPair,
    /// Where an assertion is exchanged. Outside the public universe there is no such exchange.
    pub token_uri: Option<String>,
}

#[derive(Deserialize)]
struct KeyFile {
    #[serde(rename = "type")]
    kind: Option<String>,
    client_email: Option<String>,
    private_key: Option<SecretString>,
    private_key_id: Option<String>,
    token_uri: Option<String>,
    universe_domain: Option<String>,
}

impl Key {
    /// The key in `text`, for a source in `universe`. A refusal quotes nothing of the text.
    pub fn parse(text: &str, universe: &str) -> Result<Self, Problem> {
        let file: KeyFile =
            serde_json::from_str(text).map_err(|_| unusable("is not a JSON key"))?;
        match file.kind.as_deref() {
            Some("service_account") => {}
            // Such a file names programs, files and metadata services to get a token from.
            Some("external_account") => {
                let refusal = unusable("is a credential configuration, of type external_account");
                return Err(
                    refusal.fix("for Workload Identity Federation, use auth.serviceAccount")
                );
            }
            _ => return Err(unusable("is not of type service_account")),
        }
        if !file
            .universe_domain
            .as_deref()
            .unwrap_or(PUBLIC_UNIVERSE)
            .eq_ignore_ascii_case(universe)
        {
            let refusal = unusable(&format!("has another universe_domain than {universe}"));
            return Err(refusal.fix("set the source's universeDomain to that of the key"));
        }
        let lacks = |member: &str| unusable(&format!("has no {member}"));
        let email = file.client_email.ok_or_else(|| lacks("client_email"))?;
        let token_uri = if universe.eq_ignore_ascii_case(PUBLIC_UNIVERSE) {
            Some(file.token_uri.ok_or_else(|| lacks("token_uri"))?)
        } else {
            None
        };
        let pair = file.private_key.as_ref().and_then(rsa_key);
        let pair =
            pair.ok_or_else(|| lacks("private_key that is RSA of 2,048 to 4,096 bits, in PKCS#8"))?;
        Ok(Self { email, id: file.private_key_id, pair, token_uri })
    }

    /// What `token_uri` exchanges for an access token.
    pub fn assertion(&self, now: Timestamp) -> Result<SecretString, Problem> {
        self.sign(json!({"aud": GRANT_AUDIENCE}), now)
    }

    /// What Google's APIs accept in place of an access token.
    pub fn self_signed(&self, now: Timestamp) -> Result<SecretString, Problem> {
        self.sign(json!({"sub": self.email}), now)
    }

    fn sign(&self, mut claims: Value, now: Timestamp) -> Result<SecretString, Problem> {
        claims["iss"] = self.email.as_str().into();
        claims["scope"] = SCOPE.into();
        claims["iat"] = now.as_second().into();
        claims["exp"] = now.as_second().saturating_add_unsigned(JWT_LIFETIME.as_secs()).into();
        let mut header = json!({"alg": "RS256", "typ": "JWT"});
        if let Some(id) = &self.id {
            header["kid"] = id.as_str().into();
        }
        let message =
            [header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let mut signature = vec![0; self.pair.public().modulus_len()];
        let signed = self.pair.sign(
            &RSA_PKCS1_SHA256,
            &SystemRandom::new(),
            message.as_bytes(),
            &mut signature,
        );
        signed.map_err(|_| unusable("has a private_key that cannot sign"))?;
        Ok(format!("{message}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)).into())
    }
}

fn rsa_key(text: &SecretString) -> Option<RsaKeyPair> {
    let der = Zeroizing::new(pem::first(Label::PrivateKey, text.expose_secret().as_bytes()).ok()?);
    RsaKeyPair::from_pkcs8(&der).ok()
}

fn unusable(what: &str) -> Problem {
    Problem::new(Reason::CredentialUnavailable, format!("the file in keySecretRef {what}"))
        .fix("store the file that `gcloud iam service-accounts keys create` writes, as it is")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_is_no_usable_key_is_refused_without_being_quoted() {
        let key = |more: &str| {
            format!(r#"{{"type": "service_account", "client_email": "hunter2"{more}}}"#)
        };
        let not_rsa = json!(pem::encode(Label::PrivateKey, b"hunter2"));
        for (text, words) in [
            ("hunter2".to_owned(), "is not a JSON key"),
            (
                r#"{"type": "authorized_user", "client_secret": "hunter2"}"#.to_owned(),
                "service_account",
            ),
            (
                r#"{"type": "external_account", "audience": "hunter2"}"#.to_owned(),
                "auth.serviceAccount",
            ),
            (r#"{"type": "service_account"}"#.to_owned(), "has no client_email"),
            (key(r#", "universe_domain": "hunter2.test""#), "universeDomain"),
            (key(""), "has no token_uri"),
            (key(r#", "token_uri": "hunter2""#), "has no private_key"),
            (
                key(&format!(r#", "token_uri": "hunter2", "private_key": {not_rsa}"#)),
                "has no private_key",
            ),
        ] {
            let refusal = Key::parse(&text, PUBLIC_UNIVERSE).err().unwrap();
            let message = refusal.to_string();
            assert_eq!(refusal.reason, Reason::CredentialUnavailable);
            assert!(message.contains(words) && !message.contains("hunter2"), "{message}");
        }
    }
}
