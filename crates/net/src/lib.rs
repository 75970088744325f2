//! The only door to an address that a tenant chose.
//!
//! An [`Address`] exists only once the [`Guard`] has passed it, and a [`Client`] talks to one such
//! address: it checks what the name resolves to, follows no redirect to another host, uses no
//! proxy, and bounds each call in time and size.

mod client;
mod guard;

pub use client::{Client, Error, Reply, Request, Transports};
pub use guard::{Address, Guard, HostPattern, Refusal};

/// Makes ring the process's TLS provider, unless it already has one.
#[expect(deprecated, reason = "the alternative adds 40 ms to the start of every process")]
pub fn install_tls_provider() {
    _ = rustls::crypto::ring::default_provider().install_default();
}
