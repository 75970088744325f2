//! An HTTP/2 connection to etcd.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use http::Uri;
use hyper::client::conn::http2;
use hyper_util::rt::{TokioExecutor, TokioIo};
use lanyard_net::pem;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use zeroize::Zeroizing;

use super::error::{CallError, root_cause};

/// A page fits, so it takes one round trip however far away etcd is.
const WINDOW: u32 = 4 << 20;

pub type Connection = http2::SendRequest<tonic::body::Body>;

/// How to verify etcd, and what to show it.
pub struct Tls {
    /// The name or IP address in etcd's certificate.
    pub server_name: String,
    /// The authorities to trust, in PEM.
    pub ca: Vec<u8>,
    /// A certificate and its key (PKCS#1, PKCS#8 or SEC1), both in PEM.
    pub identity: Option<(Vec<u8>, Zeroizing<Vec<u8>>)>,
}

/// All that it takes to connect, as often as needed.
pub struct Dialer {
    address: String,
    origin: Uri,
    tls: Option<(TlsConnector, ServerName<'static>)>,
}

impl Dialer {
    pub fn new(address: &str, tls: Option<Tls>) -> Result<Self> {
        let scheme = if tls.is_some() { "https" } else { "http" };
        let origin = Uri::builder().scheme(scheme).authority(address).path_and_query("/").build();
        let origin = origin.ok().filter(|origin| origin.port().is_some());
        let origin = origin.with_context(|| format!("{address:?} is not a host:port"))?;
        Ok(Self { address: address.to_owned(), origin, tls: tls.map(connector).transpose()? })
    }

    pub fn origin(&self) -> Uri {
        self.origin.clone()
    }

    pub async fn dial(&self) -> Result<Connection, CallError> {
        let stream =
            TcpStream::connect(&self.address).await.map_err(|error| unreachable(&error))?;
        stream.set_nodelay(true).map_err(|error| unreachable(&error))?;
        let Some((connector, name)) = &self.tls else { return handshake(stream).await };
        match connector.connect(name.clone(), stream).await {
            Ok(stream) => handshake(stream).await,
            Err(error) if error.kind() == std::io::ErrorKind::InvalidData => {
                Err(CallError::Permanent(format!(
                    "TLS with etcd failed ({error}); check its CA and the client certificate"
                )))
            }
            Err(error) => Err(unreachable(&error)),
        }
    }
}

async fn handshake(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
) -> Result<Connection, CallError> {
    let mut builder = http2::Builder::new(TokioExecutor::new());
    builder.initial_stream_window_size(WINDOW).initial_connection_window_size(WINDOW);
    let (connection, driver) =
        builder.handshake(TokioIo::new(stream)).await.map_err(|error| CallError::broken(&error))?;
    // It ends with the last handle, and its failure reaches the calls in flight.
    tokio::spawn(driver);
    Ok(connection)
}

fn unreachable(error: &(dyn std::error::Error + 'static)) -> CallError {
    CallError::Transient(format!("etcd cannot be reached: {}", root_cause(error)))
}

fn connector(tls: Tls) -> Result<(TlsConnector, ServerName<'static>)> {
    let name = tls.server_name.trim_matches(['[', ']']).to_owned();
    let name = ServerName::try_from(name)
        .with_context(|| format!("{:?} is no host name or IP address", tls.server_name))?;
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates(&tls.ca));
    ensure!(!roots.is_empty(), "etcd's CA file holds no certificate in PEM");
    lanyard_net::install_tls_provider();
    let provider = CryptoProvider::get_default().context("there is no TLS provider")?;
    let builder = ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots);
    let mut config = match &tls.identity {
        None => builder.with_no_client_auth(),
        Some((certificate, key)) => {
            let chain = certificates(certificate);
            ensure!(!chain.is_empty(), "etcd's client certificate is not in PEM");
            let key = pem::private_key(key)
                .map_err(|_| anyhow!("etcd's client key is not an unencrypted key in PEM"))?;
            builder
                .with_client_auth_cert(chain, key)
                .context("etcd's client certificate and key cannot be used together")?
        }
    };
    config.alpn_protocols = vec![b"h2".to_vec()];
    Ok((Arc::new(config).into(), name))
}

/// The certificates in `text`. There are none if it is not PEM, which each caller reports.
fn certificates(text: &[u8]) -> Vec<CertificateDer<'static>> {
    pem::certificates(text).unwrap_or_default().into_iter().map(CertificateDer::from).collect()
}
