//! A refusal by each budget, and the recovery. Flags make the budgets small.

use anyhow::Result;
use lanyard_api::lanyard::{SecretSource, SyncedSecret};
use serde_json::{Value, json};

use super::serves_a_neighbour;
use crate::explain::blames;
use crate::fixture::{Fixture, message, shows};
use crate::fleet::EVENTUALLY;
use crate::test_namespace::TestNamespace;

const REFUSED: &str = "BudgetExceeded";

fn reading(path: &str) -> Value {
    json!({"from": [{"sourceRef": {"name": "vault"}, "path": path}]})
}

/// Writes an item of `kibibytes` that is all `letter`, and returns its value.
async fn put(fixture: &Fixture<'_>, path: &str, letter: &str, kibibytes: usize) -> Result<String> {
    let value = letter.repeat(kibibytes << 10);
    fixture.put(path, json!({"value": value})).await?;
    Ok(value)
}

async fn is_refused(ns: &TestNamespace<'_>, name: &str, words: &[&str]) -> Result<()> {
    let says_all = |synced: &SyncedSecret| words.iter().all(|word| message(synced).contains(word));
    ns.synced(name, REFUSED, EVENTUALLY).await?;
    ns.sees(name, EVENTUALLY, says_all).await.map(drop)
}

#[tokio::test]
async fn memory_goes_to_what_works_also_after_a_restart() -> Result<()> {
    let fixture = Fixture::shared("budget-memory").await?;
    let (a, flags) = (&fixture.a, ["--namespace-memory-budget=1"]);
    let operator = fixture.instance.run(&flags).await?;
    let old = put(&fixture, "old", "a", 400).await?;
    a.ask("old", reading("old")).await?;
    a.synced("old", "Synced", EVENTUALLY).await?;

    // Its name comes first, so that after the restart it asks first.
    let new = put(&fixture, "new", "n", 900).await?;
    a.ask("a-new", reading("new")).await?;
    let words = ["namespace budget-memory-a uses", "budget of 1 MiB", "--namespace-memory-budget"];
    is_refused(a, "a-new", &words).await?;
    blames(a, "syncedsecret/a-new", "The budget of namespace", "budget of 1 MiB").await?;
    let series = r#"lanyard_budget_used_ratio{namespace="budget-memory-a",resource="memory"} 0."#;
    shows(&operator, "/metrics", series).await?;
    serves_a_neighbour(&fixture, 2).await?;

    // An item that outgrows the budget keeps its last good data.
    fixture.put("old", json!({"value": new, "more": new})).await?;
    is_refused(a, "old", &words).await?;
    a.holds("old", &[("value", &old)], EVENTUALLY).await?;
    put(&fixture, "old", "b", 400).await?;
    a.synced("old", "Synced", EVENTUALLY).await?;
    fixture.finish(operator).await?;

    let rotated = put(&fixture, "old", "c", 400).await?;
    let operator = fixture.instance.run(&flags).await?;
    a.holds("old", &[("value", &rotated)], EVENTUALLY).await?;
    a.synced("a-new", REFUSED, EVENTUALLY).await?;
    assert_eq!(a.data("a-new").await?, None);

    a.delete::<SyncedSecret>("old").await?;
    a.holds("a-new", &[("value", &new)], EVENTUALLY).await?;
    fixture.finish(operator).await
}

#[tokio::test]
async fn namespaces_together_stay_within_the_total() -> Result<()> {
    let fixture = Fixture::shared("budget-total").await?;
    let (a, b) = (&fixture.a, &fixture.b);
    fixture.source(b).await?;
    let operator = fixture.instance.run(&["--total-memory-budget=1"]).await?;
    let value = put(&fixture, "large", "x", 600).await?;
    a.ask("large", reading("large")).await?;
    a.synced("large", "Synced", EVENTUALLY).await?;

    b.ask("large", reading("large")).await?;
    is_refused(b, "large", &["for all namespaces", "--total-memory-budget"]).await?;
    a.delete::<SyncedSecret>("large").await?;
    b.holds("large", &[("value", &value)], EVENTUALLY).await?;
    fixture.finish(operator).await
}

#[tokio::test]
async fn a_source_too_many_waits_for_another_to_go() -> Result<()> {
    let fixture = Fixture::shared("budget-sources").await?;
    let a = &fixture.a;
    let operator = fixture.instance.run(&["--namespace-source-budget=1"]).await?;
    a.reports::<SecretSource>("vault", "Available", EVENTUALLY).await?;

    let auth = json!({"auth": {"tokenSecretRef": {"name": "vault-token"}}});
    fixture.source_with(a, "second", auth).await?;
    let refused = a.reports::<SecretSource>("second", REFUSED, EVENTUALLY).await?;
    assert!(message(&refused).contains("--namespace-source-budget"), "{}", message(&refused));
    a.ask("db", json!({"from": [{"sourceRef": {"name": "second"}, "path": "db"}]})).await?;
    is_refused(a, "db", &["budget of 1 source"]).await?;
    serves_a_neighbour(&fixture, 2).await?;

    a.delete::<SecretSource>("vault").await?;
    a.reports::<SecretSource>("second", "Available", EVENTUALLY).await?;
    a.has_password("db", 2, EVENTUALLY).await?;
    fixture.finish(operator).await
}

#[tokio::test]
async fn an_item_too_many_to_read_waits_for_a_longer_interval() -> Result<()> {
    let fixture = Fixture::shared("budget-reads").await?;
    let a = &fixture.a;
    let operator = fixture.instance.run(&["--namespace-read-budget=2"]).await?;
    let value = put(&fixture, "one", "x", 1).await?;
    put(&fixture, "two", "x", 1).await?;
    // The last shares the reads of the first.
    for (name, path) in [("db", "db"), ("one", "one"), ("same", "db")] {
        a.ask(name, reading(path)).await?;
        a.synced(name, "Synced", EVENTUALLY).await?;
    }

    a.ask("two", reading("two")).await?;
    is_refused(a, "two", &["budget of 2 reads a second", "--namespace-read-budget"]).await?;
    serves_a_neighbour(&fixture, 2).await?;
    a.has_password("db", 2, EVENTUALLY).await?;

    a.merge::<SecretSource>("vault", json!({"spec": {"refreshInterval": "2s"}})).await?;
    a.holds("two", &[("value", &value)], EVENTUALLY).await?;
    fixture.finish(operator).await
}
