//! The functions that run outside this process: Starlark, and the administrator's programs.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use lanyard_kpt::{Package, canonical_image, is_starlark};
use lanyard_runtime::child::{Limits, Running, was_killed};
use lanyard_runtime::{Problem, Reason};
use tokio::process::Command;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;

use crate::catalog::invalid;

/// The hidden subcommand that must call [`starlark_in_child`].
pub const STARLARK_COMMAND: &str = "run-starlark";

const STARLARK_LIMITS: Limits = Limits { mebibytes: 256, cpu_seconds: 10 };
const PROGRAM_DEADLINE: Duration = Duration::from_secs(60);

/// Each thread keeps memory of its own, so there are few.
const THREADS: usize = 4;

/// Where packages are rendered: off the thread that serves watches and the lease.
#[derive(Clone)]
pub struct Workshop(Arc<Tools>);

struct Tools {
    programs: BTreeMap<String, PathBuf>,
    threads: Semaphore,
    runtime: Handle,
}

/// One piece of work's use of the tools.
struct Job {
    tools: Arc<Tools>,
    was_interrupted: AtomicBool,
}

/// Why a function gave no result.
enum Failure {
    /// It would fail on the same input again.
    Lasting(String),
    /// It was killed or could not start, as when the pod is short of memory.
    Interrupted(String),
}

impl Workshop {
    /// A workshop in which each of `programs` stands in for an image, whatever its tag.
    pub fn new(programs: &[(String, PathBuf)]) -> Self {
        let programs =
            programs.iter().map(|(image, path)| (canonical_image(image), path.clone())).collect();
        Self(Arc::new(Tools {
            programs,
            threads: Semaphore::new(THREADS),
            runtime: Handle::current(),
        }))
    }

    /// Does `work`, which may run functions.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&dyn lanyard_kpt::Programs) -> Result<T, lanyard_kpt::Error> + Send + 'static,
    ) -> Result<T, Problem> {
        let (_thread, tools) = (self.0.threads.acquire().await, self.0.clone());
        let done = tokio::task::spawn_blocking(move || {
            let job = Job { tools, was_interrupted: AtomicBool::new(false) };
            work(&job).map_err(|error| {
                // An invalid package is not rendered again until it changes. This reason is retried.
                if job.was_interrupted.load(Ordering::Relaxed) {
                    return Problem::new(Reason::ApiError, error);
                }
                invalid(error)
            })
        });
        let done = done.await;
        done.map_err(|_| {
            Problem::new(Reason::InvalidPackage, "the render broke off").fix("please report this")
        })?
    }
}

impl lanyard_kpt::Programs for Job {
    fn has(&self, image: &str) -> bool {
        is_starlark(image) || self.tools.programs.contains_key(&canonical_image(image))
    }

    fn run(&self, image: &str, resource_list: &[u8]) -> Result<Vec<u8>, String> {
        let Tools { programs, runtime, .. } = &*self.tools;
        let result = match programs.get(&canonical_image(image)) {
            Some(path) => runtime.block_on(program(path, resource_list)),
            None => runtime.block_on(starlark(resource_list)),
        };
        result.map_err(|failure| {
            let is_interrupted = matches!(failure, Failure::Interrupted(_));
            self.was_interrupted.store(is_interrupted, Ordering::Relaxed);
            let (Failure::Lasting(why) | Failure::Interrupted(why)) = failure;
            why
        })
    }
}

/// A program gets nothing of the operator's environment, which may hold a token.
async fn program(path: &PathBuf, resource_list: &[u8]) -> Result<Vec<u8>, Failure> {
    let mut command = Command::new(path);
    command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    let running = Running::start(&mut command).map_err(|error| {
        let why = format!("cannot start {}: {error}; correct --function", path.display());
        Failure::Interrupted(why)
    })?;
    let ended = running.finish(resource_list, Package::MOST_BYTES as u64, PROGRAM_DEADLINE).await;
    let ended = ended.map_err(|error| match error.kind() {
        ErrorKind::TimedOut => Failure::Lasting(format!(
            "it runs for over the limit of {} s",
            PROGRAM_DEADLINE.as_secs()
        )),
        ErrorKind::FileTooLarge => {
            Failure::Lasting("its output is over the limit of 64 MiB".to_owned())
        }
        _ => Failure::Interrupted(error.to_string()),
    })?;
    if ended.status.success() {
        return Ok(ended.stdout.to_vec());
    }
    let why = format!("it failed ({}): {}", ended.status, ended.stderr);
    Err(if was_killed(ended.status) { Failure::Interrupted(why) } else { Failure::Lasting(why) })
}

async fn starlark(resource_list: &[u8]) -> Result<Vec<u8>, Failure> {
    let answer = STARLARK_LIMITS.ask(STARLARK_COMMAND, resource_list).await.map_err(|error| {
        let why = format!("cannot run the script: {error}");
        match error.kind() {
            ErrorKind::TimedOut | ErrorKind::FileTooLarge => Failure::Lasting(why),
            _ => Failure::Interrupted(why),
        }
    })?;
    let result = serde_json::from_slice::<Result<String, String>>(&answer)
        .unwrap_or_else(|_| Err(format!("the script needs over {STARLARK_LIMITS}; simplify it")));
    result.map(String::into_bytes).map_err(Failure::Lasting)
}

/// The whole life of the child that runs one Starlark script.
pub fn starlark_in_child() -> io::Result<()> {
    STARLARK_LIMITS.answer(|input| {
        let result = lanyard_kpt::run_starlark(input).map_err(|error| error.to_string());
        Ok(serde_json::to_vec(&result.map(|output| String::from_utf8_lossy(&output).into_owned()))?)
    })
}
