//! Changes that reach one wave of clusters at a time, steered by `lanyard rollout`.

mod rig;

use std::time::Duration;

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::jiff::Timestamp;
use lanyard_api::lanyard::{HUB, SyncedSecret};
use lanyard_sandbox::Method;
use serde_json::{Value, json};

use self::rig::{PasswordHistory, Pod, Rig, report, restarts, wave};
use crate::fixture::{MARKER, password, shows};
use crate::fleet::EVENTUALLY;
use crate::fleet::commands::assert_refused;
use crate::observe::{REMOVED, WROTE, includes};
use crate::test_namespace::TestNamespace;

const ELECT: &[&str] = &["--leader-elect", "--lease-duration=3s", "--log-level=debug"];

/// Checks that `lanyard rollout <line>` succeeds and prints `words`.
async fn succeeds(team: &TestNamespace<'_>, line: &str, words: &str) -> Result<()> {
    let output = team.lanyard(&format!("rollout {line}")).await?.success()?;
    assert!(output.contains(words), "expected {words:?}: {output}");
    Ok(())
}

#[tokio::test]
async fn a_change_waits_for_each_wave_its_pause_and_approval_under_three_leaders() -> Result<()> {
    let rig = Rig::new("waves").await?;
    let Rig { fixture, staging, prod } = &rig;
    let team = &fixture.a;
    let waves = [wave("staging", json!({"pause": "2s"})), wave("prod", json!({"approval": true}))];
    rig.ask(json!({"waves": waves})).await?;
    let first = fixture.instance.run(ELECT).await?;

    // A first delivery needs no approval and no workload.
    team.synced("db", "Synced", EVENTUALLY).await?;
    rig.holds([1, 1, 1]).await?;
    let second = fixture.instance.run(ELECT).await?;
    fixture.rotate(2).await?;
    team.says("db", "Deployment waves-a/app is not available").await?;
    team.synced("db", "RolloutInProgress", EVENTUALLY).await?;
    let groups = json!([
        {"state": "Failing", "wave": 1, "revision": 2, "clusters": ["east"]},
        {"state": "Held", "wave": 2, "revision": 1, "clusters": ["west"]},
    ]);
    team.has_status("db", json!({"hubRevision": 1, "clusters": {"revisions": groups}})).await?;
    rig.holds([2, 1, 1]).await?;

    // Only the next leader can have seen the new pod.
    first.process.kill()?;
    report(staging, 2, Pod::Starting).await?;
    team.says("db", "not all of its pods are new and ready").await?;
    rig.holds([2, 1, 1]).await?;

    report(staging, 2, Pod::Available).await?;
    let waiting = json!({"revision": 2, "rollout": {"wave": 1, "phase": "AwaitingApproval"}});
    let rollout = team.has_status("db", waiting).await?.revisions.rollout;
    let healthy = rollout.and_then(|rollout| rollout.healthy_since).context("never healthy")?;
    assert!(Timestamp::now() >= healthy.0 + Duration::from_secs(2), "it did not pause");

    second.process.kill()?;
    let third = fixture.instance.run(ELECT).await?;
    shows(&third, "/metrics", "lanyard_leader 1").await?;
    team.synced("db", "AwaitingApproval", EVENTUALLY).await?;
    let shown = team.lanyard("rollout status db -o json").await?.success()?;
    let rows = json!([
        {"wave": 1, "clusters": ["east"]},
        {"wave": 2, "clusters": ["west"], "state": "AwaitingApproval"},
        {"wave": null, "state": "Pending"},
    ]);
    let expected = json!({"revision": 2, "previousRevision": 1, "waves": rows});
    assert!(includes(&serde_json::from_str::<Value>(&shown)?, &expected), "{shown}");
    let outdated = team.lanyard("rollout approve db --revision 1").await?;
    assert_refused(&outdated, 1, "it is at revision 2, and not at 1");
    rig.holds([2, 1, 1]).await?;

    // The hub waits for production's workload too.
    succeeds(team, "approve db --revision 2", "Approved wave 2 of revision 2").await?;
    team.says("db", "is going to wave 2 of 2, and waits for west").await?;
    rig.holds([2, 2, 1]).await?;
    report(prod, 2, Pod::Available).await?;
    team.lanyard("rollout status db --wait --timeout 60s").await?.success()?;
    rig.holds([2, 2, 2]).await?;
    assert_eq!([restarts(staging).await?, restarts(prod).await?], [1, 1]);

    // The leaders' logs together are the audit trail, and no new leader has repeated a write.
    team.delete::<SyncedSecret>("db").await?;
    fixture.forgets("db").await?;
    let line = |cluster: &str, versions: Option<&str>| {
        json!({
            "level": "INFO",
            "cluster": cluster,
            "namespace": team.namespace,
            "secret": "db",
            "revision": 2,
            "versions": versions,
        })
    };
    let (leaders, east, west) = ([&first, &second, &third], "waves-fleet/east", "waves-fleet/west");
    let writes = json!(leaders.map(|leader| team.logged(leader, "db", WROTE)).concat());
    let initial = json!({"revision": 1, "versions": "db@1"});
    let [to_east, to_west, to_hub] = [east, west, HUB].map(|cluster| line(cluster, Some("db@2")));
    let expected = json!([initial, initial, initial, to_east, to_west, to_hub]);
    assert!(includes(&writes, &expected), "{writes:#}");
    let mut removals = team.logged(&third, "db", REMOVED);
    removals.sort_by_key(|removal| removal["cluster"].to_string());
    let expected = json!([line(east, None), line(west, None)]);
    assert!(includes(&json!(removals), &expected), "{removals:#?}");
    assert!(leaders.iter().all(|leader| !leader.process.log().contains(MARKER)));
    fixture.finish(third).await
}

