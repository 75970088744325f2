//! Certificates, and the secrets that Key Vault makes of them.

use anyhow::Result;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType, IsCa,
};
use yasna::models::ObjectIdentifier;
use yasna::{DERWriter, Tag};

use super::vault::Secret;
use crate::pki::new_key;

const DATA: &[u64] = &[1, 2, 840, 113_549, 1, 7, 1];
const KEY_BAG: &[u64] = &[1, 2, 840, 113_549, 1, 12, 10, 1, 1];
const CERTIFICATE_BAG: &[u64] = &[1, 2, 840, 113_549, 1, 12, 10, 1, 3];
const X509_CERTIFICATE: &[u64] = &[1, 2, 840, 113_549, 1, 9, 22, 1];

/// The content type in a certificate's policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// The key and then the certificates.
    Pem,
    /// An archive with no password, in base64. It is Key Vault's default.
    Pkcs12,
}

impl Format {
    pub(super) fn content_type(self) -> &'static str {
        match self {
            Self::Pem => "application/x-pem-file",
            Self::Pkcs12 => "application/x-pkcs12",
        }
    }
}

/// A server's certificate with its key and its issuers, each in PEM.
#[derive(Clone, Debug)]
pub struct Chain {
    /// The key of `leaf`, in PKCS#8.
    pub key: String,
    /// The server's.
    pub leaf: String,
    /// The issuer of `leaf`.
    pub intermediate: String,
    /// The issuer of `intermediate`, and of itself.
    pub root: String,
}

impl Chain {
    /// A new chain for `host`.
    pub fn new(host: &str) -> Result<Self> {
        let authority = |name: String| named(&name, IsCa::Ca(BasicConstraints::Unconstrained));
        let root = CertifiedIssuer::self_signed(authority(format!("{host} root")), new_key()?)?;
        let intermediate = CertifiedIssuer::signed_by(
            authority(format!("{host} intermediate")),
            new_key()?,
            &root,
        )?;
        let key = new_key()?;
        let leaf = named(host, IsCa::ExplicitNoCa).signed_by(&key, &intermediate)?.pem();
        Ok(Self {
            key: key.serialize_pem(),
            leaf,
            intermediate: intermediate.pem(),
            root: root.pem(),
        })
    }
}

/// The secret of a certificate, and its value in PEM.
pub(super) fn import(
    key: Option<&str>,
    certificates: &[&str],
    format: Format,
) -> Result<(Secret, String)> {
    let text = [key.unwrap_or_default(), certificates.concat().as_str()].concat();
    let value = match format {
        Format::Pem => text.clone(),
        Format::Pkcs12 => STANDARD.encode(pkcs12(&pem::parse_many(&text)?)),
    };
    let content_type = Some(format.content_type().to_owned());
    Ok((Secret { value, content_type, ..Secret::default() }, text))
}

fn named(common_name: &str, is_ca: IsCa) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.is_ca = is_ca;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, common_name);
    params
}

/// RFC 7292, section 4, with neither encryption nor a MAC.
fn pkcs12(blocks: &[pem::Pem]) -> Vec<u8> {
    let bags = yasna::construct_der(|der| {
        der.write_sequence(|bags| {
            for block in blocks {
                write_bag(bags.next(), block);
            }
        });
    });
    let safe = yasna::construct_der(|der| {
        der.write_sequence(|safe| write_typed(safe.next(), DATA, |der| der.write_bytes(&bags)));
    });
    yasna::construct_der(|der| {
        der.write_sequence(|archive| {
            archive.next().write_u8(3);
            write_typed(archive.next(), DATA, |der| der.write_bytes(&safe));
        });
    })
}

fn write_bag(der: DERWriter, block: &pem::Pem) {
    if block.tag() == "CERTIFICATE" {
        write_typed(der, CERTIFICATE_BAG, |der| {
            write_typed(der, X509_CERTIFICATE, |der| der.write_bytes(block.contents()));
        });
    } else {
        write_typed(der, KEY_BAG, |der| der.write_der(block.contents()));
    }
}

/// A type's identifier and a value of that type, which is the form of every container here.
fn write_typed(der: DERWriter, kind: &[u64], value: impl FnOnce(DERWriter)) {
    der.write_sequence(|pair| {
        pair.next().write_oid(&ObjectIdentifier::from_slice(kind));
        pair.next().write_tagged(Tag::context(0), value);
    });
}
