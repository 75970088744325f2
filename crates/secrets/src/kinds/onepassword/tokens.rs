//! Which Connect token serves a namespace.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Namespace;
use lanyard_authority::peers::is_peer_namespace;
use lanyard_runtime::{ApiError, Blocked, Key, Problem, Reason};
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tokio::time::Instant;

use crate::Engine;
use crate::sources::Poller;

/// The SecretSource that serves the items of its own namespace.
const SOURCE_NAME: &str = "onepassword";

/// Long enough for a burst of items to share one request, and shorter than it takes to delete a
/// namespace and make it anew.
const NAMESPACE_MEMORY: Duration = Duration::from_secs(4);

pub struct Tokens {
    engine: Engine,
    peers: Mutex<HashMap<String, Answer>>,
}

/// Whether a namespace is a peer's, and when that was asked.
type Answer = (Instant, Arc<OnceCell<bool>>);

/// The SecretSource that would serve `namespace`.
pub fn source_of(namespace: &str) -> Key {
    Key::new(namespace, SOURCE_NAME)
}

impl Tokens {
    pub fn new(engine: &Engine) -> Self {
        Self { engine: engine.clone(), peers: Mutex::default() }
    }

    /// The namespace's own source if it has one, however that is doing. Otherwise the default.
    pub async fn poller(&self, namespace: &str) -> Result<Arc<Poller>, Blocked> {
        let Engine { sources, settings, .. } = &self.engine;
        if let Some(poller) = sources.connect_poller(&source_of(namespace))? {
            return Ok(poller);
        }
        let refuse = |reason, why: &str| {
            Blocked::By(
                Problem::new(reason, format!("{why}"))
                    .fix(format!("create a SecretSource named {SOURCE_NAME} in this namespace")),
            )
        };
        let missing =
            || refuse(Reason::SourceNotFound, "the operator has no default Connect token");
        if !settings.default_token.as_ref().ok_or_else(missing)?.namespaces.contains(namespace) {
            return Err(refuse(
                Reason::RefNotPermitted,
                "the default token serves only --default-token-namespaces",
            ));
        }
        if self.is_peers(namespace).await.map_err(Problem::from)? {
            return Err(refuse(
                Reason::RefNotPermitted,
                "the default token never serves a peer cluster's or a slice's namespace",
            ));
        }
        sources.default_poller().ok_or_else(missing)
    }

    async fn is_peers(&self, namespace: &str) -> Result<bool, ApiError> {
        let answer = {
            let mut peers = self.peers.lock();
            let fresh = |asked: &Instant| asked.elapsed() < NAMESPACE_MEMORY;
            if !peers.get(namespace).is_some_and(|(asked, _)| fresh(asked)) {
                peers.retain(|_, (asked, _)| fresh(asked));
            }
            peers
                .entry(namespace.to_owned())
                .or_insert_with(|| (Instant::now(), Arc::default()))
                .1
                .clone()
        };
        let read = || async {
            let found =
                self.engine.operator.hub.get::<Namespace>(&Key::cluster_scoped(namespace)).await?;
            Ok(found.as_ref().is_none_or(is_peer_namespace))
        };
        answer.get_or_try_init(read).await.copied()
    }
}
