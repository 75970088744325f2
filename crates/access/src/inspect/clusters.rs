//! Whether each of an instance's clusters can be delivered to.

use std::collections::BTreeMap;

use futures::stream::{self, StreamExt};
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::api::ObjectMeta;
use lanyard_api::multicluster::ClusterProfile;
use lanyard_authority::peers::is_peer_profile;
use lanyard_runtime::inspect::{Check, Finding, HubFlags, HubReader, ModuleFindings, Unseen};
use lanyard_runtime::text::some_of;
use lanyard_runtime::{Key, Scope};

use crate::cluster::DeliveryState;
use crate::cluster::diagnosis::{CONCURRENCY, InventoryCluster, ProbeOutcome, Probing};
use crate::cluster::profiles::{Profiles, UNREADABLE};
use crate::credential::has_all_namespaces;
use crate::enrolment::Entry;
use crate::{Advice, Route, backup};

/// An instance's profiles, and the Secrets in its namespace.
pub struct InstanceClusters {
    pub(super) instance: Key,
    pub(super) hub: HubFlags,
    /// By name. A credential that has lost its token has that of its backup.
    pub(super) secrets: BTreeMap<String, Secret>,
    profiles: Profiles,
}

impl InstanceClusters {
    pub(super) async fn read(reader: &HubReader, scope: &Scope) -> Result<Self, Unseen> {
        let listed = reader.list::<Secret>(Some(&scope.namespace)).await?;
        let mut profiles = Profiles::default();
        for inventory in &scope.inventory {
            profiles.add(reader.list(Some(inventory)).await.unwrap_or_default());
        }
        Ok(Self {
            instance: Key::new(&scope.namespace, &scope.name),
            hub: reader.flags.clone(),
            secrets: backup::complete_all(&listed)
                .map(|secret| (secret.name_any(), secret))
                .collect(),
            profiles,
        })
    }

    /// The clusters that can be delivered to. A peering's own report covers its profile.
    pub fn all(&self) -> impl Iterator<Item = InventoryCluster<'_>> {
        self.profiles.readable.iter().filter(|profile| !is_peer_profile(profile)).map(|profile| {
            let access = self.access(profile);
            let credential = access.as_ref().map(|(_, secret)| &secret.metadata);
            let advice = self.advice(Key::of(profile), Some(profile), credential);
            InventoryCluster { profile, access, advice }
        })
    }

    /// Advice on the cluster at `key`, whose commands name the hub as the caller did.
    pub(super) fn advice(
        &self,
        key: Key,
        profile: Option<&ClusterProfile>,
        credential: Option<&ObjectMeta>,
    ) -> Advice {
        let entry = Entry { instance: self.instance.clone(), profile: key };
        Advice::new(entry, profile, credential).on_hub(self.hub.0.clone())
    }

    /// Calls each cluster, and reads what the operator reports of it. Also returns the clusters that
    /// accepted their credentials.
    pub(super) async fn check(
        &self,
        reader: &HubReader,
        deliveries: &DeliveryState,
        probing: Probing,
    ) -> (ModuleFindings, Vec<InventoryCluster<'_>>) {
        // Instances may share an inventory, so a cluster that this one does not use is not its concern.
        let used = self.all().filter(|cluster| {
            cluster.access.is_some()
                || !deliveries.namespaces_on(&cluster.key(), cluster.profile.labels()).is_empty()
        });
        let diagnoses = stream::iter(used)
            .map(async |cluster| (cluster.diagnose(deliveries, probing).await, cluster));
        let (mut found, mut answering) = (ModuleFindings::default(), Vec::new());
        for (diagnosis, cluster) in diagnoses.buffered(CONCURRENCY).collect::<Vec<_>>().await {
            let key = cluster.key();
            found.findings.extend(diagnosis.problems.into_iter().map(|problem| {
                let check = if problem.concerns_credential() {
                    Check::Credentials
                } else {
                    Check::Clusters
                };
                Finding::missing(check, format!("cluster {key}: {}", problem.cause), problem.fix)
            }));
            found.findings.extend(diagnosis.warnings.into_iter().map(|warning| {
                let message = format!("cluster {key}: {}", warning.cause);
                Finding::warning(Check::Clusters, message, warning.fix)
            }));
            match diagnosis.probe {
                ProbeOutcome::Answered => answering.push(cluster),
                ProbeOutcome::Refused => {}
                ProbeOutcome::Skipped(why) => {
                    found.not_called.push(format!("cluster {key}: {why}"))
                }
                ProbeOutcome::Failed(error) => {
                    reader.miss(format!(
                        "cluster {key}: {error}; if only the operator can reach it, pass --hub-only"
                    ));
                }
            }
        }
        found.findings.extend(self.profiles.unreadable.iter().map(|key| {
            let fix = self.advice(key.clone(), None, None).correct_profile();
            Finding::missing(Check::Clusters, format!("cluster {key}: {UNREADABLE}"), fix)
        }));
        found.notes.extend(self.note_on_all_namespaces());
        (found, answering)
    }

    fn note_on_all_namespaces(&self) -> Option<String> {
        let open = self.all().filter(|cluster| {
            has_all_namespaces(match &cluster.access {
                Some((_, secret)) => secret.annotations(),
                None => cluster.profile.annotations(),
            })
        });
        let open = Vec::from_iter(open.map(|cluster| cluster.key()));
        (!open.is_empty()).then(|| {
            format!(
                "the operator can read and change every Secret on the clusters that are bound in \
                 all namespaces: {}",
                some_of(&open)
            )
        })
    }

    fn access(&self, profile: &ClusterProfile) -> Option<(Route, &Secret)> {
        let route = Route::of(profile).ok()?;
        route.namespace(&self.instance.namespace, &[]).ok()?;
        let secret = self.secrets.get(&route.credential)?;
        Some((route, secret))
    }
}
