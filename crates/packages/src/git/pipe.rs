//! A `git` command that answers one request after another.

use std::io;
use std::process::Stdio;
use std::time::Duration;

use lanyard_runtime::Problem;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout};

use super::{Bare, failure};

const DEADLINE: Duration = Duration::from_secs(60);

pub struct Pipe {
    child: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

impl Pipe {
    pub fn start(bare: &Bare, arguments: &[&str]) -> Result<Self, Problem> {
        let mut command = bare.command();
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.kill_on_drop(true).spawn().map_err(failure::local)?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).ok_or_else(ended)?;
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
        let Self { mut child, input, .. } = self;
        drop(input);
        if within_deadline(child.wait()).await?.success() { Ok(()) } else { Err(ended()) }
    }
}

pub fn ended() -> Problem {
    failure::local(io::Error::other("git ended early"))
}

async fn within_deadline<T>(work: impl Future<Output = io::Result<T>>) -> Result<T, Problem> {
    let done = tokio::time::timeout(DEADLINE, work).await;
    done.map_err(io::Error::from).flatten().map_err(failure::local)
}
