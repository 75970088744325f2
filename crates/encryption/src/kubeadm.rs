//! Editing the two places where kubeadm keeps an API server's settings.
//!
//! The kubelet runs the static pod [`Manifest`]. An upgrade rebuilds that manifest from the
//! [`cluster_configuration`], so a change lasts only if both have it. Nothing here does I/O.

mod cluster;
mod flags;
mod manifest;
mod mounts;
#[cfg(test)]
mod tests;
mod yaml;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

pub use cluster::cluster_configuration;
pub use manifest::Manifest;

/// Where the encryption file goes on a host that has none.
pub const DEFAULT_CONFIG_FILE: &str = "/etc/kubernetes/encryption/config.yaml";

const CONFIG_FLAG: &str = "encryption-provider-config";
const RELOAD_FLAG: &str = "encryption-provider-config-automatic-reload";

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
    fn socket_files(&self) -> impl Iterator<Item = &Path> {
        let is_abstract = |path: &Path| {
            let path = path.to_string_lossy();
            path.starts_with('@') || path.starts_with("/@")
        };
        self.sockets.iter().map(PathBuf::as_path).filter(move |path| !is_abstract(path))
    }
}
