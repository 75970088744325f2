//! `lanyard cluster remove`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use lanyard_access::enrolment::{Entry, Stored, check_endpoint, parse_name};
use lanyard_access::{Pin, Reader, Route, credential};
use lanyard_runtime::{ApiError, Fault, Key, Kube};

use super::hub::{Hub, HubArgs};
use super::remote::Remote;
use super::token;
use crate::output;

/// The arguments of `lanyard cluster remove`.
#[derive(clap::Args)]
pub struct RemoveArgs {
    /// The cluster's name in the inventory
    #[arg(value_name = "NAME", value_parser = parse_name)]
    cluster: String,
    /// The namespace of the profile [default: the only one to which NAME was added]
    #[arg(long, value_name = "NAMESPACE", value_parser = parse_name)]
    inventory: Option<String>,
    /// An administrator's kubeconfig for the cluster, to remove the bindings and the policies too
    #[arg(long, value_name = "FILE")]
    remote_kubeconfig: Option<PathBuf>,
    /// The context in that file [default: its current one]
    #[arg(long, value_name = "NAME", requires = "remote_kubeconfig")]
    remote_context: Option<String>,
    /// Forget the cluster even if its token cannot be revoked
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    hub: HubArgs,
}

/// Revokes first and forgets last, so that a run that was cut short can be repeated.
pub async fn remove(args: RemoveArgs) -> Result<()> {
    let hub = args.hub.open().await?;
    let entry = find(&hub, args.cluster, args.inventory).await?;
    let (profile, secret) = hub.owned(&entry).await?;
    let known = profile.is_some() || secret.is_some();
    let revoked = match &args.remote_kubeconfig {
        Some(path) => match Remote::open(path, args.remote_context.as_deref()).await {
            Ok(remote) => clean_up(&hub, &entry, &remote, secret.as_ref()).await,
            Err(error) => Err(error),
        },
        None if known => revoke(secret.as_ref()).await,
        None => bail!("there is no cluster {}; see `lanyard cluster list`", entry.profile),
    };
    match revoked {
        Ok(outcome) => output::line(outcome)?,
        Err(error) if args.force && known => eprintln!(
            "warning: the token was not revoked, and works until it expires: {error:#}\n\
             When the cluster is back, run this again with --remote-kubeconfig."
        ),
        Err(error) => bail!(
            "cannot revoke access to {}, so the hub keeps it: {error:#}\n\
             Try again when the cluster answers, or with its --remote-kubeconfig. To forget it \
             without revoking the token, pass --force.",
            entry.profile
        ),
    }

    if let Some(profile) = &profile {
        hub.kube.delete(profile).await.context("on the hub")?;
    }
    if let Some(secret) = &secret {
        hub.kube.delete(secret).await.context("on the hub")?;
    }
    if known {
        output::line(format!("Removed {} and its credential from the hub.", entry.profile))?;
    }
    Ok(output::line("Secrets delivered to the cluster stay there, and are no longer updated.")?)
}

/// An inventory that the instance has stopped reading is allowed: its tokens need revoking too.
async fn find(hub: &Hub, name: String, inventory: Option<String>) -> Result<Entry> {
    let stored = hub.stored().await?;
    let named = Vec::from_iter(stored.iter().filter(|stored| stored.profile.name == name));
    let inventory = match (inventory, named.as_slice()) {
        (Some(inventory), _) => inventory,
        (None, [only]) => only.profile.namespace.clone(),
        (None, _) => hub.inventory(None)?,
    };
    Ok(hub.entry(Key::new(inventory, name)))
}

/// Has the account delete itself. The address is the credential's own, never the profile's.
async fn revoke(secret: Option<&Secret>) -> Result<String> {
    let secret = secret.context("its credential is gone")?;
    let Stored { account, endpoint, .. } =
        Stored::read(secret).context("its credential has lost labels or annotations")?;
    check_endpoint(&endpoint)?;
    Pin::read(secret.annotations())?.admit(&endpoint)?;
    let route = Route { endpoint, credential: secret.name_any(), reader: Reader::Token };
    let kube = Kube::new(route.config(credential::token(secret)?)?)?;
    let outcome = match kube.delete(&account.service_account()).await {
        Ok(()) => format!("Deleted ServiceAccount {account}, which revokes its tokens."),
        Err(ApiError { fault: Fault::Unauthenticated, .. }) => {
            format!("The token has expired or was revoked; ServiceAccount {account} may remain.")
        }
        Err(error) => return Err(error).context(format!("at {}", route.endpoint.server)),
    };
    Ok(format!(
        "{outcome}\nIts bindings and admission policies remain; to remove them, run this again with \
         --remote-kubeconfig."
    ))
}

/// Removes all that was made for the account, even after the hub has forgotten the cluster.
async fn clean_up(
    hub: &Hub,
    entry: &Entry,
    remote: &Remote,
    secret: Option<&Secret>,
) -> Result<String> {
    // The account has the same name on every cluster, so the wrong kubeconfig would cut off another.
    for stored in hub.stored().await? {
        let is_there = stored.is_for(&remote.id, &remote.endpoint);
        if stored.profile == entry.profile {
            ensure!(
                is_there,
                "the kubeconfig is not for the cluster at {}",
                stored.endpoint.server
            );
        } else {
            ensure!(!is_there, "the kubeconfig is for the cluster {}", stored.profile);
        }
    }
    let account = match secret.and_then(Stored::read) {
        Some(stored) => stored.account,
        None => hub.account().await?,
    };
    remote.revoke(&account).await?;
    // Bindings from Git remain, so the policies are needed for as long as the token works.
    if let Some(token) = secret.and_then(|secret| credential::token(secret).ok()) {
        token::wait_for_refusal(&token::bearing(&remote.config, &token)).await?;
    }
    remote.delete_policies(&account).await?;
    Ok(format!("Deleted ServiceAccount {account}, its bindings and its admission policies."))
}
