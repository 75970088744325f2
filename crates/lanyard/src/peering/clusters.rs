//! The flags that choose the clusters and bound the waits, and the terminal that shows progress.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;
use lanyard_access::enrolment::parse_name;
use lanyard_access::kubeconfig::{self, KubeconfigChoice};
use lanyard_peering::commands::{Console, Deadline, Execution, InstanceNamespace, Role, Side};
use lanyard_runtime::{Scope, duration};

use crate::args::KubeArgs;
use crate::output;

/// The flags that choose this cluster.
#[derive(clap::Args)]
pub struct LocalArgs {
    #[command(flatten)]
    kube: KubeArgs,
    /// Where the instance runs
    #[arg(long, short, default_value_t = Scope::default().namespace, value_parser = parse_name)]
    namespace: String,
    /// Accepted like everywhere else, though an instance's namespace is enough here
    #[arg(long = "name", id = "instance", value_name = "NAME", hide = true)]
    _name: Option<String>,
}

/// The flags that choose the other cluster.
#[derive(clap::Args)]
#[command(next_help_heading = "The other cluster")]
pub struct RemoteArgs {
    /// Its kubeconfig file [default: the same as this cluster's]
    #[arg(long, value_name = "FILE")]
    remote_kubeconfig: Option<PathBuf>,
    /// Its kubeconfig context [default: the current one]
    #[arg(long, value_name = "NAME")]
    remote_context: Option<String>,
    /// Where its instance runs
    #[arg(long, value_name = "NAMESPACE", default_value_t = Scope::default().namespace, value_parser = parse_name)]
    remote_namespace: String,
}

/// The flags of a command that changes this cluster.
#[derive(clap::Args)]
pub struct ChangeArgs {
    /// Print the plan and change nothing
    #[arg(long)]
    dry_run: bool,
    /// How long to wait for the operators, in all
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = duration::parse)]
    timeout: Duration,
    #[command(flatten)]
    pub local: LocalArgs,
}

impl ChangeArgs {
    /// Starts the clock for `--timeout`.
    pub fn execution(&self) -> Execution {
        if self.dry_run {
            Execution::DryRun
        } else {
            Execution::Apply(Deadline::after(self.timeout))
        }
    }
}

impl LocalArgs {
    /// Connects, and reads the cluster's ID.
    pub async fn open(&self, role: Role) -> Result<Side> {
        let cluster_flags = &self.kube.flags();
        let instance =
            InstanceNamespace { name: &self.namespace, flag: "--namespace", cluster_flags };
        Side::open(self.kube.config().await?, instance, role, Arc::new(Terminal::default())).await
    }
}

impl RemoteArgs {
    /// Whether the flags name a cluster.
    pub fn is_given(&self) -> bool {
        self.remote_kubeconfig.is_some() || self.remote_context.is_some()
    }

    /// Connects, and reads the cluster's ID.
    pub async fn open(&self, local: &LocalArgs, role: Role) -> Result<Side> {
        let mut path = self.remote_kubeconfig.clone();
        if path.is_none() {
            let paths = local.kube.identity(&local.namespace)?.kubeconfig.unwrap_or_default();
            // Several files can only be the default ones.
            if let [only] = &Vec::from_iter(std::env::split_paths(&paths))[..] {
                path = Some(only.clone()).filter(|path| !path.as_os_str().is_empty());
            }
        }
        let config = kubeconfig::load(path.as_deref(), self.remote_context.as_deref()).await?;
        let cluster_flags =
            &KubeconfigChoice { path, context: self.remote_context.clone() }.flags();
        let instance = InstanceNamespace {
            name: &self.remote_namespace,
            flag: "--remote-namespace",
            cluster_flags,
        };
        Side::open(config, instance, role, Arc::new(Terminal::default())).await
    }
}

/// Prints results to standard output, and notes and a spinner to standard error.
#[derive(Default)]
struct Terminal {
    spinner_shown: AtomicBool,
}

impl Console for Terminal {
    fn result(&self, line: &str) -> io::Result<()> {
        output::line(line)
    }

    fn note(&self, line: &str) {
        _ = writeln!(io::stderr(), "{line}");
    }

    fn waiting(&self, what: &str, elapsed: Duration) {
        if io::stderr().is_terminal() {
            let frame = ['|', '/', '-', '\\'][(elapsed.as_millis() / 250 % 4) as usize];
            _ = write!(io::stderr(), "\r{frame} Waiting for {what:.60}");
            self.spinner_shown.store(true, Ordering::Relaxed);
        }
    }

    fn clear_waiting(&self) {
        if self.spinner_shown.swap(false, Ordering::Relaxed) {
            _ = write!(io::stderr(), "\r\x1b[K");
        }
    }
}
