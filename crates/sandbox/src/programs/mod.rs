//! Finding the programs that the sandbox runs.

mod cache;
mod download;
mod environment;
mod name;
mod pins;
mod variables;

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use rattler_conda_types::Subdir;

pub(crate) use self::cache::{Entry, entry};
pub(crate) use self::environment::{Environment, environment};
pub use self::name::Program;
use self::pins::Kubernetes;
use self::variables::path_variable;

/// The variable that names a folder of programs to use in place of the pinned ones.
const ASSETS: &str = "KUBEBUILDER_ASSETS";

/// The variable that chooses the version of the control plane.
const KUBERNETES: &str = "LANYARD_KUBERNETES";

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
    let package = pins::package(program, kubernetes()?, env::consts::OS, env::consts::ARCH)?;
    let archive = async {
        let client = download::client()?;
        download::fetch(&client, package, Subdir::Linux64).await
    };
    let folder = cache::install(&cache::root()?, package, archive).await?;
    Ok(folder.join(program.name()))
}

/// Whether every program is the current pinned build.
pub(crate) fn are_all_current() -> bool {
    path_variable(ASSETS).is_none()
        && kubernetes().is_ok_and(|chosen| chosen == Kubernetes::Current)
}

fn kubernetes() -> Result<Kubernetes> {
    match env::var(KUBERNETES).unwrap_or_default().as_str() {
        "" => Ok(Kubernetes::Current),
        "oldest" => Ok(Kubernetes::Oldest),
        other => bail!("{KUBERNETES} is `{other}`; set it to `oldest`, or unset it"),
    }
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
