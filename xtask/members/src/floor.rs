//! The floor's client: one thread, one HTTP/2 connection for each cluster, prepared bodies, and
//! replies that are read but not parsed.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use futures::future::try_join_all;
use futures::stream::{self, StreamExt, TryStreamExt};
use http::header::AUTHORIZATION;
use http::{Method, Request};
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http2::{self, SendRequest};
use hyper_util::rt::{TokioExecutor, TokioIo};
use lanyard_members::{Binding, Copies, Work};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio::runtime;
use tokio_rustls::TlsConnector;

use crate::member::Member;

/// The name of each twin.
const TWIN: &str = "floor";

/// How many requests are in flight on each connection.
const WIDTH: usize = 8;

/// Requests that are sent one after another: a method, a path and a body.
type Job = Vec<(Method, String, Bytes)>;

#[derive(Clone)]
struct Connection {
    member: Arc<Member>,
    requests: SendRequest<Full<Bytes>>,
}

/// Does `work` on every cluster at once, and leaves them as they were.
pub fn time(members: &[Arc<Member>], work: Work, copies: &Copies) -> Result<Duration> {
    let first = members.first().context("there is no cluster")?;
    let twins = copies.data.keys().map(|namespace| twin(first, namespace, &copies.name));
    let twins = twins.collect::<Result<Vec<_>>>()?;
    let mut jobs = Vec::from_iter(twins.iter().map(|(namespace, twin)| job(work, namespace, twin)));
    if work == Work::List && matches!(*first.binding, Binding::ClusterWide) {
        let list = |plural: &str| vec![(Method::GET, format!("/api/v1/{plural}"), Bytes::new())];
        jobs = vec![list("secrets")];
        if !first.namespaces.lock().objects.is_empty() {
            jobs.push(list("namespaces"));
        }
    }
    if matches!(work, Work::Replace | Work::ReadAndReplace) {
        for member in members {
            for (namespace, twin) in &twins {
                let key = (namespace.clone(), TWIN.to_owned());
                let created = member.secrets.lock().create(key, twin.clone());
                created.map_err(|refusal| anyhow!("cannot create a twin: {refusal:?}"))?;
            }
        }
    }
    // The connections close with this runtime.
    let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
    let time = runtime.block_on(run(members, work, &jobs));
    for member in members {
        member.secrets.lock().objects.retain(|(_, name), _| name != TWIN);
    }
    time
}

/// A namespace, and a Secret like the copy there. It has no labels, so the operator sees no event.
fn twin(member: &Member, namespace: &str, name: &str) -> Result<(String, Value)> {
    let copy = member.secrets.lock().get(&(namespace.to_owned(), name.to_owned()));
    let copy = copy.and_then(|copy| copy.parsed());
    let mut twin = copy.map_err(|refusal| anyhow!("cannot read a copy: {refusal:?}"))?;
    let annotations = twin["metadata"]["annotations"].take();
    twin["metadata"] = json!({"name": TWIN, "namespace": namespace, "annotations": annotations});
    Ok((namespace.to_owned(), twin))
}

fn job(work: Work, namespace: &str, twin: &Value) -> Job {
    let all = format!("/api/v1/namespaces/{namespace}/secrets");
    let (one, body) = (format!("{all}/{TWIN}"), Bytes::from(twin.to_string()));
    match work {
        Work::List => vec![(Method::GET, all, Bytes::new())],
        Work::Create => vec![(Method::POST, all, body)],
        Work::Replace => vec![(Method::PUT, one, body)],
        Work::ReadAndReplace => {
            vec![(Method::GET, one.clone(), Bytes::new()), (Method::PUT, one, body)]
        }
    }
}

async fn run(members: &[Arc<Member>], work: Work, jobs: &[Job]) -> Result<Duration> {
    let mut started = Instant::now();
    let connections = try_join_all(members.iter().cloned().map(Connection::open)).await?;
    if work != Work::List {
        started = Instant::now();
    }
    let each = connections.iter().map(|connection| {
        stream::iter(jobs)
            .map(Ok)
            .try_for_each_concurrent(WIDTH, |job| connection.clone().send(job))
    });
    try_join_all(each).await?;
    Ok(started.elapsed())
}

impl Connection {
    async fn open(member: Arc<Member>) -> Result<Self> {
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(member.identity.certificate.as_bytes())?)?;
        let provider = CryptoProvider::get_default().context("there is no TLS provider")?;
        let mut config = ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        config.alpn_protocols = vec![b"h2".to_vec()];

        let socket = TcpStream::connect(member.address).await?;
        socket.set_nodelay(true)?;
        let tls = TlsConnector::from(Arc::new(config));
        let stream = tls.connect(member.address.ip().into(), socket).await?;
        let (requests, connection) =
            http2::handshake(TokioExecutor::new(), TokioIo::new(stream)).await?;
        tokio::spawn(connection);
        let connection = Self { member, requests };
        // Once this is answered, the server has done its part of the handshake too.
        connection.clone().send(&vec![(Method::GET, "/readyz".to_owned(), Bytes::new())]).await?;
        Ok(connection)
    }

    async fn send(mut self, job: &Job) -> Result<()> {
        for (method, path, body) in job {
            let request = Request::builder()
                .method(method)
                .uri(format!("https://{}{path}", self.member.address))
                .header(AUTHORIZATION, format!("Bearer {}", self.member.identity.token))
                .body(Full::new(body.clone()))?;
            self.requests.ready().await?;
            let reply = self.requests.send_request(request).await?;
            ensure!(reply.status().is_success(), "{method} {path} got {}", reply.status());
            reply.into_body().collect().await?;
        }
        Ok(())
    }
}
