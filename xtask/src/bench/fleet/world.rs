//! The teams and clusters of one fleet, and the checks that all is delivered.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use kube::ResourceExt;
use lanyard_api::condition::{self, ConditionStatus};
use lanyard_api::multicluster::{CONTROL_PLANE_HEALTHY, ClusterProfile};
use lanyard_members::{Binding, Copies, Counts};
use lanyard_runtime::Key;
use serde_json::json;
use tokio::time::sleep;

use super::members::Members;
use super::shape::{Scope, Shape};
use crate::bench::rig::Rig;
use crate::bench::team::{self, Login, RARELY};
use crate::bench::{bulk, credential};
use crate::example::INVENTORY;

/// The name of each team's SyncedSecret.
const NAME: &str = "db";

/// How often the stand-in is asked. It notes the time of each write itself.
const GLANCE: Duration = Duration::from_millis(250);

/// A hub that has the credentials of the clusters, and teams that are granted them.
pub struct World<'a> {
    pub rig: &'a Rig<'a>,
    pub shape: Shape,
    pub members: Members,
    /// One for each team.
    pub logins: Vec<Login>,
}

/// The key of the profile with this number.
pub fn profile(number: usize) -> Key {
    Key::new(INVENTORY, format!("cluster-{number}"))
}

/// The copies of `logins`.
pub fn copies(logins: &[Login]) -> Copies {
    let data = logins.iter().map(|login| (login.key.namespace.clone(), json!(login.data())));
    Copies { name: NAME.to_owned(), data: data.collect() }
}

impl<'a> World<'a> {
    /// Starts the clusters with `program`, and creates all but the SyncedSecrets.
    pub async fn new(rig: &'a Rig<'a>, program: &Path, shape: Shape) -> Result<Self> {
        let teams = team::names(shape.namespaces);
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
                json!(secret)
            });
        let objects = teams.iter().flat_map(|team| {
            let grant = team::grant(INVENTORY, team, ("multicluster.x-k8s.io", "ClusterProfile"));
            [team::source(team, rig.vault.address(), RARELY), grant]
        });
        rig.create(credentials.chain(objects)).await?;
        Ok(Self { rig, shape, members, logins })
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
        self.members.check(copies(&self.logins)).await?;
        for synced in team::verified(&self.rig.admin, &self.logins).await? {
            let clusters =
                synced.resource.status.and_then(|status| status.clusters).unwrap_or_default();
            let counts = [clusters.selected, clusters.current].map(|count| count as usize);
            ensure!(counts == [self.shape.clusters; 2], "a status has {clusters:?}");
        }
        Ok(())
    }
}
