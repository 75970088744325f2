//! One API server under one identity: its address, its headers and its connections.

use std::sync::{Arc, OnceLock, Weak};
use std::time::Instant;

use bytes::Bytes;
use futures::StreamExt;
use futures::future::{BoxFuture, FutureExt};
use http::Uri;
use http::header::AUTHORIZATION;
use http_body_util::Full;
use kube::Config;
use kube::client::ConfigExt;
use kube::client::middleware::{AuthLayer, BaseUriLayer, ExtraHeadersLayer};
use parking_lot::Mutex;
use tower::{BoxError, Layer, ServiceExt, service_fn};

use super::dial::{self, Dial};
use super::gate::{GATE, Gate, Turn};
use super::heartbeat::Heartbeat;
use super::pool::Pool;
use super::token_file::TokenFile;
use super::wire::{Failure, Protocol, Request, Response, is_watch};
use crate::Fault;

/// Which of a server's connections a client uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Lane {
    Ordinary,
    /// Those that are opened without waiting for other servers'.
    Urgent,
    /// One that nothing else uses, and that does not wait either.
    Lease,
}

/// A request that has its connection. It is sent when this is first polled.
pub(super) type Sending = BoxFuture<'static, Result<Response, Failure>>;

pub(super) struct Server {
    base: BaseUriLayer,
    headers: ExtraHeadersLayer,
    authentication: Option<AuthLayer>,
    token_file: Option<TokenFile>,
    dial: Dial,
    gate: &'static Gate,
    lanes: [OnceLock<Connections>; 3],
}

struct Connections {
    pool: Pool,
    heartbeat: Mutex<Weak<Heartbeat>>,
}

impl Server {
    /// No connection is made yet.
    pub fn new(mut config: Config) -> Result<Self, Fault> {
        let token_file = TokenFile::take_from(&mut config.auth_info).map_err(Fault::Malformed)?;
        let dial = dial::to(&config).map_err(Fault::Malformed)?;
        Ok(Self { token_file, ..Self::behind(&config, dial, &GATE)? })
    }

    pub fn behind(config: &Config, dial: Dial, gate: &'static Gate) -> Result<Self, Fault> {
        let headers = config.extra_headers_layer();
        Ok(Self {
            base: config.base_uri_layer(),
            headers: headers.map_err(|error| Fault::Malformed(error.to_string()))?,
            authentication: config.auth_layer().map_err(|_| no_credential())?,
            token_file: None,
            dial,
            gate,
            lanes: Default::default(),
        })
    }

    /// Waits for a connection with room for `request`.
    pub async fn prepare(&self, lane: Lane, request: Request) -> Result<Sending, Fault> {
        let Connections { pool, heartbeat } = self.connections(lane);
        let slot = pool.slot().await?;
        let mut beating = None;
        if slot.protocol() == Protocol::Http1 && is_watch(&request) {
            let mut probe = request.clone();
            *probe.uri_mut() = Uri::from_static("/livez");
            let probe = self.address(probe).await?;
            beating = Some(Heartbeat::join(&mut heartbeat.lock(), pool, probe));
        }
        let sending = slot.send(self.address(request).await?);
        Ok(match beating {
            Some(heartbeat) => sending.map(|sent| Ok(holding(sent?, heartbeat))).boxed(),
            None => sending.boxed(),
        })
    }

    pub fn disconnect(&self, lane: Lane) {
        self.connections(lane).pool.disconnect();
    }

    fn connections(&self, lane: Lane) -> &Connections {
        self.lanes[lane as usize].get_or_init(|| {
            let turn = if lane == Lane::Ordinary { Turn::Ordinary } else { Turn::Now };
            let pool = Pool::new(self.dial.clone(), self.gate, turn);
            Connections { pool, heartbeat: Mutex::default() }
        })
    }

    /// Gives `request` its whole URL and the kubeconfig's headers. kube has those rules only as layers
    /// of a service, so they are put around one that hands its request back.
    async fn address(&self, request: Request) -> Result<Request, Fault> {
        let body = request.body().clone();
        let echo = service_fn(|request: http::Request<Full<Bytes>>| {
            std::future::ready(Ok::<_, BoxError>(http::Response::new(request.into_parts().0)))
        });
        let (service, request) =
            (self.base.layer(self.headers.layer(echo)), request.map(Full::new));
        let addressing: BoxFuture<'static, Result<_, BoxError>> = match &self.authentication {
            Some(authentication) => authentication.layer(service).oneshot(request).boxed(),
            None => service.oneshot(request).boxed(),
        };
        let mut head = addressing.await.map_err(|_| no_credential())?.into_body();
        if let Some(file) = &self.token_file {
            head.headers.insert(AUTHORIZATION, file.header(Instant::now()));
        }
        Ok(Request::from_parts(head, body))
    }
}

fn holding(response: Response, heartbeat: Arc<Heartbeat>) -> Response {
    let hold = move |_: &Result<Bytes, Fault>| {
        let _held = &heartbeat;
    };
    response.map(|body| body.inspect(hold).boxed())
}

/// kube's own error quotes the output of an auth-provider's program, which may be a credential.
fn no_credential() -> Fault {
    Fault::Rejected("the kubeconfig's credential could not be obtained".to_owned())
}
