//! The teams and clusters of one fleet, and the checks that all is delivered.

use std::collections::BTreeMap;
use std::path::Path;
use std::slice;
use std::time::Duration;

use anyhow::{Result, ensure};
use kube::ResourceExt;
use lanyard_api::condition::{self, ConditionStatus};
use lanyard_api::multicluster::{CONTROL_PLANE_HEALTHY, ClusterProfile};
use lanyard_members::{Binding, Copies, Counts, Namespaces, Work};
use lanyard_runtime::Key;
use lanyard_sandbox::Cluster;
use serde_json::json;
use tokio::time::sleep;

use super::members::Members;
use super::shape::{Owners, Scope, Shape};
use crate::bench::rig::{Rig, Subject};
use crate::bench::team::{self, Login, RARELY};
use crate::bench::{bulk, credential};
use crate::example::INVENTORY;

/// The name of each SyncedSecret.
const NAME: &str = "db";

/// The namespace of the one SyncedSecret of [`Owners::Platform`].
const PLATFORM: &str = "platform";

/// Namespaces that every cluster has beside those that it selects, and where no copy may go.
const UNSELECTED: [&str; 3] = ["default", "kube-public", "kube-system"];

/// What the operator charges to a namespace's budget for each copy, in bytes.
const COPY_COST: usize = 1536;

/// How often the stand-in is asked. It notes the time of each write itself.
const GLANCE: Duration = Duration::from_millis(250);

/// A hub that has the credentials of the clusters, and teams that are granted them.
pub struct World<'a> {
    pub rig: &'a Rig<'a>,
    pub shape: Shape,
    pub members: Members,
    /// One for each SyncedSecret.
    pub logins: Vec<Login>,
    /// The namespaces that the platform's SyncedSecret selects on every cluster.
    selected: Vec<String>,
}

/// Installs Lanyard on `hub`, as a fleet of this `shape` needs it.
pub async fn rig<'a>(subject: Subject<'a>, hub: &'a Cluster, shape: Shape) -> Result<Rig<'a>> {
    if shape.owners == Owners::Teams {
        return Rig::new(subject, hub, &[]).await;
    }
    let mut rig = Rig::new(subject, hub, &["--platform-namespaces", PLATFORM]).await?;
    // One namespace pays for every copy, and a quarter of the total is kept for small namespaces.
    let budget = ((shape.copies() * COPY_COST) >> 20) + 32;
    rig.run_flags = vec![
        format!("--namespace-memory-budget={budget}"),
        format!("--total-memory-budget={}", budget * 4 / 3 + 16),
    ];
    Ok(rig)
}

/// The key of the profile with this number.
pub fn profile(number: usize) -> Key {
    Key::new(INVENTORY, format!("cluster-{number}"))
}

impl<'a> World<'a> {
    /// Starts the clusters with `program`, and creates all but the SyncedSecrets.
    pub async fn new(rig: &'a Rig<'a>, program: &Path, shape: Shape) -> Result<Self> {
        let teams = match shape.owners {
            Owners::Teams => team::names(shape.namespaces),
            Owners::Platform => vec![PLATFORM.to_owned()],
        };
        let (binding, bound) = match shape.scope {
            Scope::Cluster => (Binding::ClusterWide, None),
            Scope::Namespaces => {
                (Binding::Namespaces(teams.iter().cloned().collect()), Some(teams.join(",")))
            }
        };
        let members = Members::start(program, shape.clusters, binding).await?;
        let logins = Vec::from_iter(teams.iter().map(|team| Login::new(Key::new(team, NAME))));
        rig.add_teams(&teams).await?;
        rig.put(logins.iter().map(Login::item)).await?;

        let credentials =
            members.clusters.iter().enumerate().map(|(number, (address, identity))| {
                let key = Key::new(rig.instance.namespace(), profile(number).name);
                let server = format!("https://{address}");
                let mut secret =
                    credential::secret(&key, &server, &identity.certificate, &identity.token);
                secret.labels_mut().insert("lanyard.dev/cluster".to_owned(), key.name);
                let annotations = secret.annotations_mut();
                annotations.insert("lanyard.dev/cluster-id".to_owned(), format!("id-{number}"));
                annotations
                    .extend(bound.clone().map(|list| ("lanyard.dev/namespaces".to_owned(), list)));
                if shape.owners == Owners::Platform {
                    annotations.insert("lanyard.dev/all-namespaces".to_owned(), "true".to_owned());
                }
                json!(secret)
            });
        let objects = teams.iter().flat_map(|team| {
            let grant = team::grant(INVENTORY, team, ("multicluster.x-k8s.io", "ClusterProfile"));
            [team::source(team, rig.vault.address(), RARELY), grant]
        });
        rig.create(credentials.chain(objects)).await?;

        let mut world = Self { rig, shape, members, logins, selected: Vec::new() };
        if shape.owners == Owners::Platform {
            let names = UNSELECTED.map(str::to_owned).into();
            world.members.add(Namespaces { names, labels: BTreeMap::new() }).await?;
            world.add_selected(team::names(shape.namespaces)).await?;
        }
        Ok(world)
    }

