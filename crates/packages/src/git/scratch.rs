//! The private folder that holds one process's clones.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::TempDir;

const PREFIX: &str = "lanyard-git-";
const LOCK: &str = "lock";

/// A temporary folder. One whose process was killed is removed by the next process.
pub struct Scratch {
    root: TempDir,
    _lock: File,
}

impl Scratch {
    /// A new folder inside `parent`.
    pub fn new(parent: &Path) -> io::Result<Self> {
        let siblings = fs::read_dir(parent)?.flatten();
        for sibling in
            siblings.filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX))
        {
            let abandoned =
                File::open(sibling.path().join(LOCK)).is_ok_and(|lock| lock.try_lock().is_ok());
            if abandoned {
                _ = fs::remove_dir_all(sibling.path());
            }
        }
        let private = Permissions::from_mode(0o700);
        let root =
            tempfile::Builder::new().prefix(PREFIX).permissions(private).tempdir_in(parent)?;
        // It has its name only once it is locked, so no other process takes it for abandoned.
        let lock = tempfile::NamedTempFile::new_in(&root)?;
        lock.as_file().lock()?;
        Ok(Self { _lock: lock.persist(root.path().join(LOCK))?, root })
    }

    pub(super) fn folder(&self) -> io::Result<TempDir> {
        tempfile::tempdir_in(&self.root)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_abandoned_folder_is_swept() {
        let parent = tempfile::tempdir().unwrap();
        let living = Scratch::new(parent.path()).unwrap();
        let abandoned = parent.path().join(format!("{PREFIX}old"));
        fs::create_dir(&abandoned).unwrap();
        fs::write(abandoned.join(LOCK), "").unwrap();
        let _next = Scratch::new(parent.path()).unwrap();
        assert!(living.root.path().exists() && !abandoned.exists());
    }
}
