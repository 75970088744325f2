//! `lanyard cluster remove`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::api::core::v1::Secret;
use lanyard_access::enrolment::{Account, EnrolmentRecord, Entry, parse_name};
use lanyard_access::{Advice, Location, Origin, backup};
use lanyard_runtime::{Key, Kube};
use lanyard_secrets::{Purge, Purged};

use super::hub::{Hub, HubArgs, Owned, despite_conflicts};
use super::remote::{Remote, read_kubeconfig};
use super::revocation;
use crate::doctor::some_of;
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
    /// Leave those Secrets there, no longer updated; while there are any, this or --purge is required
    #[arg(long, conflicts_with = "purge")]
    keep_copies: bool,
    /// Forget the cluster even if it cannot be purged or its token cannot be revoked
    #[arg(long)]
    force: bool,
    /// Print what would be deleted, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    hub: HubArgs,
}

/// What becomes of the copies on the cluster.
#[derive(Clone, Copy, PartialEq)]
enum Copies {
    Purge,
    Keep,
    /// No flag says, so there must be none.
    Undecided,
}

/// One cluster's removal, with all that was read before anything is changed.
struct Removal {
    hub: Hub,
    entry: Entry,
    owned: Owned,
    account: Account,
    advice: Advice,
    /// The cluster as its administrator, if there is a kubeconfig, unless it is unreachable.
    remote: Result<Option<Remote>>,
    /// Another profile of the same cluster, which stays.
    twin: Option<Key>,
    /// Whether that profile's credential has the same account, which must then stay too.
    shares_account: bool,
    purge: Purge,
    copies: Copies,
    force: bool,
}

/// Revokes first and forgets last, so that a run that was cut short can be repeated.
pub async fn remove(args: RemoveArgs) -> Result<()> {
    let dry_run = args.dry_run;
    let removal = Removal::prepare(args).await?;
    let copies = removal.find_copies().await?;
    removal.check_copies(&copies)?;
    if dry_run { removal.describe(&copies) } else { removal.carry_out(&copies).await }
}

impl Removal {
    async fn prepare(args: RemoveArgs) -> Result<Self> {
        let hub = args.hub.open_even_if_uninstalled().await?;
        let entry = find(&hub, args.cluster, args.inventory).await?;
        let owned = hub.owned(&entry).await?;
        if owned.is_empty() {
            hub.check_is_no_slip().await?;
            ensure!(
                args.remote_kubeconfig.is_some(),
                "there is no cluster {} in the instance {}; see {}",
                entry.profile,
                entry.instance,
                hub.command(&["cluster", "list"])
            );
        }
        let stored = owned.record(&entry).as_ref().and_then(EnrolmentRecord::read);
        let others = Vec::from_iter(
            hub.stored().await?.into_iter().filter(|it| it.profile != entry.profile),
        );
        // A wrong file is a mistake to correct. Only an unreachable cluster is a case for `--force`.
        let remote = match &args.remote_kubeconfig {
            Some(path) => {
                let (config, endpoint) =
                    read_kubeconfig(path, args.remote_context.as_deref()).await?;
                Remote::open(config, endpoint).await.map(Some)
            }
            None => Ok(None),
        };
        if let Ok(Some(remote)) = &remote {
            check_kubeconfig(remote, stored.as_ref(), &others)?;
        }
        let shares_account = stored.as_ref().is_some_and(|own| {
            others.iter().any(|it| it.account == own.account && own.is_twin_of(it))
        });
        let account = match &stored {
            Some(stored) => stored.account.clone(),
            None => hub.account().await?,
        };
        // The copies bear the ID that the account was made with, which outlives an uninstall.
        let hub_id = account.hub_id().context("its credential names no hub's account")?;
        let purge = Purge::new(hub.kube.clone(), hub_id, &hub.instance, entry.profile.clone());
        let twin = match &stored {
            Some(own) => find_twin(&hub, &purge, own, &others).await?,
            None => None,
        };
        let credential = owned.credential.as_ref().map(|it| &it.metadata);
        Ok(Self {
            advice: hub.advice(entry.clone(), credential),
            copies: match (args.purge, args.keep_copies) {
                (true, _) => Copies::Purge,
                (_, true) => Copies::Keep,
                _ => Copies::Undecided,
            },
            force: args.force,
            hub,
            entry,
            owned,
            account,
            remote,
            twin,
            purge,
            shares_account,
        })
    }

    /// The copies that the records list, and those that the cluster shows, if it answers.
    async fn find_copies(&self) -> Result<BTreeSet<Key>> {
        let mut copies = self.purge.recorded().await.context("on the hub")?;
        let search = async {
            let (kube, namespaces) = self.reach(self.owned.record(&self.entry).as_ref()).await?;
            anyhow::Ok(self.purge.find_copies(&kube, namespaces).await?)
        };
        // A cluster that cannot be searched now is reported by the steps that need it.
        copies.extend(search.await.unwrap_or_default());
        Ok(copies)
    }

