//! `lanyard package`, with a person's own Git access.

use anyhow::Result;
use lanyard_sandbox::git::{Access, Change};
use serde_json::{Value, json};

use super::drafts::{edit, has_only, injecting, is_held, names, note, parents, yaml};
use super::rig::{
    INJECTED, PERSON, PERSONS_PASSWORD, PLAIN, Rig, current, draft, holds, says, site, variant,
};
use crate::fleet::commands::assert_refused;

#[tokio::test]
async fn a_draft_is_published_by_one_who_may_push_once_its_gates_are_met() -> Result<()> {
    let rig = Rig::new("pk-review").await?;
    let a = &rig.a;
    rig.blueprints(a, INJECTED).await?;
    let edge = rig.repository(a, "edge", json!({"git": {"directory": "sites"}})).await?;
    variant(a, "shop", injecting("here")).await?;
    let operator = rig.run().await?;
    let package = async |args: &[&str]| rig.package(a, args).await;
    let (reference, gate) = (draft("sites/shop", 1), "config.injection.ConfigMap.site");

    is_held(a, "shop", gate).await?;
    let held = edge.refs()?[&reference].clone();
    let listed: Value = serde_json::from_str(&package(&["list", "-o", "json"]).await?.success()?)?;
    assert_eq!(
        listed,
        json!([{
            "variant": "shop", "name": "edge.shop.packagevariant-1", "repository": "edge",
            "package": "shop", "workspace": "packagevariant-1", "revision": 0, "lifecycle": "Draft",
            "ref": reference, "commit": held, "unmetGates": [gate],
        }])
    );
    let table = package(&["list"]).await?.success()?;
    assert_eq!(
        Vec::from_iter(table.lines().skip(1).flat_map(str::split_whitespace)),
        ["shop", "edge", "shop", "packagevariant-1", "-", "Draft", &held[..12], gate]
    );
    for verb in ["propose", "approve"] {
        assert_refused(&package(&[verb, "shop"]).await?, 1, gate);
        assert_refused(&package(&[verb, "shop", "--dry-run"]).await?, 1, gate);
    }
    assert_refused(&package(&["reject", "shop"]).await?, 1, "no such proposal");
    assert_refused(&package(&["diff", "shed"]).await?, 1, "there is no PackageVariant");

    site(a, "here", "north").await?;
    holds(&edge, &reference, "sites/shop/site.yaml", "north").await?;
    let diff = package(&["diff", "shop"]).await?.success()?;
    assert!(
        diff.contains("+++ b/sites/shop/site.yaml\n") && diff.contains("\n+  region: north"),
        "{diff}"
    );
    assert_refused(&package(&["approve", "shop", "--commit", &held]).await?, 1, "look at it again");

    // The Repository's own login could do all of this.
    let refs = edge.refs()?;
    edge.set_user(PERSON, "another", Access::ReadWrite);
    assert_refused(&package(&["list"]).await?, 1, "with your own Git access");
    edge.set_user(PERSON, PERSONS_PASSWORD, Access::ReadOnly);
    assert_eq!(package(&["diff", "shop"]).await?.success()?, diff);
    for args in [&["propose", "shop"][..], &["approve", "shop"], &["reject", "shop", "--discard"]] {
        assert_refused(&package(args).await?, 1, "403");
    }
    assert_eq!(edge.refs()?, refs);
    edge.set_user(PERSON, PERSONS_PASSWORD, Access::ReadWrite);

    for (args, plan) in [
        (&["propose"][..], "Would propose proposed/sites/shop/packagevariant-1"),
        (&["approve"], "Would publish sites/shop/v1"),
        (&["reject", "--discard"], "Would delete drafts/sites/shop/packagevariant-1"),
    ] {
        let said = package(&[args, &["shop", "--dry-run"]].concat()).await?.success()?;
        assert!(said.starts_with(plan), "{said}");
    }
    assert_eq!(edge.refs()?, refs);

    for (verb, now) in [("propose", "proposed"), ("reject", "drafts"), ("propose", "proposed")] {
        package(&[verb, "shop"]).await?.success()?;
        assert_eq!(names(&edge)?, [format!("{now}/sites/shop/packagevariant-1")]);
    }
    package(&["reject", "shop", "--dry-run"]).await?.success()?;
    assert_eq!(names(&edge)?, ["proposed/sites/shop/packagevariant-1"]);
    let published = package(&["approve", "shop", "--commit", &refs[&reference][..12]]).await?;
    assert_eq!(published.success()?, "Published sites/shop/v1\n");
    assert_eq!(names(&edge)?, ["sites/shop/v1"]);
    assert_eq!(edge.refs()?["refs/tags/sites/shop/v1"], edge.refs()?["refs/heads/main"]);
    assert_eq!(parents(&edge, "main")?, [&*refs["refs/heads/main"], &refs[&reference]]);
    assert_eq!(edge.git(&["log", "-1", "--format=%ae", "main"])?, format!("{PERSON}@example.com"));
    assert_eq!(
        note(&edge, "main")?,
        json!({"package": "sites/shop", "workspaceName": "packagevariant-1", "revision": "1"})
    );
    says(a, "shop", "NoErrors", "at sites/shop/v1").await?;
    let history = package(&["list", "shop"]).await?.success()?;
    assert_eq!(history.matches("Published").count(), 2, "{history}");
    rig.finish(operator).await
}

