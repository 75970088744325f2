//! API servers as they were before 1.34, when none said which file it had loaded.
//!
//! `--disabled-metrics` has no effect on that metric, so a relay leaves it out.

use std::fs;
use std::sync::Arc;

use anyhow::Result;
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::header::{ACCEPT_ENCODING, CONTENT_LENGTH, HOST, TRANSFER_ENCODING};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use k8s_openapi::ByteString;
use kube::Client;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::CryptoProvider;
use tokio_rustls::rustls::pki_types::PrivateKeyDer;

use super::rig::Rig;

const METRIC: &str = "apiserver_encryption_config_controller_last_config_info";

/// Puts a relay between the command and each server, for as long as the test's runtime lasts.
pub async fn hide_hashes(rig: &mut Rig) -> Result<()> {
    let own = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
    let key = PrivateKeyDer::Pkcs8(own.signing_key.serialize_der().into());
    lanyard_net::install_tls_provider();
    let provider = CryptoProvider::get_default().unwrap().clone();
    let tls = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![own.cert.der().clone()], key)?;
    let tls = TlsAcceptor::from(Arc::new(tls));

    let mut hosts = rig.plane.hosts(None);
    for (index, server) in rig.plane.servers().iter().enumerate() {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        hosts["hosts"][index]["apiServer"] = json!(format!("https://{}", listener.local_addr()?));
        tokio::spawn(serve(listener, tls.clone(), server.client()?));
    }
    rig.hosts = rig.plane.write_hosts(&hosts)?;

    let mut kubeconfig: Value = serde_json::from_slice(&fs::read(rig.plane.kubeconfig())?)?;
    kubeconfig["clusters"][0]["cluster"]["certificate-authority-data"] =
        json!(ByteString(own.cert.pem().into()));
    Ok(fs::write(rig.plane.kubeconfig(), kubeconfig.to_string())?)
}

async fn serve(listener: TcpListener, tls: TlsAcceptor, server: Client) {
    while let Ok((stream, _)) = listener.accept().await {
        let (accepting, server) = (tls.accept(stream), server.clone());
        tokio::spawn(async move {
            let service = service_fn(|request| relay(server.clone(), request));
            let stream = TokioIo::new(accepting.await?);
            anyhow::Ok(http1::Builder::new().serve_connection(stream, service).await?)
        });
    }
}

/// An error cuts the connection, as a server that is down would.
async fn relay(server: Client, request: Request<Incoming>) -> Result<Response<Full<Bytes>>> {
    let (mut head, body) = request.into_parts();
    let is_scrape = head.uri.path() == "/metrics";
    head.headers.remove(HOST);
    head.headers.remove(ACCEPT_ENCODING);
    let request = Request::from_parts(head, body.collect().await?.to_bytes().into());
    let (mut head, body) = server.send(request).await?.into_parts();
    head.headers.remove(CONTENT_LENGTH);
    head.headers.remove(TRANSFER_ENCODING);
    let mut body = body.collect().await?.to_bytes();
    if is_scrape {
        let lines = str::from_utf8(&body)?.split_inclusive('\n');
        body = lines.filter(|line| !line.starts_with(METRIC)).collect::<String>().into();
    }
    Ok(Response::from_parts(head, Full::new(body)))
}
