//! Running a program within a deadline and caps on its output.

use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use zeroize::Zeroizing;

/// Enough for most output. A buffer that grows leaves copies of a secret that nobody wipes.
const STDOUT_CAPACITY: usize = 64 << 10;

/// How long to go on reading [`Stderr::Tail`] from a helper that the program has left running.
const LINGER: Duration = Duration::from_millis(100);

/// How a program is started.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Its process group, which decides what is killed with it.
    pub group: Group,
    /// Whether it can be given input.
    pub stdin: Stdin,
    /// What is kept of its standard error.
    pub stderr: Stderr,
}

/// A program's process group. The program itself is always killed when [`Running`] is dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    /// A group of its own, all of which is killed.
    Own,
    /// A group of its own, whose other members are left to see their input end and clean up.
    Detached,
    /// The caller's group. Only that can ask for a password at the terminal.
    Inherited,
}

/// A program's standard input.
#[derive(Clone, Copy, Debug)]
pub enum Stdin {
    /// A pipe from this process.
    Pipe,
    /// `/dev/null`.
    Null,
}

/// What is kept of a program's standard error. The rest is read and dropped, so it never blocks.
#[derive(Clone, Copy, Debug)]
pub enum Stderr {
    /// Nothing.
    Discard,
    /// This many bytes from the start. The program has not ended until the stream has.
    Head(u64),
    /// At most this many bytes from the end, in whole words. A helper that outlives the program
    /// and keeps the stream open is not waited for.
    Tail(usize),
}

impl Default for Options {
    fn default() -> Self {
        Self { group: Group::Own, stdin: Stdin::Pipe, stderr: Stderr::Head(64 << 10) }
    }
}

/// A program that is killed if this is dropped before it has ended.
#[derive(Debug)]
pub struct Running {
    child: Child,
    options: Options,
}

/// A program that ran to its end, successfully or not.
pub struct Ended {
    /// The exit code, or the signal that ended it.
    pub status: ExitStatus,
    /// All of its standard output, which may hold a secret.
    pub stdout: Zeroizing<Vec<u8>>,
    /// What [`Options::stderr`] keeps.
    pub stderr: Vec<u8>,
}

/// A program that was killed before its end.
pub struct Unfinished {
    /// Of the kind `TimedOut` after the deadline, and `FileTooLarge` after too much output.
    pub error: io::Error,
    /// What [`Options::stderr`] had kept by then.
    pub stderr: Vec<u8>,
}

impl Ended {
    /// Its standard error, for a message.
    pub fn stderr_text(&self) -> String {
        String::from_utf8_lossy(&self.stderr).trim().to_owned()
    }
}

impl Options {
    /// Sets the streams and the process group of `command`. Its standard output is always piped.
    pub fn configure(self, command: &mut Command) -> &mut Command {
        command.stdout(Stdio::piped()).kill_on_drop(true);
        command.stdin(match self.stdin {
            Stdin::Pipe => Stdio::piped(),
            Stdin::Null => Stdio::null(),
        });
        command.stderr(match self.stderr {
            Stderr::Discard => Stdio::null(),
            Stderr::Head(_) | Stderr::Tail(_) => Stdio::piped(),
        });
        if self.group == Group::Inherited { command } else { command.process_group(0) }
    }
}

impl Running {
    /// Configures `command` with `options`, and starts it.
    pub fn start(command: &mut Command, options: Options) -> io::Result<Self> {
        Self::start_configured(options.configure(command), options)
    }

    /// Starts a command after [`Options::configure`], for a caller that redirects a stream itself.
    pub fn start_configured(command: &mut Command, options: Options) -> io::Result<Self> {
        Ok(Self { child: command.spawn()?, options })
    }

    /// The process ID, until the program has been waited for.
    pub fn pid(&self) -> Option<Pid> {
        Pid::from_raw(self.child.id()?.try_into().ok()?)
    }

