//! An instance with the packages module: its permissions, and what its removal releases.

use anyhow::{Context, Result};
use lanyard_api::porch::FINALIZER;
use lanyard_sandbox::{Cluster, Exit, wait};
use serde_json::{Value, json};

use super::{assert_permissions, assert_permissions_of, helm, installed, kubectl, lanyard, words};
use crate::fleet::{Cleanup, EVENTUALLY, cli, create_namespaces, hub, start_member};

const ANOTHERS: &str = "example.com/wait";

#[tokio::test]
async fn the_operator_reads_the_listed_kinds_and_acts_only_as_a_delegate() -> Result<()> {
    let _cleanup = Cleanup::of("kinds");
    let hub = hub().await;
    create_namespaces(hub, &["kinds-team", "kinds-fleet"]).await?;
    let install = async |kinds| {
        let flags = format!(
            "--modules packages --watch-namespaces kinds-team --inventory-namespaces kinds-fleet \
             --injectable-kinds={kinds}"
        );
        lanyard(hub, "install", "kinds", &flags).await?.success()
    };
    install("configmaps,ingresses.networking.k8s.io").await?;
    let permissions = [
        ("watch configmaps -n kinds-team", true),
        ("get ingresses.networking.k8s.io -n kinds-fleet", true),
        ("update configmaps -n kinds-team", false),
        ("get configmaps -n default", false),
        ("get clusterprofiles -n kinds-fleet", false),
        ("get secrets -n kinds-fleet", true),
        ("list secrets -n kinds-team", false),
        ("list repositories -n kinds-fleet", true),
        ("update repositories -n kinds-team", false),
        ("create packagevariants -n kinds-team", true),
        ("create packagevariants -n kinds-fleet", false),
        ("impersonate serviceaccounts/lanyard-delegate -n kinds-fleet", false),
        ("create serviceaccounts/lanyard-delegate --subresource token -n kinds-team", false),
        ("impersonate users", false),
        ("impersonate groups", false),
    ];
    assert_permissions(hub, "kinds", &permissions).await?;
    for verb in ["get", "impersonate", "use"] {
        let [delegate, other] = ["lanyard-delegate", "default"]
            .map(|name| format!("{verb} serviceaccounts/{name} -n kinds-team"));
        assert_permissions(hub, "kinds", &[(&delegate, true), (&other, false)]).await?;
    }

    for (role, writes) in [("edit", true), ("view", false)] {
        let user = format!("kinds-{role}");
        let bind = format!("create rolebinding {user} --clusterrole {role} --user {user}");
        kubectl(hub, &format!("{bind} -n kinds-team")).await?;
        for kind in ["repositories", "packagevariants", "packagevariantsets"] {
            let [list, create, report] = ["list", "create", "patch --subresource status"]
                .map(|verb| format!("{verb} {kind} -n kinds-team"));
            assert_permissions_of(
                hub,
                &user,
                &[(&list, true), (&create, writes), (&report, false)],
            )
            .await?;
        }
    }

    install("").await?;
    assert_permissions(hub, "kinds", &[("get configmaps -n kinds-team", false)]).await
}

async fn hold(hub: &Cluster, namespace: &str, name: &str, finalizers: &[&str]) -> Result<()> {
    let metadata = json!({"name": name, "namespace": namespace, "finalizers": finalizers});
    let version = "config.porch.kpt.dev/v1alpha1";
    hub.apply(
        &json!({"apiVersion": version, "kind": "PackageVariant", "metadata": metadata}).to_string(),
    )
    .await
}

/// Each variant's name and finalizers.
async fn holds(hub: &Cluster) -> Result<Vec<String>> {
    let columns = "custom-columns=:metadata.name,:metadata.finalizers[*]";
    let table = kubectl(hub, &format!("get packagevariants -A --no-headers -o {columns}")).await?;
    let line = |line| words(line).join(" ").replace(FINALIZER, "ours").replace(ANOTHERS, "theirs");
    Ok(table.lines().map(line).collect())
}

