//! Copies in other namespaces: by selector for the platform team, and by grant for the others.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::jiff::Timestamp;
use kube::api::ListParams;
use kube::{Api, ResourceExt};
use lanyard_api::gateway::{ALLOW, ALLOW_WRITE, ReferenceGrant};
use lanyard_api::lanyard::{DeliveryRecord, HUB, SyncedSecret};
use lanyard_authority::peers::PEER;
use lanyard_sandbox::{Cluster, Instance, wait};
use serde_json::{Value, json};

use crate::fixture::{Fixture, all_clusters, message, password};
use crate::fleet::{self, EVENTUALLY, create_namespaces};
use crate::test_namespace::TestNamespace;

const PULL: &str = "registry";

/// Creates a namespace with `labels`, or replaces the labels that this gave it before.
async fn label(cluster: &Cluster, name: &str, labels: Value) -> Result<()> {
    let metadata = json!({"name": name, "labels": labels});
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
    cluster.apply(&namespace.to_string()).await
}

/// Waits until just the namespaces `expected` of `cluster` have a Secret called `name`.
async fn held_in(cluster: &Cluster, name: &str, expected: &[&str]) -> Result<()> {
    let secrets = Api::<Secret>::all(cluster.client()?);
    let named = ListParams::default().fields(&format!("metadata.name={name}"));
    let expected = BTreeSet::from_iter(expected.iter().map(|&namespace| namespace.to_owned()));
    wait::until(&format!("{name} on {}", cluster.name()), EVENTUALLY, async || {
        let listed = secrets.list(&named).await?;
        let found = BTreeSet::from_iter(listed.iter().filter_map(ResourceExt::namespace));
        ensure!(found == expected, "it is in {found:?}, not in {expected:?}");
        Ok(())
    })
    .await
}

/// Applies `spec`, which must differ from the last one, and returns the refusal that it gets.
async fn refusal(team: &TestNamespace<'_>, name: &str, spec: &Value) -> Result<String> {
    team.ask(name, spec.clone()).await?;
    Ok(message(&team.synced(name, "RefNotPermitted", EVENTUALLY).await?).to_owned())
}

