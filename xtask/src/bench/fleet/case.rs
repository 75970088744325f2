//! The two ways in which the team's item goes to every profile.

use anyhow::{Result, ensure};
use kube::Api;
use kube::api::{DeleteParams, ListParams};
use lanyard_api::lanyard::SyncedSecret;
use lanyard_sandbox::wait;
use serde_json::json;

use super::rig::{GROUP, PATIENCE, Rig, SERVERS, SOURCE};
use crate::bench::bulk;
use crate::example::{INVENTORY, ITEM, TEAM};

/// A set of SyncedSecrets that selects each profile once.
#[derive(Clone, Copy)]
pub enum Case {
    /// One for all. The profiles of a server have the same copy.
    Shared,
    /// One for each group. No two profiles have the same copy.
    Distinct,
}

impl Case {
    /// How many copies there are. The profiles with the lowest numbers have one each.
    pub fn copies(self, rig: &Rig) -> usize {
        match self {
            Self::Shared => SERVERS,
            Self::Distinct => rig.tokens.len(),
        }
    }

    /// The name of the SyncedSecret that selects `profile`, and so of its copy.
    pub fn name(self, profile: usize) -> String {
        match self {
            Self::Shared => "db".to_owned(),
            Self::Distinct => format!("db-{}", profile / SERVERS),
        }
    }

    /// Creates the SyncedSecrets.
    pub async fn create(self, rig: &Rig) -> Result<()> {
        let writes = (0..self.copies(rig)).step_by(SERVERS).map(|profile| {
            let mut clusters = json!({"namespace": INVENTORY});
            if let Self::Distinct = self {
                let group = (profile / SERVERS).to_string();
                clusters["selector"] = json!({"matchLabels": {GROUP: group}});
            }
            bulk::create(&serde_json::from_value::<SyncedSecret>(json!({
                "apiVersion": "lanyard.dev/v1alpha1",
                "kind": "SyncedSecret",
                "metadata": {"name": self.name(profile), "namespace": TEAM},
                "spec": {
                    "from": [{"sourceRef": {"name": SOURCE}, "path": ITEM}],
                    "target": {"local": false},
                    "clusters": clusters,
                },
            }))?)
        });
        bulk::send(&rig.admin, writes).await
    }
}

/// Waits until the SyncedSecrets together call this many `profiles` current.
pub async fn current(rig: &Rig, profiles: usize) -> Result<()> {
    wait::until(&format!("{profiles} profiles to be current"), PATIENCE, async || {
        let all = api(rig).list(&ListParams::default()).await?;
        let counts = all.into_iter().filter_map(|synced| synced.status?.clusters);
        let current: u32 = counts.map(|clusters| clusters.current).sum();
        ensure!(current as usize == profiles, "{current} are");
        Ok(())
    })
    .await
}

/// Deletes the SyncedSecrets, and waits until the operator has let them go.
pub async fn clear(rig: &Rig) -> Result<()> {
    api(rig).delete_collection(&DeleteParams::default(), &ListParams::default()).await?;
    wait::until("the SyncedSecrets to go", PATIENCE, async || {
        let left = api(rig).list(&ListParams::default()).await?.items.len();
        ensure!(left == 0, "{left} are left");
        Ok(())
    })
    .await
}

fn api(rig: &Rig) -> Api<SyncedSecret> {
    Api::namespaced(rig.admin.clone(), TEAM)
}
