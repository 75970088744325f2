//! What a process has logged.
//!
//! A log is a file that nothing reads while a clock runs. So the operator pays for writing each line,
//! as it does in a pod, and never waits for a reader.

use lanyard_sandbox::{Operator, Process};

/// The message of the line that the operator logs for each write.
const WRITE: &str = "wrote a Secret";

/// The end of the operator's log, for an error.
pub fn last_words(operator: &Operator) -> String {
    format!("the operator's log ends:\n{}", tail(&operator.process))
}

/// The last lines that `process` printed, but for those of writes, which would hide the rest.
pub fn tail(process: &Process) -> String {
    let log = process.log();
    let lines: Vec<_> = log.lines().filter(|line| !line.contains(WRITE)).collect();
    lines[lines.len().saturating_sub(10)..].join("\n")
}

/// How many writes of Secrets the operator has logged.
pub fn writes(operator: &Operator) -> usize {
    operator.process.log().matches(WRITE).count()
}
