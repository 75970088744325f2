//! A tenant who is within every limit of one object, and has many of them. Another is still served.

use anyhow::Result;
use lanyard_api::lanyard::SecretSource;
use serde_json::{Map, Value, json};

use super::{MIB, cap, serves_a_neighbour};
use crate::fixture::Fixture;
use crate::fleet::{EVENTUALLY, reserve_core};

/// A source that is read once, so that the test's cost does not grow with its duration.
async fn slow_source(fixture: &Fixture<'_>) -> Result<()> {
    let spec = json!({"spec": {"refreshInterval": "1h"}});
    fixture.a.merge::<SecretSource>("vault", spec).await.map(drop)
}

fn from(path: &str) -> Value {
    json!({"sourceRef": {"name": "vault"}, "path": path})
}

/// A copy of the keys for each job that waits would take over 32 MiB.
#[tokio::test]
async fn many_keys_are_shared_by_the_templates_that_wait() -> Result<()> {
    const OBJECTS: usize = 40;
    let _core = reserve_core().await;
    let fixture = Fixture::shared("limit-keys").await?;
    slow_source(&fixture).await?;
    let keys = Map::from_iter((0..9000).map(|key| (format!("k{key}"), json!("x"))));
    fixture.put("many", keys.into()).await?;
    let target = json!({"template": {"one": "{{ k1 }}"}, "templateOnly": true});
    for number in 0..OBJECTS {
        let spec = json!({"from": [from("many")], "target": target});
        fixture.a.ask(&format!("many-{number}"), spec).await?;
    }
    let operator = fixture.run().await?;
    cap::operator(&operator, cap::SMALL)?;

    serves_a_neighbour(&fixture, 2).await?;
    for number in 0..OBJECTS {
        fixture.a.holds(&format!("many-{number}"), &[("one", "x")], EVENTUALLY).await?;
    }
    fixture.finish(operator).await
}

/// Whole, the items would take 64 MiB.
#[tokio::test]
async fn only_the_selected_keys_of_large_items_are_kept() -> Result<()> {
    let _core = reserve_core().await;
    let fixture = Fixture::shared("limit-items").await?;
    slow_source(&fixture).await?;
    let mut items = Vec::new();
    for number in 0..64 {
        let path = format!("large-{number}");
        fixture.put(&path, json!({"small": "x", "large": "x".repeat(MIB - 4096)})).await?;
        let mut item = from(&path);
        item["keys"] = json!({"small": format!("key-{number}")});
        items.push(item);
    }
    let operator = fixture.run().await?;
    cap::operator(&operator, 56)?;

    fixture.a.ask("small", json!({"from": items})).await?;
    serves_a_neighbour(&fixture, 2).await?;
    fixture.a.synced("small", "Synced", EVENTUALLY).await?;
    assert_eq!(fixture.a.data("small").await?.unwrap_or_default().len(), 64);
    fixture.finish(operator).await
}

/// As one page, the Secrets would take 32 MiB, twice over.
#[tokio::test]
async fn large_secrets_are_listed_without_being_held_together() -> Result<()> {
    const OBJECTS: usize = 24;
    let _core = reserve_core().await;
    let fixture = Fixture::shared("limit-list").await?;
    slow_source(&fixture).await?;
    fixture.put("large", json!({"large": "x".repeat(MIB - 4096)})).await?;
    let operator = fixture.run().await?;
    for number in 0..OBJECTS {
        fixture.a.ask(&format!("large-{number}"), json!({"from": [from("large")]})).await?;
    }
    for number in 0..OBJECTS {
        fixture.a.synced(&format!("large-{number}"), "Synced", EVENTUALLY).await?;
    }
    fixture.finish(operator).await?;

    let operator = fixture.instance.spawn(&[], &[]).await?;
    cap::operator(&operator, 48)?;
    serves_a_neighbour(&fixture, 2).await?;
    // This is served only once the namespace's Secrets have been listed.
    fixture.a.ask("db", json!({})).await?;
    fixture.a.has_password("db", 2, EVENTUALLY).await?;
    fixture.finish(operator).await
}
