//! Running what a tenant wrote in a child process of this binary.
//!
//! No allocation can be refused safely inside the operator, and no loop stopped. The kernel's limits
//! on a child can do both.

use std::fmt;
use std::io::{self, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process_group, setrlimit};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};
use zeroize::Zeroizing;

const DEADLINE: Duration = Duration::from_secs(60);
const KEPT_STDERR: u64 = 64 << 10;

/// What one child may use.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Its memory.
    pub mebibytes: u64,
    /// Its processor time.
    pub cpu_seconds: u64,
}

impl Limits {
    /// Has the hidden subcommand `command`, which calls [`Limits::answer`], answer `input`. The
    /// answer of a child that passed a limit is empty or cut short. A child that somebody else
    /// killed, as the kernel does when the pod is short of memory, is an error worth a retry.
    pub async fn ask(&self, command: &str, input: &[u8]) -> io::Result<Zeroizing<Vec<u8>>> {
        let mut child = Command::new(own_binary()?);
        child.arg(command).env_clear();
        let ended =
            Running::start(&mut child)?.finish(input, self.mebibytes << 20, DEADLINE).await?;
        if was_killed(ended.status) {
            let message = format!("the process was killed ({})", ended.status);
            return Err(io::Error::new(io::ErrorKind::Interrupted, message));
        }
        Ok(ended.stdout)
    }

    /// The child's whole life: limits itself, reads its input, and writes what `work` makes of it.
    pub fn answer(&self, work: impl FnOnce(&[u8]) -> io::Result<Vec<u8>>) -> io::Result<()> {
        // A core dump would hold the input.
        // At its soft limit on time a child gets SIGXCPU. At the hard one it would get SIGKILL.
        let limits = [
            (Resource::Core, 0, 0),
            (Resource::Cpu, self.cpu_seconds, 1),
            (Resource::Data, self.mebibytes << 20, 0),
        ];
        for (resource, limit, margin) in limits {
            // Whoever started the operator may have allowed less, and that cannot be raised.
            let hard = getrlimit(resource).maximum.unwrap_or(u64::MAX).min(limit + margin);
            let soft = hard.saturating_sub(margin);
            setrlimit(resource, Rlimit { current: Some(soft), maximum: Some(hard) })?;
        }
        let mut input = Vec::new();
        io::stdin().read_to_end(&mut input)?;
        let mut stdout = io::stdout();
        stdout.write_all(&work(&input)?).and_then(|()| stdout.flush())
    }
}

/// Whether a signal ended a child that none of its limits raises.
pub fn was_killed(status: ExitStatus) -> bool {
    let of_limits = [Signal::XCPU, Signal::ABORT, Signal::SEGV, Signal::BUS].map(Signal::as_raw);
    status.signal().is_some_and(|signal| !of_limits.contains(&signal))
}

impl fmt::Display for Limits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the limit of {} MiB or {} s", self.mebibytes, self.cpu_seconds)
    }
}

/// A program in a process group of its own, all of which is killed if this is dropped early.
pub struct Running(Child);

/// How a program ended.
pub struct Ended {
    /// Its exit status.
    pub status: ExitStatus,
    /// Its output.
    pub stdout: Zeroizing<Vec<u8>>,
    /// The start of what it said.
    pub stderr: String,
}

impl Running {
    /// Starts `command`.
    pub fn start(command: &mut Command) -> io::Result<Self> {
        Self::start_in_foreground(command.process_group(0))
    }

    /// Starts a command that may ask at the terminal, which only the caller's own group can.
    pub fn start_in_foreground(command: &mut Command) -> io::Result<Self> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.kill_on_drop(true).spawn().map(Self)
    }

    /// Its process ID.
    pub fn pid(&self) -> Option<Pid> {
        Pid::from_raw(self.0.id()?.try_into().ok()?)
    }

    /// Gives it `input` and waits for its end. The error is `TimedOut` after `deadline`, and
    /// `FileTooLarge` after `most` bytes of output.
    pub async fn finish(
        mut self,
        input: &[u8],
        most: u64,
        deadline: Duration,
    ) -> io::Result<Ended> {
        let (stdin, stdout, stderr) =
            (self.0.stdin.take(), self.0.stdout.take(), self.0.stderr.take());
        let write = async {
            if let Some(mut stdin) = stdin {
                // A program that ends early shows that in its status.
                _ = stdin.write_all(input).await;
            }
            Ok(())
        };
        let read = async {
            let bytes = Zeroizing::new(head(stdout, most + 1).await?.0);
            if bytes.len() as u64 > most {
                Err(io::ErrorKind::FileTooLarge.into())
            } else {
                Ok(bytes)
            }
        };
        let listen = async {
            let (bytes, rest) = head(stderr, KEPT_STDERR).await?;
            if let Some(mut rest) = rest {
                tokio::io::copy(&mut rest, &mut tokio::io::sink()).await?;
            }
            io::Result::Ok(String::from_utf8_lossy(&bytes).trim().to_owned())
        };
        let whole = async {
            let ((), stdout, stderr) = tokio::try_join!(write, read, listen)?;
            Ok(Ended { status: self.0.wait().await?, stdout, stderr })
        };
        tokio::time::timeout(deadline, whole).await?
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // There is an ID only until the program has been waited for, so it is never another's.
        if let Some(pid) = self.pid() {
            _ = kill_process_group(pid, Signal::KILL);
        }
    }
}

/// The first `most` bytes of `pipe`, and the rest of it.
async fn head<R: AsyncRead + Unpin>(
    mut pipe: Option<R>,
    most: u64,
) -> io::Result<(Vec<u8>, Option<R>)> {
    let mut bytes = Vec::new();
    if let Some(pipe) = &mut pipe {
        pipe.take(most).read_to_end(&mut bytes).await?;
    }
    Ok((bytes, pipe))
}

/// On Linux this is the running binary even after an upgrade has replaced its file.
fn own_binary() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn run(script: &str, input: &[u8], deadline: Duration) -> io::Result<Ended> {
        Running::start(Command::new("sh").args(["-c", script]))?
            .finish(input, 1 << 20, deadline)
            .await
    }

    #[tokio::test]
    async fn a_kill_is_told_from_a_limit() {
        for (script, killed) in [
            ("kill -KILL $$", true),
            ("kill -TERM $$", true),
            ("ulimit -c 0; kill -XCPU $$", false),
            ("ulimit -c 0; kill -ABRT $$", false),
            ("exit 101", false),
        ] {
            let ended = run(script, b"", DEADLINE).await.unwrap();
            assert_eq!(was_killed(ended.status), killed, "{script}");
        }
    }

    #[tokio::test]
    async fn a_program_is_bounded_in_output_and_time() {
        let input = vec![b'a'; 1 << 20];
        let ended = run("cat; yes | head -c 200000 >&2; exit 3", &input, DEADLINE).await.unwrap();
        assert_eq!((&*ended.stdout, ended.status.code()), (&input, Some(3)));
        assert_eq!(ended.stderr.len() as u64, KEPT_STDERR - 1);

        let kind = |ended: io::Result<Ended>| ended.err().map(|error| error.kind());
        assert_eq!(kind(run("yes", b"", DEADLINE).await), Some(io::ErrorKind::FileTooLarge));
        let soon = Duration::from_millis(50);
        assert_eq!(kind(run("sleep 600", b"", soon).await), Some(io::ErrorKind::TimedOut));
    }
}
