//! A server and a proxy on loopback, for the tests of a client.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use parking_lot::Mutex;
use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;

use crate::dial::Io;
use crate::tls::provider;

/// The most calls that a [`Server`] takes on one HTTP/2 connection.
pub const STREAMS: u32 = 100;

/// A self-signed certificate with its key.
pub struct Pair {
    pub certificate: rcgen::Certificate,
    pub key: KeyPair,
}

impl Pair {
    /// One for loopback and `vault.test`, marked as a CA as `openssl req -x509` does, after `change`.
    pub fn new(change: impl FnOnce(&mut CertificateParams)) -> Self {
        let names = ["127.0.0.1", "::1", "vault.test"].map(String::from);
        let mut params = CertificateParams::new(names).unwrap();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        change(&mut params);
        let key = KeyPair::generate().unwrap();
        Self { certificate: params.self_signed(&key).unwrap(), key }
    }

    pub fn pem(&self) -> String {
        self.certificate.pem()
    }

    /// TLS that offers `protocol`, and demands the certificate `client` if there is one.
    pub fn tls(&self, protocol: &str, client: Option<&CertificateDer<'static>>) -> TlsAcceptor {
        let builder = ServerConfig::builder_with_provider(provider());
        let clients = client.map_or(WebPkiClientVerifier::no_client_auth(), |client| {
            let mut roots = RootCertStore::empty();
            roots.add(client.clone()).unwrap();
            WebPkiClientVerifier::builder_with_provider(roots.into(), provider()).build().unwrap()
        });
        let key = PrivatePkcs8KeyDer::from(self.key.serialize_der());
        let builder = builder.with_safe_default_protocol_versions().unwrap();
        let mut config = builder
            .with_client_cert_verifier(clients)
            .with_single_cert(vec![self.certificate.der().clone()], key.into())
            .unwrap();
        config.alpn_protocols = vec![protocol.into()];
        Arc::new(config).into()
    }
}

/// Never answers `/hang`, redirects a request with the query `to=URL` by 307, and otherwise answers
/// with the request's method, `token` header and body.
pub struct Server {
    pub address: SocketAddr,
    pub url: String,
    pub counts: Arc<Counts>,
    silence: watch::Sender<()>,
}

#[derive(Default)]
pub struct Counts {
    opened: AtomicUsize,
    closed: AtomicUsize,
    requests: AtomicUsize,
}

impl Counts {
    pub fn opened(&self) -> usize {
        self.opened.load(Ordering::Relaxed)
    }

    pub fn open(&self) -> usize {
        self.opened() - self.closed.load(Ordering::Relaxed)
    }

    pub fn requests(&self) -> usize {
        self.requests.load(Ordering::Relaxed)
    }
}

impl Server {
    pub async fn start(tls: Option<TlsAcceptor>) -> Self {
        Self::on(TcpListener::bind("127.0.0.1:0").await.unwrap(), tls)
    }

    pub fn on(listener: TcpListener, tls: Option<TlsAcceptor>) -> Self {
        let address = listener.local_addr().unwrap();
        let url = format!("{}://{address}", if tls.is_some() { "https" } else { "http" });
        let server = Self { address, url, counts: Arc::default(), silence: watch::Sender::new(()) };
        let (counts, silence) = (server.counts.clone(), server.silence.clone());
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                counts.opened.fetch_add(1, Ordering::Relaxed);
                let (tls, counts, mut silence) = (tls.clone(), counts.clone(), silence.subscribe());
                tokio::spawn(async move {
                    let mut serving = Box::pin(serve(stream, tls, counts.clone()));
                    tokio::select! {
                        biased;
                        _ = silence.changed() => std::future::pending().await,
                        () = &mut serving => { counts.closed.fetch_add(1, Ordering::Relaxed); }
                    }
                });
            }
        });
        server
    }

    /// Has the open connections carry nothing more, and not close either.
    pub fn silence(&self) {
        self.silence.send_replace(());
    }
}

async fn serve(stream: TcpStream, tls: Option<TlsAcceptor>, counts: Arc<Counts>) {
    stream.set_nodelay(true).unwrap();
    let service = service_fn(move |request| {
        counts.requests.fetch_add(1, Ordering::Relaxed);
        answer(request)
    });
    let io: Box<dyn Io> = match tls {
        None => Box::new(stream),
        Some(tls) => {
            let Ok(stream) = tls.accept(stream).await else { return };
            if stream.get_ref().1.alpn_protocol() == Some(b"h2") {
                let mut builder = http2::Builder::new(TokioExecutor::new());
                builder.max_concurrent_streams(STREAMS);
                _ = builder.serve_connection(TokioIo::new(stream), service).await;
                return;
            }
            Box::new(stream)
        }
    };
    _ = http1::Builder::new().serve_connection(TokioIo::new(io), service).await;
}

async fn answer(request: Request<Incoming>) -> Result<Response<Full<Bytes>>, Infallible> {
    let (head, body) = request.into_parts();
    let body = body.collect().await.unwrap().to_bytes();
    if head.uri.path() == "/hang" {
        std::future::pending::<()>().await;
    }
    let mut query = url::form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
    let response = match query.next() {
        Some((_, to)) => Response::builder().status(307).header("location", &*to),
        None => Response::builder(),
    };
    let token = head.headers.get("token").map_or("-", |token| token.to_str().unwrap());
    let text = format!("{} {token} {}", head.method, String::from_utf8_lossy(&body));
    Ok(response.body(text.into()).unwrap())
}

/// A proxy that tunnels to one server, whatever it is asked for, if it is given `me:pw`. It lists
/// the first line of each request.
pub async fn proxy_to(server: SocketAddr) -> (String, Arc<Mutex<Vec<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let asked = Arc::new(Mutex::new(Vec::new()));
    let log = asked.clone();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let (mut client, mut head) = (BufReader::new(stream), String::new());
            while !head.ends_with("\r\n\r\n") {
                assert_ne!(client.read_line(&mut head).await.unwrap(), 0);
            }
            log.lock().extend(head.lines().next().map(str::to_owned));
            if !head.contains("proxy-authorization: Basic bWU6cHc=\r\n") {
                client.write_all(b"HTTP/1.1 407 Who\r\nContent-Length: 0\r\n\r\n").await.unwrap();
            } else if head.contains("denied") {
                client.write_all(b"HTTP/1.1 403 No\r\nContent-Length: 0\r\n\r\n").await.unwrap();
            } else {
                client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
                let mut server = TcpStream::connect(server).await.unwrap();
                tokio::spawn(async move { copy_bidirectional(&mut client, &mut server).await });
            }
        }
    });
    (url, asked)
}
