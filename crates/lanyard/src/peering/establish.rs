//! The arguments of `lanyard peering establish` and of its four steps.

use std::path::PathBuf;

use anyhow::Result;
use lanyard_access::enrolment::parse_name;
use lanyard_peering::Amounts;
use lanyard_peering::commands::establish::{self, Party, Terms, parse_proxy};
use lanyard_peering::commands::messages::{Body, Message};
use lanyard_peering::commands::{Outcome, Role, parse_ceiling};
use lanyard_runtime::UsageError;

use super::clusters::{ChangeArgs, RemoteArgs};
use crate::output;

/// The arguments of `lanyard peering establish`.
#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_value_name = "STEP")]
#[command(subcommand_help_heading = "Steps, for two administrators who each see one cluster")]
pub struct EstablishArgs {
    #[command(subcommand)]
    step: Option<Step>,
    /// The tenant namespace to make here [default: liqo-tenant-PROVIDER]
    #[arg(long, value_name = "NAME", value_parser = parse_name)]
    tenant_namespace: Option<String>,
    /// The tenant namespace to make on the provider [default: liqo-tenant-CONSUMER]
    #[arg(long, value_name = "NAME", value_parser = parse_name)]
    remote_tenant_namespace: Option<String>,
    #[command(flatten)]
    terms: TermsArgs,
    #[command(flatten)]
    change: ChangeArgs,
    #[command(flatten)]
    remote: RemoteArgs,
}

#[derive(clap::Subcommand)]
enum Step {
    /// 1. On the provider, print an invitation
    Invite {
        /// The consumer's cluster ID, which `lanyard peering status` shows there
        #[arg(value_parser = parse_name)]
        consumer: String,
        /// The tenant namespace to make here [default: liqo-tenant-CONSUMER]
        #[arg(long, value_name = "NAME", value_parser = parse_name)]
        tenant_namespace: Option<String>,
        #[command(flatten)]
        change: ChangeArgs,
    },
    /// 2. On the consumer, answer an invitation with a request
    Request {
        /// The provider's invitation
        file: PathBuf,
        /// The tenant namespace to make here [default: liqo-tenant-PROVIDER]
        #[arg(long, value_name = "NAME", value_parser = parse_name)]
        tenant_namespace: Option<String>,
        #[command(flatten)]
        change: ChangeArgs,
    },
    /// 3. On the provider, answer a request with a grant
    Grant {
        /// The consumer's request
        file: PathBuf,
        #[command(flatten)]
        terms: TermsArgs,
        #[command(flatten)]
        change: ChangeArgs,
    },
    /// 4. On the consumer, put a grant to use
    Accept {
        /// The provider's grant
        file: PathBuf,
        #[command(flatten)]
        change: ChangeArgs,
    },
}

/// What a provider's administrator chooses for a consumer.
#[derive(clap::Args)]
struct TermsArgs {
    /// The most that the consumer gets across its slices, as cpu=8,memory=32Gi; a resource that is
    /// left out keeps the limit that the Tenant has
    #[arg(long, value_name = "AMOUNTS", value_parser = parse_ceiling)]
    ceiling: Option<Amounts>,
    /// A proxy through which the consumer reaches the provider [default: as it is]
    #[arg(long, value_name = "URL", value_parser = parse_proxy)]
    proxy_url: Option<String>,
    /// Accept another key than the one that the provider has for this consumer
    #[arg(long)]
    replace_key: bool,
}

impl From<TermsArgs> for Terms {
    fn from(TermsArgs { ceiling, proxy_url, replace_key }: TermsArgs) -> Self {
        Self { ceiling, proxy_url, replace_key }
    }
}

/// Runs one step, or all four.
pub async fn run(args: EstablishArgs) -> Result<()> {
    let EstablishArgs { step, terms, change, remote, .. } = args;
    if let Some(step) = step {
        return run_step(step).await;
    }
    if !remote.is_given() {
        let usage = "name the provider with --remote-kubeconfig or --remote-context, or go in \
                     steps, starting with `lanyard peering establish invite` on the provider";
        return Err(UsageError(usage.to_owned()).into());
    }
    let local = &change.local;
    let (here, there) =
        futures::try_join!(local.open(Role::Consumer), remote.open(local, Role::Provider))?;
    let here = Party { side: &here, tenant_namespace: args.tenant_namespace.as_deref() };
    let there = Party { side: &there, tenant_namespace: args.remote_tenant_namespace.as_deref() };
    Ok(output::line(establish::all_steps(here, there, &terms.into(), change.execution()).await?)?)
}

async fn run_step(step: Step) -> Result<()> {
    match step {
        Step::Invite { consumer, tenant_namespace, change } => {
            let side = &change.local.open(Role::Provider).await?;
            let party = Party { side, tenant_namespace: tenant_namespace.as_deref() };
            print_message(establish::invite(party, &consumer, change.execution()).await?)
        }
        Step::Request { file, tenant_namespace, change } => {
            let (invitation, side) =
                (Message::read(&file)?, &change.local.open(Role::Consumer).await?);
            let party = Party { side, tenant_namespace: tenant_namespace.as_deref() };
            print_message(establish::request(party, &invitation, change.execution()).await?)
        }
        Step::Grant { file, terms, change } => {
            let (request, side) = (Message::read(&file)?, change.local.open(Role::Provider).await?);
            print_message(
                establish::grant(&side, &request, &terms.into(), change.execution()).await?,
            )
        }
        Step::Accept { file, change } => {
            let (grant, side) = (Message::read(&file)?, change.local.open(Role::Consumer).await?);
            Ok(output::line(establish::accept(&side, &grant, change.execution()).await?)?)
        }
    }
}

fn print_message(outcome: Outcome<Message<impl Body>>) -> Result<()> {
    Ok(match outcome {
        Outcome::Planned(plan) => output::line(plan),
        Outcome::Done(message) => output::line(message.to_file()?),
    }?)
}
