//! Showing a plan, and asking.

use std::io::Write;

use anyhow::{Result, ensure};
use lanyard_encryption::Console;

/// The flags that answer the question beforehand.
#[derive(clap::Args)]
pub struct Terminal {
    /// Carry out the plan without asking
    #[arg(short, long)]
    yes: bool,
    /// Show the plan, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Console for Terminal {
    fn say(&self, line: &str) {
        // A closed output is no reason to stop half way through a restart.
        _ = crate::output::line(line);
    }

    fn is_dry_run(&self) -> bool {
        self.dry_run
    }

    fn ask(&self) -> Result<()> {
        if self.yes {
            return Ok(());
        }
        write!(std::io::stderr(), "Go on? [y/N] ")?;
        let mut answer = String::new();
        std::io::stdin().read_line(&mut answer)?;
        let agreed = matches!(answer.trim().to_lowercase().as_str(), "y" | "yes");
        ensure!(agreed, "the plan was not carried out; answer yes, or pass --yes");
        Ok(())
    }
}
