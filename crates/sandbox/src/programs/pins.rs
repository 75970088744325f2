//! The exact conda-forge packages that the programs come from.

use anyhow::{Result, ensure};

use super::name::Program;

/// A conda package for Linux on x86-64.
#[derive(Debug)]
pub(super) struct Package {
    /// The name, version and build.
    pub(super) name: &'static str,
    pub(super) format: Format,
    pub(super) sha256: &'static str,
    /// What to keep from its `bin` folder. A package of an environment names none, and is kept whole.
    pub(super) programs: &'static [Program],
}

/// Which Kubernetes the control plane is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kubernetes {
    Current,
    /// The oldest version that Lanyard supports.
    Oldest,
}

/// The two archive formats of conda.
#[derive(Debug)]
pub(super) enum Format {
    Conda,
    TarBz2,
}

impl Package {
    /// The archive's name in the channel.
    pub(super) fn file_name(&self) -> String {
        match self.format {
            Format::Conda => format!("{}.conda", self.name),
            Format::TarBz2 => format!("{}.tar.bz2", self.name),
        }
    }
}

const CARGO_DENY: Package = Package {
    name: "cargo-deny-0.19.0-hb17b654_0",
    format: Format::Conda,
    sha256: "2fde7b941f0dbffabd1bbf73bd28bc7f68b122b3aa096fb8da26feca76000ce8",
    programs: &[Program::CargoDeny],
};

const ETCD: Package = Package {
    name: "etcd-3.4.16-ha8f183a_0",
    format: Format::TarBz2,
    sha256: "0ecaf7feef2caa0eb0d9f7fb5054c40a54d269167020ec870f8697617361e8a4",
    programs: &[Program::Etcd, Program::Etcdctl],
};

const HELM: Package = Package {
    name: "kubernetes-helm-4.2.0-h519d9b9_0",
    format: Format::Conda,
    sha256: "3ffe57d53a8e727ac8c896efad0c2cd334bda2aa9d79332a0b63beccbbff693b",
    programs: &[Program::Helm],
};

const KUBERNETES_CLIENT: Package = Package {
    name: "kubernetes-client-1.34.3-h6950dcc_0",
    format: Format::Conda,
    sha256: "1d64241b9bc5bd6513094543b98e19ce80918b9df392cee6e001aebaafadcc8e",
    programs: &[Program::Kubectl],
};

const KUBERNETES_NODE: Package = Package {
    name: "kubernetes-node-1.34.3-h6950dcc_0",
    format: Format::Conda,
    sha256: "d1f62e267993e810823d9feecd9937b0295115d285a703e345630a9df4131c16",
    programs: &[Program::Kubeadm, Program::Kubelet],
};

const KUBERNETES_SERVER: Package = Package {
    name: "kubernetes-server-1.34.3-h6950dcc_0",
    format: Format::Conda,
    sha256: "631a0431adb3dde7c9599b4dc0f8b8b2c53d2c7bb3b1dc558f66adef0024c907",
    programs: &[Program::KubeApiServer, Program::KubeControllerManager, Program::KubeScheduler],
};

const OLDEST_KUBERNETES_SERVER: Package = Package {
    name: "kubernetes-server-1.30.3-haa56f51_0",
    sha256: "f56586392571c56af013cdf364167ae8dc7d7ab93acc06bab90d5133f62a60f6",
    ..KUBERNETES_SERVER
};

const VAULT: Package = Package {
    name: "vault-1.21.4-hfc2019e_0",
    format: Format::Conda,
    sha256: "bf36e0d86fe7df75851955037453084268d7209286ed57fb0f19c5c53b6dc1e4",
    programs: &[Program::Vault],
};

/// The package that holds `program` for a platform.
pub(super) fn package(
    program: Program,
    kubernetes: Kubernetes,
    os: &str,
    arch: &str,
) -> Result<&'static Package> {
    ensure!(
        (os, arch) == ("linux", "x86_64"),
        "there is no pinned build of {program} for {os} {arch}, only for linux x86_64; put your \
         own {program} in a folder and set KUBEBUILDER_ASSETS to that folder"
    );
    Ok(match program {
        Program::CargoDeny => &CARGO_DENY,
        Program::Etcd | Program::Etcdctl => &ETCD,
        Program::Helm => &HELM,
        Program::KubeApiServer | Program::KubeControllerManager | Program::KubeScheduler => {
            match kubernetes {
                Kubernetes::Current => &KUBERNETES_SERVER,
                Kubernetes::Oldest => &OLDEST_KUBERNETES_SERVER,
            }
        }
        Program::Kubeadm | Program::Kubelet => &KUBERNETES_NODE,
        Program::Kubectl => &KUBERNETES_CLIENT,
        Program::Vault => &VAULT,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_platform_without_a_build_is_told_the_fix() {
        let error = package(Program::Etcd, Kubernetes::Current, "macos", "aarch64").unwrap_err();
        let message = error.to_string();
        assert!(message.contains("no pinned build of etcd for macos aarch64"));
        assert!(message.contains("set KUBEBUILDER_ASSETS"));
    }
}
