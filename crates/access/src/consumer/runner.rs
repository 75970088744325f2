//! Runs one plugin once, within a deadline and a cap on its output.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::time::Duration;

use lanyard_runtime::child::{Ended, Group, Options, Running, Stderr, Stdin, Unfinished};
use lanyard_runtime::{Problem, Reason};
use tokio::process::Command;

use super::invocation::Plan;
use crate::credential::Credential;
use crate::exec::REQUEST_VARIABLE;

const DEADLINE: Duration = Duration::from_secs(30);
const OUTPUT_LIMIT: usize = 1 << 20;
const OPTIONS: Options =
    Options { group: Group::Own, stdin: Stdin::Null, stderr: Stderr::Tail(2048) };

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
    let (problem, stderr) = match execute(plan, environment).await {
        Ok(Ended { status, stdout, .. }) if status.success() => {
            return plan.request.read_reply(&stdout).map_err(|why| fail(&why));
        }
        Ok(Ended { status, stderr, .. }) => {
            (fail(&format!("it ended with {status}")).fix("its last words are in the log"), stderr)
        }
        Err(Unfinished { error, stderr }) => {
            let why = match error.kind() {
                io::ErrorKind::TimedOut => {
                    format!("it did not end within the limit of {} s", DEADLINE.as_secs())
                }
                io::ErrorKind::FileTooLarge => "its output is over the limit of 1 MiB".to_owned(),
                _ => error.to_string(),
            };
            (fail(&why), stderr)
        }
    };
    // Not for a status: tenants read those, and a plugin's output may differ on every run.
    let stderr = without_secrets(&String::from_utf8_lossy(&stderr));
    tracing::warn!(server = plan.endpoint.server, stderr, "{problem}");
    Err(problem)
}

async fn execute(
    plan: &Plan,
    environment: &BTreeMap<OsString, OsString>,
) -> Result<Ended, Unfinished> {
    let running =
        start(plan, environment).map_err(|error| Unfinished { error, stderr: Vec::new() })?;
    running.finish(b"", OUTPUT_LIMIT, DEADLINE).await
}

fn start(plan: &Plan, environment: &BTreeMap<OsString, OsString>) -> io::Result<Running> {
    let mut command = Command::new(&plan.command);
    command
        .args(&plan.args)
        .env_clear()
        .envs(environment)
        .env(REQUEST_VARIABLE, plan.request.to_json()?);
    Running::start(&mut command, OPTIONS)
        .map_err(|error| io::Error::other(format!("cannot start {}: {error}", plan.command)))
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
