//! Broken set-ups of secrets and clusters.

use anyhow::Result;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{Secret, ServiceAccount};
use k8s_openapi::api::rbac::v1::RoleBinding;
use kube::ResourceExt;
use lanyard_api::gateway::ReferenceGrant;
use lanyard_api::lanyard::{DeliveryRecord, SyncedSecret};
use lanyard_api::onepassword::OnePasswordItem;
use lanyard_sandbox::Exit;
use serde_json::json;

use super::{blames, explain, has_no_fix, mend, whole};
use crate::fixture::{Fixture, MARKER, message};
use crate::fleet::{self, EVENTUALLY};

const DB: &str = "syncedsecret/db";

#[tokio::test]
async fn from_a_store_to_the_hub() -> Result<()> {
    let fixture = Fixture::shared("why-hub").await?;
    let (a, b, shared) = (&fixture.a, &fixture.b, &fixture.fleet);
    let from = |source, path| json!({"from": [{"sourceRef": source, "path": path}]});
    a.ask("db", json!({})).await?;
    blames(a, DB, "The operator's status", "the operator has not answered").await?;

    b.delete::<RoleBinding>("why-hub:watched").await?;
    let operator = fixture.run().await?;
    fixture.source(b).await?;
    b.ask("db", json!({})).await?;
    blames(b, DB, "Operator why-hub", "it may not ").await?;
    mend(b, DB, &["RoleBinding"]).await?;
    b.synced("db", "Synced", EVENTUALLY).await?;

    fixture.source(shared).await?;
    a.ask("db", from(json!({"name": "vault", "namespace": shared.namespace}), "db")).await?;
    blames(a, DB, "from[0]", "no grant allows").await?;
    mend(a, DB, &["ReferenceGrant"]).await?;
    a.synced("db", "Synced", EVENTUALLY).await?;
    let tree = whole(a, DB).await?;
    for words in [
        "allowed by ReferenceGrant why-hub-fleet/why-hub-a-",
        "allowed by RoleBinding why-hub-a/why-hub:watched",
        "as the token in Secret why-hub-fleet/vault-token",
    ] {
        assert!(tree.contains(words), "{words} in {tree}");
    }
    assert!(!tree.contains(MARKER) && !tree.contains("hvs."));

    a.ask("db", from(json!({"name": "vault", "namespace": "default"}), "db")).await?;
    blames(a, DB, "from[0]", "does not read namespace default").await?;
    a.ask("db", from(json!({"name": "vualt"}), "db")).await?;
    blames(a, DB, "SecretSource why-hub-a/vualt", "does not exist").await?;
    a.ask("db", from(json!({"name": "vault"}), "bd")).await?;
    blames(a, DB, "Item bd", "bd").await?;
    has_no_fix(a, DB).await?;
    // The second path ends in the first, and only the second is missing.
    let both = ["db", "old/db"].map(|path| json!({"sourceRef": {"name": "vault"}, "path": path}));
    a.ask("db", json!({"from": both})).await?;
    blames(a, DB, "Item old/db", "old/db").await?;
    a.apply::<Secret>("taken", json!({"stringData": {"theirs": "1"}})).await?;
    a.ask("db", json!({"target": {"name": "taken"}})).await?;
    blames(a, DB, "Secret why-hub-a/taken", "lanyard.dev/adopt").await?;

    b.apply::<Secret>("vault-token", json!({"stringData": {"token": "wrong"}})).await?;
    blames(b, "secretsource/vault", "Vault ", "").await?;
    b.delete::<Secret>("vault-token").await?;
    blames(b, DB, "Secret why-hub-b/vault-token", "does not exist").await?;
    b.apply::<OnePasswordItem>("item", json!({"spec": {"itemPath": "vaults/v/items/i"}})).await?;
    blames(b, "opi/item", "default Connect token", "create a SecretSource named onepassword")
        .await?;

    let grant = json!({"from": [{"group": "", "kind": "SyncedSecret", "namespace": b.namespace}], "to": [{"group": "lanyard.dev", "kind": "SecretSource"}]});
    shared.apply::<ReferenceGrant>("typo", json!({"spec": grant})).await?;
    blames(shared, "referencegrant/typo", "From each SyncedSecret", "write group: lanyard.dev")
        .await?;

    let missing = explain(a, "syncedsecret/none", "tree").await?;
    assert!(
        missing.code == Some(1)
            && missing.stderr.contains("there is no SyncedSecret why-hub-a/none")
    );
    assert_eq!(explain(a, "pod/db", "tree").await?.code, Some(2));

    // A status outlives the operator that wrote it.
    a.ask("db", json!({})).await?;
    whole(a, DB).await?;
    fixture.finish(operator).await?;
    a.delete::<Secret>("db").await?;
    blames(a, DB, "Secret why-hub-a/db", "it is gone").await?;
    let lapsed = json!({"holderIdentity": "gone", "renewTime": "2020-01-01T00:00:00.000000Z"});
    fixture.own().apply::<Lease>("why-hub", json!({"spec": lapsed})).await?;
    blames(a, DB, "Lease why-hub-system/why-hub", "nobody renews it").await?;
    let doctor = async || fixture.instance.admin(&["doctor"]).await;
    assert!(doctor().await?.stdout.contains("nobody renews Lease"));
    fixture.own().delete::<ServiceAccount>("why-hub").await?;
    assert!(doctor().await?.stdout.contains("has its roles, but no ServiceAccount"));
    Ok(())
}

