//! The flags that choose the hub, as kubectl's do.

use std::path::PathBuf;

use kube::Config;
use lanyard_access::consumer::HubIdentity;
use lanyard_access::kubeconfig::KubeconfigChoice;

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
    pub fn choice(&self) -> KubeconfigChoice {
        KubeconfigChoice { path: self.kubeconfig.clone(), context: self.context.clone() }
    }

    /// See [`KubeconfigChoice::config`].
    pub async fn config(&self) -> anyhow::Result<Config> {
        self.choice().config().await
    }

    /// See [`KubeconfigChoice::identity`].
    pub fn identity(&self, namespace: &str) -> anyhow::Result<HubIdentity> {
        self.choice().identity(namespace)
    }

    /// See [`KubeconfigChoice::flags`].
    pub fn flags(&self) -> Vec<String> {
        self.choice().flags()
    }
}
