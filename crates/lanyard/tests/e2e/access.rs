//! From a ClusterProfile to a connection: the library, and the operator's use of it.

mod consumer;
mod managed;
pub mod providers;

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use anyhow::Result;
use k8s_openapi::ByteString;
use kube::api::{Patch, PatchParams};
use lanyard_api::condition::{self, Condition};
use lanyard_api::multicluster::{CONTROL_PLANE_HEALTHY, ClusterProfile, EXEC_EXTENSION};
use lanyard_sandbox::{Cluster, Folder};
use serde_json::{Value, json};

use crate::fixture::Fixture;
use crate::fleet::EVENTUALLY;

const V1: &str = "client.authentication.k8s.io/v1";

/// Waits until a profile's condition `type_` gives `reason`.
async fn condition(
    fixture: &Fixture<'_>,
    cluster: &str,
    type_: &str,
    reason: &str,
) -> Result<Condition> {
    let find = |profile: &ClusterProfile| {
        let found = condition::find(&profile.status.as_ref()?.conditions, type_);
        found.filter(|condition| condition.reason.as_deref() == Some(reason)).cloned()
    };
    Ok(find(&fixture.fleet.sees(cluster, EVENTUALLY, |profile| find(profile).is_some()).await?)
        .unwrap())
}

/// [`condition`] for a profile's health.
pub async fn health(fixture: &Fixture<'_>, cluster: &str, reason: &str) -> Result<Condition> {
    condition(fixture, cluster, CONTROL_PLANE_HEALTHY, reason).await
}

/// Another manager's profile, which offers `cluster` through `provider` with `settings`.
pub fn profile(cluster: &Cluster, provider: &str, settings: Value) -> Value {
    let endpoint = json!({
        "server": cluster.server(),
        "certificate-authority-data": ByteString(cluster.ca_pem().into()),
        "extensions": [{"name": EXEC_EXTENSION, "extension": settings}],
    });
    json!({
        "metadata": {"labels": {"env": "prod"}},
        "spec": {"clusterManager": {"name": "another"}},
        "status": {"accessProviders": [{"name": provider, "cluster": endpoint}]},
    })
}

/// Puts such a profile into the fixture's inventory.
pub async fn publish(fixture: &Fixture<'_>, name: &str, profile: Value) -> Result<ClusterProfile> {
    let status = Patch::Merge(json!({"status": profile["status"]}));
    fixture.fleet.apply::<ClusterProfile>(name, profile).await?;
    Ok(fixture.fleet.api().patch_status(name, &PatchParams::default(), &status).await?)
}

/// A plugin that is a shell script, with a folder to work in.
pub struct Script(Folder);

impl Script {
    /// Notes each run in `runs`, and then runs `body`.
    pub fn new(body: &str) -> Result<Self> {
        let script = Self(Folder::new("plugin")?);
        script.rewrite(body)?;
        Ok(script)
    }

    /// One that prints whatever [`Script::answer`] last gave it.
    fn answering() -> Result<Self> {
        Self::new("env > environment; cat answer")
    }

    fn rewrite(&self, body: &str) -> Result<()> {
        let folder = self.0.path().display();
        self.put("plugin", &format!("PATH=/usr/bin:/bin; cd '{folder}'; echo $$ >> runs\n{body}"))
    }

    pub fn answer(&self, status: Value) -> Result<()> {
        self.put(
            "answer",
            &json!({"apiVersion": V1, "kind": "ExecCredential", "status": status}).to_string(),
        )
    }

    /// Its entry in a provider file.
    pub fn provider(&self, name: &str) -> Value {
        let exec = json!({"apiVersion": V1, "command": "/bin/sh", "args": [self.path("plugin")], "provideClusterInfo": true});
        json!({"name": name, "execConfig": exec})
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    fn runs(&self) -> usize {
        self.read("runs").lines().count()
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// All at once, since the plugin may be running.
    fn put(&self, name: &str, contents: &str) -> Result<()> {
        let next = self.0.write("next", contents)?;
        std::fs::set_permissions(&next, std::fs::Permissions::from_mode(0o600))?;
        Ok(std::fs::rename(next, self.path(name))?)
    }
}
