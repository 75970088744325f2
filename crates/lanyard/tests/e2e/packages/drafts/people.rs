//! What people have done in Git is neither lost nor misreported.

use anyhow::Result;
use lanyard_api::porch::PackageVariant;
use lanyard_sandbox::git::Change;
use serde_json::json;

use super::{approving, is_held, yaml};
use crate::fleet::commands::assert_refused;
use crate::fleet::{self, EVENTUALLY};
use crate::packages::rig::{
    PLAIN, Rig, SETTINGS, current, draft, has_ref, looks, overlay, publish, register, says, variant,
};

#[tokio::test]
async fn a_persons_commits_outlast_a_mistake_and_the_variant() -> Result<()> {
    let rig = Rig::new("pk-people").await?;
    let (a, blueprints, edge) = (&rig.a, rig.remote("blueprints")?, rig.remote("edge")?);
    publish(&blueprints, "web", 1, PLAIN)?;
    let red = SETTINGS.replace("blue", "red");
    publish(&edge, "handmade", 1, &[PLAIN[0], PLAIN[1], ("settings.yaml", &red)])?;
    let own = edge.commit(
        "refs/heads/drafts/handmade/alice",
        Some("main"),
        "Begin",
        &[Change::write("handmade/a.md", "a")],
    )?;
    register(a, "blueprints", blueprints.url(), json!({})).await?;
    register(a, "edge", edge.url(), json!({})).await?;
    let operator = rig.run().await?;

    variant(a, "shop", json!({})).await?;
    current(a, "shop").await?;
    let edited = edge.commit(
        &draft("shop", 1),
        None,
        "Add notes",
        &[Change::write("shop/notes.md", "mine")],
    )?;
    variant(a, "shop", json!({"downstream": {"package": "handmade"}})).await?;
    says(a, "shop", "Error", "exists already").await?;
    assert_eq!(edge.refs()?[&draft("shop", 1)], edited);
    let refused = rig.package(a, &["approve", "shop"]).await?;
    assert!(refused.code == Some(1) && refused.stderr.contains("has no such draft"), "{refused:?}");

    // With no lock there is no base, so each value that differs is listed.
    variant(a, "handmade", json!({"adoptionPolicy": "adoptExisting"})).await?;
    is_held(a, "handmade", "data.colour was red").await?;
    assert_eq!(
        yaml(&edge, "drafts/handmade/alice", "handmade/settings.yaml")?["data"]["colour"],
        "blue"
    );
    a.delete::<PackageVariant>("handmade").await?;
    a.lacks::<PackageVariant>("handmade", EVENTUALLY).await?;
    edge.git(&["merge-base", "--is-ancestor", &own, "drafts/handmade/alice"])?;
    rig.finish(operator).await
}

#[tokio::test]
async fn what_cannot_be_published_or_has_been_removed_is_reported() -> Result<()> {
    let rig = Rig::new("pk-truth").await?;
    let (a, blueprints, edge) = (&rig.a, rig.remote("blueprints")?, rig.remote("edge")?);
    publish(&blueprints, "web", 1, PLAIN)?;
    register(a, "blueprints", blueprints.url(), json!({})).await?;
    register(a, "edge", edge.url(), json!({})).await?;
    let operator = rig.run().await?;
    let sized = |size: &str| json!({"packageContext": {"data": {"size": size}}});

    variant(a, "shop", sized("small")).await?;
    current(a, "shop").await?;
    edge.commit(&draft("shop", 1), None, "Own it", &[Change::write("CODEOWNERS", "*")])?;
    let refused = rig.package(a, &["approve", "shop"]).await?;
    assert!(refused.stderr.contains("also changes CODEOWNERS"), "{refused:?}");
    edge.commit("main", None, "Own it", &[Change::write("CODEOWNERS", "*")])?;
    rig.package(a, &["propose", "shop"]).await?.success()?;

    // The draft on top of a proposal takes its place.
    variant(a, "shop", sized("big")).await?;
    has_ref(&edge, &draft("shop", 2)).await?;
    rig.package(a, &["approve", "shop", "--workspace=packagevariant-2"]).await?.success()?;
    says(a, "shop", "NoErrors", "is at shop/v1").await?;
    looks(&edge, 2).await?;
    assert!(!edge.refs()?.contains_key(&draft("shop", 3)));

    variant(a, "shop", sized("huge")).await?;
    has_ref(&edge, &draft("shop", 3)).await?;
    edge.commit("main", None, "Add notes", &[Change::write("shop/notes.md", "mine")])?;
    is_held(a, "shop", "UpToDate").await?;

    edge.commit("main", None, "Remove it", &[Change::remove("shop")])?;
    edge.delete_ref(&draft("shop", 3))?;
    says(a, "shop", "Error", "has been removed from the branch").await?;
    rig.finish(operator).await
}

#[tokio::test]
async fn an_edit_is_not_published_until_it_is_rendered() -> Result<()> {
    let rig = Rig::new("pk-unrendered").await?;
    let a = &rig.a;
    rig.blueprints(a, PLAIN).await?;
    let edge = rig.repository(a, "edge", json!({})).await?;
    let labelling = json!({"image": "set-labels:v0.2.0", "configMap": {"tier": "silver"}});
    let spec = json!({"pipeline": {"mutators": [labelling]}});
    variant(a, "shop", spec.clone()).await?;
    let operator = rig.run().await?;
    current(a, "shop").await?;

    let (reference, unlabelled) = (draft("shop", 1), SETTINGS.replace("settings", "more"));
    edge.commit(&reference, None, "Add more", &[Change::write("shop/more.yaml", unlabelled)])?;
    let refs = edge.refs()?;
    for verb in ["propose", "approve"] {
        assert_refused(&rig.package(a, &[verb, "shop"]).await?, 1, "is not rendered");
    }
    variant(a, "shop", overlay(spec, approving("always"))).await?;
    says(a, "shop", "Error", "is not rendered").await?;
    assert_eq!(edge.refs()?, refs);

    let cli = fleet::cli();
    for (path, file) in edge.files(&reference, "shop")? {
        cli.folder().write(&path, file.bytes)?;
    }
    cli.run(&["package", "render"]).await?.success()?;
    edge.copy_folder(&reference, None, "shop", cli.folder().path())?;
    says(a, "shop", "NoErrors", "is at shop/v1").await?;
    assert_eq!(yaml(&edge, "main", "shop/more.yaml")?["metadata"]["labels"]["tier"], "silver");
    rig.finish(operator).await
}
