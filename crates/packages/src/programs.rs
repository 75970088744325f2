//! The functions that run outside this process: Starlark, and the administrator's programs.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use lanyard_kpt::{Package, canonical_image, is_starlark};
use lanyard_runtime::child::{Limits, Running};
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
        let done = tokio::task::spawn_blocking(move || work(&*tools)).await;
        done.map_err(|_| {
            Problem::new(Reason::InvalidPackage, "the render broke off; please report this")
        })?
        .map_err(invalid)
    }
}

impl lanyard_kpt::Programs for Tools {
    fn has(&self, image: &str) -> bool {
        is_starlark(image) || self.programs.contains_key(&canonical_image(image))
    }

    fn run(&self, image: &str, resource_list: &[u8]) -> Result<Vec<u8>, String> {
        match self.programs.get(&canonical_image(image)) {
            Some(path) => self.runtime.block_on(program(path, resource_list)),
            None => self.runtime.block_on(starlark(resource_list)),
        }
    }
}

/// A program gets nothing of the operator's environment, which may hold a token.
async fn program(path: &PathBuf, resource_list: &[u8]) -> Result<Vec<u8>, String> {
    let mut command = Command::new(path);
    command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    let running = Running::start(&mut command)
        .map_err(|error| format!("cannot start {}: {error}; correct --function", path.display()))?;
    let ended = running.finish(resource_list, Package::MOST_BYTES as u64, PROGRAM_DEADLINE).await;
    let ended = ended.map_err(|error| match error.kind() {
        ErrorKind::TimedOut => {
            format!("it runs for over the limit of {} s", PROGRAM_DEADLINE.as_secs())
        }
        ErrorKind::FileTooLarge => "its output is over the limit of 64 MiB".to_owned(),
        _ => error.to_string(),
    })?;
    if ended.status.success() {
        Ok(ended.stdout.to_vec())
    } else {
        Err(format!("it failed ({}): {}", ended.status, ended.stderr))
    }
}

async fn starlark(resource_list: &[u8]) -> Result<Vec<u8>, String> {
    let answer = STARLARK_LIMITS.ask(STARLARK_COMMAND, resource_list).await;
    let answer = answer.map_err(|error| format!("cannot run the script: {error}"))?;
    let result = serde_json::from_slice::<Result<String, String>>(&answer);
    result
        .map_err(|_| format!("the script needs over {STARLARK_LIMITS}; simplify it"))?
        .map(String::into_bytes)
}

/// The whole life of the child that runs one Starlark script.
pub fn starlark_in_child() -> io::Result<()> {
    STARLARK_LIMITS.answer(|input| {
        let result = lanyard_kpt::run_starlark(input).map_err(|error| error.to_string());
        Ok(serde_json::to_vec(&result.map(|output| String::from_utf8_lossy(&output).into_owned()))?)
    })
}
