//! The three ways to get an access token, and the tokens that exist.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::json;

use super::answer::{Answer, Failure};
use super::keys::Keys;
use super::request::Request;
use crate::tokens::{Refusal, Verifier};

const POOL: &str =
    "//iam.googleapis.com/projects/123456789012/locations/global/workloadIdentityPools/hubs";
const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
/// What Google's own libraries ask for, when they go on to act as a service account.
const IAM_SCOPE: &str = "https://www.googleapis.com/auth/iam";
const ACCESS_TOKEN: &str = "urn:ietf:params:oauth:token-type:access_token";
/// Google's SDK writes this audience into a key's JWT, wherever it sends that.
const GRANT_AUDIENCE: &str = "https://oauth2.googleapis.com/token";
const SUBJECT_LIMIT: usize = 127;
const HOUR_SECONDS: i64 = 3600;

/// Who may log in, and who has.
#[derive(Default)]
pub(super) struct Logins {
    pub(super) verifier: Verifier,
    pub(super) keys: Keys,
    /// What cuts the life of new access tokens.
    pub(super) longest: Option<Duration>,
    /// The principal and the end of each access token.
    tokens: BTreeMap<String, (String, Timestamp)>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Impersonation {
    scope: Vec<String>,
    lifetime: Option<String>,
    delegates: Option<Vec<String>>,
}

/// A new access token.
struct Granted {
    token: String,
    seconds: i64,
    ends: Timestamp,
}

pub(super) fn principal(subject: &str) -> String {
    format!("principal:{POOL}/subject/{subject}")
}

impl Logins {
    pub(super) fn exchange(&mut self, request: &Request) -> Answer {
        for (field, expected) in [
            ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
            ("subject_token_type", "urn:ietf:params:oauth:token-type:jwt"),
            ("requested_token_type", ACCESS_TOKEN),
        ] {
            if request.field(field) != expected {
                return Err(Failure::oauth(
                    "invalid_request",
                    &format!("Invalid value for {field}."),
                ));
            }
        }
        if ![SCOPE, IAM_SCOPE].contains(&request.field("scope")) {
            return Err(Failure::oauth("invalid_request", "Invalid value for scope."));
        }
        let verified =
            self.verifier.verify(request.field("audience"), request.field("subject_token"));
        let claims = verified.map_err(refuse)?;
        if claims.subject.len() > SUBJECT_LIMIT {
            let description =
                "The size of mapped attribute google.subject exceeds the 127 bytes limit.";
            return Err(Failure::oauth("invalid_request", description));
        }
        // A federated token ends with the token that it was exchanged for.
        let left = claims.expires - Timestamp::now().as_second();
        let Granted { token, seconds, .. } = self.issue(principal(&claims.subject), left);
        Ok(json!({
            "access_token": token,
            "issued_token_type": ACCESS_TOKEN,
            "token_type": "Bearer",
            "expires_in": seconds,
        }))
    }

    pub(super) fn grant(&mut self, request: &Request) -> Answer {
        if request.field("grant_type") != "urn:ietf:params:oauth:grant-type:jwt-bearer" {
            return Err(Failure::oauth("unsupported_grant_type", "Invalid grant_type."));
        }
        let verified = self.keys.verify(request.field("assertion"));
        let assertion = verified.map_err(|why| Failure::oauth("invalid_grant", why))?;
        if assertion.aud.as_deref() != Some(GRANT_AUDIENCE) {
            return Err(Failure::oauth("invalid_grant", "Invalid JWT: Failed audience check."));
        }
        if assertion.scope != SCOPE {
            return Err(Failure::oauth("invalid_scope", "Invalid OAuth scope."));
        }
        let Granted { token, seconds, .. } = self.issue(assertion.iss, HOUR_SECONDS);
        Ok(json!({"access_token": token, "expires_in": seconds, "token_type": "Bearer"}))
    }

    /// The caller's permission has been checked.
    pub(super) fn impersonate(&mut self, request: &Request) -> Answer {
        let asked = serde_json::from_slice::<Impersonation>(&request.body).ok();
        let seconds = asked.as_ref().and_then(Impersonation::seconds);
        let seconds =
            seconds.ok_or_else(|| Failure::invalid("Request contains an invalid argument."))?;
        let Granted { token, ends, .. } = self.issue(request.name.clone(), seconds);
        // Google's SDK cannot parse a fraction of a second here.
        let ends = ends.strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
        Ok(json!({"accessToken": token, "expireTime": ends}))
    }

    /// The principal of a valid access token, or of a JWT that a service account signed for itself.
    pub(super) fn holder(&self, bearer: &str) -> Option<String> {
        if let Some((principal, ends)) = self.tokens.get(bearer) {
            return (Timestamp::now() < *ends).then(|| principal.clone());
        }
        let jwt = self.keys.verify(bearer).ok()?;
        let is_for_itself = jwt.sub.as_ref() == Some(&jwt.iss) && jwt.aud.is_none();
        (is_for_itself && jwt.scope == SCOPE).then_some(jwt.iss)
    }

    pub(super) fn expire_tokens(&mut self) {
        self.tokens.clear();
    }

    fn issue(&mut self, principal: String, seconds: i64) -> Granted {
        let longest = self.longest.and_then(|longest| i64::try_from(longest.as_secs()).ok());
        let seconds = seconds.min(longest.unwrap_or(HOUR_SECONDS));
        let ends = Timestamp::now() + SignedDuration::from_secs(seconds);
        let token = format!("ya29.{:032x}", fastrand::u128(..));
        self.tokens.insert(token.clone(), (principal, ends));
        Granted { token, seconds, ends }
    }
}

impl Impersonation {
    /// The lifetime that it asks for, if it is valid.
    fn seconds(&self) -> Option<i64> {
        let seconds =
            self.lifetime.as_deref().unwrap_or("3600s").strip_suffix('s')?.parse().ok()?;
        let is_direct = self.delegates.as_ref().is_none_or(Vec::is_empty);
        let is_valid = is_direct && self.scope == [SCOPE] && (1..=HOUR_SECONDS).contains(&seconds);
        is_valid.then_some(seconds)
    }
}

fn refuse(refusal: Refusal) -> Failure {
    let invalid = |description: &str| Failure::oauth("invalid_grant", description);
    match refusal {
        Refusal::Malformed => invalid("Unable to parse the ID Token."),
        Refusal::UnknownIdentity => Failure::oauth(
            "invalid_target",
            "The target service indicated by the \"audience\" parameters is invalid.",
        ),
        Refusal::UnknownIssuer => {
            invalid("The issuer in ID Token does not match the expected one.")
        }
        Refusal::BadSignature => invalid("Unable to verify the ID Token signature."),
        Refusal::Expired => invalid("ID Token is stale to sign-in."),
        Refusal::WrongAudience => {
            invalid("The audience in ID Token does not match the expected audience.")
        }
        // Google accepts every subject of the issuer, unless the provider has such a condition.
        Refusal::UntrustedSubject => Failure::oauth(
            "unauthorized_client",
            "The given credential is rejected by the attribute condition.",
        ),
    }
}
