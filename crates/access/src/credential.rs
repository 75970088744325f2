//! A credential, and the Secret in the operator's namespace that holds one cluster's.

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::jiff::Timestamp;
use kube::api::ObjectMeta;
use lanyard_net::{Identity, IdentityError, pem};
use lanyard_runtime::names::is_dns_label;
use lanyard_runtime::{Problem, Reason};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

/// The data key of the bearer token.
pub const TOKEN_KEY: &str = "token";

/// The data key of a kubeconfig, in a Secret from which a profile is published.
pub const KUBECONFIG_KEY: &str = "kubeconfig";

/// The data key of the cluster's CA, in PEM.
pub const CA_KEY: &str = "ca.crt";

/// The label that marks a credential, with its cluster's name as the value.
pub const CLUSTER_LABEL: &str = "lanyard.dev/cluster";

/// The label that marks the [backup](crate::backup) of a token.
pub const BACKUP_LABEL: &str = "lanyard.dev/token-backup";

/// The label that names the inventory of the cluster's profile.
pub const INVENTORY_LABEL: &str = "lanyard.dev/inventory";

/// The annotation that names the ServiceAccount whose token the credential holds.
pub(crate) const ACCOUNT_ANNOTATION: &str = "lanyard.dev/account";

/// The annotation with the UID of the cluster's `kube-system`.
pub(crate) const CLUSTER_ID_ANNOTATION: &str = "lanyard.dev/cluster-id";

/// The annotation that lists, with commas, the namespaces that `cluster add` bound.
pub const NAMESPACES_ANNOTATION: &str = "lanyard.dev/namespaces";

/// The annotation that says, with `true`, that the credential may restart workloads.
pub const RESTARTS_ANNOTATION: &str = "lanyard.dev/allow-restarts";

/// The annotation that says, with `true`, that the credential is bound in all namespaces and may list
/// them.
pub const ALL_NAMESPACES_ANNOTATION: &str = "lanyard.dev/all-namespaces";

/// The annotation that says, with `true`, that a SyncedSecret's `target.adopt` may take over Secrets on
/// the cluster.
pub const ADOPTION_ANNOTATION: &str = "lanyard.dev/allow-adoption";

/// The annotation with the name to expect in the server's certificate.
pub const TLS_SERVER_NAME_ANNOTATION: &str = "lanyard.dev/tls-server-name";

/// The annotation, in place of a token, with the audience that the cluster accepts from the hub.
pub const AUDIENCE_ANNOTATION: &str = "lanyard.dev/audience";

/// The annotation by which `cluster remove` has the operator let go of the cluster.
pub const REMOVING_ANNOTATION: &str = "lanyard.dev/removing";

/// What proves an identity to an API server: a token, a certificate, or both.
#[derive(Clone, Debug, Default)]
pub struct Credential {
    /// A bearer token.
    pub token: Option<SecretString>,
    /// A client certificate.
    pub certificate: Option<ClientCertificate>,
    /// When to stop using it. With `None` it is used until it is refused.
    pub expires: Option<Timestamp>,
}

/// A client certificate with its key, both in PEM.
#[derive(Clone, Debug)]
pub struct ClientCertificate {
    /// The certificate, and any intermediates after it.
    pub chain: String,
    /// The private key of the first certificate.
    pub key: SecretString,
}

/// Refuses a certificate and key that are well written, and that TLS here cannot use all the same.
/// rustls would not say why. Go's clients take more, so a plugin passes a pair on unchecked.
pub(crate) fn check_pair(chain: &[u8], key: &[u8]) -> Result<(), IdentityError> {
    use IdentityError::{Mismatch, UnsupportedKey, Version1};
    match Identity::from_pem(chain, key) {
        Err(error @ (Version1 | UnsupportedKey | Mismatch)) => Err(error),
        _ => Ok(()),
    }
}

