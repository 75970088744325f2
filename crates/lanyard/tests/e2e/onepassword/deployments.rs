//! Secrets that Deployments ask for by annotation.

use anyhow::Result;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use lanyard_api::onepassword::{AUTO_RESTART, ITEM_NAME};
use lanyard_sandbox::connect::Fault;
use serde_json::json;

use super::{Account, DB, asking, login, warned, workload};
use crate::fleet::EVENTUALLY;
use crate::scene::{Scene, polls};

#[tokio::test]
async fn a_shared_secret_has_an_owner_for_each_deployment_and_goes_with_the_last() -> Result<()> {
    let (scene, account) = (Scene::shared("op-deploy").await?, Account::start()?);
    account.put(&login("other", 9));
    let mut in_template = workload(json!({AUTO_RESTART: "true"}), &[]);
    in_template["spec"]["template"]["metadata"]["annotations"] = asking(DB, "My Secret");
    scene.a.apply::<Deployment>("first", in_template).await?;
    scene
        .a
        .apply::<Deployment>(
            "injected",
            workload(json!({"operator.1password.io/inject": "app"}), &[]),
        )
        .await?;
    let operator = account.run(&scene, &[]).await?;
    scene.a.has_password("my-secret", 1, EVENTUALLY).await?;
    assert_eq!(scene.a.secret("my-secret").await?.annotations()[ITEM_NAME], "My Secret");

    // Declaring a Secret is using it, under its final name.
    assert!(scene.a.never_restarted("first").await?);
    account.put(&login("db", 2));
    scene.a.has_password("my-secret", 2, EVENTUALLY).await?;
    scene.a.settled("my-secret").await?;
    assert!(!scene.a.never_restarted("first").await?);

    scene
        .a
        .apply::<Deployment>("rival", workload(asking("vaults/Team/items/other", "my-secret"), &[]))
        .await?;
    warned(&scene.a, "rival", "ReconcileError", "follows the item of Deployment first").await?;
    scene.a.delete::<Deployment>("rival").await?;

    account.connect.fail("", Fault::Status(503));
    warned(&scene.a, "first", "ReconcileError", "unavailable").await?;
    scene.a.apply::<Deployment>("second", workload(asking(DB, "my-secret"), &[])).await?;
    scene
        .a
        .sees("my-secret", EVENTUALLY, |secret: &Secret| {
            secret.owner_references().iter().any(|it| it.name == "second")
        })
        .await?;
    scene.a.delete::<Deployment>("first").await?;
    scene
        .a
        .sees("my-secret", EVENTUALLY, |secret: &Secret| secret.owner_references().len() == 1)
        .await?;
    polls(&operator, 1).await?;
    scene.a.still_has_password("my-secret", 2).await?;

    for deployment in scene.a.api::<Deployment>().list(&Default::default()).await? {
        assert_eq!(deployment.finalizers(), [""; 0]);
    }
    scene.a.delete::<Deployment>("second").await?;
    scene.a.lacks::<Secret>("my-secret", EVENTUALLY).await?;
    scene.finish(operator).await
}
