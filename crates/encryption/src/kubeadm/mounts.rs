//! Volumes, their mounts, and which directories may be mounted.

use std::path::{Component, Path, PathBuf};

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::yaml::Rest;

pub(super) const DIRECTORY_OR_CREATE: &str = "DirectoryOrCreate";

/// Neither these nor their parents are mounted: they hold far more than the API server should
/// see, or would hide a part of its image.
const SHARED: [&str; 18] = [
    "/bin",
    "/dev/shm",
    "/etc/kubernetes",
    "/home",
    "/lib",
    "/mnt",
    "/opt",
    "/root",
    "/run",
    "/srv",
    "/tmp",
    "/usr/local/bin",
    "/var/lib/etcd",
    "/var/lib/kubelet",
    "/var/log",
    "/var/run",
    "/var/tmp",
    // The kubelet takes every file in this one for a pod.
    "/etc/kubernetes/manifests",
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Volume {
    pub(super) name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) host_path: Option<HostPath>,
    #[serde(flatten)]
    rest: Rest,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct HostPath {
    pub(super) path: PathBuf,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub(super) kind: Option<String>,
    #[serde(flatten)]
    rest: Rest,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Mount {
    pub(super) name: String,
    pub(super) mount_path: PathBuf,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) read_only: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) sub_path: Option<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) sub_path_expr: Option<String>,
    #[serde(flatten)]
    rest: Rest,
}

/// A volume of the host's directory `host`, and its read-only mount at `inside`.
pub(super) fn directory(name: String, host: &Path, inside: &Path) -> (Volume, Mount) {
    let host_path =
        HostPath { path: host.into(), kind: Some(DIRECTORY_OR_CREATE.into()), rest: Rest::new() };
    let volume = Volume { name: name.clone(), host_path: Some(host_path), rest: Rest::new() };
    let mount = Mount {
        name,
        mount_path: inside.into(),
        read_only: Some(true),
        sub_path: None,
        sub_path_expr: None,
        rest: Rest::new(),
    };
    (volume, mount)
}

/// The directory of `file`, if that is narrow enough to mount.
pub(super) fn own_directory(file: &Path) -> Result<&Path> {
    ensure!(is_plain(file), "{} is not a plain absolute path; write it in full", file.display());
    match file.parent() {
        Some(parent) if !SHARED.iter().any(|shared| Path::new(shared).starts_with(parent)) => {
            Ok(parent)
        }
        parent => bail!(
            "the API server needs a mount of the directory of {}, and {} holds too much else; \
             move it into a directory of its own",
            file.display(),
            parent.unwrap_or(file).display()
        ),
    }
}

/// Whether `path` can be compared with others without asking a file system.
pub(super) fn is_plain(path: &Path) -> bool {
    path.has_root() && !path.components().any(|part| part == Component::ParentDir)
}

/// `wanted`, numbered if it is taken.
pub(super) fn free_name(wanted: &str, taken: impl Fn(&str) -> bool) -> String {
    let (mut name, mut number) = (wanted.to_owned(), 1);
    while taken(&name) {
        number += 1;
        name = format!("{wanted}-{number}");
    }
    name
}