    /// Whether the program has yet to end.
    pub fn is_alive(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    /// Its input and output, for a caller that talks to it while it runs. This works once.
    pub fn take_pipes(&mut self) -> io::Result<(ChildStdin, ChildStdout)> {
        let pipes = self.child.stdin.take().zip(self.child.stdout.take());
        pipes.ok_or_else(|| io::ErrorKind::BrokenPipe.into())
    }

    /// Gives it `input`, and waits up to `deadline` for its end and `max_stdout` bytes of output.
    pub async fn finish(
        mut self,
        input: &[u8],
        max_stdout: usize,
        deadline: Duration,
    ) -> Result<Ended, Unfinished> {
        let mut stderr = Vec::new();
        let work = tokio::time::timeout(deadline, self.communicate(input, max_stdout, &mut stderr));
        match work.await.map_err(io::Error::from).flatten() {
            Ok((status, stdout)) => Ok(Ended { status, stdout, stderr }),
            Err(error) => Err(Unfinished { error, stderr }),
        }
    }

    async fn communicate(
        &mut self,
        input: &[u8],
        max_stdout: usize,
        kept: &mut Vec<u8>,
    ) -> io::Result<(ExitStatus, Zeroizing<Vec<u8>>)> {
        let Self { child, options } = self;
        let (stdin, stdout, stderr) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let exchange = async {
            let ((), output) = tokio::try_join!(write(stdin, input), read(stdout, max_stdout))?;
            io::Result::Ok(output)
        };
        match (options.stderr, stderr) {
            (Stderr::Head(limit), Some(stderr)) => {
                let (output, ()) = tokio::try_join!(exchange, keep_head(stderr, limit, kept))?;
                Ok((child.wait().await?, output))
            }
            (Stderr::Tail(limit), Some(stderr)) => {
                let listening = keep_tail(stderr, limit, kept);
                let ending = async {
                    let output = exchange.await?;
                    io::Result::Ok((child.wait().await?, output))
                };
                tokio::pin!(listening, ending);
                tokio::select! {
                    () = &mut listening => ending.await,
                    ended = &mut ending => {
                        _ = tokio::time::timeout(LINGER, listening).await;
                        ended
                    }
                }
            }
            _ => {
                let output = exchange.await?;
                Ok((child.wait().await?, output))
            }
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // There is an ID only until the program has been waited for, so it is never another's.
        if let Some(pid) = self.pid().filter(|_| self.options.group == Group::Own) {
            _ = kill_process_group(pid, Signal::KILL);
        }
    }
}

async fn write(stdin: Option<ChildStdin>, input: &[u8]) -> io::Result<()> {
    if let Some(mut stdin) = stdin {
        // A program that stops reading shows why in its exit status.
        _ = stdin.write_all(input).await;
    }
    Ok(())
}

async fn read(stdout: Option<ChildStdout>, limit: usize) -> io::Result<Zeroizing<Vec<u8>>> {
    let mut bytes = Zeroizing::new(Vec::with_capacity(STDOUT_CAPACITY.min(limit)));
    if let Some(stdout) = stdout {
        stdout.take(limit as u64 + 1).read_to_end(&mut bytes).await?;
    }
    if bytes.len() > limit { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(bytes) }
}

async fn keep_head(mut stderr: ChildStderr, limit: u64, head: &mut Vec<u8>) -> io::Result<()> {
    (&mut stderr).take(limit).read_to_end(head).await?;
    tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await.map(drop)
}

async fn keep_tail(mut stderr: ChildStderr, limit: usize, tail: &mut Vec<u8>) {
    while stderr.read_buf(tail).await.is_ok_and(|read| read > 0) {
        if let excess @ 1.. = tail.len().saturating_sub(limit) {
            // Cutting between words leaves no end of a token that is too short to be redacted.
            let space = tail.iter().skip(excess).position(u8::is_ascii_whitespace);
            tail.drain(..space.map_or(tail.len(), |offset| excess + offset));
        }
        tail.reserve(limit);
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncBufReadExt, BufReader};

    use super::*;

    const DEADLINE: Duration = Duration::from_secs(60);

    fn start(script: &str, options: Options) -> Running {
        Running::start(Command::new("sh").args(["-c", script]), options).unwrap()
    }

    async fn run(script: &str, input: &[u8], deadline: Duration) -> io::Result<Ended> {
        let ended = start(script, Options::default()).finish(input, 1 << 20, deadline).await;
        ended.map_err(|unfinished| unfinished.error)
    }

    #[tokio::test]
    async fn a_program_is_bounded_in_output_and_time() {
        let input = vec![b'a'; 1 << 20];
        let ended = run("cat; yes | head -c 200000 >&2; exit 3", &input, DEADLINE).await.unwrap();
        assert_eq!((&*ended.stdout, ended.status.code()), (&input, Some(3)));
        assert_eq!(ended.stderr_text().len(), (64 << 10) - 1);

        let kind = |ended: io::Result<Ended>| ended.err().map(|error| error.kind());
        assert_eq!(kind(run("yes", b"", DEADLINE).await), Some(io::ErrorKind::FileTooLarge));
        let soon = Duration::from_millis(50);
        assert_eq!(kind(run("sleep 600", b"", soon).await), Some(io::ErrorKind::TimedOut));
    }

    #[tokio::test]
    async fn each_mode_keeps_its_part_of_stderr() {
        for (stderr, expected) in
            [(Stderr::Discard, ""), (Stderr::Head(5), "one t"), (Stderr::Tail(8), "three")]
        {
            let running =
                start("printf 'one two three' >&2", Options { stderr, ..Options::default() });
            let ended = running.finish(b"", 0, DEADLINE).await.ok().unwrap();
            assert_eq!(ended.stderr_text(), expected, "{stderr:?}");
        }
    }

    #[tokio::test]
    async fn the_tail_of_stderr_outlasts_a_failure() {
        let options = Options { stderr: Stderr::Tail(64), ..Options::default() };
        let failed = start("printf why >&2; yes", options).finish(b"", 16, DEADLINE).await;
        let Unfinished { error, stderr } = failed.err().unwrap();
        assert_eq!((error.kind(), &stderr[..]), (io::ErrorKind::FileTooLarge, &b"why"[..]));
    }

    #[tokio::test]
    async fn only_a_detached_programs_helpers_get_to_clean_up() {
        for (group, expected) in [(Group::Own, None), (Group::Detached, Some("cleaned"))] {
            let script = "(echo ready; read -r _; echo cleaned); true";
            let mut running = start(script, Options { group, ..Options::default() });
            let (stdin, stdout) = running.take_pipes().unwrap();
            let mut lines = BufReader::new(stdout).lines();
            assert_eq!(lines.next_line().await.unwrap().as_deref(), Some("ready"));
            drop((running, stdin));
            assert_eq!(lines.next_line().await.unwrap().as_deref(), expected, "{group:?}");
        }
    }
}
