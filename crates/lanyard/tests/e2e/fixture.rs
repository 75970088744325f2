//! What one test has to itself on a hub: an instance, two teams and an inventory.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::{Event, Secret};
use lanyard_api::condition::{self, Condition, READY};
use lanyard_api::lanyard::{DeliveryRecord, SecretSource, SyncedSecret};
use lanyard_api::multicluster::ClusterProfile;
use lanyard_api::onepassword::OnePasswordItem;
use lanyard_runtime::status::Reported;
use lanyard_sandbox::{Cluster, Instance, Operator, Vault, wait};
use serde_json::{Value, json};

use crate::fleet::{self, Cleanup, EVENTUALLY, create_namespaces};
use crate::test_namespace::TestNamespace;

/// For what Lanyard promises to do on seeing a watch event, with no poll in between.
pub const PROMPTLY: Duration = Duration::from_secs(2);

/// Every secret value in these tests starts with this, so that a leak can be searched for.
pub const MARKER: &str = "s3cr3t-marker";

pub fn ready(object: &impl Reported) -> &Condition {
    condition::find(object.conditions(), READY).expect("a Ready condition")
}

pub fn message(object: &impl Reported) -> &str {
    ready(object).message.as_deref().unwrap_or_default()
}

pub fn password(version: u32) -> String {
    format!("{MARKER}-{version}")
}

/// The `to` of a grant that covers every cluster.
pub fn all_clusters() -> Value {
    json!({"group": "multicluster.x-k8s.io", "kind": "ClusterProfile"})
}

pub struct Fixture<'a> {
    pub instance: Instance<'a>,
    pub hub: &'a Cluster,
    pub vault: &'a Vault,
    /// A team with a SecretSource called `vault`, polled every second, which has a secret `db`.
    pub a: TestNamespace<'a>,
    /// A team with nothing.
    pub b: TestNamespace<'a>,
    /// The inventory, which is not watched.
    pub fleet: TestNamespace<'a>,
    _cleanup: Cleanup,
}

