//! What the logic of a command needs from the program that runs it.

use std::fmt::Display;
use std::io;

/// Where a command reports as it goes.
pub trait Output {
    /// A line of the result, for standard output.
    fn line(&self, text: &dyn Display) -> io::Result<()>;

    /// Something that the user should know, shown after `note:` on standard error.
    fn note(&self, text: &dyn Display);

    /// Something that the user may not have meant, shown after `warning:` on standard error.
    fn warning(&self, text: &dyn Display);
}

/// Whether a command makes its changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// It makes them.
    Apply,
    /// It only prints them.
    DryRun,
}

impl Mode {
    /// The mode for the value of `--dry-run`.
    pub fn of_flag(dry_run: bool) -> Self {
        if dry_run { Self::DryRun } else { Self::Apply }
    }
}
