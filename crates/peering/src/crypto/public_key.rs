//! Public keys, and checking signatures with them.

use lanyard_net::pem::{self, Label};
use ring::signature::{self, UnparsedPublicKey, VerificationAlgorithm};
use yasna::models::ObjectIdentifier;

use super::der::{self, read_bits, sequence, write_bits};

const ED25519: &[u64] = &[1, 3, 101, 112];
const EC: &[u64] = &[1, 2, 840, 10045, 2, 1];
const P256: &[u64] = &[1, 2, 840, 10045, 3, 1, 7];
const P384: &[u64] = &[1, 3, 132, 0, 34];
const RSA: &[u64] = &[1, 2, 840, 113_549, 1, 1, 1];
const ECDSA_SHA256: &[u64] = &[1, 2, 840, 10045, 4, 3, 2];
const ECDSA_SHA384: &[u64] = &[1, 2, 840, 10045, 4, 3, 3];
const RSA_SHA256: &[u64] = &[1, 2, 840, 113_549, 1, 1, 11];

/// The kinds of key that a peer may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Algorithm {
    Ed25519,
    P256,
    P384,
    Rsa,
}

impl Algorithm {
    /// The algorithm whose keys have this AlgorithmIdentifier.
    pub(super) fn of_key(identifier: &[u8]) -> Option<Self> {
        let all = [Self::Ed25519, Self::P256, Self::P384, Self::Rsa];
        all.into_iter().find(|algorithm| algorithm.key_identifier() == identifier)
    }

    /// The AlgorithmIdentifier of its keys.
    pub(super) fn key_identifier(self) -> Vec<u8> {
        match self {
            Self::Ed25519 => identifier(&[ED25519]),
            Self::P256 => identifier(&[EC, P256]),
            Self::P384 => identifier(&[EC, P384]),
            Self::Rsa => identifier(&[RSA]),
        }
    }

    /// The AlgorithmIdentifier of the signatures that [`PublicKey::verifies`] takes.
    pub(super) fn signature_identifier(self) -> Vec<u8> {
        identifier(&[match self {
            Self::Ed25519 => ED25519,
            Self::P256 | Self::P384 => ECDSA_SHA256,
            Self::Rsa => RSA_SHA256,
        }])
    }

    fn verifier(self) -> &'static dyn VerificationAlgorithm {
        match self {
            Self::Ed25519 => &signature::ED25519,
            Self::P256 => &signature::ECDSA_P256_SHA256_ASN1,
            Self::P384 => &signature::ECDSA_P384_SHA256_ASN1,
            Self::Rsa => &signature::RSA_PKCS1_2048_8192_SHA256,
        }
    }
}

/// A public key. Two are equal if their SubjectPublicKeyInfo is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PublicKey {
    pub(super) algorithm: Algorithm,
    pub(super) bytes: Vec<u8>,
}

impl PublicKey {
    /// Reads SPKI in PEM form, or the bare 32 bytes of Ed25519 that Liqo sent up to v1.0.1.
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        if bytes.len() == signature::ED25519_PUBLIC_KEY_LEN {
            return Ok(Self { algorithm: Algorithm::Ed25519, bytes: bytes.to_vec() });
        }
        let der = pem::first(Label::PublicKey, bytes)
            .ok()
            .ok_or("the public key is neither a PUBLIC KEY in PEM form nor 32 bytes of Ed25519")?;
        Self::from_der(&der)
    }

    /// The key as SPKI in PEM form.
    pub fn pem(&self) -> String {
        pem::encode(Label::PublicKey, &self.der())
    }

    /// Whether this key signed `message`: by Ed25519, or by ECDSA or PKCS#1 v1.5 over SHA-256.
    pub fn verifies(&self, message: &[u8], signature: &[u8]) -> bool {
        self.verifies_by(self.algorithm.verifier(), message, signature)
    }

    /// Whether this key signed `message` by the method that `method` identifies. `None` if that is
    /// not a method for this key.
    pub(super) fn verifies_as(&self, method: &[u8], message: &[u8], proof: &[u8]) -> Option<bool> {
        if method == self.algorithm.signature_identifier() {
            return Some(self.verifies(message, proof));
        }
        // Go's choice for a request on this curve.
        (self.algorithm == Algorithm::P384 && method == identifier(&[ECDSA_SHA384]))
            .then(|| self.verifies_by(&signature::ECDSA_P384_SHA384_ASN1, message, proof))
    }

    pub(super) fn from_der(der: &[u8]) -> Result<Self, String> {
        const MALFORMED: &str = "the public key is malformed";
        let (identifier, bytes) = der::parse(der, |info| {
            info.read_sequence(|info| Ok((info.next().read_der()?, read_bits(info.next())?)))
        })
        .ok_or(MALFORMED)?;
        let algorithm = Algorithm::of_key(&identifier)
            .ok_or("the public key is not one of Ed25519, P-256, P-384 or RSA")?;
        let is_point = |size: usize| bytes.len() == 1 + 2 * size && bytes.starts_with(&[4]);
        let well_formed = match algorithm {
            Algorithm::Ed25519 => bytes.len() == signature::ED25519_PUBLIC_KEY_LEN,
            Algorithm::P256 => is_point(32),
            Algorithm::P384 => is_point(48),
            Algorithm::Rsa => match modulus_bits(&bytes) {
                Some(2048..=8192) => true,
                Some(bits) => return Err(format!("the RSA key has {bits} bits, not 2048 to 8192")),
                None => false,
            },
        };
        let key = Self { algorithm, bytes };
        if well_formed && key.der() == der { Ok(key) } else { Err(MALFORMED.to_owned()) }
    }

    pub(super) fn der(&self) -> Vec<u8> {
        sequence(|info| {
            info.next().write_der(&self.algorithm.key_identifier());
            write_bits(info.next(), &self.bytes);
        })
    }

    fn verifies_by(
        &self,
        verifier: &'static dyn VerificationAlgorithm,
        message: &[u8],
        signature: &[u8],
    ) -> bool {
        UnparsedPublicKey::new(verifier, &self.bytes).verify(message, signature).is_ok()
    }
}

fn identifier(oids: &[&[u64]]) -> Vec<u8> {
    sequence(|fields| {
        for oid in oids {
            fields.next().write_oid(&ObjectIdentifier::from_slice(oid));
        }
        if matches!(oids, [RSA | RSA_SHA256]) {
            fields.next().write_null();
        }
    })
}

fn modulus_bits(key: &[u8]) -> Option<usize> {
    let ((modulus, positive), _exponent) = der::parse(key, |key| {
        key.read_sequence(|key| Ok((key.next().read_bigint_bytes()?, key.next().read_u32()?)))
    })?;
    let padding = modulus.first().filter(|_| positive)?.leading_zeros();
    Some(modulus.len() * 8 - padding as usize)
}
