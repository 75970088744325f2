//! `lanyard cluster remove`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use lanyard_access::enrolment::{Entry, Stored, check_endpoint, parse_name};
use lanyard_access::{Pin, Reader, Route, credential};
use lanyard_runtime::{ApiError, Fault, Key, Kube};
use lanyard_secrets::{Purge, Purged};

use super::hub::{Hub, HubArgs, despite_conflicts};
use super::remote::{Remote, read_kubeconfig};
use super::token;
use crate::install::wanted::commas;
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
    /// First delete the Secrets that the instance delivered to the cluster
    #[arg(long)]
    purge: bool,
    /// Forget the cluster even if it cannot be purged or its token cannot be revoked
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
    ensure!(
        known || args.remote_kubeconfig.is_some(),
        "there is no cluster {}; see `lanyard cluster list`",
        entry.profile
    );
    let purge = match args.purge {
        true => Some(Purge::new(
            hub.kube.clone(),
            &hub.id().await?,
            &hub.instance,
            entry.profile.clone(),
        )),
        false => None,
    };
    // A wrong file is a mistake to correct. Only a cluster that is away is a case for `--force`.
    let remote = match &args.remote_kubeconfig {
        Some(path) => {
            let (config, endpoint) = read_kubeconfig(path, args.remote_context.as_deref()).await?;
            Remote::open(config, endpoint).await.map(Some)
        }
        None => Ok(None),
    };
    if let Ok(Some(remote)) = &remote {
        check_is_entrys(&hub, &entry, remote).await?;
    }
    if !known {
        output::line(format!(
            "The hub has no cluster {}; clearing what is left on it.",
            entry.profile
        ))?;
    }

    let mut removal = Removal { hub, entry, purge, force: args.force };
    let left = match remote {
        Ok(remote) => removal.leave(remote.as_ref()).await,
        Err(error) => Err(error),
    };
    let Removal { hub, entry, purge, .. } = &removal;
    let purge = purge.as_ref().filter(|_| left.is_ok());
    match left {
        Ok(outcome) => output::line(outcome)?,
        Err(error) if args.force && known => eprintln!(
            "warning: the token was not revoked, and works until it expires: {error:#}\n\
             When the cluster is back, run this again with --remote-kubeconfig."
        ),
        Err(error) => {
            if let Err(undoing) = hub.set_removing(entry, false).await {
                eprintln!(
                    "warning: the operator leaves the cluster alone until it is added again: {undoing}"
                );
            }
            bail!(
                "cannot revoke access to {}, so the hub keeps it: {error:#}\n\
                 If it is away, try again later; if it refuses the token, pass its --remote-kubeconfig. To forget it \
                 without revoking the token, pass --force.",
                entry.profile
            )
        }
    }

    removal.forget(purge).await?;
    if known {
        output::line(format!("Removed {} and its credential from the hub.", entry.profile))?;
    }
    if purge.is_none() {
        output::line(
            "Any Secrets delivered to the cluster stay there, and are no longer updated.",
        )?;
    }
    Ok(())
}

struct Removal {
    hub: Hub,
    entry: Entry,
    /// Taken away if it fails and is forced past.
    purge: Option<Purge>,
    force: bool,
}

impl Removal {
    /// Does the cluster's part: as its administrator if there is a `remote`, or else with the token.
    async fn leave(&mut self, remote: Option<&Remote>) -> Result<String> {
        let secret = self.hub.set_removing(&self.entry, true).await.context("on the hub")?;
        let secret = secret.as_ref();
        if let Some(purge) = &self.purge {
            let kube = remote.map_or_else(|| connect(secret), |remote| Ok(remote.kube.clone()))?;
            let bound = secret.and_then(Stored::read).map(|it| it.namespaces).unwrap_or_default();
            match purge.delete_copies(&kube, bound).await.context("cannot purge it") {
                Err(error) if self.force => {
                    eprintln!("warning: {error:#}");
                    self.purge = None;
                }
                purged => report(&purged?)?,
            }
        }
        match remote {
            Some(remote) => clean_up(&self.hub, remote, secret).await,
            None => revoke(secret).await,
        }
    }

    /// Does the hub's part. Records are kept unless their copies were `purged`.
    async fn forget(&self, purged: Option<&Purge>) -> Result<()> {
        let Self { hub, entry, .. } = self;
        let delete_profile =
            async || hub.delete(&entry.profile, |it| entry.check_profile(it).is_ok()).await;
        hub.set_removing(entry, true).await.context("on the hub")?;
        delete_profile().await?;
        if let Some(purge) = purged {
            despite_conflicts(async || purge.forget().await).await.context("on the hub")?;
        }
        hub.delete(&entry.credential(), |it| entry.check_credential(it).is_ok()).await?;
        // An operator that had not seen the annotation yet has published it again.
        delete_profile().await
    }
}

fn report(Purged { deleted, forbidden }: &Purged) -> Result<()> {
    if !forbidden.is_empty() {
        eprintln!(
            "warning: Secrets in {} are out of reach; if copies were delivered there, delete them by hand",
            commas(forbidden)
        );
    }
    for copy in deleted {
        output::line(format!("Deleted the copy {copy}."))?;
    }
    Ok(())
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

/// The credential, with its record.
fn stored(secret: Option<&Secret>) -> Result<(&Secret, Stored)> {
    let secret = secret.context("its credential is gone")?;
    Ok((secret, Stored::read(secret).context("its credential has lost labels or annotations")?))
}

/// A client with the stored token. The address is the credential's own, never the profile's.
fn connect(secret: Option<&Secret>) -> Result<Kube> {
    let (secret, Stored { endpoint, .. }) = stored(secret)?;
    check_endpoint(&endpoint)?;
    Pin::read(secret.annotations())?.admit(&endpoint)?;
    let route = Route { endpoint, credential: secret.name_any(), reader: Reader::Token };
    let token = credential::token(secret).context("its credential cannot be used")?;
    Ok(Kube::new(route.config(token)?)?)
}

/// Has the account delete itself.
async fn revoke(secret: Option<&Secret>) -> Result<String> {
    let (found, Stored { account, endpoint, .. }) = stored(secret)?;
    if credential::value(found, credential::TOKEN_KEY).is_none() {
        return Ok(format!("No token was stored; ServiceAccount {account} may remain."));
    }
    let outcome = match connect(secret)?.delete(&account.service_account()).await {
        Ok(()) => format!("Deleted ServiceAccount {account}, which revokes its tokens."),
        Err(ApiError { fault: Fault::Unauthenticated, .. }) => {
            format!("The token has expired or was revoked; ServiceAccount {account} may remain.")
        }
        Err(error) => return Err(error).context(format!("at {}", endpoint.server)),
    };
    Ok(format!(
        "{outcome}\nIts bindings and admission policies remain; to remove them, run this again with \
         --remote-kubeconfig."
    ))
}

/// Refuses a kubeconfig for another cluster than the entry's.
async fn check_is_entrys(hub: &Hub, entry: &Entry, remote: &Remote) -> Result<()> {
    // The account has the same name on every cluster, so the wrong kubeconfig would cut off another.
    for stored in hub.stored().await? {
        let is_there = stored.may_be_for(&remote.id, &remote.endpoint);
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
    Ok(())
}

/// Removes all that was made for the account, even after the hub has forgotten the cluster.
async fn clean_up(hub: &Hub, remote: &Remote, secret: Option<&Secret>) -> Result<String> {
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
