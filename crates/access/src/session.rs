//! A client that keeps its credential fresh.
//!
//! kube's own exec support never acts on a 401, freezes a token that has no expiry, drops a token
//! that comes with a certificate and has no deadline, so it is never handed a plugin.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{BoxFuture, FutureExt};
use futures::stream::StreamExt;
use http::header::{AUTHORIZATION, HeaderValue};
use http::{Request, Response, StatusCode};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, BodyStream, StreamBody};
use k8s_openapi::jiff::Timestamp;
use kube::Config;
use kube::client::Body;
use lanyard_api::multicluster::Endpoint;
use lanyard_runtime::{Problem, Reason, Task, spawn};
use parking_lot::Mutex;
use secrecy::ExposeSecret;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;
use tower::BoxError;

use crate::credential::{ClientCertificate, Credential};
use crate::endpoint;

/// The least time between two fetches, however often the server refuses what they bring.
const PAUSE: Duration = Duration::from_secs(1);

type Fetch = dyn Fn() -> BoxFuture<'static, Result<Credential, Problem>> + Send + Sync;

/// One cluster's credential, with at most one fetch under way. Dropping the last clone cancels it.
#[derive(Clone)]
pub struct ClusterSession {
    shared: Arc<Shared>,
    fetching: Arc<Mutex<Option<Task>>>,
}

struct Shared {
    config: Config,
    fetch: Box<Fetch>,
    state: watch::Sender<State>,
}

#[derive(Default)]
struct State {
    current: Option<Arc<Current>>,
    fetching: bool,
    /// When the last fetch ended, and its problem if it failed.
    last: Option<(Instant, Option<Problem>)>,
}

struct Current {
    authorization: Option<HeaderValue>,
    transport: Arc<Transport>,
    /// When to fetch ahead, and when to stop using it. By the monotonic clock.
    times: Option<(Instant, Instant)>,
}

/// Connections that show one client certificate, or none.
struct Transport {
    client: kube::Client,
    chain: Option<String>,
    replaced: CancellationToken,
}

impl ClusterSession {
    pub fn new<F>(
        endpoint: &Endpoint,
        fetch: impl Fn() -> F + Send + Sync + 'static,
    ) -> Result<Self, Problem>
    where
        F: Future<Output = Result<Credential, Problem>> + Send + 'static,
    {
        let shared = Shared {
            config: endpoint::config(endpoint)?,
            fetch: Box::new(move || fetch().boxed()),
            state: watch::Sender::default(),
        };
        Ok(Self { shared: Arc::new(shared), fetching: Arc::default() })
    }

    /// Waits until there is a credential.
    pub async fn ready(&self) -> Result<(), Problem> {
        self.current(None).await.map(drop)
    }

    pub fn client(&self) -> kube::Client {
        let session = self.clone();
        kube::Client::new(
            tower::service_fn(move |request| session.clone().send(request)),
            "default",
        )
    }

    async fn send(
        self,
        request: Request<Body>,
    ) -> Result<Response<UnsyncBoxBody<bytes::Bytes, kube::Error>>, BoxError> {
        let (parts, body) = request.into_parts();
        let body = body.collect_bytes().await?;
        let attempt = |current: Arc<Current>| {
            let mut request = Request::from_parts(parts.clone(), Body::from(body.clone()));
            request
                .headers_mut()
                .extend(current.authorization.clone().map(|value| (AUTHORIZATION, value)));
            async move { current.transport.client.send(request).await }
        };
        let mut current = self.current(None).await?;
        let mut response = attempt(current.clone()).await?;
        // A request that was not authenticated has had no effect, so any verb may be repeated.
        if response.status() == StatusCode::UNAUTHORIZED {
            current = self.current(Some(&current)).await?;
            response = attempt(current.clone()).await?;
        }
        let watching = parts
            .uri
            .query()
            .is_some_and(|query| query.split('&').any(|pair| pair == "watch=true"));
        let replaced = current.transport.replaced.clone().cancelled_owned();
        Ok(response.map(|body| match watching {
            true => StreamBody::new(BodyStream::new(body).take_until(replaced)).boxed_unsync(),
            false => body.boxed_unsync(),
        }))
    }

