//! Runs one plugin once, within a deadline and a cap on its output.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use lanyard_runtime::{Problem, Reason};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{Child, Command};
use zeroize::Zeroizing;

use super::Plan;
use crate::credential::Credential;
use crate::exec::REQUEST_VARIABLE;

const DEADLINE: Duration = Duration::from_secs(30);
const OUTPUT_LIMIT: usize = 1 << 20;
const DIAGNOSTICS_LIMIT: usize = 2048;

/// How long to go on reading diagnostics from a helper that the plugin has left running.
const LINGER: Duration = Duration::from_millis(100);

/// A plugin, killed with its descendants unless it has ended by itself.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        // The ID is gone once the child has been reaped, so it cannot be another process's.
        if let Some(group) = self.0.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            _ = kill_process_group(group, Signal::KILL);
        }
    }
}

pub async fn run(
    plan: &Plan,
    environment: &BTreeMap<OsString, OsString>,
) -> Result<Credential, Problem> {
    let fail = |why: &dyn std::fmt::Display| {
        Problem::new(
            Reason::PluginFailed,
            format!("the plugin of provider {} failed: {why}", plan.provider),
        )
    };
    let mut diagnostics = Vec::new();
    let ended = tokio::time::timeout(DEADLINE, execute(plan, environment, &mut diagnostics)).await;
    let problem = match ended {
        Ok(Ok((status, output))) if status.success() => {
            return plan.request.read_reply(&output).map_err(|why| fail(&why));
        }
        Ok(Ok((status, _))) => {
            fail(&format!("it ended with {status}; its last words are in the log"))
        }
        Ok(Err(error)) => fail(&error),
        Err(_) => fail(&format!("it did not end within the limit of {} s", DEADLINE.as_secs())),
    };
    // Not for a status: tenants read those, and a plugin's words may differ on every run.
    let stderr = without_secrets(&String::from_utf8_lossy(&diagnostics));
    tracing::warn!(server = plan.endpoint.server, stderr, "{problem}");
    Err(problem)
}

async fn execute(
    plan: &Plan,
    environment: &BTreeMap<OsString, OsString>,
    diagnostics: &mut Vec<u8>,
) -> io::Result<(ExitStatus, Zeroizing<Vec<u8>>)> {
    let mut command = Command::new(&plan.command);
    command
        .args(&plan.args)
        .env_clear()
        .envs(environment)
        .env(REQUEST_VARIABLE, plan.request.to_json()?);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
    let started = command
        .spawn()
        .map_err(|error| io::Error::other(format!("cannot start {}: {error}", plan.command)));
    let mut plugin = Running(started?);
    let (stdout, stderr) =
        plugin.0.stdout.take().zip(plugin.0.stderr.take()).ok_or(io::ErrorKind::BrokenPipe)?;

    let listening = keep_tail(stderr, diagnostics);
    let finishing = async {
        let mut output = Zeroizing::new(Vec::new());
        stdout.take(OUTPUT_LIMIT as u64 + 1).read_to_end(&mut output).await?;
        if output.len() > OUTPUT_LIMIT {
            return Err(io::Error::other("its output is over the limit of 1 MiB"));
        }
        Ok((plugin.0.wait().await?, output))
    };
    tokio::pin!(listening, finishing);
    tokio::select! {
        () = &mut listening => finishing.await,
        finished = &mut finishing => {
            _ = tokio::time::timeout(LINGER, listening).await;
            finished
        }
    }
}

async fn keep_tail(mut stream: impl AsyncRead + Unpin, tail: &mut Vec<u8>) {
    while stream.read_buf(tail).await.is_ok_and(|read| read > 0) {
        // Cutting between words leaves no end of a token too short to be recognised.
        let excess = tail.len().saturating_sub(DIAGNOSTICS_LIMIT);
        let cut = tail
            .iter()
            .skip(excess)
            .position(u8::is_ascii_whitespace)
            .map_or(tail.len(), |it| excess + it);
        tail.drain(..if excess > 0 { cut } else { 0 });
        tail.reserve(DIAGNOSTICS_LIMIT);
    }
}

/// Blanks each long run of mixed letters and digits, which is what tokens and keys look like.
fn without_secrets(text: &str) -> String {
    let in_run = |c: char| c.is_ascii_alphanumeric() || "+_".contains(c);
    let secret = |word: &str| {
        word.split(|c| !in_run(c)).any(|run| {
            run.len() >= 16 && run.contains(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase())
        })
    };
    text.split_whitespace()
        .map(|word| if secret(word) { "[redacted]" } else { word })
        .collect::<Vec<_>>()
        .join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn diagnostics_lose_what_looks_like_a_credential() {
        let said = "+ TOKEN=eyJhbGciOiJSUzI1NiJ9.e30.c2ln\nerror: cannot get secrets lanyard-system/cluster.fleet.east";
        assert_eq!(
            without_secrets(said),
            "+ [redacted] error: cannot get secrets lanyard-system/cluster.fleet.east"
        );
    }
}
