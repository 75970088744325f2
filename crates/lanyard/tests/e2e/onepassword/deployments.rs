//! Secrets that Deployments ask for by annotation.

use anyhow::Result;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use lanyard_api::onepassword::{AUTO_RESTART, ITEM_NAME};
use lanyard_sandbox::connect::Fault;
use serde_json::json;

use super::{Account, DB, asking, login, warned, workload};
use crate::fixture::{Fixture, polls};
use crate::fleet::EVENTUALLY;

#[tokio::test]
async fn a_shared_secret_has_an_owner_for_each_deployment_and_goes_with_the_last() -> Result<()> {
    let (fixture, account) = (Fixture::shared("op-deploy").await?, Account::start()?);
    account.put(&login("other", 9));
    let mut in_template = workload(json!({AUTO_RESTART: "true"}), &[]);
    in_template["spec"]["template"]["metadata"]["annotations"] = asking(DB, "My Secret");
    fixture.a.apply::<Deployment>("first", in_template).await?;
    fixture
        .a
        .apply::<Deployment>(
            "injected",
            workload(json!({"operator.1password.io/inject": "app"}), &[]),
        )
        .await?;
    let operator = account.run(&fixture, &[]).await?;
    fixture.a.has_password("my-secret", 1, EVENTUALLY).await?;
    assert_eq!(fixture.a.secret("my-secret").await?.annotations()[ITEM_NAME], "My Secret");

    // Declaring a Secret is using it, under its final name.
    assert!(fixture.a.never_restarted("first").await?);
    account.put(&login("db", 2));
    fixture.a.has_password("my-secret", 2, EVENTUALLY).await?;
    fixture.a.settled("my-secret").await?;
    assert!(!fixture.a.never_restarted("first").await?);

    fixture
        .a
        .apply::<Deployment>("rival", workload(asking("vaults/Team/items/other", "my-secret"), &[]))
        .await?;
    warned(&fixture.a, "rival", "ReconcileError", "follows the item of Deployment first").await?;
    fixture.a.delete::<Deployment>("rival").await?;

    account.connect.fail("", Fault::Status(503));
    warned(&fixture.a, "first", "ReconcileError", "unavailable").await?;
    fixture.a.apply::<Deployment>("second", workload(asking(DB, "my-secret"), &[])).await?;
    fixture
        .a
        .sees("my-secret", EVENTUALLY, |secret: &Secret| {
            secret.owner_references().iter().any(|owner| owner.name == "second")
        })
        .await?;
    fixture.a.delete::<Deployment>("first").await?;
    fixture
        .a
        .sees("my-secret", EVENTUALLY, |secret: &Secret| secret.owner_references().len() == 1)
        .await?;
    polls(&operator, 1).await?;
    fixture.a.still_has_password("my-secret", 2).await?;

    for deployment in fixture.a.api::<Deployment>().list(&Default::default()).await? {
        assert_eq!(deployment.finalizers(), [""; 0]);
    }
    fixture.a.delete::<Deployment>("second").await?;
    fixture.a.lacks::<Secret>("my-secret", EVENTUALLY).await?;
    fixture.finish(operator).await
}
