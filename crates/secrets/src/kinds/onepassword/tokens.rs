//! Which Connect token serves a namespace.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Namespace;
use lanyard_api::lanyard::SecretSource;
use lanyard_authority::peers::is_peer_namespace;
use lanyard_runtime::{ApiError, Blocked, Key, Kube, Problem, Reason, Retry};
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tokio::time::Instant;

use super::default_token::DefaultStore;
use crate::engine::sources::{Poller, Sources};

/// The name of the SecretSource that serves the items of its own namespace.
const SOURCE_NAME: &str = "onepassword";

/// Long enough for a burst of items to share one request, and shorter than it takes to delete a
/// namespace and create it again.
const NAMESPACE_MEMORY: Duration = Duration::from_secs(4);

/// What reads a namespace's 1Password items.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ItemSource {
    /// The SecretSource at [`onepassword_source`].
    Own,
    /// The operator's default token, unless the namespace turns out to be a peer's.
    DefaultToken,
}

/// What the operator's settings say about its default token and one namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DefaultTokenScope {
    /// The namespace is among `--default-token-namespaces`.
    Serves,
    /// There is a token, for other namespaces.
    Excludes,
    /// The operator was given none.
    NoToken,
}

/// The SecretSource that would serve the 1Password items of `namespace`.
pub fn onepassword_source(namespace: &str) -> Key {
    Key::new(namespace, SOURCE_NAME)
}

/// Chooses what reads the items of `namespace`. `own` is the object at [`onepassword_source`]. If
/// that exists it is used whatever its health, so a failure never falls back to the default token.
pub fn item_source(
    namespace: &str,
    own: Option<&SecretSource>,
    default_token: DefaultTokenScope,
) -> Result<ItemSource, Problem> {
    match (own, default_token) {
        (Some(own), _) if own.spec.one_password_connect.is_some() => Ok(ItemSource::Own),
        (Some(_), _) => {
            let key = onepassword_source(namespace);
            let cause = format!(
                "SecretSource {key} serves 1Password items, so it needs onePasswordConnect"
            );
            Err(Problem::new(Reason::InvalidSpec, cause))
        }
        (None, DefaultTokenScope::Serves) => Ok(ItemSource::DefaultToken),
        (None, DefaultTokenScope::Excludes) => Err(needs_own_source(
            Reason::RefNotPermitted,
            "the default token serves only --default-token-namespaces",
        )),
        (None, DefaultTokenScope::NoToken) => Err(needs_own_source(
            Reason::SourceNotFound,
            "the operator has no default Connect token",
        )),
    }
}

fn needs_own_source(reason: Reason, cause: &str) -> Problem {
    Problem::new(reason, cause)
        .fix(format!("create a SecretSource named {SOURCE_NAME} in this namespace"))
}

pub struct Tokens {
    hub: Kube,
    default_store: Option<Arc<DefaultStore>>,
    peer_checks: Mutex<HashMap<String, PeerCheck>>,
}

struct PeerCheck {
    started: Instant,
    is_peer: Arc<OnceCell<bool>>,
}

impl Tokens {
    pub fn new(hub: Kube, default_store: Option<Arc<DefaultStore>>) -> Self {
        Self { hub, default_store, peer_checks: Mutex::default() }
    }

    /// The poller for the namespace of `own`, which is its [`onepassword_source`]. Namespaces are
    /// not watched, so every problem is retried with backoff.
    pub async fn poller(&self, sources: &Sources, own: &Key) -> Result<Arc<Poller>, Blocked> {
        self.find_poller(sources, own).await.map_err(|blocked| match blocked {
            Blocked::By(problem) => problem.retry(Retry::Backoff).into(),
            Blocked::Waiting => Blocked::Waiting,
        })
    }

    async fn find_poller(&self, sources: &Sources, own: &Key) -> Result<Arc<Poller>, Blocked> {
        let namespace = &own.namespace;
        let scope = match &self.default_store {
            Some(store) if store.serves(namespace) => DefaultTokenScope::Serves,
            Some(_) => DefaultTokenScope::Excludes,
            None => DefaultTokenScope::NoToken,
        };
        let source = item_source(namespace, sources.get(own)?.as_deref(), scope)?;
        let (ItemSource::DefaultToken, Some(store)) = (source, &self.default_store) else {
            return sources.poller(own);
        };
        if self.is_peer_namespace(namespace).await.map_err(Problem::from)? {
            let cause = "the default token never serves a peer cluster's or a slice's namespace";
            return Err(needs_own_source(Reason::RefNotPermitted, cause).into());
        }
        Ok(store.poller())
    }

    /// A namespace that does not exist counts as a peer's.
    async fn is_peer_namespace(&self, namespace: &str) -> Result<bool, ApiError> {
        let is_peer = {
            let mut checks = self.peer_checks.lock();
            let is_fresh = |check: &PeerCheck| check.started.elapsed() < NAMESPACE_MEMORY;
            if !checks.get(namespace).is_some_and(is_fresh) {
                checks.retain(|_, check| is_fresh(check));
            }
            let start = || PeerCheck { started: Instant::now(), is_peer: Arc::default() };
            checks.entry(namespace.to_owned()).or_insert_with(start).is_peer.clone()
        };
        let read = || async {
            let found = self.hub.get::<Namespace>(&Key::cluster_scoped(namespace)).await?;
            Ok(found.as_ref().is_none_or(is_peer_namespace))
        };
        is_peer.get_or_try_init(read).await.copied()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_namespace_with_a_source_of_that_name_never_gets_the_default_token() {
        use DefaultTokenScope::*;
        let source = |spec| serde_json::from_value(json!({"metadata": {}, "spec": spec})).unwrap();
        let store = json!({"address": "https://connect.example", "tokenSecretRef": {"name": "t"}});
        let (connect, other) = (source(json!({"onePasswordConnect": store})), source(json!({})));
        let cases = [
            (Some(&connect), NoToken, Ok(ItemSource::Own)),
            (Some(&connect), Serves, Ok(ItemSource::Own)),
            (Some(&other), Serves, Err(Reason::InvalidSpec)),
            (None, Serves, Ok(ItemSource::DefaultToken)),
            (None, Excludes, Err(Reason::RefNotPermitted)),
            (None, NoToken, Err(Reason::SourceNotFound)),
        ];
        for (own, scope, expected) in cases {
            let chosen = item_source("team-a", own, scope).map_err(|problem| problem.reason);
            assert_eq!(chosen, expected, "{own:?} {scope:?}");
        }
    }
}
