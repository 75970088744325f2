//! `lanyard cluster remove --purge`, against a running operator.

use anyhow::Result;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use lanyard_api::lanyard::DeliveryRecord;
use lanyard_api::multicluster::ClusterProfile;
use serde_json::json;

use super::follow;
use crate::fixture::Fixture;
use crate::fleet::commands::assert_refused;
use crate::fleet::{self, EVENTUALLY};
use crate::test_namespace::TestNamespace;

#[tokio::test]
async fn only_this_instances_copies_on_that_cluster_go() -> Result<()> {
    let fixture = Fixture::shared("cl-purge").await?;
    let (east, west) = tokio::join!(fleet::east(), fleet::west());
    let (leaving, staying) = (fixture.join(east).await?, fixture.join(west).await?);
    let operator = fixture.run().await?;
    fixture.deliver().await?;

    let copy = leaving.secret("db").await?;
    let mut anothers = copy.annotations().clone();
    anothers
        .insert("lanyard.dev/owner".into(), "other-hub/cl-purge/SyncedSecret/cl-purge-a/db".into());
    let spared = [
        ("plain", json!({})),
        ("labelled", json!({"labels": copy.labels()})),
        ("anothers", json!({"labels": copy.labels(), "annotations": anothers})),
    ];
    for (name, metadata) in &spared {
        leaving.apply::<Secret>(name, json!({"metadata": metadata})).await?;
    }

    let output =
        fixture.instance.admin(&["cluster", "remove", "east", "--purge"]).await?.success()?;
    assert!(
        output.contains("Deleted the copy cl-purge-a/db") && !output.contains("stay there"),
        "{output}"
    );
    fixture.rotate(2).await?;
    staying.has_password("db", 2, EVENTUALLY).await?;
    assert_eq!(leaving.data("db").await?, None);
    for (name, _) in spared {
        assert!(leaving.data(name).await?.is_some(), "{name}");
    }
    assert!(fixture.fleet.api::<ClusterProfile>().get_opt("east").await?.is_none());
    let own = TestNamespace::new(fixture.hub, fixture.instance.namespace());
    let record = own.api::<DeliveryRecord>().get("cl-purge-a.db").await?;
    assert_eq!(Vec::from_iter(record.spec.copies.iter().map(|copy| &copy.cluster)), ["west"]);
    fixture.finish(operator).await
}

#[tokio::test]
async fn copies_need_a_decision_and_can_be_purged_after_an_uninstall() -> Result<()> {
    let (fixture, east) = (Fixture::shared("cl-decide").await?, fleet::east().await);
    let there = fixture.join(east).await?;
    let operator = fixture.run().await?;
    fixture.deliver().await?;
    fixture.finish(operator).await?;
    let remove = async |flags: &[&str]| {
        fixture.instance.admin(&[&["cluster", "remove", "east"], flags].concat()).await
    };
    let credential = fixture.own().secret(&fixture.credential("east")).await?;

    for flags in [&[][..], &["--force"], &["--dry-run"]] {
        assert_refused(
            &remove(flags).await?,
            1,
            "holds copies that this instance delivered: cl-decide-a/db",
        );
    }
    assert_refused(&remove(&["--purge", "--keep-copies"]).await?, 2, "cannot be used with");
    // A copy that has lost its record counts too.
    fixture.own().delete::<DeliveryRecord>("cl-decide-a.db").await?;
    let refusal = remove(&[]).await?;
    assert_refused(&refusal, 1, "--keep-copies");
    let plan = remove(&["--purge", "--dry-run"]).await?.success()?;
    assert!(plan.contains("Would delete the copy cl-decide-a/db"), "{plan}");
    assert_eq!(fixture.own().secret(&fixture.credential("east")).await?, credential);
    there.still_has_password("db", 1).await?;

    let slip = format!("--remote-kubeconfig={}", east.kubeconfig().display());
    let slip =
        ["cluster", "remove", "east", "--name=cl-decide", "--namespace=default", "--purge", &slip];
    assert_refused(
        &fleet::cli().run_on(fixture.hub, &slip).await?,
        1,
        "--namespace cl-decide-system",
    );

    fixture.instance.admin(&["uninstall", "--keep-clusters"]).await?.success()?;
    let output = follow(&refusal.stderr, fixture.hub, east).await?;
    assert!(output.contains("revokes its tokens"), "{output}");
    assert_eq!(there.data("db").await?, None);
    assert_eq!(fixture.own().data(&fixture.credential("east")).await?, None);
    let output = follow(&output, fixture.hub, east).await?;
    assert!(output.contains("its bindings and its admission policies"), "{output}");
    Ok(())
}

#[tokio::test]
async fn removing_one_of_two_names_spares_the_copies_and_the_account() -> Result<()> {
    let (fixture, east) = (Fixture::shared("cl-twin").await?, fleet::east().await);
    let there = fixture.join(east).await?;
    let operator = fixture.run().await?;
    fixture.deliver().await?;
    // As a rename in Git does. Nothing selects the second name.
    let original = fixture.own().secret(&fixture.credential("east")).await?;
    let labels =
        json!({"lanyard.dev/cluster": "edge", "lanyard.dev/inventory": fixture.fleet.namespace});
    let metadata = json!({"labels": labels, "annotations": original.annotations()});
    fixture
        .own()
        .apply::<Secret>(
            &fixture.credential("edge"),
            json!({"metadata": metadata, "data": original.data}),
        )
        .await?;
    crate::access::health(&fixture, "edge", "Healthy").await?;
    let report = fixture.instance.admin(&["doctor"]).await?.success()?;
    assert!(!report.contains("no record"), "{report}");
    fixture.join(east).await?;

    let refusal = fixture.instance.admin(&["cluster", "remove", "edge", "--purge"]).await?;
    assert_refused(&refusal, 1, "is the same cluster");
    let output = follow(&refusal.stderr, fixture.hub, east).await?;
    assert!(output.contains("Kept ServiceAccount"), "{output}");
    fixture.rotate(2).await?;
    there.has_password("db", 2, EVENTUALLY).await?;
    fixture.finish(operator).await
}
