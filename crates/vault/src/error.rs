//! What Vault's refusals mean.

use std::fmt;
use std::time::Duration;

use lanyard_net::Reply;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

/// Why a call failed. It never holds a token or a value.
#[derive(Clone, Debug, PartialEq)]
pub enum Error {
    /// There was no reply.
    Net(lanyard_net::Error),
    /// The server is sealed.
    Sealed,
    /// The server cannot answer now.
    Unavailable(u16),
    /// The server asks for fewer requests, and perhaps for a pause of this long.
    RateLimited(Option<Duration>),
    /// Vault denies it, and does not say why. From a [`Session`](crate::Session)'s call, it means
    /// that the token is alive and its policies do not allow the call.
    Denied,
    /// The token has expired, was revoked or never existed.
    BadToken,
    /// The role that issued the token has been deleted.
    NoRole,
    /// The login was not sent, because its failure could have locked the AppRole.
    NearLockout,
    /// The request or the login was refused, for a reason in Vault's words.
    Refused(String),
    /// There is nothing at the path.
    NoSecret,
    /// The version has been deleted, which can be undone.
    Deleted,
    /// The version has been deleted for good.
    Destroyed,
    /// There is no such mount.
    NoMount,
    /// There is no such Vault namespace.
    NoNamespace,
    /// The engine does not know the path, or cannot be read there.
    Unsupported,
    /// The reply has a lease, so reading made a new credential.
    Leased,
    /// A version 2 mount was read as version 1.
    VersionedMount,
    /// The secret has more keys than are read.
    TooManyKeys,
    /// The folder has more entries than are listed.
    TooManyNames,
    /// The reply does not look like Vault's. It is not quoted, since any server may have sent it.
    NotVault(u16),
}

/// Vault's refusals are short. A long list of short strings takes many times its size once parsed.
const LONGEST_REFUSAL: usize = 1 << 20;

const LONGEST_PAUSE: Duration = Duration::from_mins(15);

#[derive(Deserialize)]
struct Body {
    errors: Option<Vec<String>>,
    warnings: Option<Vec<String>>,
    data: Option<serde::de::IgnoredAny>,
}

/// The reply for a version that is gone.
#[derive(Deserialize)]
struct Gone {
    data: GoneVersion,
}

#[derive(Deserialize)]
struct GoneVersion {
    metadata: GoneMetadata,
}

#[derive(Deserialize)]
struct GoneMetadata {
    destroyed: bool,
}

impl Error {
    /// What went wrong, without the fix.
    pub fn cause(&self) -> String {
        match self {
            Self::Net(error) => error.cause(),
            Self::Sealed => "Vault is sealed".into(),
            Self::Unavailable(status) => format!("Vault is unavailable (status {status})"),
            Self::RateLimited(_) => "Vault limits the rate of requests".into(),
            Self::Denied => "Vault denies it".into(),
            Self::BadToken => {
                "Vault denies the token, which has expired, was revoked or is mistyped".into()
            }
            Self::NoRole => "the token's role has been deleted".into(),
            Self::NearLockout => {
                "the secret ID is not tried yet, because four logins to this role \
                                  have failed and a fifth would lock the role out"
                    .into()
            }
            Self::Refused(why) => format!("Vault refuses it: {why}"),
            Self::NoSecret => "there is no secret at this path".into(),
            Self::Deleted => "this version of the secret is deleted".into(),
            Self::Destroyed => "this version of the secret is destroyed".into(),
            Self::NoMount => "no secrets engine is mounted there".into(),
            Self::NoNamespace => "Vault has no such namespace".into(),
            Self::Unsupported => "the engine there does not support this request".into(),
            Self::Leased => "Vault issues a new credential, with a lease, for each read".into(),
            Self::VersionedMount => "the mount is KV version 2".into(),
            Self::TooManyKeys => "the secret is over the limit of 100,000 keys".into(),
            Self::TooManyNames => "the folder has far too many entries to read them all".into(),
            Self::NotVault(status) => {
                format!("the reply (status {status}) is not what Vault sends")
            }
        }
    }

