//! The secrets and access modules, on RoleBindings.

use std::time::Duration;

use anyhow::Result;
use k8s_openapi::api::apps::v1::{DaemonSet, Deployment, StatefulSet};
use k8s_openapi::api::core::v1::{Secret, ServiceAccount};
use kube::ResourceExt;
use lanyard_api::lanyard::SyncedSecret;
use lanyard_api::multicluster::ClusterProfile;
use lanyard_api::onepassword::{FINALIZER, OnePasswordItem};
use serde_json::json;

use super::audit::Audit;
use super::comparison::{Action, Deed};
use super::{ELECT, hub};
use crate::access::health;
use crate::fleet::{self, EVENTUALLY};
use crate::onepassword::{Account, DB, workload};
use crate::place::Place;
use crate::scene::Scene;

const DELEGATE: &str = "lanyard-delegate";

#[tokio::test]
async fn secrets_and_access_use_each_right_and_are_refused_none() -> Result<()> {
    let (hub, vault, east) = tokio::join!(hub(), fleet::vault(), fleet::east());
    let (scene, account) =
        (Scene::new("rights-secrets", hub, vault, &[]).await?, Account::start()?);
    let there = scene.join(east).await?;
    let operator = account.run(&scene, &[ELECT]).await?;
    scene.deliver().await?;
    sources(&scene).await?;
    restarts(&scene).await?;
    inventory(&scene, &there).await?;

    let a = &scene.a;
    a.item("item", DB, json!({"metadata": {"finalizers": [FINALIZER]}})).await?;
    a.item_reports("item", "Synced").await?;
    a.sees("item", EVENTUALLY, |it: &OnePasswordItem| it.finalizers().is_empty()).await?;
    a.ask("old-name", json!({})).await?;
    a.synced("old-name", "Synced", EVENTUALLY).await?;
    a.ask("old-name", json!({"target": {"name": "new-name", "removalDelay": "0s"}})).await?;
    a.lacks::<Secret>("old-name", EVENTUALLY).await?;

    // Only a deletion that the operator did not see has it ask for a SyncedSecret.
    scene.finish(operator).await?;
    a.delete::<SyncedSecret>("db").await?;
    let operator = account.run(&scene, &[ELECT]).await?;
    there.lacks::<Secret>("db", EVENTUALLY).await?;
    scene.forgets("db").await?;

    let mut audit =
        Audit::of(hub, &scene.instance, &["cluster", "hub-id", "inventory", "own", "watched"])
            .await?;
    // With a watch list two roles allow this read, so it is counted for the one that names each
    // namespace. Team a's use stands for team b's, which is in the same rule.
    let read = |name| Action::new("get", "", "namespaces", name);
    audit.roles.iter_mut().for_each(|role| _ = role.actions.remove(&read(None)));
    audit.implied.push(Deed { action: read(Some(&scene.b.namespace)), namespace: None });
    audit.agrees().await?;
    scene.finish(operator).await
}

/// A shared source with a token, and a delegate's login both there and in the team's namespace.
async fn sources(scene: &Scene<'_>) -> Result<()> {
    let (a, fleet, name) = (&scene.a, &scene.fleet, scene.name());
    let read = async |place: &Place<'_>, source: &str| {
        let source_ref = json!({"name": source, "namespace": place.namespace});
        scene.b.ask(source, json!({"from": [{"sourceRef": source_ref, "path": "db"}]})).await?;
        scene.b.has_password(source, 1, EVENTUALLY).await
    };
    scene.vault.trust_cluster(name, scene.hub).await?;
    for place in [a, fleet] {
        let (role, life) = (&place.namespace, Duration::from_secs(3600));
        scene.vault.jwt_role(name, role, role, DELEGATE, "vault", &[name], life).await?;
        place.apply::<ServiceAccount>(DELEGATE, json!({})).await?;
        let login = json!({"serviceAccount": {"name": DELEGATE, "mount": name, "role": role}});
        scene.source_with(place, role, json!({"auth": login})).await?;
        place.grant(&scene.b, json!({"group": "lanyard.dev", "kind": "SecretSource"})).await?;
        read(place, role).await?;
    }
    scene.source(fleet).await?;
    read(fleet, "vault").await?;

    // A failure, for its event.
    a.withdraw(&scene.b).await?;
    scene.b.synced(&a.namespace, "RefNotPermitted", EVENTUALLY).await.map(drop)
}

/// Each kind of workload restarts, and one that says nothing has its namespace asked.
async fn restarts(scene: &Scene<'_>) -> Result<()> {
    let (a, opting) = (&scene.a, workload(json!({"lanyard.dev/auto-restart": "true"}), &["db"]));
    a.apply::<Deployment>("silent", workload(json!({}), &["db"])).await?;
    a.apply::<Deployment>("app", opting.clone()).await?;
    a.apply::<StatefulSet>("app", opting.clone()).await?;
    a.apply::<DaemonSet>("app", opting).await?;
    scene.rotate(2).await?;
    a.has_password("db", 2, EVENTUALLY).await?;
    a.settled("db").await.map(drop)
}

/// A credential is relabelled, renewed and backed up, and another one is a token of the operator's own.
async fn inventory(scene: &Scene<'_>, there: &Place<'_>) -> Result<()> {
    let (own, east) = (scene.own(), there.cluster);
    let name = scene.credential(east.name());
    own.delete::<Secret>(&format!("token-backup.{name}")).await?;
    let due = json!({"lanyard.dev/renew-at": "2000-01-01T00:00:00Z"});
    let changes = json!({"metadata": {"labels": {"town": "oslo"}, "annotations": due}});
    let before = own.merge::<Secret>(&name, changes).await?;
    own.sees(&name, EVENTUALLY, |it: &Secret| it.data != before.data).await?;
    let renewed = own.secret(&name).await?;
    own.sees(&format!("token-backup.{name}"), EVENTUALLY, |it: &Secret| it.data == renewed.data)
        .await?;
    let relabelled = |it: &ClusterProfile| it.labels().contains_key("town");
    scene.fleet.sees(east.name(), EVENTUALLY, relabelled).await?;

    let pin = json!({"lanyard.dev/server": east.server(), "lanyard.dev/audience": "lanyard:east"});
    let metadata = json!({"labels": {"lanyard.dev/cluster": "wary"}, "annotations": pin});
    let credential = json!({"metadata": metadata, "stringData": {"ca.crt": east.ca_pem()}});
    own.apply::<Secret>("wary", credential).await?;
    // The token is issued and shown, but that cluster does not trust the hub.
    health(scene, "wary", "CredentialRejected").await.map(drop)
}