impl<'a> Fixture<'a> {
    /// A fixture on the shared hub and Vault.
    pub async fn shared(name: &str) -> Result<Fixture<'static>> {
        Fixture::new(name, fleet::hub().await, fleet::vault().await, &[]).await
    }

    /// Installs the instance `name`, with more scope `flags`. It is not running yet.
    pub async fn new(
        name: &str,
        hub: &'a Cluster,
        vault: &'a Vault,
        flags: &[&str],
    ) -> Result<Self> {
        let [a, b, inventory] = ["a", "b", "fleet"].map(|part| format!("{name}-{part}"));
        create_namespaces(hub, &[&a, &b, &inventory]).await?;
        let watched = format!("--watch-namespaces={a},{b}");
        let scope = [&[&watched, "--inventory-namespaces", &inventory], flags].concat();
        let _cleanup = Cleanup::of(name);
        let instance = Instance::install(fleet::binary(), hub, name, &scope).await?;
        let [a, b, fleet] = [a, b, inventory].map(|namespace| TestNamespace::new(hub, &namespace));
        let fixture = Self { instance, hub, vault, a, b, fleet, _cleanup };

        let readable =
            |mount| format!("path \"{mount}/{name}/*\" {{ capabilities = [\"read\"] }}\n");
        vault.policy(name, &(readable("secret/data") + &readable("kv1"))).await?;
        fixture.rotate(1).await?;
        fixture.source(&fixture.a).await?;
        Ok(fixture)
    }

    pub fn name(&self) -> &str {
        self.instance.name()
    }

    /// The operator's namespace.
    pub fn own(&self) -> TestNamespace<'a> {
        TestNamespace::new(self.hub, self.instance.namespace())
    }

    /// The name of the Secret there that `cluster add` made for `cluster`.
    pub fn credential(&self, cluster: &str) -> String {
        format!("cluster.{}.{cluster}", self.fleet.namespace)
    }

    /// Gives `ns` a SecretSource called `vault`, with a token for this fixture's secrets.
    pub async fn source(&self, ns: &TestNamespace<'_>) -> Result<()> {
        let token = self.vault.token(&[self.name()]).await?;
        ns.apply::<Secret>("vault-token", json!({"stringData": {"token": token}})).await?;
        self.source_with(ns, "vault", json!({"auth": {"tokenSecretRef": {"name": "vault-token"}}}))
            .await
    }

    /// Gives `ns` a SecretSource for this fixture's secrets, with more of `spec.vault`.
    pub async fn source_with(
        &self,
        ns: &TestNamespace<'_>,
        name: &str,
        mut vault: Value,
    ) -> Result<()> {
        for (field, value) in [("address", self.vault.address()), ("pathPrefix", self.name())] {
            if vault[field].is_null() {
                vault[field] = value.into();
            }
        }
        let spec = json!({"spec": {"refreshInterval": "1s", "vault": vault}});
        ns.apply::<SecretSource>(name, spec).await.map(drop)
    }

    /// Writes a secret below this fixture's prefix.
    pub async fn put(&self, path: &str, pairs: Value) -> Result<()> {
        self.vault.put("secret", &format!("{}/{path}", self.name()), &pairs).await
    }

    /// Writes a new password to `db`.
    pub async fn rotate(&self, version: u32) -> Result<()> {
        self.put("db", json!({"password": password(version)})).await
    }

    /// Adds `cluster`, labelled `env=prod`, for both teams, and returns team a's namespace there.
    pub async fn join<'c>(&self, cluster: &'c Cluster) -> Result<TestNamespace<'c>> {
        self.join_with(cluster, &[]).await
    }

    /// [`Fixture::join`] with more flags for `cluster add`.
    pub async fn join_with<'c>(
        &self,
        cluster: &'c Cluster,
        flags: &[&str],
    ) -> Result<TestNamespace<'c>> {
        create_namespaces(cluster, &[&self.a.namespace, &self.b.namespace]).await?;
        let namespaces = format!("--namespaces={},{}", self.a.namespace, self.b.namespace);
        self.instance
            .add_cluster(cluster, &[&[&namespaces, "--label=env=prod"], flags].concat())
            .await?;
        Ok(self.a.on(cluster))
    }

    /// A spec's `clusters` that selects `env=prod`.
    pub fn prod(&self) -> Value {
        json!({"namespace": self.fleet.namespace, "selector": {"matchLabels": {"env": "prod"}}})
    }

    /// Starts the operator, logging all that it can.
    pub async fn run(&self) -> Result<Operator> {
        self.instance.run(&["--log-level=debug"]).await
    }

    /// Grants team a the clusters, asks for `db` on them, and waits until it is everywhere.
    pub async fn deliver(&self) -> Result<SyncedSecret> {
        self.fleet.grant(&self.a, all_clusters()).await?;
        self.a.ask("db", json!({"clusters": self.prod()})).await?;
        self.a.synced("db", "Synced", EVENTUALLY).await
    }

    /// Rotates, and waits until a SyncedSecret that needs no grant has followed. Whatever else was
    /// going to follow has then been offered the new value.
    pub async fn rotate_and_settle(&self, version: u32) -> Result<()> {
        self.a.ask("witness", json!({})).await?;
        self.rotate(version).await?;
        self.a.has_password("witness", version, EVENTUALLY).await?;
        self.put("later", json!({"password": password(version)})).await?;
        let from = json!([{"sourceRef": {"name": "vault"}, "path": "later"}]);
        self.a.ask("later", json!({"from": from})).await?;
        self.a.has_password("later", version, EVENTUALLY).await
    }

    /// Waits until the record of team a's `name` is gone, and so nothing is left to remove.
    pub async fn forgets(&self, name: &str) -> Result<()> {
        self.own()
            .lacks::<DeliveryRecord>(&format!("{}.{name}", self.a.namespace), EVENTUALLY)
            .await
    }

    /// The operator's requests to the hub that change something, its Lease aside.
    pub fn writes(&self) -> Result<Vec<String>> {
        let events = self.hub.requests_by(&self.instance.user())?.into_iter();
        let writes = events.filter(|request| {
            !["get", "list", "watch"].contains(&&*request.verb)
                && request.resource.as_deref() != Some("leases")
        });
        Ok(writes.map(|event| format!("{} {}", event.verb, event.uri)).collect())
    }

    /// Stops the operator cleanly, and checks that no secret value got into its log or metrics, or
    /// into an event or a status.
    pub async fn finish(&self, operator: Operator) -> Result<()> {
        let mut told = operator.get("/metrics").await?;
        ensure!(operator.process.terminate().await?.success(), "it did not stop cleanly");
        let log = operator.process.log();
        for line in log.lines() {
            serde_json::from_str::<Value>(line)
                .with_context(|| format!("not a JSON line: {line}"))?;
        }
        told += &log;
        for ns in [&self.a, &self.b] {
            let all = Default::default();
            told += &serde_json::to_string(&ns.api::<Event>().list(&all).await?.items)?;
            told += &serde_json::to_string(&ns.api::<SyncedSecret>().list(&all).await?.items)?;
            told += &serde_json::to_string(&ns.api::<OnePasswordItem>().list(&all).await?.items)?;
            told += &serde_json::to_string(&ns.api::<SecretSource>().list(&all).await?.items)?;
        }
        told += &serde_json::to_string(
            &self.fleet.api::<ClusterProfile>().list(&Default::default()).await?.items,
        )?;
        let encoded = serde_json::to_string(&k8s_openapi::ByteString(MARKER[..12].into()))?;
        let as_bytes = format!("{:?}", MARKER.as_bytes());
        // Vault's tokens start with `hvs.`, and Kubernetes' with `eyJhbGci`.
        for leak in [
            MARKER,
            encoded.trim_matches('"'),
            as_bytes.trim_matches(['[', ']']),
            "hvs.",
            "eyJhbGci",
        ] {
            ensure!(!told.contains(leak), "{leak} was leaked:\n{told}");
        }
        Ok(())
    }
}

/// Waits until a page of the operator's admin server has `text`.
pub async fn shows(operator: &Operator, path: &str, text: &str) -> Result<()> {
    wait::until(&format!("{text} in {path}"), EVENTUALLY, async || {
        let page = operator.get(path).await?;
        ensure!(page.contains(text), "{page}");
        Ok(())
    })
    .await
}

/// Waits until the operator has polled vaults `rounds` more times.
pub async fn polls(operator: &Operator, rounds: u64) -> Result<()> {
    let count = async || -> Result<u64> {
        let page = operator.get("/metrics").await?;
        let series = page.lines().filter(|line| line.starts_with("lanyard_source_polls_total"));
        Ok(series.filter_map(|line| line.rsplit(' ').next()?.parse::<u64>().ok()).sum())
    };
    let wanted = count().await? + rounds;
    wait::until("more polls", EVENTUALLY, async || {
        ensure!(count().await? >= wanted, "too few");
        Ok(())
    })
    .await
}
