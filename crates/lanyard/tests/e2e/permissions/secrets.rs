//! The secrets and access modules, on RoleBindings.

use std::time::Duration;

use anyhow::Result;
use k8s_openapi::api::apps::v1::{DaemonSet, Deployment, StatefulSet};
use k8s_openapi::api::core::v1::{Secret, ServiceAccount};
use kube::ResourceExt;
use lanyard_api::lanyard::{ClusterGrant, GrantedClusters, SyncedSecret};
use lanyard_api::multicluster::ClusterProfile;
use lanyard_api::onepassword::{FINALIZER, OnePasswordItem};
use serde_json::json;

use super::audit::Audit;
use super::comparison::{Action, Usage};
use super::{ELECT, define, hub};
use crate::access::health;
use crate::fixture::Fixture;
use crate::fleet::{self, EVENTUALLY};
use crate::issued;
use crate::onepassword::{Account, DB, workload};
use crate::test_namespace::TestNamespace;

const DELEGATE: &str = "lanyard-delegate";
const ARGO: &str = "argoproj.io/v1alpha1";

#[tokio::test]
async fn secrets_and_access_use_each_permission_and_are_refused_none() -> Result<()> {
    let (hub, vault, east) = tokio::join!(hub(), fleet::vault(), fleet::east());
    define(hub, ARGO, "Rollout").await?;
    let platform = ["--platform-namespaces=permissions-secrets-a"];
    let (fixture, account) =
        (Fixture::new("permissions-secrets", hub, vault, &platform).await?, Account::start()?);
    let there = fixture.join(east).await?;
    let operator = account.run(&fixture, &[ELECT]).await?;
    fixture.deliver().await?;
    sources(&fixture).await?;
    restarts(&fixture).await?;
    inventory(&fixture, &there).await?;
    cluster_grants(&fixture).await?;
    namespaces_by_label(&fixture).await?;
    certificate(&fixture).await?;

    let a = &fixture.a;
    a.item("item", DB, json!({"metadata": {"finalizers": [FINALIZER]}})).await?;
    a.item_reports("item", "Synced").await?;
    a.sees("item", EVENTUALLY, |item: &OnePasswordItem| item.finalizers().is_empty()).await?;
    a.ask("old-name", json!({})).await?;
    a.synced("old-name", "Synced", EVENTUALLY).await?;
    a.ask("old-name", json!({"target": {"name": "new-name", "removalDelay": "0s"}})).await?;
    a.lacks::<Secret>("old-name", EVENTUALLY).await?;

    // Only a deletion that the operator did not see has it ask for a SyncedSecret.
    fixture.finish(operator).await?;
    a.delete::<SyncedSecret>("db").await?;
    let operator = account.run(&fixture, &[ELECT]).await?;
    there.lacks::<Secret>("db", EVENTUALLY).await?;
    fixture.forgets("db").await?;

    let mut audit =
        Audit::of(hub, &fixture.instance, &["cluster", "hub-id", "inventory", "own", "watched"])
            .await?;
    // With a watch list two roles allow this read, so it is counted for the one that names each
    // namespace. Team a's use stands for team b's, which is in the same rule.
    let read = |name| Action::new("get", "", "namespaces", name);
    audit.roles.iter_mut().for_each(|role| _ = role.actions.remove(&read(None)));
    audit.implied.push(Usage { action: read(Some(&fixture.b.namespace)), namespace: None });
    audit.agrees().await?;
    fixture.finish(operator).await
}

/// A shared source with a token, and a delegate's login both there and in the team's namespace.
async fn sources(fixture: &Fixture<'_>) -> Result<()> {
    let (a, fleet, name) = (&fixture.a, &fixture.fleet, fixture.name());
    let read = async |ns: &TestNamespace<'_>, source: &str| {
        let source_ref = json!({"name": source, "namespace": ns.namespace});
        fixture.b.ask(source, json!({"from": [{"sourceRef": source_ref, "path": "db"}]})).await?;
        fixture.b.has_password(source, 1, EVENTUALLY).await
    };
    fixture.vault.trust_cluster(name, fixture.hub).await?;
    for ns in [a, fleet] {
        let (role, life) = (&ns.namespace, Duration::from_secs(3600));
        fixture.vault.jwt_role(name, role, role, DELEGATE, "vault", &[name], life).await?;
        ns.apply::<ServiceAccount>(DELEGATE, json!({})).await?;
        let login = json!({"serviceAccount": {"name": DELEGATE, "mount": name, "role": role}});
        fixture.source_with(ns, role, json!({"auth": login})).await?;
        ns.grant(&fixture.b, json!({"group": "lanyard.dev", "kind": "SecretSource"})).await?;
        read(ns, role).await?;
    }
    fixture.source(fleet).await?;
    read(fleet, "vault").await?;

    // A failure, for its event.
    a.withdraw(&fixture.b).await?;
    fixture.b.synced(&a.namespace, "RefNotPermitted", EVENTUALLY).await.map(drop)
}