#[tokio::test]
async fn a_pull_secret_reaches_later_namespaces_everywhere_and_a_tenant_cannot_do_the_same()
-> Result<()> {
    let (hub, east, west) = tokio::try_join!(
        fleet::start_member("hub"),
        fleet::start_member("east"),
        fleet::start_member("west"),
    )?;
    // Only its namespaces and its store are used, since a watch list cannot name a later namespace.
    let fixture = Fixture::new("everywhere", &hub, fleet::vault().await, &[]).await?;
    fixture.instance.admin(&["uninstall"]).await?.success()?;
    let flags = ["--inventory-namespaces=everywhere-fleet", "--platform-namespaces=everywhere-a"];
    let instance = Instance::install(fleet::binary(), &hub, "unlisted", &flags).await?;
    let (platform, tenant, inventory) = (&fixture.a, &fixture.b, &fixture.fleet);
    let (clusters, own) = ([&hub, &east, &west], platform.namespace.as_str());
    let everywhere = async |namespaces: &[&str]| -> Result<()> {
        held_in(&hub, PULL, &[namespaces, &[own]].concat()).await?;
        held_in(&east, PULL, namespaces).await?;
        held_in(&west, PULL, namespaces).await
    };

    create_namespaces(&west, &["early"]).await?;
    instance.add_cluster(&east, &["--all-namespaces"]).await?;
    instance.add_cluster(&west, &["--namespaces=early"]).await?;
    let reserved =
        ["kube-system", "lanyard-access", instance.namespace(), inventory.namespace.as_str()];
    for cluster in clusters {
        for name in reserved.into_iter().chain(["early", "leaving"]) {
            label(cluster, name, json!({"registry": "true"})).await?;
        }
        label(cluster, "peer", json!({"registry": "true", PEER: "consumer"})).await?;
    }
    fixture.put(PULL, json!({"username": "puller", "password": password(1)})).await?;
    fixture.source(tenant).await?;
    for team in [platform, tenant] {
        inventory.grant(team, all_clusters()).await?;
    }
    let mut spec = json!({
        "from": [{"sourceRef": {"name": "vault"}, "path": PULL}],
        "target": {"registries": [{"server": "registry.example"}]},
        "clusters": {"namespace": inventory.namespace},
        "namespaces": {"selector": {"matchLabels": {"registry": "true"}}},
    });
    platform.ask(PULL, spec.clone()).await?;
    let operator = instance.run(&["--log-level=debug"]).await?;

    // The cluster that is bound in one namespace fails alone, and gets no copy even there.
    let failing = json!([{"name": "west", "reason": "Forbidden"}]);
    platform.has_status(PULL, json!({"clusters": {"current": 1, "failing": failing}})).await?;
    platform.says(PULL, "--all-namespaces").await?;
    held_in(&east, PULL, &["early", "leaving"]).await?;
    held_in(&west, PULL, &[]).await?;
    instance.add_cluster(&west, &["--all-namespaces"]).await?;
    platform.synced(PULL, "Synced", EVENTUALLY).await?;
    everywhere(&["early", "leaving"]).await?;

    // The tenant has the same source and the same clusters.
    let refused = refusal(tenant, "same", &spec).await?;
    assert!(refused.contains("--platform-namespaces"), "{refused}");
    let mut guess = spec.clone();
    guess["namespaces"] = json!({"names": ["late"]});
    guess["target"]["local"] = false.into();
    let while_absent = refusal(tenant, "guess", &guess).await?;

    for cluster in clusters {
        label(cluster, "late", json!({"registry": "true"})).await?;
    }
    everywhere(&["early", "late", "leaving"]).await?;
    let counts = json!({"selected": 2, "current": 2, "copies": 9});
    platform.has_status(PULL, json!({"revision": 1, "clusters": counts})).await?;
    guess["target"]["labels"] = json!({"attempt": "second"});
    assert_eq!(refusal(tenant, "guess", &guess).await?, while_absent);
    let original = platform.data(PULL).await?.context("the hub has no Secret")?;
    assert!(original[".dockerconfigjson"].contains(&password(1)));
    for cluster in clusters {
        let copy = TestNamespace::new(cluster, "late").data(PULL).await?;
        assert_eq!(copy.as_ref(), Some(&original), "on {}", cluster.name());
        for name in ["same", "guess"] {
            held_in(cluster, name, &[]).await?;
        }
    }

    // A deselected namespace keeps its copy for the default hour, or for what the spec says.
    for cluster in clusters {
        label(cluster, "leaving", json!({"registry": "false"})).await?;
    }
    let pending = json!({"namespace": "leaving", "secret": PULL});
    let status =
        platform.has_status(PULL, json!({"pendingRemoval": [pending, pending, pending]})).await?;
    let removals = &status.pending_removal;
    let places = BTreeSet::from_iter(removals.iter().filter_map(|it| it.cluster.as_deref()));
    assert_eq!(places, BTreeSet::from([HUB, "east", "west"]));
    everywhere(&["early", "late", "leaving"]).await?;
    let marked = TestNamespace::new(&west, "leaving").secret(PULL).await?;
    let since: Timestamp = marked.annotations()["lanyard.dev/unwanted-since"].parse()?;
    assert!(removals.iter().any(|it| it.remove_at.0 == since + Duration::from_secs(3600)));
    spec["target"]["removalDelay"] = "3s".into();
    platform.ask(PULL, spec).await?;
    everywhere(&["early", "late"]).await?;
    assert!(Timestamp::now() >= since + Duration::from_secs(3), "it was removed early");
    platform.has_status(PULL, json!({"pendingRemoval": null, "clusters": {"copies": 6}})).await?;

    // The Secret beside the SyncedSecret is left to the garbage collector, which this hub lacks.
    platform.delete::<SyncedSecret>(PULL).await?;
    everywhere(&[]).await?;
    assert_eq!(platform.secret(PULL).await?.owner_references().len(), 1);
    let records = TestNamespace::new(&hub, instance.namespace());
    records.lacks::<DeliveryRecord>(&format!("{own}.{PULL}"), EVENTUALLY).await?;
    fixture.finish(operator).await
}

