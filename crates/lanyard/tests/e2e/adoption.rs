//! `target.adopt` takes over Secrets that exist, where the writer and the cluster allow it.

use anyhow::Result;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::api::rbac::v1::RoleBinding;
use kube::{Api, ResourceExt};
use lanyard_api::lanyard::SyncedSecret;
use lanyard_sandbox::Cluster;
use serde_json::{from_value, json};

use crate::admission::{denied, dry_run};
use crate::fixture::{Fixture, all_clusters, password};
use crate::fleet::{self, EVENTUALLY};

/// The SyncedSecrets of team a, for a user who may write those and has no right to any Secret.
async fn as_editor(fixture: &Fixture<'_>) -> Result<Api<SyncedSecret>> {
    let (user, group) = ("adopt-spec-editor", "rbac.authorization.k8s.io");
    let role = format!("{}:edit", fixture.name());
    let binding = json!({
        "roleRef": {"apiGroup": group, "kind": "ClusterRole", "name": role},
        "subjects": [{"apiGroup": group, "kind": "User", "name": user}],
    });
    fixture.a.apply::<RoleBinding>("editor", binding).await?;
    let kubeconfig = std::fs::read(fixture.hub.user_kubeconfig(user, &[])?)?;
    Ok(Api::namespaced(Cluster::client_from(&kubeconfig).await?, &fixture.a.namespace))
}

#[tokio::test]
async fn a_secret_is_taken_over_in_place_only_with_the_rights_and_the_clusters_consent()
-> Result<()> {
    let fixture = Fixture::shared("adopt-spec").await?;
    let team = &fixture.a;
    let flags = ["--allow-restarts", "--allow-adoption"];
    let east = fixture.join_with(fleet::east().await, &flags).await?;
    let west = fixture.join_with(fleet::west().await, &["--allow-restarts"]).await?;
    fixture.fleet.grant(team, all_clusters()).await?;
    let spec = json!({
        "from": [{"sourceRef": {"name": "vault"}, "path": "db"}],
        "target": {"adopt": true},
        "clusters": fixture.prod(),
    });

    let editor = as_editor(&fixture).await?;
    let object: SyncedSecret = from_value(json!({"metadata": {"name": "db"}, "spec": spec}))?;
    let denial = "you need the verb get on Secret db, which target.adopt takes over";
    denied(denial, async || editor.create(&dry_run(), &object).await).await?;
    let (places, mut existing) = ([team, &east, &west], Vec::<Secret>::new());
    for ns in places {
        existing.push(ns.apply("db", json!({"stringData": {"password": password(1)}})).await?);
        ns.deploy_app().await?;
    }
    denied(denial, async || editor.create(&dry_run(), &object).await).await?;

    // A cluster's consent alone takes nothing over.
    let operator = fixture.run().await?;
    team.ask("db", json!({"clusters": fixture.prod()})).await?;
    let conflict = |cluster: &str| json!({"name": cluster, "reason": "SecretConflict"});
    team.has_status("db", json!({"clusters": {"failing": [conflict("east"), conflict("west")]}}))
        .await?;
    team.synced("db", "SecretConflict", EVENTUALLY).await?;
    for (ns, before) in places.into_iter().zip(&existing) {
        assert_eq!(&ns.secret("db").await?, before);
    }

    team.ask("db", spec).await?;
    team.has_status("db", json!({"clusters": {"current": 1, "failing": [conflict("west")]}}))
        .await?;
    team.says("db", "target.adopt needs a cluster that was added with --allow-adoption").await?;
    assert_eq!(west.secret("db").await?, existing[2]);

    fixture.instance.add_cluster(west.cluster, &["--allow-adoption"]).await?;
    team.synced("db", "Synced", EVENTUALLY).await?;
    for (ns, before) in places.into_iter().zip(&existing) {
        assert_eq!((ns.secret("db").await?.uid(), ns.revision("db").await?), (before.uid(), 1));
        assert!(ns.never_restarted("app").await?, "on {}", ns.cluster.name());
    }

    fixture.rotate(2).await?;
    for ns in places {
        ns.has_password("db", 2, EVENTUALLY).await?;
        ns.settled("db").await?;
        assert!(!ns.never_restarted("app").await?, "on {}", ns.cluster.name());
    }
    fixture.finish(operator).await
}
