//! From a host and its route to a stream of bytes.

use std::convert::Infallible;
use std::net::{IpAddr, SocketAddr};
use std::path::Path;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use http::header::{HOST, PROXY_AUTHORIZATION};
use http::{HeaderValue, StatusCode, Uri};
use http_body_util::Empty;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::dns::Name;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tower::{ServiceExt, service_fn};
use url::Host;
use zeroize::Zeroizing;

use crate::error::{Error, ProxyFault, SILENCE_LIMIT, root_cause};
use crate::guard::{Loopback, Route, admit_ip};
use crate::proxy::Proxy;

/// Keeps an idle connection known to NAT gateways, and ends one that they have forgotten.
const PROBE_INTERVAL: Duration = Duration::from_secs(15);
const PROBES: u32 = 2;

/// Shorter than the limit on a whole connection, so that the proxy is blamed and not the server.
const PROXY_LIMIT: Duration = Duration::from_secs(8);

/// A connection, whatever carries it.
pub(crate) trait Io: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Io for T {}

/// Connects to `host`. Only addresses that were checked are used, so a name cannot change its answer
/// in between.
pub(crate) async fn dial(host: &Host, port: u16, route: &Route) -> Result<Box<dyn Io>, Error> {
    let ips = match route {
        Route::Direct(loopback) => resolve(host, *loopback).await?,
        Route::ProxyByName(proxy) => return Ok(tunnel(proxy, format!("{host}:{port}")).await?),
        Route::ProxyByAddress(proxy, loopback) => {
            let ips = resolve(host, *loopback).await.map_err(|error| match error {
                Error::Unreachable(_) => ProxyFault::UnknownName.into(),
                refusal => refusal,
            })?;
            match proxy_target(&ips) {
                Some(ip) => return Ok(tunnel(proxy, SocketAddr::new(ip, port).to_string()).await?),
                None => ips,
            }
        }
    };
    Ok(Box::new(tcp(ips, port).await.map_err(Error::Unreachable)?))
}

/// What `host` resolves to, if all of that may be called.
pub(crate) async fn resolve(host: &Host, loopback: Loopback) -> Result<Vec<IpAddr>, Error> {
    let found = look_up(host).await.map_err(Error::Unreachable)?;
    found.iter().try_for_each(|&ip| admit_ip(ip, loopback))?;
    Ok(found)
}

async fn look_up(host: &Host) -> Result<Vec<IpAddr>, String> {
    match host {
        Host::Ipv4(ip) => Ok(vec![(*ip).into()]),
        Host::Ipv6(ip) => Ok(vec![(*ip).into()]),
        Host::Domain(name) => match tokio::net::lookup_host((name.as_str(), 0)).await {
            Ok(found) => Ok(found.map(|socket| socket.ip()).collect()),
            Err(_) => Err(format!("the name {name} does not resolve")),
        },
    }
}

/// The address to ask a proxy for. Loopback would be the proxy's own, and not every proxy has IPv6.
fn proxy_target(ips: &[IpAddr]) -> Option<IpAddr> {
    let remote = ips.iter().filter(|&&ip| admit_ip(ip, Loopback::IfListed).is_ok());
    remote.copied().min_by_key(IpAddr::is_ipv6)
}

/// Connects to the first of `ips` that answers, trying both families at once.
async fn tcp(ips: Vec<IpAddr>, port: u16) -> Result<TcpStream, String> {
    let sockets: Vec<_> = ips.into_iter().map(|ip| SocketAddr::new(ip, port)).collect();
    let resolved =
        move |_: Name| std::future::ready(Ok::<_, Infallible>(sockets.clone().into_iter()));
    let mut connector = HttpConnector::new_with_resolver(service_fn(resolved));
    connector.set_nodelay(true);
    // This is divided among the addresses, so that a dead one leaves time for the next. It is a
    // little too long, so that silence is always reported in the same words.
    connector.set_connect_timeout(Some(SILENCE_LIMIT + Duration::from_secs(1)));
    connector.set_keepalive(Some(PROBE_INTERVAL));
    connector.set_keepalive_interval(Some(PROBE_INTERVAL));
    connector.set_keepalive_retries(Some(PROBES));
    // The resolver above ignores the name, and its ports count where the URI has none.
    let connected = connector.oneshot(Uri::from_static("http://resolved")).await;
    connected.map(TokioIo::into_inner).map_err(|error| root_cause(&error))
}

/// Has `proxy` connect to `target`, a host and port.
async fn tunnel(proxy: &Proxy, target: String) -> Result<Box<dyn Io>, ProxyFault> {
    fn broken(error: impl std::error::Error + 'static) -> ProxyFault {
        ProxyFault::Unreachable(root_cause(&error))
    }
    let mut request = http::Request::connect(&target).header(HOST, &target);
    if let Some(file) = &proxy.credentials_file {
        request = request.header(PROXY_AUTHORIZATION, authorization(file).await?);
    }
    let request = request.body(Empty::<Bytes>::new()).map_err(broken)?;

    let connect = async { tcp(look_up(&proxy.host).await?, proxy.port).await };
    let stream = tokio::time::timeout(PROXY_LIMIT, connect).await;
    let stream = stream.unwrap_or_else(|_| Err("it does not answer".into()));
    let stream = TokioIo::new(stream.map_err(ProxyFault::Unreachable)?);
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(stream).await.map_err(broken)?;
    // It ends with the upgrade, or when the request is dropped.
    tokio::spawn(connection.with_upgrades());
    let response = sender.send_request(request).await.map_err(broken)?;
    match response.status() {
        status if status.is_success() => {
            Ok(Box::new(TokioIo::new(hyper::upgrade::on(response).await.map_err(broken)?)))
        }
        StatusCode::PROXY_AUTHENTICATION_REQUIRED => Err(ProxyFault::LoginRefused),
        status => Err(ProxyFault::TunnelRefused(status.as_u16())),
    }
}

async fn authorization(file: &Path) -> Result<HeaderValue, ProxyFault> {
    let bytes = tokio::fs::read(file).await.ok().map(Zeroizing::new);
    let bytes =
        bytes.filter(|bytes| bytes.contains(&b':')).ok_or(ProxyFault::BadCredentialsFile)?;
    let mut text = Zeroizing::new("Basic ".to_owned());
    BASE64_STANDARD.encode_string(bytes.trim_ascii(), &mut text);
    let mut value = HeaderValue::from_str(&text).map_err(|_| ProxyFault::BadCredentialsFile)?;
    value.set_sensitive(true);
    Ok(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_proxy_is_never_asked_for_its_own_loopback() {
        let target = |ips: &[&str]| {
            let ips = Vec::from_iter(ips.iter().map(|ip| ip.parse().unwrap()));
            proxy_target(&ips).map(|ip| ip.to_string())
        };
        assert_eq!(target(&["127.0.0.1", "::", "::ffff:127.0.0.1"]), None);
        assert_eq!(target(&["::1", "2001:db8::1"]).unwrap(), "2001:db8::1");
        assert_eq!(target(&["2001:db8::1", "127.0.0.1", "192.0.2.1"]).unwrap(), "192.0.2.1");
    }
}
