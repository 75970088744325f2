//! Stands in for the 1Password operator: its resource and its Deployment annotations, served by the
//! same sources and the same shelf as SyncedSecrets.

pub mod default_token;
mod deployments;
mod items;
mod metadata;
mod tokens;

pub use self::tokens::source_of as onepassword_source;

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::ResourceExt;
use lanyard_api::onepassword::{FINALIZER, ITEM_PATH, ITEM_VERSION};
use lanyard_runtime::{Action, Blocked, Cache, Key, Kind, Problem, Queue, Reason, Task};
use serde_json::json;

use self::tokens::Tokens;
use crate::Engine;
use crate::engine::writer::{Draft, History, LastGood, Placement, Safeguards, Shape, WriteOptions};
use crate::sources::{Item, ItemRef, Subscriptions};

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
    history: History,
}

/// How a request ended.
struct Served {
    /// Notes on the data, if the Secret is current.
    outcome: Result<Vec<String>, Blocked>,
    next: Action,
}

/// Carries out the requests of one controller.
struct Server {
    engine: Engine,
    tokens: Arc<Tokens>,
    subscriptions: Subscriptions,
    last_good: LastGood,
}

impl Server {
    fn new(engine: &Engine, tokens: Arc<Tokens>, queue: &Queue<Key>) -> Self {
        Self {
            engine: engine.clone(),
            tokens,
            subscriptions: Subscriptions::new(queue),
            last_good: LastGood::default(),
        }
    }

    async fn serve(&self, request: Request<'_>) -> Served {
        let Request { shape, path, references, refresh, history } = request;
        let key = shape.owner.key.clone();
        let poller = async {
            shape.check(&self.engine.operator.scope.namespace)?;
            self.tokens.poller(&key.namespace).await
        };
        let poller = match poller.await {
            Ok(poller) => poller,
            Err(Blocked::Waiting) => {
                return Served { outcome: Err(Blocked::Waiting), next: Action::AwaitChange };
            }
            Err(blocked) => {
                self.forget(&key);
                // Namespaces are not watched, so only another pass can see a change in one.
                return Served { outcome: Err(blocked), next: Action::Retry };
            }
        };
        let wanted = vec![(poller, ItemRef { path: path.to_owned(), version: None })];
        let drafted =
            Blocked::all(self.subscriptions.read(&key, wanted, refresh)).and_then(|items| {
                let item = items.into_iter().next().ok_or(Blocked::Waiting)?;
                let draft = self.last_good.accept(path, draft(shape.clone(), path, &item)?)?;
                let notes = draft.note().into_iter().chain(item.remark(path));
                Ok((draft, notes.chain(item.content.notes.clone()).collect()))
            });
        let draft = match &drafted {
            Ok((draft, _)) => Some(draft.clone()),
            Err(_) => self.last_good.get(path, &shape),
        };
        let shelf = &self.engine.shelf;
        let written = async {
            let Some(draft) = draft else { return Ok(()) };
            shelf
                .ensure(&draft, Placement::Local(references), WriteOptions::alone(history))
                .await?;
            shelf.restarted(&shape.key())
        };
        let written = written.await;
        let next = if matches!(written, Err(Blocked::By(_))) {
            Action::Retry
        } else {
            Action::AwaitChange
        };
        Served { outcome: drafted.and_then(|(_, notes)| written.map(|()| notes)), next }
    }

    /// Drops the values that were read for the owner at `key`.
    fn forget(&self, key: &Key) {
        self.subscriptions.cancel(key);
        self.last_good.forget(key);
    }

    /// Takes the old operator's finalizer off `object`, whose Secret goes by its owner reference.
    async fn release<K: Kind>(&self, cache: &Cache<K>, object: &K) -> Action {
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
            Ok(released) if released.meta().deletion_timestamp.is_some() => Action::AwaitChange,
            Ok(released) => {
                cache.record_write(released);
                Action::RequeueAfter(std::time::Duration::ZERO)
            }
            Err(error) => {
                if !error.lost_race() {
                    tracing::warn!(%error, "cannot release the 1Password operator's finalizer");
                }
                Action::Retry
            }
        }
    }
}

fn draft(mut shape: Shape, path: &str, item: &Item) -> Result<Draft, Problem> {
    if let Some(origin) = &item.origin {
        shape.annotations.insert(ITEM_PATH.to_owned(), origin.path.clone());
        shape.annotations.insert(ITEM_VERSION.to_owned(), origin.version.to_string());
    }
    let emptied = (item.content.data.is_empty() && !item.is_frozen()).then(|| {
        let message = format!(
            "{path} has become empty, so the data stays as it is; restore the item's fields"
        );
        Problem::new(Reason::InvalidData, message)
    });
    let safeguards = Safeguards { empty_keys: item.content.skipped_empty.clone(), emptied };
    Ok(Draft::new(shape, item.content.data.clone())?.frozen(item.is_frozen()).guarded(safeguards))
}

fn has_finalizer(object: &impl Kind) -> bool {
    object.finalizers().iter().any(|finalizer| finalizer == FINALIZER)
}
