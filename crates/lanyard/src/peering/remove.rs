//! `lanyard peering remove`. Each part looks for what is left, so it can be cut short and rerun.

use anyhow::{Context, Result, bail};
use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Secret};
use k8s_openapi::api::rbac::v1::RoleBinding;
use kube::ResourceExt;
use lanyard_access::enrolment::parse_name;
use lanyard_api::liqo::{Identity, Renew, ResourceSlice, Tenant};
use lanyard_api::multicluster::ClusterProfile;
use lanyard_peering::names::{self, is_marked, label};

use super::condition::check_revoked;
use super::handshake::consumer::connect;
use super::objects::{
    ESTABLISHED, is_copy, is_credential, is_going, is_original, is_tenant_binding, slice_of,
};
use super::side::{LocalArgs, RemoteArgs, Role, Side, check_distinct};
use super::wait::{Progress, Wait, WaitArgs};
use crate::args::UsageError;
use crate::output;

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
    let wait = args.wait.start();
    if let Some(consumer) = &args.consumer {
        let here = args.local.open(Role::Provider).await?;
        remove_consumer(&here, consumer, args.purge, wait).await?;
        let finish = format!("`lanyard peering remove {} --force`", here.id);
        return say(format!("If the consumer still has its side, run {finish} there."));
    }
    if args.remote.is_given() && !args.force {
        let here = args.local.open(Role::Consumer).await?;
        let there = args.remote.open(&args.local, Role::Provider).await;
        let there = there.context("cannot use the provider (if it is gone, pass --force)")?;
        check_distinct(&here.id, &there.id)?;
        if let Some(named) = args.provider.filter(|named| *named != there.id) {
            bail!("the other cluster is {}, not {named}; check the --remote flags", there.id);
        }
        remove_provider(&here, &there.id, Copies::Deleted(&there), wait).await?;
        return remove_consumer(&there, &here.id, args.purge, wait).await;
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
    remove_provider(&here, provider, copies, wait).await?;
    say(format!(
        "The provider keeps its side: the Tenant, the access that it grants, {}and the namespaces \
         of the slices. To end it, run `lanyard peering remove --consumer {}` there.",
        if args.force { "its copies of the slices, " } else { "" },
        here.id
    ))
}

/// The consumer's side.
async fn remove_provider(
    side: &Side,
    provider: &str,
    copies: Copies<'_>,
    wait: Wait,
) -> Result<()> {
    let Some(namespace) = side.tenant_namespace(provider).await? else {
        return say(format!("{} has nothing left of the provider {provider}.", side.id));
    };
    let name = namespace.name_any();
    let (scope, of_peer) = (Some(name.as_str()), format!("{}={provider}", names::PEER));
    sweep("the slices to go", wait, async || {
        side.delete::<ResourceSlice>(scope, "", |it| is_original(it, provider)).await
    })
    .await?;
    match copies {
        Copies::Deleted(there) => {
            if let Some(theirs) = there.tenant_namespace(&side.id).await? {
                let theirs = theirs.name_any();
                let delete =
                    async || there.delete::<ResourceSlice>(Some(&theirs), "", is_copy).await;
                sweep("the copies of the slices to go", wait, delete).await?;
            }
        }
        Copies::Awaited => {
            let secrets = side.list::<Secret>(scope, &of_peer).await?;
            for secret in secrets.iter().filter(|it| is_credential(it)) {
                await_copies(secret, wait)
                    .await
                    .context("cannot finish (--force goes on anyway)")?;
            }
        }
        Copies::Abandoned => {}
    }

    let is_ours = |it: &Secret| {
        label(it, names::IDENTITY_TYPE).is_some() || is_marked(it, names::SIGNED_NONCE_LABEL)
    };
    let is_profile =
        |it: &ClusterProfile| it.name_any() == provider && names::is_owned_by(it, &namespace);
    sweep("the consumer's objects to go", wait, async || {
        let deleted = [
            side.delete::<Identity>(scope, &of_peer, |_| true).await?,
            side.delete::<Renew>(scope, "", |it| is_original(it, provider)).await?,
            side.delete(scope, &of_peer, is_ours).await?,
            side.delete(None, "", is_profile).await?,
            side.delete::<ConfigMap>(scope, "", |it| it.name_any() == names::RECORD).await?,
        ];
        Ok(deleted.concat())
    })
    .await?;
    say(format!("Removed the provider {provider} from {}.", side.id))?;
    release(side, &namespace, provider).await
}