#[tokio::test]
async fn to_another_cluster_and_with_a_tenants_own_permissions() -> Result<()> {
    let fixture = Fixture::shared("why-fleet").await?;
    let (a, inventory) = (&fixture.a, &fixture.fleet);
    let there = fixture.join(fleet::east().await).await?;
    let operator = fixture.run().await?;
    a.ask("db", json!({"clusters": fixture.prod()})).await?;
    a.synced("db", "RefNotPermitted", EVENTUALLY).await?;

    // A tenant sees neither the instance nor the inventory, and learns the cause all the same.
    let viewer = json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "why-fleet:view"},
        "subjects": [{"apiGroup": "rbac.authorization.k8s.io", "kind": "User", "name": "why-viewer"}],
    });
    a.apply::<RoleBinding>("viewer", viewer).await?;
    let (cli, kubeconfig) = (fleet::cli(), fixture.hub.user_kubeconfig("why-viewer", &[])?);
    let as_tenant = async || {
        let mut command = cli.command(&["explain", DB, "-n", &a.namespace, "--kubeconfig"]);
        command.arg(&kubeconfig);
        Exit::of(command).await
    };
    let told = as_tenant().await?;
    for words in [
        "[not seen] Operator",
        "[BROKEN] clusters",
        "Not seen: you may not list referencegrants in namespace why-fleet-fleet",
        "kind: ReferenceGrant",
    ] {
        assert!(told.code == Some(1) && told.stdout.contains(words), "{words} in {told:?}");
    }

    // A refusal for another cause is not taken for a missing grant.
    a.ask("db", json!({"clusters": {"namespace": fixture.b.namespace}})).await?;
    let is_refused = |synced: &SyncedSecret| message(synced).contains("only in an inventory");
    a.sees("db", EVENTUALLY, is_refused).await?;
    let told = as_tenant().await?.stdout;
    assert!(told.contains("only in an inventory") && !told.contains("kind: Ref"), "{told}");
    a.ask("db", json!({"clusters": fixture.prod()})).await?;

    mend(a, DB, &["ReferenceGrant"]).await?;
    a.synced("db", "Synced", EVENTUALLY).await?;
    assert!(whole(a, DB).await?.contains("[ok] Copy on east"));
    let records = fixture.own().api::<DeliveryRecord>().list(&Default::default()).await?;
    let record = format!("deliveryrecord/{}", records.items[0].name_any());
    assert!(whole(&fixture.own(), &record).await?.contains("[ok] SyncedSecret why-fleet-a/db"));
    assert!(as_tenant().await?.success()?.contains("[not seen] clusters"));

    there.apply::<Secret>("taken", json!({"stringData": {"theirs": "1"}})).await?;
    a.ask("other", json!({"clusters": fixture.prod(), "target": {"name": "taken"}})).await?;
    blames(a, "syncedsecret/other", "Copy on east", "lanyard.dev/adopt").await?;

    whole(inventory, "clusterprofile/east").await?;
    let mut profile =
        inventory.api::<lanyard_api::multicluster::ClusterProfile>().get("east").await?;
    fixture.finish(operator).await?;
    let endpoint = profile
        .status
        .as_mut()
        .and_then(|status| status.access_providers[0].cluster.as_mut())
        .unwrap();
    endpoint.server = fleet::hub().await.server().to_owned();
    let patch = kube::api::Patch::Merge(json!({"status": profile.status}));
    inventory
        .api::<lanyard_api::multicluster::ClusterProfile>()
        .patch_status("east", &Default::default(), &patch)
        .await?;
    blames(inventory, "clusterprofile/east", "Secret why-fleet-system/", "another server")
        .await
        .map(drop)
}

#[tokio::test]
async fn a_missing_cluster_wide_binding_is_put_back_as_it_was() -> Result<()> {
    let (hub, vault) = (fleet::hub().await, fleet::vault().await);
    let fixture = Fixture::new("why-wide", hub, vault, &["--rbac-scope=cluster"]).await?;
    Exit::of(hub.kubectl(["delete", "clusterrolebinding", "why-wide:watched"])).await?.success()?;
    hub.authorizer_synced().await?;
    let operator = fixture.run().await?;
    fixture.a.ask("db", json!({})).await?;
    blames(&fixture.a, DB, "Operator why-wide", "it may not ").await?;
    mend(&fixture.a, DB, &["ClusterRoleBinding"]).await?;
    fixture.a.synced("db", "Synced", EVENTUALLY).await?;
    fixture.finish(operator).await
}
