//! The publisher against an in-memory hub, on a paused clock.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Namespace;
use lanyard_access::Inventory;
use lanyard_access::consumer::{Consumer, HubIdentity, ProviderFile};
use lanyard_api::gateway::ReferenceGrant;
use lanyard_api::lanyard::{ClusterGrant, GrantedClusters};
use lanyard_api::multicluster::ClusterProfile;
use lanyard_authority::Grants;
use lanyard_fakekube::{FakeKube, Network, Verb};
use lanyard_runtime::Task;
use serde_json::json;

use super::{PUBLISHED_BY, Publisher};
use crate::engine::fixture::{self, INVENTORY, OPERATOR_NAMESPACE, TEAM, run_for_a_minute};

/// A hub with two teams, a staging cluster `east` and a production cluster `west`.
fn hub() -> FakeKube {
    let hub = FakeKube::default();
    namespace(&hub, TEAM);
    namespace(&hub, "team-b");
    cluster(&hub, "east", "staging");
    cluster(&hub, "west", "prod");
    hub
}

fn start(hub: &FakeKube) -> Task {
    let (operator, _fence) = fixture::operator(hub);
    let consumer =
        Consumer::new(ProviderFile::default(), HubIdentity::in_cluster(OPERATOR_NAMESPACE));
    let inventory = Inventory::start(&operator, Arc::new(consumer));
    Publisher::start(&operator, &Arc::new(Grants::start_for_delivery(&operator)), &inventory)
}

fn namespace(hub: &FakeKube, name: &str) {
    fixture::put::<Namespace>(hub, json!({"metadata": {"name": name}}));
}

fn cluster(hub: &FakeKube, name: &str, env: &str) {
    let metadata = json!({"namespace": INVENTORY, "name": name, "labels": {"env": env}});
    let spec = json!({"clusterManager": {"name": "test"}});
    fixture::put::<ClusterProfile>(hub, json!({"metadata": metadata, "spec": spec}));
}

fn grant_staging(hub: &FakeKube, place: &str, teams: &[&str]) {
    let spec = json!({"namespaces": teams, "clusterSelector": {"matchLabels": {"env": "staging"}}});
    let metadata = json!({"namespace": place, "name": "staging"});
    fixture::put::<ClusterGrant>(hub, json!({"metadata": metadata, "spec": spec}));
}

fn grant_west(hub: &FakeKube, team: &str) {
    let from = json!([{"group": "lanyard.dev", "kind": "SyncedSecret", "namespace": team}]);
    let to = json!([{"group": "multicluster.x-k8s.io", "kind": "ClusterProfile", "name": "west"}]);
    let metadata = json!({"namespace": INVENTORY, "name": team});
    let grant = json!({"metadata": metadata, "spec": {"from": from, "to": to}});
    fixture::put::<ReferenceGrant>(hub, grant);
}

/// The clusters that `team` is shown, once the publisher has caught up.
async fn shown(hub: &FakeKube, team: &str) -> Option<String> {
    run_for_a_minute().await;
    let groups = hub.get::<GrantedClusters>(team, INVENTORY)?.spec.groups;
    Some(Vec::from_iter(groups.into_iter().flat_map(|group| group.names)).join(" "))
}

#[tokio::test(start_paused = true)]
async fn a_team_is_shown_its_clusters_only_while_a_cluster_grant_of_the_inventory_names_it() {
    let hub = hub();
    grant_staging(&hub, INVENTORY, &[TEAM]);
    grant_staging(&hub, "team-b", &["team-b"]);
    grant_west(&hub, "team-b");
    let _publisher = start(&hub);
    assert_eq!(shown(&hub, TEAM).await.as_deref(), Some("east"));
    assert_eq!(Vec::from_iter(hub.take_writes().into_iter().map(|w| w.object)), ["team-a/fleet"]);

    grant_west(&hub, TEAM);
    assert_eq!(shown(&hub, TEAM).await.as_deref(), Some("west east"));
    cluster(&hub, "east", "prod");
    assert_eq!(shown(&hub, TEAM).await.as_deref(), Some("west"));
    grant_staging(&hub, INVENTORY, &["team-b"]);
    assert_eq!(shown(&hub, TEAM).await, None);
    assert_eq!(shown(&hub, "team-b").await.as_deref(), Some("west"));
    hub.remove::<ClusterGrant>(INVENTORY, "staging");
    assert_eq!(shown(&hub, "team-b").await, None);
}

#[tokio::test(start_paused = true)]
async fn a_burst_is_one_write_and_an_outage_or_a_restart_is_none() {
    let hub = hub();
    grant_staging(&hub, INVENTORY, &[TEAM]);
    let publisher = start(&hub);
    run_for_a_minute().await;
    hub.take_writes();
    for index in 0..50 {
        cluster(&hub, &format!("c{index}"), "staging");
        fixture::run_until_idle().await;
    }
    let expected = shown(&hub, TEAM).await;
    assert_eq!(hub.take_writes().len(), 1);

    cluster(&hub, "west", "dev");
    hub.set_network(Network::Down);
    run_for_a_minute().await;
    hub.set_network(Network::Up);
    run_for_a_minute().await;
    drop(publisher);
    let _publisher = start(&hub);
    assert_eq!(shown(&hub, TEAM).await, expected);
    assert!(hub.take_writes().is_empty());
}

#[tokio::test(start_paused = true)]
async fn an_edit_is_undone_and_only_our_own_leftovers_are_removed() {
    let hub = hub();
    grant_staging(&hub, INVENTORY, &[TEAM]);
    for (name, instance) in [("retired", "lanyard"), ("foreign", "another")] {
        let metadata = json!({"namespace": TEAM, "name": name, "labels": {PUBLISHED_BY: instance}});
        fixture::put::<GrantedClusters>(&hub, json!({"metadata": metadata, "spec": {"count": 1}}));
    }
    let _publisher = start(&hub);
    run_for_a_minute().await;
    let exists = |name: &str| hub.get::<GrantedClusters>(TEAM, name).is_some();
    assert!(!exists("retired") && exists("foreign"));

    fixture::edit(&hub, TEAM, INVENTORY, |object: &mut GrantedClusters| object.spec.groups.clear());
    assert_eq!(shown(&hub, TEAM).await.as_deref(), Some("east"));
    hub.remove::<GrantedClusters>(TEAM, INVENTORY);
    assert_eq!(shown(&hub, TEAM).await.as_deref(), Some("east"));
}

#[tokio::test(start_paused = true)]
async fn a_namespace_that_does_not_exist_yet_is_waited_for_without_a_write() {
    let hub = hub();
    grant_staging(&hub, INVENTORY, &["later"]);
    let _publisher = start(&hub);
    run_for_a_minute().await;
    assert!(hub.take_requests().iter().all(|asked| asked.verb != Verb::Create));
    namespace(&hub, "later");
    assert_eq!(shown(&hub, "later").await.as_deref(), Some("east"));
}
