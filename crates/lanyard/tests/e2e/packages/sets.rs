//! The variants that a PackageVariantSet keeps.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Event;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use lanyard_api::condition::READY;
use lanyard_api::multicluster::ClusterProfile;
use lanyard_api::porch::{
    FINALIZER, PackageVariant, PackageVariantSet, Repository, SET_LABEL, STALLED,
};
use lanyard_sandbox::git::Change;
use lanyard_sandbox::wait;
use serde_json::{Value, json};

use super::rig::{
    INJECTED, PLAIN, Rig, all, all_config_maps, all_repositories, current, draft, grant, has,
    has_ref, holds, lacks_ref, looks, overlay, site,
};
use crate::fixture::all_clusters;
use crate::fleet::EVENTUALLY;
use crate::limits::cap;
use crate::test_namespace::TestNamespace;

const NO_DELAY: &str = "--removal-delay=0s";
const UNWANTED_SINCE: &str = "lanyard.dev/unwanted-since";

/// Applies a set of revision 1 of `web` in `blueprints`, with `spec` laid over that.
async fn set(ns: &TestNamespace<'_>, name: &str, spec: Value) -> Result<PackageVariantSet> {
    let usual = json!({"upstream": {"repo": "blueprints", "package": "web", "revision": 1}});
    ns.apply(name, json!({"spec": overlay(usual, spec)})).await
}

async fn says(
    ns: &TestNamespace<'_>,
    name: &str,
    reason: &str,
    words: &str,
) -> Result<PackageVariantSet> {
    has(ns, name, READY, reason, words).await
}

/// Waits until a set has one variant for each `<repository>/<package>` and no other.
async fn keeps(
    ns: &TestNamespace<'_>,
    name: &str,
    expected: &[&str],
) -> Result<BTreeMap<String, PackageVariant>> {
    let mut expected = expected.to_vec();
    expected.sort_unstable();
    wait::until(&format!("the variants of {name}"), EVENTUALLY, async || {
        let mut found = all::<PackageVariant>(ns).await?;
        found.retain(|variant| variant.owner_references().iter().any(|owner| owner.name == name));
        let place_of = |variant: &PackageVariant| {
            format!("{}/{}", variant.spec.downstream.repo, variant.spec.downstream.package)
        };
        let mut places = Vec::from_iter(found.iter().map(place_of));
        places.sort();
        ensure!(places == expected, "they are {places:?}, not {expected:?}");
        Ok(found.into_iter().map(|variant| (place_of(&variant), variant)).collect())
    })
    .await
}

fn uids(variants: &BTreeMap<String, PackageVariant>) -> Vec<Option<String>> {
    let going = variants.values().find(|variant| variant.metadata.deletion_timestamp.is_some());
    assert!(going.is_none(), "{going:?}");
    variants.values().map(ResourceExt::uid).collect()
}

async fn cluster(ns: &TestNamespace<'_>, name: &str, labels: Value) -> Result<()> {
    let fields =
        json!({"metadata": {"labels": labels}, "spec": {"clusterManager": {"name": "test"}}});
    ns.apply::<ClusterProfile>(name, fields).await.map(drop)
}

fn clusters_in(ns: &TestNamespace<'_>) -> Value {
    json!({
        "apiVersion": "multicluster.x-k8s.io/v1alpha1",
        "kind": "ClusterProfile",
        "namespace": ns.namespace,
        "matchLabels": {"env": "prod"},
    })
}