    fn check_copies(&self, copies: &BTreeSet<Key>) -> Result<()> {
        let command = |flag| match self.remote {
            Ok(None) => self.advice.command("remove", &[flag]),
            _ => self.advice.remote_command("remove", &[flag]),
        };
        let (cluster, keep) = (&self.entry.profile, command("--keep-copies"));
        match (self.copies, &self.twin) {
            (Copies::Purge | Copies::Undecided, Some(twin))
                if self.copies == Copies::Purge || !copies.is_empty() =>
            {
                bail!(
                    "{twin} is the same cluster as {cluster}, and still delivers there, so its \
                     copies cannot be purged; to remove only this name, run {keep}"
                )
            }
            (Copies::Undecided, _) if !copies.is_empty() => bail!(
                "{cluster} holds copies that this instance delivered: {}\n\
                 To delete them, run {}\n\
                 To leave them there, no longer updated, run {keep}",
                some_of(copies),
                command("--purge"),
            ),
            _ => Ok(()),
        }
    }

    fn describe(&self, copies: &BTreeSet<Key>) -> Result<()> {
        let Self { entry, account, owned, .. } = self;
        let verb = if self.copies == Copies::Purge { "delete" } else { "keep" };
        let mut lines =
            Vec::from_iter(copies.iter().map(|copy| format!("Would {verb} the copy {copy}.")));
        lines.push(match &self.remote {
            _ if self.shares_account => {
                format!("Would keep ServiceAccount {account}, which another profile uses.")
            }
            Ok(Some(_)) => format!(
                "Would delete ServiceAccount {account}, its bindings and its admission policies."
            ),
            Ok(None) => format!("Would use the stored token to delete ServiceAccount {account}."),
            Err(error) if self.force => format!("Would not revoke the token: {error:#}"),
            Err(error) => bail!("cannot revoke access to {}: {error:#}", entry.profile),
        });
        lines.extend(
            owned.profile.iter().map(|it| format!("Would delete ClusterProfile {}.", Key::of(it))),
        );
        let secrets = owned.credential.iter().chain(&owned.backup);
        lines.extend(secrets.map(|it| format!("Would delete Secret {}.", Key::of(it))));
        lines.push("This was a dry run, and nothing was changed.".to_owned());
        Ok(output::line(lines.join("\n"))?)
    }

    async fn carry_out(&self, copies: &BTreeSet<Key>) -> Result<()> {
        let (Self { hub, entry, advice, .. }, is_known) = (self, !self.owned.is_empty());
        if !is_known {
            output::line(format!(
                "The hub has no cluster {}; clearing what is left on it.",
                entry.profile
            ))?;
        }
        let is_purged = match self.leave().await {
            Ok(is_purged) => is_purged,
            Err(error) if self.force && is_known => {
                eprintln!(
                    "warning: the token was not revoked, and works until it expires: {error:#}\n\
                     When the cluster is back, run {}",
                    advice.remote_command("remove", &[self.copies.flag()])
                );
                false
            }
            Err(error) => {
                if let Err(undoing) = hub.set_removing(entry, false).await {
                    eprintln!(
                        "warning: the operator leaves the cluster alone until it is added again: {undoing}"
                    );
                }
                bail!(
                    "cannot revoke access to {}, so the hub keeps it: {error:#}\n\
                     If it is unreachable, try again later; if it refuses the token, run {}. To \
                     forget it without revoking the token, pass --force.",
                    entry.profile,
                    advice.remote_command("remove", &[self.copies.flag()])
                )
            }
        };
        self.forget(is_purged).await?;
        if is_known {
            output::line(format!("Removed {} and its credential from the hub.", entry.profile))?;
        }
        if !is_purged && !copies.is_empty() && self.twin.is_none() {
            output::line(format!(
                "These copies stay there, and are no longer updated: {}",
                some_of(copies)
            ))?;
        }
        if *advice.origin() == Origin::Git {
            output::line(
                "Take the cluster's manifests out of Git, or the next sync brings it back.",
            )?;
        }
        Ok(())
    }

    /// Does the cluster's part, and says whether the copies were purged.
    async fn leave(&self) -> Result<bool> {
        let Self { hub, entry, account, .. } = self;
        let remote = self.remote()?;
        hub.set_removing(entry, true).await.context("on the hub")?;
        // The operator may have renewed the token before it let go.
        let secret = hub.owned(entry).await?.record(entry);
        let mut is_purged = self.copies == Copies::Purge;
        if is_purged && let Err(error) = self.delete_copies(secret.as_ref()).await {
            ensure!(self.force, error.context("cannot purge it"));
            eprintln!("warning: cannot purge it: {error:#}");
            is_purged = false;
        }
        output::line(match remote {
            _ if self.shares_account => {
                format!("Kept ServiceAccount {account}, which another profile uses.")
            }
            Some(remote) => revocation::as_administrator(remote, account, secret.as_ref()).await?,
            None => format!(
                "{}\nIts bindings and admission policies remain; to remove them, run {}",
                revocation::with_token(secret.as_ref()).await?,
                self.advice.remote_command("remove", &[self.copies.flag()])
            ),
        })?;
        Ok(is_purged)
    }

