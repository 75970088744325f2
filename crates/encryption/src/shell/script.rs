//! Running a shell script, and telling its output from that of login scripts.

use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use lanyard_runtime::child::{Ended, Group, Options, Running, Stderr, Stdin};
use lanyard_runtime::duration;
use ring::rand::{SystemRandom, generate};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout, Command};
use tokio::time::timeout;
use zeroize::Zeroizing;

/// On the command line of every script, so that a search for processes can leave them out.
pub(super) const TAG: &str = "lanyard-host-script";

/// How long anything but a user's command may take.
pub(super) const DEADLINE: Duration = Duration::from_secs(60);

/// The status with which a script says no: absent, taken, or not as expected.
pub(super) const NO: u8 = 3;

/// Ends a script that lasts until our end of its input closes, which even SIGKILL brings about.
pub(super) const HOLD: &str = r#"echo "$mark held"; cat >/dev/null"#;

/// Far more than any configuration file or list of processes.
const OUTPUT_LIMIT: usize = 256 << 20;

/// A signal to our whole group must miss a script, so that it sees its input end and cleans up.
const OPTIONS: Options =
    Options { group: Group::Detached, stdin: Stdin::Pipe, stderr: Stderr::Head(1 << 20) };

/// A script with its arguments, whose output lies between two random marks.
pub(super) struct Script {
    mark: String,
    words: Vec<String>,
}

/// What a script that ran to its end gave.
pub(super) struct Output {
    pub(super) status: u8,
    pub(super) stdout: Zeroizing<Vec<u8>>,
    pub(super) stderr: String,
}

/// A script that has reached [`HOLD`].
#[derive(Debug)]
pub(super) struct HeldScript {
    child: Running,
    _stdin: ChildStdin,
    _stdout: BufReader<ChildStdout>,
}

impl Script {
    /// `body` runs under `set -e`, and sees `args` as `$1` and onwards.
    pub(super) fn new(body: &str, args: &[&str]) -> Result<Self> {
        let random = generate::<[u8; 12]>(&SystemRandom::new());
        let mark = hex::encode(random.map_err(|_| anyhow!("no random numbers"))?.expose());
        let text = format!(
            "mark={mark} no={NO}; echo $mark; echo $mark >&2; (set -e; {body}\n); echo \"$mark $?\""
        );
        let words = ["/bin/sh", "-c", &text, TAG].into_iter().chain(args.iter().copied());
        Ok(Self { words: words.map(str::to_owned).collect(), mark })
    }

    /// The program and arguments that run it.
    pub(super) fn words(&self) -> impl Iterator<Item = &str> {
        self.words.iter().map(String::as_str)
    }

    /// Runs `command`, which was made from [`words`](Self::words), to its end.
    pub(super) async fn run(
        &self,
        mut command: Command,
        input: &[u8],
        deadline: Duration,
    ) -> Result<Output> {
        let ended = finish(start(&mut command)?, input, deadline).await?;
        self.output(&ended.stdout, &ended.stderr)
    }

    /// Runs `command` until the script holds, or else to its end.
    pub(super) async fn hold(&self, mut command: Command) -> Result<Result<HeldScript, Output>> {
        let mut child = start(&mut command)?;
        let (stdin, stdout) = child.take_pipes()?;
        let (marker, mut reader, mut seen) =
            (format!("{} held\n", self.mark), BufReader::new(stdout), Vec::new());
        let work = async {
            while reader.read_until(b'\n', &mut seen).await? > 0 {
                if seen.ends_with(marker.as_bytes()) {
                    return Ok(Ok(HeldScript { child, _stdin: stdin, _stdout: reader }));
                }
            }
            drop(stdin);
            self.output(&seen, &finish(child, b"", DEADLINE).await?.stderr).map(Err)
        };
        timeout(DEADLINE, work).await.map_err(|_| late(DEADLINE))?
    }

    fn output(&self, stdout: &[u8], stderr: &[u8]) -> Result<Output> {
        let (start, end) = (format!("{}\n", self.mark), format!("{} ", self.mark));
        let stderr = split(stderr, start.as_bytes()).map_or(stderr, |(_, ours)| ours);
        let stderr = String::from_utf8_lossy(stderr).trim().to_owned();
        let framed = || {
            let (ours, rest) = split(split(stdout, start.as_bytes())?.1, end.as_bytes())?;
            Some((ours, str::from_utf8(split(rest, b"\n")?.0).ok()?.parse().ok()?))
        };
        match framed() {
            Some((ours, status)) => Ok(Output { status, stdout: ours.to_vec().into(), stderr }),
            None if stderr.is_empty() => bail!("the command was cut short"),
            None => bail!("{stderr}"),
        }
    }
}

impl Output {
    /// What the script printed, or `None` if it said [`NO`].
    pub(super) fn answer(self) -> Result<Option<Zeroizing<Vec<u8>>>> {
        match self.status {
            0 => Ok(Some(self.stdout)),
            NO => Ok(None),
            status if self.stderr.is_empty() => bail!("the command ended with status {status}"),
            _ => bail!("{}", self.stderr),
        }
    }
}

impl HeldScript {
    /// Whether the script still runs.
    pub(super) fn is_alive(&mut self) -> bool {
        self.child.is_alive()
    }
}

/// A command with three pipes, which is killed when dropped.
pub(super) fn command(program: &str) -> Command {
    let mut command = Command::new(program);
    OPTIONS.configure(&mut command);
    command
}

fn start(command: &mut Command) -> Result<Running> {
    let program = command.as_std().get_program().display().to_string();
    Running::start_configured(command, OPTIONS)
        .map_err(|error| anyhow!("cannot start {program}: {error}; install it"))
}

async fn finish(child: Running, input: &[u8], deadline: Duration) -> Result<Ended> {
    let ended = child.finish(input, OUTPUT_LIMIT, deadline).await;
    ended.map_err(|unfinished| match unfinished.error.kind() {
        ErrorKind::TimedOut => late(deadline),
        ErrorKind::FileTooLarge => anyhow!("its output is over the limit of 256 MiB"),
        _ => unfinished.error.into(),
    })
}

fn late(deadline: Duration) -> anyhow::Error {
    anyhow!("it did not finish within {}", duration::format(deadline))
}

fn split<'a>(bytes: &'a [u8], at: &[u8]) -> Option<(&'a [u8], &'a [u8])> {
    let index = bytes.windows(at.len()).position(|window| window == at)?;
    Some((&bytes[..index], &bytes[index + at.len()..]))
}

/// One word of a shell command.
pub(super) fn quote(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// A shell command of exactly these words.
pub(super) fn quote_all(words: impl IntoIterator<Item: AsRef<str>>) -> String {
    words.into_iter().map(|word| quote(word.as_ref())).collect::<Vec<_>>().join(" ")
}

/// A path as text.
pub(super) fn text(path: &Path) -> Result<&str> {
    path.to_str().with_context(|| format!("{} is not UTF-8; rename it", path.display()))
}

/// A path that holds a slash, and that no program takes for an option.
pub(super) fn operand(path: &Path) -> Result<String> {
    ensure!(!path.as_os_str().is_empty(), "a path is empty; name a file");
    text(&Path::new(".").join(path)).map(str::to_owned)
}
