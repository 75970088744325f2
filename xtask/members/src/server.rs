//! A port and a certificate for each cluster, all served by one thread.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;
use std::{future, thread};

use anyhow::{Context, Result};
use http::Request;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use lanyard_members::{Identity, STREAMS, Setup};
use parking_lot::Mutex;
use rustls::ServerConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime;
use tokio::time::sleep;
use tokio_rustls::TlsAcceptor;

use crate::api;
use crate::member::Member;
use crate::store::{Kind, Store};

/// As on a real API server. A client takes a longer silence for a dead watch.
const BOOKMARK_INTERVAL: Duration = Duration::from_mins(1);

/// Starts the clusters, which run until the process ends.
pub fn start(Setup { identities, binding }: Setup) -> Result<Vec<Arc<Member>>> {
    let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
    let (binding, mut members) = (Arc::new(binding), Vec::new());
    for identity in identities {
        let listener = runtime.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)));
        let listener = listener.context("cannot listen; raise the limit on open files")?;
        let tls = acceptor(&identity)?;
        let member = Arc::new(Member {
            address: listener.local_addr()?,
            identity,
            binding: binding.clone(),
            secrets: Mutex::new(Store::of(Kind::Secret)),
            namespaces: Mutex::new(Store::of(Kind::Namespace)),
            traffic: Default::default(),
        });
        runtime.spawn(accept(member.clone(), listener, tls));
        runtime.spawn(send_bookmarks(member.clone()));
        members.push(member);
    }
    thread::spawn(move || runtime.block_on(future::pending::<()>()));
    Ok(members)
}

fn acceptor(identity: &Identity) -> Result<TlsAcceptor> {
    let chain = vec![CertificateDer::from_pem_slice(identity.certificate.as_bytes())?];
    let key = PrivateKeyDer::from_pem_slice(identity.key.as_bytes())?;
    let provider = CryptoProvider::get_default().context("there is no TLS provider")?;
    let mut config = ServerConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)?;
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(Arc::new(config).into())
}

async fn accept(member: Arc<Member>, listener: TcpListener, tls: TlsAcceptor) {
    let error = loop {
        match listener.accept().await {
            Ok((stream, _)) => drop(tokio::spawn(serve(member.clone(), stream, tls.clone()))),
            Err(error) => break error,
        }
    };
    member.traffic.lock().unsupported = Some(format!("one more connection ({error})"));
}

async fn send_bookmarks(member: Arc<Member>) {
    loop {
        sleep(BOOKMARK_INTERVAL).await;
        member.secrets.lock().send_bookmarks();
        member.namespaces.lock().send_bookmarks();
    }
}

/// Serves one connection. Its errors are the client's to notice.
async fn serve(member: Arc<Member>, stream: TcpStream, tls: TlsAcceptor) {
    _ = stream.set_nodelay(true);
    let Ok(stream) = tls.accept(stream).await else { return };
    let is_http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
    let service = service_fn(|request: Request<Incoming>| {
        let member = member.clone();
        async move {
            let (head, body) = request.into_parts();
            let body = body.collect().await?.to_bytes();
            hyper::Result::Ok(api::answer(&member, &head, &body))
        }
    });
    member.traffic.lock().handshakes += 1;
    member.traffic.lock().connections += 1;
    let stream = TokioIo::new(stream);
    _ = if is_http2 {
        let mut builder = http2::Builder::new(TokioExecutor::new());
        builder.max_concurrent_streams(STREAMS).serve_connection(stream, service).await
    } else {
        http1::Builder::new().serve_connection(stream, service).await
    };
    member.traffic.lock().connections -= 1;
}
