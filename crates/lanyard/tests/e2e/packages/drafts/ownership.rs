//! Taking a package, and giving it up.

use anyhow::Result;
use k8s_openapi::api::core::v1::Namespace;
use kube::Api;
use lanyard_api::porch::PackageVariant;
use lanyard_sandbox::git::Change;
use lanyard_sandbox::wait;
use serde_json::json;

use super::{approving, has_only, names, yaml};
use crate::fleet::EVENTUALLY;
use crate::packages::rig::{
    KPTFILE, PLAIN, Rig, SETTINGS, all_repositories, current, draft, grant, looks, overlay,
    publish, register, says, variant,
};

#[tokio::test]
async fn a_package_has_one_owner_and_is_adopted_only_on_request() -> Result<()> {
    let rig = Rig::new("pk-adopt").await?;
    let (a, b) = (&rig.a, &rig.b);
    let (blueprints, edge) = (rig.remote("blueprints")?, rig.remote("edge")?);
    let base = publish(&blueprints, "catalog/web", 1, PLAIN)?;
    let green = SETTINGS.replace("blue", "green");
    publish(&blueprints, "catalog/web", 2, &[PLAIN[0], PLAIN[1], ("settings.yaml", &green)])?;
    // Porch leaves the Repository's directory out of a lock.
    let git = json!({"repo": blueprints.url(), "directory": "web", "ref": "catalog/web/v1", "commit": base});
    let kptfile = format!("{KPTFILE}upstreamLock:\n  type: git\n  git: {git}\n");
    let big = format!("{SETTINGS}  size: big\n");
    publish(&edge, "shop", 1, &[("Kptfile", &kptfile), PLAIN[1], ("settings.yaml", &big)])?;
    edge.commit("main", None, "Add notes", &[Change::write("notes/todo.txt", "Paint")])?;
    for (ns, url) in [(a, edge.url()), (b, edge.url().trim_end_matches(".git"))] {
        register(ns, "blueprints", blueprints.url(), json!({"git": {"directory": "catalog"}}))
            .await?;
        register(ns, "edge", url, json!({})).await?;
    }
    let operator = rig.run().await?;

    variant(a, "shop", json!({"upstream": {"revision": 2}})).await?;
    says(a, "shop", "Error", "exists already; set adoptionPolicy").await?;
    assert_eq!(names(&edge)?, ["shop/v1"]);
    let adopting = json!({"upstream": {"revision": 2}, "adoptionPolicy": "adoptExisting"});
    variant(a, "shop", overlay(adopting.clone(), json!({"deletionPolicy": "orphan"}))).await?;
    current(a, "shop").await?;
    let adopted = |path| yaml(&edge, &draft("shop", 1), path);
    let owner = || {
        anyhow::Ok(
            adopted("shop/Kptfile")?["metadata"]["annotations"]["lanyard.dev/owner"].to_string(),
        )
    };
    assert_eq!(adopted("shop/settings.yaml")?["data"], json!({"colour": "green", "size": "big"}));
    assert!(owner()?.contains("/pk-adopt-a/shop"));

    variant(a, "deep", json!({"downstream": {"package": "eu/deep"}})).await?;
    current(a, "deep").await?;
    let refs = edge.refs()?;
    variant(b, "shop", adopting).await?;
    says(b, "shop", "Error", "/pk-adopt-a/shop").await?;
    for package in ["shop/inner", "eu", "eu/deep/inner", "notes", "README.md/inner"] {
        variant(b, "nested", json!({"downstream": {"package": package}})).await?;
        says(b, "nested", "Error", "would replace other files, or nest").await?;
    }
    variant(b, "nested", json!({"downstream": {"package": "eu/deep"}})).await?;
    says(b, "nested", "Error", "/pk-adopt-a/deep").await?;
    b.delete::<PackageVariant>("nested").await?;
    b.lacks::<PackageVariant>("nested", EVENTUALLY).await?;
    assert_eq!(edge.refs()?, refs);

    a.delete::<PackageVariant>("shop").await?;
    current(b, "shop").await?;
    assert!(owner()?.contains("/pk-adopt-b/shop"));

    // A clone inherits the record of its blueprint's owner, which says nothing of the clone.
    rig.package(b, &["approve", "shop"]).await?.success()?;
    let upstream = json!({"repo": "edge", "package": "shop", "revision": 2});
    variant(a, "copy", json!({"upstream": upstream})).await?;
    current(a, "copy").await?;
    edge.set_ref("drafts/by-hand/one", "main")?;
    let files = edge.files("main", "shop")?.into_iter();
    let copied = files.map(|(path, file)| Change::write(&format!("by-hand/{path}"), file.bytes));
    edge.commit("drafts/by-hand/one", None, "Copy", &Vec::from_iter(copied))?;
    variant(a, "by-hand", json!({})).await?;
    says(a, "by-hand", "Error", "exists already").await?;
    rig.finish(operator).await
}

