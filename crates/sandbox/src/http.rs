//! What the sandbox's HTTP clients have in common.

use std::time::Duration;

use anyhow::{Context, Result};
use reqwest::Client;

const TIMEOUT: Duration = Duration::from_secs(60);

/// Makes ring the process's TLS provider, unless it already has one.
#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, which the sandbox can do without"
)]
pub(crate) fn install_tls_provider() {
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// A client for plain HTTP on loopback that works from any runtime.
pub(crate) fn client() -> Result<Client> {
    install_tls_provider();
    Client::builder()
        .no_proxy()
        .tls_certs_only([])
        // A pooled connection would die with the runtime that opened it.
        .pool_max_idle_per_host(0)
        .timeout(TIMEOUT)
        .build()
        .context("cannot build an HTTP client")
}
