//! What a client certificate says.

use std::time::Duration;

use jiff::Timestamp;
use lanyard_net::pem::{self, Label};
use x509_parser::time::ASN1Time;

use super::public_key::PublicKey;

/// How far Kubernetes sets `notBefore` back, for the sake of slow clocks.
const BACKDATING: Duration = Duration::from_secs(5 * 60);

/// A client certificate. Its signature is for the API server to check.
#[derive(Clone, Debug)]
pub struct Certificate {
    /// The key that it certifies.
    pub key: PublicKey,
    /// The subject's common name.
    pub user: String,
    /// When it becomes valid.
    pub not_before: Timestamp,
    /// When it expires.
    pub not_after: Timestamp,
}

impl Certificate {
    /// Reads the first certificate in `pem`.
    pub fn parse(pem: &[u8]) -> Result<Self, String> {
        let der = pem::first(Label::Certificate, pem)
            .map_err(|_| "there is no certificate in PEM form")?;
        let (_, certificate) = x509_parser::parse_x509_certificate(&der)
            .map_err(|_| "the certificate is not valid X.509")?;
        // Of several names, Kubernetes takes the last.
        let user = certificate.subject().iter_common_name().last();
        let user = user.and_then(|name| name.as_str().ok());
        let time = |time: ASN1Time| {
            Timestamp::from_second(time.timestamp())
                .map_err(|_| "the certificate has a date that is out of range")
        };
        Ok(Self {
            key: PublicKey::from_der(certificate.public_key().raw)?,
            user: user.ok_or("the certificate names no user")?.to_owned(),
            not_before: time(certificate.validity().not_before)?,
            not_after: time(certificate.validity().not_after)?,
        })
    }

    /// The life that was really granted, which leaves out the backdating.
    pub fn lifetime(&self) -> Duration {
        let span = self.not_after.duration_since(self.not_before);
        let span = Duration::try_from(span).unwrap_or_default();
        if span > BACKDATING { span - BACKDATING } else { span }
    }
}
