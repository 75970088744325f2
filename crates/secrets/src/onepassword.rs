//! Stands in for the 1Password operator: its resource and its Deployment annotations, served by the
//! same sources and the same shelf as SyncedSecrets.

mod deployments;
mod items;
mod metadata;
mod tokens;

pub use self::tokens::source_of as onepassword_source;

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::ResourceExt;
use lanyard_api::onepassword::{FINALIZER, ITEM_PATH, ITEM_VERSION};
use lanyard_runtime::{Blocked, Key, Kind, Mirror, Next, Queue, Task};
use serde_json::json;

use self::tokens::Tokens;
use crate::Engine;
use crate::secret::{Draft, Placement, Shape};
use crate::sources::{ItemRef, Subscriptions};

/// Runs both controllers until the tasks are dropped.
pub fn start(engine: &Engine) -> Vec<Task> {
    let tokens = Arc::new(Tokens::new(engine));
    [items::start(engine, tokens.clone())]
        .into_iter()
        .chain(deployments::start(engine, tokens))
        .collect()
}

/// One Secret, as an item or a Deployment asks for it.
struct Request<'a> {
    shape: Shape,
    path: &'a str,
    references: &'a [OwnerReference],
    refresh: Option<&'a String>,
    likely_new: bool,
}

/// How a request ended.
struct Served {
    /// Notes on the data, if the Secret is current.
    outcome: Result<Vec<String>, Blocked>,
    next: Next,
}

/// Carries out the requests of one controller.
struct Server {
    engine: Engine,
    tokens: Arc<Tokens>,
    subscriptions: Subscriptions,
}

impl Server {
    fn new(engine: &Engine, tokens: Arc<Tokens>, queue: &Queue<Key>) -> Self {
        Self { engine: engine.clone(), tokens, subscriptions: Subscriptions::new(queue) }
    }

    async fn serve(&self, request: Request<'_>) -> Served {
        let Request { mut shape, path, references, refresh, likely_new } = request;
        let key = shape.owner.key.clone();
        let poller = async {
            shape.check(&self.engine.operator.scope.namespace)?;
            self.tokens.poller(&key.namespace).await
        };
        let poller = match poller.await {
            Ok(poller) => poller,
            Err(Blocked::Waiting) => {
                return Served { outcome: Err(Blocked::Waiting), next: Next::Rest };
            }
            Err(blocked) => {
                self.subscriptions.cancel(&key);
                // Namespaces are not watched, so only another pass can see a change in one.
                return Served { outcome: Err(blocked), next: Next::Retry };
            }
        };
        let wanted = vec![(poller, ItemRef { path: path.to_owned(), version: None })];
        let drafted =
            Blocked::all(self.subscriptions.read(&key, wanted, refresh)).and_then(|items| {
                let item = items.into_iter().next().ok_or(Blocked::Waiting)?;
                if let Some(origin) = &item.origin {
                    shape.annotations.insert(ITEM_PATH.to_owned(), origin.path.clone());
                    shape.annotations.insert(ITEM_VERSION.to_owned(), origin.version.to_string());
                }
                Ok((
                    Draft::new(shape, item.content.data.clone())?.frozen(item.is_frozen()),
                    item.content.notes.clone(),
                ))
            });
        let (draft, notes) = match drafted {
            Ok(drafted) => drafted,
            Err(blocked) => return Served { outcome: Err(blocked), next: Next::Rest },
        };
        let written = self
            .engine
            .shelf
            .ensure(&draft, Placement::Local(references), likely_new)
            .await
            .map_err(Blocked::from);
        let next = if matches!(written, Err(Blocked::By(_))) { Next::Retry } else { Next::Rest };
        Served { outcome: written.map(|()| draft.note().into_iter().chain(notes).collect()), next }
    }

    /// Takes the old operator's finalizer off `object`, whose Secret goes by its owner reference.
    async fn release<K: Kind>(&self, mirror: &Mirror<K>, object: &K) -> Next {
        let others: Vec<_> =
            object.finalizers().iter().filter(|finalizer| *finalizer != FINALIZER).collect();
        match self
            .engine
            .operator
            .hub
            .merge(object, json!({"metadata": {"finalizers": others}}))
            .await
        {
            // Releasing an object that is being deleted returns it as it last was.
            Ok(released) if released.meta().deletion_timestamp.is_some() => Next::Rest,
            Ok(released) => {
                mirror.wrote(released);
                Next::After(std::time::Duration::ZERO)
            }
            Err(error) => {
                if !error.lost_race() {
                    tracing::warn!(%error, "cannot release the 1Password operator's finalizer");
                }
                Next::Retry
            }
        }
    }
}

fn has_finalizer(object: &impl Kind) -> bool {
    object.finalizers().iter().any(|finalizer| finalizer == FINALIZER)
}
