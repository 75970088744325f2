//! Reading and writing PEM. No I/O.
//!
//! Reading uses rustls' parser, so a certificate means the same here as in a TLS connection. Text
//! between blocks is skipped, and so are blocks of other kinds than the one that is asked for.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::{PemObject, SectionKind};
use zeroize::Zeroizing;

const LINE_LENGTH: usize = 64;

/// Those of UTF-8, and of UTF-16 in either order.
const BYTE_ORDER_MARKS: [&[u8]; 3] = [b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff"];

/// What a block holds, as its `BEGIN` line says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Label {
    /// An X.509 certificate.
    Certificate,
    /// A PKCS#10 request for a certificate.
    CertificateRequest,
    /// A SubjectPublicKeyInfo.
    PublicKey,
    /// An unencrypted PKCS#8 key.
    PrivateKey,
}

/// Why PEM cannot be read, worded to follow a subject such as "the CA file". It quotes nothing,
/// since any line may be part of a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PemError {
    /// The parser would skip the first block without a word, and so would Go's.
    #[error("starts with a byte order mark; store it again as UTF-8 without one")]
    ByteOrderMark,
    /// A block has no end, or is not base64.
    #[error("has a PEM block that is cut short or damaged; copy it again")]
    Malformed,
    /// No block has this label.
    #[error("holds no {0} in PEM")]
    Missing(Label),
}

/// The DER of each certificate in `pem`. There is at least one.
pub fn certificates(pem: &[u8]) -> Result<Vec<Vec<u8>>, PemError> {
    let found = blocks(Label::Certificate, pem)?.collect::<Result<Vec<_>, _>>()?;
    if found.is_empty() { Err(PemError::Missing(Label::Certificate)) } else { Ok(found) }
}

/// The DER of the first block with `label`.
pub fn first(label: Label, pem: &[u8]) -> Result<Vec<u8>, PemError> {
    blocks(label, pem)?.next().ok_or(PemError::Missing(label))?
}

/// The DER of `pem`, if that is one block with `label` and nothing else. Readers of PEM skip what they
/// do not understand, each in its own way, so text that is passed on to another must have none.
pub fn only_block(label: Label, pem: &[u8]) -> Option<Vec<u8>> {
    let (name, mut lines) = (label.name(), str::from_utf8(pem).ok()?.lines());
    let is_framed = lines.next()? == format!("-----BEGIN {name}-----")
        && lines.next_back()? == format!("-----END {name}-----");
    BASE64_STANDARD.decode(lines.collect::<String>()).ok().filter(|_| is_framed)
}

/// The first unencrypted private key, in any form that rustls takes: PKCS#1, PKCS#8 or SEC1.
pub fn private_key(pem: &[u8]) -> Result<PrivateKeyDer<'static>, PemError> {
    let key = PrivateKeyDer::pem_slice_iter(trimmed(pem)?).next();
    key.ok_or(PemError::Missing(Label::PrivateKey))?.map_err(|_| PemError::Malformed)
}

/// One block, byte for byte as Go writes it.
pub fn encode(label: Label, der: &[u8]) -> String {
    let (name, base64) = (label.name(), Zeroizing::new(BASE64_STANDARD.encode(der)));
    // With room for all of it, growing leaves no stray copy of a key in memory.
    let mut pem = String::with_capacity(2 * (base64.len() + LINE_LENGTH));
    pem.extend(["-----BEGIN ", name, "-----\n"]);
    for line in base64.as_bytes().chunks(LINE_LENGTH) {
        pem.extend(line.iter().copied().map(char::from).chain(['\n']));
    }
    pem.extend(["-----END ", name, "-----\n"]);
    pem
}

/// A block for each certificate, with nothing between them.
pub fn encode_certificates(certificates: &[Vec<u8>]) -> String {
    certificates.iter().map(|der| encode(Label::Certificate, der)).collect()
}

fn blocks(
    label: Label,
    pem: &[u8],
) -> Result<impl Iterator<Item = Result<Vec<u8>, PemError>>, PemError> {
    let all = <(SectionKind, Vec<u8>)>::pem_slice_iter(trimmed(pem)?);
    Ok(all.filter_map(move |block| match block {
        Ok((kind, der)) => (kind == label.kind()).then_some(Ok(der)),
        Err(_) => Some(Err(PemError::Malformed)),
    }))
}

fn trimmed(pem: &[u8]) -> Result<&[u8], PemError> {
    if BYTE_ORDER_MARKS.iter().any(|mark| pem.starts_with(mark)) {
        return Err(PemError::ByteOrderMark);
    }
    Ok(pem.trim_ascii_start())
}

impl Label {
    fn name(self) -> &'static str {
        match self {
            Self::Certificate => "CERTIFICATE",
            Self::CertificateRequest => "CERTIFICATE REQUEST",
            Self::PublicKey => "PUBLIC KEY",
            Self::PrivateKey => "PRIVATE KEY",
        }
    }

    fn kind(self) -> SectionKind {
        match self {
            Self::Certificate => SectionKind::Certificate,
            Self::CertificateRequest => SectionKind::Csr,
            Self::PublicKey => SectionKind::PublicKey,
            Self::PrivateKey => SectionKind::PrivateKey,
        }
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name().to_lowercase())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_is_written_as_go_writes_it_and_read_back() {
        let expected = format!(
            "-----BEGIN PUBLIC KEY-----\n{}\nAA==\n-----END PUBLIC KEY-----\n",
            "A".repeat(64)
        );
        assert_eq!(encode(Label::PublicKey, &[0; 49]), expected);
        for label in
            [Label::Certificate, Label::CertificateRequest, Label::PublicKey, Label::PrivateKey]
        {
            for der in [1, 47, 48, 49, 96].map(|length| Vec::from_iter(0..length)) {
                assert_eq!(first(label, encode(label, &der).as_bytes()), Ok(der), "{label}");
            }
        }
    }

    #[test]
    fn only_the_certificates_of_a_bundle_are_read() {
        let both = vec![b"one".to_vec(), b"two".to_vec()];
        let (bundle, key) = (encode_certificates(&both), encode(Label::PrivateKey, b"key"));
        let cases = [
            (bundle.clone(), Ok(both.clone())),
            (bundle.replace('\n', "\r\n"), Ok(both.clone())),
            (format!("\n  {bundle}\0\0"), Ok(both.clone())),
            (format!("# Our CAs\n{key}{bundle}"), Ok(both)),
            (format!("\u{feff}{bundle}"), Err(PemError::ByteOrderMark)),
            (bundle[..bundle.len() - 10].to_owned(), Err(PemError::Malformed)),
            (key, Err(PemError::Missing(Label::Certificate))),
        ];
        for (pem, expected) in cases {
            assert_eq!(certificates(pem.as_bytes()), expected, "{pem:?}");
        }
    }

    #[test]
    fn a_private_key_may_have_any_form_but_an_encrypted_one() {
        let read = |form: &str| {
            let pem =
                encode(Label::PrivateKey, b"key").replace("PRIVATE", &format!("{form}PRIVATE"));
            private_key(pem.as_bytes()).map(|key| key.secret_der().to_vec())
        };
        for form in ["", "RSA ", "EC "] {
            assert_eq!(read(form), Ok(b"key".to_vec()), "{form}");
        }
        assert_eq!(read("ENCRYPTED ").unwrap_err().to_string(), "holds no private key in PEM");
    }
}
