//! Choosing a cluster as kubectl does.

mod disk;

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use kube::Config;
use lanyard_access::consumer::HubIdentity;

pub use self::disk::{configure, read_merged};
use crate::doctor::shell_word;

/// The flags that choose the hub.
#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct KubeArgs {
    /// The kubeconfig file [default: $KUBECONFIG, ~/.kube/config, or the pod's ServiceAccount]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context [default: the current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

impl KubeArgs {
    /// The chosen cluster and identity. A kubeconfig that is present but broken is an error, never
    /// a reason to try the pod's identity.
    pub async fn config(&self) -> anyhow::Result<Config> {
        if self.uses_pod() {
            return Config::incluster().context("cannot use the pod's ServiceAccount");
        }
        load_config(self.kubeconfig.as_deref(), self.context.as_deref()).await
    }

    /// The same identity, spelled out so that a plugin finds it from any folder, and whatever
    /// becomes of the file's current context.
    pub fn identity(&self, namespace: &str) -> anyhow::Result<HubIdentity> {
        if self.uses_pod() {
            return Ok(HubIdentity::in_cluster(namespace));
        }
        let paths = self.kubeconfig.clone().map_or_else(existing_default_paths, |path| vec![path]);
        let paths = paths.into_iter().map(std::path::absolute).collect::<Result<Vec<_>, _>>()?;
        let current = || read_merged(&paths).ok()?.current_context;
        let context = self.context.clone().or_else(current);
        Ok(HubIdentity {
            kubeconfig: Some(std::env::join_paths(&paths)?),
            context,
            namespace: namespace.to_owned(),
        })
    }

    /// The flags as they were given, quoted for a shell, for a command in a message.
    pub fn flags(&self) -> Vec<String> {
        let path = self.kubeconfig.as_ref().map(|path| path.display().to_string());
        let given = [("--kubeconfig", path), ("--context", self.context.clone())].into_iter();
        given.filter_map(|(flag, value)| Some(format!("{flag} {}", shell_word(&value?)))).collect()
    }

    fn uses_pod(&self) -> bool {
        let in_pod = std::env::var_os("KUBERNETES_SERVICE_HOST").is_some();
        in_pod && self.kubeconfig.is_none() && self.context.is_none() && default_paths().is_empty()
    }
}

/// One context of a kubeconfig; with no `path`, of the default one.
pub async fn load_config(path: Option<&Path>, context: Option<&str>) -> anyhow::Result<Config> {
    // Like kubectl, go without those of the default files that do not exist.
    let paths = path.map_or_else(existing_default_paths, |path| vec![path.to_owned()]);
    ensure!(!paths.is_empty(), "there is no kubeconfig; pass --kubeconfig");
    let file = read_merged(&paths)?;
    let load = async {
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
    load.await.with_context(|| format!("cannot use kubeconfig {}", names.join(", ")))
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
            std::env::home_dir().map(|home| home.join(".kube/config")).filter(|it| it.exists()),
        ),
    }
}
