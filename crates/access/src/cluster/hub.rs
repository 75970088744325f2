//! An installed instance, and its profiles and credentials.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::api::core::v1::{Secret, ServiceAccount};
use kube::ResourceExt;
use kube::api::ObjectMeta;
use lanyard_api::multicluster::ClusterProfile;
use lanyard_authority::Token;
use lanyard_runtime::conflict::{self, COMMAND_ATTEMPTS};
use lanyard_runtime::module::Modules;
use lanyard_runtime::text::commas;
use lanyard_runtime::{
    ApiError, Key, Kind, Kube, Scope, UsageError, hub_id, installed, unless_unserved,
};
use serde::Serialize;
use serde_json::json;

use super::profiles::Profiles;
use crate::advice::{Advice, instance_command};
use crate::credential::{BACKUP_LABEL, CLUSTER_LABEL, REMOVING_ANNOTATION};
use crate::enrolment::{Account, Enrolment, EnrolmentRecord, EnrolmentRequest};
use crate::entry::Entry;
use crate::hub_identity::HubIdentity;
use crate::kubeconfig::KubeconfigChoice;
use crate::manager::profile_of;
use crate::route::Route;
use crate::{backup, renewal};

/// An instance, reached as the user.
pub struct Hub {
    /// The hub's API server.
    pub(super) kube: Kube,
    /// The instance's ServiceAccount.
    pub(super) instance: Key,
    /// How it was installed, or the defaults if it no longer is.
    pub(super) scope: Scope,
    pub(super) is_installed: bool,
    /// How a plugin can reach the hub as the same user.
    pub(super) identity: HubIdentity,
    /// The flags by which the user chose the hub, quoted for a shell.
    pub(super) flags: Vec<String>,
}

/// Whether a credential carries the annotation that makes the operator leave its cluster alone.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum RemovalMark {
    Set,
    Cleared,
}

/// What exists of an entry on the hub.
pub(super) struct EntryObjects {
    pub(super) profile: Option<ClusterProfile>,
    pub(super) credential: Option<Secret>,
    /// The backup of the credential's token.
    pub(super) backup: Option<Secret>,
}

impl EntryObjects {
    pub(super) fn is_empty(&self) -> bool {
        self.profile.is_none() && self.credential.is_none() && self.backup.is_none()
    }

    /// The credential, with whatever its backup can make up for.
    pub(super) fn record(&self, entry: &Entry) -> Option<Secret> {
        match self.credential.clone() {
            Some(credential) => Some(backup::complete(credential, self.backup.as_ref())),
            None => self.backup.as_ref().map(|kept| backup::stand_in(entry, kept)),
        }
    }
}

impl Hub {
    /// Finds the instance that `named` names, whose ServiceAccount records how it was installed.
    pub async fn open(choice: &KubeconfigChoice, named: Scope, modules: &Modules) -> Result<Self> {
        let hub = Self::open_even_if_uninstalled(choice, named, modules).await?;
        ensure!(
            hub.is_installed,
            "the instance {} is not installed on the hub; run {}, or choose another with --name and \
             --namespace",
            hub.instance,
            hub.command(&["install"])
        );
        Ok(hub)
    }

    /// The same for an instance that may have left only its credentials behind.
    pub async fn open_even_if_uninstalled(
        choice: &KubeconfigChoice,
        named: Scope,
        modules: &Modules,
    ) -> Result<Self> {
        let kube = Kube::new(choice.config().await?)?;
        let instance = Key::new(&named.namespace, &named.name);
        let account = kube.get::<ServiceAccount>(&instance).await.context("on the hub")?;
        let blank = ServiceAccount { metadata: instance.metadata(), ..Default::default() };
        let recorded = installed::scope_of(modules, account.as_ref().unwrap_or(&blank));
        Ok(Self {
            identity: choice.identity(&named.namespace)?,
            scope: Scope { hub_id: named.hub_id.or(recorded.hub_id.clone()), ..recorded },
            flags: choice.flags(),
            is_installed: account.is_some(),
            kube,
            instance,
        })
    }

    /// Advice on `entry`, whose commands name this hub as the user did.
    pub(super) fn advice(&self, entry: Entry, credential: Option<&ObjectMeta>) -> Advice {
        Advice::new(entry, None, credential).on_hub(self.flags.clone())
    }