#[tokio::test]
async fn a_set_keeps_one_variant_for_each_listed_or_selected_repository() -> Result<()> {
    let rig = Rig::new("set-repos").await?;
    let a = &rig.a;
    rig.blueprints(a, PLAIN).await?;
    let short = rig.repository(a, "x", json!({})).await?;
    let long = rig.repository(a, "x-y", json!({})).await?;
    let label = async |name, tier: Value| {
        a.merge::<Repository>(name, json!({"metadata": {"labels": {"tier": tier}}})).await
    };
    label("x", json!("edge")).await?;
    let operator = rig.run_with(&[NO_DELAY]).await?;

    // Two of these would share a name, and one would have a slash in it.
    let listed = json!([
        {"name": "x", "packageNames": ["y-z", "apps/shop", "plain"]},
        {"name": "x-y", "packageNames": ["z"]},
    ]);
    let owner = set(a, "listed", json!({"targets": [{"repositories": listed}]})).await?;
    let places = ["x/y-z", "x/apps/shop", "x/plain", "x-y/z"];
    let children = keeps(a, "listed", &places).await?;
    for child in children.values() {
        current(a, &child.name_any()).await?;
    }
    has_ref(&short, &draft("apps/shop", 1)).await?;
    has_ref(&long, &draft("z", 1)).await?;
    let plain = &children["x/plain"];
    assert_eq!(plain.name_any(), "listed-x-plain");
    assert_eq!(plain.labels().get(SET_LABEL), owner.uid().as_ref());
    assert_eq!(plain.finalizers(), [FINALIZER]);
    let reference = &plain.owner_references()[0];
    assert_eq!((Some(&reference.uid), reference.controller), (owner.uid().as_ref(), Some(true)));
    let status = says(a, "listed", "Reconciled", "").await?.status.unwrap();
    assert_eq!(status.variants, Some(4));

    let edit = json!({"spec": {"labels": {"by": "hand"}}});
    a.merge::<PackageVariant>("listed-x-plain", edit).await?;
    a.sees("listed-x-plain", EVENTUALLY, |variant: &PackageVariant| variant.spec == plain.spec)
        .await?;
    a.delete::<PackageVariant>("listed-x-plain").await?;
    a.sees("listed-x-plain", EVENTUALLY, |variant: &PackageVariant| variant.uid() != plain.uid())
        .await?;
    current(a, "listed-x-plain").await?;
    has_ref(&short, &draft("plain", 1)).await?;

    let tiered =
        json!({"matchExpressions": [{"key": "tier", "operator": "In", "values": ["edge"]}]});
    set(a, "tiered", json!({"targets": [{"repositorySelector": tiered}]})).await?;
    keeps(a, "tiered", &["x/web"]).await?;
    has_ref(&short, &draft("web", 1)).await?;
    label("x-y", json!("edge")).await?;
    label("x", Value::Null).await?;
    keeps(a, "tiered", &["x-y/web"]).await?;
    lacks_ref(&short, &draft("web", 1)).await?;
    current(a, "tiered-x-y-web").await?;

    // The one that has the longer name keeps it when the shorter is free again.
    let fewer = json!([{"name": "x-y", "packageNames": ["z"]}]);
    set(a, "listed", json!({"targets": [{"repositories": fewer}]})).await?;
    assert_eq!(keeps(a, "listed", &["x-y/z"]).await?["x-y/z"].uid(), children["x-y/z"].uid());
    says(a, "listed", "Reconciled", "").await?;
    assert_eq!(Vec::from_iter(short.refs()?.into_keys()), ["refs/heads/main"]);

    // Nothing is written at rest, nor by an operator that finds everything in order.
    looks(&long, 2).await?;
    let written = || anyhow::Ok((rig.writes()?, short.counts().pushes, long.counts().pushes));
    let before = written()?;
    looks(&long, 2).await?;
    assert_eq!(written()?, before);
    let operator = rig.restart(operator).await?;
    looks(&long, 4).await?;
    let lasting = |(mut writes, short, long): (Vec<String>, _, _)| {
        writes.retain(|write| write.contains("porch"));
        (writes, short, long)
    };
    assert_eq!(lasting(written()?), lasting(before));
    rig.finish(operator).await
}

