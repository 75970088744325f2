//! Templates, rendered outside of reconciles and once for each input.

mod child;
mod language;

use std::collections::HashMap;
use std::sync::Arc;

use lanyard_runtime::backoff::Backoff;
use lanyard_runtime::child::Lanes;
use lanyard_runtime::digest::Digest;
use lanyard_runtime::{Blocked, Problem, Reason, Task, spawn};
use parking_lot::Mutex;

pub use self::child::{RENDER_COMMAND, render_in_child};
pub use self::language::Templates;
use super::merged::MergedItems;
use super::owner::{OwnerQueues, SecretOwner};
use crate::data::Data;

const INPUT_LIMIT: usize = 4 << 20;

type Rendered = Arc<Mutex<Option<Result<Data, Problem>>>>;

pub struct Renderer {
    queues: OwnerQueues,
    lanes: Arc<Lanes>,
    jobs: Mutex<HashMap<SecretOwner, RenderJob>>,
}

struct RenderJob {
    input: Digest,
    result: Rendered,
    _task: Task,
}

impl Renderer {
    /// An owner is requeued when its templates have been rendered.
    pub fn new(queues: &OwnerQueues) -> Self {
        Self { queues: queues.clone(), lanes: Arc::default(), jobs: Mutex::default() }
    }

    /// What the templates of `owner` make of `data`.
    pub fn render(
        &self,
        owner: &SecretOwner,
        templates: &Templates,
        data: &MergedItems,
    ) -> Result<Data, Blocked> {
        if templates.is_empty() {
            self.cancel(owner);
            return Ok(Data::new());
        }
        if data.size() > INPUT_LIMIT {
            let cause =
                format!("the templates' input is over the limit of {} MiB", INPUT_LIMIT >> 20);
            return Err(Problem::new(Reason::LimitExceeded, cause).fix("select fewer keys").into());
        }
        let sources = Digest::of_parts(templates.iter().flat_map(|(key, source)| [key, source]));
        let input = Digest::of_parts([sources, data.digest()]);
        let mut jobs = self.jobs.lock();
        if let Some(job) = jobs.get(owner).filter(|job| job.input == input) {
            return Ok(job.result.lock().clone().ok_or(Blocked::Waiting)??);
        }
        let result = Rendered::default();
        let task = self.start(owner.clone(), templates.clone(), data.clone(), result.clone());
        jobs.insert(owner.clone(), RenderJob { input, result, _task: task });
        Err(Blocked::Waiting)
    }

    /// Drops what was rendered for `owner`.
    pub fn cancel(&self, owner: &SecretOwner) {
        self.jobs.lock().remove(owner);
    }

    fn start(
        &self,
        owner: SecretOwner,
        templates: Templates,
        data: MergedItems,
        result: Rendered,
    ) -> Task {
        let (queues, lanes) = (self.queues.clone(), self.lanes.clone());
        spawn(async move {
            for failures in 1.. {
                let render = || child::render(&templates, &data);
                let attempt = lanes.run(&owner.key.namespace, render).await;
                let done = attempt.is_ok();
                *result.lock() = Some(attempt.unwrap_or_else(|error| {
                    Err(Problem::new(
                        Reason::TemplateFailed,
                        format!("cannot run the process that renders templates: {error}"),
                    ))
                }));
                queues.requeue(owner.clone());
                if done {
                    return;
                }
                tokio::time::sleep(Backoff::API.after(failures)).await;
            }
        })
    }
}