    /// `lanyard <words>` for this instance, naming the hub as the user did.
    pub(super) fn command(&self, words: &[&str]) -> String {
        instance_command(words, &self.instance, &self.flags)
    }

    /// The ID that marks what this hub owns on other clusters.
    pub(super) async fn id(&self) -> Result<String> {
        Ok(hub_id(&self.kube, &self.scope).await?)
    }

    /// The instance's account on any cluster.
    pub(super) async fn account(&self) -> Result<Account> {
        Ok(Account::new(&self.instance.name, &self.id().await?))
    }

    /// The inventory `asked` for, or else the instance's only one.
    pub(super) fn inventory(&self, asked: Option<String>) -> Result<String, UsageError> {
        let (instance, read) = (&self.instance, commas(&self.scope.inventory));
        match (asked, Vec::from_iter(&self.scope.inventory).as_slice()) {
            (Some(asked), _) if self.scope.inventory.contains(&asked) => Ok(asked),
            (Some(asked), _) => Err(UsageError(format!(
                "--inventory: the instance {instance} does not read {asked}; choose one of {read}, \
                 or install it again with --inventory-namespaces {read},{asked}"
            ))),
            (None, &[only]) => Ok(only.clone()),
            (None, _) => Err(UsageError(format!(
                "the instance {instance} reads the inventories {read}; choose one with --inventory"
            ))),
        }
    }

    /// The inventory to which a cluster called `name` was added, if there is exactly one.
    pub(super) async fn inventory_of(&self, name: &str) -> Result<Option<String>> {
        let secrets = self.credentials().await?;
        let entries = secrets.iter().filter_map(|secret| {
            let credential = backup::credential_of(secret).or(secret.metadata.name.as_deref())?;
            Entry::of_credential(&self.instance, credential)
                .filter(|entry| entry.profile.name == name)
        });
        let mut inventories = BTreeSet::from_iter(entries.map(|entry| entry.profile.namespace));
        Ok(inventories.pop_first().filter(|_| inventories.is_empty()))
    }

    /// Refuses an instance that is not installed here while one of its name is installed in
    /// another namespace. Both would have the same account on a cluster.
    pub(super) async fn check_namespace_is_right(&self) -> Result<()> {
        if self.is_installed {
            return Ok(());
        }
        let accounts = installed::accounts(&self.kube).await.context("on the hub")?;
        match accounts
            .iter()
            .find(|account| account.name == self.instance.name && **account != self.instance)
        {
            Some(Key { namespace, name }) => {
                bail!(
                    "the instance {name} is in namespace {namespace}; pass --namespace {namespace}"
                )
            }
            None => Ok(()),
        }
    }

    /// The instance's entry for the profile at `profile`.
    pub(super) fn entry(&self, profile: Key) -> Entry {
        Entry { instance: self.instance.clone(), profile }
    }

    /// What exists of an entry. This fails if any object is someone else's.
    pub(super) async fn owned(&self, entry: &Entry) -> Result<EntryObjects> {
        let profile = unless_unserved(self.kube.get(&entry.profile).await).context("on the hub")?;
        let credential = self.kube.get(&entry.credential()).await.context("on the hub")?;
        profile.iter().try_for_each(|profile| entry.check_profile(profile))?;
        credential.iter().try_for_each(|secret| entry.check_credential(secret))?;
        for secret in self.credentials().await? {
            let key = Key::of(&secret);
            if key != entry.credential()
                && profile_of(&secret, &self.scope.inventory).as_ref() == Some(&entry.profile)
            {
                bail!(
                    "{} is published from Secret {key}, which `lanyard cluster add` did not make; delete that Secret first",
                    entry.profile
                );
            }
        }
        let backup = self.kube.get(&backup::key_for(&entry.credential())).await;
        let backup = backup.context("on the hub")?.filter(|secret: &Secret| {
            backup::credential_of(secret).is_some() && entry.owns(&secret.metadata)
        });
        Ok(EntryObjects { profile, credential, backup })
    }

    /// The profiles of all the instance's inventories.
    pub(super) async fn profiles(&self) -> Result<Profiles> {
        let mut profiles = Profiles::default();
        for inventory in &self.scope.inventory {
            let listed = self.kube.list(Some(inventory), "").await;
            profiles.add(unless_unserved(listed).context("on the hub")?);
        }
        Ok(profiles)
    }

