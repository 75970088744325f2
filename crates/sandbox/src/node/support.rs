//! Whether a node can run here.

use std::fmt;
use std::path::Path;

use anyhow::{Result, ensure};

use super::cgroups::Cgroups;
use super::machine::{PATH, UNSHARE};
use super::runtime::{BUSYBOX, CNI_PLUGINS};
use crate::Folder;

/// Programs on the path, each with its Debian package.
const PROGRAMS: [(&str, &str); 9] = [
    ("containerd", "containerd"),
    ("ctr", "containerd"),
    ("ip", "iproute2"),
    ("mount", "mount"),
    ("nft", "nftables"),
    ("nsenter", "util-linux"),
    ("runc", "runc"),
    ("tini", "tini"),
    ("unshare", "util-linux"),
];

/// What the kernel must do, each with a script that tries it in throwaway namespaces.
const ABILITIES: [(&str, &str); 4] = [
    ("create namespaces", "true"),
    ("create a veth pair", "ip link add name one type veth peer name two"),
    ("translate addresses", "nft 'table ip t { chain c { type nat hook output priority 0; }; }'"),
    (
        "mount an overlay in the temporary folder",
        "mkdir low up work && mount -nt overlay -o lowerdir=low,upperdir=up,workdir=work none low",
    ),
];

/// Why no node can start here.
#[derive(Debug)]
pub enum Unsupported {
    /// This process is not root.
    NotRoot,
    /// These Debian packages are not installed.
    Packages(Vec<&'static str>),
    /// The kernel lacks something, or does not let us use it.
    Kernel(String),
}

impl fmt::Display for Unsupported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotRoot => f.write_str("only root can start a node; run this as root"),
            Self::Packages(packages) => {
                write!(f, "a node needs more programs; apt-get install {}", packages.join(" "))
            }
            Self::Kernel(reason) => write!(f, "this kernel cannot host a node: {reason}"),
        }
    }
}

impl std::error::Error for Unsupported {}

pub(super) fn check() -> Result<(), Unsupported> {
    if !cfg!(target_os = "linux") {
        return Err(Unsupported::Kernel("it is not Linux".into()));
    }
    if !rustix::process::geteuid().is_root() {
        return Err(Unsupported::NotRoot);
    }
    let missing = missing_packages();
    if !missing.is_empty() {
        return Err(Unsupported::Packages(missing));
    }
    try_kernel().map_err(|error| Unsupported::Kernel(format!("{error:#}")))
}

fn missing_packages() -> Vec<&'static str> {
    let on_path = |name| PATH.split(':').any(|folder| Path::new(folder).join(name).is_file());
    let programs = PROGRAMS.map(|(name, package)| (on_path(name), package));
    let files = [(BUSYBOX, "busybox-static"), (CNI_PLUGINS, "containernetworking-plugins")];
    let files = files.map(|(path, package)| (Path::new(path).exists(), package));
    let absent = programs.into_iter().chain(files).filter(|(present, _)| !present);
    let mut packages: Vec<_> = absent.map(|(_, package)| package).collect();
    packages.sort_unstable();
    packages.dedup();
    packages
}

fn try_kernel() -> Result<()> {
    Cgroups::create()?;
    let folder = Folder::new("kernel")?;
    for (ability, script) in ABILITIES {
        let mut trial = folder.command("unshare");
        trial.env("PATH", PATH).current_dir(folder.path());
        let output = trial.args(UNSHARE).args(["sh", "-c", script]).output()?;
        let reason = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "cannot {ability}: {}", reason.trim());
    }
    Ok(())
}
