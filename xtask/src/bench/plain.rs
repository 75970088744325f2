//! The floor's client: prepared bytes, with a thread for each connection.
//!
//! This task is built without optimisation. Built so, kube's client takes a fifth of the processors
//! from the API server, which would raise the floor and flatter the operator.

use std::io::{BufRead, BufReader, Read};
use std::net::{SocketAddr, TcpStream};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use std::{iter, thread};

use anyhow::{Context, Result, anyhow, ensure};
use http::StatusCode;
use kube::Config;
use kube::client::ConfigExt;
use kube::config::Kubeconfig;
use lanyard_sandbox::{Cluster, Vault};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use super::bulk::{WIDTH, Write};

const TIMEOUT: Duration = Duration::from_secs(60);

/// An API server or Vault, and who calls it.
#[derive(Clone)]
pub struct Caller {
    address: SocketAddr,
    tls: Option<Arc<ClientConfig>>,
    token: Option<String>,
}

/// One connection, kept open.
pub struct Connection(BufReader<Box<dyn Stream>>);

trait Stream: Read + std::io::Write + Send {}

impl<T: Read + std::io::Write + Send> Stream for T {}

/// What a server has answered.
pub struct Reply {
    pub status: StatusCode,
    pub body: Vec<u8>,
}

/// Requests to one server, ready to go.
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
        Ok(Self { address, tls: Some(Arc::new(tls)), token: Some(token.to_owned()) })
    }

    /// The holder of `token`, or somebody who has yet to log in, calling `vault`.
    pub fn of_vault(vault: &Vault, token: Option<&str>) -> Result<Self> {
        let address = vault.address().trim_start_matches("http://").parse()?;
        Ok(Self { address, tls: None, token: token.map(str::to_owned) })
    }

    /// The holder of the client certificate in a kubeconfig, calling its server.
    pub async fn of_kubeconfig(path: &Path) -> Result<Self> {
        let kubeconfig = Kubeconfig::read_from(path)?;
        let config = Config::from_custom_kubeconfig(kubeconfig, &Default::default()).await?;
        let address = config.cluster_url.authority().context("a kubeconfig names no server")?;
        let tls = Some(Arc::new(config.rustls_client_config()?));
        Ok(Self { address: address.as_str().parse()?, tls, token: None })
    }

    /// The holder of `token`, calling the same server.
    pub fn holding(&self, token: &str) -> Self {
        Self { token: Some(token.to_owned()), ..self.clone() }
    }

    /// Opens a connection. Its handshake comes with the first request.
    pub fn connect(&self) -> Result<Connection> {
        let socket = TcpStream::connect(self.address)?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(TIMEOUT))?;
        let Some(tls) = self.tls.clone() else {
            return Ok(Connection(BufReader::new(Box::new(socket))));
        };
        let session = ClientConnection::new(tls, self.address.ip().into())?;
        Ok(Connection(BufReader::new(Box::new(StreamOwned::new(session, socket)))))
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
        self.fetch(request).map(drop)
    }

    /// The same, for the body of the reply.
    pub fn fetch(&mut self, request: &[u8]) -> Result<Vec<u8>> {
        let Reply { status, body } = self.exchange(request)?;
        ensure!(status.is_success(), "the server answered {status}: {}", body.escape_ascii());
        Ok(body)
    }

    /// Sends an encoded request, and blocks until it has any answer.
    pub fn exchange(&mut self, request: &[u8]) -> Result<Reply> {
        self.0.get_mut().write_all(request)?;
        read_reply(&mut self.0)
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
        at_once(iter::repeat_n(|| self.work(), WIDTH.min(self.requests.len())))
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

/// Reads a reply as Go's server writes it.
fn read_reply(stream: &mut impl BufRead) -> Result<Reply> {
    let status = read_line(stream)?.split(' ').nth(1).context("a reply has no status")?.parse()?;
    let mut length = (status == StatusCode::NO_CONTENT).then_some(0);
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
        return Ok(Reply { status, body: read(stream, length)? });
    }
    // The body comes in chunks, each followed by a line break, and the last one is empty.
    let mut body = Vec::new();
    loop {
        let length = usize::from_str_radix(&read_line(stream)?, 16)?;
        body.extend_from_slice(&read(stream, length + 2)?[..length]);
        if length == 0 {
            return Ok(Reply { status, body });
        }
    }
}

fn read_line(stream: &mut impl BufRead) -> Result<String> {
    let mut line = String::new();
    stream.read_line(&mut line)?;
    ensure!(line.ends_with("\r\n"), "the server's reply broke off");
    line.truncate(line.len() - 2);
    Ok(line)
}

fn read(stream: &mut impl Read, length: usize) -> Result<Vec<u8>> {
    let mut bytes = vec![0; length];
    stream.read_exact(&mut bytes)?;
    Ok(bytes)
}
