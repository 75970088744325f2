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
    /// Vault answers alike for an expired token and for a path that the policy denies.
    Denied,
    /// The request or the login was refused, for a reason in Vault's words.
    Refused(String),
    /// There is nothing at the path.
    NoSecret,
    /// The version has been deleted or destroyed.
    Deleted,
    /// There is no such mount.
    NoMount,
    /// A version 2 mount was read as version 1.
    VersionedMount,
    /// The secret has more keys than are read.
    TooManyKeys,
    /// The reply does not look like Vault's. It is not quoted, since any server may have sent it.
    NotVault(u16),
}

/// Vault's refusals are short. A long list of short strings takes many times its size once parsed.
const LONGEST_REFUSAL: usize = 1 << 20;

#[derive(Deserialize)]
struct Body {
    errors: Option<Vec<String>>,
    warnings: Option<Vec<String>>,
    data: Option<serde::de::IgnoredAny>,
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
            Self::Refused(why) => format!("Vault refuses it: {why}"),
            Self::NoSecret => "there is no secret at this path".into(),
            Self::Deleted => "this version of the secret is deleted".into(),
            Self::NoMount => "no secrets engine is mounted there".into(),
            Self::VersionedMount => "the mount is KV version 2".into(),
            Self::TooManyKeys => "the secret is over the limit of 100,000 keys".into(),
            Self::NotVault(status) => {
                format!("the reply (status {status}) is not what Vault sends")
            }
        }
    }

    /// What to do about it, in terms of a SecretSource's fields.
    pub fn fix(&self) -> Option<&'static str> {
        Some(match self {
            Self::Net(error) => return error.fix(),
            Self::Unavailable(_) | Self::Refused(_) => return None,
            Self::Sealed => "unseal it",
            Self::RateLimited(_) => "raise refreshInterval or its quota",
            Self::Denied => "check the policy, and that the token has not expired",
            Self::NoSecret => {
                "check the path, its version if pinned, and that kvVersion matches the mount"
            }
            Self::Deleted => "undelete it or write a new one",
            Self::NoMount => "check mount",
            Self::VersionedMount => "set kvVersion: 2",
            Self::TooManyKeys => "split it",
            Self::NotVault(_) => "check address",
        })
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
        let short = Some(&reply.body).filter(|body| body.len() <= LONGEST_REFUSAL);
        let body = short.and_then(|body| serde_json::from_slice::<Body>(body).ok());
        let errors = body.as_ref().and_then(|body| body.errors.as_deref());
        match (reply.status, errors, &body) {
            (429, ..) => Self::RateLimited(reply.retry_after),
            (503, Some([error, ..]), _) if error.contains("sealed") => Self::Sealed,
            (status @ (412 | 500..), ..) => Self::Unavailable(status),
            (401 | 403, Some(_), _) => Self::Denied,
            (400, Some([error, ..]), _) => {
                Self::Refused(error.split_whitespace().collect::<Vec<_>>().join(" "))
            }
            (404, Some([]), _) => Self::NoSecret,
            (404, Some(_), _) => Self::NoMount,
            (404, None, Some(Body { data: Some(_), .. })) => Self::Deleted,
            (404, None, Some(Body { warnings: Some(_), .. })) => Self::VersionedMount,
            (status, ..) => Self::NotVault(status),
        }
    }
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
            (404, r#"{"data":null,"warnings":["a versioned engine"]}"#, Error::VersionedMount),
            (404, "<html>", Error::NotVault(404)),
            (403, r#"{"errors":["permission denied"]}"#, Error::Denied),
            (400, r#"{"errors":["no such\n\trole"]}"#, Error::Refused("no such role".into())),
            (503, r#"{"errors":["Vault is sealed"]}"#, Error::Sealed),
            (502, "<html>", Error::Unavailable(502)),
            (429, "", Error::RateLimited(None)),
        ];
        for (status, body, expected) in cases {
            let reply = Reply { status, retry_after: None, body: Vec::from(body).into() };
            assert_eq!(Error::of_reply(&reply), expected, "{status} {body}");
        }
    }
}