impl ClientCertificate {
    /// Makes this the identity of `config`.
    pub(crate) fn show_in(&self, config: &mut kube::Config) {
        config.auth_info.client_certificate_data = Some(BASE64_STANDARD.encode(&self.chain));
        config.auth_info.client_key_data =
            Some(BASE64_STANDARD.encode(self.key.expose_secret()).into());
    }
}

impl Credential {
    /// A credential that expires when the first of its parts says that it does.
    pub fn new(token: Option<SecretString>, certificate: Option<ClientCertificate>) -> Self {
        let ends =
            [token.as_ref().and_then(token_end), certificate.as_ref().and_then(certificate_end)];
        Self { expires: ends.into_iter().flatten().min(), token, certificate }
    }

    /// The same credential, unless [`check_pair`] refuses its certificate.
    pub(crate) fn usable_here(self) -> Result<Self, Problem> {
        if let Some(ClientCertificate { chain, key }) = &self.certificate {
            check_pair(chain.as_bytes(), key.expose_secret().as_bytes()).map_err(unavailable)?;
        }
        Ok(self)
    }

    /// The same credential, unless it has expired by `now`.
    pub fn valid_at(self, now: Timestamp) -> Result<Self, Problem> {
        match self.expires.filter(|end| *end <= now) {
            Some(end) => Err(Problem::new(
                Reason::CredentialExpired,
                format!("it expired at {end} and must be replaced"),
            )),
            None => Ok(self),
        }
    }
}

/// When a token that is a JWT says that it was issued, and that it ends.
#[derive(Deserialize)]
pub(crate) struct Claims {
    pub iat: Option<f64>,
    exp: Option<f64>,
}

/// The claims of a JWT. Its signature is not checked, since the server does that.
pub(crate) fn claims(token: &SecretString) -> Option<Claims> {
    let [_, claims, _] = token.expose_secret().split('.').collect::<Vec<_>>()[..] else {
        return None;
    };
    serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(claims).ok()?).ok()
}

fn token_end(token: &SecretString) -> Option<Timestamp> {
    Timestamp::from_second(claims(token)?.exp? as i64).ok()
}

fn certificate_end(certificate: &ClientCertificate) -> Option<Timestamp> {
    let chain = pem::certificates(certificate.chain.as_bytes()).ok()?;
    let (_, leaf) = x509_parser::parse_x509_certificate(chain.first()?).ok()?;
    Timestamp::from_second(leaf.validity().not_after.timestamp()).ok()
}

/// The bearer token in `secret`, without the newline that editors add.
pub fn token(secret: &Secret) -> Result<SecretString, Problem> {
    token_under(secret, TOKEN_KEY)
}

/// [`token`], for a Secret that keeps it under another key.
pub fn token_under(secret: &Secret, key: &str) -> Result<SecretString, Problem> {
    let subject = format!("its key {key}");
    let token = parse_token(value(secret, key).unwrap_or_default(), &subject)?;
    token.ok_or_else(|| unavailable(format!("{subject} is missing or empty")))
}

/// Whether the annotations of a credential, or of a profile that a plugin opens, allow restarts.
pub fn allows_restarts(annotations: &BTreeMap<String, String>) -> bool {
    is_on(annotations, RESTARTS_ANNOTATION)
}

/// Whether those annotations allow adoption.
pub fn allows_adoption(annotations: &BTreeMap<String, String>) -> bool {
    is_on(annotations, ADOPTION_ANNOTATION)
}

/// Whether those annotations say that the credential is bound in all namespaces.
pub fn has_all_namespaces(annotations: &BTreeMap<String, String>) -> bool {
    is_on(annotations, ALL_NAMESPACES_ANNOTATION)
}

fn is_on(annotations: &BTreeMap<String, String>, key: &str) -> bool {
    annotations.get(key).is_some_and(|value| value == "true")
}

/// The namespaces that a credential's annotations say `cluster add` bound.
pub fn bound_namespaces(annotations: &BTreeMap<String, String>) -> BTreeSet<String> {
    let listed =
        annotations.get(NAMESPACES_ANNOTATION).into_iter().flat_map(|list| list.split(','));
    listed.map(str::trim).filter(|name| is_dns_label(name)).map(str::to_owned).collect()
}

