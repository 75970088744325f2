//! The examples that are no part of the GitOps guide, and that no module's tests use.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use anyhow::Result;
use k8s_openapi::api::core::v1::Secret;
use lanyard_sandbox::connect::Connect;
use lanyard_sandbox::{Exit, Port};
use serde_json::json;

use super::example;
use super::markdown::root;
use crate::access::health;
use crate::fixture::Fixture;
use crate::fleet::{self, EVENTUALLY, create_namespaces};
use crate::onepassword::login;

#[tokio::test]
async fn the_operator_takes_the_provider_files_a_credential_and_an_item() -> Result<()> {
    let (fixture, east) = (Fixture::shared("manual").await?, fleet::east().await);
    let run = async |file: &str| {
        let flag = format!("--clusterprofile-provider-file={}", root().join(file).display());
        let operator = fixture.instance.run(&[&flag]).await?;
        let log = operator.process.log();
        assert!(!log.contains("provider file:"), "{log}");
        anyhow::Ok(operator)
    };
    fixture.finish(run("examples/access/secretreader.json").await?).await?;
    let operator = run("examples/access/cloud.json").await?;

    create_namespaces(east, &["manual"]).await?;
    east.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: hub, namespace: manual}}")
        .await?;
    let real = [
        ("lanyard-system", fixture.instance.namespace()),
        ("fleet", &fixture.fleet.namespace),
        ("https://east.example:6443", east.server()),
        ("CA-PEM", &json!(east.ca_pem()).to_string()),
        ("TOKEN", &east.service_account_token("manual", "hub", &[]).await?),
    ];
    fixture.hub.apply(&example("examples/access/credential.yaml", &real)).await?;
    health(&fixture, "east", "Healthy").await?;

    let connect = Connect::start()?;
    let vault = connect.vault("Team A");
    connect.put(&vault, &login("Database", 1));
    let token = json!({"stringData": {"token": connect.token(&[&vault])}});
    fixture.a.apply::<Secret>("connect-token", token).await?;
    let team = ("team-a", &*fixture.a.namespace);
    let address = ("http://onepassword-connect.onepassword:8080", connect.address());
    fixture.hub.apply(&example("examples/onepassword/source.yaml", &[team, address])).await?;
    fixture.hub.apply(&example("examples/onepassword/item.yaml", &[team])).await?;
    fixture.a.has_password("db", 1, EVENTUALLY).await?;
    fixture.finish(operator).await
}

#[tokio::test]
async fn the_hosts_file_sends_ssh_to_each_of_its_hosts() -> Result<()> {
    let cli = fleet::cli();
    let ports = [Port::reserve()?, Port::reserve()?, Port::reserve()?];
    let [one, two, three] = ports.each_ref().map(|port| port.address().to_string());
    let real = [
        ("admin@cp-1.example", &*format!("first@{one}")),
        ("admin@cp-2.example:2222", &format!("second@{two}")),
        ("admin@cp-3.example", &format!("third@{three}")),
        ("cp-2.example:6443", &two),
        ("cp-3.example:6443", &three),
        ("127.0.0.1:2379", &one),
    ];
    cli.folder().write("hosts.yaml", example("examples/encryption/hosts.yaml", &real))?;
    cli.folder().write("custom.yaml", example("examples/encryption/custom.yaml", &[]))?;
    // No such hosts are to be had, so this ssh only notes where it was sent.
    let ssh = cli.folder().write("ssh", "#!/bin/sh\necho \"$*\" >> calls\nexit 255\n")?;
    fs::set_permissions(ssh, Permissions::from_mode(0o755))?;

    let mut status = cli.command(&["encryption", "status", "--hosts=hosts.yaml", "--kubeconfig"]);
    status.arg(fleet::hub().await.kubeconfig()).env("PATH", cli.folder().path());
    let exit = Exit::of(status).await?;
    assert_eq!(exit.code, Some(1), "{exit:?}");
    let calls = fs::read_to_string(cli.folder().path().join("calls"))?;
    for user in ["first", "second", "third"] {
        assert!(calls.contains(user), "{calls}{exit:?}");
    }
    Ok(())
}
