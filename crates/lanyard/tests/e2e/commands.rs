//! `lanyard status` and `lanyard sync`, as an administrator and a tenant use them.

use std::path::Path;

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::{Event, ServiceAccount};
use k8s_openapi::api::rbac::v1::RoleBinding;
use lanyard_api::lanyard::{
    ClusterGrant, GrantedClusters, ROLLOUT_COMMAND, SecretSource, SyncedSecret,
};
use lanyard_sandbox::relay::Verdict;
use lanyard_sandbox::{Exit, StatusCode, wait};
use serde_json::{Value, json};

use crate::fixture::{Fixture, MARKER};
use crate::fleet::commands::{assert_refused, kubectl};
use crate::fleet::{self, EVENTUALLY};

/// Runs `lanyard <line>`, and checks that it prints no secret and that a terminal can show its
/// output. Only a command that is to be pasted may be wider.
async fn lanyard(kubeconfig: &Path, line: &str) -> Result<Exit> {
    let kubeconfig = format!("--kubeconfig={}", kubeconfig.display());
    let words = Vec::from_iter(line.split(' ').chain([kubeconfig.as_str()]));
    let exit = fleet::cli().run(&words).await?;
    let is_wide = |line: &str| line.chars().count() > 120 && !line.contains('`');
    ensure!(line.contains("-o json") || !exit.stdout.lines().any(is_wide), "{}", exit.stdout);
    ensure!(!format!("{exit:?}").contains(MARKER), "{exit:?}");
    Ok(exit)
}

#[track_caller]
fn assert_shows(exit: &Exit, code: i32, parts: &[&str]) {
    let is_shown = parts.iter().all(|part| exit.stdout.contains(part));
    assert!(exit.code == Some(code) && is_shown, "expected {parts:?}: {exit:#?}");
}

#[tokio::test]
async fn a_rotation_is_seen_and_a_sync_passes_only_once_no_cluster_is_stale() -> Result<()> {
    let (fixture, west) = (Fixture::shared("sync-wait").await?, fleet::west().await);
    let (team, admin, relay) = (&fixture.a.namespace, fixture.hub.kubeconfig(), west.relay()?);
    let east = fixture.join(fleet::east().await).await?;
    let west = fixture.join_with(west, &["--server", relay.url()]).await?;
    // Nothing but a sync reads the store again.
    fixture.a.merge::<SecretSource>("vault", json!({"spec": {"refreshInterval": "24h"}})).await?;
    let operator = fixture.run().await?;
    fixture.deliver().await?;
    fixture.a.reports::<SecretSource>("vault", "Available", EVENTUALLY).await?;
    let sync = async |version: u32| -> Result<Exit> {
        let exit = lanyard(admin, &format!("sync db -n {team} --wait --timeout 90s")).await?;
        for place in [&west, &east, &fixture.a] {
            place.still_has_password("db", version).await?;
        }
        Ok(exit)
    };

    fixture.rotate(2).await?;
    assert_shows(&sync(2).await?, 0, &["Revision 2 (new)"]);
    let shown = lanyard(admin, &format!("status db -n {team} -o json")).await?.success()?;
    let shown: Value = serde_json::from_str(&shown)?;
    assert_eq!((&shown["revision"], &shown["sources"][0]["version"]), (&json!(2), &json!("2")));
    let everywhere = json!([{"state": "Current", "revision": 2, "clusters": ["east", "west"]}]);
    assert_eq!(shown["clusters"]["revisions"], everywhere);
    let overview = lanyard(admin, &format!("status -n {team}")).await?;
    assert_shows(&overview, 0, &["1 of 1 SyncedSecret", "/db to revision 2"]);
    let row = kubectl(fixture.hub, &format!("get syncedsecret db -n {team} --no-headers")).await?;
    let columns = Vec::from_iter(row.split_whitespace());
    let ["db", "True", "Synced", "2", changed, "2", "2", _] = columns[..] else { panic!("{row}") };
    assert!(changed.starts_with(|c: char| c.is_ascii_digit()), "{row}");

    let refusal = json!({"kind": "Status", "message": "the disk is full"}).to_string();
    relay.decide(move |request| {
        match request.method != "GET" && request.path.contains("/secrets") {
            true => Verdict::Reply(StatusCode::INTERNAL_SERVER_ERROR, refusal.clone()),
            false => Verdict::Pass,
        }
    });
    fixture.rotate(3).await?;
    let meanwhile = async {
        fixture.a.synced("db", "ClustersNotCurrent", EVENTUALLY).await?;
        east.has_password("db", 3, EVENTUALLY).await?;
        let impatient = lanyard(admin, &format!("sync db -n {team} --wait --timeout 3s")).await?;
        assert_refused(&impatient, 1, "timed out after 3s");
        assert_refused(&impatient, 1, "at revision 2: west");
        let overview = lanyard(admin, &format!("status -n {team}")).await?;
        assert_shows(
            &overview,
            1,
            &["ClustersNotCurrent", "Clusters: west", "0 of 1 SyncedSecret"],
        );
        let detail = lanyard(admin, &format!("status db -n {team}")).await?;
        assert_shows(&detail, 1, &["Revision:  3", "Failing:   west", "lanyard explain"]);
        west.still_has_password("db", 2).await?;
        relay.pass_all();
        anyhow::Ok(())
    };
    // The first sync's value is replaced by the second's, which then counts for both.
    let (patient, ()) = tokio::try_join!(sync(3), meanwhile)?;
    assert_shows(&patient, 0, &["at revision 2: west", "Revision 3 (new)"]);
    assert_shows(&sync(3).await?, 0, &["Revision 3 (unchanged)"]);

    wait::until("an event for each revision", EVENTUALLY, async || {
        let mut events = fixture.a.api::<Event>().list(&Default::default()).await?.items;
        events.retain(|event| event.reason.as_deref() == Some("NewRevision"));
        ensure!(events.len() == 3, "{events:#?}");
        Ok(())
    })
    .await?;
    fixture.finish(operator).await
}

