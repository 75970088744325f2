//! Calls to one etcd member, each with a deadline and a few tries.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use http::uri::PathAndQuery;
use tokio::sync::Mutex;
use tonic_prost::ProstCodec;

use super::dial::{Connection, Dialer, Tls};
use super::error::{CallError, EtcdError};
use super::wire::{
    COMPACT, CompactionRequest, RANGE, RangeRequest, RangeResponse, Stored, VALUE_LIMIT,
};

const DEADLINE: Duration = Duration::from_secs(15);
/// The pauses before each new try. Together they outlast an election.
const PAUSES: [Duration; 3] = [Duration::ZERO, Duration::from_millis(500), Duration::from_secs(2)];

/// One etcd member. Clones share a connection, which is made anew when it drops. Reads are
/// linearizable.
#[derive(Clone)]
pub struct Etcd {
    dialer: Arc<Dialer>,
    connection: Arc<Mutex<Option<Connection>>>,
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

    /// Whether every revision before `revision` is gone. False for one that is yet to come.
    pub async fn is_compacted(&self, revision: i64) -> Result<bool, EtcdError> {
        // Revisions start at 1, and asking for 0 would read the current one.
        if revision <= 1 {
            return Ok(true);
        }
        match self.range(RangeRequest::probe(revision - 1), VALUE_LIMIT).await {
            Err(CallError::Compacted) => Ok(true),
            Ok(_) | Err(CallError::FutureRevision) => Ok(false),
            Err(other) => Err(other.into()),
        }
    }

    /// Discards every revision before `revision`, unless that has been done.
    pub async fn compact(&self, revision: i64) -> Result<(), EtcdError> {
        match self.call(COMPACT, CompactionRequest { revision }, VALUE_LIMIT).await {
            Ok(()) | Err(CallError::Compacted) => Ok(()),
            Err(other) => Err(other.into()),
        }
    }

    pub(super) async fn range(
        &self,
        request: RangeRequest,
        cap: usize,
    ) -> Result<RangeResponse, CallError> {
        self.call(RANGE, request, cap).await
    }

    /// Makes a call that is safe to repeat, and whose reply may have `cap` bytes.
    async fn call<Q, R>(&self, method: &'static str, request: Q, cap: usize) -> Result<R, CallError>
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
                Err(CallError::Transient(format!(
                    "etcd did not answer in {} s",
                    DEADLINE.as_secs()
                )))
            });
            let Err(CallError::Transient(_)) = result else { return result };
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
    ) -> Result<R, CallError>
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
