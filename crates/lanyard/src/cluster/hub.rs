//! An installed instance, and its profiles and credentials.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use k8s_openapi::api::core::v1::{Secret, ServiceAccount};
use kube::ResourceExt;
use lanyard_access::Route;
use lanyard_access::consumer::HubIdentity;
use lanyard_access::credential::{CLUSTER_LABEL, REMOVING_ANNOTATION};
use lanyard_access::enrolment::{Account, Enrolment, Entry, Stored};
use lanyard_access::manager::profile_of;
use lanyard_api::multicluster::ClusterProfile;
use lanyard_authority::Token;
use lanyard_runtime::{ApiError, Fault, Key, Kind, Kube, Scope, hub_id};
use serde_json::json;

use crate::args::{InstanceArgs, KubeArgs, UsageError};
use crate::install;
use crate::install::wanted::commas;

const ATTEMPTS: usize = 10;

/// The flags that choose the hub and an instance on it.
#[derive(clap::Args)]
pub struct HubArgs {
    #[command(flatten)]
    kube: KubeArgs,
    #[command(flatten)]
    instance: InstanceArgs,
}

/// An instance, reached as the user.
pub struct Hub {
    /// The hub's API server.
    pub kube: Kube,
    /// The instance's ServiceAccount.
    pub instance: Key,
    /// The namespaces in which the instance reads profiles.
    pub inventories: BTreeSet<String>,
    /// How a plugin can reach the hub as the same user.
    pub identity: HubIdentity,
    hub_id: Option<String>,
}

impl HubArgs {
    /// Finds the instance, whose ServiceAccount tells how it was installed.
    pub async fn open(self) -> Result<Hub> {
        let InstanceArgs { name, namespace, hub_id } = self.instance;
        let hub_id = hub_id.filter(|id| !id.is_empty());
        let scope = Scope { name, namespace, hub_id, ..Scope::default() };
        let scope = scope.validated().map_err(|error| UsageError(error.to_string()))?;

        let kube = Kube::new(self.kube.config().await?)?;
        let instance = Key::new(&scope.namespace, &scope.name);
        let account = kube.get::<ServiceAccount>(&instance).await.context("on the hub")?;
        let account = account.with_context(|| {
            format!(
                "the instance {instance} is not installed on the hub; run `lanyard install`, or \
                 choose another with --name and --namespace"
            )
        })?;
        let installed = install::scope_of(&account);
        Ok(Hub {
            inventories: installed.inventory,
            hub_id: scope.hub_id.or(installed.hub_id),
            identity: self.kube.identity(&scope.namespace)?,
            kube,
            instance,
        })
    }
}

impl Hub {
    /// The ID that marks what this hub owns on other clusters.
    pub async fn id(&self) -> Result<String> {
        Ok(hub_id(&self.kube, self.hub_id.as_deref()).await?)
    }

    /// The instance's account on any cluster.
    pub async fn account(&self) -> Result<Account> {
        Ok(Account::new(&self.instance.name, &self.id().await?))
    }

