//! Getting an access token from Microsoft Entra ID.

use std::time::Duration;

use lanyard_net::Reply;
use lanyard_runtime::{Problem, Reason};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

use super::settings::{LoginMethod, Settings};
use crate::cloud::{CallError, Granted, decode, error_code, unexpected};
use crate::error::StoreError;

const JWT_BEARER: &str = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";

#[derive(Deserialize)]
struct Token {
    access_token: SecretString,
    expires_in: u64,
}

#[derive(Deserialize)]
struct Refusal {
    error: String,
    /// The numbers after `AADSTS`.
    #[serde(default)]
    error_codes: Vec<u64>,
}

/// The session is the value of the header `Authorization`.
pub async fn log_in(
    settings: &Settings,
    credential: &SecretString,
) -> Result<Granted<SecretString>, CallError> {
    let mut form = vec![
        ("grant_type", "client_credentials"),
        ("client_id", settings.client_id.as_str()),
        ("scope", settings.scope.as_str()),
    ];
    let credential = credential.expose_secret();
    match settings.login {
        LoginMethod::Assertion => {
            form.extend([("client_assertion_type", JWT_BEARER), ("client_assertion", credential)]);
        }
        LoginMethod::ClientSecret => form.push(("client_secret", credential)),
    }
    let path = [settings.tenant.as_str(), "oauth2", "v2.0", "token"];
    let request = settings.authority.post_form(path, &form).repeatable();
    let reply = request.send().await?;
    if reply.status != 200 {
        return Err(failure(&reply));
    }
    let Token { access_token, expires_in } = decode(&reply)?;
    let session = SecretString::from(["Bearer ", access_token.expose_secret()].concat());
    Ok(Granted { session, lifetime: Some(Duration::from_secs(expires_in)) })
}

fn failure(reply: &Reply) -> CallError {
    let refusal = match serde_json::from_slice::<Refusal>(&reply.body) {
        Ok(refusal) if matches!(reply.status, 400..=404) => refusal,
        _ => return unexpected(reply).into(),
    };
    if refusal.error == "temporarily_unavailable" {
        let cause = "Microsoft Entra ID is temporarily unavailable";
        return StoreError::outage(Problem::new(Reason::SourceUnavailable, cause)).into();
    }
    let number = refusal.error_codes.first().copied();
    let code =
        number.map_or_else(|| error_code(&refusal.error).to_owned(), |it| format!("AADSTS{it}"));
    let (says, fix) = meaning(number.unwrap_or_default());
    let cause = format!("Microsoft Entra ID {says} ({code})");
    CallError::Rejected(Problem::new(Reason::SourceDenied, cause).fix(fix))
}

/// What an `AADSTS` code says, and its fix.
fn meaning(number: u64) -> (&'static str, &'static str) {
    const ADD: &str = "add one to the identity, and allow some minutes for it to take effect";
    match number {
        70_021 | 70_025 => ("finds no matching federated identity credential", ADD),
        700_211 => ("finds no federated identity credential for the issuer", ADD),
        700_212 => ("finds no federated identity credential for the audience", ADD),
        700_213 | 7_002_138 => ("finds no federated identity credential for the subject", ADD),
        50_027 | 700_027 => (
            "cannot verify the token's signature",
            "the hub must sign with an RSA key that its issuer publishes",
        ),
        50_166 | 90_061 | 501_661 => (
            "cannot fetch the hub's keys",
            "serve them at the issuer, which must be a public https URL",
        ),
        700_024 => ("finds the token outside its time of validity", "check the hub's clock"),
        7_000_215 => (
            "does not accept the client secret",
            "put its value in the Secret, and not its secret ID",
        ),
        7_000_222 => {
            ("says that the client secret has expired", "create another, and put it in the Secret")
        }
        700_016 => (
            "finds no application with that client ID in the tenant",
            "check clientId and tenantId",
        ),
        7_000_112 => ("says that the application is disabled", "enable it for sign-in"),
        90_002 | 900_023 => ("finds no such tenant", "check tenantId and cloud"),
        500_011 => ("does not know this cloud's Key Vault", "check cloud and authorityEndpoint"),
        53_003 => (
            "blocks the login by Conditional Access",
            "allow the identity and the hub's address there",
        ),
        _ => ("refuses the login", "look for the reason in its sign-in logs"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_refusal_counts_against_the_credential() {
        let cases = [
            (401, "invalid_client", vec![7_000_222], Some("has expired (AADSTS7000222)")),
            (400, "invalid_request", vec![1], Some("refuses the login (AADSTS1)")),
            (400, "invalid_scope", vec![], Some("refuses the login (invalid_scope)")),
            (400, "temporarily_unavailable", vec![90_033], None),
            (429, "invalid_request", vec![], None),
            (500, "server_error", vec![50_000], None),
        ];
        for (status, error, codes, expected) in cases {
            let body =
                json!({"error": error, "error_description": "hunter2", "error_codes": codes});
            let reply =
                Reply { status, retry_after: None, body: body.to_string().into_bytes().into() };
            match (failure(&reply), expected) {
                (CallError::Rejected(problem), Some(words)) => {
                    assert!(problem.cause().ends_with(words), "{problem}")
                }
                (CallError::Failed(error), None) => {
                    assert_ne!(error.problem.reason, Reason::SourceDenied)
                }
                (other, _) => panic!("{error}: {other:?}"),
            }
        }
    }
}
