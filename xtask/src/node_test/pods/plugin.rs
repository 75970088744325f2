//! `examples/plugin-pod.yaml`: kubectl reaches east with the plugin, under its pod's identity.

use anyhow::{Result, ensure};
use lanyard_sandbox::node::image;
use lanyard_sandbox::{Folder, Program, program};
use serde_json::json;

use super::hub::{Hub, exposed};
use crate::dist::{REPOSITORY, VERSION};
use crate::example::{self, TEAM};

const KUBECTL_IMAGE: &str = "registry.example/kubectl:1";
const ACCOUNT: &str =
    "{apiVersion: v1, kind: ServiceAccount, metadata: {name: visitor, namespace: team-a}}";

pub async fn test(hub: &Hub<'_>) -> Result<()> {
    let root = Folder::new("layer")?;
    image::install(&program(Program::Kubectl).await?, root.path())?;
    // A debug build is not static.
    for library in image::libraries(hub.binary)? {
        image::copy(&library, root.path(), &library)?;
    }
    hub.node.import_folder(KUBECTL_IMAGE, root.path(), &[]).await?;

    hub.east.apply(ACCOUNT).await?;
    let server = exposed(hub.east.server());
    let secret = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "east", "namespace": TEAM, "annotations": {"lanyard.dev/server": server}},
        "stringData": {"token": hub.east.service_account_token(TEAM, "visitor", &[]).await?},
    });
    hub.apply(&secret.to_string()).await?;
    let ca = format!("--from-literal=ca.crt={}", hub.east.ca_pem());
    hub.node.kubectl(&["create", "configmap", "east-ca", "-n", TEAM, &ca]).await?;

    let pod =
        example::text("plugin-pod.yaml")?.replace("https://east.example:6443", &server).replace(
            &format!("registry.example/lanyard:{VERSION}"),
            &format!("{REPOSITORY}:{VERSION}"),
        );
    hub.apply(&pod).await?;
    let ended = "--for=jsonpath={.status.containerStatuses[0].state.terminated.reason}";
    hub.node.kubectl(&["wait", ended, "--timeout=120s", "-n", TEAM, "pod/deployer"]).await?;
    let log = hub.node.kubectl(&["logs", "-n", TEAM, "deployer"]).await?;
    ensure!(log.contains(&format!("system:serviceaccount:{TEAM}:visitor")), "the pod said: {log}");
    Ok(())
}