    /// The inventory `asked` for, or else the instance's only one.
    pub fn inventory(&self, asked: Option<String>) -> Result<String, UsageError> {
        let (instance, read) = (&self.instance, commas(&self.inventories));
        match (asked, Vec::from_iter(&self.inventories).as_slice()) {
            (Some(asked), _) if self.inventories.contains(&asked) => Ok(asked),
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

    /// The instance's entry for the profile at `profile`.
    pub fn entry(&self, profile: Key) -> Entry {
        Entry { instance: self.instance.clone(), profile }
    }

    /// What exists of an entry. This fails if either object is someone else's.
    pub async fn owned(&self, entry: &Entry) -> Result<(Option<ClusterProfile>, Option<Secret>)> {
        let profile = self.kube.get(&entry.profile).await.context("on the hub")?;
        let credential = self.kube.get(&entry.credential()).await.context("on the hub")?;
        profile.iter().try_for_each(|profile| entry.check_profile(profile))?;
        credential.iter().try_for_each(|secret| entry.check_credential(secret))?;
        for secret in self.credentials().await? {
            let key = Key::of(&secret);
            if key != entry.credential()
                && profile_of(&secret, &self.inventories).as_ref() == Some(&entry.profile)
            {
                bail!(
                    "{} is published from Secret {key}, which `lanyard cluster add` did not make; delete that Secret first",
                    entry.profile
                );
            }
        }
        Ok((profile, credential))
    }

    /// The profiles of all the instance's inventories.
    pub async fn profiles(&self) -> Result<Vec<ClusterProfile>> {
        let mut profiles = Vec::new();
        for inventory in &self.inventories {
            profiles.extend(self.kube.list(Some(inventory), "").await.context("on the hub")?);
        }
        Ok(profiles)
    }

    /// The Secret that the operator would read for `route`.
    pub async fn secret_of(&self, route: &Route) -> Result<Option<Secret>> {
        let key = Key::new(route.namespace(&self.instance.namespace, &[])?, &route.credential);
        self.kube.get(&key).await.context("on the hub")
    }

    /// The instance's Secrets that are labelled as credentials.
    pub async fn credentials(&self) -> Result<Vec<Secret>> {
        self.kube.list(Some(&self.instance.namespace), CLUSTER_LABEL).await.context("on the hub")
    }

    /// The records of all clusters added to the instance.
    pub async fn stored(&self) -> Result<Vec<Stored>> {
        Ok(self.credentials().await?.iter().filter_map(Stored::read).collect())
    }

    /// Stores the token and then publishes the profile, so that no profile waits for its token.
    pub async fn publish(
        &self,
        enrolment: &Enrolment,
        token: &Token,
        lifetime: Duration,
    ) -> Result<()> {
        self.kube.apply(&enrolment.credential(token, lifetime)).await?;
        self.set_removing(&enrolment.entry, false).await?;
        let offer = async || {
            let profile = self.kube.apply(&enrolment.profile()).await?;
            let status = enrolment.status(profile.status.clone().unwrap_or_default());
            self.kube.replace_status(&profile, &status).await.map(drop)
        };
        Ok(despite_conflicts(offer).await?)
    }

    /// Has the operator let go of a cluster, or take it up again. Returns the credential as it is
    /// then, which may hold a newer token.
    pub async fn set_removing(
        &self,
        entry: &Entry,
        removing: bool,
    ) -> Result<Option<Secret>, ApiError> {
        despite_conflicts(async || match self.kube.get::<Secret>(&entry.credential()).await? {
            Some(secret) if secret.annotations().contains_key(REMOVING_ANNOTATION) != removing => {
                let annotations = json!({REMOVING_ANNOTATION: removing.then_some("true")});
                self.kube
                    .merge(&secret, json!({"metadata": {"annotations": annotations}}))
                    .await
                    .map(Some)
            }
            other => Ok(other),
        })
        .await
    }

    /// Deletes the object at `key` as it is now, if `is_ours` still holds.
    pub async fn delete<K: Kind>(&self, key: &Key, is_ours: impl Fn(&K) -> bool) -> Result<()> {
        let delete = async || match self.kube.get::<K>(key).await?.filter(&is_ours) {
            Some(object) => self.kube.delete(&object).await,
            None => Ok(()),
        };
        despite_conflicts(delete).await.context("on the hub")
    }
}

/// Repeats a read and a write for as long as a running operator writes in between.
pub async fn despite_conflicts<T>(
    write: impl AsyncFn() -> Result<T, ApiError>,
) -> Result<T, ApiError> {
    for _ in 1..ATTEMPTS {
        match write().await {
            Err(ApiError { fault: Fault::Conflict(_), .. }) => {}
            other => return other,
        }
    }
    write().await
}
