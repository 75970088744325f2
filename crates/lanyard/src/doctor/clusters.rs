//! An instance's clusters: whether each can be delivered to.

use std::collections::BTreeMap;

use futures::stream::{self, StreamExt};
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::api::ObjectMeta;
use lanyard_access::enrolment::Entry;
use lanyard_access::{Advice, Route, backup};
use lanyard_api::multicluster::ClusterProfile;
use lanyard_authority::peers::is_peer_profile;
use lanyard_runtime::Key;

use super::finding::{Check, Finding};
use super::instance::Installed;
use crate::cluster::diagnosis::{self, Call, CallArgs, Cluster};
use crate::cluster::profiles::{self, Profiles};
use crate::cluster::statuses::Statuses;
use crate::survey::{HubFlags, Survey, Unseen};

/// An instance's profiles, and the Secrets in its namespace.
pub struct Clusters {
    pub instance: Key,
    pub hub: HubFlags,
    profiles: Profiles,
    /// By name. A credential that has lost its token has that of its backup.
    pub secrets: BTreeMap<String, Secret>,
}

/// What checking the clusters gave.
#[derive(Default)]
pub struct Checked<'a> {
    pub findings: Vec<Finding>,
    /// The clusters that accepted their credentials.
    pub answering: Vec<Cluster<'a>>,
    /// Why each of the clusters that are known only by the operator's reports was not called.
    pub not_called: Vec<String>,
}

impl Clusters {
    pub async fn read(survey: &Survey, it: &Installed) -> Result<Self, Unseen> {
        let listed = survey.list::<Secret>(Some(&it.scope.namespace)).await?;
        let mut profiles = Profiles::default();
        for inventory in &it.scope.inventory {
            profiles.add(survey.list(Some(inventory)).await.unwrap_or_default());
        }
        let secrets = backup::complete_all(&listed).map(|it| (it.name_any(), it)).collect();
        Ok(Self { instance: it.key(), hub: it.hub.clone(), profiles, secrets })
    }

    /// The clusters that can be delivered to. A peering's own report covers its profile.
    pub fn all(&self) -> impl Iterator<Item = Cluster<'_>> {
        self.profiles.readable.iter().filter(|it| !is_peer_profile(it)).map(|profile| {
            let access = self.access(profile);
            let credential = access.as_ref().map(|(_, secret)| &secret.metadata);
            let advice = self.advice(self.entry(Key::of(profile)), Some(profile), credential);
            Cluster { profile, access, advice }
        })
    }

    /// Advice whose commands name the hub as the caller did.
    pub fn advice(
        &self,
        entry: Entry,
        profile: Option<&ClusterProfile>,
        credential: Option<&ObjectMeta>,
    ) -> Advice {
        Advice::new(entry, profile, credential).on_hub(self.hub.0.clone())
    }

    pub fn entry(&self, profile: Key) -> Entry {
        Entry { instance: self.instance.clone(), profile }
    }

    /// Calls each cluster, and reads what the operator reports of it.
    pub async fn check(
        &self,
        survey: &Survey,
        statuses: &Statuses,
        calls: CallArgs,
    ) -> Checked<'_> {
        // Instances may share an inventory, so a cluster that this one does not use is not its concern.
        let used = self.all().filter(|it| {
            it.access.is_some()
                || !statuses.namespaces_on(&it.key(), it.profile.labels()).is_empty()
        });
        let diagnoses = stream::iter(used).map(async |it| (it.diagnose(statuses, calls).await, it));
        let mut checked = Checked::default();
        for (diagnosis, cluster) in diagnoses.buffered(diagnosis::WIDTH).collect::<Vec<_>>().await {
            let key = cluster.key();
            checked.findings.extend(diagnosis.troubles.into_iter().map(|trouble| {
                let check =
                    if trouble.is_credentials() { Check::Credentials } else { Check::Clusters };
                Finding::missing(check, format!("cluster {key}: {}", trouble.cause), trouble.fix)
            }));
            match diagnosis.call {
                Call::Answered => checked.answering.push(cluster),
                Call::Refused => {}
                Call::Skipped(why) => checked.not_called.push(format!("cluster {key}: {why}")),
                Call::Failed(error) => {
                    survey.miss(format!(
                        "cluster {key}: {error}; if only the operator can reach it, pass --hub-only"
                    ));
                }
            }
        }
        checked.findings.extend(self.profiles.unreadable.iter().map(|key| {
            let (cause, fix) = profiles::unreadable(key);
            Finding::missing(Check::Clusters, format!("cluster {key}: {cause}"), fix)
        }));
        checked
    }

    fn access(&self, profile: &ClusterProfile) -> Option<(Route, &Secret)> {
        let route = Route::of(profile).ok()?;
        route.namespace(&self.instance.namespace, &[]).ok()?;
        let secret = self.secrets.get(&route.credential)?;
        Some((route, secret))
    }
}
