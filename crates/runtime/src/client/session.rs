//! A credential that is kept fresh, and the connections that show it.
//!
//! kube's own exec support never acts on a 401, freezes a token that has no expiry, runs the plugin
//! for every request in a token's last minute, drops a token that comes with a certificate and has no
//! deadline, so it is never handed a plugin.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures::future::{BoxFuture, FutureExt};
use futures::stream::StreamExt;
use http::header::{AUTHORIZATION, HeaderValue};
use k8s_openapi::jiff::Timestamp;
use kube::Config;
use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::server::{Lane, Sending, Server};
use super::wire::{Request, is_watch};
use crate::{Fault, Problem, Reason, Task, spawn};

/// The least time between two fetches, however often the server refuses what they bring.
const PAUSE: Duration = Duration::from_secs(1);

type Fetch = dyn Fn() -> BoxFuture<'static, Result<Login, Problem>> + Send + Sync;

/// What a [`Session`] shows to its server.
pub struct Login {
    /// A bearer token.
    pub token: Option<SecretString>,
    /// A client certificate's chain and its key, both in PEM.
    pub certificate: Option<(String, SecretString)>,
    /// When to stop using it. With `None` it is used until it is refused.
    pub expires: Option<Timestamp>,
}

/// One server's credential, with at most one fetch under way. Dropping the last clone cancels it.
///
/// It fetches before the credential ends and when the server refuses it. All clients that are made
/// from one session share its connections.
#[derive(Clone)]
pub struct Session {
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

pub(super) struct Current {
    authorization: Option<HeaderValue>,
    certified: Arc<Certified>,
    /// When to fetch ahead, and when to stop using it. By the monotonic clock.
    times: Option<(Instant, Instant)>,
}

/// Connections that show one client certificate, or none.
struct Certified {
    server: Server,
    certificate: Option<(String, SecretString)>,
    replaced: CancellationToken,
}

impl Session {
    /// A session with the server of `config`, whose credential comes from `fetch`. Nothing is fetched
    /// yet.
    pub fn new<F>(config: Config, fetch: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Login, Problem>> + Send + 'static,
    {
        let fetch: Box<Fetch> = Box::new(move || fetch().boxed());
        let shared = Shared { config, fetch, state: watch::Sender::default() };
        Self { shared: Arc::new(shared), fetching: Arc::default() }
    }

    /// Waits until there is a credential.
    pub async fn ready(&self) -> Result<(), Problem> {
        self.current(None).await.map(drop)
    }

    /// The same session, with a credential that has been fetched already.
    pub(super) fn starting_with(self, login: Login) -> Result<Self, Problem> {
        let current = Arc::new(self.shared.prepare(login)?);
        self.shared.state.send_modify(|state| state.current = Some(current));
        Ok(self)
    }

    pub(super) fn disconnect(&self, lane: Lane) {
        let current = self.shared.state.borrow().current.clone();
        current.inspect(|current| current.certified.server.disconnect(lane));
    }

    /// The credential to use, which is not the one that was `refused`.
    pub(super) async fn current(
        &self,
        refused: Option<&Arc<Current>>,
    ) -> Result<Arc<Current>, Problem> {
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

    /// The server and the credential that are current, for a client that is not ours.
    pub(super) async fn config(&self) -> Result<Config, Problem> {
        let current = self.current(None).await?;
        let mut config = self.shared.showing(current.certified.certificate.as_ref());
        config.headers.extend(current.authorization.clone().map(|value| (AUTHORIZATION, value)));
        Ok(config)
    }

    /// In a task, so that a caller that gives up does not kill a slow plugin every time.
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

impl Current {
    /// Waits for a connection with room for `request`. A watch ends when the certificate is replaced.
    pub(super) async fn prepare(&self, lane: Lane, mut request: Request) -> Result<Sending, Fault> {
        request.headers_mut().extend(self.authorization.clone().map(|it| (AUTHORIZATION, it)));
        let replaced = is_watch(&request).then(|| self.certified.replaced.clone());
        let sending = self.certified.server.prepare(lane, request).await?;
        let Some(replaced) = replaced else { return Ok(sending) };
        Ok(async move {
            Ok(sending.await?.map(|body| body.take_until(replaced.cancelled_owned()).boxed()))
        }
        .boxed())
    }
}

impl Shared {
    fn prepare(&self, login: Login) -> Result<Current, Problem> {
        let unusable = |what| {
            Problem::new(
                Reason::CredentialUnavailable,
                format!("the credential's {what} cannot be used"),
            )
        };
        let authorization = login.token.map(|token| {
            let mut value = HeaderValue::try_from(format!("Bearer {}", token.expose_secret()))
                .map_err(|_| unusable("token"))?;
            value.set_sensitive(true);
            Ok::<_, Problem>(value)
        });
        let authorization = authorization.transpose()?;
        let certificate = login.certificate;
        let old = self.state.borrow().current.as_ref().map(|current| current.certified.clone());
        let certified = match old {
            Some(old) if chain(&old.certificate) == chain(&certificate) => old,
            old => {
                let server = Server::new(self.showing(certificate.as_ref()))
                    .map_err(|_| unusable("certificate or key, or the cluster's CA or proxy,"))?;
                old.inspect(|old| old.replaced.cancel());
                Arc::new(Certified { server, certificate, replaced: CancellationToken::new() })
            }
        };
        let times = login.expires.and_then(|end| {
            times(
                Instant::now(),
                end.duration_since(Timestamp::now()).try_into().unwrap_or_default(),
            )
        });
        Ok(Current { authorization, certified, times })
    }

    fn showing(&self, certificate: Option<&(String, SecretString)>) -> Config {
        let mut config = self.config.clone();
        if let Some((chain, key)) = certificate {
            let user = &mut config.auth_info;
            user.client_certificate_data = Some(BASE64_STANDARD.encode(chain));
            user.client_key_data = Some(BASE64_STANDARD.encode(key.expose_secret()).into());
        }
        config
    }
}

fn chain(certificate: &Option<(String, SecretString)>) -> Option<&String> {
    certificate.as_ref().map(|(chain, _)| chain)
}

/// A credential that arrives expired is still used for a moment, since clocks differ.
fn times(now: Instant, lifetime: Duration) -> Option<(Instant, Instant)> {
    let lifetime = lifetime.max(PAUSE);
    Some((now.checked_add(lifetime / 3 * 2)?, now.checked_add(lifetime)?))
}
