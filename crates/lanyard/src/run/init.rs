//! What a container's first process owes the others.
//!
//! It inherits every orphan, such as the helpers of a `git` that met its deadline, and each stays in
//! the process table until it is waited for. The operator cannot wait for any child without taking
//! the exit statuses of its own, so the first process does only that, and the operator is its child.

use std::env;
use std::io;
use std::process::{self, Command};

use rustix::process::{Pid, Signal, WaitOptions, kill_process, wait};
use tokio::signal::unix::{SignalKind, signal};

/// Whether this is the first process of a container.
pub fn is_first() -> bool {
    process::id() == 1
}

/// Runs this same command as a child, and returns the status with which to exit.
pub async fn supervise() -> io::Result<i32> {
    let mut ended = signal(SignalKind::child())?;
    let mut termination = Box::pin(lanyard_runtime::termination()?);
    let child = Command::new(env::current_exe()?).args(env::args_os().skip(1)).spawn()?;
    let operator = Pid::from_child(&child);
    loop {
        tokio::select! {
            () = &mut termination => {
                kill_process(operator, Signal::TERM)?;
                termination = Box::pin(lanyard_runtime::termination()?);
            }
            _ = ended.recv() => {
                while let Some((pid, status)) = wait(WaitOptions::NOHANG)? {
                    if pid == operator {
                        let signalled = status.terminating_signal().map(|number| 128 + number);
                        return Ok(status.exit_status().or(signalled).unwrap_or(1));
                    }
                }
            }
        }
    }
}
