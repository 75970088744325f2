//! Templates, rendered away from the passes and once for each input.

mod child;
mod language;

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use lanyard_runtime::backoff::Backoff;
use lanyard_runtime::digest::Digest;
use lanyard_runtime::{Blocked, Key, Problem, Queue, Reason, Task, spawn};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

pub use self::child::{RENDER_COMMAND, render_in_child};
pub use self::language::Templates;
use crate::data::{self, Data};

/// How many children run at once. A namespace gets one of them, so that none can take them all.
const WIDTH: usize = 2;

const INPUT_LIMIT: usize = 4 << 20;

type Rendered = Arc<Mutex<Option<Result<Data, Problem>>>>;
type Turn = tokio::sync::Mutex<()>;

pub struct Renderer {
    queue: Queue<Key>,
    children: Arc<Semaphore>,
    turns: Mutex<HashMap<String, Weak<Turn>>>,
    jobs: Mutex<HashMap<Key, Job>>,
}

struct Job {
    input: Digest,
    result: Rendered,
    _task: Task,
}

impl Renderer {
    /// An object is pushed to `queue` when its templates have been rendered.
    pub fn new(queue: &Queue<Key>) -> Self {
        Self {
            queue: queue.clone(),
            children: Arc::new(Semaphore::new(WIDTH)),
            turns: Mutex::default(),
            jobs: Mutex::default(),
        }
    }

    /// What the templates of the object at `key` make of `data`.
    pub fn render(&self, key: &Key, templates: &Templates, data: &Data) -> Result<Data, Blocked> {
        if templates.is_empty() {
            self.cancel(key);
            return Ok(Data::new());
        }
        if data::size(data) > INPUT_LIMIT {
            let message = format!(
                "the templates' input is over the limit of {} MiB; select fewer keys",
                INPUT_LIMIT >> 20
            );
            return Err(Problem::new(Reason::LimitExceeded, message).into());
        }
        let sources = Digest::of_parts(templates.iter().flat_map(|(key, source)| [key, source]));
        let input = Digest::of_parts([sources, data::digest(data)]);
        let mut jobs = self.jobs.lock();
        if let Some(job) = jobs.get(key).filter(|job| job.input == input) {
            return Ok(job.result.lock().clone().ok_or(Blocked::Waiting)??);
        }
        let result = Rendered::default();
        let task = self.start(key.clone(), templates.clone(), data.clone(), result.clone());
        jobs.insert(key.clone(), Job { input, result, _task: task });
        Err(Blocked::Waiting)
    }

    /// Drops what was rendered for the object at `key`.
    pub fn cancel(&self, key: &Key) {
        self.jobs.lock().remove(key);
    }

    fn start(&self, key: Key, templates: Templates, data: Data, result: Rendered) -> Task {
        let (queue, children, turn) =
            (self.queue.clone(), self.children.clone(), self.turn(&key.namespace));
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
                queue.push(key.clone());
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
