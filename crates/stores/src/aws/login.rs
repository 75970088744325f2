//! From a source's credential to an access key.

use std::time::SystemTime;

use k8s_openapi::jiff::Timestamp;
use lanyard_net::{Client, Reply};
use lanyard_runtime::{Problem, Reason};
use roxmltree::Document;
use secrecy::{ExposeSecret, SecretString};

use super::access_key::AccessKey;
use super::problems::{is_throttling, throttled};
use super::settings::{ACCESS_KEY_ID, LoginMethod, SECRET_ACCESS_KEY, SESSION_TOKEN};
use crate::cloud::{CallError, Claims, Granted, error_code, unexpected};
use crate::entries::entry;
use crate::error::StoreError;

const SESSION_NAME_LIMIT: usize = 64;

/// A reply of STS has a few KiB. A parsed document takes many times the size of its text.
const XML_LIMIT: usize = 64 << 10;

pub async fn log_in(
    method: &LoginMethod,
    credential: &SecretString,
) -> Result<Granted<AccessKey>, CallError> {
    match method {
        LoginMethod::WebIdentity { sts, role_arn } => assume_role(sts, role_arn, credential).await,
        LoginMethod::AccessKey => Ok(Granted { session: stored_key(credential)?, lifetime: None }),
    }
}

fn stored_key(credential: &SecretString) -> Result<AccessKey, Problem> {
    let [id, secret, token] =
        [ACCESS_KEY_ID, SECRET_ACCESS_KEY, SESSION_TOKEN].map(|key| entry(credential, key));
    let token: Option<&str> = token.as_ref().map(|token| token.expose_secret());
    let key = id
        .zip(secret)
        .and_then(|(id, secret)| AccessKey::new(id.expose_secret(), secret.expose_secret(), token));
    key.ok_or_else(|| {
        Problem::new(
            Reason::CredentialUnavailable,
            "the Secret's access key has a space or another character that no key has",
        )
        .fix(format!("copy {ACCESS_KEY_ID}, {SECRET_ACCESS_KEY} and any {SESSION_TOKEN} again"))
    })
}

/// It asks for no duration, since the default of an hour is within every role's maximum.
async fn assume_role(
    sts: &Client,
    role_arn: &str,
    token: &SecretString,
) -> Result<Granted<AccessKey>, CallError> {
    let session_name =
        session_name(&Claims::of(token).map(|claims| claims.subject).unwrap_or_default());
    let form = [
        ("Action", "AssumeRoleWithWebIdentity"),
        ("Version", "2011-06-15"),
        ("RoleArn", role_arn),
        ("RoleSessionName", session_name.as_str()),
        ("WebIdentityToken", token.expose_secret()),
    ];
    let reply = sts.post_form([], &form).repeatable().send().await?;
    granted(&reply, role_arn, SystemTime::now())
}

/// `NAMESPACE.NAME` of the delegate, so that CloudTrail shows whose session it is.
fn session_name(subject: &str) -> String {
    let account = subject.strip_prefix("system:serviceaccount:").unwrap_or_default();
    let characters =
        account.chars().map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '.' });
    let name = String::from_iter(characters.take(SESSION_NAME_LIMIT));
    if name.len() < 2 { "lanyard".to_owned() } else { name }
}

fn granted(
    reply: &Reply,
    role_arn: &str,
    now: SystemTime,
) -> Result<Granted<AccessKey>, CallError> {
    let xml = str::from_utf8(&reply.body).ok().filter(|xml| xml.len() <= XML_LIMIT);
    // The parser refuses a DTD, and so every entity.
    let document = xml.and_then(|xml| Document::parse(xml.trim_start()).ok());
    let document = document.ok_or_else(|| unexpected(reply))?;
    if reply.status != 200 {
        let message = text(&document, "Error", "Message").unwrap_or_default();
        return Err(match text(&document, "Error", "Code") {
            Some(code) if is_throttling(code) => throttled(reply).into(),
            Some(code) if reply.status < 500 => {
                CallError::Rejected(refusal(code, message, role_arn))
            }
            _ => unexpected(reply).into(),
        });
    }
    let (session, ends) = session(&document).ok_or_else(|| unexpected(reply))?;
    let lifetime = ends.duration_since(now).map_err(|_| {
        let cause = "STS gives a session that has already ended";
        StoreError::outage(
            Problem::new(Reason::SourceUnavailable, cause)
                .fix("correct the clock of the operator's node"),
        )
    })?;
    Ok(Granted { session, lifetime: Some(lifetime) })
}

/// The key in a successful reply, and when it ends.
fn session(document: &Document<'_>) -> Option<(AccessKey, SystemTime)> {
    let part = |name: &str| text(document, "Credentials", name);
    let key = AccessKey::new(
        part("AccessKeyId")?,
        part("SecretAccessKey")?,
        Some(part("SessionToken")?),
    )?;
    let seconds = part("Expiration")?.parse::<Timestamp>().ok()?.as_duration();
    Some((key, SystemTime::UNIX_EPOCH.checked_add(seconds.try_into().ok()?)?))
}

/// The text of the element `name` in the first element called `parent`.
fn text<'a>(document: &'a Document<'_>, parent: &str, name: &str) -> Option<&'a str> {
    let parent = document.descendants().find(|node| node.has_tag_name(parent))?;
    Some(parent.children().find(|node| node.has_tag_name(name))?.text()?.trim())
}