#[tokio::test]
async fn uninstalling_releases_the_variants_that_no_instance_serves() -> Result<()> {
    let hub = &start_member("release").await?;
    create_namespaces(hub, &["a", "b", "c", "d"]).await?;
    let instances = [
        ("one", "--modules packages --watch-namespaces a,b,later --image l:1"),
        ("two", "--modules packages --watch-namespaces e"),
        ("three", "--modules secrets"),
    ];
    for (name, flags) in instances {
        lanyard(hub, "install", name, flags).await?.success()?;
    }
    // An overlap from manifests, which nothing refuses.
    let overlap = "serviceaccount two -n two-system --overwrite lanyard.dev/watch-namespaces=b";
    kubectl(hub, &format!("annotate {overlap}")).await?;
    hold(hub, "a", "doomed", &[FINALIZER]).await?;
    hold(hub, "a", "kept", &[ANOTHERS, FINALIZER]).await?;
    hold(hub, "b", "shared", &[FINALIZER]).await?;
    hold(hub, "c", "unwatched", &[FINALIZER]).await?;
    hold(hub, "d", "manual", &[FINALIZER, ANOTHERS]).await?;
    hold(hub, "d", "only", &[FINALIZER]).await?;
    kubectl(hub, "delete packagevariant doomed -n a --wait=false").await?;

    let before = holds(hub).await?;
    let planned = lanyard(hub, "uninstall", "one", "--dry-run").await?.success()?;
    lanyard(hub, "uninstall", "three", "").await?.success()?;
    assert_eq!(holds(hub).await?, before);

    let exit = lanyard(hub, "uninstall", "one", "").await?;
    assert!(exit.stderr.contains("leaves its package in Git"), "{exit:?}");
    assert_eq!(exit.success()?, planned);
    let last = "release PackageVariant a/doomed\nrelease PackageVariant a/kept\n\
                delete ServiceAccount one-system/one";
    assert!(
        planned.starts_with("delete Deployment") && planned.trim_end().ends_with(last),
        "{planned}"
    );
    assert_eq!(installed(hub, "one").await?, "");

    lanyard(hub, "uninstall", "any", "--variants-only --watch-namespaces b,d").await?.success()?;
    let expected = ["kept theirs", "shared ours", "unwatched ours", "manual theirs", "only <none>"];
    assert_eq!(holds(hub).await?, expected);

    // So does an install that drops a namespace.
    lanyard(hub, "install", "two", "--watch-namespaces d").await?.success()?;
    assert_eq!(holds(hub).await?[1..3], ["shared <none>", "unwatched ours"]);

    hold(hub, "d", "only", &[FINALIZER]).await?;
    helm_uninstall_releases_them_too(hub).await?;
    assert_eq!(holds(hub).await?[2..], ["unwatched <none>", "manual theirs", "only ours"]);
    Ok(())
}

/// The hub has no node, so this runs the hook's container in place of a kubelet.
async fn helm_uninstall_releases_them_too(hub: &Cluster) -> Result<()> {
    let values =
        "--create-namespace --set modules={packages},watchNamespaces={c},image.repository=l";
    helm(hub, "install", "four", values).await?.success()?;
    let job = "job four-release -n four-system";
    let kubelet = async {
        let get = format!("get {job} -o jsonpath={{.spec.template.spec}}");
        let pod = wait::until("the hook", EVENTUALLY, async || kubectl(hub, &get).await).await?;
        let pod: Value = serde_json::from_str(&pod)?;
        let account = pod["serviceAccountName"].as_str().context("an account")?;
        let kubeconfig = hub.service_account_kubeconfig("four-system", account).await?;
        let args: Vec<String> = serde_json::from_value(pod["containers"][0]["args"].clone())?;
        wait::until("its container", EVENTUALLY, async || {
            let scratch = cli();
            let mut command = scratch.command(&[]);
            command.args(&args).arg("--kubeconfig").arg(&kubeconfig);
            Exit::of(command).await?.success()
        })
        .await?;
        let time = "2026-01-01T00:00:00Z";
        let conditions = ["SuccessCriteriaMet", "Complete"]
            .map(|type_| json!({"type": type_, "status": "True"}));
        let done = json!({"status": {"startTime": time, "completionTime": time, "succeeded": 1, "conditions": conditions}});
        kubectl(hub, &format!("patch {job} --subresource status --type merge -p {done}")).await
    };
    let uninstall = hub.helm(words("uninstall four -n four-system --timeout 90s"));
    tokio::try_join!(async { Exit::of(uninstall).await?.success() }, kubelet)?;
    assert!(!kubectl(hub, "get clusterroles -o name").await?.contains("four:"));
    Ok(())
}
