//! The archive: the binary under each of its names, and the manual.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;
use lanyard_sandbox::node::image::append_folder;
use lanyard_sandbox::{Exit, Folder};

use super::names::{ALIASES, VERSION, stem};
use super::notices;
use crate::checkout;

const FILES: [&str; 4] = ["CHANGELOG.md", "CONTRIBUTING.md", "LICENSE", "README.md"];

/// The manual links to all of these, and its commands name them.
const FOLDERS: [&str; 3] = ["charts", "docs", "examples"];

pub fn pack(binary: &Path, notices: &str, archive: &Path) -> Result<()> {
    let top = Folder::new("archive")?;
    fs::copy(binary, top.path().join("lanyard"))?;
    for alias in ALIASES {
        symlink("lanyard", top.path().join(alias))?;
    }
    for file in FILES {
        fs::copy(checkout::root().join(file), top.path().join(file))?;
    }
    top.write(notices::FILE, notices)?;

    let file = File::create(archive).with_context(|| format!("cannot write {}", archive.display()));
    let mut tar = tar::Builder::new(GzEncoder::new(file?, Compression::default()));
    append_folder(&mut tar, stem(), top.path())?;
    for folder in FOLDERS {
        append_folder(&mut tar, Path::new(&stem()).join(folder), &checkout::root().join(folder))?;
    }
    tar.into_inner()?.finish()?;
    Ok(())
}

/// Unpacks with the machine's `tar`, and sees that each name runs the command that it stands for.
pub async fn unpack(archive: &Path, folder: &Folder) -> Result<PathBuf> {
    let mut tar = folder.command("tar");
    tar.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    tar.arg("-xzf").arg(archive).arg("-C").arg(folder.path());
    Exit::of(tar).await?.success().context("cannot unpack the archive")?;

    let top = folder.path().join(stem());
    let [kubectl, kubeconfig_reader, reader] = ALIASES;
    for (name, flag, expected) in [
        (kubectl, "--version", VERSION),
        (kubeconfig_reader, "--help", "credential kubeconfig-secret"),
        (reader, "--help", "credential secret"),
    ] {
        let mut command = folder.command(top.join(name));
        command.arg(flag);
        let said = Exit::of(command).await?.success()?;
        ensure!(said.contains(expected), "`{name} {flag}` does not say {expected:?}:\n{said}");
    }
    Ok(top.join("lanyard"))
}
