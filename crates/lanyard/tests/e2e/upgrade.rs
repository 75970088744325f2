//! This binary takes over what earlier releases stored. `upgrade/README.md` says how it works.

mod encryption;
mod git;
mod objects;
mod scenario;
mod takeover;
mod variables;
mod world;

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use lanyard_sandbox::prerequisite;

use self::encryption::Host;
use self::variables::Variables;
use self::world::World;

fn releases_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/e2e/upgrade/releases")
}

/// The folder of each recorded release.
fn releases() -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(releases_folder())?;
    let folders = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    ensure!(!folders.is_empty(), "no release has been recorded");
    Ok(folders)
}

#[tokio::test]
async fn the_fleet_of_each_release_is_taken_over() -> Result<()> {
    for release in releases()? {
        let world = World::start().await?;
        world.rotate(scenario::LAST_VERSION).await?;
        let mut variables = Variables::of(&world);
        git::load(&world, &release, &mut variables)?;
        objects::load(&world, &release, &mut variables).await?;
        takeover::run(&world).await.with_context(|| format!("from {}", release.display()))?;
    }
    Ok(())
}

#[tokio::test]
async fn the_encryption_keys_of_each_release_are_taken_over() -> Result<()> {
    for release in releases()? {
        let host = Host::load(&release.join("encryption")).await?;
        host.take_over().await.with_context(|| format!("from {}", release.display()))?;
    }
    Ok(())
}

#[tokio::test]
#[ignore = "needs a release's binary in LANYARD_RELEASE"]
async fn a_release_is_upgraded_live() -> Result<()> {
    let Some(binary) = env::var_os("LANYARD_RELEASE") else {
        prerequisite::report_skip("a release's binary in LANYARD_RELEASE");
        return Ok(());
    };
    let binary = fs::canonicalize(binary).context("LANYARD_RELEASE")?;
    let recording = env::var_os("LANYARD_RECORD").map(|name| releases_folder().join(name));
    if let Some(folder) = &recording {
        let exists = || format!("cannot make {}; delete it to record again", folder.display());
        fs::create_dir(folder).with_context(exists)?;
    }

    let world = World::start().await?;
    scenario::run(&world, &binary).await.context("with the release")?;
    let host = Host::encrypted_by(&binary).await.context("with the release")?;
    if let Some(folder) = &recording {
        let mut variables = Variables::of(&world);
        git::save(&world, folder, &mut variables)?;
        objects::save(&world, folder, &mut variables).await?;
        host.save(&folder.join("encryption")).await?;
    }
    takeover::run(&world).await?;
    host.take_over().await
}
