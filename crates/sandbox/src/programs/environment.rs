//! Several packages unpacked into one folder, for programs that need libraries and data.
//!
//! A pin list has a line for each package: its SHA-256, and its path in the channel.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use rattler_conda_types::Subdir;
use rattler_package_streaming::read::extract_conda_via_streaming;
use tokio::task::spawn_blocking;

use super::cache::{self, Entry};
use super::download;
use super::pins::{Format, Package};

/// Folders that no program reads, with thousands of files between them.
const UNUSED: [&str; 5] = ["include", "info", "share/doc", "share/man", "share/terminfo"];

/// A set of pinned packages.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Environment {
    /// PostgreSQL's server and psql. The server reads time zones from `../share/zoneinfo`.
    Postgres,
    /// Python, with moto, pip, requests and jsonschema in `site-packages`.
    Python,
}

impl Environment {
    fn name(self) -> &'static str {
        match self {
            Self::Postgres => "postgres",
            Self::Python => "python",
        }
    }

    fn pins(self) -> &'static str {
        match self {
            Self::Postgres => include_str!("environments/postgres.txt"),
            Self::Python => include_str!("environments/python.txt"),
        }
    }
}

/// The absolute path of the environment's folder, which is filled on first use.
pub(crate) async fn environment(which: Environment) -> Result<PathBuf> {
    let (name, os, arch) = (which.name(), env::consts::OS, env::consts::ARCH);
    ensure!(
        (os, arch) == ("linux", "x86_64"),
        "there is no pinned build of {name} for {os} {arch}; run this test on linux x86_64"
    );
    let mut staging = match cache::entry(name, which.pins()).await? {
        Entry::Cached(folder) => return Ok(folder),
        Entry::Missing(staging) => staging,
    };
    let client = download::client()?;
    for line in which.pins().lines() {
        let (package, subdir) = parse(line)?;
        let archive = download::fetch(&client, &package, subdir).await?;
        // The closure runs on if the caller is cancelled, so it must own the lock.
        staging = spawn_blocking(move || {
            cache::verify(&package, &archive)?;
            unpack(&archive, staging.path())
                .with_context(|| format!("cannot unpack {}", package.name))?;
            anyhow::Ok(staging)
        })
        .await??;
    }
    spawn_blocking(move || {
        if matches!(which, Environment::Postgres) {
            let server = staging.path().join("bin/postgres");
            let mut program = fs::read(&server)?;
            relocate_time_zones(&mut program)?;
            fs::write(server, program)?;
        }
        staging.publish()
    })
    .await?
}

fn parse(line: &'static str) -> Result<(Package, Subdir)> {
    let parts = line.strip_suffix(".conda").and_then(|line| line.split_once(' '));
    let (sha256, path) = parts.with_context(|| format!("`{line}` is not a pin"))?;
    let (subdir, name) = match path.split_once('/') {
        Some(("linux-64", name)) => (Subdir::Linux64, name),
        Some(("noarch", name)) => (Subdir::NoArch, name),
        _ => bail!("`{path}` is in neither linux-64 nor noarch"),
    };
    Ok((Package { name, format: Format::Conda, sha256, programs: &[] }, subdir))
}

fn unpack(archive: &[u8], folder: &Path) -> Result<()> {
    extract_conda_via_streaming(archive, folder)?;
    for unused in UNUSED.map(|name| folder.join(name)) {
        if unused.exists() {
            fs::remove_dir_all(unused)?;
        }
    }
    Ok(())
}

/// Makes the path of the time zones relative to the data folder.
///
/// The server has it compiled in, below a long placeholder that an installer would replace.
fn relocate_time_zones(program: &mut [u8]) -> Result<()> {
    const ENDING: &[u8] = b"/share/zoneinfo\0";
    const RELATIVE: &[u8] = b"../share/zoneinfo\0";
    let found = program.windows(ENDING.len()).position(|window| window == ENDING);
    let found = found.context("postgres names no folder of time zones")?;
    let start = program[..found].iter().rposition(|&byte| byte == 0).map_or(0, |nul| nul + 1);
    let path = &mut program[start..found + ENDING.len()];
    path.fill(0);
    path.get_mut(..RELATIVE.len()).context("the path is too short")?.copy_from_slice(RELATIVE);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pin_has_a_checksum() -> Result<()> {
        for which in [Environment::Postgres, Environment::Python] {
            for line in which.pins().lines() {
                assert_eq!(hex::decode(parse(line)?.0.sha256)?.len(), 32, "{line}");
            }
        }
        Ok(())
    }

    #[test]
    fn relocating_moves_no_other_byte() -> Result<()> {
        let mut program = *b"one\0/long/share/zoneinfo\0two\0";
        relocate_time_zones(&mut program)?;
        assert_eq!(&program, b"one\0../share/zoneinfo\0\0\0\0two\0");
        Ok(())
    }
}