#[tokio::test]
async fn a_deselected_variant_stays_for_the_removal_delay() -> Result<()> {
    let rig = Rig::new("set-delay").await?;
    let a = &rig.a;
    rig.blueprints(a, PLAIN).await?;
    let label = async |name, tier: &str| {
        a.merge::<Repository>(name, json!({"metadata": {"labels": {"tier": tier}}})).await
    };
    let mut remotes = Vec::new();
    for name in ["east", "north", "west"] {
        remotes.push(rig.repository(a, name, json!({})).await?);
        label(name, name).await?;
    }
    let select = async |tiers: &[&str]| {
        let among =
            json!({"matchExpressions": [{"key": "tier", "operator": "In", "values": tiers}]});
        set(a, "all", json!({"targets": [{"repositorySelector": among}]})).await
    };
    let pending = async |names: &[&str]| {
        let lists_them = |set: &PackageVariantSet| {
            let listed = set.status.iter().flat_map(|status| &status.pending_removal);
            listed.map(|entry| entry.variant.as_str()).eq(names.iter().copied())
        };
        a.sees("all", EVENTUALLY, lists_them).await?;
        anyhow::Ok(says(a, "all", "Reconciled", "").await?.status.unwrap().pending_removal)
    };
    let places = ["east/web", "north/web", "west/web"];
    let state = async || {
        let refs = remotes.iter().map(|remote| remote.refs()).collect::<Result<Vec<_>>>()?;
        anyhow::Ok((uids(&keeps(a, "all", &places).await?), refs))
    };
    let operator = rig.run().await?;
    select(&["east", "north", "west"]).await?;
    for variant in keeps(a, "all", &places).await?.values() {
        current(a, &variant.name_any()).await?;
    }
    let before = state().await?;

    // A typo that still matches something deletes nothing, and a restart keeps the time.
    select(&["east", "north", "wset"]).await?;
    let scheduled = pending(&["all-west-web"]).await?;
    let remove_at = scheduled[0].remove_at.0;
    assert!((3500..=3601).contains(&remove_at.duration_since(Timestamp::now()).as_secs()));
    let operator = rig.restart(operator).await?;
    looks(&remotes[2], 3).await?;
    assert_eq!(pending(&["all-west-web"]).await?, scheduled);
    assert_eq!(state().await?, before);
    let mut events = all::<Event>(a).await?;
    events.retain(|event| event.reason.as_deref() == Some("RemovalScheduled"));
    let [event] = &events[..] else { panic!("{events:?}") };
    assert_eq!(event.type_.as_deref(), Some("Warning"));
    let words = format!("at {remove_at}: all-west-web;");
    assert!(event.message.as_ref().is_some_and(|text| text.contains(&words)), "{event:?}");

    select(&["east", "north", "west"]).await?;
    pending(&[]).await?;
    looks(&remotes[2], 2).await?;
    assert!(!current(a, "all-west-web").await?.annotations().contains_key(UNWANTED_SINCE));
    assert_eq!(state().await?, before);

    // Deleting the variant does not wait.
    label("north", "core").await?;
    pending(&["all-north-web"]).await?;
    a.delete::<PackageVariant>("all-north-web").await?;
    lacks_ref(&remotes[1], &draft("web", 1)).await?;
    pending(&[]).await?;

    // Nothing but the end of the delay wakes this operator.
    rig.finish(operator).await?;
    let operator = rig.run_with(&["--repository-interval=1h", "--removal-delay=5s"]).await?;
    label("west", "core").await?;
    let remove_at = pending(&["all-west-web"]).await?[0].remove_at.0;
    keeps(a, "all", &["east/web"]).await?;
    assert!(Timestamp::now() >= remove_at);
    lacks_ref(&remotes[2], &draft("web", 1)).await?;
    pending(&[]).await?;
    rig.finish(operator).await
}

