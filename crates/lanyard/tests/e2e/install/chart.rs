//! The chart, rendered and installed by the real helm.

use std::collections::BTreeMap;

use anyhow::Result;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use lanyard_sandbox::{Cluster, Exit};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    assert_permissions, assert_refused, documents, helm, installed, kubectl, lanyard, words,
};
use crate::fleet::{cli, create_namespaces, hub, reserve_core, start_member};

/// The objects by kind and name, without the Namespace and the label that names the tool.
fn comparable(yaml: &str) -> Result<BTreeMap<String, Value>> {
    let objects = documents(yaml)?.into_iter().filter(|object| object["kind"] != "Namespace");
    let entry = |mut object: Value| {
        // Helm writes a schema's bound 0.0 as 0, which the real type reads alike.
        if let Ok(crd) = CustomResourceDefinition::deserialize(&object) {
            object = json!(crd);
        }
        object["metadata"]["labels"]["app.kubernetes.io/managed-by"].take();
        let meta = &object["metadata"];
        (format!("{} {} in {}", object["kind"], meta["name"], meta["namespace"]), object)
    };
    Ok(objects.map(entry).collect())
}

#[tokio::test]
async fn it_renders_what_the_command_line_does() -> Result<()> {
    let _core = reserve_core().await;
    let hub = hub().await;
    let image = format!("--image lanyard:{}", env!("CARGO_PKG_VERSION"));
    let cases = [
        ("", "{}"),
        (&image, r#"{"image": {"repository": "lanyard"}}"#),
        ("--watch-namespaces b,a,b", r#"{"watchNamespaces": ["b", "a", "b"]}"#),
        ("--rbac-scope cluster", r#"{"rbac": {"scope": "cluster"}}"#),
        (
            "--rbac-scope cluster --watch-namespaces a",
            r#"{"rbac": {"scope": "cluster"}, "watchNamespaces": ["a"]}"#,
        ),
        (
            "--rbac-scope namespaces --watch-namespaces a",
            r#"{"rbac": {"scope": "namespaces"}, "watchNamespaces": ["a"]}"#,
        ),
        (
            "--image l:1 --watch-selector shard=a,!old --platform-namespaces q,p",
            r#"{"image": {"repository": "l", "tag": "1"}, "watchSelector": "shard=a,!old",
                "platformNamespaces": ["q", "p"]}"#,
        ),
        (
            "--watch-namespaces a,p --platform-namespaces p",
            r#"{"watchNamespaces": ["a", "p"], "platformNamespaces": ["p"]}"#,
        ),
        ("--modules access", r#"{"modules": ["access"]}"#),
        ("--modules secrets", r#"{"modules": ["secrets"]}"#),
        ("--skip-crds multicluster.x-k8s.io", r#"{"crds": {"multicluster.x-k8s.io": false}}"#),
        (
            "--image l:1 --delegate-accounts= --token-audiences= --injectable-kinds=",
            r#"{"image": {"repository": "l", "tag": "1"},
                "delegateAccounts": [], "tokenAudiences": [], "injectableKinds": []}"#,
        ),
        (
            "--image l:1 --replicas 3 --log-level debug --allowed-hosts *.example,a:8200 --hub-id 7 \
             --modules access,secrets --watch-namespaces 2,no --inventory-namespaces z,y \
             --delegate-accounts e,d --token-audiences v,https://u --injectable-kinds b.c,a",
            r#"{"image": {"repository": "l", "tag": "1"}, "replicas": 3, "logLevel": "debug",
                "allowedHosts": ["*.example", "a:8200"], "hubId": "7",
                "modules": ["access", "secrets"], "watchNamespaces": ["2", "no"],
                "inventoryNamespaces": ["z", "y"], "delegateAccounts": ["e", "d"],
                "tokenAudiences": ["v", "https://u"], "injectableKinds": ["b.c", "a"]}"#,
        ),
        (
            "--image l:1 --memory-limit 2000Gi --total-memory-budget 999999 --namespace-read-budget 9",
            r#"{"image": {"repository": "l", "tag": "1"}, "resources": {"limits": {"memory": "2000Gi"}},
                "budgets": {"totalMemory": 999999, "namespaceReads": 9}}"#,
        ),
        (
            "--image l:1 --memory-limit none",
            r#"{"image": {"repository": "l", "tag": "1"}, "resources": {"limits": null}}"#,
        ),
        (
            "--image l:1 --proxy http://[fd00::1]:3128 --no-proxy .svc,10.0.0.0/8,a:1,fd00::/8 \
             --proxy-credentials-secret p",
            r#"{"image": {"repository": "l", "tag": "1"}, "proxy": {"url": "http://[fd00::1]:3128",
                "noProxy": [".svc", "10.0.0.0/8", "a:1", "fd00::/8"], "credentialsSecret": "p"}}"#,
        ),
        ("--skip-crds onepassword.com", r#"{"crds": {"onepassword.com": false}}"#),
        (
            "--image l:1 --connect-token-secret op --default-token-namespaces * --removal-delay 0s",
            r#"{"image": {"repository": "l", "tag": "1"}, "removalDelay": "0s",
                "onePassword": {"token": {"name": "op"}, "defaultTokenNamespaces": ["*"]}}"#,
        ),
        (
            "--modules secrets,peering --include-crds onepassword.com,authentication.liqo.io",
            r#"{"modules": ["secrets", "peering"],
                "crds": {"onepassword.com": true, "authentication.liqo.io": true}}"#,
        ),
        (
            "--image l:1 --connect-token-secret 1 --connect-token-key no --connect-ca-secret 2 \
             --connect-host https://op.example --default-token-namespaces b,a --auto-restart \
             --polling-interval 1000000 --enable-annotations --allow-empty-values",
            r#"{"image": {"repository": "l", "tag": "1"}, "autoRestart": true, "onePassword": {
                "token": {"name": "1", "key": "no"}, "caSecret": "2",
                "connectHost": "https://op.example", "defaultTokenNamespaces": ["b", "a"],
                "pollingInterval": 1000000, "enableAnnotations": true, "allowEmptyValues": true}}"#,
        ),
        ("--modules peering", r#"{"modules": ["peering"]}"#),
        (
            "--image l:1 --modules peering-consumer --watch-namespaces a",
            r#"{"image": {"repository": "l", "tag": "1"}, "modules": ["peering-consumer"],
                "watchNamespaces": ["a"]}"#,
        ),
        (
            "--image l:1 --modules peering-provider --advertise-address https://a.example \
             --advertise-public-ca --rbac-scope cluster --watch-namespaces a \
             --skip-crds authentication.liqo.io",
            r#"{"image": {"repository": "l", "tag": "1"}, "modules": ["peering-provider"],
                "peering": {"advertiseAddress": "https://a.example", "advertisePublicCa": true},
                "rbac": {"scope": "cluster"}, "watchNamespaces": ["a"],
                "crds": {"authentication.liqo.io": false}}"#,
        ),
        (
            "--image l:1 --modules peering,access,secrets --cluster-id 7 --key-type ecdsa \
             --advertise-address a.example:6443 --advertise-ca-configmap 3 --slice-role a:b \
             --tenant-ceiling pods=9,cpu=500m --slice-defaults cpu=1 --certificate-lifetime 12h \
             --connect-token-secret op --connect-ca-secret ca --default-token-namespaces a",
            r#"{"image": {"repository": "l", "tag": "1"}, "modules": ["peering", "access", "secrets"],
                "onePassword": {"token": {"name": "op"}, "caSecret": "ca", "defaultTokenNamespaces": ["a"]}, "peering": {
                "clusterId": "7", "keyType": "ecdsa", "advertiseAddress": "a.example:6443",
                "advertiseCaConfigMap": "3", "sliceRole": "a:b", "certificateLifetime": "12h",
                "tenantCeiling": ["pods=9", "cpu=500m"], "sliceDefaults": ["cpu=1"]}}"#,
        ),
        (
            "--image l:1 --modules packages",
            r#"{"image": {"repository": "l", "tag": "1"}, "modules": ["packages"]}"#,
        ),
        (
            "--modules packages --injectable-kinds= --delegate-accounts= \
             --skip-crds config.porch.kpt.dev",
            r#"{"modules": ["packages"], "injectableKinds": [], "delegateAccounts": [],
                "crds": {"config.porch.kpt.dev": false}}"#,
        ),
        (
            "--image l:1 --modules packages,access,secrets --injectable-kinds b.c.d,a,b.c.d \
             --repository-interval 90m --function z:1=/z --function a.example/a@sha256:1=/a=b \
             --connect-token-secret op --connect-ca-secret ca --watch-namespaces a",
            r#"{"image": {"repository": "l", "tag": "1"}, "modules": ["packages", "access", "secrets"],
                "injectableKinds": ["b.c.d", "a", "b.c.d"], "watchNamespaces": ["a"],
                "onePassword": {"token": {"name": "op"}, "caSecret": "ca"}, "packages": {
                "repositoryInterval": "90m", "functions": ["z:1=/z", "a.example/a@sha256:1=/a=b"]}}"#,
        ),
    ];
    let scratch = cli();
    for (flags, values) in cases {
        let values = format!(
            "--set podDisruptionBudget=false --values {}",
            scratch.folder().write("values.json", values)?.display()
        );
        let from_cli = comparable(&lanyard(hub, "manifests", "twin", flags).await?.success()?)?;
        let from_chart = comparable(&helm(hub, "template", "twin", &values).await?.success()?)?;
        assert_eq!(Vec::from_iter(from_cli.keys()), Vec::from_iter(from_chart.keys()), "{flags}");
        assert_eq!(from_cli.keys().any(|id| id.contains("Deployment")), flags.contains("--image"));
        for (id, object) in &from_cli {
            assert_eq!(object, &from_chart[id], "{id} with {flags}");
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_bad_value_is_named() -> Result<()> {
    let hub = hub().await;
    let cases = [
        ("watchNamespace={a}", "watchNamespace"),
        ("watchNamespaces={A}", "watchNamespaces"),
        ("rbac.scope=all", "scope"),
        ("watchSelector=team:a", "is not valid"),
        ("watchSelector=team,watchNamespaces={a}", "both choose the namespaces"),
        ("watchSelector=team,rbac.scope=namespaces", "RoleBindings cannot give"),
        ("platformNamespaces={p},watchNamespaces={a}", "p is not watched"),
        ("modules={encryption}", "there is no encryption"),
        ("crds.gateway=false", "there is no group gateway"),
        ("delegateAccounts={bad}", "the operator's own account"),
        ("tokenAudiences={kubernetes.default.svc}", "an API server's"),
        ("tokenAudiences={lanyard:east}", "an API server's"),
        ("injectableKinds={secrets}", "never injected"),
        ("onePassword.connectHost=https://op.example", "onePassword.token.name"),
        ("onePassword.caSecret=ca", "onePassword.token.name"),
        ("onePassword.defaultTokenNamespaces={a}", "onePassword.token.name"),
        ("onePassword.token.name=op,onePassword.connectHost=op:8080", "connectHost"),
        ("onePassword.token.value=t0ken", "value"),
        ("onePassword.pollingInterval=0", "pollingInterval"),
        ("onePassword.pollingInterval=2592001", "pollingInterval"),
        ("packages.repositoryInterval=0s", "repositoryInterval"),
        ("packages.repositoryInterval=25h", "from 1s to 24h"),
        ("packages.functions={starlark}", "functions"),
        ("onePassword.token.name=op", "would give its vaults to every namespace"),
        ("onePassword.token.name=op,onePassword.defaultTokenNamespaces={*,a}", "must be alone"),
        ("removalDelay=1day", "removalDelay"),
        ("removalDelay=721h", "from 0s to 720h"),
        ("image.repository=l,image.tag=v1,budgets.totalMemory=4096", "to 5184Mi or more"),
        ("autoRestart=yes", "autoRestart"),
        ("providerFile.provider=a", "providerFile"),
        (r"serviceAccount.annotations.lanyard\.dev/modules=a", "the chart's own"),
    ];
    for (value, expected) in cases {
        assert_refused(
            &helm(hub, "template", "bad", &format!("--set {value}")).await?,
            1,
            expected,
        );
    }
    Ok(())
}

#[tokio::test]
async fn releases_come_and_go_and_the_crds_stay() -> Result<()> {
    let hub = &start_member("helm").await?;
    create_namespaces(hub, &["a", "b"]).await?;
    let crd_owners = async || {
        let owner = r"{.items[*].metadata.annotations.meta\.helm\.sh/release-name}";
        kubectl(hub, &format!("get crds -o jsonpath={owner}")).await
    };

    let flags = "--create-namespace --set watchNamespaces={a,b,later}";
    let note = helm(hub, "install", "one", flags).await?.success()?;
    for expected in ["bound by RoleBindings", "There is no Deployment", "not bound: later."] {
        assert!(note.contains(expected), "{note}");
    }
    assert_permissions(hub, "one", &[("get secrets -n a", true), ("get secrets -n b", true)])
        .await?;
    let owners = crd_owners().await?;
    assert!(owners.starts_with("one one") && !owners.contains("two"), "{owners}");

    policies_came_before_permissions(hub, "one").await?;
    an_upgrade_loses_no_setting_by_omission(hub).await?;
    helm(hub, "upgrade", "one", "--set watchNamespaces={a}").await?.success()?;
    assert_permissions(hub, "one", &[("get secrets -n a", true), ("get secrets -n b", false)])
        .await?;
    let manifest = Exit::of(hub.helm(words("get manifest one -n one-system"))).await?.success()?;
    assert!(manifest.contains("kind: CustomResourceDefinition"), "an upgrade must update its CRDs");

    // Neither tool touches what the other installed.
    for verb in ["install", "uninstall"] {
        assert_refused(&lanyard(hub, verb, "one", "").await?, 1, "belongs to Helm release one");
    }
    lanyard(hub, "install", "three", "--watch-namespaces d").await?.success()?;
    assert_refused(
        &helm(hub, "install", "three", "--set watchNamespaces={d}").await?,
        1,
        "cannot be imported",
    );
    let crowded = helm(hub, "install", "four", "--namespace three-system").await?;
    assert_refused(&crowded, 1, "belongs to instance three");

    let said = Exit::of(hub.helm(words("uninstall one -n one-system"))).await?.success()?;
    assert!(said.contains("added-clusters-stay-attached"), "{said}");
    assert_eq!(installed(hub, "one").await?, "");
    assert_eq!(crd_owners().await?, owners);
    Ok(())
}

async fn policies_came_before_permissions(hub: &Cluster, name: &str) -> Result<()> {
    let versions = async |kinds| -> Result<Vec<u64>> {
        let field = "jsonpath={.items[*].metadata.resourceVersion}";
        let line = format!("get {kinds} -A -l lanyard.dev/install={name} -o {field}");
        Ok(words(&kubectl(hub, &line).await?).into_iter().flat_map(str::parse).collect())
    };
    let limits = versions("validatingadmissionpolicies,validatingadmissionpolicybindings").await?;
    let permissions = versions("rolebindings,clusterrolebindings").await?;
    assert!(
        !limits.is_empty() && limits.iter().max() < permissions.iter().min(),
        "{limits:?} {permissions:?}"
    );
    Ok(())
}

async fn an_upgrade_loses_no_setting_by_omission(hub: &Cluster) -> Result<()> {
    let all = [
        "hubId=blue",
        "watchNamespaces={c}",
        "image.repository=l",
        "allowedHosts={v.example}",
        "onePassword.token.name=op",
        "removalDelay=9h",
    ];
    let note = helm(hub, "install", "two", &format!("--create-namespace --set {}", all.join(",")))
        .await?
        .success()?;
    assert!(!note.contains("no Deployment"), "{note}");
    let without = async |left_out: &str, more: &str| {
        let kept = Vec::from_iter(all.into_iter().filter(|setting| !setting.starts_with(left_out)));
        helm(hub, "upgrade", "two", &format!("--set {}{more}", kept.join(","))).await
    };
    for value in ["image.repository", "allowedHosts", "onePassword.token.name", "removalDelay"] {
        assert_refused(&without(value, "").await?, 1, &format!("would return {value} (now "));
    }
    assert_refused(
        &without("watchNamespaces", "").await?,
        1,
        "would return watchNamespaces (now c)",
    );
    for more in ["", ",hubId=green", ",reset=true"] {
        assert_refused(&without("hubId", more).await?, 1, "set hubId=blue");
    }
    without("allowedHosts", ",reset=true").await?.success()?;

    // Once the operator has stored the ID, the value may be left out.
    kubectl(hub, "create secret generic lanyard-hub-id -n two-system --from-literal id=blue")
        .await?;
    without("hubId", "").await?.success()?;
    assert_refused(&without("hubId", ",hubId=green").await?, 1, "set hubId=blue");
    Ok(())
}
