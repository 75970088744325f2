//! A consumer and a provider, and what the tests do to both.

use anyhow::{Context, Result, ensure};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::{Event, Pod, ResourceQuota, Secret};
use kube::api::{Patch, PatchParams, PostParams};
use kube::{Api, Client};
use lanyard_api::condition;
use lanyard_api::liqo::{Identity, ResourceSlice, Tenant, TenantSpec, Verdict};
use lanyard_api::multicluster::{CONTROL_PLANE_HEALTHY, ClusterProfile};
use lanyard_peering::crypto::KeyPair;
use lanyard_peering::names;
use lanyard_sandbox::{Cluster, ClusterBuilder, Instance, Operator, wait};
use serde_json::{Value, json};

use super::objects::{
    admitted, filled, forbidden, identity, invite, label, list, offer_nonce, original, pod, proof,
    slice_secret, verdicts,
};
use crate::fleet::{self, EVENTUALLY, create_namespaces};
use crate::test_namespace::TestNamespace;

pub const CONSUMER: &str = "asker";
pub const PROVIDER: &str = "giver";

/// The Secret that the handshake ends with.
pub const CREDENTIAL: &str = "kubeconfig-controlplane-giver";

/// A consumer's cluster, and a provider's with more options.
pub async fn clusters(options: fn(ClusterBuilder) -> ClusterBuilder) -> Result<(Cluster, Cluster)> {
    // As on most real clusters, only Pod Security stands in the way of a privileged pod.
    let provider = Cluster::builder(PROVIDER).api_server_flag("--allow-privileged=true");
    let provider = options(provider.audit_log().provider());
    futures::try_join!(Cluster::builder(CONSUMER).audit_log().start(), provider.start())
}

/// One cluster's instance. Its cluster ID is the cluster's name.
pub struct Side<'a> {
    pub instance: Instance<'a>,
    /// The tenant namespace for the other side.
    pub ns: TestNamespace<'a>,
    runs: Vec<Operator>,
}

impl<'a> Side<'a> {
    async fn install(cluster: &'a Cluster, peer: &str, scope: &[&str]) -> Result<Self> {
        let ns = TestNamespace::new(cluster, &names::tenant_namespace(peer));
        create_namespaces(cluster, &[&ns.namespace]).await?;
        let instance = Instance::install(fleet::binary(), cluster, "peer", scope).await?;
        // The garbage collector would take half a minute to notice the new kinds.
        cluster.restart_controllers().await?;
        Ok(Self { instance, ns, runs: Vec::new() })
    }

    pub async fn start(&mut self, flags: &[&str]) -> Result<()> {
        let id = format!("--cluster-id={}", self.ns.cluster.name());
        let flags = [&[&id, "--log-level=debug", "--health-interval=1s"], flags].concat();
        self.runs.push(self.instance.run(&flags).await?);
        Ok(())
    }

    pub fn operator(&self) -> &Operator {
        self.runs.last().expect("it has been started")
    }

    pub fn own(&self) -> TestNamespace<'a> {
        TestNamespace::new(self.ns.cluster, self.instance.namespace())
    }
}

/// The harness shows this only for a test that fails.
impl Drop for Side<'_> {
    fn drop(&mut self) {
        let log: String = self.runs.iter().map(|run| run.process.log()).collect();
        let lines = Vec::from_iter(log.lines().filter(|line| !line.contains("\"DEBUG\"")));
        let last = &lines[lines.len().saturating_sub(20)..];
        eprintln!("{}:\n{}", self.ns.cluster.name(), last.join("\n"));
    }
}

pub struct Pair<'a> {
    pub consumer: Side<'a>,
    pub provider: Side<'a>,
}

impl<'a> Pair<'a> {
    /// Installs both, the consumer with more scope `flags`. Nothing is labelled or running yet.
    pub async fn install(clusters: &'a (Cluster, Cluster), flags: &[&str]) -> Result<Self> {
        let scope = [&["--modules=peering-consumer"], flags].concat();
        let (consumer, provider) = futures::try_join!(
            Side::install(&clusters.0, PROVIDER, &scope),
            Side::install(&clusters.1, CONSUMER, &["--modules=peering-provider"]),
        )?;
        Ok(Self { consumer, provider })
    }

    /// Two running operators that have shaken hands, the consumer with more `flags`.
    pub async fn established(clusters: &'a (Cluster, Cluster), flags: &[&str]) -> Result<Self> {
        let mut pair = Self::install(clusters, &[]).await?;
        futures::try_join!(pair.consumer.start(flags), pair.provider.start(&[]))?;
        let (here, there) = (&pair.consumer.ns, &pair.provider.ns);
        label(here, PROVIDER).await?;
        let nonce = invite(there, CONSUMER).await?;
        offer_nonce(here, names::SIGNED_NONCE_SECRET, &nonce).await?;
        let signature = filled(here, names::SIGNED_NONCE_SECRET, "signedNonce").await?;
        let spec = TenantSpec {
            signature: Some(ByteString(signature)),
            ..proof(CONSUMER, &pair.keys().await?, &nonce)
        };
        there.apply::<Tenant>(CONSUMER, json!({"spec": spec})).await?;
        let identity = identity(&admitted(there, CONSUMER).await?, &there.namespace);
        here.apply::<Identity>(&names::control_plane_identity(PROVIDER), identity).await?;
        filled(here, CREDENTIAL, "kubeconfig").await?;
        Ok(pair)
    }

    pub async fn keys(&self) -> Result<KeyPair> {
        let pem = filled(&self.consumer.own(), names::KEYS_SECRET, "privateKey").await?;
        KeyPair::parse(&pem).map_err(anyhow::Error::msg)
    }