#[tokio::test]
async fn a_set_follows_the_clusters_of_an_inventory() -> Result<()> {
    let rig = Rig::new("set-fleet").await?;
    let (a, fleet) = (&rig.a, &rig.fleet);
    rig.blueprints(fleet, INJECTED).await?;
    let mut remotes = Vec::new();
    for (name, town) in [("east", "oslo"), ("west", "bergen")] {
        let (repository, open) = (format!("to-{name}"), json!({"writableFrom": [a.namespace]}));
        remotes.push(rig.repository(fleet, &repository, open).await?);
        let team = json!({"metadata": {"annotations": {"team": format!("{name}ern")}}});
        fleet.merge::<Repository>(&repository, team).await?;
        site(fleet, town, &format!("near-{town}")).await?;
    }
    cluster(fleet, "east", json!({"env": "prod", "town": "oslo"})).await?;
    cluster(fleet, "west", json!({"env": "test", "town": "bergen"})).await?;
    let everything = [all_repositories(), all_config_maps(), all_clusters()];
    grant(fleet, a, &everything).await?;
    // Only watches can tell it of what follows.
    let operator = rig.run_with(&["--repository-interval=1h", NO_DELAY]).await?;

    let template = json!({
        "downstream": {
            "namespace": fleet.namespace,
            "repoExpr": "'to-' + repoDefault",
            "packageExpr": "packageDefault + '-' + target.name",
        },
        "labels": {"town": "none", "fixed": "yes"},
        "labelExprs": [{"key": "town", "valueExpr": "target.labels['town']"}],
        "annotationExprs": [{"keyExpr": "repository.name", "valueExpr": "upstream.name"}],
        "packageContext": {
            "dataExprs": [{"key": "team", "valueExpr": "repository.annotations['team']"}],
            "removeKeyExprs": ["target.namespace"],
        },
        "injectors": [{"nameExpr": "target.labels.town", "namespace": fleet.namespace}],
        "pipeline": {"mutators": [{
            "image": "set-annotations:v0.1.4",
            "configMapExprs": [{"key": "cluster", "valueExpr": "target.name"}],
        }]},
    });
    let selecting = |selector: Value| {
        let target = json!({"objectSelector": selector, "template": template});
        json!({"upstream": {"namespace": fleet.namespace}, "targets": [target]})
    };
    let [east, west] = ["to-east/web-east", "to-west/web-west"];
    set(a, "prod", selecting(clusters_in(fleet))).await?;
    says(a, "prod", "Reconciled", "").await?;
    let expected = json!({
        "upstream": {"repo": "blueprints", "namespace": fleet.namespace, "package": "web", "revision": 1},
        "downstream": {"repo": "to-east", "namespace": fleet.namespace, "package": "web-east"},
        "labels": {"town": "oslo", "fixed": "yes"},
        "annotations": {"to-east": "blueprints.web.v1"},
        "packageContext": {"data": {"team": "eastern"}, "removeKeys": [fleet.namespace]},
        "injectors": [{"name": "oslo", "namespace": fleet.namespace}],
        "pipeline": {"mutators": [{"image": "set-annotations:v0.1.4", "configMap": {"cluster": "east"}}]},
    });
    assert_eq!(json!(keeps(a, "prod", &[east]).await?[east].spec), expected);
    let in_east = async |file: &str, words| {
        holds(&remotes[0], &draft("web-east", 1), &format!("web-east/{file}"), words).await
    };
    in_east("site.yaml", "near-oslo").await?;
    in_east("settings.yaml", "cluster: ").await?;
    in_east("package-context.yaml", "team: eastern").await?;

    // A selected object, an injected one and a Repository are each watched.
    cluster(fleet, "east", json!({"env": "prod", "town": "bergen"})).await?;
    in_east("site.yaml", "near-bergen").await?;
    site(fleet, "bergen", "by-the-sea").await?;
    in_east("site.yaml", "by-the-sea").await?;
    let team = json!({"metadata": {"annotations": {"team": "coastal"}}});
    fleet.merge::<Repository>("to-east", team).await?;
    in_east("package-context.yaml", "team: coastal").await?;
    cluster(fleet, "west", json!({"env": "prod", "town": "bergen"})).await?;
    let both = uids(&keeps(a, "prod", &[east, west]).await?);
    current(a, "prod-to-west-web-west").await?;

    // A cluster that it can no longer see is not one that has gone. The change to the other shows
    // that the set has been worked out under the narrower grant.
    let only_east = overlay(all_clusters(), json!({"name": "east"}));
    fleet.withdraw(a).await?;
    says(a, "prod", "RefNotPermitted", "").await?;
    grant(fleet, a, &[all_repositories(), all_config_maps(), only_east]).await?;
    cluster(fleet, "east", json!({"env": "prod", "town": "oslo"})).await?;
    in_east("site.yaml", "near-oslo").await?;
    assert_eq!(uids(&keeps(a, "prod", &[east, west]).await?), both);
    grant(fleet, a, &[all_repositories(), all_config_maps()]).await?;
    let status = says(a, "prod", "RefNotPermitted", "ClusterProfile").await?.status.unwrap();
    let refused = json!({"group": "multicluster.x-k8s.io", "kind": "ClusterProfile", "namespace": fleet.namespace});
    assert_eq!(json!(status.refused_reference), refused);
    assert_eq!(uids(&keeps(a, "prod", &[east, west]).await?), both);
    grant(fleet, a, &everything).await?;
    assert_eq!(says(a, "prod", "Reconciled", "").await?.status.unwrap().refused_reference, None);
    assert_eq!(uids(&keeps(a, "prod", &[east, west]).await?), both);

    set(a, "prod", selecting(overlay(clusters_in(fleet), json!({"name": "west"})))).await?;
    keeps(a, "prod", &[west]).await?;
    lacks_ref(&remotes[0], &draft("web-east", 1)).await?;

    // A selector that matches nothing is taken for a mistake.
    let last = (uids(&keeps(a, "prod", &[west]).await?), remotes[1].refs()?);
    set(a, "prod", selecting(overlay(clusters_in(fleet), json!({"name": "wset"})))).await?;
    says(a, "prod", "NoMatchingTargets", "its variants are kept").await?;
    assert_eq!((uids(&keeps(a, "prod", &[west]).await?), remotes[1].refs()?), last);
    a.delete::<PackageVariantSet>("prod").await?;
    keeps(a, "prod", &[]).await?;
    lacks_ref(&remotes[1], &draft("web-west", 1)).await?;
    rig.finish(operator).await
}

