//! The cryptography behind every TLS connection of the process.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::crypto::ring::kx_group::{SECP256R1, SECP384R1, X25519};

/// Makes ring the process's TLS provider, unless it already has one.
pub fn install_tls_provider() {
    _ = ring().install_default();
}

pub(crate) fn provider() -> Arc<CryptoProvider> {
    Arc::new(ring())
}

#[expect(deprecated, reason = "the alternative adds 40 ms to the start of every process")]
fn ring() -> CryptoProvider {
    let mut provider = rustls::crypto::ring::default_provider();
    // The first group is the one that a handshake tries. The default, P-384, takes milliseconds.
    provider.kx_groups = vec![X25519, SECP256R1, SECP384R1];
    provider
}
