//! The client's side of a TLS connection.

use std::io;
use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};

use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use rustls::sign::SingleCertAndKey;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use super::fault::{Shown, TlsFault};
use super::identity::Identity;
use super::provider::provider;
use super::trust::{Trust, TrustError};

const HTTP_2: &[u8] = b"h2";

/// Where a connection leaves the fault that ended it. In TLS 1.3 a client certificate is refused
/// after the handshake, and by then HTTP would report no more than a closed connection.
pub(crate) type FaultSlot = Arc<OnceLock<TlsFault>>;

/// Starts TLS with one trust and one identity. Sessions are resumed only within it.
pub(crate) struct Tls {
    connector: TlsConnector,
    shown: Shown,
}

/// A TLS stream that fills its [`FaultSlot`].
pub(crate) struct Stream<T> {
    inner: TlsStream<T>,
    shown: Shown,
    fault: FaultSlot,
}

impl Tls {
    pub(crate) fn new(trust: &Trust, identity: Option<&Identity>) -> Result<Self, TrustError> {
        #[expect(clippy::expect_used, reason = "ring has ciphers for the default versions")]
        let builder = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .expect("the provider and the versions are constants");
        let builder = builder.dangerous().with_custom_certificate_verifier(trust.verifier()?);
        let (mut config, shown) = match identity {
            Some(Identity(pair)) => {
                let only = Arc::new(SingleCertAndKey::from(pair.clone()));
                (builder.with_client_cert_resolver(only), Shown::Certificate)
            }
            None => (builder.with_no_client_auth(), Shown::Nothing),
        };
        config.alpn_protocols = vec![HTTP_2.to_vec(), b"http/1.1".to_vec()];
        Ok(Self { connector: Arc::new(config).into(), shown })
    }

    /// Shakes hands over `io`. If TLS is why that fails, or a later read, `fault` says more.
    pub(crate) async fn start<T: AsyncRead + AsyncWrite + Unpin>(
        &self,
        name: ServerName<'static>,
        io: T,
        fault: FaultSlot,
    ) -> io::Result<Stream<T>> {
        let started = self.connector.connect(name, io).await;
        let inner = started.inspect_err(|error| record(&fault, error, self.shown))?;
        Ok(Stream { inner, shown: self.shown, fault })
    }
}

fn record(slot: &FaultSlot, error: &io::Error, shown: Shown) {
    if let Some(fault) = TlsFault::behind(error, shown) {
        _ = slot.set(fault);
    }
}

impl<T: AsyncRead + AsyncWrite + Unpin> Stream<T> {
    pub(crate) fn speaks_http_2(&self) -> bool {
        self.inner.get_ref().1.alpn_protocol() == Some(HTTP_2)
    }

    /// A server that has closed the connection may have said why first.
    fn after_write<R>(
        &mut self,
        cx: &mut Context<'_>,
        written: Poll<io::Result<R>>,
    ) -> Poll<io::Result<R>> {
        if let Poll::Ready(Err(_)) = written {
            _ = Pin::new(self).poll_read(cx, &mut ReadBuf::new(&mut [0; 1024]));
        }
        written
    }
}

impl<T: AsyncRead + AsyncWrite + Unpin> AsyncRead for Stream<T> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let read = Pin::new(&mut self.inner).poll_read(cx, buffer);
        if let Poll::Ready(Err(error)) = &read {
            record(&self.fault, error, self.shown);
        }
        read
    }
}

impl<T: AsyncRead + AsyncWrite + Unpin> AsyncWrite for Stream<T> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.inner).poll_write(cx, bytes);
        self.after_write(cx, written)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let flushed = Pin::new(&mut self.inner).poll_flush(cx);
        self.after_write(cx, flushed)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_shutdown(cx)
    }
}