/// Every refusal is tried again, slowly. STS gives some while it cannot fetch the hub's keys.
fn refusal(code: &str, message: &str, role_arn: &str) -> Problem {
    let fix = match code {
        "AccessDenied" => {
            "check that the role exists, and that its trust policy allows sts:AssumeRoleWithWebIdentity \
             for that subject and audience"
        }
        "InvalidIdentityToken" if message.contains("No OpenIDConnect provider") => {
            "add that issuer to the role's account as an IAM OIDC identity provider"
        }
        "InvalidIdentityToken" if message.contains("audience") => {
            "add that audience to the IAM OIDC identity provider"
        }
        "InvalidIdentityToken" | "IDPCommunicationError" => {
            "check that AWS can fetch the hub's discovery document and keys from the issuer's URL"
        }
        "ExpiredTokenException" | "ExpiredToken" => "correct the clock of the hub's API server",
        "RegionDisabledException" => {
            "activate STS for this region in IAM's account settings, or set stsEndpoint to another region's"
        }
        _ => "check roleArn and stsEndpoint",
    };
    Problem::new(
        Reason::SourceDenied,
        format!("STS refuses the role {role_arn} with {}", error_code(code)),
    )
    .fix(fix)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::error::ErrorScope;

    const ROLE: &str = "arn:aws:iam::123456789012:role/team";

    /// The outcome of a login at the start of 1970.
    fn outcome(status: u16, xml: &str) -> Result<Option<Duration>, CallError> {
        let reply = Reply { status, retry_after: None, body: xml.as_bytes().to_vec().into() };
        granted(&reply, ROLE, SystemTime::UNIX_EPOCH + Duration::from_secs(60))
            .map(|granted| granted.lifetime)
    }

    fn success(expiration: &str) -> String {
        format!(
            "<R xmlns=\"https://sts.amazonaws.com/doc/2011-06-15/\"><Result><Credentials>\
             <AccessKeyId>id</AccessKeyId><SecretAccessKey>hunter2</SecretAccessKey>\
             <SessionToken>\n  a/b=\n</SessionToken><Expiration>{expiration}</Expiration>\
             </Credentials></Result></R>"
        )
    }

    fn error(code: &str, message: &str) -> String {
        format!(
            "<ErrorResponse><Error><Code>{code}</Code><Message>{message}</Message></Error></ErrorResponse>"
        )
    }

    #[test]
    fn a_session_lasts_as_long_as_sts_says() {
        for (expiration, millis) in
            [("1970-01-01T00:16:00Z", 900_000), ("1970-01-01T00:01:02.500000Z", 2500)]
        {
            assert_eq!(
                outcome(200, &success(expiration)).unwrap(),
                Some(Duration::from_millis(millis))
            );
        }
    }

    #[test]
    fn a_refusal_names_the_role_the_code_and_its_own_fix() {
        for (code, message, words) in [
            ("AccessDenied", "hunter2", "trust policy"),
            (
                "InvalidIdentityToken",
                "No OpenIDConnect provider found for hunter2",
                "add that issuer",
            ),
            ("InvalidIdentityToken", "Incorrect token audience", "add that audience"),
            ("InvalidIdentityToken", "Couldn't retrieve verification key", "can fetch"),
            ("IDPCommunicationError", "", "can fetch"),
            ("ExpiredTokenException", "", "clock"),
            ("RegionDisabledException", "", "activate STS"),
            ("ValidationError", "hunter2", "check roleArn"),
        ] {
            let Err(CallError::Rejected(problem)) = outcome(400, &error(code, message)) else {
                panic!("{code}")
            };
            let said = problem.to_string();
            assert!([ROLE, code, words].iter().all(|part| said.contains(part)), "{said}");
            assert!(!said.contains("hunter2"), "{said}");
        }
    }

    #[test]
    fn no_other_reply_is_taken_for_a_session_or_a_refusal() {
        let valid = success("1970-01-01T01:00:00Z");
        let cases = [
            (400, error("Throttling", "Rate exceeded"), ErrorScope::RateLimit),
            (503, error("ServiceUnavailable", ""), ErrorScope::Store),
            (403, "<html><body>hunter2</body></html>".to_owned(), ErrorScope::Store),
            (200, "{}".to_owned(), ErrorScope::Store),
            (200, success("soon"), ErrorScope::Store),
            (200, success("1970-01-01T00:00:30Z"), ErrorScope::Store),
            (200, valid.replace("SessionToken", "Other"), ErrorScope::Store),
            (200, format!("<!DOCTYPE R [<!ENTITY a \"b\">]>{valid}"), ErrorScope::Store),
            (200, format!("{valid}{}", " ".repeat(XML_LIMIT)), ErrorScope::Store),
        ];
        for (index, (status, xml, scope)) in cases.into_iter().enumerate() {
            let Err(CallError::Failed(error)) = outcome(status, &xml) else {
                panic!("case {index}")
            };
            assert_eq!(error.scope, scope, "case {index}");
            assert!(!format!("{error:?}").contains("hunter2"), "{error:?}");
        }
    }

    #[test]
    fn a_session_is_named_after_the_delegate_within_the_rules_of_sts() {
        let long = "n".repeat(63);
        assert_eq!(
            session_name("system:serviceaccount:team-a:lanyard-delegate"),
            "team-a.lanyard-delegate"
        );
        assert_eq!(
            session_name(&format!("system:serviceaccount:{long}:delegate")),
            format!("{long}.")
        );
        assert_eq!(session_name(""), "lanyard");
    }

    #[test]
    fn a_stored_key_with_a_line_break_is_refused_and_not_shown() {
        let credential =
            SecretString::from(r#"{"accessKeyId": "id", "secretAccessKey": "hunter2\nx"}"#);
        let problem = stored_key(&credential).err().unwrap();
        assert_eq!(problem.reason, Reason::CredentialUnavailable);
        assert!(!problem.to_string().contains("hunter2"), "{problem}");
    }
}
