//! What Key Vault's errors mean. No I/O.

use lanyard_net::Reply;
use lanyard_runtime::{Problem, Reason};

use super::wire::ErrorReply;
use crate::cloud::{CallError, error_code, unexpected};
use crate::error::StoreError;

/// What a failed call asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Asked {
    List,
    Latest,
    Version,
    /// A certificate's version in PEM.
    Conversion,
}

/// A missing role, a disabled secret and the firewall are all 403 `Forbidden`, and only the inner code
/// tells them apart.
pub fn failure(reply: &Reply, asked: Asked) -> CallError {
    if reply.status == 401 {
        let problem =
            Problem::new(Reason::SourceDenied, "Key Vault does not accept the access token");
        return CallError::Rejected(
            problem.fix("check that tenantId and cloud are those of the key vault"),
        );
    }
    let Ok(ErrorReply { error }) = serde_json::from_slice::<ErrorReply>(&reply.body) else {
        return unexpected(reply).into();
    };
    let inner = error.inner.and_then(|inner| inner.code);
    let code = error_code(inner.as_deref().unwrap_or(error.code.as_str()));
    match (reply.status, code) {
        (403, "SecretDisabled") => disabled(asked).into(),
        (403, "ForbiddenByFirewall") => unreachable_from_here(
            "the key vault's firewall does not allow the operator's address (ForbiddenByFirewall)",
        ),
        (403, "ForbiddenByConnection") => unreachable_from_here(
            "the key vault's public network access is disabled (ForbiddenByConnection)",
        ),
        (403, _) => denied(code, asked).into(),
        (404, _) if error.code == "SecretNotFound" && asked != Asked::List => absent(asked).into(),
        (400, _) if asked == Asked::Conversion => not_converted().into(),
        (400 | 404, _) => {
            let cause = format!("Key Vault refuses the request with {code}");
            let fix = "check vaultName, endpoint and apiVersion";
            StoreError::outage(Problem::new(Reason::SourceUnavailable, cause).fix(fix)).into()
        }
        _ => unexpected(reply).into(),
    }
}

pub fn not_converted() -> Problem {
    Problem::new(Reason::InvalidData, "Key Vault does not convert the certificate from PKCS#12 to PEM")
        .fix("use apiVersion 2025-07-01 or later, or choose the content type PEM in the certificate's policy")
}

fn disabled(asked: Asked) -> Problem {
    let (cause, fix) = match asked {
        Asked::Version => {
            ("that version is disabled (SecretDisabled)", "enable it, or name another")
        }
        _ => {
            ("its current version is disabled (SecretDisabled)", "enable it, or add a new version")
        }
    };
    Problem::new(Reason::ItemDisabled, cause).fix(fix)
}

fn unreachable_from_here(cause: &str) -> CallError {
    let fix =
        "allow the hub's address in the key vault's networking, or give the hub a private endpoint";
    StoreError::outage(Problem::new(Reason::SourceDenied, cause).fix(fix)).into()
}

fn denied(code: &str, asked: Asked) -> Problem {
    let (permission, scope) = match asked {
        Asked::List => ("List", "the key vault"),
        _ => ("Get", "the key vault or the secret"),
    };
    let role = format!("assign it the role Key Vault Secrets User on {scope}");
    let policy = format!("give it the secret permission {permission} in an access policy");
    let fix = match code {
        "ForbiddenByRbac" => role,
        "AccessDenied" | "ForbiddenByPolicy" => policy,
        _ => format!("{role}, or {policy}"),
    };
    Problem::new(Reason::SourceDenied, format!("the identity lacks the permission ({code})"))
        .fix(fix)
}

fn absent(asked: Asked) -> Problem {
    let (what, field) = match asked {
        Asked::Version => ("version", "the path and versionId"),
        _ => ("secret", "the path"),
    };
    let cause = format!("the key vault has no such {what}, or it is deleted (SecretNotFound)");
    Problem::new(Reason::ItemNotFound, cause)
        .fix(format!("check {field}, or recover the deleted secret"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::error::ErrorScope::{Request, Store};

    fn error_of(status: u16, body: String, asked: Asked) -> StoreError {
        match failure(&Reply { status, retry_after: None, body: body.into_bytes().into() }, asked) {
            CallError::Failed(error) => error,
            CallError::Rejected(problem) => panic!("{problem}"),
        }
    }

    #[test]
    fn the_inner_code_decides_and_the_message_is_never_shown() {
        let (denied, unavailable) = (Reason::SourceDenied, Reason::SourceUnavailable);
        let cases = [
            (
                403,
                "Forbidden",
                Some("SecretDisabled"),
                Asked::Version,
                (Reason::ItemDisabled, Request),
                "that version",
            ),
            (
                403,
                "Forbidden",
                Some("ForbiddenByRbac"),
                Asked::Latest,
                (denied, Request),
                "Key Vault Secrets User",
            ),
            (
                403,
                "Forbidden",
                Some("AccessDenied"),
                Asked::List,
                (denied, Request),
                "permission List",
            ),
            (403, "Forbidden", None, Asked::Latest, (denied, Request), ", or give it"),
            (
                403,
                "Forbidden",
                Some("ForbiddenByConnection"),
                Asked::List,
                (denied, Store),
                "private endpoint",
            ),
            (
                404,
                "SecretNotFound",
                None,
                Asked::Version,
                (Reason::ItemNotFound, Request),
                "versionId",
            ),
            (404, "VaultNotFound", None, Asked::Latest, (unavailable, Store), "vaultName"),
            (400, "BadParameter", None, Asked::Latest, (unavailable, Store), "apiVersion"),
            (
                400,
                "BadParameter",
                None,
                Asked::Conversion,
                (Reason::InvalidData, Request),
                "PKCS#12",
            ),
            (400, "said hunter2", None, Asked::Latest, (unavailable, Store), "an unknown error"),
        ];
        for (status, code, inner, asked, expected, words) in cases {
            let body = json!({"error": {"code": code, "message": "hunter2", "innererror": {"code": inner}}});
            let error = error_of(status, body.to_string(), asked);
            let message = error.problem.to_string();
            assert_eq!((error.problem.reason, error.scope), expected, "{message}");
            assert!(message.contains(words) && !message.contains("hunter2"), "{message}");
        }
    }

    #[test]
    fn a_proxys_page_is_neither_an_absence_nor_a_missing_role() {
        for status in [403, 404] {
            assert!(error_of(status, "<html></html>".to_owned(), Asked::Latest).is_outage());
        }
    }
}
