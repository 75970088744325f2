//! Verifying, unpacking and keeping packages.
//!
//! Each program or folder appears by one rename, so one that exists is complete.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rattler_package_streaming::read::{extract_conda_via_streaming, extract_tar_bz2};
use ring::digest::{SHA256, digest};
use tokio::task::spawn_blocking;

use super::pins::{Format, Package};
use super::variables::path_variable;

/// The folder that holds the cache.
pub(super) fn root() -> Result<PathBuf> {
    let root = path_variable("LANYARD_SANDBOX_CACHE")
        .or_else(|| Some(path_variable("XDG_CACHE_HOME")?.join("lanyard-sandbox")))
        .or_else(|| Some(std::env::home_dir()?.join(".cache/lanyard-sandbox")))
        .context("there is no home folder to keep programs in; set LANYARD_SANDBOX_CACHE")?;
    Ok(std::path::absolute(root)?)
}

/// The folder with the package's programs. Awaits `download` only if they are not cached.
pub(super) async fn install(
    root: &Path,
    package: &'static Package,
    download: impl Future<Output = Result<Vec<u8>>>,
) -> Result<PathBuf> {
    let folder = root.join(package.name);
    if is_cached(package, &folder) {
        return Ok(folder);
    }
    let lock = lock(root, package.name).await?;
    // Whoever held the lock before us may have done the work.
    if is_cached(package, &folder) {
        return Ok(folder);
    }
    let archive = download.await?;
    spawn_blocking(move || {
        // This closure runs on if the caller is cancelled, so it must own the lock.
        let _lock = lock;
        verify(package, &archive)?;
        unpack(package, &archive, &folder)
            .with_context(|| format!("cannot unpack into {}", folder.display()))?;
        Ok(folder)
    })
    .await?
}

fn is_cached(package: &Package, folder: &Path) -> bool {
    package.programs.iter().all(|program| folder.join(program.name()).is_file())
}

/// A folder of the cache, or the sole right to make it.
pub(crate) enum Entry {
    Cached(PathBuf),
    Missing(Staging),
}

/// An empty folder to fill and publish. Others wait for it until it is dropped.
pub(crate) struct Staging {
    path: PathBuf,
    destination: PathBuf,
    _lock: File,
}

impl Staging {
    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Moves the folder to its place in the cache, and returns that.
    pub(crate) fn publish(self) -> Result<PathBuf> {
        fs::rename(&self.path, &self.destination)?;
        Ok(self.destination)
    }
}

/// The folder for what the list `pins` names. A changed list gets a new folder.
pub(crate) async fn entry(name: &str, pins: &str) -> Result<Entry> {
    let name = format!("{name}-{}", &hex::encode(digest(&SHA256, pins.as_bytes()))[..12]);
    let root = root()?;
    let destination = root.join(&name);
    if destination.is_dir() {
        return Ok(Entry::Cached(destination));
    }
    let _lock = lock(&root, &name).await?;
    if destination.is_dir() {
        return Ok(Entry::Cached(destination));
    }
    Ok(Entry::Missing(Staging { path: empty_staging(&destination)?, destination, _lock }))
}

fn empty_staging(destination: &Path) -> Result<PathBuf> {
    // The name is fixed so that the remains of an interrupted run are found.
    let staging = destination.with_added_extension("partial");
    if staging.exists() {
        fs::remove_dir_all(&staging)?;
    }
    fs::create_dir_all(&staging)?;
    Ok(staging)
}

async fn lock(root: &Path, name: &str) -> Result<File> {
    let path = root.join(name).with_added_extension("lock");
    let file = fs::create_dir_all(root).and_then(|()| File::create(path)).with_context(|| {
        let root = root.display();
        format!("cannot write to {root}; set LANYARD_SANDBOX_CACHE to a writable folder")
    })?;
    Ok(spawn_blocking(move || file.lock().map(|()| file)).await??)
}

pub(super) fn verify(package: &Package, archive: &[u8]) -> Result<()> {
    let actual = hex::encode(digest(&SHA256, archive));
    ensure!(
        actual == package.sha256,
        "{} has the SHA-256 {actual}, not the pinned {}, and was discarded; check whether a proxy \
         alters downloads",
        package.file_name(),
        package.sha256
    );
    Ok(())
}

fn unpack(package: &Package, archive: &[u8], folder: &Path) -> Result<()> {
    let staging = empty_staging(folder)?;
    fs::create_dir_all(folder)?;
    match package.format {
        Format::Conda => extract_conda_via_streaming(archive, &staging)?,
        Format::TarBz2 => extract_tar_bz2(archive, &staging)?,
    };
    for program in package.programs {
        let path = staging.join("bin").join(program.name());
        File::open(&path).with_context(|| format!("the package has no {program}"))?.sync_all()?;
        fs::rename(path, folder.join(program.name()))?;
    }
    Ok(fs::remove_dir_all(staging)?)
}

#[cfg(test)]
mod tests {
    use anyhow::bail;

    use super::*;
    use crate::{Folder, Program};

    const PACKAGE: Package = Package {
        name: "etcd-1.0-0",
        format: Format::Conda,
        sha256: "0000000000000000000000000000000000000000000000000000000000000000",
        programs: &[Program::Etcd],
    };

    #[tokio::test]
    async fn a_wrong_hash_is_refused_and_caches_nothing() -> Result<()> {
        let root = Folder::new("cache")?;
        let download = async { Ok(b"something else".to_vec()) };
        let error = install(root.path(), &PACKAGE, download).await.unwrap_err();
        assert!(error.to_string().contains("not the pinned 0000"), "{error}");
        let left: Vec<_> =
            fs::read_dir(root.path())?.map(|entry| entry.unwrap().file_name()).collect();
        assert_eq!(left, ["etcd-1.0-0.lock"]);
        Ok(())
    }

    #[tokio::test]
    async fn a_package_is_downloaded_only_if_a_program_is_missing() -> Result<()> {
        let root = Folder::new("cache")?;
        let folder = root.path().join(PACKAGE.name);
        fs::create_dir(&folder)?;
        assert!(install(root.path(), &PACKAGE, async { bail!("offline") }).await.is_err());
        fs::write(folder.join("etcd"), "")?;
        let found = install(root.path(), &PACKAGE, async { bail!("offline") }).await?;
        assert_eq!(found, folder);
        Ok(())
    }
}
