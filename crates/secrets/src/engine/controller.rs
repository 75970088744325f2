//! The controller for any kind whose objects each ask for one Secret and have a status.

use std::sync::Arc;

use lanyard_runtime::status::{Outcome, Reported};
use lanyard_runtime::{Action, Blocked, Change, Controller, Key, Kind, Task};

use super::budget::Standing;
use super::finalizer::ForeignFinalizer;
use super::kind::SecretKind;
use super::owner::SecretOwner;
use super::pipeline::SecretPipeline;
use super::shared::Engine;

/// The status to store on an object of kind `R`, and the outcome that its `Ready` condition shows.
pub struct StatusUpdate<R: Reported> {
    pub outcome: Outcome,
    pub status: R::Status,
}

pub struct KindController<K: SecretKind> {
    engine: Arc<Engine>,
    controller: Controller<K::Resource>,
    pipeline: Arc<SecretPipeline<K>>,
    finalizer: Option<ForeignFinalizer>,
}

impl<K, R> KindController<K>
where
    K: SecretKind<Resource = R, Object = R, Status = StatusUpdate<R>>,
    R: Kind + Reported<Status: Send>,
{
    /// Runs until the task is dropped. `name` is the controller's label in metrics.
    pub fn start(
        engine: &Arc<Engine>,
        kind: K,
        name: &'static str,
        finalizer: Option<ForeignFinalizer>,
    ) -> Task {
        let operator = &engine.operator;
        let controller = Controller::start(operator, operator.watch(operator.scope.watch.clone()));
        let queue = controller.queue.clone();
        let pipeline = Arc::new(SecretPipeline::new(engine, kind, &queue));
        let this = Self { engine: engine.clone(), controller, pipeline, finalizer };
        this.follow_deletions();
        queue.serve(operator.metrics.reconciles(name), Arc::new(this), Self::reconcile)
    }

    fn follow_deletions(&self) {
        let (engine, pipeline) = (self.engine.clone(), self.pipeline.clone());
        self.controller.objects.listen(move |change| match *change {
            Change::Object { old: Some(old), new: None, .. } => {
                pipeline.departures.note_deletion(&pipeline.kind.request(old), old.meta());
            }
            Change::Object { key, .. } | Change::Unreadable { key, .. } => {
                pipeline.departures.forget(&SecretOwner::new(K::KIND, key.clone()));
            }
            // An owner may have been deleted while the cache was unavailable.
            Change::Availability(_) => {
                let recorded = engine.dispatcher.records.owners().into_iter();
                let recorded = recorded.chain(engine.issued.owners());
                engine.queues.requeue_all(
                    recorded.filter(|owner| {
                        owner.kind == K::KIND && change.touches(&owner.key.namespace)
                    }),
                );
            }
        });
    }

    async fn reconcile(self: Arc<Self>, key: Key) -> Action {
        let object = match self.controller.get(&key) {
            Ok(Some(object)) => object,
            Ok(None) => return self.pipeline.withdraw(&key, None).await,
            Err(Blocked::By(problem)) => return self.pipeline.withdraw(&key, Some(problem)).await,
            Err(Blocked::Waiting) => {
                self.pipeline.pause(&key);
                return Action::AwaitChange;
            }
        };
        let (hub, objects) = (&self.engine.operator.hub, &self.controller.objects);
        self.pipeline.returning.expect(&key.namespace, || {
            let listed = objects.list_partly(&key.namespace).map(|listed| listed.readable);
            let works = |(_, object): &(Key, Arc<R>)| Standing::of(&**object) == Standing::Working;
            listed.into_iter().flatten().filter(works).map(|(key, _)| key).collect()
        });
        let released = match &self.finalizer {
            Some(finalizer) => finalizer.release(hub, objects, &object).await,
            None => Action::AwaitChange,
        };
        if object.meta().deletion_timestamp.is_some() {
            self.pipeline.stop(&key);
            return released;
        }
        // The object has just changed, so a write of its status would conflict.
        if matches!(released, Action::RequeueAfter(_)) {
            return released;
        }
        let (update, action) = self.pipeline.reconcile(&object, |key| objects.get(key).ok()?).await;
        let action = action.sooner(released);
        let Some(StatusUpdate { outcome, status }) = update else { return action };
        action.sooner(self.controller.report(&object, &outcome, status).await)
    }
}
