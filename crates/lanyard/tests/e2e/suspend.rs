//! `spec.suspend` leaves every Secret as it is.

use anyhow::Result;
use k8s_openapi::api::core::v1::Secret;
use lanyard_api::lanyard::SyncedSecret;
use serde_json::json;

use crate::fixture::{Fixture, password};
use crate::fleet::commands::assert_refused;
use crate::fleet::{self, EVENTUALLY};
use crate::observe::WROTE;

#[tokio::test]
async fn nothing_is_written_repaired_or_removed_until_it_ends() -> Result<()> {
    let fixture = Fixture::shared("suspend").await?;
    let team = &fixture.a;
    let flags = ["--allow-restarts", "--label=side=east"];
    let east = fixture.join_with(fleet::east().await, &flags).await?;
    let west = fixture.join(fleet::west().await).await?;
    east.deploy_app().await?;
    let operator = fixture.run().await?;
    fixture.deliver().await?;

    // Without `suspend`, this would remove west's copy at once.
    let changes = json!({"spec": {
        "suspend": true,
        "target": {"removalDelay": "0s"},
        "clusters": {"selector": {"matchLabels": {"side": "east"}}},
    }});
    team.merge::<SyncedSecret>("db", changes).await?;
    team.synced("db", "Suspended", EVENTUALLY).await?;
    let hotfix: Secret =
        east.merge("db", json!({"stringData": {"password": password(99)}})).await?;
    team.delete::<Secret>("db").await?;
    fixture.rotate_and_settle(2).await?;
    assert_refused(&team.lanyard("rollout undo db").await?, 1, "it is suspended");

    // Nor does a new process touch them.
    operator.process.kill()?;
    assert_eq!(team.logged(&operator, "db", WROTE).len(), 3, "only the first delivery");
    let operator = fixture.run().await?;
    let changes = json!({"spec": {"target": {"labels": {"edited": "true"}}}});
    team.merge::<SyncedSecret>("db", changes).await?;
    team.synced("db", "Suspended", EVENTUALLY).await?;
    fixture.rotate_and_settle(3).await?;
    team.has_status("db", json!({"revision": 1, "pendingRemoval": null})).await?;
    assert_eq!(east.secret("db").await?, hotfix);
    assert_eq!(team.data("db").await?, None);
    west.still_has_password("db", 1).await?;
    assert!(east.never_restarted("app").await?);

    team.merge::<SyncedSecret>("db", json!({"spec": {"suspend": false}})).await?;
    team.synced("db", "Synced", EVENTUALLY).await?;
    for ns in [team, &east] {
        ns.still_has_password("db", 3).await?;
        assert_eq!(ns.revision("db").await?, 2, "on {}", ns.cluster.name());
    }
    assert!(!east.never_restarted("app").await?);
    west.lacks::<Secret>("db", EVENTUALLY).await?;
    fixture.finish(operator).await
}
