//! The floor's client: prepared bytes over TLS, with a thread for each connection.
//!
//! This task is built without optimisation. Built so, kube's client takes a fifth of the processors
//! from the API server, which would raise the floor and flatter the operator.

use std::io::{BufRead, BufReader, Read, Write as _};
use std::net::{SocketAddr, TcpStream};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use std::{iter, thread};

use anyhow::{Context, Result, anyhow, ensure};
use kube::Config;
use kube::client::ConfigExt;
use kube::config::Kubeconfig;
use lanyard_sandbox::Cluster;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use super::bulk::{WIDTH, Write};

const TIMEOUT: Duration = Duration::from_secs(60);

/// An API server, and who calls it.
#[derive(Clone)]
pub struct Caller {
    address: SocketAddr,
    tls: Arc<ClientConfig>,
    token: Option<String>,
}

/// One connection, kept open.
pub struct Connection(BufReader<StreamOwned<ClientConnection, TcpStream>>);

/// Requests to one API server, ready to go.
pub struct Batch {
    caller: Caller,
    requests: Vec<Vec<u8>>,
    next: AtomicUsize,
}

impl Caller {
    /// The holder of `token`, calling `cluster`.
    pub fn new(cluster: &Cluster, token: &str) -> Result<Self> {
        let address = cluster.server().trim_start_matches("https://").parse()?;
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(cluster.ca_pem().as_bytes())?)?;
        let provider = CryptoProvider::get_default().context("there is no TLS provider")?;
        let tls = ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        Ok(Self { address, tls: Arc::new(tls), token: Some(token.to_owned()) })
    }

    /// The holder of the client certificate in a kubeconfig, calling its server.
    pub async fn of_kubeconfig(path: &Path) -> Result<Self> {
        let kubeconfig = Kubeconfig::read_from(path)?;
        let config = Config::from_custom_kubeconfig(kubeconfig, &Default::default()).await?;
        let address = config.cluster_url.authority().context("a kubeconfig names no server")?;
        let tls = Arc::new(config.rustls_client_config()?);
        Ok(Self { address: address.as_str().parse()?, tls, token: None })
    }

    /// Opens a connection. Its handshake comes with the first request.
    pub fn connect(&self) -> Result<Connection> {
        let socket = TcpStream::connect(self.address)?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(TIMEOUT))?;
        let session = ClientConnection::new(self.tls.clone(), self.address.ip().into())?;
        Ok(Connection(BufReader::new(StreamOwned::new(session, socket))))
    }

    /// The bytes that ask for `write`.
    pub fn encode(&self, write: &Write) -> Result<Vec<u8>> {
        let Self { address, token, .. } = self;
        let mut head =
            format!("{} {} HTTP/1.1\r\nHost: {address}\r\n", write.method(), write.uri());
        if let Some(token) = token {
            head += &format!("Authorization: Bearer {token}\r\n");
        }
        for (name, value) in write.headers() {
            head += &format!("{name}: {}\r\n", value.to_str()?);
        }
        head += &format!("Content-Length: {}\r\n\r\n", write.body().len());
        Ok([head.as_bytes(), write.body()].concat())
    }
}

impl Connection {
    /// Sends an encoded request, and blocks until it has succeeded.
    pub fn send(&mut self, request: &[u8]) -> Result<()> {
        self.0.get_mut().write_all(request)?;
        skip_reply(&mut self.0)
    }
}

impl Batch {
    /// Prepares `writes` to `cluster` by the holder of `token`.
    pub fn new(cluster: &Cluster, token: &str, writes: &[Write]) -> Result<Self> {
        Self::by(Caller::new(cluster, token)?, writes)
    }

    /// Prepares `writes` by `caller`.
    pub fn by(caller: Caller, writes: &[Write]) -> Result<Self> {
        let requests = writes.iter().map(|write| caller.encode(write)).collect::<Result<_>>()?;
        Ok(Self { caller, requests, next: AtomicUsize::new(0) })
    }

    /// Sends them in order, [`WIDTH`] at once, and blocks until all have succeeded.
    pub fn send(self) -> Result<()> {
        at_once([|| self.work(); WIDTH])
    }

    fn work(&self) -> Result<()> {
        let mut connection = self.caller.connect()?;
        let take = || self.requests.get(self.next.fetch_add(1, Ordering::Relaxed));
        iter::from_fn(take).try_for_each(|request| connection.send(request))
    }
}

/// Gives each job a thread, and blocks until all have ended.
pub fn at_once(jobs: impl IntoIterator<Item: FnOnce() -> Result<()> + Send>) -> Result<()> {
    thread::scope(|scope| {
        let workers: Vec<_> = jobs.into_iter().map(|job| scope.spawn(job)).collect();
        workers.into_iter().try_for_each(|worker| {
            worker.join().map_err(|_| anyhow!("a thread of the floor's client panicked"))?
        })
    })
}

/// Reads past a reply as Go's server writes it, and fails unless it is a success.
fn skip_reply(stream: &mut impl BufRead) -> Result<()> {
    let status = read_line(stream)?;
    ensure!(status.starts_with("HTTP/1.1 2"), "the API server answered {status:?}");
    let mut length = None;
    loop {
        let header = read_line(stream)?;
        if header.is_empty() {
            break;
        }
        if let Some(value) = header.strip_prefix("Content-Length: ") {
            length = Some(value.parse()?);
        }
    }
    if let Some(length) = length {
        return skip(stream, length);
    }
    // The body comes in chunks, each followed by a line break, and the last one is empty.
    loop {
        let length = usize::from_str_radix(&read_line(stream)?, 16)?;
        skip(stream, length + 2)?;
        if length == 0 {
            return Ok(());
        }
    }
}

fn read_line(stream: &mut impl BufRead) -> Result<String> {
    let mut line = String::new();
    stream.read_line(&mut line)?;
    ensure!(line.ends_with("\r\n"), "the API server's reply broke off");
    line.truncate(line.len() - 2);
    Ok(line)
}

fn skip(stream: &mut impl Read, length: usize) -> Result<()> {
    Ok(stream.read_exact(&mut vec![0; length])?)
}
