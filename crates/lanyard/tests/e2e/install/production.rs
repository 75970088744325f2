//! What only the chart has: plugins' files, a disruption budget, a network policy and alerts.

use anyhow::Result;
use lanyard_access::consumer::ProviderFile;
use lanyard_api::Reason;
use lanyard_sandbox::Exit;
use serde_json::{Value, json};
use strum::IntoEnumIterator;

use super::{documents, helm, kubectl, words};
use crate::fleet::{cli, create_namespaces, hub};

const EXAMPLE: &str =
    concat!("--values ", env!("CARGO_MANIFEST_DIR"), "/../../examples/values.yaml");
const METRICS: &str = include_str!("../../../../../docs/reference/metrics.md");

async fn render(flags: &str) -> Result<Vec<Value>> {
    documents(
        &helm(hub().await, "template", "ship", &format!("{EXAMPLE} {flags}")).await?.success()?,
    )
}

fn only<'a>(objects: &'a [Value], kind: &str) -> &'a Value {
    let found = Vec::from_iter(objects.iter().filter(|object| object["kind"] == kind));
    assert_eq!(found.len(), 1, "{kind}");
    found[0]
}

#[tokio::test]
async fn the_example_gives_a_restricted_pod_that_has_its_plugin() -> Result<()> {
    let (hub, objects) = (hub().await, render("").await?);
    create_namespaces(hub, &["ship-system"]).await?;
    kubectl(hub, "label namespace ship-system pod-security.kubernetes.io/warn=restricted").await?;
    let kinds = [
        "ServiceAccount",
        "ConfigMap",
        "Deployment",
        "PodDisruptionBudget",
        "NetworkPolicy",
        "Service",
    ];
    let (scratch, items) = (cli(), kinds.map(|kind| only(&objects, kind)));
    let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
    let file = scratch.folder().write("list.json", list.to_string())?;
    let apply = format!("apply --dry-run=server --warnings-as-errors -f {}", file.display());
    Exit::of(hub.kubectl(words(&apply))).await?.success()?;

    let [account, providers, deployment, budget, network, service] = items;
    let pod = &deployment["spec"]["template"];
    let file = ProviderFile::parse(providers["data"]["providers.json"].as_str().unwrap())?;
    assert!(file.warnings().is_empty());
    let told = pod["spec"].to_string();
    let flag = "--clusterprofile-provider-file=/etc/lanyard/providers/providers.json";
    for part in [
        flag,
        r#""mountPath":"/etc/lanyard/providers""#,
        "ship-providers",
        "CLOUD_REGION",
        "cloud-auth-plugin:1",
    ] {
        assert!(told.contains(part), "{part} in {told}");
    }
    assert_eq!(account["metadata"]["annotations"]["cloud.example/role"], "fleet-reader");
    let selector = &deployment["spec"]["selector"];
    assert_eq!([&budget["spec"]["selector"], &network["spec"]["podSelector"]], [selector; 2]);
    assert_eq!(service["spec"]["selector"], selector["matchLabels"]);

    let changed = render("--set providerFile.providers[0].name=other,replicas=1").await?;
    assert_ne!(only(&changed, "Deployment")["spec"]["template"]["metadata"], pod["metadata"]);
    assert!(!changed.iter().any(|object| object["kind"] == "PodDisruptionBudget"));
    Ok(())
}

#[tokio::test]
async fn each_alert_asks_for_metrics_that_there_are_of_its_own_job() -> Result<()> {
    let objects = render("").await?;
    let label = only(&objects, "ServiceMonitor")["spec"]["jobLabel"].as_str().unwrap();
    assert_eq!(only(&objects, "Service")["metadata"]["labels"][label], "ship");
    let rules = only(&objects, "PrometheusRule")["spec"]["groups"][0]["rules"].as_array().unwrap();
    assert_eq!(rules.len(), 10);
    assert!(rules[0]["expr"].to_string().contains("|Restarts"), "a failed restart is stale too");
    let left_out = rules[0]["expr"].as_str().unwrap().split_once("reason!~").unwrap().1;
    for reason in Reason::iter() {
        let is_left_out = left_out.split(['"', '|']).any(|word| word == reason.to_string());
        let has_own_alert = rules[1]["expr"].to_string().contains(&reason.to_string());
        assert_eq!(is_left_out, reason.is_intended() || has_own_alert, "{reason}");
    }
    for expression in rules.iter().map(|rule| rule["expr"].as_str().unwrap()) {
        assert!(expression.contains("lanyard_") && !expression.contains('$'), "{expression}");
        for (at, _) in expression.match_indices("lanyard_") {
            let (metric, rest) = expression[at..].split_once('{').unwrap();
            assert!(
                METRICS.contains(&format!("`{metric}`")) && rest.starts_with(r#"job="ship""#),
                "{expression}"
            );
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_value_that_is_left_empty_means_nothing_or_is_refused() -> Result<()> {
    let inner = "podLabels podAnnotations serviceAccount.annotations monitoring.labels env volumes \
                 volumeMounts initContainers providerFile networkPolicy.metricsFrom resources";
    for names in [inner, "serviceAccount monitoring networkPolicy"] {
        let nulls = String::from_iter(names.split(' ').map(|name| format!(" --set {name}=null")));
        let account = only(&render(&nulls).await?, "ServiceAccount").to_string();
        assert!(!account.contains("cloud.example/role"), "{account}");
    }
    for (setting, fix) in [
        ("monitoring.expiryHours=null", "monitoring.expiryHours is empty"),
        ("image.repository=lanyard@sha256:0", "put that in image.tag"),
    ] {
        let error = render(&format!("--set {setting}")).await.unwrap_err().to_string();
        assert!(error.contains(fix), "{error}");
    }
    Ok(())
}

#[tokio::test]
async fn an_image_may_be_pinned_and_tmp_may_be_the_users() -> Result<()> {
    let own = "volumes[0].name=tmp,volumes[0].emptyDir.sizeLimit=1Gi,\
               volumeMounts[0].name=tmp,volumeMounts[0].mountPath=/tmp";
    let objects = render(&format!("--set image.tag=sha256:0,modules[0]=packages,{own}")).await?;
    let pod = &only(&objects, "Deployment")["spec"]["template"]["spec"];
    assert_eq!(pod["containers"][0]["image"], "registry.example/lanyard@sha256:0");
    let named_tmp = |list: &Value| {
        Vec::from_iter(
            list.as_array().unwrap().iter().filter(|item| item["name"] == "tmp").cloned(),
        )
    };
    assert_eq!(
        named_tmp(&pod["volumes"]),
        [json!({"name": "tmp", "emptyDir": {"sizeLimit": "1Gi"}})]
    );
    assert_eq!(named_tmp(&pod["containers"][0]["volumeMounts"]).len(), 1);
    Ok(())
}
