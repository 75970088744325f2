//! `lanyard peering`: arguments and output for [`lanyard_peering::commands`].

mod clusters;
mod establish;
mod prepare;
mod remove;

use anyhow::Result;
use lanyard_access::enrolment::parse_name;
use lanyard_api::liqo::TenantCondition;
use lanyard_peering::commands::{Role, condition};
use lanyard_peering::status::report_of_sides;

use self::clusters::{ChangeArgs, LocalArgs, RemoteArgs};
use crate::output::{self, Format};

/// The subcommands of `lanyard peering`.
#[derive(clap::Subcommand)]
pub enum Command {
    /// Make this cluster a consumer of another, by handshake; run again to repair
    Establish(Box<establish::EstablishArgs>),
    /// Print both sides' manifests for a peering without a handshake, and change nothing
    Prepare(prepare::PrepareArgs),
    /// Show each peering, and the first link that it is missing
    Status(StatusArgs),
    /// On a provider, refuse a consumer's new slices
    Cordon(ConditionArgs),
    /// On a provider, revoke a consumer's access and slices
    Drain(ConditionArgs),
    /// On a provider, undo cordon or drain
    Activate(ConditionArgs),
    /// End a peering, keeping the namespaces of its slices
    Remove(remove::RemoveArgs),
}

/// The arguments of `lanyard peering status`.
#[derive(clap::Args)]
pub struct StatusArgs {
    /// Only the peerings with this cluster ID [default: that of the other cluster, or else all]
    #[arg(value_parser = parse_name)]
    peer: Option<String>,
    /// How to print
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    local: LocalArgs,
    #[command(flatten)]
    remote: RemoteArgs,
}

/// The arguments of `lanyard peering cordon`, `drain` and `activate`.
#[derive(clap::Args)]
pub struct ConditionArgs {
    /// The consumer's cluster ID
    #[arg(value_parser = parse_name)]
    consumer: String,
    #[command(flatten)]
    change: ChangeArgs,
}

/// Runs one subcommand.
pub async fn execute(command: Command) -> Result<()> {
    match command {
        Command::Establish(args) => establish::run(*args).await,
        Command::Prepare(args) => prepare::run(args).await,
        Command::Status(args) => status(args).await,
        Command::Cordon(args) => set_condition(args, TenantCondition::Cordoned).await,
        Command::Drain(args) => set_condition(args, TenantCondition::Drained).await,
        Command::Activate(args) => set_condition(args, TenantCondition::Active).await,
        Command::Remove(args) => remove::run(args).await,
    }
}

async fn status(StatusArgs { peer, output, local, remote }: StatusArgs) -> Result<()> {
    let here = local.open(Role::Any).await?;
    let there = if remote.is_given() { Some(remote.open(&local, Role::Any).await) } else { None };
    let report = report_of_sides(&here, there, peer.as_deref()).await?;
    output::line(match output {
        Format::Json => serde_json::to_string_pretty(&report)?,
        Format::Table => report.to_string(),
    })?;
    report.require_complete()
}

async fn set_condition(args: ConditionArgs, condition: TenantCondition) -> Result<()> {
    let side = args.change.local.open(Role::Provider).await?;
    Ok(output::line(
        condition::set(&side, &args.consumer, condition, args.change.execution()).await?,
    )?)
}
