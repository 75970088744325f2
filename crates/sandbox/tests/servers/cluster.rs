//! A cluster's users, controllers, outages and audit log.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::api::certificates::v1::CertificateSigningRequest;
use k8s_openapi::api::core::v1::{ConfigMap, Pod};
use kube::{Api, ResourceExt};
use lanyard_sandbox::{AuditEvent, Cluster, wait};
use serde_json::{Value, json};
use tokio::process::Command;

const PATIENCE: Duration = Duration::from_secs(20);

const WIDGETS: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {plural: widgets, kind: Widget}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
---
# An empty document.
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: first}
";

fn config_map(name: &str) -> String {
    format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}}}")
}

async fn config_maps(cluster: &Cluster) -> Result<Vec<String>> {
    let api = Api::<ConfigMap>::default_namespaced(cluster.client()?);
    let list = api.list(&Default::default()).await?;
    Ok(list.iter().map(ResourceExt::name_any).collect())
}

async fn run(mut command: Command) -> Result<String> {
    let output = command.output().await?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{errors}");
    Ok(String::from_utf8(output.stdout)?)
}

async fn whoami(cluster: &Cluster, kubeconfig: &Path) -> Result<String> {
    let format = "-ojsonpath={.status.userInfo.username} {.status.userInfo.groups}";
    let mut command = cluster.kubectl(["auth", "whoami", format]);
    command.env("KUBECONFIG", kubeconfig);
    run(command).await
}

#[tokio::test]
async fn data_survives_an_outage_and_goes_back_with_a_restore() -> Result<()> {
    let cluster = Cluster::builder("outage").without_controllers();
    let cluster = cluster.start().await?;
    cluster.apply(&config_map("early")).await?;
    let snapshot = cluster.snapshot().await?;
    cluster.apply(&config_map("late")).await?;

    cluster.pause()?;
    let frozen = tokio::time::timeout(Duration::from_millis(200), config_maps(&cluster));
    assert!(frozen.await.is_err());
    cluster.resume()?;
    assert_eq!(config_maps(&cluster).await?, ["early", "late"]);

    cluster.stop().await?;
    assert!(config_maps(&cluster).await.is_err());
    cluster.restart().await?;
    assert_eq!(config_maps(&cluster).await?, ["early", "late"]);

    cluster.restore(&snapshot).await?;
    assert_eq!(config_maps(&cluster).await?, ["early"]);
    Ok(())
}

#[test]
fn a_cluster_serves_its_users_after_its_first_runtime_is_gone() -> Result<()> {
    let first = tokio::runtime::Runtime::new()?;
    let start = first.spawn(Cluster::builder("shared").audit_log().start());
    let cluster = first.block_on(start)??;
    drop(first);

    tokio::runtime::Runtime::new()?.block_on(async {
        users_are_who_they_claim(&cluster).await?;
        custom_resources_are_applied_and_collect_garbage(&cluster).await?;
        requests_are_audited(&cluster).await?;
        assert_eq!(run(cluster.helm(["list", "-ojson"])).await?.trim(), "[]");
        Ok(())
    })
}

async fn users_are_who_they_claim(cluster: &Cluster) -> Result<()> {
    let user = cluster.user_kubeconfig("ada", &["a", "b", "c"])?;
    let expected = r#"ada ["a","b","c","system:authenticated"]"#;
    assert_eq!(whoami(cluster, &user).await?, expected);

    let account = cluster.service_account_kubeconfig("default", "default");
    let name = whoami(cluster, &account.await?).await?;
    assert!(name.starts_with("system:serviceaccount:default:default "));
    Ok(())
}