#[tokio::test]
async fn a_failing_target_keeps_its_variant_and_blocks_no_other() -> Result<()> {
    let rig = Rig::new("set-fail").await?;
    let a = &rig.a;
    rig.blueprints(a, PLAIN).await?;
    rig.repository(a, "edge", json!({})).await?;
    let operator = rig.run_with(&["--repository-interval=1h", NO_DELAY]).await?;
    let labels =
        |more| overlay(json!({"env": "prod", "repo": "edge", "app": "web", "size": "s"}), more);
    let template = json!({
        "downstream": {"repoExpr": "target.labels.repo", "packageExpr": "target.labels.app + '-' + target.name"},
        "labelExprs": [{"key": "size", "valueExpr": "target.labels.size"}],
    });
    let target = json!({"objectSelector": clusters_in(a), "template": template});
    cluster(a, "ill", labels(json!({}))).await?;
    set(a, "all", json!({"targets": [target]})).await?;
    let first = uids(&keeps(a, "all", &["edge/web-ill"]).await?);

    let faults = [
        (json!({"size": null}), "ValidationError", "target.labels.size"),
        (json!({"app": null}), "ValidationError", "target.labels.app"),
        (json!({"repo": null}), "ValidationError", "target.labels.repo"),
        (json!({"repo": "later"}), "UnexpectedError", "there is no Repository"),
    ];
    for (fault, reason, words) in faults {
        cluster(a, "ill", labels(fault)).await?;
        says(a, "all", reason, words).await?;
        cluster(a, "well", labels(json!({}))).await?;
        keeps(a, "all", &["edge/web-ill", "edge/web-well"]).await?;
        a.delete::<ClusterProfile>("well").await?;
        assert_eq!(uids(&keeps(a, "all", &["edge/web-ill"]).await?), first, "{words}");
    }
    // A set that has failed is tried again when what it lacked is there.
    rig.repository(a, "later", json!({})).await?;
    let moved = uids(&keeps(a, "all", &["later/web-ill"]).await?);
    says(a, "all", "Reconciled", "").await?;

    cap::operator(&operator, cap::SMALL)?;
    let grown =
        |times| format!("['{}']{}[0]", "x".repeat(1024), ".map(s, s + s + s + s)".repeat(times));
    let digits = "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9].all(n, ";
    let endless = format!("{}true{} ? 'a' : 'b'", digits.repeat(12), ")".repeat(12));
    // Seven steps make 16 MiB, and eight 64 MiB.
    let size = format!("string(size({}))", grown(7));
    let exprs = json!({"template": {"labelExprs": [{"key": "size", "valueExpr": size}]}});
    set(a, "all", json!({"targets": [overlay(target.clone(), exprs)]})).await?;
    says(a, "all", "Reconciled", "").await?;
    let sized = |variant: &PackageVariant| {
        variant.spec.labels.get("size").is_some_and(|size| size == "16777216")
    };
    a.sees(
        &keeps(a, "all", &["later/web-ill"]).await?["later/web-ill"].name_any(),
        EVENTUALLY,
        sized,
    )
    .await?;
    for (package, costly) in [("one", grown(8)), ("one", grown(12)), ("two", endless)] {
        let exprs = json!({"template": {"labelExprs": [{"key": "size", "valueExpr": costly}]}});
        let other = json!({"repositories": [{"name": "edge", "packageNames": ["one", package]}]});
        set(a, "all", json!({"targets": [overlay(target.clone(), exprs), other]})).await?;
        says(a, "all", "LimitExceeded", "targets[0]").await?;
        says(a, "all", "LimitExceeded", "limit of 64 MiB or 5 s").await?;
        current(a, &format!("all-edge-{package}")).await?;
    }
    let kept = keeps(a, "all", &["edge/one", "edge/two", "later/web-ill"]).await?;
    assert_eq!(uids(&kept)[2..], moved);
    rig.finish(operator).await
}

