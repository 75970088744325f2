//! Templates, rendered outside of reconciles and once for each input.

mod child;
mod language;

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use lanyard_runtime::backoff::Backoff;
use lanyard_runtime::digest::Digest;
use lanyard_runtime::{Blocked, Problem, Reason, Task, spawn};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

pub use self::child::{RENDER_COMMAND, render_in_child};
pub use self::language::Templates;
use super::owner::{OwnerQueues, SecretOwner};
use crate::data::{self, Data};

/// How many children run at once. A namespace gets one of them, so that none can take them all.
const WIDTH: usize = 2;

const INPUT_LIMIT: usize = 4 << 20;

type Rendered = Arc<Mutex<Option<Result<Data, Problem>>>>;
/// Held while a namespace has a child.
type Turn = tokio::sync::Mutex<()>;

pub struct Renderer {
    queues: OwnerQueues,
    children: Arc<Semaphore>,
    turns: Mutex<HashMap<String, Weak<Turn>>>,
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
        Self {
            queues: queues.clone(),
            children: Arc::new(Semaphore::new(WIDTH)),
            turns: Mutex::default(),
            jobs: Mutex::default(),
        }
    }

    /// What the templates of `owner` make of `data`.
    pub fn render(
        &self,
        owner: &SecretOwner,
        templates: &Templates,
        data: &Data,
    ) -> Result<Data, Blocked> {
        if templates.is_empty() {
            self.cancel(owner);
            return Ok(Data::new());
        }
        if data::size(data) > INPUT_LIMIT {
            let cause =
                format!("the templates' input is over the limit of {} MiB", INPUT_LIMIT >> 20);
            return Err(Problem::new(Reason::LimitExceeded, cause).fix("select fewer keys").into());
        }
        let sources = Digest::of_parts(templates.iter().flat_map(|(key, source)| [key, source]));
        let input = Digest::of_parts([sources, data::digest(data)]);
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
        data: Data,
        result: Rendered,
    ) -> Task {
        let (queues, children, turn) =
            (self.queues.clone(), self.children.clone(), self.turn(&owner.key.namespace));
        spawn(async move {
            for failures in 1.. {
                let attempt = {
                    let (_turn, _child) = (turn.lock().await, children.acquire().await);
                    child::render(&templates, &data).await
                };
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

    fn turn(&self, namespace: &str) -> Arc<Turn> {
        let mut turns = self.turns.lock();
        turns.retain(|_, turn| turn.strong_count() > 0);
        let turn = turns.get(namespace).and_then(Weak::upgrade).unwrap_or_default();
        turns.insert(namespace.to_owned(), Arc::downgrade(&turn));
        turn
    }
}