#[tokio::test]
async fn an_approval_never_undoes_what_reached_the_branch_meanwhile() -> Result<()> {
    let rig = Rig::new("pk-stale").await?;
    let a = &rig.a;
    rig.blueprints(a, PLAIN).await?;
    let edge = rig.repository(a, "edge", json!({})).await?;
    let tier = async |tier: &str| {
        variant(a, "shop", json!({"packageContext": {"data": {"tier": tier}}})).await?;
        current(a, "shop").await
    };
    let operator = rig.run().await?;
    tier("silver").await?;
    let approve_while = async |meanwhile: &dyn Fn() -> Result<String>| {
        let hold = edge.hold_next_push();
        let race = async {
            hold.arrived().await?;
            meanwhile()?;
            hold.release().await
        };
        anyhow::Ok(tokio::try_join!(rig.package(a, &["approve", "shop"]), race)?.0)
    };

    // The draft moves on, so it is no longer what was approved.
    let change = || edit(&edge, &draft("shop", 1), "shop/settings.yaml", ["blue", "red"]);
    assert_refused(&approve_while(&change).await?, 1, "changed meanwhile");
    assert_eq!(names(&edge)?, ["drafts/shop/packagevariant-1"]);

    // The branch moves on elsewhere.
    let change = || edge.commit("main", None, "Add news", &[Change::write("NEWS", "None")]);
    approve_while(&change).await?.success()?;
    assert_eq!(edge.read("shop/v1", "NEWS")?, b"None");

    tier("gold").await?;
    edit(&edge, "main", "shop/settings.yaml", ["red", "pink"])?;
    let refs = edge.refs()?;
    for verb in ["propose", "approve"] {
        assert_refused(&rig.package(a, &[verb, "shop"]).await?, 1, "publishing would undo that");
    }
    assert_eq!(edge.refs()?, refs);

    let discarded = rig.package(a, &["reject", "shop", "--discard"]).await?.success()?;
    assert!(discarded.contains(&refs[&draft("shop", 2)]), "{discarded}");
    has_only(&edge, &["drafts/shop/packagevariant-2", "shop/v1"]).await?;
    edge.set_ref("drafts/shop/mine", "main")?;
    assert_refused(&rig.package(a, &["approve", "shop"]).await?, 1, "choose one with --workspace");
    rig.package(a, &["propose", "shop", "--workspace=packagevariant-2"]).await?.success()?;
    let unsure = rig.package(a, &["reject", "shop", "--discard"]).await?;
    assert_refused(&unsure, 1, "choose one with --workspace");
    rig.package(a, &["approve", "shop", "--workspace=packagevariant-2"]).await?.success()?;
    assert_eq!(yaml(&edge, "shop/v2", "shop/settings.yaml")?["data"]["colour"], "pink");
    assert_eq!(yaml(&edge, "shop/v2", "shop/package-context.yaml")?["data"]["tier"], "gold");
    rig.finish(operator).await
}