async fn custom_resources_are_applied_and_collect_garbage(cluster: &Cluster) -> Result<()> {
    cluster.apply(WIDGETS).await?;
    cluster.restart_controllers().await?;
    let uid = run(cluster.kubectl(["get", "widget/first", "-ojsonpath={.metadata.uid}"])).await?;
    let owned = format!(
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: owned\n  ownerReferences:\n  \
         - {{apiVersion: example.com/v1, kind: Widget, name: first, uid: '{uid}'}}"
    );
    cluster.apply(&owned).await?;
    assert_eq!(config_maps(cluster).await?, ["owned"]);

    run(cluster.kubectl(["delete", "widget/first"])).await?;
    wait::until("garbage collection", PATIENCE, async || {
        ensure!(config_maps(cluster).await?.is_empty());
        Ok(())
    })
    .await
}

async fn requests_are_audited(cluster: &Cluster) -> Result<()> {
    let expected = AuditEvent {
        user: "admin".to_owned(),
        impersonated: None,
        verb: "create".to_owned(),
        group: String::new(),
        resource: Some("serviceaccounts".to_owned()),
        subresource: Some("token".to_owned()),
        namespace: Some("default".to_owned()),
        name: Some("default".to_owned()),
        code: 201,
        uri: "/api/v1/namespaces/default/serviceaccounts/default/token?".to_owned(),
    };
    wait::until("the token request to be logged", PATIENCE, async || {
        ensure!(cluster.audit_events()?.contains(&expected));
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_provider_signs_what_is_approved_and_keeps_quotas() -> Result<()> {
    let cluster = Cluster::builder("provider").provider().signing_duration(PATIENCE * 30);
    let cluster = cluster.start().await?;
    let key = rcgen::KeyPair::generate()?;
    let mut params = rcgen::CertificateParams::default();
    params.distinguished_name.push(rcgen::DnType::CommonName, "ada");
    let request = BASE64_STANDARD.encode(params.serialize_request(&key)?.pem()?);
    let objects = format!(
        "apiVersion: certificates.k8s.io/v1\nkind: CertificateSigningRequest\n\
         metadata: {{name: ada}}\nspec: {{request: {request}, usages: [client auth], \
         signerName: kubernetes.io/kube-apiserver-client}}\n---\n\
         apiVersion: v1\nkind: ResourceQuota\nmetadata: {{name: one}}\nspec: {{hard: {{pods: 1}}}}"
    );
    cluster.apply(&objects).await?;
    run(cluster.kubectl(["create", "rolebinding", "ada", "--clusterrole=edit", "--user=ada"]))
        .await?;
    cluster.authorizer_synced().await?;
    run(cluster.kubectl(["wait", "quota/one", "--for=jsonpath={.status.used.pods}=0"])).await?;

    let requests = Api::<CertificateSigningRequest>::all(cluster.client()?);
    let signed = async || requests.get("ada").await?.status.and_then(|s| s.certificate).context("");
    assert!(signed().await.is_err(), "it was signed without approval");
    run(cluster.kubectl(["certificate", "approve", "ada"])).await?;
    let certificate = wait::until("a certificate", PATIENCE, signed).await?;

    let mut kubeconfig: Value = serde_json::from_slice(&std::fs::read(cluster.kubeconfig())?)?;
    let key = BASE64_STANDARD.encode(key.serialize_pem());
    kubeconfig["users"][0]["user"] =
        json!({"client-certificate-data": certificate, "client-key-data": key});
    let kubeconfig = kubeconfig.to_string();
    let pods = Api::<Pod>::default_namespaced(Cluster::client_from(kubeconfig.as_bytes()).await?);
    let pod = "{metadata: {generateName: p}, spec: {containers: [{name: c, image: none}]}}";
    let pod = serde_saphyr::from_str(pod)?;
    pods.create(&Default::default(), &pod).await?;
    let error = pods.create(&Default::default(), &pod).await.unwrap_err();
    assert!(error.to_string().contains("exceeded quota"), "{error}");
    Ok(())
}

#[tokio::test]
async fn a_failed_start_shows_the_log() {
    let cluster = Cluster::builder("broken").api_server_flag("--no-such-flag");
    let error = cluster.start().await.unwrap_err().to_string();
    assert!(error.contains("kube-apiserver did not start"), "{error}");
    assert!(error.contains("unknown flag: --no-such-flag"), "{error}");
}