    /// Creates namespaces on every cluster, with the label that the platform's SyncedSecret selects.
    pub async fn add_selected(&mut self, names: Vec<String>) -> Result<()> {
        self.selected.extend_from_slice(&names);
        self.members.add(Namespaces { names, labels: selected_labels() }).await
    }

    /// The copies that each cluster should have of `logins`.
    pub fn copies(&self, logins: &[Login]) -> Copies {
        let mut data = BTreeMap::new();
        for login in logins {
            let namespaces = match self.shape.owners {
                Owners::Teams => slice::from_ref(&login.key.namespace),
                Owners::Platform => self.selected.as_slice(),
            };
            data.extend(namespaces.iter().map(|name| (name.clone(), json!(login.data()))));
        }
        Copies { name: NAME.to_owned(), data }
    }

    /// The time that a plain client takes for `work` on every copy.
    pub async fn floor(&mut self, work: Work) -> Result<Duration> {
        let all = self.copies(&self.logins);
        self.members.floor(work, all).await
    }

    /// Waits until the operator has published each cluster as healthy.
    pub async fn healthy(&mut self) -> Result<()> {
        let clusters = self.shape.clusters;
        self.until(|counts| counts.handshakes >= clusters).await?;
        let is_healthy = |profile: &&ClusterProfile| {
            let status = profile.status.as_ref();
            let health = status
                .and_then(|status| condition::find(&status.conditions, CONTROL_PLANE_HEALTHY));
            health.is_some_and(|health| health.status == ConditionStatus::True)
        };
        while bulk::list(&self.rig.admin).await?.values().filter(is_healthy).count() < clusters {
            sleep(4 * GLANCE).await;
        }
        Ok(())
    }

    /// Creates the SyncedSecrets.
    pub async fn ask(&self) -> Result<()> {
        let resources = self.logins.iter().map(|login| {
            let mut resource = login.resource();
            resource["spec"]["clusters"] = json!({"namespace": INVENTORY});
            if self.shape.owners == Owners::Platform {
                let selector = json!({"matchLabels": selected_labels()});
                resource["spec"]["namespaces"] = json!({"selector": selector});
            }
            resource
        });
        self.rig.create(resources).await
    }

    /// Waits until the clusters' counts are as `wanted`.
    pub async fn until(&mut self, wanted: impl Fn(&Counts) -> bool) -> Result<Counts> {
        loop {
            sleep(GLANCE).await;
            let counts = self.members.counts().await?;
            if wanted(&counts) {
                return Ok(counts);
            }
        }
    }

    /// Fails unless every copy, every Secret on the hub and every status is right.
    pub async fn verify(&mut self) -> Result<()> {
        let all = self.copies(&self.logins);
        self.members.check(all).await?;
        for synced in team::verified(&self.rig.admin, &self.logins).await? {
            let clusters =
                synced.resource.status.and_then(|status| status.clusters).unwrap_or_default();
            let counts = [clusters.selected, clusters.current].map(|count| count as usize);
            ensure!(counts == [self.shape.clusters; 2], "a status has {clusters:?}");
        }
        Ok(())
    }
}

fn selected_labels() -> BTreeMap<String, String> {
    BTreeMap::from([("registry".to_owned(), "true".to_owned())])
}
