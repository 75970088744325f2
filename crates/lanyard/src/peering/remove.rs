//! The arguments of `lanyard peering remove`.

use anyhow::{Context, Result};
use lanyard_access::enrolment::parse_name;
use lanyard_peering::commands::Role;
use lanyard_peering::commands::remove::{self, ProviderState, SliceNamespaces};
use lanyard_runtime::UsageError;

use super::clusters::{ChangeArgs, RemoteArgs};
use crate::output;

/// The arguments of `lanyard peering remove`.
#[derive(clap::Args)]
pub struct RemoveArgs {
    /// The provider's cluster ID [default: that of the other cluster]
    #[arg(value_parser = parse_name)]
    provider: Option<String>,
    /// On a provider, remove this consumer, and leave the consumer's own side as it is
    #[arg(long, value_name = "ID", value_parser = parse_name)]
    #[arg(conflicts_with_all = ["provider", "force", "remote_kubeconfig", "remote_context"])]
    consumer: Option<String>,
    /// Remove the consumer's side alone, without calling a provider that is gone
    #[arg(long, requires = "provider", conflicts_with = "purge")]
    force: bool,
    /// Also delete the namespaces of the slices on the provider, with all that is in them
    #[arg(long)]
    purge: bool,
    #[command(flatten)]
    change: ChangeArgs,
    #[command(flatten)]
    remote: RemoteArgs,
}

/// Removes one side of a peering, or both.
pub async fn run(args: RemoveArgs) -> Result<()> {
    let (execution, local, provider) =
        (args.change.execution(), &args.change.local, args.provider.as_deref());
    let namespaces = if args.purge { SliceNamespaces::Purge } else { SliceNamespaces::Keep };
    let plan = if let Some(consumer) = &args.consumer {
        remove::provider_side(&local.open(Role::Provider).await?, consumer, namespaces, execution)
            .await?
    } else if args.remote.is_given() && !args.force {
        let here = local.open(Role::Consumer).await?;
        let there = args.remote.open(local, Role::Provider).await;
        let there = there.context("cannot use the provider (if it is gone, pass --force)")?;
        remove::both_sides(&here, &there, provider, namespaces, execution).await?
    } else {
        let usage = |text: &str| Err(UsageError(text.to_owned()).into());
        let Some(provider) = provider else {
            return usage(
                "name a PROVIDER, its --remote-kubeconfig, or on a provider a --consumer",
            );
        };
        if args.purge {
            return usage("--purge acts on the provider; name it with --remote-kubeconfig");
        }
        let state = if args.force { ProviderState::Gone } else { ProviderState::Reachable };
        remove::consumer_side(&local.open(Role::Consumer).await?, provider, state, execution)
            .await?
    };
    Ok(plan.map_or(Ok(()), output::line)?)
}
