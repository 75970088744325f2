//! Temporary folders that do not outlive their owner.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::guardian::Guardian;
use crate::process::isolate;

/// Servers are being killed at the same moment, so a second pass takes their last writes.
const REMOVE: &str = r#"rm -rf -- "$1"; sleep 1; rm -rf -- "$1""#;

/// A private temporary folder, removed on drop or when this process ends.
#[derive(Debug)]
pub struct Folder {
    dir: TempDir,
    _guardian: Guardian,
}

impl Folder {
    /// Creates a folder with `label` in its name.
    pub fn new(label: &str) -> Result<Self> {
        let label = label.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let dir = tempfile::Builder::new()
            .prefix(&format!("lanyard-{label}-"))
            .permissions(Permissions::from_mode(0o700))
            .tempdir()
            .context("cannot create a temporary folder; set TMPDIR to a writable one")?;
        let _guardian = Guardian::spawn(REMOVE, &[dir.path().as_os_str()])?;
        Ok(Self { dir, _guardian })
    }

    /// Where the folder is.
    pub fn path(&self) -> &Path {
        self.dir.path()
    }

    /// Writes a file in the folder and returns its path.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.path().join(name);
        fs::write(&path, contents).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }

    /// A command whose environment holds only `HOME`, set to this folder.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        isolate(&mut command, self.path());
        command
    }
}
