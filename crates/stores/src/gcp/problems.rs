//! What Google's errors mean, and what to do about them. No I/O.

use lanyard_net::Reply;
use lanyard_runtime::{Problem, Reason};
use serde::Deserialize;

use super::payload::version_in;
use crate::cloud::{CallError, decode, error_code, invalid, unexpected};
use crate::error::StoreError;

/// A method of Secret Manager.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Method {
    Access,
    Describe,
    List,
}

#[derive(Deserialize)]
struct ApiReply {
    error: ApiError,
}

#[derive(Deserialize)]
struct ApiError {
    status: String,
    #[serde(default)]
    message: String,
    #[serde(default)]
    details: Vec<Detail>,
}

#[derive(Deserialize)]
struct Detail {
    reason: Option<String>,
}

#[derive(Deserialize)]
struct OauthError {
    error: String,
    #[serde(default)]
    error_description: String,
}

/// Why Secret Manager refuses a `method` to `principal`.
pub fn of_method(reply: &Reply, method: Method, principal: &str) -> CallError {
    let error = match api_error(reply) {
        Ok(error) => error,
        Err(error) => return error.into(),
    };
    if let Some(refusal) = error.of_whole_project("secretmanager.googleapis.com") {
        return StoreError::outage(refusal).into();
    }
    match error.status.as_str() {
        "UNAUTHENTICATED" => {
            let problem = denied("Google does not accept the access token (UNAUTHENTICATED)");
            CallError::Rejected(
                problem.fix("check that the service account and its key are enabled"),
            )
        }
        "PERMISSION_DENIED" => lacks_permission(method, principal).into(),
        "NOT_FOUND" if method != Method::List => not_found(&error.message).into(),
        "FAILED_PRECONDITION" if method == Method::Access => unreadable(&error.message).into(),
        "NOT_FOUND" | "INVALID_ARGUMENT" => {
            let problem = invalid(format!("Google does not accept the name ({})", error.status));
            problem
                .fix("check project and location, and that the endpoint is that of the location")
                .into()
        }
        other => unknown(other).into(),
    }
}

/// Why STS refuses a delegate's token.
pub fn of_exchange(reply: &Reply) -> CallError {
    of_oauth(reply, |code, description| match code {
        "invalid_target" => (
            "the workload identity pool or provider does not exist, or is disabled",
            "check stsAudience",
        ),
        "unauthorized_client" => (
            "the provider's attribute condition rejects the token",
            "let that condition accept the subject",
        ),
        _ if description.contains("127 bytes") => (
            "the mapped google.subject is longer than 127 bytes",
            "use a delegate with a shorter name, or map a shorter subject",
        ),
        _ if description.contains("error connecting") => (
            "Google cannot fetch the keys of the hub's issuer",
            "upload them to the provider, with --jwk-json-path",
        ),
        "invalid_grant" if description.contains("audience") => (
            "the provider does not allow the token's audience",
            "add it to the provider's allowed audiences",
        ),
        "invalid_grant" if description.contains("signature") => (
            "the provider's keys do not verify the token",
            "if the hub's keys were uploaded, upload the present ones",
        ),
        _ => ("Google's STS refuses the token", "check stsAudience, and the provider's issuer URI"),
    })
}

/// Why a key's `token_uri` refuses its assertion.
pub fn of_grant(reply: &Reply) -> CallError {
    of_oauth(reply, |_, description| {
        if description.contains("timeframe") {
            (
                "Google does not accept the time in the key's JWT",
                "correct the clock of the operator's node",
            )
        } else {
            (
                "Google does not accept the service account's key",
                "if the key or the account is deleted, disabled or expired, store a new key",
            )
        }
    })
}

/// Why `principal` may not impersonate a service account.
pub fn of_impersonation(reply: &Reply, principal: &str) -> CallError {
    let error = match api_error(reply) {
        Ok(error) => error,
        Err(error) => return error.into(),
    };
    let code = error_code(&error.status);
    let whole = error.of_whole_project("iamcredentials.googleapis.com");
    CallError::Rejected(whole.unwrap_or_else(|| {
        match code {
            "PERMISSION_DENIED" => denied(&format!(
                "the permission iam.serviceAccounts.getAccessToken is denied ({code})"
            ))
            .fix(format!(
                "on that account, grant {principal} roles/iam.workloadIdentityUser or \
                 roles/iam.serviceAccountTokenCreator"
            )),
            _ => denied(&format!("Google refuses ({code})"))
                .fix("check that the account exists and is enabled"),
        }
    }))
}

/// `explain` gets the error's code and its description in lower case, and gives the cause and the fix.
fn of_oauth(
    reply: &Reply,
    explain: impl Fn(&str, &str) -> (&'static str, &'static str),
) -> CallError {
    let error = decode::<OauthError>(reply).ok().filter(|_| matches!(reply.status, 400..=403));
    let Some(OauthError { error, error_description }) = error else {
        return unexpected(reply).into();
    };
    let (cause, fix) = explain(&error, &error_description.to_ascii_lowercase());
    CallError::Rejected(denied(&format!("{cause} ({})", error_code(&error))).fix(fix))
}

/// The error in `reply`, unless that says nothing about the request.
fn api_error(reply: &Reply) -> Result<ApiError, StoreError> {
    match reply.status {
        429 => {
            let cause = "the project's quota of requests is used up (RESOURCE_EXHAUSTED)";
            let problem = Problem::new(Reason::RateLimited, cause)
                .fix("if this lasts, raise refreshInterval");
            Err(StoreError::rate_limited(problem, reply.retry_after))
        }
        400..500 => decode::<ApiReply>(reply).map(|decoded| decoded.error),
        _ => Err(unexpected(reply)),
    }
}

