//! Finding the programs that the sandbox runs.

mod cache;
mod download;
mod pins;

use std::path::{Path, PathBuf};
use std::{env, fmt};

use anyhow::{Result, ensure};

/// The variable that names a folder of programs to use in place of the pinned ones.
const ASSETS: &str = "KUBEBUILDER_ASSETS";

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

/// The absolute path of a program.
///
/// A copy in the folder that `KUBEBUILDER_ASSETS` names comes first. Otherwise a pinned
/// conda-forge build is downloaded once, and kept in `LANYARD_SANDBOX_CACHE`, else
/// `$XDG_CACHE_HOME/lanyard-sandbox`, else `~/.cache/lanyard-sandbox`.
pub async fn program(program: Program) -> Result<PathBuf> {
    if let Some(assets) = path_variable(ASSETS)
        && let Some(path) = find_in_assets(&assets, program)?
    {
        return Ok(path);
    }
    let package = pins::package(program, env::consts::OS, env::consts::ARCH)?;
    let folder = cache::install(&cache::root()?, package, download::fetch(package)).await?;
    Ok(folder.join(program.name()))
}

/// Whether every program is the pinned build.
pub(crate) fn are_all_pinned() -> bool {
    path_variable(ASSETS).is_none()
}

fn find_in_assets(assets: &Path, program: Program) -> Result<Option<PathBuf>> {
    ensure!(
        assets.is_dir(),
        "KUBEBUILDER_ASSETS names {}, which is not a folder; correct it, or unset it to use the \
         pinned builds",
        assets.display()
    );
    let path = std::path::absolute(assets.join(program.name()))?;
    Ok(path.is_file().then_some(path))
}

/// An environment variable as a path. An empty one counts as unset.
fn path_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Folder;

    #[test]
    fn the_override_supplies_only_the_programs_it_holds() -> Result<()> {
        let assets = Folder::new("assets")?;
        let etcd = assets.write("etcd", "")?;
        assert_eq!(find_in_assets(assets.path(), Program::Etcd)?, Some(etcd));
        assert_eq!(find_in_assets(assets.path(), Program::Helm)?, None);
        Ok(())
    }

    #[test]
    fn an_override_that_does_not_exist_is_refused() -> Result<()> {
        let parent = Folder::new("assets")?;
        let error = find_in_assets(&parent.path().join("typo"), Program::Etcd).unwrap_err();
        assert!(error.to_string().contains("typo, which is not a folder"));
        Ok(())
    }
}
