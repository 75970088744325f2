//! Other projects' packages, repositories and programs, with the operator.

use std::{env, fs};

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::ConfigMap;
use lanyard_api::porch::{GATES_MET, PackageVariant};
use lanyard_sandbox::git::{Access, Change};
use lanyard_sandbox::{Cluster, Exit, Folder, prerequisite, wait};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::drafts::{approving, injecting, is_held, names, yaml};
use super::rig::{
    INJECTED, PERSON, PERSONS_PASSWORD, Rig, current, draft, has, holds, looks, overlay, register,
    says, site, variant,
};
use crate::fleet::{self, EVENTUALLY, upstream, upstream_path};

/// Each package, and words that only its pipeline puts in one of its files.
const RENDERED: [(&str, &str); 8] = [
    ("cc-repo-csr", "project-7"),
    ("cluster-capi-kind", "name: edge01"),
    ("free5gc-cp", "namespace: free5gc-cp"),
    ("nephio-workload-cluster", "name: nephio-workload-cluster"),
    ("pkg-example-upf-bp", "edge01"),
    ("repository", "name: edge01"),
    ("rootsync", "name: edge01"),
    ("vlanindex", "name: edge01"),
];

/// The revisions in each of Porch's repositories, as `package workspace revision`.
const REVISIONS: [(&str, &str); 8] = [
    ("empty-repository", ""),
    ("trivial-repository", ""),
    ("manual-tagged-repository", "pkg v2 2, pkg v1 1, pkg main -1"),
    (
        "simple-repository",
        "basens v2 2, basens v1 1, basens main -1, empty v1 1, empty main -1, \
         istions v2 2, istions v1 1, istions main -1",
    ),
    (
        "drafts-repository",
        "basens v2 2, basens v1 1, basens main -1, bucket v1 0, empty v1 1, empty main -1, \
         istions v2 2, istions v1 1, istions main -1, none v1 0, pkg-with-history v1 0",
    ),
    (
        "publishinfo-repository",
        "draft-pkg v1 0, pkg-with-anno v1 1, pkg-with-anno main -1, pkg-without-anno v1 1, \
         pkg-without-anno main -1, some-pkg main -1",
    ),
    (
        "nested-repository",
        "catalog/empty v1 1, catalog/empty main -1, catalog/gcp/bucket v2 0, \
         catalog/gcp/bucket v1 1, catalog/gcp/bucket main -1, catalog/gcp/cloud-sql v1 0, \
         catalog/gcp/spanner v1 0, catalog/namespace/basens v3 3, catalog/namespace/basens v2 2, \
         catalog/namespace/basens v1 1, catalog/namespace/basens main -1, \
         catalog/namespace/istions v3 3, catalog/namespace/istions v2 2, \
         catalog/namespace/istions v1 1, catalog/namespace/istions main -1, \
         sample v2 2, sample v1 1, sample main -1",
    ),
    (
        "nested-repository-with-invalid-kpt-annotation",
        "blueprint/bp1 v3 3, blueprint/bp1 v2 2, blueprint/bp1 v1 1, blueprint/bp1 main -1, \
         blueprint/bp2 v2 2, blueprint/bp2 v1 1, blueprint/bp2 main -1, \
         blueprint2/bp10 v1 1, blueprint2/bp10 main -1",
    ),
];

