//! `lanyard sync`, and the arguments that it shares with `status` and `rollout`.

use std::time::Duration;

use anyhow::Result;
use lanyard_runtime::command::Mode;
use lanyard_runtime::duration::{DurationError, DurationRange, hours, seconds};
use lanyard_runtime::inspect::HubFlags;
use lanyard_runtime::names::{dns_label, dns_subdomain};
use lanyard_runtime::{Key, Kube};
use lanyard_secrets::commands::{self, Target, Until};

use crate::args::KubeArgs;
use crate::output;

const TIMEOUTS: DurationRange = DurationRange::new(seconds(1), hours(720)).such_as("5m");

/// The arguments of `lanyard sync`.
#[derive(clap::Args)]
pub struct SyncArgs {
    /// Exit 0 only once what was read is on every cluster, and its workloads have been restarted
    #[arg(long)]
    wait: bool,
    /// How long to wait
    #[arg(long, value_name = "DURATION", value_parser = timeout, default_value = "5m", requires = "wait")]
    timeout: Duration,
    /// Check and print what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    target: TargetArgs,
}

/// The arguments that name one SyncedSecret.
#[derive(clap::Args)]
pub struct TargetArgs {
    /// The SyncedSecret
    #[arg(value_parser = object_name)]
    name: String,
    /// Its namespace [default: the context's]
    #[arg(long, short, value_parser = dns_label)]
    namespace: Option<String>,
    #[command(flatten)]
    kube: KubeArgs,
}

/// Has the store read now.
pub async fn sync(args: SyncArgs) -> Result<()> {
    let (until, mode) = (Until::of_flag(args.wait), Mode::of_flag(args.dry_run));
    let target = args.target.connect().await?;
    Ok(commands::sync(&target, until, args.timeout, mode, &output::Stdio).await?)
}

impl TargetArgs {
    pub fn new(name: String, namespace: Option<String>, kube: KubeArgs) -> Self {
        Self { name, namespace, kube }
    }

    pub async fn connect(self) -> Result<Target> {
        let config = self.kube.config().await?;
        let namespace = self.namespace.unwrap_or_else(|| config.default_namespace.clone());
        let (flags, key) = (HubFlags(self.kube.flags()), Key::new(namespace, self.name));
        Ok(Target::new(Kube::new(config)?, flags, key))
    }
}

/// Reads a `--timeout`.
pub fn timeout(text: &str) -> Result<Duration, DurationError> {
    TIMEOUTS.parse(text)
}

/// Reads the name of a SyncedSecret, also as `explain` takes it and `kubectl get -o name` prints it.
pub fn object_name(text: &str) -> Result<String, String> {
    match text.split_once('/') {
        None => dns_subdomain(text),
        Some(("syncedsecret" | "syncedsecrets" | "syncedsecret.lanyard.dev", name)) => {
            dns_subdomain(name)
        }
        Some(_) => Err("give the name of a SyncedSecret, and its namespace with -n".to_owned()),
    }
}
