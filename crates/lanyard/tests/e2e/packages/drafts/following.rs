//! Following a blueprint, beside the work of people.

use anyhow::Result;
use lanyard_sandbox::git::Change;
use serde_json::json;

use super::{approving, edit, has_only, injecting, is_held, names, note, parents, yaml};
use crate::packages::rig::{
    INJECTED, PLAIN, Rig, SETTINGS, current, draft, holds, looks, overlay, publish, says, site,
    variant,
};

#[tokio::test]
async fn any_change_of_the_upstream_is_merged_into_the_open_draft() -> Result<()> {
    let rig = Rig::new("pk-follow").await?;
    let a = &rig.a;
    let (blueprints, edge) =
        (rig.blueprints(a, PLAIN).await?, rig.repository(a, "edge", json!({})).await?);
    let at = |repo: &str, workspace: &str| json!({"upstream": {"repo": repo, "revision": null, "workspaceName": workspace}});
    variant(a, "shop", at("blueprints", "main")).await?;
    let operator = rig.run().await?;
    current(a, "shop").await?;
    let reference = draft("shop", 1);
    let lock =
        || anyhow::Ok(yaml(&edge, &reference, "shop/Kptfile")?["upstreamLock"]["git"].take());
    let settings = async |words| holds(&edge, &reference, "shop/settings.yaml", words).await;
    assert_eq!(lock()?["commit"], blueprints.git(&["rev-parse", "main"])?);

    // The branch moves, and the package does not.
    let mine =
        edit(&edge, &reference, "shop/settings.yaml", ["\ndata:\n", "\ndata:\n  size: big\n"])?;
    blueprints.commit("main", None, "Elsewhere", &[Change::write("README.md", "News")])?;
    looks(&blueprints, 3).await?;
    assert_eq!(edge.refs()?[&reference], mine);

    let moved = edit(&blueprints, "main", "web/settings.yaml", ["blue", "green"])?;
    assert!(settings("colour: green").await?.contains("size: big"));
    assert_eq!(
        (lock()?["commit"].as_str(), parents(&edge, &reference)?),
        (Some(&*moved), vec![mine])
    );
    assert_eq!(note(&edge, &reference)?["task"]["type"], "upgrade");

    // Tags that have no number.
    for (tag, change) in [("v2.0.0", ["green", "red"]), ("v3.0.0", ["red", "pink"])] {
        let commit = edit(&blueprints, "main", "web/settings.yaml", change)?;
        blueprints.tag(&format!("web/{tag}"), &commit)?;
        variant(a, "shop", at("blueprints", tag)).await?;
        current(a, "shop").await?;
        settings(change[1]).await?;
        assert_eq!(lock()?["ref"], format!("web/{tag}"));
    }

    // The same name in another repository, where the file is renamed and overrides a local value.
    let fork = rig.repository(a, "fork", json!({})).await?;
    let text = format!("{}  size: small\n", SETTINGS.replace("blue", "pink"));
    let commit = publish(&fork, "web", 1, &[PLAIN[0], PLAIN[1], ("renamed.yaml", &text)])?;
    fork.tag("web/v3.0.0", &commit)?;
    variant(a, "shop", at("fork", "v3.0.0")).await?;
    is_held(a, "shop", "size was big").await?;
    assert_eq!(lock()?["repo"], fork.url());
    let files = edge.files(&reference, "shop")?;
    let texts = files.values().map(|file| String::from_utf8_lossy(&file.bytes));
    let with_settings = Vec::from_iter(texts.filter(|text| text.contains("colour: pink")));
    assert!(
        matches!(&with_settings[..], [only] if only.contains("size: small")),
        "{with_settings:?}"
    );
    assert_eq!(names(&edge)?, ["drafts/shop/packagevariant-1"]);
    rig.finish(operator).await
}

