//! The only door to an address that a tenant chose.
//!
//! An [`Address`] exists only once the [`Guard`] has passed it, and a [`Client`] talks to one such
//! address: it checks what the name resolves to, follows no redirect to another host, uses no
//! proxy, and bounds each call in time and size.

mod client;
mod git;
mod guard;
pub mod pem;

pub use client::{Client, Error, Reply, Request, Transports};
pub use git::{GitAddress, Transport};
pub use guard::{Address, AddressError, Guard, HostPattern, Loopback, shown};
use rustls::crypto::ring::kx_group::{SECP256R1, SECP384R1, X25519};

/// Makes ring the process's TLS provider, unless it already has one.
#[expect(deprecated, reason = "the alternative adds 40 ms to the start of every process")]
pub fn install_tls_provider() {
    let mut provider = rustls::crypto::ring::default_provider();
    // The first group is the one that a handshake tries. The default, P-384, takes milliseconds.
    provider.kx_groups = vec![X25519, SECP256R1, SECP384R1];
    _ = provider.install_default();
}