#[tokio::test]
async fn every_real_package_is_cloned_injected_and_rendered_or_held() -> Result<()> {
    let Some(packages) = upstream_path("packages") else { return Ok(()) };
    let Some(crd) = upstream("crds/infra.nephio.org_workloadclusters.yaml") else { return Ok(()) };
    assert_eq!(fs::read_dir(&packages)?.count(), RENDERED.len());
    // The CRD would give every other test's operator one more kind to inject.
    static HUB: OnceCell<Cluster> = OnceCell::const_new();
    let hub = HUB.get_or_try_init(|| fleet::start_member("workloads")).await?;
    let rig = Rig::on(hub, "pk-real").await?;
    let (a, blueprints) = (&rig.a, rig.remote("blueprints")?);
    blueprints.copy_folder("main", None, "", &packages)?;
    register(a, "blueprints", blueprints.url(), json!({})).await?;
    let edge = rig.repository(a, "edge", json!({})).await?;
    rig.hub.apply(&crd).await?;
    let cluster = json!({
        "apiVersion": "infra.nephio.org/v1alpha1", "kind": "WorkloadCluster",
        "metadata": {"name": "edge01", "namespace": a.namespace},
        "spec": {"clusterName": "edge01", "cnis": ["macvlan"], "masterInterface": "eth1"},
    });
    wait::until("the kind", EVENTUALLY, async || rig.hub.apply(&cluster.to_string()).await).await?;
    let data = json!({"project-id": "project-7", "location": "north"});
    a.apply::<ConfigMap>("edge01", json!({"data": data})).await?;
    for (name, _) in RENDERED {
        let upstream = json!({"package": name, "revision": null, "workspaceName": "main"});
        variant(a, name, overlay(injecting("edge01"), json!({"upstream": upstream}))).await?;
    }
    let operator = rig.run().await?;

    for (name, words) in RENDERED {
        current(a, name).await?;
        let mut files = edge.files(&draft(name, 1), name)?;
        assert!(
            blueprints.files("main", name)?.keys().all(|path| files.contains_key(path)),
            "{name}"
        );
        let text = |path: &str| Some(String::from_utf8_lossy(&files.get(path)?.bytes).into_owned());
        if let Some(point) =
            text("workload-cluster.yaml").filter(|text| text.contains("config-injection"))
        {
            assert_eq!(serde_saphyr::from_str::<Value>(&point)?["spec"], cluster["spec"], "{name}");
        }
        if name == "pkg-example-upf-bp" {
            is_held(a, name, "docker.io/nephio/interface-fn:latest").await?;
        } else {
            has::<PackageVariant>(a, name, GATES_MET, "GatesMet", "").await?;
        }
        for input in
            ["Kptfile", "package-context.yaml", "workload-cluster.yaml", "gcp-context.yaml"]
        {
            files.remove(input);
        }
        assert!(
            files.values().any(|file| String::from_utf8_lossy(&file.bytes).contains(words)),
            "{name}"
        );
    }
    let refs = edge.refs()?;
    let operator = rig.restart(operator).await?;
    looks(&edge, 4).await?;
    assert_eq!(edge.refs()?, refs);
    rig.finish(operator).await
}

#[tokio::test]
async fn an_upgrade_of_what_porch_made_agrees_with_porchs() -> Result<()> {
    let Some(case) = upstream_path("merge") else { return Ok(()) };
    let rig = Rig::new("pk-merge").await?;
    let (a, blueprints, edge) = (&rig.a, rig.remote("blueprints")?, rig.remote("edge")?);
    let base = blueprints.copy_folder("main", None, "basens", &case.join("original"))?;
    blueprints.tag(
        "basens/v1",
        &blueprints.copy_folder("main", None, "basens", &case.join("upstream"))?,
    )?;
    edge.copy_folder("main", None, "backend", &case.join("local"))?;
    let mut kptfile = yaml(&edge, "main", "backend/Kptfile")?;
    kptfile["upstreamLock"]["git"]["repo"] = blueprints.url().into();
    kptfile["upstreamLock"]["git"]["commit"] = base.into();
    let relocated = [Change::write("backend/Kptfile", format!("{kptfile:#}\n"))];
    edge.tag("backend/v1", &edge.commit("main", None, "Name the blueprint here", &relocated)?)?;
    register(a, "blueprints", blueprints.url(), json!({})).await?;
    register(a, "edge", edge.url(), json!({})).await?;
    let spec = json!({"upstream": {"package": "basens"}, "adoptionPolicy": "adoptExisting"});
    variant(a, "backend", spec).await?;
    let operator = rig.run().await?;

    current(a, "backend").await?;
    has::<PackageVariant>(a, "backend", GATES_MET, "GatesMet", "").await?;
    let merged = edge.files(&draft("backend", 1), "backend")?;
    assert_eq!(merged.len(), fs::read_dir(case.join("updated"))?.count());
    for path in merged.keys() {
        let theirs: Value =
            serde_saphyr::from_str(&fs::read_to_string(case.join("updated").join(path))?)?;
        let ours = yaml(&edge, &draft("backend", 1), &format!("backend/{path}"))?;
        // Lanyard also stamps each object with its identity.
        let stamp =
            json!({"metadata": {"annotations": {"internal.kpt.dev/upstream-identifier": "any"}}});
        let [ours, theirs] = [ours, theirs].map(|object| overlay(object, stamp.clone()));
        let field = if path == "Kptfile" { "/pipeline" } else { "" };
        assert_eq!(ours.pointer(field), theirs.pointer(field), "{path}");
    }
    rig.finish(operator).await
}

