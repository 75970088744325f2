//! Choosing a cluster and an identity as kubectl does.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use kube::Config;
use lanyard_runtime::text::shell_word;

use super::disk::{configure, read_merged};
use crate::hub_identity::HubIdentity;

/// What `--kubeconfig` and `--context` say.
#[derive(Clone, Debug, Default)]
pub struct KubeconfigChoice {
    /// Without it: `$KUBECONFIG`, `~/.kube/config`, or the pod's ServiceAccount.
    pub path: Option<PathBuf>,
    /// Without it, the file's current context.
    pub context: Option<String>,
}

impl KubeconfigChoice {
    /// The chosen cluster and identity. A kubeconfig that is present but broken is an error, never
    /// a reason to try the pod's identity.
    pub async fn config(&self) -> Result<Config> {
        if self.uses_pod() {
            return Config::incluster().context("cannot use the pod's ServiceAccount");
        }
        load(self.path.as_deref(), self.context.as_deref()).await
    }

    /// The same identity, spelled out so that a plugin finds it from any folder, and whatever
    /// becomes of the file's current context.
    pub fn identity(&self, namespace: &str) -> Result<HubIdentity> {
        if self.uses_pod() {
            return Ok(HubIdentity::in_cluster(namespace));
        }
        let paths = self.path.clone().map_or_else(existing_default_paths, |path| vec![path]);
        let paths = paths.into_iter().map(std::path::absolute).collect::<Result<Vec<_>, _>>()?;
        let current = || read_merged(&paths).ok()?.current_context;
        let context = self.context.clone().or_else(current);
        Ok(HubIdentity {
            kubeconfig: Some(std::env::join_paths(&paths)?),
            context,
            namespace: namespace.to_owned(),
        })
    }

    /// The flags that make this choice, quoted for a shell, for a command in a message.
    pub fn flags(&self) -> Vec<String> {
        let path = self.path.as_ref().map(|path| path.display().to_string());
        let given = [("--kubeconfig", path), ("--context", self.context.clone())].into_iter();
        given.filter_map(|(flag, value)| Some(format!("{flag} {}", shell_word(&value?)))).collect()
    }

    fn uses_pod(&self) -> bool {
        let in_pod = std::env::var_os("KUBERNETES_SERVICE_HOST").is_some();
        in_pod && self.path.is_none() && self.context.is_none() && default_paths().is_empty()
    }
}

/// One context of a kubeconfig; with no `path`, of the default one.
pub async fn load(path: Option<&Path>, context: Option<&str>) -> Result<Config> {
    // Like kubectl, go without those of the default files that do not exist.
    let paths = path.map_or_else(existing_default_paths, |path| vec![path.to_owned()]);
    ensure!(!paths.is_empty(), "there is no kubeconfig; pass --kubeconfig");
    let file = read_merged(&paths)?;
    let config = async {
        let contexts: Vec<_> = file.contexts.iter().map(|context| context.name.as_str()).collect();
        ensure!(!contexts.is_empty(), "it is empty, or has no contexts");
        let chosen = context.or(file.current_context.as_deref()).filter(|name| !name.is_empty());
        let missing =
            chosen.map_or("no current context".to_owned(), |name| format!("no context {name}"));
        ensure!(
            chosen.is_some_and(|name| contexts.contains(&name)),
            "it has {missing}; choose one of {}",
            contexts.join(", ")
        );
        configure(file.clone(), context).await
    };
    let names: Vec<_> = paths.iter().map(|path| path.display().to_string()).collect();
    config.await.with_context(|| format!("cannot use kubeconfig {}", names.join(", ")))
}

fn existing_default_paths() -> Vec<PathBuf> {
    default_paths().into_iter().filter(|path| path.exists()).collect()
}

/// `$KUBECONFIG`, or else `~/.kube/config` if that exists.
fn default_paths() -> Vec<PathBuf> {
    match std::env::var_os("KUBECONFIG").filter(|paths| !paths.is_empty()) {
        Some(paths) => {
            std::env::split_paths(&paths).filter(|path| !path.as_os_str().is_empty()).collect()
        }
        None => Vec::from_iter(
            std::env::home_dir().map(|home| home.join(".kube/config")).filter(|path| path.exists()),
        ),
    }
}
