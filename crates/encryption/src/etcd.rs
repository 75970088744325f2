//! The little of etcd's API that it takes to see how values are stored. It writes no key.

mod dial;
mod scan;
mod wire;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use bytes::Bytes;
use http::uri::PathAndQuery;
use tokio::sync::Mutex;
use tonic::{Code, Status};
use tonic_prost::ProstCodec;
use zeroize::Zeroizing;

use self::dial::{Connection, Dialer};
pub use self::scan::Scan;
use self::wire::{COMPACT, CompactionRequest, RANGE, RangeRequest, RangeResponse};

const DEADLINE: Duration = Duration::from_secs(15);
/// The pauses before each new try. Together they outlast an election.
const PAUSES: [Duration; 3] = [Duration::ZERO, Duration::from_millis(500), Duration::from_secs(2)];
/// The cap on a reply that holds one value. etcd's own limit is 1.5 MiB unless it was raised.
const VALUE_LIMIT: usize = 64 << 20;

/// How to verify etcd, and what to show it.
pub struct Tls {
    /// The name or IP address in etcd's certificate.
    pub server_name: String,
    /// The authorities to trust, in PEM.
    pub ca: Vec<u8>,
    /// A certificate and its key (PKCS#1, PKCS#8 or SEC1), both in PEM.
    pub identity: Option<(Vec<u8>, Zeroizing<Vec<u8>>)>,
}

/// Why a call failed. It never holds a value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EtcdError {
    /// The revision asked for is gone.
    #[error("etcd has compacted the revision that was being read; try again")]
    Compacted,
    /// Anything else.
    #[error("{0}")]
    Other(String),
}

/// A key and its value.
#[derive(Clone)]
pub struct Stored {
    /// The whole key.
    pub key: Vec<u8>,
    /// The value. It shares its memory with the rest of its page, so copy what you keep.
    pub value: Bytes,
    /// The revision of the last write to it.
    pub modified: i64,
}

/// One etcd member. Clones share a connection, which is made anew when it drops. Reads are
/// linearizable.
#[derive(Clone)]
pub struct Etcd {
    dialer: Arc<Dialer>,
    connection: Arc<Mutex<Option<Connection>>>,
}

/// The failures that callers in this module tell apart.
#[derive(Debug, PartialEq)]
enum Failure {
    Compacted,
    FutureRevision,
    TooLarge,
    /// Worth another try, on a new connection.
    Passing(String),
    Lasting(String),
}

impl Etcd {
    /// Connects to `address`, a `host:port`, and checks that etcd answers a read there.
    pub async fn connect(address: &str, tls: Option<Tls>) -> anyhow::Result<Self> {
        let dialer = Arc::new(Dialer::new(address, tls)?);
        let etcd = Self { dialer, connection: Arc::default() };
        // With TLS 1.3, a refused client certificate shows only after the handshake.
        etcd.revision().await.with_context(|| format!("cannot read from etcd at {address}"))?;
        Ok(etcd)
    }

    /// The current value of `key`.
    pub async fn get(&self, key: &str) -> Result<Option<Stored>, EtcdError> {
        let request = RangeRequest { key: key.into(), ..RangeRequest::default() };
        Ok(self.range(request, VALUE_LIMIT).await?.kvs.pop().map(Stored::from))
    }

    /// The current revision.
    pub async fn revision(&self) -> Result<i64, EtcdError> {
        Ok(self.range(RangeRequest::probe(0), VALUE_LIMIT).await?.revision())
    }

    /// Every key that starts with `prefix`, in order and at one revision.
    pub fn scan(&self, prefix: &str) -> Scan {
        Scan::new(self.clone(), prefix)
    }

    /// Whether every revision before `revision` is gone. False for one that is yet to come.
    pub async fn is_compacted(&self, revision: i64) -> Result<bool, EtcdError> {
        // Revisions start at 1, and asking for 0 would read the current one.
        if revision <= 1 {
            return Ok(true);
        }
        match self.range(RangeRequest::probe(revision - 1), VALUE_LIMIT).await {
            Err(Failure::Compacted) => Ok(true),
            Ok(_) | Err(Failure::FutureRevision) => Ok(false),
            Err(other) => Err(other.into()),
        }
    }

