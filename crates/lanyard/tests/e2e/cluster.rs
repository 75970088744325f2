//! `lanyard cluster`.

mod add;
mod all_namespaces;
mod backup;
mod faults;
mod git;
mod kubeconfig;
mod list;
mod purge;
mod remove;
mod update;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::config::Kubeconfig;
use lanyard_access::{Route, credential};
use lanyard_api::multicluster::ClusterProfile;
use lanyard_runtime::{Key, Kube};
use lanyard_sandbox::{Cluster, Exit, Instance};
use serde_json::Value;

use crate::fleet::{self, Cleanup};

/// An instance `<name>` on the shared hub, whose account on any cluster is `<name>.hub`.
struct Setup {
    instance: Instance<'static>,
    hub: &'static Cluster,
    /// Its inventories are `<name>-fleet` and `<name>-lab`.
    fleet: String,
    lab: String,
    /// The namespaces `<name>-a`, `<name>-b` and `<name>-c` of the cluster given to `new`.
    teams: [String; 3],
    _cleanup: Cleanup,
}

impl Setup {
    async fn new(name: &str, cluster: &Cluster) -> Result<Self> {
        let hub = fleet::hub().await;
        let [fleet, lab] = ["fleet", "lab"].map(|part| format!("{name}-{part}"));
        let teams = ["a", "b", "c"].map(|part| format!("{name}-{part}"));
        fleet::create_namespaces(hub, &[&fleet, &lab]).await?;
        fleet::create_namespaces(cluster, &teams.each_ref().map(String::as_str)).await?;
        let inventories = format!("--inventory-namespaces={fleet},{lab}");
        let scope = ["--hub-id=hub", &inventories, "--watch-namespaces", &fleet];
        let _cleanup = Cleanup::of(name);
        let instance = Instance::install(fleet::binary(), hub, name, &scope).await?;
        Ok(Self { instance, hub, fleet, lab, teams, _cleanup })
    }

    /// Runs `lanyard cluster <line>`.
    async fn run(&self, line: &str, remote: Option<&Path>) -> Result<Exit> {
        let remote = remote.map(|path| format!("--remote-kubeconfig={}", path.display()));
        let args = ["cluster"].into_iter().chain(line.split_whitespace()).chain(remote.as_deref());
        let exit = self.instance.admin(&Vec::from_iter(args)).await?;
        // Every ServiceAccount token starts so.
        assert!(!format!("{exit:?}").contains("eyJhbGci"), "a token was printed");
        Ok(exit)
    }

    /// Adds `cluster` to the inventory `fleet`, under its own name.
    async fn add(&self, cluster: &Cluster, flags: &str) -> Result<String> {
        let line = format!("add {} --inventory {} {flags}", cluster.name(), self.fleet);
        let output = self.run(&line, Some(cluster.kubeconfig())).await?.success()?;
        cluster.authorizer_synced().await?;
        Ok(output)
    }

    async fn list(&self) -> Result<Vec<Value>> {
        Ok(serde_json::from_str(&self.run("list -o json", None).await?.success()?)?)
    }

    async fn profile(&self, name: &str) -> Result<ClusterProfile> {
        admin(self.hub).get(&Key::new(&self.fleet, name)).await?.context("no profile")
    }

    async fn credential(&self, name: &str) -> Result<Secret> {
        let key = Key::new(self.instance.namespace(), format!("cluster.{}.{name}", self.fleet));
        admin(self.hub).get(&key).await?.context("no credential")
    }

    async fn is_being_removed(&self, name: &str) -> Result<bool> {
        Ok(self.credential(name).await?.annotations().contains_key(credential::REMOVING_ANNOTATION))
    }

    /// Gives the profile's one access provider another name.
    async fn rename_provider(&self, name: &str, provider: &str) -> Result<()> {
        let profile = self.profile(name).await?;
        let mut status = profile.status.clone().unwrap_or_default();
        status.access_providers[0].name = provider.into();
        Ok(admin(self.hub).replace_status(&profile, &status).await.map(drop)?)
    }

    /// A connection made from the profile and the stored token, as the operator makes it.
    async fn config(&self, name: &str) -> Result<kube::Config> {
        let token = credential::token(&self.credential(name).await?)?;
        Ok(Route::of(&self.profile(name).await?)?.config(token)?)
    }

    async fn connect(&self, name: &str) -> Result<Kube> {
        Ok(Kube::new(self.config(name).await?)?)
    }

    /// The version of each of this instance's objects on `cluster` and, in a second map, the hub.
    async fn versions(&self, cluster: &Cluster) -> Result<[BTreeMap<String, String>; 2]> {
        let kinds = "namespaces,serviceaccounts,secrets,roles,rolebindings,\
                     validatingadmissionpolicies,validatingadmissionpolicybindings";
        let name = self.instance.name();
        let there = versions(cluster, kinds, name).await?;
        Ok([there, versions(self.hub, "secrets,clusterprofiles", name).await?])
    }

    async fn bind_from_git(&self, cluster: &Cluster, namespace: &str) -> Result<()> {
        let example = include_str!("../../../../examples/role-binding.yaml");
        let account = format!("name: {}.hub", self.instance.name());
        cluster
            .apply(&example.replace("team-a", namespace).replace("name: lanyard.hub", &account))
            .await
    }
}

/// Runs the first command that `advice` gives, with `remote` for the kubeconfig that it names.
async fn follow(advice: &str, hub: &Cluster, remote: &Cluster) -> Result<String> {
    let command = advice
        .split('`')
        .find_map(|quoted| quoted.strip_prefix("lanyard "))
        .context("no command")?;
    let cli = fleet::cli();
    std::fs::copy(
        remote.kubeconfig(),
        cli.folder().path().join(format!("{}.yaml", remote.name())),
    )?;
    let words = Vec::from_iter(command.split(' '));
    if words.contains(&"--kubeconfig") {
        return cli.run(&words).await?.success();
    }
    cli.run_on(hub, &words).await?.success()
}

fn admin(cluster: &Cluster) -> Kube {
    cluster.client().unwrap().into()
}

async fn versions(cluster: &Cluster, kinds: &str, name: &str) -> Result<BTreeMap<String, String>> {
    let each =
        r#"{.kind} {.metadata.namespace}/{.metadata.name}={.metadata.resourceVersion}{"\n"}"#;
    let format = format!("--output=jsonpath={{range .items[*]}}{each}{{end}}");
    let listing = Exit::of(cluster.kubectl(["get", kinds, "-A", &format])).await?.success()?;
    let pairs =
        listing.lines().filter(|line| line.contains(name)).filter_map(|line| line.split_once('='));
    Ok(pairs.map(|(object, version)| (object.to_owned(), version.to_owned())).collect())
}

/// The administrator's kubeconfig of `cluster`, with its one cluster entry edited.
fn edited(cluster: &Cluster, edit: impl FnOnce(&mut kube::config::Cluster)) -> Result<String> {
    let mut file = Kubeconfig::read_from(cluster.kubeconfig())?;
    edit(file.clusters[0].cluster.as_mut().unwrap());
    Ok(serde_json::to_string(&file)?)
}
