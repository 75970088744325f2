//! The OnePasswordItem controller.

use std::sync::Arc;

use kube::{Resource, ResourceExt};
use lanyard_api::condition::Condition;
use lanyard_api::onepassword::{OnePasswordItem, OnePasswordItemStatus};
use lanyard_runtime::status::{self, Outcome, Reported, Success};
use lanyard_runtime::{Action, Blocked, Controller, Key, Task};

use super::tokens::{self, Tokens};
use super::{Request, Served, Server, has_finalizer, metadata};
use crate::Engine;
use crate::engine::writer::{History, OwnerKind};
use crate::sources::REFRESH;

struct Items {
    controller: Controller<OnePasswordItem>,
    server: Server,
}

pub fn start(engine: &Engine, tokens: Arc<Tokens>) -> Task {
    let Engine { operator, sources, shelf, .. } = engine;
    let controller = Controller::start(operator, operator.watch(operator.scope.watch.clone()));
    sources.listen(
        controller.waker(|change, key, _| change.concerns(&tokens::source_of(&key.namespace))),
    );
    shelf.wake_owners(
        OwnerKind::OnePasswordItem,
        &controller.objects,
        &controller.queue,
        |key, _| Some(key.clone()),
    );
    let queue = controller.queue.clone();
    let items = Items { server: Server::new(engine, tokens, &queue), controller };
    queue.serve(operator.metrics.reconciles("onepassworditem"), Arc::new(items), Items::pass)
}

impl Items {
    async fn pass(self: Arc<Self>, key: Key) -> Action {
        let item = match self.controller.get(&key) {
            Ok(item) => item,
            Err(Blocked::Waiting) => return Action::AwaitChange,
            Err(Blocked::By(_)) => None,
        };
        let released = match item.as_deref().filter(|item| has_finalizer(*item)) {
            Some(item) => self.server.release(&self.controller.objects, item).await,
            None => Action::AwaitChange,
        };
        match item.filter(|item| item.metadata.deletion_timestamp.is_none()) {
            // The item has just changed, so its status could not be written now.
            Some(_) if matches!(released, Action::RequeueAfter(_)) => released,
            Some(item) => self.sync(&item).await.max(released),
            None => {
                self.server.forget(&key);
                released
            }
        }
    }

    async fn sync(&self, item: &OnePasswordItem) -> Action {
        let Engine { operator, settings, .. } = &self.server.engine;
        let (shape, remarks) =
            metadata::shape(item, settings.copy_annotations, &operator.scope.namespace);
        let request = Request {
            shape,
            path: item.spec.item_path.as_deref().unwrap_or_default(),
            references: &Vec::from_iter(item.owner_ref(&())),
            refresh: item.annotations().get(REFRESH),
            history: History::of(item),
        };
        let Served { outcome, next } = self.server.serve(request).await;
        let outcome = match outcome {
            Ok(notes) => {
                let parts: Vec<_> = ["the Secret is current".to_owned()]
                    .into_iter()
                    .chain(notes)
                    .chain(remarks)
                    .collect();
                Ok(Success { reason: "Synced", message: parts.join("; ") })
            }
            Err(Blocked::By(problem)) => Err(problem),
            Err(Blocked::Waiting) => return next,
        };
        let status = OnePasswordItemStatus { conditions: vec![ready(item, &outcome)] };
        self.controller.report(item, &outcome, status).await.max(next)
    }
}

/// The 1Password operator's CRD prunes `reason` and `observedGeneration`. A stored condition that
/// lacks just those is as complete as it can be, and writing it again would never end.
fn ready(item: &OnePasswordItem, outcome: &Outcome) -> Condition {
    let ready = status::ready(item.conditions(), item.metadata.generation, outcome);
    let pruned = Condition { reason: None, observed_generation: None, ..ready.clone() };
    if item.conditions() == std::slice::from_ref(&pruned) { pruned } else { ready }
}
