//! Several SyncedSecrets, and one Secret's name.

use anyhow::Result;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use lanyard_api::lanyard::SyncedSecret;
use serde_json::{Value, json};

use crate::fixture::{Fixture, all_clusters, password};
use crate::fleet::{self, EVENTUALLY};
use crate::test_namespace::TestNamespace;

/// A spec that writes the item at `path` to the Secret `target`, on the hub and on `env=prod`.
fn spec(fixture: &Fixture, path: &str, target: &str) -> Value {
    let from = json!([{"sourceRef": {"name": "vault"}, "path": path}]);
    json!({"from": from, "target": {"name": target}, "clusters": fixture.prod()})
}

async fn uids(namespaces: [&TestNamespace<'_>; 2], name: &str) -> Result<[Option<String>; 2]> {
    Ok([namespaces[0].secret(name).await?.uid(), namespaces[1].secret(name).await?.uid()])
}

#[tokio::test]
async fn a_secret_that_is_no_longer_wanted_is_taken_over_with_no_gap() -> Result<()> {
    let fixture = Fixture::shared("takeover").await?;
    let east = fixture.join(fleet::east().await).await?;
    fixture.fleet.grant(&fixture.a, all_clusters()).await?;
    fixture.put("other", json!({"password": password(2)})).await?;
    let operator = fixture.run().await?;
    let (a, namespaces) = (&fixture.a, [&fixture.a, &east]);
    let both_synced = async || {
        a.synced("one", "Synced", EVENTUALLY).await?;
        a.synced("two", "Synced", EVENTUALLY).await
    };
    a.ask("one", spec(&fixture, "db", "x")).await?;
    a.ask("two", spec(&fixture, "other", "y")).await?;
    both_synced().await?;
    let before = [uids(namespaces, "x").await?, uids(namespaces, "y").await?];

    a.ask("one", spec(&fixture, "db", "y")).await?;
    a.ask("two", spec(&fixture, "other", "x")).await?;
    both_synced().await?;
    for ns in namespaces {
        ns.still_has_password("x", 2).await?;
        ns.still_has_password("y", 1).await?;
    }
    assert_eq!([uids(namespaces, "x").await?, uids(namespaces, "y").await?], before, "a swap");
    let is_done = |synced: &SyncedSecret| {
        synced.status.as_ref().is_some_and(|status| status.pending_removal.is_empty())
    };
    a.sees("one", EVENTUALLY, is_done).await?;

    // Renaming a SyncedSecret is creating one and deleting the other.
    a.ask("three", spec(&fixture, "other", "x")).await?;
    let is_refused = |synced: &SyncedSecret| {
        synced
            .status
            .iter()
            .flat_map(|status| &status.clusters)
            .any(|clusters| !clusters.failing.is_empty())
    };
    a.sees("three", EVENTUALLY, is_refused).await?;
    a.delete::<SyncedSecret>("two").await?;
    a.synced("three", "Synced", EVENTUALLY).await?;
    fixture.forgets("two").await?;
    assert_eq!(east.secret("x").await?.uid(), before[0][1], "a rename");
    a.still_has_password("x", 2).await?;
    fixture.finish(operator).await
}

#[tokio::test]
async fn of_two_that_ask_for_one_secret_one_gets_it_everywhere() -> Result<()> {
    let fixture = Fixture::shared("rivals").await?;
    let (a, east) = (&fixture.a, fixture.join(fleet::east().await).await?);
    fixture.put("other", json!({"password": password(2)})).await?;
    let targets = Vec::from_iter((0..10).map(|index| format!("s{index}")));
    let operator = fixture.run().await?;
    // In half of the pairs, the one that is later by name has the hub's Secret already.
    for target in targets.iter().step_by(2) {
        a.ask(&format!("{target}-other"), spec(&fixture, "other", target)).await?;
        a.has_password(target, 2, EVENTUALLY).await?;
    }
    operator.process.kill()?;
    fixture.fleet.grant(a, all_clusters()).await?;
    for target in &targets {
        for path in ["db", "other"] {
            a.ask(&format!("{target}-{path}"), spec(&fixture, path, target)).await?;
        }
    }
    let operator = fixture.run().await?;

    for target in &targets {
        let owner = async |ns: &TestNamespace| -> Result<String> {
            let secret = ns.sees(target, EVENTUALLY, |_: &Secret| true).await?;
            Ok(secret.annotations()["lanyard.dev/owner"].rsplit('/').next().unwrap().to_owned())
        };
        let winner = owner(a).await?;
        assert_eq!(owner(&east).await?, winner);
        a.synced(&winner, "Synced", EVENTUALLY).await?;
        let loser = if winner.ends_with("db") { "other" } else { "db" };
        a.synced(&format!("{target}-{loser}"), "SecretConflict", EVENTUALLY).await?;
    }
    fixture.finish(operator).await
}
