//! `lanyard package render`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use lanyard_packages::Workshop;

use super::folder;
use crate::args::FunctionArgs;
use crate::output;

/// The flags of `lanyard package render`.
#[derive(clap::Args)]
pub struct RenderArgs {
    /// The folder with the Kptfile
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
    /// Print the files that would change, and write none
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    functions: FunctionArgs,
}

pub async fn render(RenderArgs { folder, dry_run, functions }: RenderArgs) -> Result<()> {
    let failed = || format!("cannot render {}", folder.display());
    let before = folder::read(&folder).with_context(failed)?;
    let (mut after, workshop) = (before.clone(), Workshop::new(&functions.functions));
    let rendered =
        workshop.run(move |programs| Ok((lanyard_kpt::render(&mut after, programs)?, after)));
    let (unavailable, after) = rendered.await.with_context(failed)?;
    ensure!(
        unavailable.is_empty(),
        "{}: it needs {}, which Lanyard cannot run; no file was changed. --function IMAGE=PATH runs a program in an image's place",
        failed(),
        unavailable.join(", ")
    );
    for (path, file) in
        after.files().iter().filter(|(path, file)| before.files().get(*path) != Some(file))
    {
        if dry_run {
            output::line(format!("Would change {path}"))?;
            continue;
        }
        folder::replace(&folder.join(path), file)
            .with_context(|| format!("cannot write {path}"))?;
        output::line(format!("Changed {path}"))?;
    }
    for path in before.files().keys().filter(|path| !after.files().contains_key(*path)) {
        if dry_run {
            output::line(format!("Would remove {path}"))?;
            continue;
        }
        std::fs::remove_file(folder.join(path)).with_context(|| format!("cannot remove {path}"))?;
        output::line(format!("Removed {path}"))?;
    }
    if before == after {
        output::line("Nothing changed.")?;
    }
    Ok(())
}
