//! No way of applying or restoring a credential loses its token.

use anyhow::{Context, Result};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::api::{Patch, PatchParams};
use lanyard_sandbox::Cluster;
use serde_json::json;

use super::git::put_first_token;
use crate::access::health;
use crate::fixture::Fixture;
use crate::fleet::commands::kubectl;
use crate::fleet::{self, EVENTUALLY};
use crate::test_namespace::TestNamespace;

fn token(secret: &Secret) -> Option<&ByteString> {
    secret.data.as_ref()?.get("token")
}

/// Runs `kubectl <line> -f` on `text`.
async fn with_file(hub: &Cluster, line: &str, text: &str) -> Result<()> {
    let cli = fleet::cli();
    kubectl(hub, &format!("{line} -f {}", cli.folder().write("file", text)?.display()))
        .await
        .map(drop)
}

/// Applies `manifest` as Flux does: it takes over every field that kubectl wrote, and then applies
/// on the server, which removes those of them that Git lacks.
async fn sync_as_flux(own: &TestNamespace<'_>, name: &str, manifest: &str) -> Result<()> {
    let mut managers = own.secret(name).await?.metadata.managed_fields.context("no managers")?;
    let by_kubectl = managers
        .iter_mut()
        .find(|entry| entry.manager.as_ref().is_some_and(|manager| manager.starts_with("kubectl")));
    let taken = by_kubectl.context("kubectl wrote no field")?;
    (taken.manager, taken.operation) = (Some("kustomize-controller".into()), Some("Apply".into()));
    let patch = Patch::Merge(json!({"metadata": {"managedFields": managers}}));
    own.api::<Secret>().patch(name, &PatchParams::default(), &patch).await?;
    with_file(
        own.cluster,
        "apply --server-side --force-conflicts --field-manager=kustomize-controller",
        manifest,
    )
    .await
}

#[tokio::test]
async fn a_token_outlives_a_replace_a_prune_and_a_restore_under_flux() -> Result<()> {
    let (fixture, east) = (Fixture::shared("cl-backup").await?, fleet::east().await);
    let (hub, own, name) = (fixture.hub, fixture.own(), fixture.credential("east"));
    fleet::create_namespaces(east, &[&fixture.a.namespace]).await?;
    let flags = ["--namespaces", &fixture.a.namespace, "--label=env=prod"];
    let print =
        async |side| fixture.instance.add_cluster(east, &[&flags[..], &[side]].concat()).await;
    let git = print("--print=hub").await?;
    east.apply(&print("--print=remote").await?).await?;
    hub.apply(&git).await?;
    put_first_token(&git, hub, east).await?;
    let operator = fixture.run().await?;
    fixture.deliver().await?;
    let is_renewed = |secret: &Secret| secret.annotations().contains_key("lanyard.dev/renew-at");
    let renewed = own.sees(&name, EVENTUALLY, is_renewed).await?;
    let has_it = |secret: &Secret| token(secret) == token(&renewed) && is_renewed(secret);
    health(&fixture, "east", "Healthy").await?;
    let backup = format!("token-backup.{name}");
    own.sees(&backup, EVENTUALLY, has_it).await?;

    for line in ["replace", "replace --force"] {
        with_file(hub, line, &git).await?;
        own.sees(&name, EVENTUALLY, has_it).await.context(line)?;
    }
    fixture.finish(operator).await?;

    // A plain backup and restore gives every field to kubectl, and every Secret a new UID.
    let saved = kubectl(hub, &format!("get secrets -n {} -o json", own.namespace)).await?;
    kubectl(hub, &format!("delete secrets --all -n {}", own.namespace)).await?;
    with_file(hub, "create", &saved).await?;
    sync_as_flux(&own, &name, &git).await?;
    assert_eq!(token(&own.secret(&name).await?), None, "the sync was meant to remove the token");
    let listed = fixture.instance.admin(&["cluster", "list"]).await?.success()?;
    assert!(listed.contains(" OK"), "{listed}");
    let operator = fixture.run().await?;
    own.sees(&name, EVENTUALLY, has_it).await?;
    fixture.rotate(2).await?;
    fixture.a.on(east).has_password("db", 2, EVENTUALLY).await?;

    // The name now stands for another cluster, which must not be sent the token.
    with_file(hub, "replace", &git.replace(east.server(), fleet::west().await.server())).await?;
    health(&fixture, "east", "CredentialUnavailable").await?;
    assert_eq!(token(&own.secret(&name).await?), None);

    // Git has pruned the credential, and the backup is enough to purge and revoke.
    own.delete::<Secret>(&name).await?;
    let report = fixture.instance.admin(&["doctor"]).await?.stdout;
    assert!(report.contains("holds the token of a credential that was deleted"), "{report}");
    let removed =
        fixture.instance.admin(&["cluster", "remove", "east", "--purge"]).await?.success()?;
    assert!(
        removed.contains("Deleted the copy") && removed.contains("revokes its tokens"),
        "{removed}"
    );
    assert_eq!(own.data(&backup).await?, None);
    fixture.finish(operator).await
}

#[tokio::test]
async fn a_credential_with_no_backup_gets_one_and_is_not_written_for_that() -> Result<()> {
    let fixture = Fixture::shared("cl-adopt").await?;
    let (own, name) = (fixture.own(), fixture.credential("east"));
    fixture.join(fleet::east().await).await?;
    // That leaves what a release without backups stored.
    kubectl(
        fixture.hub,
        &format!("delete secrets -n {} -l lanyard.dev/token-backup", own.namespace),
    )
    .await?;
    let before = own.secret(&name).await?;

    let operator = fixture.run().await?;
    health(&fixture, "east", "Healthy").await?;
    assert_eq!(own.secret(&name).await?, before);
    let mut bare = Secret { data: before.data.clone(), ..before.clone() };
    bare.data.as_mut().context("no data")?.remove("token");
    own.api::<Secret>().replace(&name, &Default::default(), &bare).await?;
    own.sees(&name, EVENTUALLY, |secret: &Secret| secret.data == before.data).await?;
    let backup = own.secret(&format!("token-backup.{name}")).await?;
    assert!(backup.data == before.data && backup.owner_references().is_empty());
    fixture.finish(operator).await
}
