//! `lanyard encryption`: arguments and output for [`lanyard_encryption::commands`].

mod terminal;

use std::fmt::Display;
use std::fs;
use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use lanyard_encryption::commands::{self, Backup, Compaction, Status, Verification};
use lanyard_encryption::file::Configuration;
use lanyard_encryption::hosts::ControlPlane;
use lanyard_encryption::key::Cipher;
use lanyard_encryption::resource::Selector;
use lanyard_encryption::{Cluster, ControlPlaneHosts, Options, Owner, Request};
use lanyard_runtime::UsageError;
use secrecy::zeroize::Zeroizing;
use serde::Serialize;

use self::terminal::Terminal;
use crate::args::KubeArgs;
use crate::output::{self, Format};

/// The arguments of `lanyard encryption`.
#[derive(clap::Args)]
#[command(mut_arg("kubeconfig", |arg| arg.global(true)), mut_arg("context", |arg| arg.global(true)))]
pub struct EncryptionArgs {
    #[command(subcommand)]
    command: Command,
    /// A ControlPlane file or a KubeOneCluster manifest [default: this machine's kubeadm layout]
    #[arg(long, value_name = "FILE", global = true)]
    hosts: Option<PathBuf>,
    #[command(flatten)]
    kube: KubeArgs,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show each host's file and keys, drift, and any command that has not finished
    Status(ReportArgs),
    /// Count the values in etcd by key, and see that each is under its writer and can be read
    Verify(ReportArgs),
    /// Encrypt resources with a new local key
    Enable {
        /// The provider [default: secretbox; on KubeOne, aescbc]
        #[arg(long, value_name = "NAME", value_parser = one_of(&Cipher::ALL, Cipher::name))]
        provider: Option<Cipher>,
        /// What to encrypt: plural.group, *.group or *.*
        #[arg(long, value_name = "NAMES", value_delimiter = ',', default_value = "secrets")]
        resources: Vec<Selector>,
        #[command(flatten)]
        change: ChangeArgs,
    },
    /// Replace the local keys, and move values to the newest key of a KMS
    Rotate {
        /// Change to this provider [default: keep each key's own]
        #[arg(long, value_name = "NAME", value_parser = one_of(&Cipher::ALL, Cipher::name))]
        provider: Option<Cipher>,
        #[command(flatten)]
        change: ChangeArgs,
    },
    /// Store everything in clear again
    Disable(ChangeArgs),
    /// Go safely to your own EncryptionConfiguration
    Apply {
        /// The file [default: the hosts file's features; with none, finish and bring hosts in line]
        file: Option<PathBuf>,
        #[command(flatten)]
        change: ChangeArgs,
    },
    /// Drop the keys that nothing needs, once etcd has compacted; they stay archived on the hosts
    Prune {
        /// Compact etcd now; clients that are behind must then list again
        #[arg(long, conflicts_with = "wait")]
        compact: bool,
        /// Wait for etcd to be compacted, for up to 15 minutes
        #[arg(long)]
        wait: bool,
        #[command(flatten)]
        run: RunArgs,
    },
    /// Write every current and retired key to a file, in clear, for a backup
    Export {
        /// A new file [default: standard output, unless that is a terminal]
        file: Option<PathBuf>,
        /// Say what would be exported, and write nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Put retired keys back as readers, for an older etcd snapshot; no API server need run
    RestoreKeys {
        /// Also take the keys of this export or EncryptionConfiguration
        file: Option<PathBuf>,
        #[command(flatten)]
        terminal: Terminal,
        #[command(flatten)]
        owners: OwnerArgs,
    },
}

#[derive(clap::Args)]
struct ReportArgs {
    /// How to print
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    output: Format,
}

#[derive(clap::Args)]
struct OwnerArgs {
    /// Change the keys although this tool manages them, and may undo the change
    #[arg(long, value_name = "TOOL", value_delimiter = ',', value_parser = one_of(&Owner::ALL, Owner::name))]
    override_owner: Vec<Owner>,
}

#[derive(clap::Args)]
struct ChangeArgs {
    #[command(flatten)]
    run: RunArgs,
    /// Rewrite these resources even where admission or pruning changes an object
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    allow_changes: Vec<Selector>,
}

#[derive(clap::Args)]
struct RunArgs {
    #[command(flatten)]
    terminal: Terminal,
    /// How long an API server gets to load a file before it is given back its old one
    #[arg(long, value_name = "DURATION", default_value = "3m", value_parser = lanyard_runtime::duration::parse)]
    timeout: Duration,
    /// Go on without a host that took part before, and is gone for good
    #[arg(long, value_name = "HOST")]
    without: Vec<String>,
    #[command(flatten)]
    owners: OwnerArgs,
}

impl ReportArgs {
    fn print(&self, report: &(impl Display + Serialize)) -> Result<()> {
        Ok(output::line(match self.output {
            Format::Json => serde_json::to_string_pretty(report)?,
            Format::Table => report.to_string(),
        })?)
    }
}

impl RunArgs {
    fn options(&self) -> Options {
        Options {
            timeout: self.timeout,
            without: self.without.clone(),
            overridden: self.owners.override_owner.clone(),
            may_change: Vec::new(),
        }
    }
}

/// Runs one subcommand.
pub async fn execute(args: EncryptionArgs) -> Result<()> {
    let hosts_file =
        args.hosts.as_deref().map_or(Ok(ControlPlane::this_machine()), ControlPlane::read)?;
    let cluster = async |hosts_file| {
        let config = args.kube.config().await?;
        Cluster::new(ControlPlaneHosts::open(hosts_file).await, &config).await
    };
    let (request, ChangeArgs { run, allow_changes }) = match args.command {
        Command::Enable { provider, resources, change } => {
            (Request::Enable(resources, provider), change)
        }
        Command::Rotate { provider, change } => (Request::Rotate(provider), change),
        Command::Disable(change) => (Request::Disable, change),
        Command::Apply { file, change } => {
            let file = file.map(|path| read(&path, |bytes| Ok(Configuration::parse(bytes)?)));
            (Request::Apply(file.transpose()?), change)
        }
        Command::Status(how) => {
            let status = Status::of(&cluster(hosts_file).await?).await?;
            how.print(&status)?;
            return status.require_healthy();
        }
        Command::Verify(how) => {
            let verification = Verification::of(&cluster(hosts_file).await?).await?;
            how.print(&verification)?;
            return verification.require_verified();
        }
        Command::Prune { compact, wait, run } => {
            let compaction = match (compact, wait) {
                (true, _) => Compaction::Force,
                (_, true) => Compaction::Wait,
                _ => Compaction::Require,
            };
            ControlPlaneHosts::require_changeable(&hosts_file)?;
            let cluster = cluster(hosts_file).await?;
            return commands::prune(&cluster, compaction, &run.terminal, &run.options()).await;
        }
        Command::Export { dry_run: true, .. } => return plan_export(hosts_file).await,
        Command::Export { file, .. } => return export(hosts_file, file).await,
        Command::RestoreKeys { file, terminal, owners } => {
            let given =
                file.map(|path| read(&path, Backup::parse)).transpose()?.unwrap_or_default();
            // This is for emergencies, so it goes without a kubeconfig if need be.
            let (control_plane, identity) =
                (ControlPlaneHosts::open(hosts_file).await, args.kube.config().await.ok());
            let overridden = &owners.override_owner;
            return commands::restore(
                &control_plane,
                identity.as_ref(),
                given,
                &terminal,
                overridden,
            )
            .await;
        }
    };
    ControlPlaneHosts::require_changeable(&hosts_file)?;
    let options = Options { may_change: allow_changes, ..run.options() };
    commands::change(&cluster(hosts_file).await?, request, &run.terminal, &options).await
}

async fn plan_export(hosts_file: ControlPlane) -> Result<()> {
    let (backup, lacking) = Backup::take(&ControlPlaneHosts::open(hosts_file).await).await?;
    output::line(format!("Files that the export would hold: {}.", backup.file_count()))?;
    backup.notes().try_for_each(output::line)?;
    ensure!(lacking.is_empty(), "the export would lack {}", lacking.join("; and "));
    Ok(())
}

async fn export(hosts_file: ControlPlane, file: Option<PathBuf>) -> Result<()> {
    let file = file.filter(|path| path != Path::new("-"));
    ensure!(
        file.is_some() || !std::io::stdout().is_terminal(),
        UsageError("keys are not shown on a terminal; name a file, or use a pipe".to_owned())
    );
    let (backup, lacking) = Backup::take(&ControlPlaneHosts::open(hosts_file).await).await?;
    match file {
        Some(path) => {
            backup.write_new(&path)?;
            output::line(format!(
                "Wrote {}. It holds the keys in clear: keep it outside the cluster, and apart from \
                 etcd's snapshots.",
                path.display()
            ))?;
        }
        None => std::io::stdout().write_all(backup.text()?.as_bytes())?,
    }
    backup.notes().try_for_each(|note| writeln!(std::io::stderr(), "{note}"))?;
    ensure!(lacking.is_empty(), "the export is written, but lacks {}", lacking.join("; and "));
    Ok(())
}

fn read<T>(path: &Path, parse: impl Fn(&[u8]) -> Result<T>) -> Result<T> {
    let bytes = fs::read(path).map(Zeroizing::new).map_err(anyhow::Error::from);
    bytes.and_then(|bytes| parse(&bytes)).with_context(|| format!("cannot use {}", path.display()))
}

/// A parser for the names of `all`.
fn one_of<T: Copy + Send + Sync>(
    all: &'static [T],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(all.iter().copied().map(name)).try_map(move |given| {
        all.iter().copied().find(|choice| name(*choice) == given).ok_or("unknown")
    })
}
