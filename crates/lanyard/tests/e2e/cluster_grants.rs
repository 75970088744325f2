//! ClusterGrants give teams clusters by label, and each team can list its own.

use anyhow::Result;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::api::rbac::v1::RoleBinding;
use kube::Api;
use lanyard_api::lanyard::{ClusterGrant, GrantedClusters, SyncedSecret};
use lanyard_sandbox::Cluster;
use serde_json::{Value, json};

use crate::fixture::{Fixture, message};
use crate::fleet::{self, EVENTUALLY};
use crate::test_namespace::TestNamespace;

const GRANT: &str = "teams";

async fn grant(
    place: &TestNamespace<'_>,
    teams: &[&TestNamespace<'_>],
    selector: Value,
) -> Result<()> {
    let names = Vec::from_iter(teams.iter().map(|team| &team.namespace));
    let spec = json!({"spec": {"namespaces": names, "clusterSelector": selector}});
    place.apply::<ClusterGrant>(GRANT, spec).await.map(drop)
}

/// Waits until `team` is shown just the clusters `expected`.
async fn shown(fixture: &Fixture<'_>, team: &TestNamespace<'_>, expected: &[&str]) -> Result<()> {
    let is_expected = |granted: &GrantedClusters| {
        let mut names = Vec::from_iter(granted.spec.groups.iter().flat_map(|group| &group.names));
        names.sort();
        names.into_iter().map(String::as_str).eq(expected.iter().copied())
    };
    team.sees(&fixture.fleet.namespace, EVENTUALLY, is_expected).await.map(drop)
}

#[tokio::test]
async fn one_line_gives_a_team_the_staging_clusters_and_a_label_deletes_nothing() -> Result<()> {
    let fixture = Fixture::shared("label-grant").await?;
    let (a, b, inventory) = (&fixture.a, &fixture.b, &fixture.fleet);
    let east = fixture.join_with(fleet::east().await, &["--label=tier=staging"]).await?;
    let west = fixture.join(fleet::west().await).await?;
    let (b_east, b_west) = (b.on(east.cluster), b.on(west.cluster));
    fixture.source(b).await?;
    let operator = fixture.run().await?;

    // Both teams select both clusters, and only team a is granted one.
    let staging = json!({"matchLabels": {"tier": "staging"}});
    let spec = json!({"clusters": fixture.prod(), "target": {"removalDelay": "0s"}});
    grant(inventory, &[a], staging.clone()).await?;
    grant(b, &[b], json!({})).await?;
    a.ask("db", spec.clone()).await?;
    b.ask("db", spec).await?;
    a.synced("db", "Synced", EVENTUALLY).await?;
    east.still_has_password("db", 1).await?;
    shown(&fixture, a, &["east"]).await?;

    // Team b's own grant does nothing, and its refusal does not tell which clusters exist.
    let mut nowhere = fixture.prod();
    nowhere["selector"] = json!({"matchLabels": {"env": "nowhere"}});
    b.ask("guess", json!({"clusters": nowhere})).await?;
    let present = b.synced("db", "RefNotPermitted", EVENTUALLY).await?;
    let absent = b.synced("guess", "RefNotPermitted", EVENTUALLY).await?;
    let refusal = message(&present);
    assert_eq!(refusal, message(&absent));
    assert!(
        refusal.contains("a ReferenceGrant") && refusal.contains("a ClusterGrant"),
        "{refusal}"
    );
    assert!(b.api::<GrantedClusters>().list(&Default::default()).await?.items.is_empty());
    for ns in [&west, &b_east, &b_west] {
        assert_eq!(ns.data("db").await?, None);
    }

    grant(inventory, &[a, b], staging).await?;
    b.synced("db", "Synced", EVENTUALLY).await?;
    b_east.still_has_password("db", 1).await?;
    assert_eq!(b_west.data("db").await?, None);

    // One cluster joins the grant by a label, and the other leaves it.
    for (cluster, tier) in [("west", "staging"), ("east", "live")] {
        let labels = json!({"metadata": {"labels": {"tier": tier}}});
        fixture.own().merge::<Secret>(&fixture.credential(cluster), labels).await?;
        west.has_password("db", 1, EVENTUALLY).await?;
    }
    a.sees("db", EVENTUALLY, |synced: &SyncedSecret| {
        message(synced).contains("no longer updated on 1 cluster")
    })
    .await?;
    fixture.rotate(2).await?;
    west.has_password("db", 2, EVENTUALLY).await?;
    shown(&fixture, a, &["west"]).await?;

    inventory.delete::<ClusterGrant>(GRANT).await?;
    a.synced("db", "RefNotPermitted", EVENTUALLY).await?;
    a.lacks::<GrantedClusters>(&inventory.namespace, EVENTUALLY).await?;
    east.still_has_password("db", 1).await?;
    west.still_has_password("db", 2).await?;
    fixture.finish(operator).await
}

#[tokio::test]
async fn a_mistyped_grant_is_refused_and_a_tenant_may_only_read_its_list() -> Result<()> {
    let fixture = Fixture::shared("grant-schema").await?;
    let (a, inventory) = (&fixture.a, &fixture.fleet);
    let example = include_str!("../../../../examples/cluster-grant.yaml");
    let namespace = format!("namespace: {}", inventory.namespace);
    fixture.hub.apply(&example.replace("namespace: fleet", &namespace)).await?;
    let not_in = |values: Value| json!([{"key": "env", "operator": "NotIn", "values": values}]);
    let both = json!({"matchLabels": {"a": "b"}, "matchExpressions": not_in(json!(["prod"]))});
    grant(inventory, &[a], both).await?;

    // Most of these would grant every cluster if the API server dropped what it does not know.
    for selector in [
        Value::Null,
        json!({"env": "staging"}),
        json!({"matchLabel": {"env": "staging"}}),
        json!({"matchLabels": {"a": "b"}, "matchExpression": not_in(json!(["prod"]))}),
        json!({"matchExpressions": not_in(json!([]))}),
        json!({"matchExpressions": not_in(json!(["prod,live"]))}),
        json!({"matchExpressions": [{"key": "env", "operator": "Is"}]}),
    ] {
        let refusal = grant(inventory, &[a], selector.clone()).await.unwrap_err();
        assert!(format!("{refusal:#}").contains("clusterSelector"), "{selector}: {refusal:#}");
    }
    let everyone = json!({"spec": {"namespaces": ["*"], "clusterSelector": {}}});
    assert!(inventory.apply::<ClusterGrant>("everyone", everyone).await.is_err());

    let (user, group) = ("grant-schema-tenant", "rbac.authorization.k8s.io");
    for part in ["view", "edit"] {
        let role = format!("{}:{part}", fixture.name());
        let binding = json!({
            "roleRef": {"apiGroup": group, "kind": "ClusterRole", "name": role},
            "subjects": [{"apiGroup": group, "kind": "User", "name": user}],
        });
        a.apply::<RoleBinding>(part, binding).await?;
    }
    let kubeconfig = std::fs::read(fixture.hub.user_kubeconfig(user, &[])?)?;
    let client = Cluster::client_from(&kubeconfig).await?;
    let lists = Api::<GrantedClusters>::namespaced(client.clone(), &a.namespace);
    lists.list(&Default::default()).await?;
    let own_list = GrantedClusters::new("own", Default::default());
    let spec = inventory.api::<ClusterGrant>().get(GRANT).await?.spec;
    let grants = Api::<ClusterGrant>::namespaced(client, &a.namespace);
    for refusal in [
        lists.create(&Default::default(), &own_list).await.unwrap_err(),
        grants.create(&Default::default(), &ClusterGrant::new("own", spec)).await.unwrap_err(),
    ] {
        assert!(refusal.to_string().contains("forbidden"), "{refusal}");
    }
    Ok(())
}
