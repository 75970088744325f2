//! `lanyard package render`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use lanyard_runtime::command::{Mode, Output};

use super::folder;
use crate::programs::{COMMAND_LINE, RenderPool};

/// Runs the pipeline of the package in `folder`, and reports each file that changes. Each of
/// `programs` stands in for an image.
pub async fn render(
    folder: &Path,
    programs: &[(String, PathBuf)],
    mode: Mode,
    output: &dyn Output,
) -> Result<()> {
    let failed = || format!("cannot render {}", folder.display());
    let before = folder::read(folder).with_context(failed)?;
    let (files, pool) = (before.clone(), RenderPool::new(programs));
    let rendered = pool.run(COMMAND_LINE, move |programs| {
        let mut after = files.clone();
        Ok((lanyard_kpt::render(&mut after, programs)?, after))
    });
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
        if mode == Mode::DryRun {
            output.line(&format!("Would change {path}"))?;
            continue;
        }
        folder::replace(&folder.join(path), file)
            .with_context(|| format!("cannot write {path}"))?;
        output.line(&format!("Changed {path}"))?;
    }
    for path in before.files().keys().filter(|path| !after.files().contains_key(*path)) {
        if mode == Mode::DryRun {
            output.line(&format!("Would remove {path}"))?;
            continue;
        }
        std::fs::remove_file(folder.join(path)).with_context(|| format!("cannot remove {path}"))?;
        output.line(&format!("Removed {path}"))?;
    }
    if before == after {
        output.line(&"Nothing changed.")?;
    }
    Ok(())
}