#[tokio::test]
async fn a_change_goes_on_top_of_a_proposal_or_of_what_is_published() -> Result<()> {
    let rig = Rig::new("pk-on-top").await?;
    let a = &rig.a;
    let (blueprints, edge) =
        (rig.blueprints(a, INJECTED).await?, rig.repository(a, "edge", json!({})).await?);
    site(a, "here", "north").await?;
    variant(a, "shop", injecting("here")).await?;
    let operator = rig.run().await?;
    current(a, "shop").await?;
    let package = async |verb| rig.package(a, &[verb, "shop"]).await?.success();

    package("propose").await?;
    let proposal = edge.git(&["rev-parse", "proposed/shop/packagevariant-1"])?;
    says(a, "shop", "NoErrors", "at proposed/shop/packagevariant-1").await?;
    site(a, "here", "south").await?;
    has_only(&edge, &["drafts/shop/packagevariant-2", "proposed/shop/packagevariant-1"]).await?;
    assert_eq!(edge.git(&["rev-parse", "proposed/shop/packagevariant-1"])?, proposal);
    assert_eq!(parents(&edge, &draft("shop", 2))?, [proposal]);
    for (tag, region) in [("shop/v1", "north"), ("shop/v2", "south")] {
        assert_eq!(package("approve").await?, format!("Published {tag}\n"));
        assert_eq!(yaml(&edge, tag, "shop/site.yaml")?["data"]["region"], region);
    }
    says(a, "shop", "NoErrors", "at shop/v2").await?;

    // A person's commit on the branch, and their own draft, call for nothing.
    let mine = edit(&edge, "main", "shop/settings.yaml", ["\ndata:\n", "\ndata:\n  size: big\n"])?;
    edge.set_ref("drafts/shop/mine", &mine)?;
    looks(&edge, 3).await?;
    assert_eq!(names(&edge)?, ["drafts/shop/mine", "shop/v1", "shop/v2"]);

    let green = SETTINGS.replace("blue", "green");
    publish(&blueprints, "web", 2, &[PLAIN[0], PLAIN[1], ("settings.yaml", &green), INJECTED[3]])?;
    variant(a, "shop", overlay(injecting("here"), json!({"upstream": {"revision": 2}}))).await?;
    current(a, "shop").await?;
    assert_eq!(
        names(&edge)?,
        ["drafts/shop/mine", "drafts/shop/packagevariant-3", "shop/v1", "shop/v2"]
    );
    let data = |path| anyhow::Ok(yaml(&edge, &draft("shop", 3), path)?["data"].take());
    assert_eq!(data("shop/settings.yaml")?, json!({"colour": "green", "size": "big"}));
    assert_eq!(data("shop/site.yaml")?, json!({"region": "south"}));
    assert_eq!(edge.git(&["rev-parse", "main", "drafts/shop/mine"])?, format!("{mine}\n{mine}"));
    rig.finish(operator).await
}

#[tokio::test]
async fn a_policy_publishes_the_first_revision_or_each_once_the_gates_are_met() -> Result<()> {
    let rig = Rig::new("pk-policy").await?;
    let a = &rig.a;
    rig.blueprints(a, INJECTED).await?;
    let edge = rig.repository(a, "edge", json!({})).await?;
    let operator = rig.run().await?;
    for policy in ["always", "initial"] {
        variant(a, policy, overlay(injecting("here"), approving(policy))).await?;
        is_held(a, policy, "config.injection").await?;
    }
    assert_eq!(
        names(&edge)?,
        ["drafts/always/packagevariant-1", "drafts/initial/packagevariant-1"]
    );

    site(a, "here", "north").await?;
    has_only(&edge, &["always/v1", "initial/v1"]).await?;
    site(a, "here", "south").await?;
    has_only(&edge, &["drafts/initial/packagevariant-2", "always/v1", "always/v2", "initial/v1"])
        .await?;
    for (package, region) in [("always", "south"), ("initial", "north")] {
        assert_eq!(yaml(&edge, "main", &format!("{package}/site.yaml"))?["data"]["region"], region);
    }
    assert_eq!(
        note(&edge, "always/v2")?,
        json!({"package": "always", "workspaceName": "packagevariant-2", "revision": "2"})
    );
    says(a, "always", "NoErrors", "at always/v2").await?;
    rig.finish(operator).await
}

#[tokio::test]
async fn a_policy_publishes_no_persons_own_draft_and_nothing_that_a_validator_refuses() -> Result<()>
{
    let rig = Rig::new("pk-unseen").await?;
    let a = &rig.a;
    rig.blueprints(a, PLAIN).await?;
    let edge = rig.repository(a, "edge", json!({})).await?;
    let source = "if 'mauve' in str(ctx.resource_list['items'][-1]):\n  fail('a bad colour')";
    let validator = json!({"image": "starlark:v0.5.0", "configMap": {"source": source}, "selectors": [{"name": "settings"}]});
    let spec = json!({"adoptionPolicy": "adoptExisting", "pipeline": {"validators": [validator]}});
    variant(a, "shop", spec.clone()).await?;
    let operator = rig.run().await?;
    current(a, "shop").await?;

    edit(&edge, &draft("shop", 1), "shop/settings.yaml", ["blue", "mauve"])?;
    variant(a, "shop", overlay(spec, approving("always"))).await?;
    says(a, "shop", "Error", "a bad colour").await?;
    assert_eq!(names(&edge)?, ["drafts/shop/packagevariant-1"]);
    edit(&edge, &draft("shop", 1), "shop/settings.yaml", ["mauve", "red"])?;
    has_only(&edge, &["shop/v1"]).await?;

    edge.set_ref("drafts/shop/mine", "main")?;
    says(a, "shop", "NoErrors", "at drafts/shop/mine").await?;
    assert_eq!(names(&edge)?, ["drafts/shop/mine", "shop/v1"]);
    rig.finish(operator).await
}
