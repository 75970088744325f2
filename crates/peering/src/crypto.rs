//! Keys, nonces, certificate requests and certificates, in the forms that Liqo exchanges.
//!
//! Nothing here does I/O. An error states its cause and never holds a key.

mod certificate;
mod der;
mod key_pair;
mod public_key;
mod request;
#[cfg(test)]
mod tests;

use base64::prelude::{BASE64_STANDARD, Engine};
use pem::{EncodeConfig, LineEnding, Pem};
use ring::rand::{SecureRandom, SystemRandom};
use zeroize::Zeroizing;

pub use self::certificate::Certificate;
pub use self::key_pair::{KeyPair, KeyType};
pub use self::public_key::PublicKey;
pub use self::request::{Subject, check_request};

const NONCE_BYTES: usize = 64;
const NO_RANDOMNESS: &str = "the system gave no random bytes";

/// A new nonce. What gets signed is this text, not the bytes that it encodes.
pub fn new_nonce() -> Result<String, String> {
    Ok(BASE64_STANDARD.encode(*random::<NONCE_BYTES>()?))
}

/// Whether `bytes` has exactly the form of a nonce.
///
/// The key that signs nonces also signs requests and TLS handshakes, so it must sign nothing else
/// that a peer chose.
pub fn is_nonce(bytes: &[u8]) -> bool {
    bytes.len() == 88 && BASE64_STANDARD.decode(bytes).is_ok_and(|raw| raw.len() == NONCE_BYTES)
}

fn random<const N: usize>() -> Result<Zeroizing<[u8; N]>, String> {
    let mut bytes = Zeroizing::new([0; N]);
    SystemRandom::new().fill(&mut *bytes).map_err(|_| NO_RANDOMNESS)?;
    Ok(bytes)
}

/// One PEM block, as Go writes it.
fn to_pem(label: &str, der: &[u8]) -> String {
    let block = Pem::new(label, der);
    let text = pem::encode_config(&block, EncodeConfig::new().set_line_ending(LineEnding::LF));
    drop(Zeroizing::new(block.into_contents()));
    text
}

/// The contents of the first PEM block with this label.
fn from_pem(label: &str, text: &[u8]) -> Option<Vec<u8>> {
    let mut blocks = pem::parse_many(text).ok()?.into_iter();
    blocks.find(|block| block.tag() == label).map(Pem::into_contents)
}
