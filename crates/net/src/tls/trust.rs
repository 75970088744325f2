//! Which servers' certificates are accepted.

use std::sync::{Arc, Weak};

use base64::Engine;
use parking_lot::Mutex;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, RootCertStore, SignatureScheme};
use x509_parser::parse_x509_certificate;

use super::provider::provider;
use crate::pem;

/// The certificates that may vouch for a server.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Trust {
    System,
    /// In DER and sorted, so that two spellings of one bundle are equal.
    Bundle(Arc<[Vec<u8>]>),
}

/// Why no server could be trusted.
#[derive(Debug, PartialEq)]
pub(crate) enum TrustError {
    BadBundle,
    NoSystemCertificates,
}

impl Trust {
    /// Reads certificates in PEM, or base64 of that.
    pub(crate) fn bundle(text: &str) -> Result<Self, TrustError> {
        let compact: String = text.split_whitespace().collect();
        let text = base64::prelude::BASE64_STANDARD.decode(compact).unwrap_or_else(|_| text.into());
        let mut found = pem::certificates(&text).map_err(|_| TrustError::BadBundle)?;
        found.sort();
        found.dedup();
        Ok(Self::Bundle(found.into()))
    }

    pub(super) fn verifier(&self) -> Result<Arc<dyn ServerCertVerifier>, TrustError> {
        let Self::Bundle(bundle) = self else {
            return Ok(Arc::new(Verifier { chains: system()?, bundle: Arc::default() }));
        };
        let mut roots = RootCertStore::empty();
        for der in bundle.iter() {
            roots.add(der.as_slice().into()).map_err(|_| TrustError::BadBundle)?;
        }
        let chains = WebPkiServerVerifier::builder_with_provider(roots.into(), provider()).build();
        let chains = chains.map_err(|_| TrustError::BadBundle)?;
        Ok(Arc::new(Verifier { chains, bundle: bundle.clone() }))
    }
}

/// The system's certificates, which are loaded once for all who use them at a time.
fn system() -> Result<Arc<rustls_platform_verifier::Verifier>, TrustError> {
    static LOADED: Mutex<Weak<rustls_platform_verifier::Verifier>> = Mutex::new(Weak::new());
    let mut loaded = LOADED.lock();
    if let Some(verifier) = loaded.upgrade() {
        return Ok(verifier);
    }
    let verifier = rustls_platform_verifier::Verifier::new(provider());
    let verifier = Arc::new(verifier.map_err(|_| TrustError::NoSystemCertificates)?);
    *loaded = Arc::downgrade(&verifier);
    Ok(verifier)
}

/// Accepts what `chains` does and, as Go does, a server's certificate that is itself in the bundle.
/// `openssl req -x509` marks its certificates as CAs, which `chains` never takes for a server's.
#[derive(Debug)]
struct Verifier {
    chains: Arc<dyn ServerCertVerifier>,
    bundle: Arc<[Vec<u8>]>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.bundle.iter().any(|trusted| trusted[..] == leaf[..]) {
            check_dates_and_purpose(leaf, now)?;
            verify_server_name(&ParsedCertificate::try_from(leaf)?, name)?;
            return Ok(ServerCertVerified::assertion());
        }
        match self.chains.verify_server_cert(leaf, intermediates, name, ocsp, now) {
            // That it is marked as a CA is found first, but what it lacks is trust.
            Err(rustls::Error::InvalidCertificate(CertificateError::Other(_))) if is_ca(leaf) => {
                Err(CertificateError::UnknownIssuer.into())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.chains.verify_tls12_signature(message, leaf, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.chains.verify_tls13_signature(message, leaf, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}

fn check_dates_and_purpose(der: &[u8], now: UnixTime) -> Result<(), CertificateError> {
    let (_, leaf) = parse_x509_certificate(der).map_err(|_| CertificateError::BadEncoding)?;
    let purposes = leaf.extended_key_usage().map_err(|_| CertificateError::BadEncoding)?;
    let now = i64::try_from(now.as_secs()).unwrap_or(i64::MAX);
    if now < leaf.validity().not_before.timestamp() {
        Err(CertificateError::NotValidYet)
    } else if now > leaf.validity().not_after.timestamp() {
        Err(CertificateError::Expired)
    } else if purposes.is_some_and(|purposes| !purposes.value.server_auth && !purposes.value.any) {
        Err(CertificateError::InvalidPurpose)
    } else {
        Ok(())
    }
}

fn is_ca(der: &[u8]) -> bool {
    parse_x509_certificate(der).is_ok_and(|(_, certificate)| certificate.is_ca())
}
