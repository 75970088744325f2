//! Tools that write a cluster's EncryptionConfiguration themselves, and would undo a change to it.
//! No I/O.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use anyhow::{Result, bail};
use kube::api::ObjectMeta;

use crate::hosts::KubeOne;

/// A tool that owns the keys of the clusters that it builds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[expect(missing_docs, reason = "the variants are the tools' names")]
pub enum Owner {
    ClusterApi,
    K3s,
    Kops,
    KubeOne,
    Kubespray,
    Rke2,
}

/// The owners that were found, each with the first sign of it.
#[derive(Debug, Default)]
pub struct OwnerSigns(BTreeMap<Owner, String>);

/// The labels and annotations that these tools put on their Nodes.
const NODE_MARKS: [(&str, Owner); 4] = [
    ("cluster.x-k8s.io/machine", Owner::ClusterApi),
    ("k3s.io/node-args", Owner::K3s),
    ("kops.k8s.io/instancegroup", Owner::Kops),
    ("rke2.io/node-args", Owner::Rke2),
];

impl Owner {
    /// The choices for `--override-owner`.
    pub const ALL: [Self; 6] =
        [Self::ClusterApi, Self::K3s, Self::Kops, Self::KubeOne, Self::Kubespray, Self::Rke2];

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::ClusterApi => "cluster-api",
            Self::K3s => "k3s",
            Self::Kops => "kops",
            Self::KubeOne => "kubeone",
            Self::Kubespray => "kubespray",
            Self::Rke2 => "rke2",
        }
    }

    /// The tool that gives an API server this EncryptionConfiguration or CA file.
    fn of_path(path: &Path) -> Option<Self> {
        let has = |name: &str| path.iter().any(|part| part == name);
        let in_credentials = path.parent().is_some_and(|folder| folder.ends_with("server/cred"));
        if path.starts_with("/var/lib/rancher") && (has("k3s") || has("rke2"))
            || in_credentials && (has("rancher") || path.ends_with("encryption-config.json"))
        {
            Some(if has("rke2") { Self::Rke2 } else { Self::K3s })
        } else if path.starts_with("/srv/kubernetes") {
            Some(Self::Kops)
        } else if path.ends_with("secrets_encryption.yaml")
            || path == Path::new("/etc/kubernetes/ssl/ca.crt")
        {
            Some(Self::Kubespray)
        } else {
            KubeOne::folder_of(path).map(|_| Self::KubeOne)
        }
    }

    /// What the tool does to a change, and what to do instead.
    fn consequence(self) -> &'static str {
        match self {
            Self::ClusterApi => {
                "its next rollout makes machines that lack the new key. Change the file in the \
                 control plane's own resource instead"
            }
            Self::K3s => {
                "it keeps the file in its datastore, and does not start with a newer one on disk. \
                 Use `k3s secrets-encrypt` instead"
            }
            Self::Rke2 => {
                "it keeps the file in its datastore, and does not start with a newer one on disk. \
                 Use `rke2 secrets-encrypt` instead"
            }
            Self::Kops => {
                "each new node gets the file from its state store, without the new key. Change the \
                 file there instead"
            }
            Self::KubeOne => {
                "its next upgrade sets the flags and the file from its manifest. Pass that \
                 manifest as --hosts, so that the change agrees with it"
            }
            Self::Kubespray => {
                "its next run writes the flags and the file from its inventory, and values under \
                 a new key become unreadable. Change the inventory instead"
            }
        }
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ClusterApi => "Cluster API",
            Self::K3s => "k3s",
            Self::Kops => "kOps",
            Self::KubeOne => "KubeOne",
            Self::Kubespray => "Kubespray",
            Self::Rke2 => "RKE2",
        })
    }
}

impl OwnerSigns {
    /// Looks at the path of a file that the API server on `host` uses.
    pub fn add_path(&mut self, host: &str, path: &Path) {
        if let Some(owner) = Owner::of_path(path) {
            self.0.entry(owner).or_insert_with(|| format!("{host} uses {}", path.display()));
        }
    }

    pub fn add_node(&mut self, node: &ObjectMeta) {
        let marks = || node.annotations.iter().chain(&node.labels);
        for (key, owner) in NODE_MARKS {
            if marks().any(|marks| marks.contains_key(key)) {
                let name = node.name.as_deref().unwrap_or_default();
                self.0.entry(owner).or_insert_with(|| format!("Node {name} has {key}"));
            }
        }
    }

    /// Refuses a change, unless every owner is among `overridden`.
    pub fn require_none_but(&self, overridden: &[Owner]) -> Result<()> {
        match self.0.iter().find(|(owner, _)| !overridden.contains(owner)) {
            Some((owner, sign)) => bail!(
                "{owner} manages this cluster's encryption keys ({sign}): {}. If {owner} no longer \
                 runs here, or you will give it the new file first, pass --override-owner {}",
                owner.consequence(),
                owner.name()
            ),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tool_is_known_by_its_paths() {
        for (path, expected) in [
            ("/etc/kubernetes/ssl/secrets_encryption.yaml", Some(Owner::Kubespray)),
            ("/etc/kubernetes/ssl/ca.crt", Some(Owner::Kubespray)),
            ("/var/lib/rancher/k3s/server/cred/encryption-config.json", Some(Owner::K3s)),
            ("/var/lib/rancher/rke2/server/cred/encryption-config.json", Some(Owner::Rke2)),
            ("/var/lib/rancher/rke2/server/tls/client-ca.crt", Some(Owner::Rke2)),
            ("/data/server/cred/encryption-config.json", Some(Owner::K3s)),
            ("/srv/kubernetes/kube-apiserver/encryptionconfig.yaml", Some(Owner::Kops)),
            (
                "/etc/kubernetes/encryption-providers/encryption-providers.yaml",
                Some(Owner::KubeOne),
            ),
            ("/etc/kubernetes/encryption/config.yaml", None),
            ("/etc/kubernetes/pki/ca.crt", None),
            ("/srv/kubernetes-by-hand/config.yaml", None),
        ] {
            assert_eq!(Owner::of_path(Path::new(path)), expected, "{path}");
        }
    }

    #[test]
    fn each_owner_must_be_overridden_by_name() {
        let mut signs = OwnerSigns::default();
        signs.add_node(&ObjectMeta::default());
        assert!(signs.require_none_but(&[]).is_ok());
        let marks = ["cluster.x-k8s.io/machine", "rke2.io/node-args"];
        let annotations = Some(marks.map(|key| (key.to_owned(), String::new())).into());
        signs.add_node(&ObjectMeta { name: Some("a".into()), annotations, ..Default::default() });
        let error = signs.require_none_but(&[Owner::ClusterApi]).unwrap_err().to_string();
        assert!(error.contains("Node a has rke2.io") && error.ends_with("-owner rke2"), "{error}");
        assert!(signs.require_none_but(&[Owner::Rke2, Owner::ClusterApi]).is_ok());
    }
}
