//! Running what a tenant wrote in a child process of this binary.
//!
//! No allocation can be refused safely inside the operator, and no loop stopped. The kernel's limits
//! on a child can do both. The request and the reply are JSON, on the child's standard streams.

use std::fmt;
use std::io::{self, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::process::Command;
use zeroize::Zeroizing;

use super::running::{Options, Running};

const DEADLINE: Duration = Duration::from_secs(60);

/// What one child may use.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The most memory that it can allocate, which also caps its reply.
    pub mebibytes: u32,
    /// The most processor time. Waiting for a busy processor does not count.
    pub cpu_seconds: u64,
}

/// Why a child gave no reply.
#[derive(Debug)]
pub enum CallError {
    /// It passed one of its limits, and would again for the same request.
    OverLimit,
    /// It could not start or finish, or somebody else killed it, as the kernel does when the pod
    /// is short of memory.
    Failed(io::Error),
}

impl Limits {
    /// Runs the hidden `subcommand`, which must call [`Limits::serve`] with matching types.
    pub async fn call<In: Serialize + ?Sized, Out: DeserializeOwned>(
        &self,
        subcommand: &str,
        request: &In,
    ) -> Result<Out, CallError> {
        let request = serde_json::to_vec(request).map_err(|error| CallError::Failed(error.into()));
        let reply = self.ask(subcommand, &Zeroizing::new(request?)).await;
        // A child that passes a limit dies, so its reply is empty or cut short.
        serde_json::from_slice(&reply.map_err(CallError::Failed)?).map_err(|_| CallError::OverLimit)
    }

    /// The child's whole life: limits itself, reads the request, and writes what `work` returns.
    pub fn serve<In: DeserializeOwned, Out: Serialize>(
        &self,
        work: impl FnOnce(In) -> Out,
    ) -> io::Result<()> {
        self.impose()?;
        let request = {
            let mut json = Vec::new();
            io::stdin().read_to_end(&mut json)?;
            serde_json::from_slice(&json)?
        };
        let mut stdout = io::stdout();
        stdout.write_all(&serde_json::to_vec(&work(request))?).and_then(|()| stdout.flush())
    }

    async fn ask(&self, subcommand: &str, request: &[u8]) -> io::Result<Zeroizing<Vec<u8>>> {
        let mut command = Command::new(own_binary()?);
        let running = Running::start(command.arg(subcommand).env_clear(), Options::default())?;
        let ended = running.finish(request, (self.mebibytes as usize) << 20, DEADLINE).await;
        let ended = ended.map_err(|unfinished| unfinished.error)?;
        if was_killed(ended.status) {
            let message = format!("the process was killed ({})", ended.status);
            return Err(io::Error::new(io::ErrorKind::Interrupted, message));
        }
        Ok(ended.stdout)
    }

    fn impose(&self) -> io::Result<()> {
        // A core dump would hold the request.
        // At its soft limit on time a child gets SIGXCPU. At the hard one it would get SIGKILL.
        let limits = [
            (Resource::Core, 0, 0),
            (Resource::Cpu, self.cpu_seconds, 1),
            (Resource::Data, u64::from(self.mebibytes) << 20, 0),
        ];
        for (resource, limit, margin) in limits {
            // Whoever started the operator may have allowed less, and that cannot be raised.
            let hard = getrlimit(resource).maximum.unwrap_or(u64::MAX).min(limit + margin);
            let soft = hard.saturating_sub(margin);
            setrlimit(resource, Rlimit { current: Some(soft), maximum: Some(hard) })?;
        }
        Ok(())
    }
}

impl fmt::Display for Limits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the limit of {} MiB or {} s", self.mebibytes, self.cpu_seconds)
    }
}

/// Whether a child was ended by a signal that none of its limits raises.
pub fn was_killed(status: ExitStatus) -> bool {
    let of_limits = [Signal::XCPU, Signal::ABORT, Signal::SEGV, Signal::BUS].map(Signal::as_raw);
    status.signal().is_some_and(|signal| !of_limits.contains(&signal))
}

/// On Linux this is the running binary even after an upgrade has replaced its file.
fn own_binary() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_kill_is_told_from_a_limit() {
        for (script, killed) in [
            ("kill -KILL $$", true),
            ("kill -TERM $$", true),
            ("ulimit -c 0; kill -XCPU $$", false),
            ("ulimit -c 0; kill -ABRT $$", false),
            ("exit 101", false),
        ] {
            let status = Command::new("sh").args(["-c", script]).status().await.unwrap();
            assert_eq!(was_killed(status), killed, "{script}");
        }
    }
}
