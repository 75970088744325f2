//! The end of a process's log, to explain a failure.

use lanyard_sandbox::{Operator, Process};

/// The end of the operator's log, for an error.
pub fn last_words(operator: &Operator) -> String {
    format!("the operator's log ends:\n{}", tail(&operator.process))
}

/// The last lines that `process` printed.
pub fn tail(process: &Process) -> String {
    let log = process.log();
    let lines: Vec<_> = log.lines().collect();
    lines[lines.len().saturating_sub(10)..].join("\n")
}
