//! A client certificate and its key, as one credential. No I/O.
//!
//! They come from one read of their Secret, so a rotation never pairs a new half with an old one.

use k8s_openapi::api::core::v1::Secret;
use lanyard_net::pem::{self, PemError};
use lanyard_runtime::{Problem, Reason};
use secrecy::{ExposeSecret, SecretString};

const CERTIFICATE: &str = "tls.crt";
const KEY: &str = "tls.key";

/// Stands between the halves. The first is encoded anew, so it cannot hold this.
const SEPARATOR: &str = "\0";

/// The value of a [`CredentialRef::Certificate`](crate::CredentialRef::Certificate) that names
/// `secret`.
pub fn certificate_in(secret: &Secret) -> Result<SecretString, Problem> {
    let certificates = pem::certificates(entry(secret, CERTIFICATE)?);
    let certificates = certificates.map_err(|error| unusable(CERTIFICATE, error))?;
    let key = entry(secret, KEY)?;
    pem::private_key(key).map_err(|error| unusable(KEY, error))?;
    let key = String::from_utf8_lossy(key);
    Ok([&pem::encode_certificates(&certificates), SEPARATOR, &*key].concat().into())
}

/// The certificates and the key in such a value, each in PEM.
pub(crate) fn halves(credential: &SecretString) -> (&str, &str) {
    credential.expose_secret().split_once(SEPARATOR).unwrap_or_default()
}

fn entry<'a>(secret: &'a Secret, key: &str) -> Result<&'a [u8], Problem> {
    let value = secret.data.as_ref().and_then(|data| data.get(key));
    value.map(|value| value.0.as_slice()).ok_or_else(|| {
        Problem::new(Reason::CredentialUnavailable, format!("its key {key} is missing"))
            .fix("name a Secret of type kubernetes.io/tls")
    })
}

fn unusable(key: &str, error: PemError) -> Problem {
    Problem::new(Reason::CredentialUnavailable, format!("its key {key} {error}"))
}

#[cfg(test)]
mod tests {
    use k8s_openapi::ByteString;
    use lanyard_net::pem::Label;

    use super::*;

    fn read(entries: &[(&str, &str)]) -> Result<SecretString, String> {
        let data = entries.iter().map(|&(key, value)| (key.to_owned(), ByteString(value.into())));
        let secret = Secret { data: Some(data.collect()), ..Secret::default() };
        certificate_in(&secret).map_err(|problem| problem.without_fix())
    }

    #[test]
    fn each_half_must_be_under_its_own_key() {
        let certificate = &*pem::encode(Label::Certificate, b"public");
        let key = &*pem::encode(Label::PrivateKey, b"private");
        let both = read(&[(CERTIFICATE, certificate), (KEY, key)]).unwrap();
        assert_eq!(halves(&both), (certificate, key));

        let missing = read(&[(CERTIFICATE, certificate)]).unwrap_err();
        assert_eq!(missing, "its key tls.key is missing");
        let swapped = read(&[(CERTIFICATE, key), (KEY, certificate)]).unwrap_err();
        assert!(swapped.starts_with("its key tls.crt holds no "), "{swapped}");
    }
}
