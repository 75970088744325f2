//! Broken set-ups of packages.

use anyhow::Result;
use k8s_openapi::api::core::v1::Secret;
use lanyard_api::porch::{PackageVariantSet, Repository};
use serde_json::json;

use super::{blames, explain, has_no_fix, mend, whole};
use crate::fixture::MARKER;
use crate::packages::rig::{
    DELEGATE, INJECTED, Rig, current, publish, register, says, site, variant,
};

#[tokio::test]
async fn from_a_blueprint_to_a_draft() -> Result<()> {
    let rig = Rig::new("why-git").await?;
    let (a, b, fleet) = (&rig.a, &rig.b, &rig.fleet);
    let (blueprints, edge) = (rig.remote("blueprints")?, rig.remote("edge")?);
    publish(&blueprints, "web", 1, INJECTED)?;
    register(fleet, "blueprints", blueprints.url(), json!({})).await?;
    register(fleet, "edge", edge.url(), json!({"writableFrom": [b.namespace]})).await?;
    site(fleet, "oslo", "north").await?;
    let operator = rig.run().await?;
    let shared = |delegate: &str, site: &str| {
        let there = json!({"namespace": fleet.namespace});
        json!({"upstream": there, "downstream": there, "serviceAccountName": delegate, "injectors": [{"namespace": fleet.namespace, "name": site}]})
    };

    // One manifest mends all that is missing, though the operator tells of one thing at a time.
    variant(a, "shop", shared("", "oslo")).await?;
    blames(a, "packagevariant/shop", "upstream", "no grant allows").await?;
    mend(a, "packagevariant/shop", &["Repository", "ReferenceGrant"]).await?;
    current(a, "shop").await?;
    assert!(whole(a, "packagevariant/shop").await?.contains("allowed by spec.writableFrom"));

    variant(b, "blog", shared(DELEGATE, "oslo")).await?;
    blames(b, "packagevariant/blog", "upstream", "or let ServiceAccount lanyard-delegate get")
        .await?;
    mend(b, "packagevariant/blog", &["ServiceAccount", "Role", "RoleBinding"]).await?;
    current(b, "blog").await?;
    let tree = whole(b, "packagevariant/blog").await?;
    assert!(
        tree.contains("as system:serviceaccount:why-git-b:lanyard-delegate, a delegate"),
        "{tree}"
    );
    assert!(
        tree.contains("allowed by RoleBinding why-git-fleet/why-git-b-lanyard-delegate-"),
        "{tree}"
    );

    // Only the operator knows that the package has a point for a ConfigMap.
    variant(a, "shop", shared("", "absent")).await?;
    blames(a, "packagevariant/shop", "injectors[0]: ConfigMap", "no grant allows").await?;
    mend(a, "packagevariant/shop", &["ReferenceGrant"]).await?;
    blames(a, "packagevariant/shop", "Readiness gates", "config.injection.ConfigMap").await?;

    let upstream = json!({"namespace": fleet.namespace, "repo": "blueprints", "package": "web", "revision": 1});
    let targets = json!([{"repositorySelector": {"namespace": fleet.namespace, "matchLabels": {"no": "match"}}}]);
    a.apply::<PackageVariantSet>(
        "all",
        json!({"spec": {"upstream": upstream, "targets": targets}}),
    )
    .await?;
    blames(a, "packagevariantset/all", "upstream", "kind: PackageVariantSet").await?;
    mend(a, "packagevariantset/all", &["ReferenceGrant"]).await?;
    blames(a, "packagevariantset/all", "Its variants", "match").await?;

    let mut later = shared(DELEGATE, "oslo");
    later["upstream"]["revision"] = 7.into();
    variant(b, "blog", later).await?;
    says(b, "blog", "Error", "no such revision").await?;
    blames(b, "packagevariant/blog", "Package blog", "there is no such revision").await?;
    has_no_fix(b, "packagevariant/blog").await?;

    let leaky = edge.url().replace("://", &format!("://robot:{MARKER}@"));
    register(fleet, "leaky", &leaky, json!({})).await?;
    variant(a, "leak", json!({"downstream": {"namespace": fleet.namespace, "repo": "leaky"}}))
        .await?;
    let told = explain(a, "packagevariant/leak", "tree").await?.stdout;
    assert!(told.contains("may hold no user") && !told.contains(MARKER), "{told}");
    fleet.delete::<Repository>("leaky").await?;

    register(a, "own", edge.url(), json!({"git": {"branch": "mian"}})).await?;
    blames(a, "repo/own", "Branch mian", "there is no branch").await?;
    let secret = a.api::<Repository>().get("own").await?.spec.git.unwrap().secret_ref.unwrap();
    a.delete::<Secret>(&secret.name).await?;
    blames(a, "repo/own", "Secret why-git-a/", "there is no Secret").await?;
    rig.finish(operator).await
}
