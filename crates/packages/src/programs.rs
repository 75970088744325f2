//! The functions that run outside this process: Starlark, and the administrator's programs.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use lanyard_kpt::{Package, Programs, canonical_image, is_starlark};
use lanyard_runtime::child::{CallError, Limits, Options, Running, was_killed};
use lanyard_runtime::{Problem, Reason, Retry, Slot, Slots, Width};
use tokio::process::Command;
use tokio::runtime::Handle;

use crate::catalog::invalid;

/// The hidden subcommand that must call [`starlark_in_child`].
pub const STARLARK_COMMAND: &str = "run-starlark";

const STARLARK_LIMITS: Limits = Limits { mebibytes: 256, cpu_seconds: 10 };
const PROGRAM_DEADLINE: Duration = Duration::from_secs(60);

/// Each thread keeps memory of its own, so there are few.
const THREADS: usize = 4;

/// How many values a render may read and write beside others. They take about 15 MiB.
const SMALL_RENDER: usize = 25_000;

/// The namespace whose turns a command takes. It has the pool to itself.
pub const COMMAND_LINE: &str = "";

/// The ResourceList that a script leaves, or its error.
type StarlarkReply = Result<String, String>;

/// The threads that render packages, so that watches and the lease never wait for a render.
///
/// Namespaces take turns. A render that turns out to be large starts again, and only one of those
/// runs at a time, since it can take about 250 MiB.
#[derive(Clone)]
pub struct RenderPool(Arc<PoolState>);

struct PoolState {
    programs: BTreeMap<String, PathBuf>,
    threads: Slots,
    large: Slots,
    runtime: Handle,
}

/// Runs the functions of one render.
struct FunctionRunner {
    pool: Arc<PoolState>,
    was_interrupted: AtomicBool,
}

/// Why a function gave no result.
enum FunctionError {
    /// It would fail on the same input again.
    Permanent(String),
    /// It was killed or could not start, as when the pod is short of memory.
    Interrupted(String),
}

impl RenderPool {
    /// A pool in which each of `programs` stands in for an image, whatever its tag.
    pub fn new(programs: &[(String, PathBuf)]) -> Self {
        let programs =
            programs.iter().map(|(image, path)| (canonical_image(image), path.clone())).collect();
        Self(Arc::new(PoolState {
            programs,
            threads: Slots::new(Width::shared(THREADS)),
            large: Slots::new(Width::one_each(1)),
            runtime: Handle::current(),
        }))
    }

    /// Does `work`, which may run functions, in the turn of `namespace`. It may be called twice.
    pub async fn run<T, W>(&self, namespace: &str, work: W) -> Result<T, Problem>
    where
        T: Send + 'static,
        W: Fn(&dyn Programs) -> Result<T, lanyard_kpt::Error> + Send + Sync + 'static,
    {
        let (PoolState { threads, large, .. }, work) = (&*self.0, Arc::new(work));
        let (slots, trial) = (vec![threads.take(namespace).await], work.clone());
        let if_small = move |programs: &dyn Programs| {
            lanyard_kpt::within_values(SMALL_RENDER, || trial(programs)).transpose()
        };
        if let Some(done) = self.on_thread(slots, if_small).await? {
            return Ok(done);
        }
        let slots = vec![large.take(namespace).await, threads.take(namespace).await];
        self.on_thread(slots, move |programs| work(programs)).await
    }

