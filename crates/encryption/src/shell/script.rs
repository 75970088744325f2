//! Running a shell script, and telling its output from that of login scripts.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use ring::rand::{SystemRandom, generate};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdout, Command};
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

/// Room for any likely file, since a buffer that grows leaves copies that nobody wipes.
const CAPACITY: usize = 64 * 1024;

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
pub(super) struct Held {
    child: Child,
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
        let mut child = spawn(&mut command)?;
        let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (Some(mut stdin), Some(mut out), Some(mut err)) = pipes else { bail!("no pipes") };
        let (mut stdout, mut stderr) = (Zeroizing::new(Vec::with_capacity(CAPACITY)), Vec::new());
        // A script that stops reading says why by itself.
        let feed = async move { stdin.write_all(input).await.or(Ok(())) };
        let work = async {
            tokio::try_join!(
                feed,
                out.read_to_end(&mut stdout),
                err.read_to_end(&mut stderr),
                child.wait()
            )
        };
        timeout(deadline, work).await.map_err(|_| late(deadline))??;
        self.output(&stdout, &stderr)
    }

    /// Runs `command` until the script holds, or else to its end.
    pub(super) async fn hold(&self, mut command: Command) -> Result<Result<Held, Output>> {
        let mut child = spawn(&mut command)?;
        let mut reader = BufReader::new(child.stdout.take().context("no pipes")?);
        let (held, mut stdout, mut stderr) = (format!("{} held\n", self.mark), vec![], vec![]);
        let work = async {
            while reader.read_until(b'\n', &mut stdout).await? > 0 {
                if stdout.ends_with(held.as_bytes()) {
                    return Ok(Ok(Held { child, _stdout: reader }));
                }
            }
            if let Some(mut pipe) = child.stderr.take() {
                pipe.read_to_end(&mut stderr).await?;
            }
            self.output(&stdout, &stderr).map(Err)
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

impl Held {
    /// Whether the script still runs.
    pub(super) fn is_alive(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }
}

/// A command with three pipes, which is killed when dropped.
pub(super) fn command(program: &str) -> Command {
    let mut command = Command::new(program);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    // A signal to our whole group must miss it, so that it sees its input end and tidies up.
    command.process_group(0);
    command
}

fn spawn(command: &mut Command) -> Result<Child> {
    let program = command.as_std().get_program().display().to_string();
    command.spawn().map_err(|error| anyhow!("cannot start {program}: {error}; install it"))
}

fn late(deadline: Duration) -> anyhow::Error {
    anyhow!("it did not finish within {}", humantime::format_duration(deadline))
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
