//! The programs that there are.

use std::fmt;

/// A program that the sandbox can supply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Program {
    /// `cargo-deny`
    CargoDeny,
    /// `etcd`
    Etcd,
    /// `etcdctl`
    Etcdctl,
    /// `helm`
    Helm,
    /// `kube-apiserver`
    KubeApiServer,
    /// `kube-controller-manager`
    KubeControllerManager,
    /// `kube-scheduler`
    KubeScheduler,
    /// `kubeadm`
    Kubeadm,
    /// `kubectl`
    Kubectl,
    /// `kubelet`
    Kubelet,
    /// `vault`
    Vault,
}

impl Program {
    /// The name of the executable file.
    pub fn name(self) -> &'static str {
        match self {
            Self::CargoDeny => "cargo-deny",
            Self::Etcd => "etcd",
            Self::Etcdctl => "etcdctl",
            Self::Helm => "helm",
            Self::KubeApiServer => "kube-apiserver",
            Self::KubeControllerManager => "kube-controller-manager",
            Self::KubeScheduler => "kube-scheduler",
            Self::Kubeadm => "kubeadm",
            Self::Kubectl => "kubectl",
            Self::Kubelet => "kubelet",
            Self::Vault => "vault",
        }
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
