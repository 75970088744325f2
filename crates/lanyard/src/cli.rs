//! The tree of commands.

use clap::{Parser, Subcommand};

use crate::{
    cluster, completion, credential, doctor, encryption, explain, install, kms, map, package,
    peering, rollout, run, status, sync,
};

/// Syncs secrets from your secret store to many Kubernetes clusters. Each team reaches only what it
/// was granted.
#[derive(Parser)]
#[command(name = "lanyard", version, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Print an instance's objects, with no cluster
    Manifests(install::ManifestsArgs),
    /// Install an instance, or change one; flags that are left out keep their recorded values
    Install(install::InstallArgs),
    /// Remove an instance, keeping CRDs, its namespace and users' data
    Uninstall(install::UninstallArgs),
    /// Run the operator, with the scope that was installed unless flags say otherwise
    Run(Box<run::RunArgs>),
    /// Show which Secrets are not current, where and why; exit 1 if something is not Ready
    Status(status::StatusArgs),
    /// Read a SyncedSecret's items now; with --wait, wait until they are on every cluster
    Sync(sync::SyncArgs),
    /// Follow, approve or undo a change that reaches one wave of clusters at a time
    #[command(subcommand)]
    Rollout(rollout::Command),
    /// Set up a SecretSource
    #[command(subcommand)]
    Source(crate::source::Command),
    /// Check an installed instance: what it needs, against what it has
    Doctor(doctor::DoctorArgs),
    /// Say why an object is or is not ready, and print the manifest that fixes it
    Explain(explain::ExplainArgs),
    /// Show who reaches which store, repository, cluster and peer
    Map(map::MapArgs),
    /// Manage the inventory of clusters
    #[command(subcommand)]
    Cluster(cluster::Command),
    /// Peer with another cluster: agree on identity and quota
    #[command(subcommand)]
    Peering(peering::Command),
    /// Exec credential plugins, and what helps to set them up
    #[command(subcommand)]
    Credential(credential::Command),
    /// Review the drafts of PackageVariants, and render kpt packages
    #[command(subcommand)]
    Package(package::Command),
    /// Encryption at rest: enable, rotate, disable and prove it
    Encryption(encryption::EncryptionArgs),
    /// Run a KMS v2 plugin that keeps its key in Vault
    Kms(kms::KmsArgs),
    /// Print a script that completes commands and flags in a shell
    Completion(completion::CompletionArgs),
    #[command(name = lanyard_secrets::RENDER_COMMAND, hide = true)]
    Render,
    #[command(name = lanyard_packages::STARLARK_COMMAND, hide = true)]
    Starlark,
    #[command(name = lanyard_packages::CEL_COMMAND, hide = true)]
    Cel,
}

/// Exec credential plugins, and what helps to set them up
#[derive(Parser)]
#[command(bin_name = "lanyard credential", max_term_width = 100)]
pub struct CredentialCli {
    #[command(subcommand)]
    pub command: credential::Command,
}