async fn await_copies(credential: &Secret, wait: Wait) -> Result<()> {
    let (kube, namespace) = connect(credential).await?;
    wait.until("the copies of the slices to go", async || {
        let copies = kube.list::<ResourceSlice>(Some(&namespace), "").await?;
        Ok(copies.iter().find(|it| is_copy(*it)).map_or(Progress::Done(()), |copy| {
            Progress::Pending(format!("the provider still has {}", copy.name_any()))
        }))
    })
    .await
}

/// The provider's side.
async fn remove_consumer(side: &Side, consumer: &str, purge: bool, wait: Wait) -> Result<()> {
    let namespace = side.tenant_namespace(consumer).await?;
    if let Some(namespace) = &namespace {
        let name = namespace.name_any();
        let (scope, made_for) = (Some(name.as_str()), format!("{}={name}", names::MADE_FOR));
        let is_ours = |it: &Secret| {
            is_marked(it, names::NONCE_LABEL) || it.name_any().starts_with(CERTIFICATES)
        };
        sweep("the provider's objects to go", wait, async || {
            let deleted = [
                side.delete::<Tenant>(scope, "", |_| true).await?,
                side.delete(scope, "", is_tenant_binding).await?,
                side.delete::<RoleBinding>(None, &made_for, |_| true).await?,
                side.delete::<ResourceSlice>(scope, "", is_copy).await?,
                side.delete::<Renew>(scope, "", is_copy).await?,
                side.delete(scope, &format!("{}={consumer}", names::PEER), is_ours).await?,
            ];
            Ok(deleted.concat())
        })
        .await?;
        say(format!(
            "Removed the consumer {consumer} from {}. Until they end, its certificates would work \
             again in a new peering of that ID; after a leak, give it another --cluster-id.",
            side.id
        ))?;
        release(side, namespace, consumer).await?;
    } else {
        say(format!("{} has no tenant namespace for the consumer {consumer}.", side.id))?;
    }

    for namespace in side.list::<Namespace>(None, names::MADE_FOR).await? {
        let name = namespace.name_any();
        let Some(slice) = slice_of(&namespace, consumer).filter(|_| !is_going(&namespace)) else {
            continue;
        };
        if purge {
            side.kube.delete(&namespace).await?;
            say(format!("Deleted namespace {name} of the slice {slice}."))?;
        } else {
            say(format!("Kept namespace {name} of the slice {slice}; --purge deletes it."))?;
        }
    }
    let name = namespace.map_or_else(|| names::tenant_namespace(consumer), |it| it.name_any());
    check_revoked(side, &name, consumer).await
}

/// Deletes a tenant namespace that `establish` made and that no peering uses.
async fn release(side: &Side, namespace: &Namespace, peer: &str) -> Result<()> {
    if is_going(namespace) {
        return Ok(());
    }
    let name = namespace.name_any();
    let scope = Some(name.as_str());
    let secrets = side.list::<Secret>(scope, &format!("{}={peer}", names::PEER)).await?;
    let in_use = !secrets.is_empty()
        || !side.list::<Tenant>(scope, "").await?.is_empty()
        || !side.list::<ResourceSlice>(scope, "").await?.is_empty();
    let why = if in_use {
        "the peering in the other direction uses"
    } else if !namespace.annotations().contains_key(ESTABLISHED) {
        "`establish` did not make"
    } else {
        side.kube.delete(namespace).await?;
        return say(format!("Deleted namespace {name} on {}, which `establish` made.", side.id));
    };
    say(format!("Kept namespace {name} on {}, which {why}.", side.id))
}

/// Deletes until a pass finds nothing, since an operator may be a moment behind.
async fn sweep(
    what: &str,
    wait: Wait,
    delete: impl AsyncFn() -> Result<Vec<String>>,
) -> Result<()> {
    wait.until(what, async || {
        Ok(delete().await?.first().map_or(Progress::Done(()), |object| {
            Progress::Pending(format!("{object} has a finalizer, or something puts it back"))
        }))
    })
    .await
}

fn say(text: String) -> Result<()> {
    Ok(output::line(text)?)
}
