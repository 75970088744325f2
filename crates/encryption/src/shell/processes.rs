//! Commands, processes and locks on a host.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::connection::Connection;
use super::script::{HOLD, HeldScript, Script, operand};
use super::session::Shell;

/// Takes a number of seconds and the command. The host ends it, as we cannot through ssh or sudo.
///
/// The inner shell puts our tag on `timeout`, which under BusyBox lingers for a second.
const RUN: &str = r#"command -v timeout >/dev/null || { echo "timeout is missing" >&2; exit 1; }
command -v "$2" >/dev/null || exit $no
seconds=$1; status=0; shift
timeout "$seconds" /bin/sh -c 'exec "$@"' "$0" "$@" </dev/null >/dev/null 2>&1 || status=$?
printf %s $status"#;

/// Takes a process to leave out, and the strings. Command lines stay on the host.
const HAS_PROCESS: &str = r#"export LC_ALL=C; ours=/proc/$1/cmdline; shift
[ -r /proc/self/cmdline ] || { echo "it has no /proc" >&2; exit 1; }
for file in /proc/[0-9]*/cmdline; do
  line=$(tr '\0' ' ' 2>/dev/null <"$file") || continue
  case $line in "" | *"$0"*) continue ;; esac
  for wanted do case $line in *"$wanted"*) ;; *) continue 2 ;; esac; done
  [ "$file" = "$ours" ] || exit 0
done
exit $no"#;

/// The holder of a run that was just killed takes a moment to notice, hence the tries.
const LOCK: &str = r#"umask 077; mkdir -p "${1%/*}/"
command -v flock >/dev/null || { echo "flock is missing; install util-linux" >&2; exit 1; }
exec 9>>"$1"; tries=20
until flock -n 9; do
  tries=$((tries - 1)); [ $tries -gt 0 ] || exit $no
  sleep 0.1
done"#;

/// A lock on a host, released when this is dropped or this process dies.
#[derive(Debug)]
pub struct Lock {
    holder: HeldScript,
    _connection: Option<Arc<Connection>>,
}

impl Lock {
    /// False once the lock has been lost, as with the connection to its host.
    pub fn is_held(&mut self) -> bool {
        self.holder.is_alive()
    }
}

impl Shell {
    /// Runs a program with exactly these arguments.
    ///
    /// It gets no input and its output is discarded, because a server's log may show keys.
    pub async fn run(&self, command: &[String], deadline: Duration) -> Result<()> {
        let program = command.first().context("the command is empty; name a program")?;
        let host = &self.name;
        // Later than our own deadline, so that the error is ours and not an exit status.
        let seconds = deadline.as_secs().saturating_add(2).to_string();
        let args: Vec<_> = [&seconds].into_iter().chain(command).map(String::as_str).collect();
        let status = self.ask_within(RUN, &args, &[], deadline).await;
        let Some(status) = status.with_context(|| format!("cannot run {program} on {host}"))?
        else {
            bail!("{program} was not found on {host}; install it, or give its full path");
        };
        let status = String::from_utf8_lossy(&status);
        ensure!(
            status == "0",
            "{program} ended with exit status {status} on {host}; run it there to see why"
        );
        Ok(())
    }

    /// Whether the command line of some process, other than ours, holds each of these strings.
    pub async fn has_process(&self, all_of: &[&str]) -> Result<bool> {
        let ours = if self.is_remote() { 0 } else { std::process::id() }.to_string();
        let found = self.ask(HAS_PROCESS, &[&[&*ours], all_of].concat(), &[]).await;
        Ok(found.with_context(|| format!("cannot list the processes of {}", self.name))?.is_some())
    }

    /// Locks the file `path`, making it if need be. `None` means that another run holds it.
    pub async fn lock(&self, path: &Path) -> Result<Option<Lock>> {
        let script = Script::new(&format!("{LOCK}\n{HOLD}"), &[&operand(path)?])?;
        let lock = match script.hold(self.command(&script)).await {
            Ok(Ok(holder)) => Ok(Some(Lock { holder, _connection: self.connection.clone() })),
            Ok(Err(output)) => output.answer().map(|_| None),
            Err(error) => Err(self.explain(error)),
        };
        lock.with_context(|| format!("cannot lock {} on {}", path.display(), self.name))
    }
}