#[tokio::test]
async fn a_tenant_sees_its_team_and_nobody_is_shown_green_without_evidence() -> Result<()> {
    let fixture = Fixture::shared("team-view").await?;
    let (team, other) = (&fixture.a.namespace, &fixture.b.namespace);
    fixture.join(fleet::east().await).await?;
    let grant = json!({"spec": {"namespaces": [team], "clusterSelector": {}}});
    fixture.fleet.apply::<ClusterGrant>("teams", grant).await?;
    fixture.a.apply::<ServiceAccount>("developer", json!({})).await?;
    // The built-in role `edit` gathers both.
    for part in ["edit", "view"] {
        let role = format!("{}:{part}", fixture.name());
        let binding = json!({
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role},
            "subjects": [{"kind": "ServiceAccount", "name": "developer", "namespace": team}],
        });
        fixture.a.apply::<RoleBinding>(&format!("developer-{part}"), binding).await?;
    }
    let tenant = fixture.hub.service_account_kubeconfig(team, "developer").await?;
    let (admin, own) = (fixture.hub.kubeconfig(), format!("status -n {team}"));

    fixture.a.ask("db", json!({"clusters": fixture.prod()})).await?;
    assert_shows(&lanyard(&tenant, &own).await?, 1, &["NoStatus"]);
    let operator = fixture.run().await?;
    fixture.a.synced("db", "Synced", EVENTUALLY).await?;
    fixture.a.reports::<SecretSource>("vault", "Available", EVENTUALLY).await?;
    let inventory = &fixture.fleet.namespace;
    fixture.a.sees(inventory, EVENTUALLY, |it: &GrantedClusters| it.spec.count == 1).await?;
    let parts = ["1 of 1 SyncedSecret", "env=prod", ": east", "could not check that the operator"];
    assert_shows(&lanyard(&tenant, &own).await?, 0, &parts);
    assert_shows(&lanyard(&tenant, "status").await?, 1, &["Not read:", "1 of 1 SyncedSecret"]);
    let elsewhere = lanyard(&tenant, &format!("status -n {other}")).await?;
    assert_shows(&elsewhere, 1, &["you may not list syncedsecrets", "Nothing was found"]);
    assert_refused(&lanyard(admin, &format!("{own}-typo")).await?, 1, "there is no namespace");

    // With a name, the namespace is the kubeconfig's.
    assert_shows(&lanyard(&tenant, "status db").await?, 0, &["is Ready", "east"]);
    assert_refused(&lanyard(&tenant, "sync dn").await?, 1, "did you mean db?");
    assert_refused(&lanyard(&tenant, "rollout undo db").await?, 1, "no previous revision");
    fixture.rotate(2).await?;
    assert_shows(&lanyard(&tenant, "sync db --wait --timeout 60s").await?, 0, &["Revision 2"]);

    fixture.finish(operator).await?;
    assert_shows(&lanyard(admin, &own).await?, 1, &["is not running", "0 of 1 SyncedSecret"]);
    let unanswered = lanyard(&tenant, "rollout undo db --timeout 3s").await?;
    assert_refused(&unanswered, 1, "was taken back");
    let synced = fixture.a.merge::<SyncedSecret>("db", json!({"spec": {"suspend": true}})).await?;
    assert!(!synced.metadata.annotations.unwrap_or_default().contains_key(ROLLOUT_COMMAND));
    assert_refused(&lanyard(&tenant, "sync db --wait").await?, 1, "it is suspended");
    Ok(())
}
