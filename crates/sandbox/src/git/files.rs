//! Files as Git keeps them.

use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};

/// The kind of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// 100644.
    Regular,
    /// 100755.
    Executable,
    /// 120000. The bytes are the link's target.
    Symlink,
}

impl Mode {
    pub(super) fn octal(self) -> &'static str {
        match self {
            Self::Regular => "100644",
            Self::Executable => "100755",
            Self::Symlink => "120000",
        }
    }

    pub(super) fn parse(octal: &str) -> Option<Self> {
        [Self::Regular, Self::Executable, Self::Symlink].into_iter().find(|m| m.octal() == octal)
    }
}

/// A file in a commit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    /// The blob; for a link, its target.
    pub bytes: Vec<u8>,
    /// Whether it is a plain file, a program or a link.
    pub mode: Mode,
}

/// What a commit does to one path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub(super) path: String,
    pub(super) file: Option<File>,
}

impl Change {
    /// Writes a regular file.
    pub fn write(path: &str, bytes: impl Into<Vec<u8>>) -> Self {
        Self::with_mode(path, bytes, Mode::Regular)
    }

    /// Writes a file of any kind.
    pub fn with_mode(path: &str, bytes: impl Into<Vec<u8>>, mode: Mode) -> Self {
        Self { path: path.to_owned(), file: Some(File { bytes: bytes.into(), mode }) }
    }

    /// Removes a file, or a folder with all that is in it.
    pub fn remove(path: &str) -> Self {
        Self { path: path.to_owned(), file: None }
    }

    /// Writes each file of `folder`, but for `.git`, under `path`, which is empty for the root.
    pub fn folder(path: &str, folder: &Path) -> Result<Vec<Self>> {
        let mut changes = Vec::new();
        let entries = fs::read_dir(folder);
        for entry in entries.with_context(|| format!("cannot read {}", folder.display()))? {
            let entry = entry?;
            if entry.file_name() == ".git" {
                continue;
            }
            let (source, metadata) = (entry.path(), entry.metadata()?);
            let target = Path::new(path).join(entry.file_name());
            let target = target.to_string_lossy();
            if metadata.is_dir() {
                changes.extend(Self::folder(&target, &source)?);
            } else if metadata.is_symlink() {
                let link = fs::read_link(source)?.into_os_string().into_vec();
                changes.push(Self::with_mode(&target, link, Mode::Symlink));
            } else {
                let executable = metadata.permissions().mode() & 0o100 != 0;
                let mode = if executable { Mode::Executable } else { Mode::Regular };
                changes.push(Self::with_mode(&target, fs::read(source)?, mode));
            }
        }
        Ok(changes)
    }
}
