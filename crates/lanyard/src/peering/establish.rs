//! `lanyard peering establish`: the handshake at once, or in steps with files.

use std::path::PathBuf;

use anyhow::{Context, Result};
use lanyard_access::enrolment::parse_name;
use lanyard_peering::names;
use lanyard_runtime::Key;

use super::documents::{Body, Message};
use super::handshake::{self, Terms, consumer, preview, provider};
use super::plan::Plan;
use super::side::{LocalArgs, RemoteArgs, Role, Side};
use super::wait::{Wait, WaitArgs, note};
use crate::args::UsageError;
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
    terms: Terms,
    #[command(flatten)]
    here: Here,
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
        here: Here,
    },
    /// 2. On the consumer, answer an invitation with a request
    Request {
        /// The provider's invitation
        file: PathBuf,
        /// The tenant namespace to make here [default: liqo-tenant-PROVIDER]
        #[arg(long, value_name = "NAME", value_parser = parse_name)]
        tenant_namespace: Option<String>,
        #[command(flatten)]
        here: Here,
    },
    /// 3. On the provider, answer a request with a grant
    Grant {
        /// The consumer's request
        file: PathBuf,
        #[command(flatten)]
        terms: Terms,
        #[command(flatten)]
        here: Here,
    },
    /// 4. On the consumer, put a grant to use
    Accept {
        /// The provider's grant
        file: PathBuf,
        #[command(flatten)]
        here: Here,
    },
}

#[derive(clap::Args)]
struct Here {
    /// Print the plan and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    wait: WaitArgs,
    #[command(flatten)]
    local: LocalArgs,
}

impl Step {
    fn here(&self) -> &Here {
        match self {
            Self::Invite { here, .. }
            | Self::Request { here, .. }
            | Self::Grant { here, .. }
            | Self::Accept { here, .. } => here,
        }
    }
}

impl Here {
    async fn open(&self, role: Role) -> Result<(Side, Wait)> {
        Ok((self.local.open(role).await?, self.wait.start()))
    }
}

/// Runs one step, or all four.
pub async fn establish(args: EstablishArgs) -> Result<()> {
    if let Some(step) = args.step {
        return if step.here().dry_run { plan_step(step).await } else { take(step).await };
    }
    if !args.remote.is_given() {
        let usage = "name the provider with --remote-kubeconfig or --remote-context, or go in \
                     steps, starting with `lanyard peering establish invite` on the provider";
        return Err(UsageError(usage.to_owned()).into());
    }
    let ((here, wait), there) = futures::try_join!(
        args.here.open(Role::Consumer),
        args.remote.open(&args.here.local, Role::Provider)
    )?;
    let (ours, theirs) =
        (args.tenant_namespace.as_deref(), args.remote_tenant_namespace.as_deref());

    // What the consumer's side would refuse is found before the provider's is touched.
    consumer::check(&here, &there.id).await.context(on(Role::Consumer))?;
    if args.here.dry_run {
        return plan_all((&here, ours), (&there, theirs), &args.terms).await;
    }
    let invitation =
        provider::invite(&there, &here.id, theirs, wait).await.context(on(Role::Provider))?;
    let request =
        consumer::request(&here, &invitation, ours, wait).await.context(on(Role::Consumer))?;
    let grant =
        provider::grant(&there, &request, &args.terms, wait).await.context(on(Role::Provider))?;
    Ok(output::line(consumer::accept(&here, &grant, wait).await.context(on(Role::Consumer))?)?)
}

async fn take(step: Step) -> Result<()> {
    match step {
        Step::Invite { consumer, tenant_namespace, here } => {
            let (side, wait) = here.open(Role::Provider).await?;
            let asked = tenant_namespace.as_deref();
            send(&provider::invite(&side, &consumer, asked, wait).await?, Role::Consumer, "request")
        }
        Step::Request { file, tenant_namespace, here } => {
            let (invitation, asked) = (Message::read(&file)?, tenant_namespace.as_deref());
            let (side, wait) = here.open(Role::Consumer).await?;
            let request = consumer::request(&side, &invitation, asked, wait).await?;
            note(handshake::describe_key(&request)?);
            send(&request, Role::Provider, "grant")
        }
        Step::Grant { file, terms, here } => {
            let request = Message::read(&file)?;
            let (side, wait) = here.open(Role::Provider).await?;
            note(handshake::describe_key(&request)?);
            send(&provider::grant(&side, &request, &terms, wait).await?, Role::Consumer, "accept")
        }
        Step::Accept { file, here } => {
            let grant = Message::read(&file)?;
            let (side, wait) = here.open(Role::Consumer).await?;
            Ok(output::line(consumer::accept(&side, &grant, wait).await?)?)
        }
    }
}

/// Each side comes with the tenant namespace that was asked for.
async fn plan_all(
    (here, ours): (&Side, Option<&str>),
    (there, theirs): (&Side, Option<&str>),
    terms: &Terms,
) -> Result<()> {
    let mut plan = Plan::default();
    let (theirs, invitation) =
        preview::invite(&mut plan, there, &here.id, theirs).await.context(on(Role::Provider))?;
    let (ours, request) =
        preview::request(&mut plan, here, &invitation, ours).await.context(on(Role::Consumer))?;
    let invited = (theirs.as_str(), invitation.spec.nonce.as_bytes());
    let grant = preview::grant(&mut plan, there, invited, &request, terms).await;
    let grant = grant.context(on(Role::Provider))?;
    let identity = Key::new(ours, names::control_plane_identity(&there.id));
    preview::accept(&mut plan, here, &identity, grant.as_ref())
        .await
        .context(on(Role::Consumer))?;
    plan.print()
}

async fn plan_step(step: Step) -> Result<()> {
    let mut plan = Plan::default();
    match step {
        Step::Invite { consumer, tenant_namespace, here } => {
            let side = here.local.open(Role::Provider).await?;
            preview::invite(&mut plan, &side, &consumer, tenant_namespace.as_deref()).await?;
        }
        Step::Request { file, tenant_namespace, here } => {
            let invitation = Message::read(&file)?;
            let side = here.local.open(Role::Consumer).await?;
            preview::request(&mut plan, &side, &invitation, tenant_namespace.as_deref()).await?;
        }
        Step::Grant { file, terms, here } => {
            let request = Message::read(&file)?;
            let side = here.local.open(Role::Provider).await?;
            let (namespace, nonce) = provider::invitation_of(&side, &request).await?;
            preview::grant(&mut plan, &side, (&namespace, &nonce), &request, &terms).await?;
        }
        Step::Accept { file, here } => {
            let grant = Message::read(&file)?;
            let side = here.local.open(Role::Consumer).await?;
            let identity = consumer::check_grant(&side, &grant).await?.key;
            preview::accept(&mut plan, &side, &identity, Some(&grant)).await?;
        }
    }
    plan.print()
}

fn on(role: Role) -> String {
    format!("on the {role}")
}

fn send<B: Body>(message: &Message<B>, to: Role, next: &str) -> Result<()> {
    Ok(output::line(format_args!(
        "# For the {to}'s administrator: lanyard peering establish {next} FILE\n\
         # Nothing here is secret, but send it by a way on which nobody can alter it.\n{}",
        message.to_yaml()?.trim_end()
    ))?)
}
