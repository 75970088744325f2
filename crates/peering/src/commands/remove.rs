//! `lanyard peering remove`. Each part looks for what is left, so it can be cut short and rerun.

mod contents;
mod removal;

use anyhow::{Context, Result, bail};
use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Secret};
use k8s_openapi::api::rbac::v1::RoleBinding;
use kube::ResourceExt;
use lanyard_api::liqo::{Identity, Renew, ResourceSlice, Tenant};
use lanyard_api::multicluster::ClusterProfile;

use self::removal::{Meta, Removal};
use super::condition::check_revoked;
use super::handshake::consumer::connect;
use super::plan::{Execution, Plan};
use crate::names::{self, is_marked, label};
use crate::objects::{
    ESTABLISHED, is_being_deleted, is_copy, is_credential, is_original, is_tenant_binding, slice_of,
};
use crate::side::{Side, check_distinct};
use crate::wait::{Deadline, Progress};

const CERTIFICATES: &str = "liqo-remote-certificate";

/// What becomes of the namespaces of a consumer's slices on the provider.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SliceNamespaces {
    /// They stay, with whatever runs in them.
    Keep,
    /// They are deleted, with all that is in them.
    Purge,
}

/// Whether a consumer that leaves still calls its provider.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ProviderState {
    /// The command waits until the provider's copies of the slices are gone.
    Reachable,
    /// The provider is not called, and keeps its copies.
    Gone,
}

/// Who deletes the provider's copies of the slices.
#[derive(Clone, Copy)]
enum Copies<'a> {
    /// This command, which needs neither operator for it.
    Deleted(&'a Side),
    /// The consumer's operator.
    Awaited,
    /// Nobody.
    Abandoned,
}

/// Removes a peering from the consumer (`here`) and then from the provider (`there`), which must
/// have the ID `expected_provider` if one is given. Only a dry run returns a plan.
pub async fn both_sides(
    here: &Side,
    there: &Side,
    expected_provider: Option<&str>,
    namespaces: SliceNamespaces,
    execution: Execution,
) -> Result<Option<Plan>> {
    check_distinct(&here.id, &there.id)?;
    if let Some(named) = expected_provider.filter(|named| *named != there.id) {
        bail!("the other cluster is {}, not {named}; check the --remote flags", there.id);
    }
    let mut removal = Removal::new(execution, here.console.clone());
    remove_provider(&mut removal, here, &there.id, Copies::Deleted(there)).await?;
    remove_consumer(&mut removal, there, &here.id, namespaces).await?;
    Ok(removal.into_plan())
}

/// On a provider, removes `consumer`. Only a dry run returns a plan.
pub async fn provider_side(
    side: &Side,
    consumer: &str,
    namespaces: SliceNamespaces,
    execution: Execution,
) -> Result<Option<Plan>> {
    let mut removal = Removal::new(execution, side.console.clone());
    remove_consumer(&mut removal, side, consumer, namespaces).await?;
    let finish = format!("`lanyard peering remove {} --force`", side.id);
    removal.say(format!("If the consumer still has its side, run {finish} there."))?;
    Ok(removal.into_plan())
}

/// On a consumer, removes `provider`. Only a dry run returns a plan.
pub async fn consumer_side(
    side: &Side,
    provider: &str,
    state: ProviderState,
    execution: Execution,
) -> Result<Option<Plan>> {
    let mut removal = Removal::new(execution, side.console.clone());
    let (copies, kept_copies) = match state {
        ProviderState::Reachable => (Copies::Awaited, ""),
        ProviderState::Gone => (Copies::Abandoned, "its copies of the slices, "),
    };
    remove_provider(&mut removal, side, provider, copies).await?;
    removal.say(format!(
        "The provider keeps its side: the Tenant, the access that it grants, {kept_copies}and the \
         namespaces of the slices. To end it, run `lanyard peering remove --consumer {}` there.",
        side.id
    ))?;
    Ok(removal.into_plan())
}

