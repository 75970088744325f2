//! Deciding whether a token may log in.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::claims::{Claims, subject};
use super::issuer::Issuer;

/// The tokens that a cloud identity accepts: one issuer's, for one subject and one audience.
#[derive(Clone, Debug)]
pub struct Trust {
    issuer: Issuer,
    subject: String,
    audience: String,
}

impl Trust {
    /// Trust in one ServiceAccount.
    pub fn new(issuer: &Issuer, namespace: &str, service_account: &str, audience: &str) -> Self {
        Self {
            issuer: issuer.clone(),
            subject: subject(namespace, service_account),
            audience: audience.to_owned(),
        }
    }
}

/// Why a token was refused. The checks run in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// It is not a JWT with RS256 and the usual claims.
    Malformed,
    /// The identity trusts nobody, or does not exist.
    UnknownIdentity,
    /// The identity trusts no token of this issuer.
    UnknownIssuer,
    /// The issuer did not sign it.
    BadSignature,
    /// It has ended.
    Expired,
    /// It is for another audience.
    WrongAudience,
    /// It is another ServiceAccount's.
    UntrustedSubject,
}

/// Which tokens each identity accepts.
///
/// An identity is whatever a login names: a role's ARN, a pool's provider, or a client ID.
#[derive(Debug, Default)]
pub struct Verifier(Mutex<BTreeMap<String, Vec<Trust>>>);

#[derive(Deserialize)]
struct Header {
    alg: String,
}

impl Verifier {
    /// Lets more tokens log in as `identity`.
    pub fn trust(&self, identity: &str, trust: Trust) {
        self.0.lock().entry(identity.to_owned()).or_default().push(trust);
    }

    /// Lets no token log in as `identity`.
    pub fn distrust(&self, identity: &str) {
        self.0.lock().remove(identity);
    }

    /// The token's claims, if it may log in as `identity` now.
    pub fn verify(&self, identity: &str, token: &str) -> Result<Claims, Refusal> {
        let (message, signature, claims) = parse(token).ok_or(Refusal::Malformed)?;
        let mut trusts = self.0.lock().get(identity).cloned().ok_or(Refusal::UnknownIdentity)?;
        let mut keep = |refusal: Refusal, fits: &dyn Fn(&Trust) -> bool| {
            trusts.retain(fits);
            if trusts.is_empty() { Err(refusal) } else { Ok(()) }
        };
        keep(Refusal::UnknownIssuer, &|trust| trust.issuer.url() == claims.issuer)?;
        keep(Refusal::BadSignature, &|trust| trust.issuer.signed(message.as_bytes(), &signature))?;
        keep(Refusal::Expired, &|_| Timestamp::now().as_second() < claims.expires)?;
        keep(Refusal::WrongAudience, &|trust| claims.audiences.contains(&trust.audience))?;
        keep(Refusal::UntrustedSubject, &|trust| trust.subject == claims.subject)?;
        Ok(claims)
    }
}

/// The part that is signed, the signature and the claims.
fn parse(token: &str) -> Option<(&str, Vec<u8>, Claims)> {
    let (message, signature) = token.rsplit_once('.')?;
    let (header, claims) = message.split_once('.')?;
    decode::<Header>(header).filter(|header| header.alg == "RS256")?;
    Some((message, URL_SAFE_NO_PAD.decode(signature).ok()?, decode(claims)?))
}

fn decode<T: DeserializeOwned>(part: &str) -> Option<T> {
    serde_json::from_slice(&URL_SAFE_NO_PAD.decode(part).ok()?).ok()
}

#[cfg(test)]
mod tests {
    use anyhow::Result;

    use super::*;
    use crate::tokens::TestIssuer;

    #[test]
    fn only_a_token_that_passes_every_check_logs_in() -> Result<()> {
        let (ours, other) = (TestIssuer::new()?, TestIssuer::new()?);
        let verifier = Verifier::default();
        verifier.trust("role", Trust::new(ours.issuer(), "a", "app", "cloud"));
        verifier.trust("role", Trust::new(ours.issuer(), "b", "app", "second"));
        let claims = ours.claims("a", "app", "cloud");
        let good = ours.sign(&claims)?;
        assert_eq!(verifier.verify("role", &good), Ok(claims.clone()));

        let (_, rest) = good.split_once('.').unwrap();
        let other_algorithm = format!("{}.{rest}", URL_SAFE_NO_PAD.encode(r#"{"alg":"ES256"}"#));
        for (token, refusal) in [
            ("nonsense".to_owned(), Refusal::Malformed),
            (other_algorithm, Refusal::Malformed),
            (other.token("a", "app", "cloud")?, Refusal::UnknownIssuer),
            (other.sign(&claims)?, Refusal::BadSignature),
            (ours.sign(&Claims { expires: 1, ..claims.clone() })?, Refusal::Expired),
            (ours.token("a", "app", "vault")?, Refusal::WrongAudience),
            (ours.token("b", "app", "cloud")?, Refusal::UntrustedSubject),
        ] {
            assert_eq!(verifier.verify("role", &token), Err(refusal));
        }
        verifier.distrust("role");
        assert_eq!(verifier.verify("role", &good), Err(Refusal::UnknownIdentity));
        Ok(())
    }
}
