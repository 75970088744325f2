//! The flags and files that an API server needs for encryption.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

pub(super) const CONFIG_FLAG: &str = "encryption-provider-config";
pub(super) const RELOAD_FLAG: &str = "encryption-provider-config-automatic-reload";

/// What an API server must be able to reach.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Needs {
    /// The encryption file, by its path on the host.
    pub config_file: PathBuf,
    /// The KMS socket files, as the API server names them.
    pub sockets: BTreeSet<PathBuf>,
}

impl Needs {
    /// The sockets that take a mount. An abstract one comes with the host's network.
    pub(super) fn socket_files(&self) -> impl Iterator<Item = &Path> {
        let is_abstract = |path: &Path| {
            let path = path.to_string_lossy();
            path.starts_with('@') || path.starts_with("/@")
        };
        self.sockets.iter().map(PathBuf::as_path).filter(move |path| !is_abstract(path))
    }
}
