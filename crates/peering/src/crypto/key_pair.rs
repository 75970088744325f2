//! A cluster's own key.

use std::fmt;
use std::str::FromStr;

use lanyard_net::pem::{self, Label};
use p256::ecdsa::signature::Signer as _;
use p256::ecdsa::{DerSignature, SigningKey};
use p256::pkcs8::{DecodePrivateKey, PrivateKeyInfoRef};
use ring::rand::SystemRandom;
use ring::signature::{self, EcdsaKeyPair, Ed25519KeyPair, KeyPair as _, RsaKeyPair};
use zeroize::Zeroizing;

use super::der;
use super::public_key::{Algorithm, PublicKey};
use super::random::{NO_RANDOMNESS, random};

const MALFORMED: &str = "the private key is malformed";

/// What precedes the 32 bytes of an Ed25519 key in PKCS#8 v1 (RFC 8410). ring writes only v2,
/// which OpenSSL 3.0 cannot read.
const ED25519_V1: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";

/// The kinds of key that can be generated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum KeyType {
    /// Ed25519, as Liqo has by default.
    #[default]
    Ed25519,
    /// ECDSA on P-256, for a provider whose TLS does not know Ed25519.
    Ecdsa,
}

impl FromStr for KeyType {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "ed25519" => Ok(Self::Ed25519),
            "ecdsa" => Ok(Self::Ecdsa),
            _ => Err("unknown key type; use ed25519 or ecdsa".to_owned()),
        }
    }
}

impl fmt::Display for KeyType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Ed25519 => "ed25519",
            Self::Ecdsa => "ecdsa",
        })
    }
}

/// A private key and its public half.
///
/// All its signatures are deterministic, because Liqo takes a changed request for an error.
pub struct KeyPair {
    signer: Signer,
    public: PublicKey,
    private_pem: Zeroizing<String>,
}

enum Signer {
    Ed25519(Ed25519KeyPair),
    P256(SigningKey),
    Rsa(RsaKeyPair),
}

impl KeyPair {
    /// A new key.
    pub fn generate(key_type: KeyType) -> Result<Self, String> {
        match key_type {
            KeyType::Ed25519 => Self::from_der(&ed25519_v1(&*random::<32>()?)),
            KeyType::Ecdsa => {
                let curve = &signature::ECDSA_P256_SHA256_ASN1_SIGNING;
                let der = EcdsaKeyPair::generate_pkcs8(curve, &SystemRandom::new());
                Self::from_der(der.map_err(|_| NO_RANDOMNESS)?.as_ref())
            }
        }
    }

    /// Reads an Ed25519, P-256 or RSA key, as PKCS#8 in PEM form.
    pub fn parse(private_pem: &[u8]) -> Result<Self, String> {
        let der = pem::first(Label::PrivateKey, private_pem)
            .ok()
            .ok_or("the private key is not unencrypted PKCS#8 in PEM form")?;
        Self::from_der(&Zeroizing::new(der))
    }

    /// The private key as PKCS#8 v1 in PEM form.
    pub fn private_pem(&self) -> &str {
        &self.private_pem
    }

    /// The public half.
    pub fn public(&self) -> &PublicKey {
        &self.public
    }

    /// The signature that [`PublicKey::verifies`] accepts for `message`.
    pub fn sign(&self, message: &[u8]) -> Result<Vec<u8>, String> {
        const FAILED: &str = "the private key failed to sign";
        match &self.signer {
            Signer::Ed25519(key) => Ok(key.sign(message).as_ref().to_vec()),
            Signer::P256(key) => {
                let signature: DerSignature = key.try_sign(message).map_err(|_| FAILED)?;
                Ok(signature.as_bytes().to_vec())
            }
            Signer::Rsa(key) => {
                let mut bytes = vec![0; key.public().modulus_len()];
                key.sign(&signature::RSA_PKCS1_SHA256, &SystemRandom::new(), message, &mut bytes)
                    .map_err(|_| FAILED)?;
                Ok(bytes)
            }
        }
    }

    fn from_der(der: &[u8]) -> Result<Self, String> {
        let mut v1 = Zeroizing::new(der.to_vec());
        let (signer, algorithm, bytes) = match algorithm_of(der)? {
            Some(Algorithm::Ed25519) => {
                let key = Ed25519KeyPair::from_pkcs8_maybe_unchecked(der).map_err(|_| MALFORMED)?;
                let wrapped = PrivateKeyInfoRef::try_from(der).map_err(|_| MALFORMED)?.private_key;
                v1 = ed25519_v1(wrapped.as_bytes().last_chunk().ok_or(MALFORMED)?);
                let public = key.public_key().as_ref().to_vec();
                (Signer::Ed25519(key), Algorithm::Ed25519, public)
            }
            Some(Algorithm::P256) => {
                let key = SigningKey::from_pkcs8_der(der).map_err(|_| MALFORMED)?;
                let public = key.verifying_key().to_sec1_point(false).as_bytes().to_vec();
                (Signer::P256(key), Algorithm::P256, public)
            }
            Some(Algorithm::Rsa) => {
                let key = RsaKeyPair::from_pkcs8(der).map_err(|cause| {
                    format!("the private key is not a sound RSA key of 2048 to 4096 bits ({cause})")
                })?;
                let public = key.public().as_ref().to_vec();
                (Signer::Rsa(key), Algorithm::Rsa, public)
            }
            Some(Algorithm::P384) | None => {
                return Err("the private key is not one of Ed25519, P-256 or RSA".to_owned());
            }
        };
        let private_pem = Zeroizing::new(pem::encode(Label::PrivateKey, &v1));
        Ok(Self { signer, public: PublicKey { algorithm, bytes }, private_pem })
    }
}

impl fmt::Debug for KeyPair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KeyPair").finish_non_exhaustive()
    }
}

fn ed25519_v1(seed: &[u8; 32]) -> Zeroizing<Vec<u8>> {
    Zeroizing::new([ED25519_V1, seed].concat())
}

fn algorithm_of(pkcs8: &[u8]) -> Result<Option<Algorithm>, String> {
    let identifier = der::parse(pkcs8, |key| {
        key.read_sequence(|fields| {
            fields.next().read_u8()?;
            let identifier = fields.next().read_der()?;
            while fields.read_optional(|field| field.read_der().map(Zeroizing::new))?.is_some() {}
            Ok(identifier)
        })
    });
    Ok(Algorithm::of_key(&identifier.ok_or(MALFORMED)?))
}
