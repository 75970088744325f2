//! `lanyard cluster remove`.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::api::core::v1::Secret;
use lanyard_runtime::command::{Mode, Output};
use lanyard_runtime::conflict::{self, COMMAND_ATTEMPTS};
use lanyard_runtime::scope::Namespaces;
use lanyard_runtime::text::{commas, some_of};
use lanyard_runtime::{Key, Kube};

use super::delivery::{PurgeOutcome, PurgeTarget, RecordedSecret, SecretDelivery};
use super::hub::{EntryObjects, Hub, RemovalMark};
use super::remote::{RemoteCluster, RemoteKubeconfig};
use super::twins::{check_kubeconfig, find_twin};
use super::{probe, revocation};
use crate::advice::{Advice, Origin};
use crate::backup;
use crate::enrolment::{Account, EnrolmentRecord};
use crate::entry::Entry;

/// Which cluster to remove, and how.
pub struct RemoveOptions {
    /// Its name in the inventory.
    pub cluster: String,
    /// Without it, the only inventory to which this name was added.
    pub inventory: Option<String>,
    /// With it, the bindings and the admission policies are removed too.
    pub remote: Option<RemoteKubeconfig>,
    /// What becomes of the Secrets that were delivered.
    pub copies: CopyPolicy,
    /// Whether to forget the cluster even if it cannot be purged or its token cannot be revoked.
    pub force: bool,
    /// Whether to change anything.
    pub mode: Mode,
}

/// What becomes of the copies on the cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CopyPolicy {
    /// They are deleted, and so are their records.
    Purge,
    /// They stay, and are no longer updated.
    Keep,
    /// No flag says, so there must be none.
    Undecided,
}

/// Copies on one cluster.
#[derive(Clone, Default)]
struct Copies {
    known: BTreeSet<Key>,
    /// The names of the Secrets whose namespaces a selector chose. Records do not list those.
    by_selector: BTreeSet<String>,
}

impl Copies {
    fn recorded(secrets: Option<Vec<RecordedSecret>>) -> Self {
        let mut copies = Self::default();
        for RecordedSecret { name, namespaces, by_selector, .. } in secrets.into_iter().flatten() {
            copies.known.extend(namespaces.into_iter().map(|namespace| Key::new(namespace, &name)));
            copies.by_selector.extend(by_selector.then_some(name));
        }
        copies
    }

    fn is_empty(&self) -> bool {
        self.known.is_empty() && self.by_selector.is_empty()
    }

    fn names(&self) -> Vec<String> {
        let selected = self.by_selector.iter();
        let selected =
            selected.map(|name| format!("{name} in each namespace that a selector chose"));
        selected.chain(self.known.iter().map(Key::to_string)).collect()
    }
}

/// One cluster's removal, with all that was read before anything is changed.
struct ClusterRemoval<'a, D> {
    hub: &'a Hub,
    delivery: &'a D,
    output: &'a dyn Output,
    entry: Entry,
    owned: EntryObjects,
    account: Account,
    advice: Advice,
    /// The cluster as its administrator, if there is a kubeconfig, unless it is unreachable.
    remote: Result<Option<RemoteCluster>>,
    /// Another profile of the same cluster, which stays.
    twin: Option<Key>,
    /// Whether that profile's credential has the same account, which must then stay too.
    shares_account: bool,
    target: PurgeTarget,
    /// The copies that the records list on the cluster.
    recorded: Copies,
    copies: CopyPolicy,
    force: bool,
}

/// Revokes first and forgets last, so that a run that was cut short can be repeated.
pub async fn remove(
    hub: &Hub,
    delivery: &impl SecretDelivery,
    options: RemoveOptions,
    output: &dyn Output,
) -> Result<()> {
    let mode = options.mode;
    let removal = ClusterRemoval::prepare(hub, delivery, options, output).await?;
    let copies = removal.find_copies().await;
    removal.check_copies(&copies)?;
    match mode {
        Mode::DryRun => removal.describe(&copies),
        Mode::Apply => removal.carry_out(&copies).await,
    }
}

