//! Races, servers that fail, SIGKILL, and files that are not as they should be.

use anyhow::Result;
use kube::ResourceExt;
use lanyard_api::porch::PackageVariant;
use lanyard_sandbox::GitServer;
use lanyard_sandbox::git::Access;
use serde_json::json;

use super::drafts::{approving, edit, injecting, names, parents, yaml};
use super::rig::{
    INJECTED, PLAIN, ROBOT, Rig, SETTINGS, current, draft, holds, looks, overlay, publish,
    register, says, site, variant,
};
use crate::fixture::MARKER;
use crate::fleet::EVENTUALLY;
use crate::test_namespace::TestNamespace;

/// Waits until the operator is about to ask the Git server on a variant's behalf.
async fn is_begun(ns: &TestNamespace<'_>, name: &str) -> Result<PackageVariant> {
    ns.sees(name, EVENTUALLY, |variant: &PackageVariant| !variant.finalizers().is_empty()).await
}

#[tokio::test]
async fn a_person_who_pushes_first_loses_nothing() -> Result<()> {
    let rig = Rig::new("pk-race").await?;
    let a = &rig.a;
    rig.blueprints(a, INJECTED).await?;
    let edge = rig.repository(a, "edge", json!({})).await?;
    site(a, "here", "north").await?;
    variant(a, "shop", injecting("here")).await?;
    let operator = rig.run().await?;
    current(a, "shop").await?;

    let (reference, hold) = (draft("shop", 1), edge.hold_next_push());
    site(a, "here", "south").await?;
    hold.arrived().await?;
    let mine = edit(&edge, &reference, "shop/settings.yaml", ["blue", "red"])?;
    hold.release().await?;
    holds(&edge, &reference, "shop/site.yaml", "south").await?;
    assert_eq!(parents(&edge, &reference)?, [mine]);

    // A draft that has been proposed does not come back.
    let (proposal, hold) = ("proposed/shop/packagevariant-1", edge.hold_next_push());
    site(a, "here", "west").await?;
    hold.arrived().await?;
    edge.set_ref(proposal, &reference)?;
    edge.delete_ref(&reference)?;
    hold.release().await?;
    holds(&edge, &draft("shop", 2), "shop/site.yaml", "west").await?;
    assert_eq!(names(&edge)?, ["drafts/shop/packagevariant-2", proposal]);
    assert_eq!(yaml(&edge, proposal, "shop/site.yaml")?["data"]["region"], "south");
    assert_eq!(yaml(&edge, &draft("shop", 2), "shop/settings.yaml")?["data"]["colour"], "red");

    // Nor does publishing move the branch back.
    let hold = edge.hold_next_push();
    variant(a, "auto", overlay(injecting("here"), approving("always"))).await?;
    hold.arrived().await?;
    let mine = edit(&edge, "main", "README.md", ["edge", "brink"])?;
    hold.release().await?;
    says(a, "auto", "NoErrors", "at auto/v1").await?;
    assert_eq!(parents(&edge, "main")?[0], mine);
    rig.finish(operator).await
}

#[tokio::test]
async fn a_dead_hung_or_refusing_server_holds_up_only_its_own() -> Result<()> {
    let (rig, server) = (Rig::new("pk-outage").await?, GitServer::start()?);
    let a = &rig.a;
    rig.blueprints(a, PLAIN).await?;
    let (edge, far) = (rig.repository(a, "edge", json!({})).await?, server.create("far")?);
    far.set_user(ROBOT, MARKER, Access::ReadWrite);
    register(a, "far", far.url(), json!({})).await?;

    // These are there before the operator, and so share a push.
    far.refuse_pushes("refs/heads/drafts/locked/")?;
    let afar = json!({"downstream": {"repo": "far"}});
    for name in ["first", "locked", "second"] {
        variant(a, name, afar.clone()).await?;
    }
    let operator = rig.run().await?;
    says(a, "locked", "Error", "refuses refs/heads/drafts/locked/packagevariant-1").await?;
    for name in ["first", "second"] {
        current(a, name).await?;
    }
    far.heal()?;
    current(a, "locked").await?;

    server.stop();
    variant(a, "dead", afar.clone()).await?;
    says(a, "dead", "Error", "cannot be reached").await?;
    variant(a, "one", json!({})).await?;
    current(a, "one").await?;
    server.restart()?;
    current(a, "dead").await?;

    server.pause();
    variant(a, "hung", afar).await?;
    is_begun(a, "hung").await?;
    variant(a, "two", json!({})).await?;
    current(a, "two").await?;
    // It was served while the other's call was still open.
    assert!(a.api::<PackageVariant>().get("hung").await?.status.is_none());
    server.resume();
    current(a, "hung").await?;

    let drafts = |names: &[&str]| {
        Vec::from_iter(names.iter().map(|name| format!("drafts/{name}/packagevariant-1")))
    };
    assert_eq!(names(&far)?, drafts(&["dead", "first", "hung", "locked", "second"]));
    assert_eq!(names(&edge)?, drafts(&["one", "two"]));
    assert_eq!(far.git(&["rev-list", "--count", "--all", "^main"])?, "5");
    rig.finish(operator).await
}