#[tokio::test]
async fn leaving_removes_work_and_only_proposes_to_delete_what_is_published() -> Result<()> {
    let rig = Rig::new("pk-leave").await?;
    let a = &rig.a;
    rig.blueprints(a, PLAIN).await?;
    let (edge, core) =
        (rig.repository(a, "edge", json!({})).await?, rig.repository(a, "core", json!({})).await?);
    variant(a, "shop", approving("initial")).await?;
    variant(a, "kept", json!({"deletionPolicy": "orphan"})).await?;
    variant(a, "moved", json!({})).await?;
    let operator = rig.run().await?;
    for name in ["shop", "kept", "moved"] {
        current(a, name).await?;
    }
    let [kept, second] = ["drafts/kept/packagevariant-1", "drafts/shop/packagevariant-2"];

    variant(a, "moved", json!({"downstream": {"repo": "core", "package": "there"}})).await?;
    has_only(&core, &["drafts/there/packagevariant-1"]).await?;
    assert_eq!(names(&edge)?, [kept, "shop/v1"]);

    // A person's proposal to delete is theirs to take back.
    edge.set_ref("deletionProposed/shop/v1", "shop/v1")?;
    variant(a, "shop", json!({"packageContext": {"data": {"tier": "gold"}}})).await?;
    says(a, "shop", "Error", "the deletion of shop/v1 is proposed").await?;
    looks(&edge, 2).await?;
    assert_eq!(names(&edge)?, ["deletionProposed/shop/v1", kept, "shop/v1"]);
    rig.package(a, &["reject", "shop"]).await?.success()?;
    has_only(&edge, &[kept, second, "shop/v1"]).await?;

    let tip = edge.git(&["rev-parse", "main"])?;
    edge.set_ref("drafts/shop/mine", &tip)?;
    edge.refuse_pushes("refs/heads/deletionProposed/")?;
    for name in ["kept", "shop"] {
        a.delete::<PackageVariant>(name).await?;
    }
    says(a, "shop", "Error", "set deletionPolicy to orphan").await?;
    assert_eq!(names(&edge)?, [kept, "drafts/shop/mine", second, "shop/v1"]);
    edge.heal()?;
    for name in ["kept", "shop"] {
        a.lacks::<PackageVariant>(name, EVENTUALLY).await?;
    }
    assert_eq!(names(&edge)?, ["deletionProposed/shop/v1", kept, "drafts/shop/mine", "shop/v1"]);
    assert_eq!(edge.git(&["rev-parse", "main"])?, tip);
    rig.finish(operator).await
}

#[tokio::test]
async fn a_dead_server_holds_a_variant_but_not_its_namespace() -> Result<()> {
    let rig = Rig::new("pk-ending").await?;
    let (a, fleet) = (&rig.a, &rig.fleet);
    rig.blueprints(fleet, PLAIN).await?;
    let edge = rig.repository(fleet, "edge", json!({"writableFrom": [a.namespace]})).await?;
    grant(fleet, a, &[all_repositories()]).await?;
    let operator = rig.run().await?;
    let shared = json!({"namespace": fleet.namespace});
    for name in ["one", "two"] {
        variant(a, name, json!({"upstream": shared, "downstream": shared})).await?;
        current(a, name).await?;
    }

    rig.git.stop();
    a.delete::<PackageVariant>("one").await?;
    says(a, "one", "Error", "set deletionPolicy to orphan").await?;
    a.merge::<PackageVariant>("one", json!({"spec": {"deletionPolicy": "orphan"}})).await?;
    a.lacks::<PackageVariant>("one", EVENTUALLY).await?;

    let namespaces = Api::<Namespace>::all(rig.hub.client()?);
    namespaces.delete(&a.namespace, &Default::default()).await?;
    let ended = wait::until("the end of the namespace", EVENTUALLY, async || {
        let left = namespaces.get_opt(&a.namespace).await?;
        anyhow::ensure!(left.is_none(), "{:?}", left.map(|variant| variant.status));
        Ok(())
    });
    ended.await?;
    assert_eq!(names(&edge)?, ["drafts/one/packagevariant-1", "drafts/two/packagevariant-1"]);
    rig.finish(operator).await
}