    /// The thread holds the `slots`, since it runs on if the caller goes away.
    async fn on_thread<T: Send + 'static>(
        &self,
        slots: Vec<Slot>,
        work: impl FnOnce(&dyn Programs) -> Result<T, lanyard_kpt::Error> + Send + 'static,
    ) -> Result<T, Problem> {
        let pool = self.0.clone();
        let done = tokio::task::spawn_blocking(move || {
            let _slots = slots;
            let runner = FunctionRunner { pool, was_interrupted: AtomicBool::new(false) };
            work(&runner).map_err(|error| {
                // Not InvalidPackage, which is not rendered again until the package changes.
                if runner.was_interrupted.load(Ordering::Relaxed) {
                    return Problem::new(Reason::ApiError, error).retry(Retry::Backoff);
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

impl Programs for FunctionRunner {
    fn has(&self, image: &str) -> bool {
        is_starlark(image) || self.pool.programs.contains_key(&canonical_image(image))
    }

    fn run(&self, image: &str, resource_list: &[u8]) -> Result<Vec<u8>, String> {
        let PoolState { programs, runtime, .. } = &*self.pool;
        let result = match programs.get(&canonical_image(image)) {
            Some(path) => runtime.block_on(program(path, resource_list)),
            None => runtime.block_on(starlark(resource_list)),
        };
        result.map_err(|failure| {
            let is_interrupted = matches!(failure, FunctionError::Interrupted(_));
            self.was_interrupted.store(is_interrupted, Ordering::Relaxed);
            let (FunctionError::Permanent(why) | FunctionError::Interrupted(why)) = failure;
            why
        })
    }
}

/// A program gets nothing of the operator's environment, which may hold a token.
async fn program(path: &PathBuf, resource_list: &[u8]) -> Result<Vec<u8>, FunctionError> {
    let mut command = Command::new(path);
    command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    let running = Running::start(&mut command, Options::default()).map_err(|error| {
        let why = format!("cannot start {}: {error}; correct --function", path.display());
        FunctionError::Interrupted(why)
    })?;
    let ended = running.finish(resource_list, Package::MOST_BYTES, PROGRAM_DEADLINE).await;
    let ended = ended.map_err(|unfinished| match unfinished.error.kind() {
        ErrorKind::TimedOut => FunctionError::Permanent(format!(
            "it runs for over the limit of {} s",
            PROGRAM_DEADLINE.as_secs()
        )),
        ErrorKind::FileTooLarge => {
            FunctionError::Permanent("its output is over the limit of 64 MiB".to_owned())
        }
        _ => FunctionError::Interrupted(unfinished.error.to_string()),
    })?;
    if ended.status.success() {
        return Ok(ended.stdout.to_vec());
    }
    let why = format!("it failed ({}): {}", ended.status, ended.stderr_text());
    Err(if was_killed(ended.status) {
        FunctionError::Interrupted(why)
    } else {
        FunctionError::Permanent(why)
    })
}

async fn starlark(resource_list: &[u8]) -> Result<Vec<u8>, FunctionError> {
    let request = String::from_utf8_lossy(resource_list);
    match STARLARK_LIMITS.call::<str, StarlarkReply>(STARLARK_COMMAND, &request).await {
        Ok(reply) => reply.map(String::into_bytes).map_err(FunctionError::Permanent),
        Err(CallError::OverLimit) => Err(FunctionError::Permanent(format!(
            "the script needs over {STARLARK_LIMITS}; simplify it"
        ))),
        Err(CallError::Failed(error)) => {
            let why = format!("cannot run the script: {error}");
            match error.kind() {
                ErrorKind::TimedOut | ErrorKind::FileTooLarge => Err(FunctionError::Permanent(why)),
                _ => Err(FunctionError::Interrupted(why)),
            }
        }
    }
}

/// The whole life of the child that runs one Starlark script.
pub fn starlark_in_child() -> io::Result<()> {
    STARLARK_LIMITS.serve(|resource_list: String| -> StarlarkReply {
        let output = lanyard_kpt::run_starlark(resource_list.as_bytes());
        Ok(String::from_utf8_lossy(&output.map_err(|error| error.to_string())?).into_owned())
    })
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use lanyard_kpt::File;
    use parking_lot::Mutex;

    use super::*;

    fn package(values: usize) -> Package {
        let (mut package, text) = (Package::default(), "- a\n".repeat(values));
        package
            .insert("a.yaml", File { bytes: text.as_bytes().into(), mode: File::PLAIN })
            .unwrap();
        package
    }

    #[tokio::test]
    async fn large_renders_run_one_at_a_time_and_a_small_one_passes_them() {
        let pool = RenderPool::new(&[]);
        let (entered, mut inside) = tokio::sync::mpsc::unbounded_channel();
        let (release, released) = mpsc::channel::<()>();
        let released = Arc::new(Mutex::new(released));
        let large = |namespace| {
            let (entered, released) = (entered.clone(), released.clone());
            pool.run(namespace, move |_| {
                package(SMALL_RENDER).objects()?;
                let alone = released.try_lock().expect("two large renders at once");
                entered.send(()).unwrap();
                alone.recv().unwrap();
                Ok(())
            })
        };
        let quiet = async {
            for _ in 0..4 {
                inside.recv().await;
                pool.run("quiet", |_| package(100).objects()).await.unwrap();
                release.send(()).unwrap();
            }
            Ok(())
        };
        tokio::try_join!(large("a"), large("b"), large("c"), large("d"), quiet).unwrap();
    }
}
