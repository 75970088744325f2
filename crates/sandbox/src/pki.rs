//! A certificate authority for servers on loopback and their users.

use std::sync::Arc;

use anyhow::{Context, Result};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType, IsCa, KeyPair,
    PKCS_ECDSA_P256_SHA256, PublicKeyData, SigningKey,
};
use rustls::ServerConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;
use yasna::DERWriter;
use yasna::models::ObjectIdentifier;
use yasna::tags::TAG_UTCTIME;

use crate::http::install_tls_provider;
use crate::node::identity::ADDRESS as NODE_ADDRESS;

const AUTHORITY_NAME: &str = "lanyard-sandbox-ca";

const COMMON_NAME: &[u64] = &[2, 5, 4, 3];
const ORGANIZATION: &[u64] = &[2, 5, 4, 10];
const ECDSA_WITH_SHA256: &[u64] = &[1, 2, 840, 10045, 4, 3, 2];

/// A certificate and its private key, both in PEM.
pub(crate) struct Identity {
    pub(crate) certificate: String,
    pub(crate) key: String,
}

/// Signs a server's certificate and those of its users.
pub(crate) struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    pem: String,
}

impl Authority {
    /// Creates an authority with a new key.
    pub(crate) fn new() -> Result<Self> {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name = DistinguishedName::new();
        params.distinguished_name.push(DnType::CommonName, AUTHORITY_NAME);
        let issuer = CertifiedIssuer::self_signed(params, new_key()?)?;
        let pem = issuer.pem();
        Ok(Self { issuer, pem })
    }

    /// The authority's own certificate.
    pub(crate) fn pem(&self) -> &str {
        &self.pem
    }

    /// The authority's private key.
    pub(crate) fn key_pem(&self) -> String {
        self.issuer.key().serialize_pem()
    }

    /// An identity for a server on loopback, which a node may [expose](crate::Node::expose) to its pods.
    pub(crate) fn server(&self) -> Result<Identity> {
        let key = new_key()?;
        let params =
            CertificateParams::new(["127.0.0.1", "localhost", NODE_ADDRESS].map(String::from))?;
        Ok(Identity {
            certificate: params.signed_by(&key, &self.issuer)?.pem(),
            key: key.serialize_pem(),
        })
    }

    /// TLS for such a server, which offers `protocols` by ALPN.
    pub(crate) fn acceptor(&self, protocols: &[&[u8]]) -> Result<TlsAcceptor> {
        install_tls_provider();
        let identity = self.server()?;
        let chain = vec![CertificateDer::from_pem_slice(identity.certificate.as_bytes())?];
        let key = PrivateKeyDer::from_pem_slice(identity.key.as_bytes())?;
        let provider = CryptoProvider::get_default().context("there is no TLS provider")?;
        let builder = ServerConfig::builder_with_provider(provider.clone());
        let builder = builder.with_safe_default_protocol_versions()?.with_no_client_auth();
        let mut config = builder.with_single_cert(chain, key)?;
        config.alpn_protocols = protocols.iter().map(|protocol| protocol.to_vec()).collect();
        Ok(Arc::new(config).into())
    }

    /// An identity that Kubernetes reads as `user` in `groups`.
    ///
    /// Each group is an organization in the subject, and rcgen allows only one of those, so this
    /// writes the certificate of RFC 5280, section 4.1, itself.
    pub(crate) fn client(&self, user: &str, groups: &[&str]) -> Result<Identity> {
        let key = new_key()?;
        let body = yasna::construct_der(|der| {
            der.write_sequence(|body| {
                let version_3 = |der: DERWriter| der.write_u8(2);
                body.next().write_tagged(yasna::Tag::context(0), version_3);
                body.next().write_u64(fastrand::u64(1..));
                write_algorithm(body.next());
                write_name(body.next(), AUTHORITY_NAME, &[]);
                write_validity(body.next());
                write_name(body.next(), user, groups);
                body.next().write_der(&key.subject_public_key_info());
            });
        });
        let signature = self.issuer.key().sign(&body)?;
        let certificate = yasna::construct_der(|der| {
            der.write_sequence(|certificate| {
                certificate.next().write_der(&body);
                write_algorithm(certificate.next());
                let bits = signature.len() * 8;
                certificate.next().write_bitvec_bytes(&signature, bits);
            });
        });
        Ok(Identity {
            certificate: pem::encode(&pem::Pem::new("CERTIFICATE", certificate)),
            key: key.serialize_pem(),
        })
    }
}

/// A new P-256 key, which signs with [`ECDSA_WITH_SHA256`].
pub(crate) fn new_key() -> Result<KeyPair> {
    Ok(KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?)
}

fn write_algorithm(der: DERWriter) {
    let algorithm = ObjectIdentifier::from_slice(ECDSA_WITH_SHA256);
    der.write_sequence(|sequence| sequence.next().write_oid(&algorithm));
}

fn write_validity(der: DERWriter) {
    der.write_sequence(|validity| {
        // From 2000 to the end of 2049.
        for time in [b"000101000000Z", b"491231235959Z"] {
            let der = validity.next();
            der.write_tagged_implicit(TAG_UTCTIME, |der| der.write_bytes(time));
        }
    });
}

fn write_name(der: DERWriter, common_name: &str, organizations: &[&str]) {
    der.write_sequence(|name| {
        for organization in organizations {
            write_attribute(name.next(), ORGANIZATION, organization);
        }
        write_attribute(name.next(), COMMON_NAME, common_name);
    });
}

fn write_attribute(der: DERWriter, kind: &[u64], value: &str) {
    der.write_set(|set| {
        set.next().write_sequence(|pair| {
            pair.next().write_oid(&ObjectIdentifier::from_slice(kind));
            pair.next().write_utf8_string(value);
        });
    });
}
