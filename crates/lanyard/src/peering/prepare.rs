//! `lanyard peering prepare`: a peering without a handshake, as YAML for Git.

mod credential;
mod manifests;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use kube::ResourceExt;
use lanyard_access::enrolment::parse_name;
use lanyard_api::liqo::ResourceSlice;
use lanyard_peering::Amounts;
use lanyard_peering::names::{self, LONGEST_SLICE_NAME};
use lanyard_runtime::Key;

use self::credential::Supplied;
use self::manifests::Plan;
use super::objects::{self, parse_ceiling};
use super::side::{LocalArgs, RemoteArgs, Role, Side, check_distinct};
use crate::args::UsageError;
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
    #[arg(long, value_name = "NAME", value_parser = credential::parse_user)]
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
pub async fn prepare(args: PrepareArgs) -> Result<()> {
    Ok(output::line(render(args).await?.trim_end())?)
}

async fn render(args: PrepareArgs) -> Result<String> {
    let (provider, there) = match args.remote_cluster_id {
        Some(id) => (id, None),
        None if args.remote.is_given() => {
            let side = args.remote.open(&args.local, Role::Provider).await?;
            (side.id.clone(), Some(side))
        }
        None => {
            let usage = "name the provider with --remote-cluster-id or --remote-kubeconfig";
            return Err(UsageError(usage.to_owned()).into());
        }
    };
    let (consumer, here) = match args.cluster_id {
        Some(id) => (id, None),
        None => {
            let side = args.local.open(Role::Consumer).await.context("without --cluster-id")?;
            (side.id.clone(), Some(side))
        }
    };
    check_distinct(&consumer, &provider)?;

    let consumer_namespace = namespace(args.tenant_namespace, here.as_ref(), &provider).await?;
    let provider_namespace =
        namespace(args.remote_tenant_namespace, there.as_ref(), &consumer).await?;

    // Applying the manifests must not undo what an omitted flag once set.
    let tenant = match &there {
        Some(side) => side.tenant(&provider_namespace).await?,
        None => None,
    };
    let supplied = args.credential.as_deref().map(Supplied::read).transpose()?;
    let user = match (args.user, &supplied) {
        (None, Some(supplied)) => Some(supplied.user()?),
        (None, None) => {
            tenant.as_ref().and_then(|it| it.annotations().get(names::PEER_USER)).cloned()
        }
        (user, _) => user,
    };
    let slice = match (args.slice, args.resources) {
        (Some(name), None) => {
            let asked = resources_of(here.as_ref(), &Key::new(&consumer_namespace, &name)).await?;
            Some((name, asked))
        }
        (name, resources) => name.zip(resources),
    };
    let plan = Plan {
        consumer_namespace,
        provider_namespace,
        consumer,
        provider,
        user,
        kubeconfig: supplied.map(|it| it.kubeconfig),
        ceiling: objects::ceiling(tenant.as_ref(), args.ceiling.as_ref()),
        slice,
    };
    match args.side {
        Some(Half::Consumer) => plan.for_consumer(),
        Some(Half::Provider) => plan.for_provider(),
        None => Ok(format!("{}\n{}", plan.for_provider()?, plan.for_consumer()?)),
    }
}

/// The tenant namespace that was asked for, or that the cluster has, or else the usual one.
async fn namespace(asked: Option<String>, side: Option<&Side>, peer: &str) -> Result<String> {
    let name = match (asked, side) {
        (None, Some(side)) => side.tenant_namespace(peer).await?.map(|it| it.name_any()),
        (asked, _) => asked,
    };
    Ok(name.unwrap_or_else(|| names::tenant_namespace(peer)))
}

/// What the slice at `key` asks for, if there is one.
async fn resources_of(side: Option<&Side>, key: &Key) -> Result<Amounts> {
    let Some(side) = side else { return Ok(Amounts::default()) };
    let asked = side.kube.get::<ResourceSlice>(key).await?.map(|slice| slice.spec.resources);
    Amounts::read(asked.unwrap_or_default())
        .map_err(|why| anyhow!("ResourceSlice {key}: {why}; pass --resources"))
}

fn parse_slice(text: &str) -> Result<String, String> {
    if text.len() > LONGEST_SLICE_NAME {
        return Err(format!("use at most {LONGEST_SLICE_NAME} characters"));
    }
    parse_name(text).map_err(|why| why.to_string())
}
