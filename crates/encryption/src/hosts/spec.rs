//! What a hosts file says, whichever of the two formats it is in.

use std::path::{Path, PathBuf};

use lanyard_document::{Document, Error};
use url::Url;

use super::ssh;
use crate::console::joined;
use crate::file::Configuration;
use crate::layout::Layout;
use crate::resource::Selector;
use crate::shell::Ssh;

const KUBEADM_MANIFEST: &str = "/etc/kubernetes/manifests/kube-apiserver.yaml";
const KUBEONE_FOLDER: &str = "encryption-providers";

/// Every API server of one cluster.
#[derive(Clone, Debug)]
pub struct ControlPlane {
    /// At least one, in the file's order.
    pub hosts: Vec<HostSpec>,
    /// Where values are stored, if not where the first host's manifest says.
    pub etcd: Option<EtcdSpec>,
    /// What the file says that encryption should be, if it says.
    pub wanted: Option<Wanted>,
    /// Present if the file is KubeOne's.
    pub kubeone: Option<KubeOne>,
}

/// One API server and its machine.
#[derive(Clone, Debug, PartialEq)]
pub struct HostSpec {
    /// What messages call it.
    pub name: String,
    /// How to log in, unless it is this machine.
    pub ssh: Option<Ssh>,
    /// Whether commands run under sudo, if the file says.
    pub sudo: Option<bool>,
    /// The server's own address, if not the one in its manifest.
    pub api_server: Option<Url>,
    /// How the server is run.
    pub runs: Runs,
}

/// How an API server is run. Paths are on its host.
#[derive(Clone, Debug, PartialEq)]
pub enum Runs {
    /// By the kubelet, as kubeadm sets it up.
    StaticPod {
        /// The pod's manifest.
        manifest: PathBuf,
    },
    /// By anything else, with its flags already set.
    Service {
        /// The file that `--encryption-provider-config` names.
        config_file: PathBuf,
        /// How a change to that file takes effect.
        load: Load,
    },
}

/// How an API server comes to load a changed file.
#[derive(Clone, Debug, PartialEq)]
pub enum Load {
    /// It notices by itself.
    Reload,
    /// This command restarts it.
    Restart(Vec<String>),
}

/// How the first host reaches etcd. Paths are on that host.
#[derive(Clone, Debug, PartialEq)]
pub struct EtcdSpec {
    /// At least one.
    pub endpoints: Vec<Url>,
    /// The authority that signs etcd's certificates.
    pub ca_file: Option<PathBuf>,
    /// A client certificate.
    pub cert_file: Option<PathBuf>,
    /// That certificate's key.
    pub key_file: Option<PathBuf>,
    /// The API server's `--etcd-prefix`.
    pub prefix: String,
}

/// What a hosts file says that encryption should be.
#[derive(Clone, Debug)]
pub enum Wanted {
    /// Nothing is encrypted.
    Off,
    /// Secrets are encrypted with a generated key.
    On,
    /// This file is in force. It may be so already, so only `apply` judges it strictly.
    Custom(Configuration),
}

/// What a KubeOne manifest says about encryption.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct KubeOne {
    /// Whether KubeOne turns it on.
    pub enabled: bool,
    /// Whether the manifest holds a configuration of its own.
    pub custom: bool,
}

impl KubeOne {
    /// KubeOne rebuilds the API server's flags from its manifest at every upgrade.
    pub(crate) fn require_enabled(&self) -> anyhow::Result<()> {
        anyhow::ensure!(
            self.enabled,
            "KubeOne's next upgrade would take encryption's flags away, and with them every \
             encrypted value; set features.encryptionProviders to `enable: true` in its manifest"
        );
        Ok(())
    }

    /// Refuses keys for anything but Secrets in the file that KubeOne generates.
    pub(crate) fn require_secrets_alone(&self, layout: &Layout) -> anyhow::Result<()> {
        let others = layout.rings().filter(|(selector, ring)| {
            !self.custom && **selector != Selector::secrets() && ring.has_keys()
        });
        let others = joined(others.map(|(selector, _)| selector));
        anyhow::ensure!(
            others.is_empty(),
            "KubeOne rewrites only Secrets when it rotates or removes the file that it generated, \
             so encrypted {others} would be lost; give its manifest a \
             customEncryptionConfiguration, or encrypt Secrets alone"
        );
        Ok(())
    }

    /// Where KubeOne keeps the configuration on each host.
    pub fn config_file(&self) -> PathBuf {
        let custom = if self.custom { "custom-" } else { "" };
        format!("/etc/kubernetes/{KUBEONE_FOLDER}/{custom}encryption-providers.yaml").into()
    }

    /// The folder of `config_file`, if it is the one that KubeOne fills and empties.
    pub(crate) fn folder_of(config_file: &Path) -> Option<&Path> {
        config_file.parent().filter(|folder| folder.ends_with(KUBEONE_FOLDER))
    }
}

impl Runs {
    pub(super) fn kubeadm() -> Self {
        Self::StaticPod { manifest: KUBEADM_MANIFEST.into() }
    }

    pub(super) fn file(&self) -> &Path {
        match self {
            Self::StaticPod { manifest: file } | Self::Service { config_file: file, .. } => file,
        }
    }
}

impl HostSpec {
    /// Why both cannot be listed, and what to do.
    fn conflict(&self, other: &Self) -> Option<&'static str> {
        let route = |host: &Self| host.ssh.as_ref().map(ssh::route);
        if route(self) == route(other) && self.runs.file() == other.runs.file() {
            Some("the same machine and file; list each server once, with ssh unless it runs here")
        } else if self.name.eq_ignore_ascii_case(&other.name) {
            Some("the same name; give each its own")
        } else if self.api_server.is_some() && self.api_server == other.api_server {
            Some("the same apiServer; give each server's own address, not a load balancer's")
        } else {
            None
        }
    }
}

/// Checks the hosts of the list at `at`, each against those before it.
pub(super) fn check_hosts(document: &Document, at: &str, hosts: &[HostSpec]) -> Result<(), Error> {
    for (index, host) in hosts.iter().enumerate() {
        let refuse = |cause: &str| Err(document.error(&format!("{at}[{index}]"), cause));
        let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.:".contains(c);
        if host.name.is_empty() || !host.name.chars().all(allowed) {
            return refuse("a host's name takes letters, digits, '-', '_', '.' and ':' only");
        }
        for (earlier, other) in hosts[..index].iter().enumerate() {
            if let Some(conflict) = host.conflict(other) {
                return refuse(&format!("this and {at}[{earlier}] have {conflict}"));
            }
        }
    }
    Ok(())
}