#[tokio::test]
async fn sigkill_around_a_push_leaves_one_whole_revision() -> Result<()> {
    let rig = Rig::new("pk-kill").await?;
    let a = &rig.a;
    rig.blueprints(a, INJECTED).await?;
    let edge = rig.repository(a, "edge", json!({})).await?;
    site(a, "here", "north").await?;
    let mut operator = rig.run().await?;
    variant(a, "witness", injecting("here")).await?;
    current(a, "witness").await?;

    rig.git.pause();
    variant(a, "before", injecting("here")).await?;
    is_begun(a, "before").await?;
    operator = rig.crash(operator).await?;
    rig.git.resume();
    current(a, "before").await?;

    // The push is lost; it lands with nobody to hear of it; it lands after its successor's.
    for name in ["lost", "unheard", "late"] {
        let hold = edge.hold_next_push();
        let policy = if name == "lost" { json!({}) } else { approving("always") };
        variant(a, name, overlay(injecting("here"), policy)).await?;
        hold.arrived().await?;
        operator.process.kill()?;
        let mut late = None;
        match name {
            "lost" => hold.discard().await?,
            "unheard" => hold.release().await?,
            _ => late = Some(hold),
        }
        operator = rig.run().await?;
        current(a, name).await?;
        if let Some(hold) = late {
            hold.release().await?;
        }
    }

    // A variant that is deleted before its status says where its draft is.
    let hold = edge.hold_next_push();
    variant(a, "gone", injecting("here")).await?;
    hold.arrived().await?;
    operator.process.kill()?;
    hold.release().await?;
    assert!(edge.refs()?.contains_key(&draft("gone", 1)));
    a.delete::<PackageVariant>("gone").await?;
    operator = rig.run().await?;
    a.lacks::<PackageVariant>("gone", EVENTUALLY).await?;

    looks(&edge, 2).await?;
    let drafts =
        ["before", "lost", "witness"].map(|name| format!("drafts/{name}/packagevariant-1"));
    let expected = [&drafts[..], &["late/v1".into(), "unheard/v1".into()]].concat();
    assert_eq!(names(&edge)?, expected);
    for reference in &expected {
        let package = reference.rsplit('/').nth(1).unwrap();
        assert_eq!(edge.files(reference, package)?.len(), INJECTED.len());
        assert_eq!(
            yaml(&edge, reference, &format!("{package}/site.yaml"))?["data"]["region"],
            "north"
        );
    }
    // The first commit, one for each package, and one for each publication.
    assert_eq!(edge.git(&["rev-list", "--count", "--all"])?, "8");
    edge.git(&["fsck", "--strict"])?;
    rig.finish(operator).await
}

#[tokio::test]
async fn invalid_yaml_is_located_and_windows_files_keep_their_form() -> Result<()> {
    let rig = Rig::new("pk-yaml").await?;
    let a = &rig.a;
    let broken = format!("{SETTINGS}  size: big: small\n");
    let blueprints = rig.blueprints(a, &[PLAIN[0], PLAIN[1], ("sub/bad.yaml", &broken)]).await?;
    let edge = rig.repository(a, "edge", json!({})).await?;
    for (revision, colour) in [(2, "blue"), (3, "green")] {
        let saved =
            |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n").replace("blue", colour));
        let texts = Vec::from_iter(INJECTED.iter().map(|(path, text)| (*path, saved(text))));
        let files = Vec::from_iter(texts.iter().map(|(path, text)| (*path, &**text)));
        publish(&blueprints, "web", revision, &files)?;
    }
    let follow = async |revision: u32| {
        variant(a, "shop", overlay(injecting("here"), json!({"upstream": {"revision": revision}})))
            .await
    };
    site(a, "here", "north").await?;
    follow(1).await?;
    let operator = rig.run().await?;
    says(a, "shop", "Error", "sub/bad.yaml, line 8: ").await?;
    assert!(names(&edge)?.is_empty());

    let reference = draft("shop", 1);
    for (revision, colour) in [(2, "colour: blue\r\n"), (3, "colour: green\r\n")] {
        follow(revision).await?;
        current(a, "shop").await?;
        holds(&edge, &reference, "shop/settings.yaml", colour).await?;
        holds(&edge, &reference, "shop/site.yaml", "region: north\r\n").await?;
        for (path, file) in edge.files(&reference, "shop")? {
            let text = String::from_utf8(file.bytes)?;
            let is_kept = text.starts_with('\u{feff}') && !text.replace("\r\n", "").contains('\n');
            assert!(is_kept, "{path}: {text:?}");
        }
    }

    // A person's slip is neither overwritten nor published.
    let slip = edit(&edge, &reference, "shop/settings.yaml", ["green", "green: red"])?;
    site(a, "here", "south").await?;
    says(a, "shop", "Error", "packagevariant-1: settings.yaml, line ").await?;
    let exit = rig.package(a, &["approve", "shop"]).await?;
    assert!(exit.code == Some(1) && exit.stderr.contains("settings.yaml, line "), "{exit:?}");
    assert_eq!(edge.refs()?[&reference], slip);
    edit(&edge, &reference, "shop/settings.yaml", ["green: red", "red"])?;
    holds(&edge, &reference, "shop/site.yaml", "south").await?;
    current(a, "shop").await?;
    rig.finish(operator).await
}
