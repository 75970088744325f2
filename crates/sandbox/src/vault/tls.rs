//! Vault's second listener, which speaks TLS and serves only clients that show a certificate.

use std::fmt;

use anyhow::Result;
use serde_json::{Value, json};

use crate::pki::Authority;
use crate::{Folder, Port};

/// A listener, and the authority behind its certificate and its clients'.
pub struct TlsListener {
    authority: Authority,
    port: Port,
}

impl TlsListener {
    /// Reserves a port, and puts the listener's files in Vault's `folder`.
    pub(super) fn prepare(folder: &Folder) -> Result<Self> {
        let authority = Authority::new()?;
        let server = authority.server()?;
        folder.write("ca.crt", authority.pem())?;
        folder.write("server.crt", server.certificate)?;
        folder.write("server.key", server.key)?;
        Ok(Self { authority, port: Port::reserve()? })
    }

    pub(super) fn config(&self) -> Value {
        json!({"tcp": {
            "address": self.port.address(),
            "tls_cert_file": "server.crt",
            "tls_key_file": "server.key",
            "tls_client_ca_file": "ca.crt",
            "tls_require_and_verify_client_cert": true,
        }})
    }

    /// Its URL.
    pub fn address(&self) -> String {
        format!("https://{}", self.port.address())
    }

    /// The authority's certificate.
    pub fn ca_pem(&self) -> &str {
        self.authority.pem()
    }

    /// A new client certificate for `common_name`, and its key, both in PEM.
    pub fn client(&self, common_name: &str) -> Result<(String, String)> {
        let identity = self.authority.client(common_name, &[])?;
        Ok((identity.certificate, identity.key))
    }
}

impl fmt::Debug for TlsListener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.address())
    }
}
