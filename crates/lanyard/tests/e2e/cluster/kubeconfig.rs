//! `lanyard cluster kubeconfig`, with the real kubectl as its client.

use anyhow::Result;
use lanyard_sandbox::{Cluster, Exit};
use serde_json::{Value, json};

use super::{Setup, admin};
use crate::fleet;
use crate::fleet::commands::assert_refused;

async fn whoami(cluster: &Cluster, kubeconfig: &str) -> Result<String> {
    let cli = fleet::cli();
    let mut kubectl = cli.folder().command(cluster.kubectl(["version"]).as_std().get_program());
    kubectl.arg("--kubeconfig").arg(cli.folder().write("printed", kubeconfig)?);
    kubectl.args(["auth", "whoami", "--output=jsonpath={.status.userInfo.username}"]);
    Exit::of(kubectl).await?.success()
}

#[tokio::test]
async fn it_holds_no_credential_and_opens_the_cluster() -> Result<()> {
    const USER: &str = "system:serviceaccount:lanyard-access:cl-config.hub";
    let east = fleet::east().await;
    let setup = Setup::new("cl-config", east).await?;
    setup.add(east, &format!("--namespaces {}", setup.teams[0])).await?;
    assert_refused(&setup.run("kubeconfig west", None).await?, 1, "there is no cluster west");
    let printed = setup.run("kubeconfig east", None).await?.success()?;
    assert!(printed.contains("--require-pin") && !printed.contains("LANYARD_HUB"), "{printed}");
    assert_eq!(whoami(east, &printed).await?, USER);

    let cli = fleet::cli();
    cli.folder().write("relative", "{apiVersion: v1, kind: Config}")?;
    let mut command = cli.command(&[
        "cluster",
        "kubeconfig",
        "east",
        "--name=cl-config",
        "--namespace=cl-config-system",
    ]);
    command.env("KUBECONFIG", format!("relative:{}", setup.hub.kubeconfig().display()));
    let printed = Exit::of(command).await?.success()?;
    assert!(
        printed.contains("LANYARD_HUB_KUBECONFIG") && !printed.contains("--namespace"),
        "{printed}"
    );
    assert_eq!(whoami(east, &printed).await?, USER);
    Ok(())
}

#[tokio::test]
async fn a_token_of_the_hubs_is_for_the_secrets_audience_and_server() -> Result<()> {
    let east = fleet::east().await;
    let setup = Setup::new("cl-trust", east).await?;
    setup.add(east, &format!("--namespaces {}", setup.teams[0])).await?;
    let hub = admin(setup.hub);
    let annotate = async |annotations: Value| {
        let changes = json!({"metadata": {"annotations": annotations}});
        anyhow::Ok(hub.merge(&setup.credential("east").await?, changes).await?)
    };
    annotate(json!({"lanyard.dev/audience": "lanyard:east"})).await?;
    setup.rename_provider("east", "lanyard-token").await?;

    let printed: Value =
        serde_saphyr::from_str(&setup.run("kubeconfig east", None).await?.success()?)?;
    let args: Vec<String> =
        serde_json::from_value(printed["users"][0]["user"]["exec"]["args"].clone())?;
    let expected = format!(
        "credential token --service-account cl-trust --audience lanyard:east --server {} ",
        east.server()
    );
    assert!(args.join(" ").starts_with(&expected), "{args:?}");
    annotate(json!({"lanyard.dev/server": "https://elsewhere.example"})).await?;
    assert_refused(&setup.run("kubeconfig east", None).await?, 1, "lanyard.dev/server");
    Ok(())
}
