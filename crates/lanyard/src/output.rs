//! Writing to standard output.

use std::io::{ErrorKind, Write};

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

/// Standard output and standard error.
pub struct Stdio;

impl lanyard_runtime::command::Output for Stdio {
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