    /// The credential to use, which is not the one that was `refused`.
    async fn current(&self, refused: Option<&Arc<Current>>) -> Result<Arc<Current>, Problem> {
        let now = Instant::now();
        let mut state = self.shared.state.subscribe();
        let usable = state.borrow().current.clone().filter(|current| {
            refused.is_none_or(|refused| !Arc::ptr_eq(refused, current))
                && current.times.is_none_or(|(_, end)| now < end)
        });
        if usable
            .as_ref()
            .is_none_or(|current| current.times.is_some_and(|(ahead, _)| now >= ahead))
        {
            self.start_fetch();
        }
        if let Some(usable) = usable {
            return Ok(usable);
        }
        let ended = state.wait_for(|state| !state.fetching).await.ok();
        let outcome = ended.and_then(|state| match &state.last {
            Some((_, Some(problem))) => Some(Err(problem.clone())),
            _ => state.current.clone().map(Ok),
        });
        outcome.unwrap_or_else(|| {
            Err(Problem::new(Reason::CredentialUnavailable, "no credential was fetched"))
        })
    }

    /// In a task, so that a caller with a short deadline does not kill a slow plugin every time.
    fn start_fetch(&self) {
        // Held until the task is stored, so that another thread's later task is not dropped for it.
        let mut task = self.fetching.lock();
        if !self
            .shared
            .state
            .send_if_modified(|state| !std::mem::replace(&mut state.fetching, true))
        {
            return;
        }
        let shared = self.shared.clone();
        *task = Some(spawn(async move {
            let last = shared.state.borrow().last.as_ref().map(|(ended, _)| *ended);
            if let Some(ended) = last {
                sleep_until(ended + PAUSE).await;
            }
            let fetched = AssertUnwindSafe(async { shared.prepare((shared.fetch)().await?) });
            let fetched = fetched.catch_unwind().await.unwrap_or_else(|_| {
                Err(Problem::new(Reason::CredentialUnavailable, "fetching the credential panicked"))
            });
            shared.state.send_modify(|state| {
                state.last = Some((Instant::now(), fetched.as_ref().err().cloned()));
                state.current = fetched.ok().map(Arc::new).or(state.current.take());
                state.fetching = false;
            });
        }));
    }
}

impl Shared {
    fn prepare(&self, credential: Credential) -> Result<Current, Problem> {
        let unusable = |what| {
            Problem::new(
                Reason::CredentialUnavailable,
                format!("the credential's {what} cannot be used"),
            )
        };
        let authorization = credential.token.map(|token| {
            let mut value = HeaderValue::try_from(format!("Bearer {}", token.expose_secret()))
                .map_err(|_| unusable("token"))?;
            value.set_sensitive(true);
            Ok::<_, Problem>(value)
        });
        let authorization = authorization.transpose()?;
        let chain = credential.certificate.as_ref().map(|certificate| certificate.chain.clone());
        let old = self.state.borrow().current.as_ref().map(|current| current.transport.clone());
        let transport = match old {
            Some(old) if old.chain == chain => old,
            old => {
                let client = self
                    .connect(credential.certificate)
                    .ok_or_else(|| unusable("certificate or key, or the profile's CA or proxy,"))?;
                old.inspect(|old| old.replaced.cancel());
                Arc::new(Transport { client, chain, replaced: CancellationToken::new() })
            }
        };
        let times = credential.expires.and_then(|end| {
            times(
                Instant::now(),
                end.duration_since(Timestamp::now()).try_into().unwrap_or_default(),
            )
        });
        Ok(Current { authorization, transport, times })
    }

    fn connect(&self, certificate: Option<ClientCertificate>) -> Option<kube::Client> {
        let mut config = self.config.clone();
        certificate.iter().for_each(|certificate| certificate.show_in(&mut config));
        kube::Client::try_from(config).ok()
    }
}

/// A credential that arrives expired is still used for a moment, since clocks differ.
fn times(now: Instant, lifetime: Duration) -> Option<(Instant, Instant)> {
    let lifetime = lifetime.max(PAUSE);
    Some((now.checked_add(lifetime / 3 * 2)?, now.checked_add(lifetime)?))
}