impl ApiError {
    /// A refusal that no role would end, from the API called `service`.
    fn of_whole_project(&self, service: &str) -> Option<Problem> {
        self.details.iter().find_map(|detail| {
            let reason = detail.reason.as_deref()?;
            let (cause, fix) = match reason {
                "SERVICE_DISABLED" => {
                    ("the API is not enabled", format!("enable {service} in the project"))
                }
                "BILLING_DISABLED" => {
                    ("the project has no billing", "link a billing account".to_owned())
                }
                "CONSUMER_INVALID" => {
                    ("the project does not exist, or is deleted", "check project".to_owned())
                }
                "CONSUMER_SUSPENDED" => ("the project is suspended", "ask its owner".to_owned()),
                "SECURITY_POLICY_VIOLATED" => (
                    "VPC Service Controls stop the request",
                    "add an ingress rule for the hub to the service perimeter".to_owned(),
                ),
                _ => return None,
            };
            Some(denied(&format!("{cause} ({reason})")).fix(fix))
        })
    }
}

fn lacks_permission(method: Method, principal: &str) -> Problem {
    let (permission, role) = match method {
        Method::Access => ("versions.access", "secretAccessor on the secret"),
        Method::Describe => ("versions.get", "viewer on the secret"),
        Method::List => ("secrets.list", "viewer on the project"),
    };
    let doubt = if method == Method::List { "" } else { ", or the secret does not exist" };
    denied(&format!(
        "the permission secretmanager.{permission} is denied{doubt} (PERMISSION_DENIED)"
    ))
    .fix(format!("grant {principal} roles/secretmanager.{role}"))
}

fn not_found(message: &str) -> Problem {
    let (cause, fix) = if message.starts_with("Secret Version") {
        ("the secret has no such version or alias", "check version and versionId")
    } else {
        (
            "the secret does not exist, is deleted or has no version",
            "check the path, or add a version",
        )
    };
    Problem::new(Reason::ItemNotFound, format!("{cause} (NOT_FOUND)")).fix(fix)
}

/// Only the message tells a disabled version from a destroyed one, and both from a disabled key.
fn unreadable(message: &str) -> Problem {
    let number = message.split(']').next().and_then(version_in);
    let version =
        number.map_or_else(|| "the version".to_owned(), |number| format!("version {number}"));
    let others = "add a newer version, or name another in the entry";
    if message.contains("is in DISABLED state") {
        Problem::new(Reason::ItemDisabled, format!("{version} is disabled (FAILED_PRECONDITION)"))
            .fix(format!("enable it, {others}"))
    } else if message.contains("is in DESTROYED state") {
        Problem::new(Reason::ItemNotFound, format!("{version} is destroyed (FAILED_PRECONDITION)"))
            .fix(others)
    } else if message.contains("KMS") || message.contains("cryptoKeys") {
        denied("the secret's Cloud KMS key cannot be used (FAILED_PRECONDITION)").fix(
            "enable the key, and grant Secret Manager's service agent \
             roles/cloudkms.cryptoKeyEncrypterDecrypter on it",
        )
    } else {
        unknown("FAILED_PRECONDITION")
    }
}

fn unknown(status: &str) -> Problem {
    Problem::new(Reason::SourceUnavailable, format!("Google answers with {}", error_code(status)))
        .fix("look for the request in the project's audit logs")
}

fn denied(cause: &str) -> Problem {
    Problem::new(Reason::SourceDenied, cause)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn reply(status: u16, body: &Value) -> Reply {
        Reply { status, retry_after: None, body: body.to_string().into_bytes().into() }
    }

    fn failure(status: u16, body: &Value, method: Method) -> StoreError {
        match of_method(&reply(status, body), method, "it") {
            CallError::Failed(error) => error,
            CallError::Rejected(problem) => panic!("{problem}"),
        }
    }

    /// An absent item leaves its folder, so nothing else may pass for one.
    #[test]
    fn only_googles_word_on_a_secret_makes_it_absent() {
        let error =
            |status: &str, message: &str| json!({"error": {"status": status, "message": message}});
        let missing =
            error("NOT_FOUND", "Secret [projects/1/secrets/db] not found or has no versions.");
        assert_eq!(failure(404, &missing, Method::Access).problem.reason, Reason::ItemNotFound);
        assert_eq!(failure(404, &missing, Method::List).problem.reason, Reason::InvalidSpec);
        assert!(failure(404, &json!("a proxy's page"), Method::Access).is_outage());
        assert!(failure(503, &missing, Method::Access).is_outage());

        let key =
            error("FAILED_PRECONDITION", "Cloud KMS resource [k]: current state is: DESTROYED.");
        assert_eq!(failure(400, &key, Method::Access).problem.reason, Reason::SourceDenied);
        let other = failure(400, &error("hunter2 !", "hunter2"), Method::Access).problem;
        assert_eq!(other.reason, Reason::SourceUnavailable);
        assert!(!other.to_string().contains("hunter2"), "{other}");
    }

    #[test]
    fn a_login_that_google_cannot_check_says_how_to_give_it_the_keys() {
        let description = "Error connecting to the given credential's issuer. hunter2";
        let body = json!({"error": "invalid_grant", "error_description": description});
        let CallError::Rejected(problem) = of_exchange(&reply(400, &body)) else {
            panic!("not refused")
        };
        let message = problem.to_string();
        assert!(message.contains("--jwk-json-path") && !message.contains("hunter2"), "{message}");
        assert!(
            matches!(of_exchange(&reply(503, &body)), CallError::Failed(error) if error.is_outage())
        );
    }
}
