//! kubeadm's `ClusterConfiguration`, from which an upgrade rebuilds the manifest.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::manifest::Manifest;
use super::mounts;
use super::needs::{CONFIG_FLAG, Needs, RELOAD_FLAG};
use super::yaml::{self, Rest};

/// The volumes that kubeadm gives every API server unasked.
const BUILT_IN: [&str; 8] = [
    "ca-certs",
    "etc-ca-certificates",
    "etc-pki",
    "etc-pki-ca-trust",
    "etc-pki-tls-certs",
    "k8s-certs",
    "usr-local-share-ca-certificates",
    "usr-share-ca-certificates",
];

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClusterConfiguration {
    api_version: String,
    kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    api_server: Option<ApiServer>,
    #[serde(flatten)]
    rest: Rest,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ApiServer {
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_args: Option<Args>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_volumes: Option<Vec<ExtraVolume>>,
    #[serde(flatten)]
    rest: Rest,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Args {
    Map(BTreeMap<String, String>),
    List(Vec<Arg>),
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Arg {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<String>,
    #[serde(flatten)]
    rest: Rest,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ExtraVolume {
    name: String,
    host_path: PathBuf,
    mount_path: PathBuf,
    #[serde(skip_serializing_if = "Option::is_none")]
    read_only: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    path_type: Option<String>,
    #[serde(flatten)]
    rest: Rest,
}

/// Changes the `ClusterConfiguration` of the ConfigMap `kube-system/kubeadm-config` so that a
/// manifest rebuilt from it has the encryption flags of `manifest`, and its mounts for `needs`.
///
/// Returns `None` if `text` already does that.
pub fn cluster_configuration(
    text: &str,
    manifest: &Manifest,
    needs: &Needs,
) -> Result<Option<String>> {
    let mut configuration: ClusterConfiguration =
        yaml::read(text.as_bytes()).context("kubeadm's ClusterConfiguration is not valid")?;
    let kind = &configuration.kind;
    ensure!(kind == "ClusterConfiguration", "kubeadm-config holds a {kind} under that key");
    let no_args = match configuration.api_version.as_str() {
        "kubeadm.k8s.io/v1beta3" => Args::Map(BTreeMap::new()),
        "kubeadm.k8s.io/v1beta4" => Args::List(Vec::new()),
        other => bail!(
            "kubeadm's ClusterConfiguration is {other}, and Lanyard knows v1beta3 and v1beta4; \
             add the API server's encryption flags and mounts to it by hand"
        ),
    };

    let before = configuration.api_server.take().unwrap_or_default();
    let mut server = before.clone();
    for name in [CONFIG_FLAG, RELOAD_FLAG] {
        match (manifest.flag(name), &mut server.extra_args) {
            (Some(value), args) => args.get_or_insert_with(|| no_args.clone()).set(name, value),
            (None, Some(args)) => args.remove(name),
            (None, None) => {}
        }
    }
    for file in manifest.configured().into_iter().chain(needs.socket_files()) {
        server.mount_as(manifest, file);
    }
    if server == before {
        return Ok(None);
    }
    configuration.api_server = Some(server);
    yaml::write(&configuration).map(Some)
}

impl Args {
    fn set(&mut self, name: &str, value: &str) {
        let (name, value) = (name.to_owned(), value.to_owned());
        match self {
            Self::Map(map) => drop(map.insert(name, value)),
            Self::List(list) => {
                list.retain(|arg| arg.name != name || arg.value.as_ref() == Some(&value));
                if !list.iter().any(|arg| arg.name == name) {
                    list.push(Arg { name, value: Some(value), rest: Rest::new() });
                }
            }
        }
    }

    fn remove(&mut self, name: &str) {
        match self {
            Self::Map(map) => drop(map.remove(name)),
            Self::List(list) => list.retain(|arg| arg.name != name),
        }
    }
}

impl ApiServer {
    /// Gives `file` the hostPath mount that it has in `manifest`, if it has one.
    fn mount_as(&mut self, manifest: &Manifest, file: &Path) {
        let Some(mount) = manifest.mount_of(file) else { return };
        let Some(host_path) = manifest.on_host(&mount.mount_path) else { return };
        let is_wanted = |volume: &ExtraVolume| {
            volume.mount_path == mount.mount_path && volume.host_path == host_path
        };
        let is_in_the_way = |volume: &ExtraVolume| {
            file.starts_with(&volume.mount_path) && volume.mount_path.starts_with(&mount.mount_path)
        };
        if let Some(volumes) = &mut self.extra_volumes {
            volumes.retain(|volume| is_wanted(volume) || !is_in_the_way(volume));
        }
        if BUILT_IN.contains(&mount.name.as_str())
            || self.extra_volumes.iter().flatten().any(is_wanted)
        {
            return;
        }
        let volumes = self.extra_volumes.get_or_insert_default();
        let source = manifest.volume(&mount.name).and_then(|volume| volume.host_path.as_ref());
        volumes.push(ExtraVolume {
            name: mounts::free_name(&mount.name, |name| {
                volumes.iter().any(|volume| volume.name == name)
            }),
            host_path,
            mount_path: mount.mount_path.clone(),
            read_only: mount.read_only,
            // With a subPath, the volume's type describes some other path.
            path_type: source
                .filter(|_| mount.sub_path.is_none())
                .and_then(|host_path| host_path.kind.clone()),
            rest: Rest::new(),
        });
    }
}