#[tokio::test]
async fn porchs_repositories_are_read_rightly() -> Result<()> {
    let Some(folder) = upstream_path("porch-repositories") else { return Ok(()) };
    assert_eq!(fs::read_dir(&folder)?.count(), REVISIONS.len());
    let rig = Rig::new("pk-porch").await?;
    let list = async |name: &str| -> Result<Vec<Value>> {
        let exit = rig.package(&rig.a, &["list", "--repository", name, "-o", "json"]).await?;
        Ok(serde_json::from_str(&exit.success()?)?)
    };
    for (name, expected) in REVISIONS {
        let remote = rig.git.import(name, &folder.join(format!("{name}.tar")))?;
        remote.set_user(PERSON, PERSONS_PASSWORD, Access::ReadOnly);
        register(&rig.a, name, remote.url(), json!({})).await?;
        let (refs, mut found) = (remote.refs()?, Vec::new());
        for row in list(name).await? {
            let text = |field: &str| row[field].as_str().with_context(|| row.to_string());
            assert_eq!(
                text("lifecycle")?,
                if row["revision"] == 0 { "Draft" } else { "Published" }
            );
            assert_eq!(text("commit")?, refs[text("ref")?]);
            found.push(format!("{} {} {}", text("package")?, text("workspace")?, row["revision"]));
        }
        assert_eq!(found.join(", "), expected, "{name}");

        if name == "nested-repository" {
            register(&rig.a, "gcp", remote.url(), json!({"git": {"directory": "catalog/gcp"}}))
                .await?;
            assert_eq!(
                Vec::from_iter(list("gcp").await?.into_iter().map(|mut row| row["name"].take())),
                [
                    "gcp.bucket.v2",
                    "gcp.bucket.v1",
                    "gcp.bucket.main",
                    "gcp.cloud-sql.v1",
                    "gcp.spanner.v1"
                ]
            );
        }
    }
    Ok(())
}

#[tokio::test]
async fn kpt_fetches_and_updates_what_is_published() -> Result<()> {
    let path = env::var_os("PATH").unwrap_or_default();
    let Some(program) =
        env::split_paths(&path).map(|folder| folder.join("kpt")).find(|path| path.is_file())
    else {
        // No package that CI can install has it, so it is never demanded.
        prerequisite::report_skip("kpt");
        return Ok(());
    };
    let (rig, home) = (Rig::new("pk-kpt").await?, Folder::new("kpt")?);
    let a = &rig.a;
    rig.blueprints(a, INJECTED).await?.set_public(true);
    let edge = rig.repository(a, "edge", json!({"git": {"directory": "sites"}})).await?;
    edge.set_public(true);
    site(a, "here", "north").await?;
    variant(a, "shop", overlay(injecting("here"), approving("always"))).await?;
    let operator = rig.run().await?;
    says(a, "shop", "NoErrors", "at sites/shop/v1").await?;
    site(a, "here", "south").await?;
    holds(&edge, "sites/shop/v2", "sites/shop/site.yaml", "south").await?;
    assert_eq!(names(&edge)?, ["sites/shop/v1", "sites/shop/v2"]);

    let kpt = async |args: &[&str]| {
        let mut command = home.command(&program);
        command.arg("pkg").args(args).current_dir(home.path()).env("PATH", &path);
        Exit::of(command).await?.success()
    };
    let read = |file: &str| fs::read_to_string(home.path().join(file));
    kpt(&["get", &format!("{}/sites/shop@v1", edge.url()), "mine"]).await?;
    assert!(read("mine/site.yaml")?.contains("region: north"));
    home.write("mine/settings.yaml", read("mine/settings.yaml")?.replace("blue", "red"))?;
    kpt(&["update", "mine@v2"]).await?;
    assert!(read("mine/site.yaml")?.contains("region: south"));
    assert!(read("mine/settings.yaml")?.contains("colour: red"));

    // In a checkout, it follows our lock back to the blueprint.
    edge.git(&[
        "clone",
        "--quiet",
        &edge.path().to_string_lossy(),
        &home.path().join("all").to_string_lossy(),
    ])?;
    kpt(&["update", "all/sites/shop@web/v1"]).await?;
    assert!(read("all/sites/shop/site.yaml")?.contains("region: south"));
    rig.finish(operator).await
}
