//! `lanyard peering remove`. Each part looks for what is left, so it can be cut short and rerun.

mod contents;
mod removal;

use anyhow::{Context, Result, bail};
use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Secret};
use k8s_openapi::api::rbac::v1::RoleBinding;
use kube::ResourceExt;
use lanyard_access::enrolment::parse_name;
use lanyard_api::liqo::{Identity, Renew, ResourceSlice, Tenant};
use lanyard_api::multicluster::ClusterProfile;
use lanyard_peering::names::{self, is_marked, label};

use self::removal::{Meta, Removal};
use super::condition::check_revoked;
use super::handshake::consumer::connect;
use super::objects::{
    ESTABLISHED, is_copy, is_credential, is_going, is_original, is_tenant_binding, slice_of,
};
use super::plan::Plan;
use super::side::{LocalArgs, RemoteArgs, Role, Side, check_distinct};
use super::wait::{Progress, Wait, WaitArgs};
use crate::args::UsageError;

const CERTIFICATES: &str = "liqo-remote-certificate";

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
    /// Print the plan and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    wait: WaitArgs,
    #[command(flatten)]
    local: LocalArgs,
    #[command(flatten)]
    remote: RemoteArgs,
}

/// Who sees to it that the provider's copies of the slices go.
#[derive(Clone, Copy)]
enum Copies<'a> {
    /// This command, which needs neither operator for it.
    Deleted(&'a Side),
    /// The consumer's operator.
    Awaited,
    /// Nobody.
    Abandoned,
}

/// Removes one side of a peering, or both.
pub async fn remove(args: RemoveArgs) -> Result<()> {
    let mut removal = Removal::new(args.wait.start(), args.dry_run.then(Plan::default));
    remove_sides(&mut removal, args).await?;
    removal.finish()
}

async fn remove_sides(removal: &mut Removal, args: RemoveArgs) -> Result<()> {
    if let Some(consumer) = &args.consumer {
        let here = args.local.open(Role::Provider).await?;
        remove_consumer(removal, &here, consumer, args.purge).await?;
        let finish = format!("`lanyard peering remove {} --force`", here.id);
        return removal.say(format!("If the consumer still has its side, run {finish} there."));
    }
    if args.remote.is_given() && !args.force {
        let here = args.local.open(Role::Consumer).await?;
        let there = args.remote.open(&args.local, Role::Provider).await;
        let there = there.context("cannot use the provider (if it is gone, pass --force)")?;
        check_distinct(&here.id, &there.id)?;
        if let Some(named) = args.provider.filter(|named| *named != there.id) {
            bail!("the other cluster is {}, not {named}; check the --remote flags", there.id);
        }
        remove_provider(removal, &here, &there.id, Copies::Deleted(&there)).await?;
        return remove_consumer(removal, &there, &here.id, args.purge).await;
    }
    let usage = |text: &str| Err(UsageError(text.to_owned()).into());
    let Some(provider) = &args.provider else {
        return usage("name a PROVIDER, its --remote-kubeconfig, or on a provider a --consumer");
    };
    if args.purge {
        return usage("--purge acts on the provider; name it with --remote-kubeconfig");
    }
    let here = args.local.open(Role::Consumer).await?;
    let copies = if args.force { Copies::Abandoned } else { Copies::Awaited };
    remove_provider(removal, &here, provider, copies).await?;
    removal.say(format!(
        "The provider keeps its side: the Tenant, the access that it grants, {}and the namespaces \
         of the slices. To end it, run `lanyard peering remove --consumer {}` there.",
        if args.force { "its copies of the slices, " } else { "" },
        here.id
    ))
}

/// The consumer's side.
async fn remove_provider(
    removal: &mut Removal,
    side: &Side,
    provider: &str,
    copies: Copies<'_>,
) -> Result<()> {
    let Some(namespace) = side.tenant_namespace(provider).await? else {
        return removal.say(format!("{} has nothing left of the provider {provider}.", side.id));
    };
    let name = namespace.name_any();
    let (scope, of_peer) = (Some(name.as_str()), format!("{}={provider}", names::PEER));
    let slices = async |removal: &mut Removal| {
        removal.delete::<ResourceSlice>(side, scope, "", |it| is_original(it, provider)).await
    };
    removal.sweep("the slices to go", slices).await?;
    match copies {
        Copies::Deleted(there) => {
            if let Some(theirs) = there.tenant_namespace(&side.id).await? {
                let theirs = theirs.name_any();
                let copies = async |removal: &mut Removal| {
                    removal.delete::<ResourceSlice>(there, Some(&theirs), "", is_copy).await
                };
                removal.sweep("the copies of the slices to go", copies).await?;
            }
        }
        Copies::Awaited if !removal.is_dry_run() => {
            let secrets = side.list::<Secret>(scope, &of_peer).await?;
            for secret in secrets.iter().filter(|it| is_credential(it)) {
                await_copies(secret, removal.wait)
                    .await
                    .context("cannot finish (--force goes on anyway)")?;
            }
        }
        Copies::Awaited | Copies::Abandoned => {}
    }

    let is_ours = |it: &Meta<Secret>| {
        label(it, names::IDENTITY_TYPE).is_some() || is_marked(it, names::SIGNED_NONCE_LABEL)
    };
    let is_profile =
        |it: &Meta<ClusterProfile>| it.name_any() == provider && names::is_owned_by(it, &namespace);
    let objects = async |removal: &mut Removal| {
        removal.delete::<Identity>(side, scope, &of_peer, |_| true).await?;
        removal.delete::<Renew>(side, scope, "", |it| is_original(it, provider)).await?;
        removal.delete(side, scope, &of_peer, is_ours).await?;
        removal.delete(side, None, "", is_profile).await?;
        removal.delete::<ConfigMap>(side, scope, "", |it| it.name_any() == names::RECORD).await
    };
    removal.sweep("the consumer's objects to go", objects).await?;
    removal.say(format!("Removed the provider {provider} from {}.", side.id))?;
    release(removal, side, &namespace).await
}