    /// What to do about it, in terms of a SecretSource's fields.
    pub fn fix(&self) -> Option<&'static str> {
        Some(match self {
            Self::Net(error) => return error.fix(),
            Self::Unavailable(_) | Self::Refused(_) | Self::NoRole => return None,
            Self::Sealed => "unseal it",
            Self::RateLimited(_) => "raise its quota, or read fewer items",
            Self::Denied => "check the policy",
            Self::BadToken => "replace it with a valid one",
            Self::NearLockout => "correct the role's other secret IDs, or wait 16 minutes",
            Self::NoSecret => "check the path",
            Self::Deleted => "undelete it or write a new one",
            Self::Destroyed => "write its values again, as a new version",
            Self::NoMount => "check mount",
            Self::NoNamespace => "check namespace",
            Self::Unsupported | Self::Leased => "set mount to a KV engine",
            Self::VersionedMount => "set kvVersion: 2",
            Self::TooManyKeys => "split it",
            Self::TooManyNames => "name a smaller folder",
            Self::NotVault(_) => "check address",
        })
    }

    /// Whether Vault could not answer. That may pass, and says nothing about the request.
    pub fn is_outage(&self) -> bool {
        matches!(
            self,
            Self::Net(_)
                | Self::Sealed
                | Self::Unavailable(_)
                | Self::RateLimited(_)
                | Self::NotVault(_)
        )
    }

    /// How long the server asks to be left alone, within reason.
    pub(crate) fn asked_pause(&self) -> Duration {
        match self {
            Self::RateLimited(Some(asked)) => LONGEST_PAUSE.min(*asked),
            _ => Duration::ZERO,
        }
    }

    /// The server's words go into a status, and it may have echoed the credential it was shown.
    pub(crate) fn without(self, shown: &SecretString) -> Self {
        match self {
            Self::Refused(why) if !shown.expose_secret().is_empty() => {
                Self::Refused(why.replace(shown.expose_secret(), "[redacted]"))
            }
            other => other,
        }
    }

    pub(crate) fn of_reply(reply: &Reply) -> Self {
        let body = Body::of(reply);
        let words = body.as_ref().and_then(Body::words);
        match (reply.status, words.as_deref(), &body) {
            (429, ..) => Self::RateLimited(reply.retry_after),
            (503, Some(words), _) if words.contains("sealed") => Self::Sealed,
            (500, Some(words), _) if words.contains("does not exist during renewal") => {
                Self::NoRole
            }
            (412 | 500.., ..) => Self::Unavailable(reply.status),
            (401 | 403, Some(words), _) if words.contains("invalid token") => Self::BadToken,
            (401 | 403, Some(_), _) => Self::Denied,
            (400, Some(words), _) if !words.is_empty() => Self::Refused(words.to_owned()),
            (404, Some(""), _) => Self::NoSecret,
            (404, Some("namespace not found"), _) => Self::NoNamespace,
            (404, Some("unsupported path"), _) | (405, Some(_), _) => Self::Unsupported,
            (404, Some(_), _) => Self::NoMount,
            (404, None, Some(Body { data: Some(_), .. })) => {
                let gone = serde_json::from_slice::<Gone>(&reply.body);
                let is_destroyed = gone.is_ok_and(|gone| gone.data.metadata.destroyed);
                if is_destroyed { Self::Destroyed } else { Self::Deleted }
            }
            (404, None, Some(Body { warnings: Some(_), .. })) => Self::VersionedMount,
            (status, ..) => Self::NotVault(status),
        }
    }

    /// Auth methods give their reasons under several statuses. The login had `shown` that secret.
    pub(crate) fn of_login(reply: &Reply, shown: &SecretString) -> Self {
        let words = Body::of(reply).and_then(|body| body.words()).unwrap_or_default();
        let error = match (reply.status, words.as_str()) {
            (_, "") => Self::of_reply(reply),
            (400 | 403, "permission denied" | "missing client token") => Self::Denied,
            (400 | 403, _) => Self::Refused(words),
            // An expired certificate, and a login that is meant for another method than AppRole.
            (500, text) if text.contains("x509: ") || text.contains("determine alias name") => {
                Self::Refused(words)
            }
            _ => Self::of_reply(reply),
        };
        error.without(shown).without_varying_words()
    }

    pub(crate) fn without_varying_words(self) -> Self {
        match self {
            Self::Refused(why) => Self::Refused(without_times_and_ports(&why)),
            other => other,
        }
    }
}

