//! `lanyard cluster`: the inventory.
//!
//! These commands observe and apply. What they make is decided in [`lanyard_access::enrolment`].

mod add;
mod changes;
pub mod diagnosis;
mod hub;
mod kubeconfig;
mod list;
mod manifests;
pub mod probe;
pub mod profiles;
mod remote;
mod remove;
mod revocation;
pub mod statuses;
mod summary;
mod token;

/// The subcommands of `lanyard cluster`.
#[derive(clap::Subcommand)]
pub enum Command {
    /// Let the instance manage Secrets in some namespaces of a cluster; run again for a new token, or to change only what the flags name
    Add(add::AddArgs),
    /// Print a kubeconfig for a cluster; it holds no credential, and asks the hub for one
    Kubeconfig(kubeconfig::KubeconfigArgs),
    /// Show the clusters, and whatever keeps Secrets from reaching them
    List(list::ListArgs),
    /// Revoke the instance's access to a cluster, and delete or keep its copies there
    Remove(remove::RemoveArgs),
}

/// Runs one subcommand.
pub async fn execute(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Add(args) => add::add(args).await,
        Command::Kubeconfig(args) => kubeconfig::kubeconfig(args).await,
        Command::List(args) => list::list(args).await,
        Command::Remove(args) => remove::remove(args).await,
    }
}