/// The bytes under `key` in the data of `secret`.
pub fn value<'a>(secret: &'a Secret, key: &str) -> Option<&'a [u8]> {
    Some(&secret.data.as_ref()?.get(key)?.0)
}

/// The cluster ID in a credential's metadata. `--print` does not call the cluster, and so records none.
pub(crate) fn cluster_id(credential: &ObjectMeta) -> Option<String> {
    credential.annotations.as_ref()?.get(CLUSTER_ID_ANNOTATION).cloned()
}

/// `bytes` as a token that can go in a header, or `None` if they are blank. Only the space around
/// the token is dropped. The cause of a problem starts with `subject`.
pub(crate) fn parse_token(bytes: &[u8], subject: &str) -> Result<Option<SecretString>, Problem> {
    let text = lanyard_document::utf8(bytes)
        .map_err(|error| unavailable(format!("{subject} {}", error.cause)).fix(error.fix))?
        .trim_ascii();
    if !text.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(unavailable(format!("{subject} holds characters that no token has")));
    }
    Ok((!text.is_empty()).then(|| text.into()))
}

/// A credential that is missing or cannot be read.
pub(crate) fn unavailable(cause: impl std::fmt::Display) -> Problem {
    Problem::new(Reason::CredentialUnavailable, cause)
}

#[cfg(test)]
mod tests {
    use k8s_openapi::ByteString;

    use super::*;

    #[test]
    fn a_token_is_trimmed_and_checked() {
        let cases = [
            ("abc", Some("abc")),
            (" abc\r\n", Some("abc")),
            ("\u{feff}abc\r\n", None),
            ("\n", None),
            ("a\nb", None),
            ("ä", None),
        ];
        for (stored, expected) in cases {
            let data = [(TOKEN_KEY.to_owned(), ByteString(stored.into()))];
            let found = token(&Secret { data: Some(data.into()), ..Default::default() }).ok();
            assert_eq!(found.as_ref().map(ExposeSecret::expose_secret), expected, "{stored:?}");
        }
        let encodings: [(&[u8], _); 2] = [
            (b"\xff\xfea\0b\0c\0", "it is not UTF-8 text; store it again as UTF-8"),
            (
                b"\xef\xbb\xbfabc",
                "it starts with a byte order mark; store it again as UTF-8 without one",
            ),
        ];
        for (stored, expected) in encodings {
            assert_eq!(parse_token(stored, "it").unwrap_err().to_string(), expected);
        }
    }

    #[test]
    fn a_credential_ends_with_the_first_of_its_parts() {
        let jwt = |end: &str| {
            let claims = format!(r#"{{"exp": {}}}"#, end.parse::<Timestamp>().unwrap().as_second());
            Some(format!("h.{}.s", BASE64_URL_SAFE_NO_PAD.encode(claims)).into())
        };
        let mut params = rcgen::CertificateParams::default();
        params.not_after = rcgen::date_time_ymd(2030, 1, 1);
        let chain = params.self_signed(&rcgen::KeyPair::generate().unwrap()).unwrap().pem();
        let certificate = || Some(ClientCertificate { chain: chain.clone(), key: "key".into() });
        let cases = [
            (Credential::new(Some("opaque".into()), None), None),
            (
                Credential::new(jwt("2029-01-01T00:00:00Z"), certificate()),
                Some("2029-01-01T00:00:00Z"),
            ),
            (
                Credential::new(jwt("2031-01-01T00:00:00Z"), certificate()),
                Some("2030-01-01T00:00:00Z"),
            ),
        ];
        for (credential, end) in cases {
            assert_eq!(credential.expires.map(|end| end.to_string()).as_deref(), end);
            let late = credential.valid_at("2030-01-01T00:00:00Z".parse().unwrap());
            assert_eq!(
                late.err().map(|problem| problem.reason),
                end.map(|_| Reason::CredentialExpired)
            );
        }
    }
}