impl Body {
    fn of(reply: &Reply) -> Option<Self> {
        let short = Some(&reply.body).filter(|body| body.len() <= LONGEST_REFUSAL)?;
        serde_json::from_slice(short).ok()
    }

    /// The first error, on one line. It is empty if the list is, and `None` if there is no list.
    fn words(&self) -> Option<String> {
        let first = self.errors.as_ref()?.first().map_or("", String::as_str);
        let first = first.strip_prefix("1 error occurred:\n\t*").unwrap_or(first);
        Some(Vec::from_iter(first.split_whitespace()).join(" "))
    }
}

/// They differ from one try to the next, and a message must not.
fn without_times_and_ports(words: &str) -> String {
    let varies = |word: &str| {
        word.split(':').skip(1).any(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    Vec::from_iter(words.split(' ').map(|word| if varies(word) { "..." } else { word })).join(" ")
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause())?;
        self.fix().map_or(Ok(()), |fix| write!(f, "; {fix}"))
    }
}

impl std::error::Error for Error {}

impl From<lanyard_net::Error> for Error {
    fn from(error: lanyard_net::Error) -> Self {
        Self::Net(error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_refusal_has_its_own_meaning() {
        let cases = [
            (404, r#"{"errors":[]}"#, Error::NoSecret),
            (404, r#"{"errors":["no handler for route"]}"#, Error::NoMount),
            (404, r#"{"data":{"data":null,"metadata":{}},"warnings":null}"#, Error::Deleted),
            (404, r#"{"data":{"data":null,"metadata":{"destroyed":true}}}"#, Error::Destroyed),
            (404, r#"{"data":null,"warnings":["a versioned engine"]}"#, Error::VersionedMount),
            (404, "<html>", Error::NotVault(404)),
            (403, r#"{"errors":["permission denied"]}"#, Error::Denied),
            (400, r#"{"errors":["no such\n\trole"]}"#, Error::Refused("no such role".into())),
            (503, r#"{"errors":["Vault is sealed"]}"#, Error::Sealed),
            (502, "<html>", Error::Unavailable(502)),
            (429, "", Error::RateLimited(None)),
            (
                403,
                r#"{"errors":["2 errors occurred:\n\t* permission denied\n\t* invalid token\n\n"]}"#,
                Error::BadToken,
            ),
            (
                404,
                r#"{"errors":["1 error occurred:\n\t* unsupported path\n\n"]}"#,
                Error::Unsupported,
            ),
            (405, r#"{"errors":["unsupported operation"]}"#, Error::Unsupported),
            (404, r#"{"errors":["namespace not found"]}"#, Error::NoNamespace),
            (500, r#"{"errors":["role \"a\" does not exist during renewal"]}"#, Error::NoRole),
            (500, r#"{"errors":["failed to renew entry: no storage"]}"#, Error::Unavailable(500)),
        ];
        for (status, body, expected) in cases {
            assert_eq!(Error::of_reply(&reply(status, body)), expected, "{status} {body}");
        }
    }

    #[test]
    fn a_refused_login_keeps_vaults_reason_without_what_is_secret_or_varies() {
        let refused = |why: &str| Error::Refused(why.into());
        let cases = [
            (403, "namespace not authorized", refused("namespace not authorized")),
            (403, "permission denied", Error::Denied),
            (400, "missing client token", Error::Denied),
            (400, "hunter2 is wrong", refused("[redacted] is wrong")),
            (500, "x509: expired: it is 2031-01-01T10:32:13Z", refused("x509: expired: it is ...")),
            (500, "no storage", Error::Unavailable(500)),
            (503, "Vault is sealed", Error::Sealed),
        ];
        for (status, words, expected) in cases {
            let reply = reply(status, &serde_json::json!({"errors": [words]}).to_string());
            assert_eq!(Error::of_login(&reply, &"hunter2".into()), expected);
        }
    }

    fn reply(status: u16, body: &str) -> Reply {
        Reply { status, retry_after: None, body: Vec::from(body).into() }
    }
}
