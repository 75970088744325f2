//! From a delegate's token or a key to an access token.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use lanyard_net::{Client, Reply, Request};
use lanyard_runtime::Problem;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::json;
use zeroize::Zeroizing;

use super::key::{JWT_LIFETIME, Key};
use super::problems;
use super::settings::{Impersonation, KeyLogin, LoginMethod, SCOPE, Settings};
use crate::cloud::{CallError, Claims, Granted, decode, endpoint};
use crate::entries::entry;
use crate::error::StoreError;

/// For a reply that names no lifetime. A federated token ends with the delegate's, which lasts this long.
const UNSTATED_LIFETIME: Duration = Duration::from_mins(10);

/// The longest that Google allows, unless an organization's policy allows more.
const IMPERSONATION_LIFETIME: Duration = Duration::from_hours(1);

pub struct Session {
    token: SecretString,
    /// Whom a message advises to grant a role. STS accepts every subject of a trusted issuer, so a
    /// wrong subject shows only when a permission is denied.
    pub principal: String,
}

#[derive(Deserialize)]
struct OauthToken {
    access_token: SecretString,
    expires_in: Option<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct GeneratedToken {
    access_token: SecretString,
    expire_time: String,
}

impl Session {
    /// Sends `request` with the access token.
    pub async fn send(&self, request: Request) -> Result<Reply, lanyard_net::Error> {
        let bearer = Zeroizing::new(["Bearer ", self.token.expose_secret()].concat());
        request.header("authorization", &bearer)?.send().await
    }
}

pub async fn log_in(
    settings: &Settings,
    credential: &SecretString,
) -> Result<Granted<Session>, CallError> {
    let own = match &settings.login {
        LoginMethod::Federation { sts, audience } => federate(sts, audience, credential).await?,
        LoginMethod::Key(login) => use_key(login, credential).await?,
    };
    let Some(impersonation) = &settings.impersonation else { return Ok(own) };
    let outcome = impersonate(impersonation, &own.session).await;
    outcome.map_err(|error| {
        let Impersonation { client, email } = impersonation;
        about(error, &format!("cannot impersonate {email} at {}", client.address()))
    })
}

async fn federate(
    sts: &Client,
    audience: &str,
    token: &SecretString,
) -> Result<Granted<Session>, CallError> {
    let form = [
        ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
        ("audience", audience),
        ("scope", SCOPE),
        ("requested_token_type", "urn:ietf:params:oauth:token-type:access_token"),
        ("subject_token_type", "urn:ietf:params:oauth:token-type:jwt"),
        ("subject_token", token.expose_secret()),
    ];
    let request = sts.post_form(["v1", "token"], &form).repeatable();
    let reply = request.send().await?;
    if reply.status != 200 {
        return Err(problems::of_exchange(&reply));
    }
    let subject =
        Claims::of(token).map(|claims| format!("the federated subject {}", claims.subject));
    granted(&reply, subject.unwrap_or_else(|| "the delegate".to_owned()))
}

async fn use_key(
    login: &KeyLogin,
    credential: &SecretString,
) -> Result<Granted<Session>, CallError> {
    let file = entry(credential, &login.entry);
    let key = Key::parse(file.as_ref().map_or("", |file| file.expose_secret()), &login.universe)?;
    // Status has more readers than the Secret, so nothing in the key is shown.
    let principal = "the key's service account".to_owned();
    let Some(token_uri) = &key.token_uri else {
        let session = Session { token: key.self_signed(Timestamp::now())?, principal };
        return Ok(Granted { session, lifetime: Some(JWT_LIFETIME) });
    };
    let client = endpoint(&login.context, "the key's token_uri", token_uri, &login.ca_bundle)?;
    let assertion = key.assertion(Timestamp::now())?;
    let form = [
        ("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"),
        ("assertion", assertion.expose_secret()),
    ];
    let request = client.post_form([], &form).repeatable();
    let reply = request.send().await?;
    if reply.status != 200 {
        return Err(problems::of_grant(&reply));
    }
    granted(&reply, principal)
}

fn granted(reply: &Reply, principal: String) -> Result<Granted<Session>, CallError> {
    let OauthToken { access_token: token, expires_in } = decode(reply)?;
    let lifetime = expires_in.map_or(UNSTATED_LIFETIME, Duration::from_secs);
    Ok(Granted { session: Session { token, principal }, lifetime: Some(lifetime) })
}

async fn impersonate(
    target: &Impersonation,
    caller: &Session,
) -> Result<Granted<Session>, CallError> {
    let method = format!("{}:generateAccessToken", target.email);
    let body =
        json!({"scope": [SCOPE], "lifetime": format!("{}s", IMPERSONATION_LIFETIME.as_secs())});
    let path = ["v1", "projects", "-", "serviceAccounts", method.as_str()];
    let request = target.client.post(path, body.to_string().into_bytes()).repeatable();
    let reply = caller.send(request).await?;
    if reply.status != 200 {
        return Err(problems::of_impersonation(&reply, &caller.principal));
    }
    let GeneratedToken { access_token: token, expire_time } = decode(&reply)?;
    let session = Session { token, principal: target.email.clone() };
    Ok(Granted { session, lifetime: Some(lifetime_until(&expire_time, Timestamp::now())) })
}

/// An end that has passed, or is later than was asked for, shows that the two clocks differ.
fn lifetime_until(end: &str, now: Timestamp) -> Duration {
    let left = end.parse::<Timestamp>().ok().map(|end| end.duration_since(now));
    let left = left.filter(|left| left.is_positive()).map(|left| left.unsigned_abs());
    left.map_or(IMPERSONATION_LIFETIME, |left| left.min(IMPERSONATION_LIFETIME))
}

fn about(error: CallError, subject: &str) -> CallError {
    let named = |problem: Problem| problem.about(subject);
    match error {
        CallError::Rejected(problem) => CallError::Rejected(named(problem)),
        CallError::Failed(StoreError { problem, scope, retry_after }) => {
            CallError::Failed(StoreError { problem: named(problem), scope, retry_after })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_clock_neither_lengthens_a_token_nor_causes_a_login_for_each_call() {
        let now: Timestamp = "2026-01-01T12:00:00Z".parse().unwrap();
        for (end, minutes) in [
            ("2026-01-01T12:20:00Z", 20),
            ("2026-01-01T15:00:00.5Z", 60),
            ("2026-01-01T11:00:00Z", 60),
            ("soon", 60),
        ] {
            assert_eq!(lifetime_until(end, now), Duration::from_mins(minutes), "{end}");
        }
    }
}