    /// Discards every revision before `revision`, unless that has been done.
    pub async fn compact(&self, revision: i64) -> Result<(), EtcdError> {
        match self.call(COMPACT, CompactionRequest { revision }, VALUE_LIMIT).await {
            Ok(()) | Err(Failure::Compacted) => Ok(()),
            Err(other) => Err(other.into()),
        }
    }

    async fn range(&self, request: RangeRequest, cap: usize) -> Result<RangeResponse, Failure> {
        self.call(RANGE, request, cap).await
    }

    /// Makes a call that is safe to repeat, and whose reply may have `cap` bytes.
    async fn call<Q, R>(&self, method: &'static str, request: Q, cap: usize) -> Result<R, Failure>
    where
        Q: prost::Message + Clone + 'static,
        R: prost::Message + Default + 'static,
    {
        let mut pauses = PAUSES.into_iter();
        loop {
            let attempt = tokio::time::timeout(DEADLINE, self.try_call(method, &request, cap));
            let result = attempt.await.unwrap_or_else(|_| {
                // One more try tells a dead connection from a dead server; more only cost time.
                pauses.nth(1);
                Err(Failure::Passing(format!("etcd did not answer in {} s", DEADLINE.as_secs())))
            });
            let Err(Failure::Passing(_)) = result else { return result };
            *self.connection.lock().await = None;
            let Some(pause) = pauses.next() else { return result };
            tokio::time::sleep(pause).await;
        }
    }

    async fn try_call<Q, R>(
        &self,
        method: &'static str,
        request: &Q,
        cap: usize,
    ) -> Result<R, Failure>
    where
        Q: prost::Message + Clone + 'static,
        R: prost::Message + Default + 'static,
    {
        let connection = {
            let mut shared = self.connection.lock().await;
            match &*shared {
                Some(connection) if !connection.is_closed() => connection.clone(),
                _ => shared.insert(self.dialer.dial().await?).clone(),
            }
        };
        let service = tower::service_fn(move |request| connection.clone().send_request(request));
        let mut grpc = tonic::client::Grpc::with_origin(service, self.dialer.origin())
            .max_decoding_message_size(cap);
        let request = tonic::Request::new(request.clone());
        let reply = grpc.unary(request, PathAndQuery::from_static(method), ProstCodec::default());
        Ok(reply.await?.into_inner())
    }
}

impl Failure {
    fn broken(error: &(dyn std::error::Error + 'static)) -> Self {
        Self::Passing(format!(
            "the connection to etcd broke ({}); check its address and the client certificate",
            root_cause(error)
        ))
    }
}

impl From<Status> for Failure {
    fn from(status: Status) -> Self {
        let message = status.message();
        // A status has a source only when it was made on our side, from a broken connection.
        let broken = std::error::Error::source(&status).is_some();
        match status.code() {
            Code::OutOfRange if message.contains("has been compacted") => Self::Compacted,
            Code::OutOfRange if message.contains("future revision") => Self::FutureRevision,
            Code::OutOfRange if message.contains("too large") => Self::TooLarge,
            Code::ResourceExhausted if message.contains("larger than max") => Self::TooLarge,
            _ if broken => Self::broken(&status),
            Code::Unavailable | Code::Cancelled | Code::Internal | Code::DeadlineExceeded => {
                Self::Passing(format!("etcd is unavailable: {message}"))
            }
            _ => Self::Lasting(format!("etcd refuses the call: {message}")),
        }
    }
}

impl From<Failure> for EtcdError {
    fn from(failure: Failure) -> Self {
        Self::Other(match failure {
            Failure::Compacted => return Self::Compacted,
            Failure::FutureRevision => "etcd has not reached that revision".into(),
            Failure::TooLarge => format!("a value in etcd is over {} MiB", VALUE_LIMIT >> 20),
            Failure::Passing(why) | Failure::Lasting(why) => why,
        })
    }
}

impl std::fmt::Debug for Stored {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let key = String::from_utf8_lossy(&self.key);
        write!(f, "{key} ({} bytes, revision {})", self.value.len(), self.modified)
    }
}

fn root_cause(mut error: &(dyn std::error::Error + 'static)) -> String {
    while let Some(deeper) = error.source() {
        error = deeper;
    }
    error.to_string()
}