    /// The Secret that the operator would read for `route`.
    pub(super) async fn secret_of(&self, route: &Route) -> Result<Option<Secret>> {
        let key = Key::new(route.namespace(&self.instance.namespace, &[])?, &route.credential);
        backup::read_credential(&self.kube, &key).await.context("on the hub")
    }

    /// The instance's Secrets that are labelled as credentials, and their backups. A credential
    /// that has lost its token is given that of its backup.
    pub(super) async fn credentials(&self) -> Result<Vec<Secret>> {
        let mut secrets = Vec::new();
        for label in [CLUSTER_LABEL, BACKUP_LABEL] {
            let listed = self.kube.list(Some(&self.instance.namespace), label).await;
            secrets.extend(listed.context("on the hub")?);
        }
        Ok(backup::complete_all(&secrets).collect())
    }

    /// The records of all clusters added to the instance.
    pub(super) async fn stored(&self) -> Result<Vec<EnrolmentRecord>> {
        Ok(self.credentials().await?.iter().filter_map(EnrolmentRecord::read).collect())
    }

    /// Stores the token and then publishes the profile, so that no profile waits for its token.
    ///
    /// Each object is read and changed, so that whatever `request` does not name stays.
    pub(super) async fn publish(
        &self,
        enrolment: &Enrolment,
        request: &EnrolmentRequest,
        token: &Token,
    ) -> Result<()> {
        let entry = &enrolment.entry;
        let key = entry.credential();
        let credential = self.put(&key, |found| {
            let mut secret = match found {
                Some(found) => enrolment.credential_over(found, request),
                None => enrolment.credential(),
            };
            secret.annotations_mut().remove(REMOVING_ANNOTATION);
            renewal::store(&mut secret, token);
            secret
        });
        let credential = credential.await?;
        self.put(&backup::key_for(&key), |found: Option<Secret>| match found {
            // Somebody else's Secret, which the operator reports.
            Some(found) if backup::credential_of(&found).is_none() => found,
            found => backup::of(&credential, found.as_ref()),
        })
        .await?;
        let offer = async || {
            let profile = self.put(&entry.profile, |found| {
                let mut profile = found.unwrap_or_else(|| enrolment.profile());
                request.relabel(profile.labels_mut());
                profile
            });
            let profile = profile.await?;
            let status = enrolment.status(profile.status.clone().unwrap_or_default());
            self.kube.replace_status(&profile, &status).await.map(drop)
        };
        Ok(conflict::retry(COMMAND_ATTEMPTS, |_| offer()).await?)
    }

    /// Creates or replaces the object at `key` with what `wanted` makes of the present one.
    async fn put<K: Kind + Serialize>(
        &self,
        key: &Key,
        wanted: impl Fn(Option<K>) -> K,
    ) -> Result<K, ApiError> {
        let write = async || match self.kube.get::<K>(key).await? {
            Some(found) => self.kube.replace(&wanted(Some(found))).await,
            None => self.kube.create(&wanted(None)).await,
        };
        conflict::retry(COMMAND_ATTEMPTS, |_| write()).await
    }

    /// Makes the operator leave a cluster alone, or use it again.
    pub(super) async fn mark_removal(
        &self,
        entry: &Entry,
        mark: RemovalMark,
    ) -> Result<(), ApiError> {
        let removing = mark == RemovalMark::Set;
        let write = async || match self.kube.get::<Secret>(&entry.credential()).await? {
            Some(secret) if secret.annotations().contains_key(REMOVING_ANNOTATION) != removing => {
                let annotations = json!({REMOVING_ANNOTATION: removing.then_some("true")});
                self.kube
                    .merge(&secret, json!({"metadata": {"annotations": annotations}}))
                    .await
                    .map(drop)
            }
            _ => Ok(()),
        };
        conflict::retry(COMMAND_ATTEMPTS, |_| write()).await
    }

    /// Deletes the object at `key` as it is now, if `is_ours` still holds.
    pub(super) async fn delete<K: Kind>(
        &self,
        key: &Key,
        is_ours: impl Fn(&K) -> bool,
    ) -> Result<()> {
        let delete = async || match unless_unserved(self.kube.get::<K>(key).await)?.filter(&is_ours)
        {
            Some(object) => self.kube.delete(&object).await,
            None => Ok(()),
        };
        conflict::retry(COMMAND_ATTEMPTS, |_| delete()).await.context("on the hub")
    }
}