#[tokio::test]
async fn a_bad_password_halts_in_staging_is_undone_and_never_reaches_production() -> Result<()> {
    let rig = Rig::new("waves-halt").await?;
    let Rig { fixture, staging, prod } = &rig;
    let team = &fixture.a;
    let (in_prod, on_hub) =
        (PasswordHistory::watch(prod).await?, PasswordHistory::watch(team).await?);
    let waves = [wave("staging", json!({})), wave("prod", json!({}))];
    rig.ask(json!({"waves": waves, "timeout": "1s"})).await?;
    let operator = fixture.run().await?;
    team.synced("db", "Synced", EVENTUALLY).await?;

    fixture.rotate(2).await?;
    team.synced("db", "RolloutHalted", EVENTUALLY).await?;
    team.says("db", "wave 1 did not recover within 1s: east: Deployment").await?;
    assert_refused(&team.lanyard("rollout status db --wait").await?, 1, "has halted: wave 1 did");
    rig.holds([2, 1, 1]).await?;

    // The old password comes from memory at first, and after a restart from Vault.
    prod.delete::<Secret>("db").await?;
    prod.has_password("db", 1, EVENTUALLY).await?;
    assert_eq!(restarts(prod).await?, 0);
    operator.process.kill()?;
    prod.delete::<Secret>("db").await?;
    let operator = fixture.run().await?;
    prod.has_password("db", 1, EVENTUALLY).await?;
    team.has_status("db", json!({"revision": 2, "rollout": {"phase": "Halted"}})).await?;
    rig.holds([2, 1, 1]).await?;

    succeeds(team, "undo db --revision 2 --wait", "Revision 1 is back everywhere").await?;
    rig.holds([1, 1, 1]).await?;
    assert_eq!(restarts(staging).await?, 2);
    fixture.rotate_and_settle(3).await?;
    succeeds(team, "undo db --revision 2", "is undone already").await?;
    team.synced("db", "RolloutUndone", EVENTUALLY).await?;
    team.has_status("db", json!({"revision": 1, "undoneRevision": 2, "rollout": null})).await?;
    rig.holds([1, 1, 1]).await?;

    // With the default timeout, the workloads have time to recover.
    rig.ask(json!({"waves": waves})).await?;
    succeeds(team, "resume db", "Resumed").await?;
    team.says("db", "revision 3 is going to wave 1 of 2, and waits for east").await?;
    rig.holds([3, 1, 1]).await?;
    for ns in [staging, prod] {
        report(ns, 3, Pod::Available).await?;
    }
    team.synced("db", "Synced", EVENTUALLY).await?;
    rig.holds([3, 3, 3]).await?;

    in_prod.was(&[Some(1), None, Some(1), None, Some(1), Some(3)]).await?;
    on_hub.was(&[Some(1), Some(3)]).await?;
    fixture.finish(operator).await
}

#[tokio::test]
async fn a_mistyped_wave_blocks_an_undo_needs_the_old_version_and_promote_checks_nothing()
-> Result<()> {
    let rig = Rig::new("waves-typo").await?;
    let Rig { fixture, staging, .. } = &rig;
    let (team, vault) = (&fixture.a, fixture.vault);
    let waves = |first: &str| {
        let last = wave("prod", json!({"approval": true}));
        json!({"waves": [wave(first, json!({"pause": "1h"})), last]})
    };
    rig.ask(waves("stagnig")).await?;
    let operator = fixture.run().await?;
    team.synced("db", "Synced", EVENTUALLY).await?;
    team.says("db", "wave 1 matches no selected cluster, so the next change will stop").await?;

    fixture.rotate(2).await?;
    team.synced("db", "RolloutBlocked", EVENTUALLY).await?;
    team.says("db", "revision 2 waits, since wave 1 matches no selected cluster").await?;
    rig.holds([1, 1, 1]).await?;
    rig.ask(waves("staging")).await?;
    report(staging, 2, Pod::Available).await?;
    let pausing =
        json!({"revision": 2, "undoneRevision": null, "rollout": {"wave": 1, "phase": "Pausing"}});
    team.has_status("db", pausing.clone()).await?;

    let oldest = json!({"versions": [1]});
    vault.request(Method::POST, "secret/destroy/waves-typo/db", Some(oldest)).await?;
    assert_refused(&team.lanyard("rollout undo db").await?, 1, "is destroyed");
    team.has_status("db", pausing).await?;
    rig.holds([2, 1, 1]).await?;

    // The pause has not passed, nobody has approved, and production's workload never reports.
    succeeds(team, "promote db --revision 2", "Promoted revision 2").await?;
    team.synced("db", "Synced", EVENTUALLY).await?;
    rig.holds([2, 2, 2]).await?;

    let auth = json!({"tokenSecretRef": {"name": "vault-token"}});
    fixture.source_with(team, "kv1", json!({"mount": "kv1", "kvVersion": 1, "auth": auth})).await?;
    let spec = json!({"from": [{"sourceRef": {"name": "kv1"}, "path": "db"}]});
    for version in [1, 2] {
        vault.put("kv1", "waves-typo/db", &json!({"password": password(version)})).await?;
        team.ask("unversioned", spec.clone()).await?;
        team.has_status("unversioned", json!({"revision": version})).await?;
    }
    assert_refused(&team.lanyard("rollout undo unversioned").await?, 1, "keeps no versions of db");
    team.synced("unversioned", "Synced", EVENTUALLY).await?;
    team.has_status("unversioned", json!({"revision": 2, "undoneRevision": null})).await?;
    team.still_has_password("unversioned", 2).await?;
    fixture.finish(operator).await
}
