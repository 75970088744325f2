//! `lanyard peering`: two clusters agree on identity and quota.
//!
//! These commands carry data between the clusters and wait. The operators decide and sign.

mod condition;
mod documents;
mod establish;
mod handshake;
mod objects;
mod plan;
mod prepare;
mod remove;
mod side;
mod status;
mod wait;

use lanyard_api::liqo::TenantCondition;

pub use self::status::{Link, LinkState, report};

/// The subcommands of `lanyard peering`.
#[derive(clap::Subcommand)]
pub enum Command {
    /// Make this cluster a consumer of another, by handshake; run again to repair
    Establish(Box<establish::EstablishArgs>),
    /// Print both sides' manifests for a peering without a handshake, and change nothing
    Prepare(prepare::PrepareArgs),
    /// Show each peering, and the first link that it is missing
    Status(status::StatusArgs),
    /// On a provider, refuse a consumer's new slices
    Cordon(condition::ConditionArgs),
    /// On a provider, revoke a consumer's access and slices
    Drain(condition::ConditionArgs),
    /// On a provider, undo cordon or drain
    Activate(condition::ConditionArgs),
    /// End a peering, keeping the namespaces of its slices
    Remove(remove::RemoveArgs),
}

/// Runs one subcommand.
pub async fn execute(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Establish(args) => establish::establish(*args).await,
        Command::Prepare(args) => prepare::prepare(args).await,
        Command::Status(args) => status::status(args).await,
        Command::Cordon(args) => condition::set(args, TenantCondition::Cordoned).await,
        Command::Drain(args) => condition::set(args, TenantCondition::Drained).await,
        Command::Activate(args) => condition::set(args, TenantCondition::Active).await,
        Command::Remove(args) => remove::remove(args).await,
    }
}
