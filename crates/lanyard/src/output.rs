//! Writing to standard output.

use std::io::{ErrorKind, Write};

use lanyard_runtime::command::Output;
use lanyard_runtime::text::safe_json;

/// How a command that reports prints.
#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// For people
    #[default]
    Table,
    /// For programs
    Json,
}

/// Prints `text` and a newline. A reader that has gone, as with `| head`, is no error.
pub fn line(text: impl std::fmt::Display) -> std::io::Result<()> {
    match writeln!(std::io::stdout(), "{text}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        other => other,
    }
}

/// Prints a report as JSON, or as the `table` that is made of it.
pub fn report(
    format: Format,
    report: &impl serde::Serialize,
    table: impl FnOnce() -> String,
) -> anyhow::Result<()> {
    Ok(line(match format {
        Format::Table => table(),
        Format::Json => safe_json(&serde_json::to_string_pretty(report)?),
    })?)
}

/// Standard output and standard error.
pub struct Stdio;

impl Output for Stdio {
    fn line(&self, text: &dyn std::fmt::Display) -> std::io::Result<()> {
        line(text)
    }

    fn note(&self, text: &dyn std::fmt::Display) {
        eprintln!("note: {text}");
    }

    fn warning(&self, text: &dyn std::fmt::Display) {
        eprintln!("warning: {text}");
    }
}

/// Standard error alone, for the progress that comes before a report.
pub struct Progress;

impl Output for Progress {
    fn line(&self, text: &dyn std::fmt::Display) -> std::io::Result<()> {
        writeln!(std::io::stderr(), "{text}")
    }

    fn note(&self, text: &dyn std::fmt::Display) {
        Stdio.note(text);
    }

    fn warning(&self, text: &dyn std::fmt::Display) {
        Stdio.warning(text);
    }
}
