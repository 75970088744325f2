//! The arguments of `lanyard peering prepare`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use lanyard_access::enrolment::parse_name;
use lanyard_peering::Amounts;
use lanyard_peering::commands::prepare::{self, Options, Peer, parse_slice, parse_user};
use lanyard_peering::commands::{Role, parse_ceiling};
use lanyard_runtime::UsageError;

use super::clusters::{LocalArgs, RemoteArgs};
use crate::output;

/// The arguments of `lanyard peering prepare`.
#[derive(clap::Args)]
pub struct PrepareArgs {
    /// The consumer's cluster ID [default: read from this cluster]
    #[arg(long, value_name = "ID", value_parser = parse_name)]
    cluster_id: Option<String>,
    /// The provider's cluster ID [default: read from the other cluster]
    #[arg(long, value_name = "ID", value_parser = parse_name)]
    remote_cluster_id: Option<String>,
    /// Print one side alone, for `kubectl apply -f -`
    #[arg(long, value_enum)]
    side: Option<Half>,
    /// The consumer's tenant namespace [default: liqo-tenant-PROVIDER]
    #[arg(long, value_name = "NAME", value_parser = parse_name)]
    tenant_namespace: Option<String>,
    /// The provider's tenant namespace [default: liqo-tenant-CONSUMER]
    #[arg(long, value_name = "NAME", value_parser = parse_name)]
    remote_tenant_namespace: Option<String>,
    /// A kubeconfig that the provider accepts; its current context goes into the consumer's Secret
    #[arg(long, value_name = "KUBECONFIG")]
    credential: Option<PathBuf>,
    /// The consumer's user on the provider [default: the credential's, the Tenant's, or a new
    /// ServiceAccount]
    #[arg(long, value_name = "NAME", value_parser = parse_user)]
    user: Option<String>,
    /// The most that the consumer gets across its slices, as cpu=8,memory=32Gi; if the provider is
    /// read, a resource that is left out keeps the limit that the Tenant has
    #[arg(long, value_name = "AMOUNTS", value_parser = parse_ceiling)]
    ceiling: Option<Amounts>,
    /// Include a first slice
    #[arg(long, value_name = "NAME", value_parser = parse_slice)]
    slice: Option<String>,
    /// What that slice asks for, as cpu=2,memory=4Gi [default: what it asks for now, if this
    /// cluster is read]
    #[arg(long, value_name = "AMOUNTS", requires = "slice")]
    resources: Option<Amounts>,
    #[command(flatten)]
    local: LocalArgs,
    #[command(flatten)]
    remote: RemoteArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Half {
    Consumer,
    Provider,
}

/// Prints the manifests. A cluster is only read, and only if its ID is not given.
pub async fn run(args: PrepareArgs) -> Result<()> {
    let PrepareArgs { credential, user, ceiling, slice, resources, local, remote, .. } = args;
    let provider = match args.remote_cluster_id {
        Some(id) => Peer::Named(id),
        None if remote.is_given() => Peer::Connected(remote.open(&local, Role::Provider).await?),
        None => {
            let usage = "name the provider with --remote-cluster-id or --remote-kubeconfig";
            return Err(UsageError(usage.to_owned()).into());
        }
    };
    let consumer = match args.cluster_id {
        Some(id) => Peer::Named(id),
        None => Peer::Connected(local.open(Role::Consumer).await.context("without --cluster-id")?),
    };
    let (consumer_namespace, provider_namespace) =
        (args.tenant_namespace, args.remote_tenant_namespace);
    let options = Options {
        consumer_namespace,
        provider_namespace,
        credential,
        user,
        ceiling,
        slice,
        resources,
    };
    let manifests = prepare::manifests(&consumer, &provider, options).await?;
    let text = match args.side {
        Some(Half::Consumer) => manifests.for_consumer(),
        Some(Half::Provider) => manifests.for_provider(),
        None => manifests.for_both(),
    };
    Ok(output::line(text?.trim_end())?)
}