/// Each kind of workload restarts, and one that says nothing has its namespace asked.
async fn restarts(fixture: &Fixture<'_>) -> Result<()> {
    let (a, opting) = (&fixture.a, workload(json!({"lanyard.dev/auto-restart": "true"}), &["db"]));
    a.apply::<Deployment>("silent", workload(json!({}), &["db"])).await?;
    a.apply::<Deployment>("app", opting.clone()).await?;
    a.apply::<StatefulSet>("app", opting.clone()).await?;
    a.apply::<DaemonSet>("app", opting.clone()).await?;
    let mut rollout = opting;
    (rollout["apiVersion"], rollout["kind"]) = (json!(ARGO), json!("Rollout"));
    rollout["metadata"]["name"] = json!("app");
    rollout["metadata"]["namespace"] = json!(a.namespace);
    fixture.hub.apply(&rollout.to_string()).await?;
    fixture.rotate(2).await?;
    a.has_password("db", 2, EVENTUALLY).await?;
    a.settled("db").await.map(drop)
}

/// A team's list of its clusters is created, updated and deleted.
async fn cluster_grants(fixture: &Fixture<'_>) -> Result<()> {
    let (b, fleet) = (&fixture.b, &fixture.fleet);
    for (env, count) in [("prod", 1), ("none", 0)] {
        let selector = json!({"matchLabels": {"env": env}});
        let spec = json!({"spec": {"namespaces": [b.namespace], "clusterSelector": selector}});
        fleet.apply::<ClusterGrant>("b", spec).await?;
        b.sees(&fleet.namespace, EVENTUALLY, |list: &GrantedClusters| list.spec.count == count)
            .await?;
    }
    fleet.delete::<ClusterGrant>("b").await?;
    b.lacks::<GrantedClusters>(&fleet.namespace, EVENTUALLY).await
}

/// A platform namespace chooses among the hub's namespaces.
async fn namespaces_by_label(fixture: &Fixture<'_>) -> Result<()> {
    let selector = json!({"matchLabels": {"kubernetes.io/metadata.name": fixture.b.namespace}});
    fixture.a.ask("shared", json!({"namespaces": {"selector": selector}})).await?;
    fixture.b.has_password("shared", 2, EVENTUALLY).await
}

/// The record of an issued credential is created, updated and deleted.
async fn certificate(fixture: &Fixture<'_>) -> Result<()> {
    let (a, path) = (&fixture.a, format!("pki/issue/{}", fixture.name()));
    fixture.vault.pki_role(fixture.name(), Duration::from_secs(3600)).await?;
    issued::allow(fixture, &[(path.as_str(), "update"), ("pki/revoke", "update")]).await?;
    issued::list_paths(a, &[&path]).await?;
    let issue = json!({"path": path, "parameters": {"common_name": "web.example"}});
    a.ask("web", json!({"from": [{"sourceRef": {"name": "vault"}, "issue": issue}]})).await?;
    a.synced("web", "Synced", EVENTUALLY).await?;
    a.delete::<SyncedSecret>("web").await?;
    issued::has_no_record(fixture).await
}

/// A credential is relabelled, renewed and backed up, and another one is a token of the operator's own.
async fn inventory(fixture: &Fixture<'_>, there: &TestNamespace<'_>) -> Result<()> {
    let (own, east) = (fixture.own(), there.cluster);
    let name = fixture.credential(east.name());
    own.delete::<Secret>(&format!("token-backup.{name}")).await?;
    let due = json!({"lanyard.dev/renew-at": "2000-01-01T00:00:00Z"});
    let changes = json!({"metadata": {"labels": {"town": "oslo"}, "annotations": due}});
    let before = own.merge::<Secret>(&name, changes).await?;
    own.sees(&name, EVENTUALLY, |secret: &Secret| secret.data != before.data).await?;
    let renewed = own.secret(&name).await?;
    own.sees(&format!("token-backup.{name}"), EVENTUALLY, |secret: &Secret| {
        secret.data == renewed.data
    })
    .await?;
    let relabelled = |profile: &ClusterProfile| profile.labels().contains_key("town");
    fixture.fleet.sees(east.name(), EVENTUALLY, relabelled).await?;

    let pin = json!({"lanyard.dev/server": east.server(), "lanyard.dev/audience": "lanyard:east"});
    let metadata = json!({"labels": {"lanyard.dev/cluster": "wary"}, "annotations": pin});
    let credential = json!({"metadata": metadata, "stringData": {"ca.crt": east.ca_pem()}});
    own.apply::<Secret>("wary", credential).await?;
    // The token is issued and shown, but that cluster does not trust the hub.
    health(fixture, "wary", "CredentialRejected").await.map(drop)
}
