//! A package in a folder.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use lanyard_kpt::{File, Package};

/// The files under `root`, but for Git's own. Links are not followed.
pub fn read(root: &Path) -> Result<Package> {
    let (mut package, mut folders) = (Package::default(), vec![String::new()]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(root.join(&folder))? {
            let entry = entry?;
            let name =
                entry.file_name().into_string().ok().context("a file's name is not UTF-8")?;
            let (path, metadata) = (format!("{folder}{name}"), entry.metadata()?);
            let mut bytes = Vec::new();
            if name == ".git" {
                continue;
            } else if metadata.is_dir() {
                folders.push(path + "/");
            } else if metadata.is_symlink() {
                let bytes = fs::read_link(entry.path())?.into_os_string().into_vec().into();
                package.insert(&path, File { bytes, mode: File::LINK })?;
            } else if metadata.is_file() {
                let room = package.room() as u64;
                ensure!(metadata.len() <= room, Package::TOO_LARGE);
                bytes.reserve_exact(metadata.len().try_into()?);
                // It may have grown since, and one byte too many is enough for a refusal.
                let read = fs::File::open(entry.path())
                    .and_then(|file| file.take(room + 1).read_to_end(&mut bytes));
                read.with_context(|| format!("cannot read {path}"))?;
                package.insert(&path, File { bytes: bytes.into(), mode: metadata.mode() })?;
            }
        }
    }
    Ok(package)
}

/// Replaces a file in one step, so that a crash leaves either the old one or the new.
pub fn replace(path: &Path, file: &File) -> Result<()> {
    let folder = path.parent().context("it is in no folder")?;
    fs::create_dir_all(folder)?;
    let mut new = tempfile::NamedTempFile::new_in(folder)?;
    new.write_all(&file.bytes)?;
    new.as_file().set_permissions(fs::Permissions::from_mode(file.mode))?;
    new.persist(path)?;
    Ok(())
}
