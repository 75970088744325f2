//! Templates, rendered outside of reconciles and once for each input.

mod child;
mod language;

use std::sync::Arc;
use std::time::Duration;

use lanyard_runtime::backoff::Backoff;
use lanyard_runtime::child::Lanes;
use lanyard_runtime::digest::Digest;
use lanyard_runtime::{Blocked, Problem, Reason, Task, spawn};
use parking_lot::Mutex;

pub use self::child::{RENDER_COMMAND, render_in_child};
pub use self::language::Templates;
use super::merged::MergedItems;
use super::owner::{OwnerQueues, SecretOwner};
use super::per_cluster::ClusterFacts;
use crate::data::Data;

const INPUT_LIMIT: usize = 4 << 20;

/// An owner with a value for each cluster hears of its results in batches, since it goes through all
/// its clusters each time.
const BATCH: Duration = Duration::from_millis(200);

type Rendered = Arc<Mutex<Option<Result<Data, Problem>>>>;

pub struct Renderer {
    queues: OwnerQueues,
    lanes: Arc<Lanes>,
}

/// The rendering of one input, or its result. Dropping it stops the work.
pub struct RenderJob {
    input: Digest,
    result: Rendered,
    _task: Task,
}

impl Renderer {
    /// An owner is requeued when its templates have been rendered.
    pub fn new(queues: &OwnerQueues) -> Self {
        Self { queues: queues.clone(), lanes: Arc::default() }
    }

    /// What the templates of `owner` make of `data`. `job` is replaced unless it is for the same input.
    pub fn render(
        &self,
        job: &mut Option<RenderJob>,
        owner: &SecretOwner,
        templates: &Templates,
        data: &MergedItems,
        cluster: Option<&Arc<ClusterFacts>>,
    ) -> Result<Data, Blocked> {
        if templates.is_empty() {
            *job = None;
            return Ok(Data::new());
        }
        if data.size() > INPUT_LIMIT {
            let cause =
                format!("the templates' input is over the limit of {} MiB", INPUT_LIMIT >> 20);
            return Err(Problem::new(Reason::LimitExceeded, cause).fix("select fewer keys").into());
        }
        let sources = Digest::of_parts(templates.iter().flat_map(|(key, source)| [key, source]));
        let input = Digest::of_parts([sources, data.digest()]);
        if let Some(job) = job.as_ref().filter(|job| job.input == input) {
            return Ok(job.result.lock().clone().ok_or(Blocked::Waiting)??);
        }
        let result = Rendered::default();
        let (templates, data, cluster) = (templates.clone(), data.clone(), cluster.cloned());
        let task = self.start(owner.clone(), templates, data, cluster, result.clone());
        *job = Some(RenderJob { input, result, _task: task });
        Err(Blocked::Waiting)
    }

    fn start(
        &self,
        owner: SecretOwner,
        templates: Templates,
        data: MergedItems,
        cluster: Option<Arc<ClusterFacts>>,
        result: Rendered,
    ) -> Task {
        let (queues, lanes) = (self.queues.clone(), self.lanes.clone());
        spawn(async move {
            for failures in 1.. {
                let render = || child::render(&templates, &data, cluster.as_deref());
                let attempt = lanes.run(&owner.key.namespace, render).await;
                let done = attempt.is_ok();
                *result.lock() = Some(attempt.unwrap_or_else(|error| {
                    Err(Problem::new(
                        Reason::TemplateFailed,
                        format!("cannot run the process that renders templates: {error}"),
                    ))
                }));
                match cluster {
                    Some(_) => queues.requeue_within(owner.clone(), BATCH),
                    None => queues.requeue(owner.clone()),
                }
                if done {
                    return;
                }
                tokio::time::sleep(Backoff::API.after(failures)).await;
            }
        })
    }
}
