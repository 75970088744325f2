//! What Vault's refusals mean.

use std::time::Duration;

use lanyard_net::Reply;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

/// Why a call failed. It never holds a token or a value.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// There was no reply.
    #[error(transparent)]
    Net(#[from] lanyard_net::Error),
    /// The server is sealed.
    #[error("Vault is sealed; unseal it")]
    Sealed,
    /// The server cannot answer now.
    #[error("Vault is unavailable (status {0})")]
    Unavailable(u16),
    /// The server asks for fewer requests, and perhaps for a pause of this long.
    #[error("Vault limits the rate of requests; raise refreshInterval or its quota")]
    RateLimited(Option<Duration>),
    /// Vault answers alike for an expired token and for a path that the policy denies.
    #[error("Vault denies it; check the policy, and that the token has not expired")]
    Denied,
    /// The request or the login was refused, for a reason in Vault's words.
    #[error("Vault refuses it: {0}")]
    Refused(String),
    /// There is nothing at the path.
    #[error(
        "there is no secret at this path; check the path, its version if pinned, and that kvVersion matches the mount"
    )]
    NoSecret,
    /// The version has been deleted or destroyed.
    #[error("this version of the secret is deleted; undelete it or write a new one")]
    Deleted,
    /// There is no such mount.
    #[error("no secrets engine is mounted there; check mount")]
    NoMount,
    /// A version 2 mount was read as version 1.
    #[error("the mount is KV version 2; set kvVersion: 2")]
    VersionedMount,
    /// The secret has more keys than are read.
    #[error("the secret is over the limit of 100,000 keys; split it")]
    TooManyKeys,
    /// The reply does not look like Vault's. It is not quoted, since any server may have sent it.
    #[error("the reply (status {0}) is not what Vault sends; check address")]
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
