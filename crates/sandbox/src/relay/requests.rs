//! Faults in HTTP: a server that refuses, stalls or gives an old answer.

use std::fmt;
use std::future::pending;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use http::header::{CONNECTION, CONTENT_TYPE, HOST, RETRY_AFTER, TRANSFER_ENCODING};
use http::{Method, Response, StatusCode};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use parking_lot::Mutex;
use reqwest::redirect::Policy;
use reqwest::{Body, Certificate, Client};
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;

use crate::http::install_tls_provider;
use crate::listener::Listener;
use crate::pki::Authority;

const HTTP2: &[u8] = b"h2";

/// Passes requests on to a server until it is dropped, unless a rule says otherwise.
///
/// It passes bearer tokens on, and cannot do so for client certificates. If the server is away, it
/// breaks the request off.
pub struct Relay {
    url: String,
    shared: Arc<Shared>,
    _listener: Listener,
}

/// A request that has reached a relay.
#[derive(Clone, Debug)]
pub struct Request {
    /// Its method.
    pub method: Method,
    /// Its path, without the query.
    pub path: String,
    /// Its query, which may be empty.
    pub query: String,
    /// When it arrived.
    pub at: Instant,
}

/// What a relay does with a request.
#[derive(Clone, Debug)]
pub enum Verdict {
    /// Passes it on.
    Pass,
    /// Passes it on after a while.
    Delay(Duration),
    /// Never answers.
    Hold,
    /// Answers with this status and this JSON, which may be empty.
    Reply(StatusCode, String),
    /// Answers 429, with a `Retry-After` of so many seconds.
    RetryAfter(u32),
}

type Rule = Box<dyn FnMut(&Request) -> Verdict + Send>;

struct Shared {
    server: String,
    client: Client,
    tls: Option<TlsAcceptor>,
    rule: Mutex<Rule>,
    requests: Mutex<Vec<Request>>,
    cut: watch::Sender<()>,
}

impl Relay {
    /// A relay to a server that speaks plain HTTP. For an API server see [`crate::Cluster::relay`].
    pub fn to(url: &str) -> Result<Self> {
        Self::start(url, None)
    }

    /// With an `authority`, both sides use TLS under it, and the relay offers HTTP/2.
    pub(crate) fn start(server: &str, authority: Option<&Authority>) -> Result<Self> {
        install_tls_provider();
        let trusted = authority.map(|authority| Certificate::from_pem(authority.pem().as_bytes()));
        let client = Client::builder().no_proxy().http1_only().redirect(Policy::none());
        let shared = Arc::new(Shared {
            server: server.to_owned(),
            client: client.tls_certs_only(trusted.transpose()?).build()?,
            tls: authority.map(|signer| signer.acceptor(&[HTTP2, b"http/1.1"])).transpose()?,
            rule: Mutex::new(Box::new(|_| Verdict::Pass)),
            requests: Mutex::default(),
            cut: watch::Sender::default(),
        });
        let serving = shared.clone();
        let address = (Ipv4Addr::LOCALHOST, 0).into();
        let listener = Listener::start("relay", address, move |stream| {
            let (serving, mut cut) = (serving.clone(), serving.cut.subscribe());
            async move {
                tokio::select! {
                    _ = serving.serve(stream) => {}
                    _ = cut.changed() => {}
                }
            }
        })?;
        let scheme = if authority.is_some() { "https" } else { "http" };
        Ok(Self { url: format!("{scheme}://{}", listener.address()), shared, _listener: listener })
    }

    /// The server's URL through this relay.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Has `rule` decide on each request from now on, in place of any earlier rule.
    pub fn decide(&self, rule: impl FnMut(&Request) -> Verdict + Send + 'static) {
        *self.shared.rule.lock() = Box::new(rule);
    }

    /// Passes every request on again.
    pub fn pass_all(&self) {
        self.decide(|_| Verdict::Pass);
    }

    /// Closes the open connections, which ends every watch.
    pub fn cut(&self) {
        self.shared.cut.send_replace(());
    }

    /// The requests so far, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.requests.lock().clone()
    }
}

impl fmt::Debug for Relay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Relay").field("url", &self.url).finish_non_exhaustive()
    }
}

impl Shared {
    async fn serve(self: Arc<Self>, stream: TcpStream) -> Result<()> {
        let service = service_fn(|request| self.clone().answer(request));
        let Some(tls) = &self.tls else {
            return Ok(http1::Builder::new()
                .serve_connection(TokioIo::new(stream), service)
                .await?);
        };
        let stream = TokioIo::new(tls.accept(stream).await?);
        if stream.inner().get_ref().1.alpn_protocol() == Some(HTTP2) {
            Ok(http2::Builder::new(TokioExecutor::new()).serve_connection(stream, service).await?)
        } else {
            Ok(http1::Builder::new().serve_connection(stream, service).await?)
        }
    }

    async fn answer(self: Arc<Self>, request: http::Request<Incoming>) -> Result<Response<Body>> {
        let (mut head, body) = request.into_parts();
        let body = body.collect().await?.to_bytes();
        let seen = Request {
            method: head.method.clone(),
            path: head.uri.path().to_owned(),
            query: head.uri.query().unwrap_or_default().to_owned(),
            at: Instant::now(),
        };
        let verdict = (self.rule.lock())(&seen);
        self.requests.lock().push(seen);
        let reply = |status| Response::builder().status(status);
        match verdict {
            Verdict::Pass => {}
            Verdict::Delay(delay) => tokio::time::sleep(delay).await,
            Verdict::Hold => pending().await,
            Verdict::Reply(status, json) => {
                return Ok(reply(status)
                    .header(CONTENT_TYPE, "application/json")
                    .body(json.into())?);
            }
            Verdict::RetryAfter(seconds) => {
                let refusal = reply(StatusCode::TOO_MANY_REQUESTS).header(RETRY_AFTER, seconds);
                return Ok(refusal.body(Body::default())?);
            }
        }
        head.headers.remove(HOST);
        let target = head.uri.path_and_query().map_or("/", |target| target.as_str());
        let request = self.client.request(head.method, format!("{}{target}", self.server));
        let mut response = Response::from(request.headers(head.headers).body(body).send().await?);
        for header in [CONNECTION, TRANSFER_ENCODING] {
            response.headers_mut().remove(header);
        }
        Ok(response)
    }
}
