//! A client certificate with its key. No I/O.

use std::sync::Arc;

use rustls::sign::CertifiedKey;
use x509_parser::parse_x509_certificate;
use x509_parser::x509::X509Version;

use super::provider::provider;
use crate::pem::{self, PemError};

/// A client certificate and its key, which TLS can use.
#[derive(Clone)]
pub struct Identity(pub(super) Arc<CertifiedKey>);

/// Why TLS cannot use a client certificate or its key. It quotes neither.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum IdentityError {
    /// The certificate's text cannot be read.
    #[error("the client certificate {0}")]
    CertificateText(PemError),
    /// The key's text cannot be read.
    #[error("the client key {0}")]
    KeyText(PemError),
    /// The block holds no certificate that can be parsed.
    #[error("the client certificate is not valid X.509; issue it again")]
    Malformed,
    /// Go takes these, and `openssl x509 -req` before 3.2 makes them unless given an extension.
    #[error(
        "the client certificate is X.509 version 1, which Lanyard cannot use; issue it again with \
         an extension, such as extendedKeyUsage=clientAuth in openssl's -extfile"
    )]
    Version1,
    /// ring lacks the key's algorithm or size.
    #[error(
        "the client key is damaged, or of a kind that Lanyard cannot use, such as P-521; issue the \
         certificate again for a key of P-256, P-384, Ed25519, or RSA with 2048 to 4096 bits"
    )]
    UnsupportedKey,
    /// The two are not a pair.
    #[error("the client key does not belong to the client certificate; give the matching pair")]
    Mismatch,
}

impl Identity {
    /// Reads a certificate, with any intermediates after it, and its key.
    pub fn from_pem(certificate: &[u8], key: &[u8]) -> Result<Self, IdentityError> {
        let chain = pem::certificates(certificate).map_err(IdentityError::CertificateText)?;
        let key = pem::private_key(key).map_err(IdentityError::KeyText)?;
        let leaf = chain.first().and_then(|der| parse_x509_certificate(der).ok());
        if leaf.ok_or(IdentityError::Malformed)?.1.version() == X509Version::V1 {
            return Err(IdentityError::Version1);
        }
        let key = provider().key_provider.load_private_key(key);
        let key = key.map_err(|_| IdentityError::UnsupportedKey)?;
        let pair = CertifiedKey::new(chain.into_iter().map(Into::into).collect(), key);
        match pair.keys_match() {
            Ok(()) => Ok(Self(Arc::new(pair))),
            Err(rustls::Error::InconsistentKeys(_)) => Err(IdentityError::Mismatch),
            Err(_) => Err(IdentityError::Malformed),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pem::Label;

    #[test]
    fn each_unusable_pair_is_told_apart() {
        let [own, other] = [(); 2].map(|()| rcgen::generate_simple_self_signed([]).unwrap());
        let (certificate, key) = (own.cert.pem(), own.signing_key.serialize_pem());
        let (version_1, p_521) = (include_str!("version-1.crt"), include_str!("p-521.pem"));
        let missing = PemError::Missing;
        let cases: [(&str, &str, _); 7] = [
            (&certificate, &key, None),
            (&certificate, &other.signing_key.serialize_pem(), Some(IdentityError::Mismatch)),
            (&key, &key, Some(IdentityError::CertificateText(missing(Label::Certificate)))),
            (&certificate, "", Some(IdentityError::KeyText(missing(Label::PrivateKey)))),
            (&pem::encode(Label::Certificate, b"x"), &key, Some(IdentityError::Malformed)),
            (version_1, &key, Some(IdentityError::Version1)),
            (p_521, p_521, Some(IdentityError::UnsupportedKey)),
        ];
        for (certificate, key, expected) in cases {
            assert_eq!(Identity::from_pem(certificate.as_bytes(), key.as_bytes()).err(), expected);
        }
    }
}
