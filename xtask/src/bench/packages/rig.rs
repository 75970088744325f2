//! The servers of one run, what is put in them, and what must come of it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use kube::Api;
use lanyard_api::condition::{self, Condition, ConditionStatus, READY};
use lanyard_api::porch::{PackageVariantSet, Repository};
use lanyard_sandbox::git::Counts;
use lanyard_sandbox::{Cluster, GitRepository, Instance, wait};
use serde_json::json;

use super::remote::{self, Remote, USER};
use crate::bench::arrivals::PATIENCE;
use crate::checkout;
use crate::example::{self, INSTANCE, INVENTORY, TEAM};

/// How many deployment repositories there are, one for each cluster.
pub const REPOSITORIES: usize = 20;
/// The name of the blueprint and of the set.
pub const SHOP: &str = "shop";
/// How many files the blueprint has.
pub const FILES: usize = 14;
/// Where the floor puts its variants.
pub const FLOOR_NAMESPACE: &str = "floor";

/// A cluster with Lanyard installed, an inventory that the team is granted, and a Git server.
pub struct Rig<'a> {
    pub cluster: &'a Cluster,
    pub instance: Instance<'a>,
    pub remote: Remote,
    /// The deployment repositories.
    pub sites: Vec<GitRepository>,
    /// The packages that each is to get.
    pub packages: Vec<String>,
    blueprints: GitRepository,
}

impl<'a> Rig<'a> {
    /// A rig for `count` variants, with no set yet.
    pub async fn new(binary: &Path, cluster: &'a Cluster, count: usize) -> Result<Self> {
        example::namespaces(cluster, &[INVENTORY, TEAM, FLOOR_NAMESPACE]).await?;
        let scope = ["--modules=packages", "--inventory-namespaces", INVENTORY];
        let instance = Instance::install(binary, cluster, INSTANCE, &scope).await?;
        let remote = Remote::start()?;
        let blueprints = remote.create("blueprints")?;
        example::publish(&blueprints, SHOP, &blueprint())?;
        let sites = (0..REPOSITORIES).map(|site| remote.create(&name(site)));
        let sites = sites.collect::<Result<Vec<_>>>()?;

        example::git_secret(cluster, USER, &remote.password).await?;
        cluster.apply(&example::text("packages/grant.yaml")?).await?;
        cluster.apply(&repository("blueprints", &blueprints, false)).await?;
        for (site, git) in sites.iter().enumerate() {
            cluster.apply(&repository(&name(site), git, true)).await?;
            cluster.apply(&description(site)).await?;
        }
        let packages = (0..count / REPOSITORIES).map(|index| format!("{SHOP}-{index}")).collect();
        Ok(Self { cluster, instance, remote, sites, packages, blueprints })
    }

    /// How many variants the set asks for.
    pub fn count(&self) -> usize {
        self.sites.len() * self.packages.len()
    }

    /// Waits until the operator has read every Repository.
    pub async fn repositories_ready(&self) -> Result<()> {
        let api = Api::<Repository>::namespaced(self.cluster.client()?, INVENTORY);
        wait::until("the Repositories", PATIENCE, async || {
            for Repository { status, .. } in api.list(&Default::default()).await? {
                let conditions = status.unwrap_or_default().conditions;
                ensure!(is_ready(&conditions), "one has {conditions:?}");
            }
            Ok(())
        })
        .await
    }

    pub fn set(&self) -> Result<PackageVariantSet> {
        let listed = |site| json!({"name": name(site), "namespace": INVENTORY, "packageNames": self.packages});
        let injector =
            json!({"namespace": INVENTORY, "kind": "ConfigMap", "nameExpr": "repository.name"});
        let spec = json!({
            "upstream": {"namespace": INVENTORY, "repo": "blueprints", "package": SHOP, "revision": 1},
            "targets": [{
                "repositories": Vec::from_iter((0..REPOSITORIES).map(listed)),
                "template": {"injectors": [injector]},
            }],
        });
        Ok(PackageVariantSet::new(SHOP, serde_json::from_value(spec)?))
    }

    /// The requests to the operator's repositories since the last call.
    pub fn take_counts(&self) -> Counts {
        remote::take_counts(self.sites.iter().chain([&self.blueprints]))
    }

    /// Makes sure that `repository` has one draft of each package, and no other ref but its branch.
    pub fn verify_refs(&self, repository: &GitRepository) -> Result<()> {
        let mut wanted = Vec::from_iter(self.packages.iter().map(|package| draft(package)));
        wanted.push("refs/heads/main".into());
        wanted.sort();
        let found = Vec::from_iter(repository.refs()?.into_keys());
        ensure!(found == wanted, "{} has the refs {found:?}", repository.url());
        Ok(())
    }

    /// Makes sure that each draft is whole, has its own cluster's data, and has met every function.
    pub fn verify_drafts(&self) -> Result<()> {
        for (site, repository) in self.sites.iter().enumerate() {
            self.verify_refs(repository)?;
            for package in &self.packages {
                let files = repository.files(&draft(package), package)?;
                let about = format!("{package} in {}", name(site));
                ensure!(files.len() == FILES, "{about} has {} files", files.len());
                for (path, line) in [
                    ("Kptfile", format!("ref: {SHOP}/v1")),
                    ("cluster.yaml", format!("region: region-{site}")),
                    ("settings.yaml", format!("DOMAIN: {}.example", name(site))),
                    ("orders-deployment.yaml", format!("value: region-{site}")),
                    ("orders-deployment.yaml", "image: registry.example/orders:2.4.1".into()),
                    ("storefront-service.yaml", format!("namespace: {package}")),
                    ("storefront-service.yaml", "app.kubernetes.io/part-of: shop".into()),
                ] {
                    let file = files.get(path).with_context(|| format!("{about} lacks {path}"))?;
                    let text = String::from_utf8_lossy(&file.bytes);
                    let found = text
                        .lines()
                        .any(|candidate| candidate.trim().split(" #").next() == Some(&line));
                    ensure!(found, "{path} of {about} lacks `{line}`:\n{text}");
                }
            }
        }
        Ok(())
    }
}

/// The blueprint's folder.
pub fn blueprint() -> PathBuf {
    checkout::root().join("xtask").join(SHOP)
}

/// Whether `Ready` is true.
pub fn is_ready(conditions: &[Condition]) -> bool {
    condition::find(conditions, READY)
        .is_some_and(|condition| condition.status == ConditionStatus::True)
}

fn draft(package: &str) -> String {
    format!("refs/heads/drafts/{package}/packagevariant-1")
}

fn name(site: usize) -> String {
    format!("site-{site}")
}

fn repository(name: &str, git: &GitRepository, deployment: bool) -> String {
    let repository = json!({
        "apiVersion": "config.porch.kpt.dev/v1alpha1",
        "kind": "Repository",
        "metadata": {"name": name, "namespace": INVENTORY},
        "spec": {
            "type": "git",
            "deployment": deployment,
            "writableFrom": Vec::from_iter(deployment.then_some(TEAM)),
            "git": {"repo": git.url(), "secretRef": {"name": example::GIT_SECRET}},
        },
    });
    repository.to_string()
}

fn description(site: usize) -> String {
    let description = json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": name(site), "namespace": INVENTORY},
        "data": {"region": format!("region-{site}"), "domain": format!("{}.example", name(site))},
    });
    description.to_string()
}
