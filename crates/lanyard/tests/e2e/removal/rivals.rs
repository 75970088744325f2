//! Several SyncedSecrets, and one Secret's name.

use anyhow::Result;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use lanyard_api::lanyard::SyncedSecret;
use serde_json::{Value, json};

use crate::fleet::{self, EVENTUALLY};
use crate::place::Place;
use crate::scene::{Scene, all_clusters, password};

/// A spec that writes the item at `path` to the Secret `target`, on the hub and on `env=prod`.
fn spec(scene: &Scene, path: &str, target: &str) -> Value {
    let from = json!([{"sourceRef": {"name": "vault"}, "path": path}]);
    json!({"from": from, "target": {"name": target}, "clusters": scene.prod()})
}

async fn uids(places: [&Place<'_>; 2], name: &str) -> Result<[Option<String>; 2]> {
    Ok([places[0].secret(name).await?.uid(), places[1].secret(name).await?.uid()])
}

#[tokio::test]
async fn a_secret_that_is_no_longer_wanted_is_taken_over_with_no_gap() -> Result<()> {
    let scene = Scene::shared("takeover").await?;
    let east = scene.join(fleet::east().await).await?;
    scene.fleet.grant(&scene.a, all_clusters()).await?;
    scene.put("other", json!({"password": password(2)})).await?;
    let operator = scene.run().await?;
    let (a, places) = (&scene.a, [&scene.a, &east]);
    let both_synced = async || {
        a.synced("one", "Synced", EVENTUALLY).await?;
        a.synced("two", "Synced", EVENTUALLY).await
    };
    a.ask("one", spec(&scene, "db", "x")).await?;
    a.ask("two", spec(&scene, "other", "y")).await?;
    both_synced().await?;
    let before = [uids(places, "x").await?, uids(places, "y").await?];

    a.ask("one", spec(&scene, "db", "y")).await?;
    a.ask("two", spec(&scene, "other", "x")).await?;
    both_synced().await?;
    for place in places {
        place.still_has_password("x", 2).await?;
        place.still_has_password("y", 1).await?;
    }
    assert_eq!([uids(places, "x").await?, uids(places, "y").await?], before, "a swap");
    let is_done =
        |it: &SyncedSecret| it.status.as_ref().is_some_and(|it| it.pending_removal.is_empty());
    a.sees("one", EVENTUALLY, is_done).await?;

    // Renaming a SyncedSecret is creating one and deleting the other.
    a.ask("three", spec(&scene, "other", "x")).await?;
    let is_refused = |it: &SyncedSecret| {
        it.status.iter().flat_map(|it| &it.clusters).any(|it| !it.failing.is_empty())
    };
    a.sees("three", EVENTUALLY, is_refused).await?;
    a.delete::<SyncedSecret>("two").await?;
    a.synced("three", "Synced", EVENTUALLY).await?;
    scene.forgets("two").await?;
    assert_eq!(east.secret("x").await?.uid(), before[0][1], "a rename");
    a.still_has_password("x", 2).await?;
    scene.finish(operator).await
}

#[tokio::test]
async fn of_two_that_ask_for_one_secret_one_gets_it_everywhere() -> Result<()> {
    let scene = Scene::shared("rivals").await?;
    let (a, east) = (&scene.a, scene.join(fleet::east().await).await?);
    scene.put("other", json!({"password": password(2)})).await?;
    let targets = Vec::from_iter((0..10).map(|index| format!("s{index}")));
    let operator = scene.run().await?;
    // In half of the pairs, the one that is later by name has the hub's Secret already.
    for target in targets.iter().step_by(2) {
        a.ask(&format!("{target}-other"), spec(&scene, "other", target)).await?;
        a.has_password(target, 2, EVENTUALLY).await?;
    }
    operator.process.kill()?;
    scene.fleet.grant(a, all_clusters()).await?;
    for target in &targets {
        for path in ["db", "other"] {
            a.ask(&format!("{target}-{path}"), spec(&scene, path, target)).await?;
        }
    }
    let operator = scene.run().await?;

    for target in &targets {
        let owner = async |place: &Place| -> Result<String> {
            let secret = place.sees(target, EVENTUALLY, |_: &Secret| true).await?;
            Ok(secret.annotations()["lanyard.dev/owner"].rsplit('/').next().unwrap().to_owned())
        };
        let winner = owner(a).await?;
        assert_eq!(owner(&east).await?, winner);
        a.synced(&winner, "Synced", EVENTUALLY).await?;
        let loser = if winner.ends_with("db") { "other" } else { "db" };
        a.synced(&format!("{target}-{loser}"), "SecretConflict", EVENTUALLY).await?;
    }
    scene.finish(operator).await
}
