//! The hub borrows a share of east.

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use lanyard_sandbox::{Cli, Exit, Instance, wait};

use super::observe::PATIENCE;
use super::print::{heading, say};
use super::servers::Servers;
use crate::example;

/// The provider's ID and the slice's name in `examples/peering/slice.yaml`.
pub const PROVIDER: &str = "datacentre";
const SLICE: &str = "batch";

/// Peers the two, and uses the slice. `consumer` runs on the hub already.
pub async fn tell(servers: &Servers, consumer: &Instance<'_>, cli: &Cli) -> Result<()> {
    let Servers { hub, east, vault, .. } = servers;
    heading("10. Peered: the hub shakes hands with east, and asks it for a slice");
    let remote = format!("--remote-kubeconfig={}", east.kubeconfig().display());
    say("$ lanyard peering establish --remote-kubeconfig ... --ceiling cpu=4");
    let establish =
        ["peering", "establish", &remote, "--ceiling=cpu=4", "-n", consumer.namespace()];
    say(cli.run_on(hub, &establish).await?.success()?);
    say("$ kubectl --context hub apply -f examples/peering/slice.yaml");
    hub.apply(&example::read("peering/slice.yaml", vault)?).await?;

    heading(
        "11. Bounded: the slice's kubeconfig starts pods within its quota, and does nothing else",
    );
    let secrets = Api::<Secret>::namespaced(hub.client()?, &format!("liqo-tenant-{PROVIDER}"));
    let as_slice = async |args: &[&str]| {
        let data = secrets.get(&format!("kubeconfig-resourceslice-{SLICE}")).await?.data;
        let kubeconfig = data.unwrap_or_default().remove("kubeconfig").context("no kubeconfig")?;
        let path = cli.folder().write("slice.kubeconfig", kubeconfig.0)?;
        let mut kubectl = hub.kubectl(args);
        kubectl.env("KUBECONFIG", path);
        Exit::of(kubectl).await
    };
    let pod = |cpu: u32| {
        let requests =
            serde_json::json!({"cpu": cpu, "memory": "64Mi", "ephemeral-storage": "1Mi"});
        let container =
            serde_json::json!({"name": "job", "image": "job", "resources": {"requests": requests}});
        format!("--overrides={}", serde_json::json!({"spec": {"containers": [container]}}))
    };
    let small = async || as_slice(&["run", "small", "--image=job", &pod(1)]).await?.success();
    say(wait::until("the slice to be usable", PATIENCE, small).await?);
    for args in
        [&["run", "large", "--image=job", &pod(64)][..], &["get", "secrets", "-n", example::TEAM]]
    {
        let refused = as_slice(args).await?;
        ensure!(refused.stderr.contains("Forbidden"), "{args:?} was not refused: {refused:?}");
        say(refused.stderr);
    }
    Ok(())
}
