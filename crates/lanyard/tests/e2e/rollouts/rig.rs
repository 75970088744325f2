//! A staging and a production cluster, whose Deployments report what the test tells them to.

use anyhow::{Context, Result, bail};
use futures::stream::{BoxStream, StreamExt, TryStreamExt};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{Patch, PatchParams, WatchEvent, WatchParams};
use serde_json::{Value, json};

use crate::fixture::{Fixture, all_clusters, password};
use crate::fleet::{self, EVENTUALLY};
use crate::test_namespace::TestNamespace;

/// Team a's namespace has the Deployment `app` on both clusters. No operator runs yet.
pub struct Rig {
    pub fixture: Fixture<'static>,
    /// On `east`.
    pub staging: TestNamespace<'static>,
    /// On `west`.
    pub prod: TestNamespace<'static>,
}

impl Rig {
    pub async fn new(name: &str) -> Result<Self> {
        let fixture = Fixture::shared(name).await?;
        let (east, west) = (fleet::east().await, fleet::west().await);
        let staging =
            fixture.join_with(east, &["--allow-restarts", "--label=tier=staging"]).await?;
        let prod = fixture.join_with(west, &["--allow-restarts", "--label=tier=prod"]).await?;
        fixture.fleet.grant(&fixture.a, all_clusters()).await?;
        for ns in [&staging, &prod] {
            ns.deploy_app().await?;
        }
        Ok(Self { fixture, staging, prod })
    }

    /// Asks for `db` on both clusters, with this `spec.rollout`.
    pub async fn ask(&self, rollout: Value) -> Result<()> {
        let clusters = json!({"namespace": self.fixture.fleet.namespace});
        self.fixture.a.ask("db", json!({"clusters": clusters, "rollout": rollout})).await.map(drop)
    }

    /// Checks the passwords of staging, production and the hub, in that order. In these tests a
    /// password's number is also its revision.
    pub async fn holds(&self, versions: [u32; 3]) -> Result<()> {
        for (ns, version) in [&self.staging, &self.prod, &self.fixture.a].into_iter().zip(versions)
        {
            ns.still_has_password("db", version).await?;
            assert_eq!(ns.revision("db").await?, u64::from(version), "on {}", ns.cluster.name());
        }
        Ok(())
    }
}

/// A wave for the clusters of one `tier`, with more `fields`.
pub fn wave(tier: &str, mut fields: Value) -> Value {
    fields["selector"] = json!({"matchLabels": {"tier": tier}});
    fields
}

/// What became of the pod that a restart made.
#[derive(Clone, Copy, PartialEq)]
pub enum Pod {
    Starting,
    Available,
}

/// Waits for the restart that the password `version` causes, and reports on it as the Deployment
/// controller would.
pub async fn report(ns: &TestNamespace<'_>, version: u32, pod: Pod) -> Result<()> {
    ns.has_password("db", version, EVENTUALLY).await?;
    ns.settled("db").await?;
    let (deployments, ready) = (ns.api::<Deployment>(), u32::from(pod == Pod::Available));
    let generation = deployments.get("app").await?.metadata.generation;
    let status = json!({"status": {
        "observedGeneration": generation,
        "replicas": 1,
        "updatedReplicas": 1,
        "readyReplicas": ready,
        "availableReplicas": ready,
    }});
    deployments.patch_status("app", &PatchParams::default(), &Patch::Merge(status)).await?;
    Ok(())
}

/// Nothing but a restart raises the generation of `app`.
pub async fn restarts(ns: &TestNamespace<'_>) -> Result<i64> {
    let app = ns.api::<Deployment>().get("app").await?;
    Ok(app.metadata.generation.context("no generation")? - 1)
}

/// Every password that the Secret `db` has had, however briefly.
pub struct PasswordHistory(BoxStream<'static, kube::Result<WatchEvent<Secret>>>);

impl PasswordHistory {
    /// Call this before the Secret exists.
    pub async fn watch(ns: &TestNamespace<'_>) -> Result<Self> {
        let (secrets, named) =
            (ns.api::<Secret>(), WatchParams::default().fields("metadata.name=db"));
        Ok(Self(secrets.watch(&named, "0").await?.boxed()))
    }

    /// Checks that the passwords were `expected`, where `None` is a deletion.
    pub async fn was(mut self, expected: &[Option<u32>]) -> Result<()> {
        let expected = Vec::from_iter(expected.iter().map(|version| version.map(password)));
        let mut seen = Vec::<Option<String>>::new();
        while seen.len() < expected.len() {
            let event = tokio::time::timeout(EVENTUALLY, self.0.try_next()).await;
            match event.with_context(|| format!("it has had only {seen:?}"))?? {
                Some(WatchEvent::Added(secret) | WatchEvent::Modified(secret)) => {
                    let value = secret.data.unwrap_or_default().remove("password");
                    seen.push(Some(String::from_utf8(value.context("no password")?.0)?));
                }
                Some(WatchEvent::Deleted(_)) => seen.push(None),
                Some(WatchEvent::Bookmark(_)) => {}
                other => bail!("the watch ended after {seen:?}: {other:?}"),
            }
            seen.dedup();
        }
        assert_eq!(seen, expected);
        Ok(())
    }
}