impl<'a, D: SecretDelivery> ClusterRemoval<'a, D> {
    async fn prepare(
        hub: &'a Hub,
        delivery: &'a D,
        options: RemoveOptions,
        output: &'a dyn Output,
    ) -> Result<Self> {
        let entry = find(hub, options.cluster, options.inventory).await?;
        let owned = hub.owned(&entry).await?;
        if owned.is_empty() {
            hub.check_namespace_is_right().await?;
            ensure!(
                options.remote.is_some(),
                "there is no cluster {} in the instance {}; see {}",
                entry.profile,
                entry.instance,
                hub.command(&["cluster", "list"])
            );
        }
        let stored = owned.record(&entry).as_ref().and_then(EnrolmentRecord::read);
        let others = Vec::from_iter(
            hub.stored().await?.into_iter().filter(|record| record.profile != entry.profile),
        );
        // A wrong file is a mistake to correct. Only an unreachable cluster is a case for `--force`.
        let remote = match &options.remote {
            Some(kubeconfig) => {
                let (config, endpoint) = kubeconfig.read().await?;
                RemoteCluster::open(config, endpoint).await.map(Some)
            }
            None => Ok(None),
        };
        if let Ok(Some(remote)) = &remote {
            check_kubeconfig(remote, stored.as_ref(), &others)?;
        }
        let shares_account = stored.as_ref().is_some_and(|own| {
            others.iter().any(|other| other.account == own.account && own.is_twin_of(other))
        });
        let account = match &stored {
            Some(stored) => stored.account.clone(),
            None => hub.account().await?,
        };
        // The copies bear the ID that the account was made with, which outlives an uninstall.
        let hub_id = account.hub_id().context("its credential names no hub's account")?;
        let target = PurgeTarget {
            hub: hub.kube.clone(),
            hub_id: hub_id.to_owned(),
            instance: hub.instance.clone(),
            cluster: entry.profile.clone(),
        };
        let mut recorded =
            delivery.recorded(&hub.kube, &hub.instance).await.context("on the hub")?;
        let twin = match &stored {
            Some(own) => find_twin(hub, &recorded, own, &others).await?,
            None => None,
        };
        let credential = owned.credential.as_ref().map(|secret| &secret.metadata);
        Ok(Self {
            advice: hub.advice(entry.clone(), credential),
            recorded: Copies::recorded(recorded.remove(&entry.profile)),
            copies: options.copies,
            force: options.force,
            hub,
            delivery,
            output,
            entry,
            owned,
            account,
            remote,
            twin,
            target,
            shares_account,
        })
    }

    /// The copies that the records list, and those that the cluster shows, if it answers.
    async fn find_copies(&self) -> Copies {
        let search = async {
            let secret = self.owned.record(&self.entry);
            let (kube, namespaces) = self.connect(secret.as_ref(), &self.recorded).await?;
            let found = self.delivery.find_copies(&self.target, &kube, &namespaces).await?;
            anyhow::Ok((found, namespaces))
        };
        let mut copies = self.recorded.clone();
        // A cluster that cannot be searched now is reported by the steps that need it.
        if let Ok((found, searched)) = search.await {
            copies.known.extend(found);
            if searched == Namespaces::All {
                copies.by_selector.clear();
            }
        }
        copies
    }

    fn check_copies(&self, copies: &Copies) -> Result<()> {
        let command = |flag| match self.remote {
            Ok(None) => self.advice.command("remove", &[flag]),
            _ => self.advice.remote_command("remove", &[flag]),
        };
        let (cluster, keep) = (&self.entry.profile, command("--keep-copies"));
        match (self.copies, &self.twin) {
            (CopyPolicy::Purge | CopyPolicy::Undecided, Some(twin))
                if self.copies == CopyPolicy::Purge || !copies.is_empty() =>
            {
                bail!(
                    "{twin} is the same cluster as {cluster}, and still delivers there, so its \
                     copies cannot be purged; to remove only this name, run {keep}"
                )
            }
            (CopyPolicy::Undecided, _) if !copies.is_empty() => bail!(
                "{cluster} holds copies that this instance delivered: {}\n\
                 To delete them, run {}\n\
                 To leave them there, no longer updated, run {keep}",
                some_of(copies.names()),
                command("--purge"),
            ),
            _ => Ok(()),
        }
    }

