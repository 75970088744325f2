//! What the errors of AWS's JSON services mean. No I/O.
//!
//! Missing, denied and throttled can all have status 400, so only the error's type tells them apart.

use lanyard_net::Reply;
use lanyard_runtime::{Problem, Reason};
use serde::Deserialize;

use crate::cloud::{CallError, decode, error_code, invalid, unexpected};
use crate::error::StoreError;

/// The body of an error.
#[derive(Deserialize)]
pub struct ErrorBody {
    #[serde(rename = "__type")]
    qualified_type: String,
    #[serde(rename = "Message")]
    capital_message: Option<String>,
    message: Option<String>,
}

impl ErrorBody {
    /// `None` unless `reply` is AWS's refusal of a request.
    pub fn of(reply: &Reply) -> Option<Self> {
        if (400..500).contains(&reply.status) { decode(reply).ok() } else { None }
    }

    /// The type, which may have a namespace before it and a URL after it.
    pub fn code(&self) -> &str {
        let name = self.qualified_type.split(':').next().unwrap_or_default();
        name.rsplit('#').next().unwrap_or_default()
    }

    /// Whether the message, which is never shown, has one of `phrases`.
    pub fn says(&self, phrases: &[&str]) -> bool {
        let mut messages = self.capital_message.iter().chain(&self.message);
        messages.any(|message| phrases.iter().any(|phrase| message.contains(phrase)))
    }
}

/// The JSON of a successful `reply`. `action` is the call's name in IAM.
pub fn answer<'a, T: Deserialize<'a>>(reply: &'a Reply, action: &str) -> Result<T, CallError> {
    if reply.status == 200 {
        return Ok(decode(reply)?);
    }
    let Some(error) = ErrorBody::of(reply) else { return Err(unexpected(reply).into()) };
    let code = error_code(error.code());
    Err(match code {
        _ if is_throttling(code) || reply.status == 429 => throttled(reply).into(),
        "AccessDeniedException" | "AccessDenied" => denied(&error, action).into(),
        "DecryptionFailure" | "InvalidKeyId" => Problem::new(
            Reason::SourceDenied,
            format!("AWS cannot decrypt it with its KMS key ({code})"),
        )
        .fix("check that the key is enabled, and that its policy allows kms:Decrypt")
        .into(),
        "ValidationException" | "InvalidParameterException" | "InvalidRequestException" => {
            invalid(format!("AWS refuses the request with {code}"))
                .fix("check the path and the version")
                .into()
        }
        _ => match rejected_key_fix(&error) {
            Some(fix) => {
                let cause = format!("AWS does not accept the access key ({code})");
                CallError::Rejected(Problem::new(Reason::SourceDenied, cause).fix(fix))
            }
            None => {
                let problem =
                    Problem::new(Reason::SourceUnavailable, format!("AWS answers with {code}"));
                StoreError::outage(
                    problem.fix("check that the endpoint is that of the source's service"),
                )
                .into()
            }
        },
    })
}

pub fn is_throttling(code: &str) -> bool {
    matches!(
        code,
        "ThrottlingException" | "Throttling" | "TooManyRequestsException" | "RequestLimitExceeded"
    )
}

pub fn throttled(reply: &Reply) -> StoreError {
    let cause = "AWS throttles the requests of this account and region";
    StoreError::rate_limited(Problem::new(Reason::RateLimited, cause), reply.retry_after)
}

fn denied(error: &ErrorBody, action: &str) -> Problem {
    let is_of_key = error.says(&["kms:Decrypt", "Access to KMS", "AWSKMS"]);
    let fix = if error.says(&["explicit deny"]) {
        "remove the Deny statement that covers it from the policy that has one"
    } else if is_of_key {
        "allow it for the role or user, in its own policy and in that of the KMS key"
    } else if action == "secretsmanager:GetSecretValue" {
        "check the name, and allow it in the policy of the role or user, where a secret's ARN ends \
         with -??????"
    } else {
        "allow it in the policy of the role or user"
    };
    let action = if is_of_key { "kms:Decrypt" } else { action };
    Problem::new(Reason::SourceDenied, format!("IAM denies {action}")).fix(fix)
}