async fn await_copies(credential: &Secret, wait: Wait) -> Result<()> {
    let (kube, namespace) = connect(credential).await?;
    wait.until("the copies of the slices to go", async || {
        let copies = kube.list::<Meta<ResourceSlice>>(Some(&namespace), "").await?;
        Ok(copies.iter().find(|it| is_copy(*it)).map_or(Progress::Done(()), |copy| {
            Progress::Pending(format!("the provider still has {}", copy.name_any()))
        }))
    })
    .await
}

/// The provider's side.
async fn remove_consumer(
    removal: &mut Removal,
    side: &Side,
    consumer: &str,
    purge: bool,
) -> Result<()> {
    let namespace = side.tenant_namespace(consumer).await?;
    if let Some(namespace) = &namespace {
        let name = namespace.name_any();
        let (scope, made_for) = (Some(name.as_str()), format!("{}={name}", names::MADE_FOR));
        let is_ours = |it: &Meta<Secret>| {
            is_marked(it, names::NONCE_LABEL) || it.name_any().starts_with(CERTIFICATES)
        };
        let objects = async |removal: &mut Removal| {
            removal.delete::<Tenant>(side, scope, "", |_| true).await?;
            removal.delete::<RoleBinding>(side, scope, "", is_tenant_binding).await?;
            removal.delete::<RoleBinding>(side, None, &made_for, |_| true).await?;
            removal.delete::<ResourceSlice>(side, scope, "", is_copy).await?;
            removal.delete::<Renew>(side, scope, "", is_copy).await?;
            removal.delete(side, scope, &format!("{}={consumer}", names::PEER), is_ours).await
        };
        removal.sweep("the provider's objects to go", objects).await?;
        removal.say(format!(
            "Removed the consumer {consumer} from {}. Until they end, its certificates would work \
             again in a new peering of that ID; after a leak, give it another --cluster-id.",
            side.id
        ))?;
        release(removal, side, namespace).await?;
    } else {
        removal.say(format!("{} has no tenant namespace for the consumer {consumer}.", side.id))?;
    }

    for namespace in side.list::<Namespace>(None, names::MADE_FOR).await? {
        let Some(slice) = slice_of(&namespace, consumer).filter(|_| !is_going(&namespace)) else {
            continue;
        };
        if purge {
            removal.delete_namespace(side, &namespace, &format!(" of the slice {slice}")).await?;
        } else {
            let why = format!(" of the slice {slice}; --purge deletes it");
            removal.keep_namespace(side, &namespace.name_any(), &why)?;
        }
    }
    if removal.is_dry_run() {
        return Ok(());
    }
    let name = namespace.map_or_else(|| names::tenant_namespace(consumer), |it| it.name_any());
    check_revoked(side, &name, consumer).await
}

/// Deletes a tenant namespace that `establish` made, unless anything else is in it. That may be the
/// peering in the other direction, or what people keep beside a slice's kubeconfig.
async fn release(removal: &mut Removal, side: &Side, namespace: &Namespace) -> Result<()> {
    if is_going(namespace) {
        return Ok(());
    }
    let (name, which) = (namespace.name_any(), format!(" of {}, which", side.id));
    if !namespace.annotations().contains_key(ESTABLISHED) {
        return removal.keep_namespace(side, &name, &format!("{which} `establish` did not make"));
    }
    let why = match contents::first(&side.kube, &name, |it| removal.would_delete(it)).await {
        Ok(Some(object)) => format!("{which} still holds {object}"),
        Err(error) => format!("{which} may not be empty: {error:#}"),
        Ok(None) => {
            let which = format!("{which} `establish` made");
            return removal.delete_namespace(side, namespace, &which).await;
        }
    };
    removal.keep_namespace(side, &name, &why)
}