    fn describe(&self, copies: &Copies) -> Result<()> {
        let Self { entry, account, owned, .. } = self;
        let verb = if self.copies == CopyPolicy::Purge { "delete" } else { "keep" };
        let mut lines = Vec::from_iter(
            copies.names().into_iter().map(|copy| format!("Would {verb} the copy {copy}.")),
        );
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
            owned
                .profile
                .iter()
                .map(|profile| format!("Would delete ClusterProfile {}.", Key::of(profile))),
        );
        let secrets = owned.credential.iter().chain(&owned.backup);
        lines.extend(secrets.map(|secret| format!("Would delete Secret {}.", Key::of(secret))));
        lines.push("This was a dry run, and nothing was changed.".to_owned());
        Ok(self.output.line(&lines.join("\n"))?)
    }

    async fn carry_out(&self, copies: &Copies) -> Result<()> {
        let (Self { hub, entry, advice, output, .. }, is_known) = (self, !self.owned.is_empty());
        if !is_known {
            output.line(&format!(
                "The hub has no cluster {}; clearing what is left on it.",
                entry.profile
            ))?;
        }
        let outcome = match self.leave().await {
            Ok(outcome) => outcome,
            Err(error) if self.force && is_known => {
                output.warning(&format!(
                    "the token was not revoked, and works until it expires: {error:#}\n\
                     When the cluster is back, run {}",
                    advice.remote_command("remove", &[self.copies.flag()])
                ));
                CopyPolicy::Keep
            }
            Err(error) => {
                if let Err(undoing) = hub.mark_removal(entry, RemovalMark::Cleared).await {
                    output.warning(&format!(
                        "the operator leaves the cluster alone until it is added again: {undoing}"
                    ));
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
        self.forget(outcome).await?;
        if is_known {
            output.line(&format!("Removed {} and its credential from the hub.", entry.profile))?;
        }
        if outcome != CopyPolicy::Purge && !copies.is_empty() && self.twin.is_none() {
            output.line(&format!(
                "These copies stay there, and are no longer updated: {}",
                some_of(copies.names())
            ))?;
        }
        if *advice.origin() == Origin::Git {
            output.line(
                &"Take the cluster's manifests out of Git, or the next sync brings it back.",
            )?;
        }
        Ok(())
    }

    /// Does the cluster's part, and says what became of the copies.
    async fn leave(&self) -> Result<CopyPolicy> {
        let Self { hub, entry, account, output, .. } = self;
        let remote = self.remote()?;
        hub.mark_removal(entry, RemovalMark::Set).await.context("on the hub")?;
        // The operator may have renewed the token before it let go.
        let secret = hub.owned(entry).await?.record(entry);
        let mut outcome = self.copies;
        if outcome == CopyPolicy::Purge
            && let Err(error) = self.delete_copies(secret.as_ref()).await
        {
            ensure!(self.force, error.context("cannot purge it"));
            output.warning(&format!("cannot purge it: {error:#}"));
            outcome = CopyPolicy::Keep;
        }
        output.line(&match remote {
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
        Ok(outcome)
    }

    async fn delete_copies(&self, secret: Option<&Secret>) -> Result<()> {
        let Self { hub, delivery, target, output, .. } = self;
        // The operator may have recorded a copy in another namespace before it let go, and that
        // record is about to be dropped.
        let recorded = async || {
            let mut by_cluster =
                delivery.recorded(&hub.kube, &hub.instance).await.context("on the hub")?;
            anyhow::Ok(Copies::recorded(by_cluster.remove(&target.cluster)))
        };
        let (kube, namespaces) = self.connect(secret, &recorded().await?).await?;
        let PurgeOutcome { deleted, forbidden, unrecorded } =
            delivery.delete_copies(target, &kube, &namespaces).await?;
        deleted.iter().try_for_each(|copy| output.line(&format!("Deleted the copy {copy}.")))?;
        let mut left = recorded().await?;
        left.known.retain(|copy| forbidden.contains(&copy.namespace));
        if namespaces == Namespaces::All && forbidden.is_empty() {
            left.by_selector.clear();
        }
        ensure!(
            left.is_empty(),
            "the credential has no permission to delete {}",
            some_of(left.names())
        );
        if !forbidden.is_empty() {
            output.warning(&format!(
                "no copy is on record in {}, and the credential may not look there",
                commas(forbidden)
            ));
        }
        if !unrecorded.is_empty() {
            output.warning(&format!(
                "these Secrets have this instance's marks, but no record says that it delivered \
                 them to their namespaces, so they stay: {}",
                commas(unrecorded)
            ));
        }
        Ok(())
    }

    /// A client for the cluster, and the namespaces to search there: all if it may, or else the bound
    /// ones and those of the `recorded` copies.
    async fn connect(
        &self,
        secret: Option<&Secret>,
        recorded: &Copies,
    ) -> Result<(Kube, Namespaces)> {
        if let Some(remote) = self.remote()? {
            return Ok((remote.kube.clone(), Namespaces::All));
        }
        let kube = revocation::connect(secret)?;
        if probe::may_list(&kube, None, "", "secrets").await? {
            return Ok((kube, Namespaces::All));
        }
        let mut bound = secret
            .and_then(EnrolmentRecord::read)
            .map(|record| record.namespaces)
            .unwrap_or_default();
        bound.extend(recorded.known.iter().map(|copy| copy.namespace.clone()));
        Ok((kube, Namespaces::Only(bound)))
    }

    fn remote(&self) -> Result<Option<&RemoteCluster>> {
        self.remote.as_ref().map(Option::as_ref).map_err(|error| anyhow::anyhow!("{error:#}"))
    }

    /// Does the hub's part. Records are kept unless their copies were purged.
    async fn forget(&self, outcome: CopyPolicy) -> Result<()> {
        let Self { hub, entry, .. } = self;
        let delete_profile = async || {
            hub.delete(&entry.profile, |profile| entry.check_profile(profile).is_ok()).await
        };
        let delete_backup = async || {
            let is_backup = |secret: &Secret| backup::credential_of(secret).is_some();
            hub.delete(&backup::key_for(&entry.credential()), is_backup).await
        };
        hub.mark_removal(entry, RemovalMark::Set).await.context("on the hub")?;
        delete_profile().await?;
        if outcome == CopyPolicy::Purge {
            let forgotten =
                conflict::retry(COMMAND_ATTEMPTS, |_| self.delivery.forget(&self.target));
            forgotten.await.context("on the hub")?;
        }
        hub.delete(&entry.credential(), |secret| entry.check_credential(secret).is_ok()).await?;
        delete_backup().await?;
        // An operator that had not seen the annotation yet has published it again.
        delete_profile().await
    }
}

impl CopyPolicy {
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