/// What to do, if `error` is about the key or the signature and not about a permission.
fn rejected_key_fix(error: &ErrorBody) -> Option<&'static str> {
    const CLOCK: &str = "correct the clock of the operator's node";
    Some(match error.code().trim_end_matches("Exception") {
        "InvalidSignature" if error.says(&["Signature expired", "Signature not yet current"]) => {
            CLOCK
        }
        "RequestExpired" => CLOCK,
        "InvalidSignature" if error.says(&["should be scoped"]) => {
            "check that the endpoint is that of the source's region and service"
        }
        "InvalidSignature"
        | "SignatureDoesNotMatch"
        | "IncompleteSignature"
        | "MissingAuthenticationToken" => {
            "check that secretAccessKey belongs to accessKeyId, and that no proxy changes the request"
        }
        "UnrecognizedClient" | "InvalidClientTokenId" => {
            "check that the key is active, that a temporary one has its sessionToken, and that the \
             account has this region enabled"
        }
        "ExpiredToken" => {
            "replace the temporary key in the Secret, or log in with auth.serviceAccount"
        }
        _ => return None,
    })
}

#[cfg(test)]
pub mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::error::ErrorScope;

    pub fn reply(status: u16, body: &Value) -> Reply {
        Reply { status, retry_after: None, body: body.to_string().into_bytes().into() }
    }

    /// The scope, which is `Credential` for a rejected key, and the problem.
    fn failure(status: u16, body: &Value) -> (ErrorScope, Problem) {
        match answer::<Value>(&reply(status, body), "ssm:GetParameters").unwrap_err() {
            CallError::Rejected(problem) => (ErrorScope::Credential, problem),
            CallError::Failed(error) => (error.scope, error.problem),
        }
    }

    #[test]
    fn the_type_decides_and_the_message_is_never_shown() {
        use ErrorScope::{Credential, RateLimit, Request, Store};
        use Reason::{InvalidSpec, RateLimited, SourceDenied, SourceUnavailable};
        let cases = [
            ("ThrottlingException", "", RateLimit, RateLimited, "throttles"),
            (
                "com.amazon.coral.availability#ThrottlingException",
                "",
                RateLimit,
                RateLimited,
                "throttles",
            ),
            (
                "ThrottlingException:http://internal.example/#a",
                "",
                RateLimit,
                RateLimited,
                "throttles",
            ),
            (
                "AccessDeniedException",
                "role/kms may not",
                Request,
                SourceDenied,
                "IAM denies ssm:GetParameters",
            ),
            (
                "AccessDeniedException",
                "Access to KMS is not allowed",
                Request,
                SourceDenied,
                "IAM denies kms:Decrypt",
            ),
            (
                "AccessDeniedException",
                "with an explicit deny",
                Request,
                SourceDenied,
                "remove the Deny",
            ),
            ("DecryptionFailure", "", Request, SourceDenied, "kms:Decrypt"),
            ("InvalidKeyId", "", Request, SourceDenied, "key is enabled"),
            ("ValidationException", "", Request, InvalidSpec, "check the path"),
            ("ExpiredTokenException", "", Credential, SourceDenied, "replace the temporary key"),
            ("UnrecognizedClientException", "", Credential, SourceDenied, "sessionToken"),
            (
                "InvalidSignatureException",
                "does not match",
                Credential,
                SourceDenied,
                "secretAccessKey",
            ),
            ("InvalidSignatureException", "Signature expired", Credential, SourceDenied, "clock"),
            (
                "InvalidSignatureException",
                "Credential should be scoped",
                Credential,
                SourceDenied,
                "region",
            ),
            ("UnknownOperationException", "", Store, SourceUnavailable, "check that the endpoint"),
            ("not a type: hunter2", "", Store, SourceUnavailable, "an unknown error"),
        ];
        for (code, message, scope, reason, words) in cases {
            for member in ["Message", "message"] {
                let (found, problem) =
                    failure(400, &json!({"__type": code, member: format!("{message} hunter2")}));
                assert_eq!((found, problem.reason), (scope, reason), "{code}");
                let said = problem.to_string();
                assert!(said.contains(words) && !said.contains("hunter2"), "{code}: {said}");
            }
        }
    }

    #[test]
    fn a_failing_or_foreign_server_is_an_outage() {
        let (of_aws, foreign) =
            (json!({"__type": "AccessDeniedException"}), json!({"message": "Not Found"}));
        for (status, body) in [(500, &of_aws), (403, &foreign), (404, &foreign)] {
            assert_eq!(failure(status, body).0, ErrorScope::Store, "{status}");
        }
    }
}