#[tokio::test]
async fn another_team_gets_a_copy_only_by_its_grant_and_never_loses_its_own_secret() -> Result<()> {
    let fixture = Fixture::shared("team-grant").await?;
    let (a, b) = (&fixture.a, &fixture.b);
    let a_east = fixture.join_with(fleet::east().await, &["--allow-adoption"]).await?;
    let a_west = fixture.join(fleet::west().await).await?;
    let (b_east, b_west) = (b.on(a_east.cluster), b.on(a_west.cluster));
    let mut only_east = all_clusters();
    only_east["name"] = "east".into();
    fixture.fleet.grant(a, all_clusters()).await?;
    fixture.fleet.grant(b, only_east).await?;
    let operator = fixture.run().await?;
    // Team a's own copies go on, whatever becomes of team b's.
    let arrives = async |version: u32| -> Result<()> {
        for ns in [a, &a_east, &a_west] {
            ns.has_password("db", version, EVENTUALLY).await?;
        }
        let done = json!({"revision": version, "clusters": {"current": 2}});
        a.has_status("db", done).await.map(drop)
    };

    let mut spec = json!({
        "target": {"removalDelay": "0s"},
        "clusters": fixture.prod(),
        "namespaces": {"names": [a.namespace, b.namespace]},
    });
    let while_absent = refusal(a, "db", &spec).await?;
    assert!(while_absent.contains("team-grant-b needs a ReferenceGrant"), "{while_absent}");
    arrives(1).await?;
    assert_eq!([b.data("db").await?, b_east.data("db").await?], [None, None]);
    let theirs = json!({"stringData": {"password": password(99)}});
    b.apply::<Secret>("db", theirs.clone()).await?;
    spec["target"]["adopt"] = true.into();
    assert_eq!(refusal(a, "db", &spec).await?, while_absent);

    // This grant is the one that a secretRef to their Secret needs, even while that is missing.
    b.delete::<Secret>("db").await?;
    b.grant(a, json!({"group": "", "kind": "Secret", "name": "db"})).await?;
    fixture.rotate(2).await?;
    arrives(2).await?;
    a.says("db", "allows only reading").await?;
    assert_eq!([b.data("db").await?, b_east.data("db").await?], [None, None]);

    let on_hub: Secret = b.apply("db", theirs.clone()).await?;
    let on_east: Secret = b_east.apply("db", theirs).await?;
    let to_write = json!({"metadata": {"annotations": {ALLOW: ALLOW_WRITE}}});
    b.merge::<ReferenceGrant>(&a.namespace, to_write).await?;
    let conflict = json!({"reason": "SecretConflict"});
    let status = a.has_status("db", json!({"clusters": {"failing": [conflict, conflict]}})).await?;
    for failing in status.clusters.context("no clusters")?.failing {
        assert!(failing.message.contains("does not reach another team's namespace"), "{failing:?}");
    }
    assert_eq!([b.secret("db").await?, b_east.secret("db").await?], [on_hub, on_east]);

    for ns in [b, &b_east] {
        ns.delete::<Secret>("db").await?;
    }
    fixture.rotate(3).await?;
    arrives(3).await?;
    a.synced("db", "Synced", EVENTUALLY).await?;
    for ns in [b, &b_east] {
        ns.still_has_password("db", 3).await?;
    }

    b.withdraw(a).await?;
    a.synced("db", "RefNotPermitted", EVENTUALLY).await?;
    fixture.rotate(4).await?;
    arrives(4).await?;
    a.has_status("db", json!({"pendingRemoval": null, "clusters": {"stranded": 2}})).await?;
    for ns in [b, &b_east] {
        ns.still_has_password("db", 3).await?;
    }
    assert_eq!(b_west.data("db").await?, None, "team b was never granted this cluster");
    fixture.finish(operator).await
}