    /// Applies a slice on the consumer.
    pub async fn ask(&self, name: &str, resources: Value) -> Result<ResourceSlice> {
        let slice = json!({"metadata": original(), "spec": {"resources": resources}});
        self.consumer.ns.apply(name, slice).await
    }

    /// Waits until the consumer has heard that a slice is granted `cpu`.
    pub async fn granted(&self, name: &str, cpu: &str) -> Result<ResourceSlice> {
        let granted = |slice: &ResourceSlice| {
            verdicts(slice) == [Some(Verdict::Accepted); 2]
                && json!(slice.status)["resources"]["cpu"] == cpu
        };
        self.consumer.ns.sees(name, EVENTUALLY, granted).await
    }

    /// Waits until the consumer has heard that a slice's resources are denied, and why.
    pub async fn denied(&self, name: &str, why: &str) -> Result<ResourceSlice> {
        let denied = |slice: &ResourceSlice| {
            verdicts(slice)[1] == Some(Verdict::Denied)
                && json!(slice.status).to_string().contains(why)
        };
        self.consumer.ns.sees(name, EVENTUALLY, denied).await
    }

    /// A slice's namespace on the provider.
    pub fn slice_namespace(&self, slice: &str) -> TestNamespace<'a> {
        TestNamespace::new(self.provider.ns.cluster, &names::slice_namespace(CONSUMER, slice))
    }

    /// A client for the kubeconfig that the consumer now keeps in `secret`.
    pub async fn client(&self, secret: &str) -> Result<Client> {
        Cluster::client_from(&filled(&self.consumer.ns, secret, "kubeconfig").await?).await
    }

    /// Waits until a slice's own kubeconfig can start a pod where it points.
    pub async fn usable(&self, slice: &str) -> Result<Client> {
        wait::until(&format!("a pod in the slice {slice}"), EVENTUALLY, async || {
            let client = self.client(&slice_secret(slice)).await?;
            ensure!(
                client.default_namespace() == self.slice_namespace(slice).namespace,
                "another namespace"
            );
            let trial = PostParams { dry_run: true, ..Default::default() };
            Api::default_namespaced(client.clone()).create(&trial, &pod("1m", false)).await?;
            Ok(client)
        })
        .await
    }

    /// Shows all that a slice of one CPU is good for, and leaves a pod of 600m in it.
    pub async fn assert_confined(&self, slice: &str) -> Result<()> {
        let (client, post) = (self.usable(slice).await?, PostParams::default());
        let pods = Api::<Pod>::default_namespaced(client.clone());
        pods.create(&post, &pod("600m", false)).await?;
        forbidden(pods.create(&post, &pod("600m", false)).await, "exceeded quota")?;
        forbidden(pods.create(&post, &pod("1m", true)).await, "PodSecurity")?;
        let quotas = Api::<ResourceQuota>::default_namespaced(client.clone());
        let more = Patch::Merge(json!({"spec": {"hard": {"cpu": "99"}}}));
        let name = names::SLICE_OBJECTS;
        forbidden(quotas.patch(name, &PatchParams::default(), &more).await, "cannot patch")?;
        forbidden(quotas.delete(name, &Default::default()).await, "cannot delete")?;
        for elsewhere in ["default", &self.provider.ns.namespace] {
            let pods = Api::<Pod>::namespaced(client.clone(), elsewhere);
            forbidden(pods.create(&post, &pod("1m", false)).await, "cannot create")?;
            forbidden(list::<Secret>(&client, elsewhere).await, "cannot list")?;
            forbidden(list::<ResourceSlice>(&client, elsewhere).await, "cannot list")?;
        }
        Ok(())
    }

    /// Waits until the provider's ClusterProfile gives `reason` for its health.
    pub async fn health(&self, reason: &str) -> Result<ClusterProfile> {
        let says = |profile: &ClusterProfile| {
            let conditions = profile.status.clone().unwrap_or_default().conditions;
            let health = condition::find(&conditions, CONTROL_PLANE_HEALTHY);
            health.is_some_and(|health| health.reason.as_deref() == Some(reason))
        };
        self.consumer.own().sees(PROVIDER, EVENTUALLY, says).await
    }

    pub async fn set_condition(&self, condition: &str) -> Result<()> {
        let patch = json!({"spec": {"tenantCondition": condition}});
        self.provider.ns.merge::<Tenant>(CONSUMER, patch).await.map(drop)
    }

    /// Stops both cleanly, and checks that no key or token got into a log, a metric or an event.
    pub async fn finish(self) -> Result<()> {
        let mut told = String::new();
        for side in [&self.consumer, &self.provider] {
            told += &side.operator().get("/metrics").await?;
            ensure!(side.operator().process.terminate().await?.success(), "an unclean stop");
            told.extend(side.runs.iter().map(|run| run.process.log()));
            let events = Api::<Event>::all(side.ns.cluster.client()?);
            told += &serde_json::to_string(&events.list(&Default::default()).await?.items)?;
        }
        let keys = self.keys().await?;
        let body = keys.private_pem().lines().nth(1).context("a key")?;
        let as_bytes = format!("{:?}", b"PRIVATE KEY");
        // The last two are how a PEM key starts in base64, and how a token starts.
        for leak in
            [body, "PRIVATE KEY", as_bytes.trim_matches(['[', ']']), "CRUdJTiBQUklW", "eyJhbGci"]
        {
            ensure!(!told.contains(leak), "{leak} was leaked:\n{told}");
        }
        Ok(())
    }
}