#[tokio::test]
async fn a_set_that_cannot_be_worked_out_says_why_and_makes_nothing() -> Result<()> {
    let rig = Rig::new("set-bad").await?;
    let a = &rig.a;
    let blueprints = rig.blueprints(a, PLAIN).await?;
    blueprints.commit(&draft("web", 1), Some("main"), "Begin", &[Change::write("web/a", "a")])?;
    rig.repository(a, "edge", json!({})).await?;
    let operator = rig.run().await?;
    cap::operator(&operator, 80)?;

    let edge = json!({"repositories": [{"name": "edge"}]});
    let with = |more| json!({"targets": [overlay(edge.clone(), more)]});
    let of = |upstream| json!({"upstream": upstream, "targets": [edge]});
    let packages = |range: std::ops::Range<u32>| {
        let names = Vec::from_iter(range.map(|n| format!("p{n}")));
        json!({"repositories": [{"name": "edge", "packageNames": names}]})
    };
    let unknown = json!({"objectSelector": {"apiVersion": "example.com/v1", "kind": "Site"}});
    let unsure = json!({"repositorySelector": {"matchLabels": {"a b": "c"}}});
    let early = json!({"template": {"downstream": {"repoExpr": "repository.name"}}});
    let cases = [
        (json!({"targets": []}), "ValidationError", "targets is empty"),
        (with(json!({"repositorySelector": {}})), "ValidationError", "exactly one of"),
        (with(early), "ValidationError", "repository.name"),
        (json!({"targets": [unsure]}), "ValidationError", "the selector is not valid"),
        (json!({"targets": [unknown]}), "NoMatchingTargets", "install its CRD"),
        (of(json!({"revision": 2})), "UpstreamNotFound", ""),
        // Neither is bound to the draft that is there.
        (of(json!({"revision": null, "workspaceName": "other"})), "UpstreamNotFound", ""),
        (
            of(json!({"revision": null, "workspaceName": "packagevariant-1"})),
            "UpstreamNotFound",
            "",
        ),
        (json!({"targets": [packages(0..10_001)]}), "LimitExceeded", "10,000"),
        (
            json!({"targets": [packages(0..5_000), packages(5_000..10_001)]}),
            "LimitExceeded",
            "10,000",
        ),
    ];
    for (index, (spec, reason, words)) in cases.into_iter().enumerate() {
        let name = format!("bad-{index}");
        set(a, &name, spec).await?;
        says(a, &name, reason, words).await?;
        has::<PackageVariantSet>(a, &name, STALLED, reason, words).await?;
        a.delete::<PackageVariantSet>(&name).await?;
    }
    assert_eq!(all::<PackageVariant>(a).await?.len(), 0);
    rig.finish(operator).await
}
