//! `lanyard package`: kpt packages.

mod folder;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use crate::output;

/// The subcommands of `lanyard package`.
#[derive(clap::Subcommand)]
pub enum Command {
    /// Run a package's functions on its files, with no cluster and no container
    Render {
        /// The folder with the Kptfile
        #[arg(value_name = "DIR", default_value = ".")]
        folder: PathBuf,
    },
}

/// Runs one subcommand.
pub fn execute(Command::Render { folder }: Command) -> Result<()> {
    let failed = || format!("cannot render {}", folder.display());
    let before = folder::read(&folder).with_context(failed)?;
    let mut after = before.clone();
    let unavailable = lanyard_kpt::render(&mut after).with_context(failed)?;
    ensure!(
        unavailable.is_empty(),
        "{}: it needs {}, which Lanyard cannot run; no file was changed",
        failed(),
        unavailable.join(", ")
    );
    let changed =
        after.files().iter().filter(|(path, file)| before.files().get(*path) != Some(file));
    let changed: Vec<_> = changed.collect();
    for (path, file) in &changed {
        folder::replace(&folder.join(path), file)
            .with_context(|| format!("cannot write {path}"))?;
        output::line(format!("Changed {path}"))?;
    }
    if changed.is_empty() {
        output::line("Nothing changed.")?;
    }
    Ok(())
}
