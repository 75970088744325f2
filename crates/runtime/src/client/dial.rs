//! Opening a connection: TCP, a proxy if there is one, and TLS.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures::future::{BoxFuture, FutureExt};
use http::{HeaderValue, Uri};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::rt::TokioIo;
use kube::Config;
use kube::client::ConfigExt;
use percent_encoding::percent_decode_str;
use rustls::ClientConfig;
use rustls::client::Resumption;
use rustls::pki_types::ServerName;
use tokio_rustls::TlsConnector;
use tower::{BoxError, Service, ServiceExt};

use super::wire::{DEAD_AFTER, Io, Protocol};
use crate::Fault;

const HTTP2: &[u8] = b"h2";

/// Opens one more connection to one server.
pub(super) type Dial = Arc<dyn Fn() -> BoxFuture<'static, Dialled> + Send + Sync>;
pub(super) type Dialled = Result<(Box<dyn Io>, Protocol), Fault>;

/// The way to the server of `config`. No connection is made yet.
pub(super) fn to(config: &Config) -> Result<Dial, String> {
    let Some(proxy) = &config.proxy_url else { return over(tcp(), config) };
    let user = proxy.authority().and_then(|authority| authority.as_str().rsplit_once('@'));
    let user = user.map(|(user, _)| user);
    match proxy.scheme_str() {
        Some("http") => over(tunnel(proxy, user, tcp()), config),
        Some("https") => {
            let secure = config.rustls_https_connector_with_connector(tcp());
            over(tunnel(proxy, user, secure.map_err(|error| error.to_string())?), config)
        }
        Some("socks5" | "socks5h") => {
            let socks = SocksV5::new(proxy.clone(), tcp());
            let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
            match user.and_then(|user| user.split_once(':')) {
                Some((name, password)) => {
                    over(socks.with_auth(decode(name), decode(password)), config)
                }
                None => over(socks, config),
            }
        }
        // The URL may hold a password.
        _ => Err("its proxy-url must start with http://, https:// or socks5://".to_owned()),
    }
}

fn tcp() -> HttpConnector {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    // Requests share a connection, so a small one must not wait for another's acknowledgement.
    tcp.set_nodelay(true);
    // A name's addresses share this time, so that a dead one leaves some for the next. It is longer
    // than the pool's deadline, so that silence is always reported in the same words.
    tcp.set_connect_timeout(Some(DEAD_AFTER + Duration::from_secs(2)));
    tcp
}

fn tunnel<C>(proxy: &Uri, user: Option<&str>, connector: C) -> Tunnel<C> {
    let header = user.and_then(|user| {
        let encoded = BASE64_STANDARD.encode(Vec::from_iter(percent_decode_str(user)));
        HeaderValue::try_from(format!("Basic {encoded}")).ok()
    });
    header.into_iter().fold(Tunnel::new(proxy.clone(), connector), Tunnel::with_auth)
}

fn over<C>(connector: C, config: &Config) -> Result<Dial, String>
where
    C: Service<Uri> + Clone + Send + Sync + 'static,
    C::Response: hyper::rt::Read + hyper::rt::Write + Send + Unpin + 'static,
    C::Error: Into<BoxError>,
    C::Future: Send,
{
    let server = config.cluster_url.clone();
    let tls = match server.scheme_str() {
        Some("https") => Some((TlsConnector::from(Arc::new(tls(config)?)), server_name(config)?)),
        Some("http") => None,
        _ => return Err("its server must start with https:// or http://".to_owned()),
    };
    Ok(Arc::new(move || {
        let connecting = connector.clone().oneshot(server.clone());
        let tls = tls.clone();
        async move {
            let stream = connecting.await.map_err(|error| {
                let error: BoxError = error.into();
                Fault::of_transport(&*error)
            })?;
            secure(Box::new(TokioIo::new(stream)), tls).await
        }
        .boxed()
    }))
}

async fn secure(stream: Box<dyn Io>, tls: Option<(TlsConnector, ServerName<'static>)>) -> Dialled {
    let Some((tls, name)) = tls else { return Ok((stream, Protocol::Http1)) };
    let stream = tls.connect(name, stream).await.map_err(|error| Fault::of_transport(&error))?;
    let protocol = match stream.get_ref().1.alpn_protocol() {
        Some(HTTP2) => Protocol::Http2,
        _ => Protocol::Http1,
    };
    Ok((Box::new(stream), protocol))
}

fn server_name(config: &Config) -> Result<ServerName<'static>, String> {
    let host = config.cluster_url.host().unwrap_or_default().trim_matches(['[', ']']);
    let name = config.tls_server_name.as_deref().unwrap_or(host);
    ServerName::try_from(name.to_owned())
        .map_err(|_| format!("{name:?} is not a name that a server's certificate can have"))
}

fn tls(config: &Config) -> Result<ClientConfig, String> {
    let mut rooted = config.clone();
    rooted.root_cert.get_or_insert_default();
    let mut tls = rooted.rustls_client_config().map_err(|error| error.to_string())?;
    if config.root_cert.is_none() && config.root_cert_file.is_none() && !config.accept_invalid_certs
    {
        let identity = tls.client_auth_cert_resolver;
        tls = trusting_the_system(config)?;
        tls.client_auth_cert_resolver = identity;
    }
    tls.alpn_protocols = vec![HTTP2.to_vec(), b"http/1.1".to_vec()];
    // Connections are few and last long, so a store of sessions for each cluster would not pay.
    tls.resumption = Resumption::disabled();
    Ok(tls)
}

/// The system's CAs are large and slow to read, so all clusters share one copy.
fn trusting_the_system(config: &Config) -> Result<ClientConfig, String> {
    static SHARED: OnceLock<ClientConfig> = OnceLock::new();
    if let Some(shared) = SHARED.get() {
        return Ok(shared.clone());
    }
    let anonymous = Config::new(config.cluster_url.clone());
    let read = anonymous.rustls_client_config().map_err(|error| error.to_string())?;
    Ok(SHARED.get_or_init(|| read).clone())
}

#[cfg(test)]
mod tests;
