//! The event for each revision.

use k8s_openapi::api::core::v1::ObjectReference;
use lanyard_runtime::{Operator, Reporter, Task, spawn};
use tokio::sync::mpsc;

/// More than this many events that wait are dropped. The log has each revision in any case.
const BACKLOG: usize = 10_000;

/// Sends them one at a time, so that a burst of changes spends the API server on Secrets first.
pub struct RevisionEvents {
    queue: mpsc::Sender<Box<(ObjectReference, String)>>,
    _sending: Task,
}

impl RevisionEvents {
    pub fn start(operator: &Operator) -> Self {
        let (queue, mut queued) = mpsc::channel::<Box<(ObjectReference, String)>>(BACKLOG);
        let reporter = Reporter::new(operator);
        let _sending = spawn(async move {
            while let Some(event) = queued.recv().await {
                let (object, message) = *event;
                reporter.inform(object, "NewRevision", &message).await;
            }
        });
        Self { queue, _sending }
    }

    pub fn record(&self, object: &ObjectReference, message: String) {
        let name = |part: &Option<String>| part.clone().unwrap_or_default();
        let key = lanyard_runtime::Key::new(name(&object.namespace), name(&object.name));
        tracing::info!(object = %key, change = message, "the revision has changed");
        _ = self.queue.try_send(Box::new((object.clone(), message)));
    }
}