    async fn delete_copies(&self, secret: Option<&Secret>) -> Result<()> {
        let (kube, namespaces) = self.reach(secret).await?;
        let Purged { deleted, forbidden } = self.purge.delete_copies(&kube, namespaces).await?;
        deleted.iter().try_for_each(|copy| output::line(format!("Deleted the copy {copy}.")))?;
        let mut left = self.purge.recorded().await.context("on the hub")?;
        left.retain(|copy| forbidden.contains(&copy.namespace));
        ensure!(left.is_empty(), "the credential has no permission to delete {}", some_of(left));
        if !forbidden.is_empty() {
            eprintln!(
                "warning: no copy is on record in {}, and the credential may not look there",
                commas(forbidden)
            );
        }
        Ok(())
    }

    /// A client for the cluster, and the namespaces to search there.
    async fn reach(&self, secret: Option<&Secret>) -> Result<(Kube, BTreeSet<String>)> {
        let mut bound =
            secret.and_then(EnrolmentRecord::read).map(|it| it.namespaces).unwrap_or_default();
        let Some(remote) = self.remote()? else { return Ok((revocation::connect(secret)?, bound)) };
        // An administrator also sees the namespaces that were bound from Git.
        bound.extend(self.purge.namespaces_with_copies(&remote.kube).await?);
        Ok((remote.kube.clone(), bound))
    }

    fn remote(&self) -> Result<Option<&Remote>> {
        self.remote.as_ref().map(Option::as_ref).map_err(|error| anyhow::anyhow!("{error:#}"))
    }

    /// Does the hub's part. Records are kept unless their copies were purged.
    async fn forget(&self, is_purged: bool) -> Result<()> {
        let Self { hub, entry, .. } = self;
        let delete_profile =
            async || hub.delete(&entry.profile, |it| entry.check_profile(it).is_ok()).await;
        let delete_backup = async || {
            let is_backup = |it: &Secret| backup::credential_of(it).is_some();
            hub.delete(&backup::key_for(&entry.credential()), is_backup).await
        };
        hub.set_removing(entry, true).await.context("on the hub")?;
        delete_profile().await?;
        if is_purged {
            despite_conflicts(async || self.purge.forget().await).await.context("on the hub")?;
        }
        hub.delete(&entry.credential(), |it| entry.check_credential(it).is_ok()).await?;
        delete_backup().await?;
        // An operator that had not seen the annotation yet has published it again.
        delete_profile().await
    }
}

impl Copies {
    /// The flag that repeats this choice. Keeping is the safe one.
    fn flag(self) -> &'static str {
        if self == Self::Purge { "--purge" } else { "--keep-copies" }
    }
}

/// An inventory that the instance has stopped reading is allowed: its tokens need revoking too.
async fn find(hub: &Hub, name: String, inventory: Option<String>) -> Result<Entry> {
    let inventory = match inventory {
        None => hub.inventory_of(&name).await?,
        asked => asked,
    };
    Ok(hub.entry(Key::new(inventory.map_or_else(|| hub.inventory(None), Ok)?, name)))
}

/// Another profile by which the instance delivers to the cluster of the record `own`.
async fn find_twin(
    hub: &Hub,
    purge: &Purge,
    own: &EnrolmentRecord,
    others: &[EnrolmentRecord],
) -> Result<Option<Key>> {
    let mut twins = BTreeSet::from_iter(
        others.iter().filter(|it| own.is_twin_of(it)).map(|it| it.profile.clone()),
    );
    let mut used = purge.recorded_clusters().await.context("on the hub")?;
    used.remove(&own.profile);
    if !used.is_empty() {
        let is_there = |it: Location| it.is_same_cluster(&own.location());
        let profiles = hub.profiles().await?.readable;
        let there = profiles.iter().filter(|it| Location::of(it, None).is_some_and(is_there));
        twins.extend(there.map(Key::of).filter(|it| used.contains(it)));
    }
    // After an uninstall no profile delivers.
    Ok(twins.into_iter().next().filter(|_| hub.is_installed))
}

/// Refuses a kubeconfig for another cluster than that of the record `own`. The account has the same
/// name on every cluster, so the wrong kubeconfig would cut off one of the `others`.
fn check_kubeconfig(
    remote: &Remote,
    own: Option<&EnrolmentRecord>,
    others: &[EnrolmentRecord],
) -> Result<()> {
    let is_there = |it: &EnrolmentRecord| it.may_be_for(Some(&remote.id), &remote.endpoint);
    if let Some(own) = own {
        ensure!(is_there(own), "the kubeconfig is not for the cluster at {}", own.endpoint.server);
    }
    for other in others.iter().filter(|it| !own.is_some_and(|own| own.is_twin_of(it))) {
        ensure!(!is_there(other), "the kubeconfig is for the cluster {}", other.profile);
    }
    Ok(())
}
