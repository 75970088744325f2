//! Random bytes, and the nonces that are made of them.

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::rand::{SecureRandom, SystemRandom};
use zeroize::Zeroizing;

const NONCE_BYTES: usize = 64;
pub(super) const NO_RANDOMNESS: &str = "the system gave no random bytes";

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

pub(super) fn random<const N: usize>() -> Result<Zeroizing<[u8; N]>, String> {
    let mut bytes = Zeroizing::new([0; N]);
    SystemRandom::new().fill(&mut *bytes).map_err(|_| NO_RANDOMNESS)?;
    Ok(bytes)
}
