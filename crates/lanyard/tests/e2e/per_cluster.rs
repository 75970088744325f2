//! Paths and templates that give each cluster its own value.

use anyhow::Result;
use k8s_openapi::api::core::v1::Secret;
use lanyard_api::lanyard::SecretSource;
use lanyard_api::multicluster::ClusterProfile;
use lanyard_sandbox::relay::Relay;
use serde_json::json;

use crate::access::health;
use crate::fixture::{Fixture, all_clusters, password};
use crate::fleet::{self, EVENTUALLY};
use crate::test_namespace::TestNamespace;

/// Waits until a cluster has the password `version`, and the URL for its own name and `region`.
async fn has_own_value(ns: &TestNamespace<'_>, region: &str, version: u32) -> Result<()> {
    let value = password(version);
    let url = format!("db://{}:{value}@{region}", ns.cluster.name());
    ns.holds("db", &[("password", value.as_str()), ("url", url.as_str())], EVENTUALLY).await
}

#[tokio::test]
async fn each_path_is_read_once_stays_under_the_prefix_and_changes_only_its_clusters() -> Result<()>
{
    let fixture = Fixture::shared("regions").await?;
    let (team, vault) = (&fixture.a, fixture.vault);
    let east = fixture.join_with(fleet::east().await, &["--label=region=eu"]).await?;
    let west = fixture.join(fleet::west().await).await?;
    fixture.fleet.grant(team, all_clusters()).await?;
    fixture.put("eu/db", json!({"password": password(1)})).await?;
    fixture.put("us/db", json!({"password": password(2)})).await?;
    vault.put("secret", "regions-neighbour/db", &json!({"password": password(99)})).await?;

    // With this token, only pathPrefix keeps the neighbour's item out of reach. Nothing is polled.
    let relay = Relay::to(vault.address())?;
    team.apply::<Secret>("root", json!({"stringData": {"token": vault.root_token()}})).await?;
    let source = json!({"address": relay.url(), "auth": {"tokenSecretRef": {"name": "root"}}});
    fixture.source_with(team, "vault", source).await?;
    team.merge::<SecretSource>("vault", json!({"spec": {"refreshInterval": "24h"}})).await?;
    let reads = || {
        let paths = relay.requests().into_iter().map(|request| request.path);
        Vec::from_iter(paths.filter(|path| path.starts_with("/v1/secret/data/")))
    };
    let move_west = async |region: &str| -> Result<()> {
        let labels = json!({"metadata": {"labels": {"region": region}}});
        fixture.fleet.merge::<ClusterProfile>("west", labels).await.map(drop)
    };
    let west_fails = |reason: &str| json!({"clusters": {"current": 1, "failing": [{"name": "west", "reason": reason}]}});

    let url = "db://{{ cluster.name }}:{{ password }}@{{ cluster.labels.region }}";
    let spec = json!({
        "from": [{"sourceRef": {"name": "vault"}, "path": "{{ cluster.labels.region }}/db"}],
        "target": {"template": {"url": url}},
        "clusters": fixture.prod(),
    });
    team.ask("db", spec).await?;
    let operator = fixture.run().await?;
    team.has_status("db", west_fails("ClusterLabelMissing")).await?;
    team.says("db", "the cluster has no label region").await?;
    has_own_value(&east, "eu", 1).await?;
    assert_eq!(west.data("db").await?, None);
    let in_east = east.secret("db").await?;

    // Two clusters with one path share its read.
    health(&fixture, "west", "Healthy").await?;
    for (region, version) in [("eu", 1), ("us", 2)] {
        move_west(region).await?;
        has_own_value(&west, region, version).await?;
        team.synced("db", "Synced", EVENTUALLY).await?;
    }
    assert_eq!(reads(), ["/v1/secret/data/regions/eu/db", "/v1/secret/data/regions/us/db"]);

    fixture.put("us/db", json!({"password": password(3)})).await?;
    team.lanyard("sync db --wait --timeout 60s").await?.success()?;
    has_own_value(&west, "us", 3).await?;
    let groups = json!([
        {"state": "Current", "revision": 1, "clusters": ["east"]},
        {"state": "Current", "revision": 3, "clusters": ["west"]},
    ]);
    let sources = json!([{"path": "eu/db", "version": "1"}, {"path": "us/db", "version": "2"}]);
    let status = json!({"revision": 3, "sources": sources, "clusters": {"revisions": groups}});
    team.has_status("db", status).await?;

    // Lanyard relies on the API server to refuse the first two.
    for region in ["..", "eu/../../regions-neighbour"] {
        let refusal = move_west(region).await.unwrap_err();
        assert!(refusal.to_string().contains("metadata.labels"), "{refusal}");
    }
    move_west("regions-neighbour").await?;
    team.has_status("db", west_fails("ItemNotFound")).await?;
    has_own_value(&west, "us", 3).await?;
    assert!(
        reads().iter().all(|path| path.starts_with("/v1/secret/data/regions/")),
        "{:?}",
        reads()
    );

    assert_eq!(east.secret("db").await?, in_east, "a change in another region rewrote it");
    assert_eq!(team.data("db").await?, None, "the hub has no value of its own");
    fixture.finish(operator).await
}
