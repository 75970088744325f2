//! API servers that share an etcd.

use std::fs;

use anyhow::Result;
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use lanyard_sandbox::{ApiServer, ControlPlane, Loading, Program, program};
use serde_json::{Value, json};
use tokio::process::Command;

const SECRETS: &str = "/registry/secrets/default/";
const KEY: &str =
    "- aesgcm: {keys: [{name: k1, secret: MDEyMzQ1Njc4OWFiY2RlZg==}]}\n  - identity: {}";

fn secret(name: &str) -> String {
    format!("{{apiVersion: v1, kind: Secret, metadata: {{name: {name}}}}}")
}

async fn restart(server: &ApiServer, config: &str) -> Result<()> {
    fs::write(server.config_file(), config)?;
    let command = server.restart_command();
    assert!(Command::new(&command[0]).args(&command[1..]).env_clear().status().await?.success());
    server.ready().await
}

#[tokio::test]
async fn servers_share_an_etcd_and_each_loads_its_own_file() -> Result<()> {
    let plane = ControlPlane::builder().loading_of(1, Loading::Reload).start().await?;
    let [first, second] = plane.servers() else { panic!("there are not two servers") };
    plane.apply(&secret("plain")).await?;
    let snapshot = plane.snapshot().await?;

    let error = restart(first, "nonsense").await.unwrap_err();
    assert!(error.to_string().contains("it ended"), "{error}");
    restart(first, &ControlPlane::IDENTITY_ONLY.replace("- identity: {}", KEY)).await?;
    assert_eq!((first.restarts(), second.restarts()), (2, 0));

    plane.apply(&secret("sealed")).await?;
    let stored = plane.raw(SECRETS).await?;
    assert_eq!(stored[0].0, format!("{SECRETS}plain"));
    assert!(stored[0].1.starts_with(b"k8s\0") && stored[1].1.starts_with(b"k8s:enc:aesgcm:v1:k1:"));
    let secrets = Api::<Secret>::default_namespaced(second.client()?);
    assert!(secrets.get("plain").await.is_ok() && secrets.get("sealed").await.is_err());
    assert!(plane.raw("/nothing").await?.is_empty());
    let etcd = plane.hosts(None)["etcd"].take();
    let [url, ca] = [&etcd["endpoints"][0], &etcd["caFile"]].map(|text| text.as_str().unwrap());
    let mut anonymous = Command::new(program(Program::Etcdctl).await?);
    anonymous.args(["get", "a", "--command-timeout=1s", "--endpoints", url, "--cacert", ca]);
    anonymous.env_clear();
    assert!(!anonymous.output().await?.status.success(), "etcd asked for no certificate");

    let hosts: Value = serde_saphyr::from_str(&fs::read_to_string(plane.hosts_file(None)?)?)?;
    assert_eq!(hosts["hosts"][0]["restartCommand"], json!(first.restart_command()));
    assert_eq!(hosts["hosts"][1]["reload"], true);

    plane.restore(&snapshot).await?;
    plane.start_servers().await?;
    assert_eq!(plane.raw(SECRETS).await?, stored[..1]);
    Ok(())
}
