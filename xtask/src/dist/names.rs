//! The names and the version that a release's files carry.

use std::env::consts::{ARCH, OS};

/// The version of the binary, the chart and the image.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The image's name unless another is given. No registry serves it.
pub const REPOSITORY: &str = "localhost/lanyard";

/// Other names of the binary: kubectl's plugin, and the two stock credential plugins.
pub const ALIASES: [&str; 3] =
    ["kubectl-lanyard", "kubeconfig-secretreader-plugin", "secretreader-plugin"];

/// The archive's name, and that of the one folder in it.
pub fn stem() -> String {
    format!("lanyard-{VERSION}-{OS}-{ARCH}")
}