/// Deletes what the consumer `side` has of `provider`.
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
        removal.delete::<ResourceSlice>(side, scope, "", |slice| is_original(slice, provider)).await
    };
    removal.sweep("the slices to go", slices).await?;
    match (copies, removal.execution) {
        (Copies::Deleted(there), _) => {
            if let Some(theirs) = there.tenant_namespace(&side.id).await? {
                let theirs = theirs.name_any();
                let copies = async |removal: &mut Removal| {
                    removal.delete::<ResourceSlice>(there, Some(&theirs), "", is_copy).await
                };
                removal.sweep("the copies of the slices to go", copies).await?;
            }
        }
        (Copies::Awaited, Execution::Apply(deadline)) => {
            let secrets = side.list::<Secret>(scope, &of_peer).await?;
            for secret in secrets.iter().filter(|secret| is_credential(secret)) {
                await_copies(side, secret, deadline)
                    .await
                    .context("cannot finish (--force goes on anyway)")?;
            }
        }
        (Copies::Awaited, Execution::DryRun) | (Copies::Abandoned, _) => {}
    }

    let is_ours = |secret: &Meta<Secret>| {
        label(secret, names::IDENTITY_TYPE).is_some()
            || is_marked(secret, names::SIGNED_NONCE_LABEL)
    };
    let is_profile = |profile: &Meta<ClusterProfile>| {
        profile.name_any() == provider && names::is_owned_by(profile, &namespace)
    };
    let objects = async |removal: &mut Removal| {
        removal.delete::<Identity>(side, scope, &of_peer, |_| true).await?;
        removal.delete::<Renew>(side, scope, "", |renew| is_original(renew, provider)).await?;
        removal.delete(side, scope, &of_peer, is_ours).await?;
        removal.delete(side, None, "", is_profile).await?;
        removal.delete::<ConfigMap>(side, scope, "", |map| map.name_any() == names::RECORD).await
    };
    removal.sweep("the consumer's objects to go", objects).await?;
    removal.say(format!("Removed the provider {provider} from {}.", side.id))?;
    release(removal, side, &namespace).await
}

async fn await_copies(side: &Side, credential: &Secret, deadline: Deadline) -> Result<()> {
    let (kube, namespace) = connect(credential).await?;
    side.wait_for(deadline, "the copies of the slices to go", async || {
        let copies = kube.list::<Meta<ResourceSlice>>(Some(&namespace), "").await?;
        Ok(copies.iter().find(|copy| is_copy(*copy)).map_or(Progress::Done(()), |copy| {
            Progress::Pending(format!("the provider still has {}", copy.name_any()))
        }))
    })
    .await
}

/// Deletes what the provider `side` has of `consumer`.
async fn remove_consumer(
    removal: &mut Removal,
    side: &Side,
    consumer: &str,
    namespaces: SliceNamespaces,
) -> Result<()> {
    let namespace = side.tenant_namespace(consumer).await?;
    if let Some(namespace) = &namespace {
        let name = namespace.name_any();
        let (scope, made_for) = (Some(name.as_str()), format!("{}={name}", names::MADE_FOR));
        let is_ours = |secret: &Meta<Secret>| {
            is_marked(secret, names::NONCE_LABEL) || secret.name_any().starts_with(CERTIFICATES)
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
        let Some(slice) = slice_of(&namespace, consumer).filter(|_| !is_being_deleted(&namespace))
        else {
            continue;
        };
        if namespaces == SliceNamespaces::Purge {
            removal.delete_namespace(side, &namespace, &format!(" of the slice {slice}")).await?;
        } else {
            let why = format!(" of the slice {slice}; --purge deletes it");
            removal.keep_namespace(side, &namespace.name_any(), &why)?;
        }
    }
    if removal.is_dry_run() {
        return Ok(());
    }
    let name = namespace
        .map_or_else(|| names::tenant_namespace(consumer), |namespace| namespace.name_any());
    check_revoked(side, &name, consumer).await
}

/// Deletes a tenant namespace that `establish` made, unless anything else is in it. That may be the
/// peering in the other direction, or what people keep beside a slice's kubeconfig.
async fn release(removal: &mut Removal, side: &Side, namespace: &Namespace) -> Result<()> {
    if is_being_deleted(namespace) {
        return Ok(());
    }
    let (name, which) = (namespace.name_any(), format!(" of {}, which", side.id));
    if !namespace.annotations().contains_key(ESTABLISHED) {
        return removal.keep_namespace(side, &name, &format!("{which} `establish` did not make"));
    }
    let why = match contents::first(&side.kube, &name, |object| removal.would_delete(object)).await
    {
        Ok(Some(object)) => format!("{which} still holds {object}"),
        Err(error) => format!("{which} may not be empty: {error:#}"),
        Ok(None) => {
            let which = format!("{which} `establish` made");
            return removal.delete_namespace(side, namespace, &which).await;
        }
    };
    removal.keep_namespace(side, &name, &why)
}
