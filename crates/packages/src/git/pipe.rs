//! A `git` command that answers one request after another.

use std::io;
use std::time::Duration;

use lanyard_runtime::Problem;
use lanyard_runtime::child::{Group, Options, Running, Stderr, Stdin};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};

use super::bare::BareClone;
use super::failure;

const DEADLINE: Duration = Duration::from_secs(60);
const OPTIONS: Options =
    Options { group: Group::Inherited, stdin: Stdin::Pipe, stderr: Stderr::Discard };

pub struct Pipe {
    child: Running,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

impl Pipe {
    pub fn start(bare: &BareClone, arguments: &[&str]) -> Result<Self, Problem> {
        let mut child =
            Running::start(bare.command().args(arguments), OPTIONS).map_err(failure::local)?;
        let (input, output) = child.take_pipes().map_err(failure::local)?;
        Ok(Self { child, input, output: BufReader::new(output) })
    }

    /// Sends a request, and reads the first line of its answer.
    pub async fn ask(&mut self, request: &[u8]) -> Result<String, Problem> {
        let mut line = String::new();
        within_deadline(async {
            self.input.write_all(request).await?;
            self.output.read_line(&mut line).await
        })
        .await?;
        line.strip_suffix('\n').map(str::to_owned).ok_or_else(ended)
    }

    /// Reads `size` more bytes of an answer, and the newline after them.
    pub async fn body(&mut self, size: usize) -> Result<Vec<u8>, Problem> {
        let mut bytes = vec![0; size + 1];
        within_deadline(self.output.read_exact(&mut bytes)).await?;
        bytes.pop();
        Ok(bytes)
    }

    /// Waits for the command to complete its work.
    pub async fn finish(self) -> Result<(), Problem> {
        let Self { child, input, .. } = self;
        drop(input);
        let finished = child.finish(b"", 0, DEADLINE).await;
        let status = finished.map_err(|unfinished| failure::local(unfinished.error))?.status;
        if status.success() { Ok(()) } else { Err(ended()) }
    }
}

pub fn ended() -> Problem {
    failure::local(io::Error::other("git ended early"))
}

async fn within_deadline<T>(work: impl Future<Output = io::Result<T>>) -> Result<T, Problem> {
    let done = tokio::time::timeout(DEADLINE, work).await;
    done.map_err(io::Error::from).flatten().map_err(failure::local)
}
