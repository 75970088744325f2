//! An instance's life under the command line.

use anyhow::Result;
use serde_json::{Value, json};

use super::{
    assert_permissions, assert_permissions_of, assert_refused, documents, installed, kubectl,
    lanyard, words,
};
use crate::fleet::{Cleanup, cli, create_namespaces, hub};

#[tokio::test]
async fn installing_again_removes_what_is_no_longer_wanted() -> Result<()> {
    let _cleanup = Cleanup::of("narrow");
    let hub = hub().await;
    create_namespaces(hub, &["narrow-a", "narrow-b"]).await?;
    let install = async |flags| lanyard(hub, "install", "narrow", flags).await?.success();
    let reads = async |a, b, other| {
        let permissions = [
            ("get secrets -n narrow-a", a),
            ("get secrets -n narrow-b", b),
            ("get secrets -n default", other),
        ];
        assert_permissions(hub, "narrow", &permissions).await
    };
    let annotations = async || -> Result<Value> {
        let get = "get serviceaccount narrow -n narrow-system -o jsonpath={.metadata.annotations}";
        Ok(serde_json::from_str(&kubectl(hub, get).await?)?)
    };

    install("--hub-id blue --inventory-namespaces narrow-b,narrow-a --rbac-scope cluster --watch-namespaces narrow-a").await?;
    reads(true, true, true).await?;
    let mut recorded = json!({
        "lanyard.dev/delegate-accounts": "lanyard-delegate",
        "lanyard.dev/hub-id": "blue",
        "lanyard.dev/injectable-kinds": "clusterprofiles.multicluster.x-k8s.io,configmaps,workloadclusters.infra.nephio.org",
        "lanyard.dev/inventory-namespaces": "narrow-a,narrow-b",
        "lanyard.dev/modules": "secrets,access",
        "lanyard.dev/platform-namespaces": "",
        "lanyard.dev/rbac-scope": "cluster",
        "lanyard.dev/slice-role": "lanyard-slice-workloads",
        "lanyard.dev/token-audiences": "vault",
        "lanyard.dev/watch-namespaces": "narrow-a",
        "lanyard.dev/watch-selector": "",
    });
    assert_eq!(annotations().await?, recorded);

    install("--reset --watch-namespaces narrow-a,narrow-b").await?;
    reads(true, true, false).await?;
    recorded["lanyard.dev/rbac-scope"] = "auto".into();
    recorded["lanyard.dev/inventory-namespaces"] = "narrow-system".into();
    recorded["lanyard.dev/watch-namespaces"] = "narrow-a,narrow-b".into();
    assert_eq!(annotations().await?, recorded);

    let before = installed(hub, "narrow").await?;
    let planned = install("--watch-namespaces narrow-a --dry-run").await?;
    assert_eq!(installed(hub, "narrow").await?, before);
    assert_eq!(install("--watch-namespaces narrow-a").await?, planned);
    reads(true, false, false).await
}

#[tokio::test]
async fn a_namespace_that_comes_later_is_bound_by_installing_again() -> Result<()> {
    let _cleanup = Cleanup::of("early");
    let hub = hub().await;
    let install = async || lanyard(hub, "install", "early", "--watch-namespaces early-later").await;
    let exit = install().await?;
    assert!(exit.stderr.contains("namespace early-later does not exist"), "{exit:?}");
    exit.success()?;
    assert_eq!(kubectl(hub, "get namespace early-later --ignore-not-found").await?, "");

    create_namespaces(hub, &["early-later"]).await?;
    install().await?.success()?;
    assert_permissions(hub, "early", &[("get secrets -n early-later", true)]).await
}

#[tokio::test]
async fn two_instances_keep_to_themselves() -> Result<()> {
    let _cleanup = ["pair", "pair-inventory"].map(Cleanup::of);
    let hub = hub().await;
    let pair = ["pair", "pair-inventory"];
    for name in pair {
        create_namespaces(hub, &[&format!("{name}-team")]).await?;
        lanyard(hub, "install", name, &format!("--watch-namespaces {name}-team"))
            .await?
            .success()?;
    }
    for name in pair {
        for owner in pair {
            let [team, system] =
                ["team", "system"].map(|part| format!("get secrets -n {owner}-{part}"));
            assert_permissions(hub, name, &[(&team, name == owner), (&system, name == owner)])
                .await?;
        }
    }

    let clashes = [
        ("install --name pair --namespace pair-other", "pass --namespace pair-system"),
        ("uninstall --name pair --namespace pair-other", "pass --namespace pair-system"),
        ("install --name pair-other --namespace pair-system", "belongs to instance pair;"),
    ];
    for (line, expected) in clashes {
        assert_refused(&cli().run_on(hub, &words(line)).await?, 1, expected);
    }

    let neighbour = installed(hub, pair[1]).await?;
    lanyard(hub, "uninstall", pair[0], "").await?.success()?;
    assert_eq!(installed(hub, pair[1]).await?, neighbour);
    Ok(())
}

#[tokio::test]
async fn a_strangers_object_is_not_overwritten() -> Result<()> {
    let hub = hub().await;
    kubectl(hub, "create clusterrole squat:own --verb get --resource pods").await?;
    assert_refused(&lanyard(hub, "install", "squat", "").await?, 1, "ClusterRole squat:own exists");
    assert_eq!(installed(hub, "squat").await?, "");
    Ok(())
}

#[tokio::test]
async fn uninstalling_needs_no_watch_list_and_keeps_data() -> Result<()> {
    let hub = hub().await;
    create_namespaces(hub, &["gone-team"]).await?;
    lanyard(hub, "install", "gone", "--watch-namespaces gone-team --image l:1").await?.success()?;
    kubectl(hub, "create secret generic credential -n gone-system").await?;

    assert_refused(
        &lanyard(hub, "install", "gone", "--reset").await?,
        1,
        "pass --image l:1 to keep it",
    );
    let planned = lanyard(hub, "uninstall", "gone", "--dry-run").await?.success()?;
    assert!(planned.starts_with("delete Deployment gone-system/gone"), "{planned}");
    lanyard(hub, "uninstall", "gone", "").await?.success()?;

    assert_eq!(installed(hub, "gone").await?, "");
    kubectl(hub, "get secret/credential crd/syncedsecrets.lanyard.dev -n gone-system").await?;
    assert_eq!(
        kubectl(hub, "get namespace gone-system -o jsonpath={.status.phase}").await?,
        "Active"
    );
    assert_eq!(lanyard(hub, "uninstall", "gone", "").await?.success()?, "");
    Ok(())
}

#[tokio::test]
async fn the_pod_is_admitted_as_restricted() -> Result<()> {
    let _cleanup = Cleanup::of("strict");
    let hub = hub().await;
    let flags = "--image l:1 --replicas 0 --connect-token-secret op --connect-ca-secret ca \
                 --modules secrets,packages --skip-crds config.porch.kpt.dev --watch-namespaces strict";
    lanyard(hub, "install", "strict", flags).await?.success()?;
    kubectl(hub, "label namespace strict-system pod-security.kubernetes.io/enforce=restricted")
        .await?;
    let spec =
        kubectl(hub, "get deployment strict -n strict-system -o jsonpath={.spec.template.spec}")
            .await?;
    let spec: Value = serde_json::from_str(&spec)?;
    assert_eq!(spec["containers"][0]["securityContext"]["readOnlyRootFilesystem"], true);
    let metadata = json!({"name": "strict", "namespace": "strict-system"});
    hub.apply(
        &json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}).to_string(),
    )
    .await
}

#[tokio::test]
async fn the_default_token_is_mounted_and_needs_a_list_of_namespaces() -> Result<()> {
    let render =
        async |flags: &str| cli().run(&words(&format!("manifests --image l:1 {flags}"))).await;
    let pod = async |flags| -> Result<Value> {
        let deployment = documents(&render(flags).await?.success()?)?.pop().unwrap();
        Ok(deployment["spec"]["template"]["spec"].clone())
    };
    assert!(!pod("").await?.to_string().to_lowercase().contains("connect"));
    assert_refused(
        &render("--connect-token-secret op").await?,
        2,
        "--default-token-namespaces='*'",
    );

    let volume = json!({"secretName": "op", "items": [{"key": "token", "path": "token"}]});
    for flags in [
        "--connect-token-secret op --watch-namespaces a",
        "--connect-token-secret op --default-token-namespaces a",
        "--connect-token-secret op --default-token-namespaces *",
    ] {
        let pod = pod(flags).await?;
        assert_eq!(pod["volumes"][0]["secret"], volume);
        let container = pod["containers"][0].to_string();
        assert!(container.contains("--connect-token-file=/etc/lanyard/connect-token/token"));
        assert!(!container.contains("OP_CONNECT_TOKEN"), "{container}");
    }
    Ok(())
}

#[tokio::test]
async fn the_operator_has_no_permissions_on_pods_services_or_config_maps() -> Result<()> {
    let _cleanup = Cleanup::of("modest");
    let hub = hub().await;
    lanyard(hub, "install", "modest", "--watch-namespaces modest --rbac-scope cluster")
        .await?
        .success()?;
    assert_permissions(hub, "modest", &[("patch deployments -n default", true)]).await?;
    // Every role but the one for the hub's ID holds in the instance's own namespace.
    let list = "auth can-i --list -n modest-system --as system:serviceaccount:modest-system:modest";
    let permissions = kubectl(hub, list).await?;
    let resources =
        Vec::from_iter(permissions.lines().filter_map(|line| line.split([' ', '/']).next()));
    assert!(resources.contains(&"secrets"), "{permissions}");
    for resource in ["pods", "services", "configmaps", "*", "*.*"] {
        assert!(!resources.contains(&resource), "{permissions}");
    }
    let writes = ["create deployments", "delete deployments", "patch namespaces"];
    assert_permissions(hub, "modest", &writes.map(|permission| (permission, false))).await
}

#[tokio::test]
async fn the_built_in_roles_cover_the_tenants_kinds() -> Result<()> {
    let _cleanup = Cleanup::of("roles");
    let hub = hub().await;
    create_namespaces(hub, &["roles-team"]).await?;
    lanyard(
        hub,
        "install",
        "roles",
        "--delegate-accounts roles-delegate --watch-namespaces roles-team",
    )
    .await?
    .success()?;
    for (role, writes) in [("admin", true), ("edit", true), ("view", false)] {
        let user = format!("roles-{role}");
        kubectl(
            hub,
            &format!("create rolebinding {user} --clusterrole {role} --user {user} -n roles-team"),
        )
        .await?;
        let permissions = [
            ("list secretsources -n roles-team", true),
            ("create syncedsecrets -n roles-team", writes),
            ("list onepassworditems -n roles-team", true),
            ("create onepassworditems -n roles-team", writes),
            ("use serviceaccounts/roles-delegate -n roles-team", writes),
            ("use serviceaccounts/default -n roles-team", false),
            ("patch syncedsecrets --subresource status -n roles-team", false),
            ("list deliveryrecords -n roles-team", false),
        ];
        assert_permissions_of(hub, &user, &permissions).await?;
    }
    Ok(())
}

#[tokio::test]
async fn manifests_need_no_cluster_and_come_in_two_forms() -> Result<()> {
    let yaml = cli().run(&["manifests"]).await?.success()?;
    let list: Value =
        serde_json::from_str(&cli().run(&["manifests", "-o", "json"]).await?.success()?)?;
    assert_eq!(list["kind"], "List");
    assert_eq!(list["items"][0]["kind"], "CustomResourceDefinition");
    assert_eq!(list["items"], Value::from(documents(&yaml)?));
    Ok(())
}

#[tokio::test]
async fn manifests_overwrite_no_other_project_and_what_holds_data_is_never_pruned() -> Result<()> {
    let exit = cli().run(&words("manifests --modules secrets,access,packages,peering")).await?;
    assert!(exit.stderr.contains("pass --include-crds "), "{}", exit.stderr);
    let objects = documents(&exit.success()?)?;
    let named =
        |objects: &[Value], name| objects.iter().any(|object| object["metadata"]["name"] == name);
    assert!(
        named(&objects, "lanyard-slice-workloads") && !named(&objects, "liqo-remote-controlplane")
    );
    let of_kind = |kind: &'static str| objects.iter().filter(move |object| object["kind"] == kind);
    assert!(
        of_kind("CustomResourceDefinition").all(|object| object["spec"]["group"] == "lanyard.dev")
    );

    let kept = Vec::from_iter(of_kind("CustomResourceDefinition").chain(of_kind("Namespace")));
    assert_eq!(kept.len(), 6);
    for annotations in kept.iter().map(|object| &object["metadata"]["annotations"]) {
        assert_eq!(annotations["kustomize.toolkit.fluxcd.io/prune"], "disabled");
        assert_eq!(annotations["helm.sh/resource-policy"], "keep");
        assert_eq!(annotations["argocd.argoproj.io/sync-options"], "Delete=false,Prune=false");
    }

    let line = "manifests --modules peering --include-crds authentication.liqo.io";
    let objects = documents(&cli().run(&words(line)).await?.success()?)?;
    assert!(
        named(&objects, "tenants.authentication.liqo.io")
            && named(&objects, "liqo-remote-controlplane")
    );
    Ok(())
}

#[tokio::test]
async fn wrong_usage_exits_2_before_any_cluster_is_sought() -> Result<()> {
    let cases = [
        ("manifests --token-audiences lanyard:east", "--token-audiences"),
        ("manifests --rbac-scope namespaces", "--watch-namespaces"),
        ("manifests -o table", "--output"),
        ("install --watch-namespaces *", "--watch-namespaces"),
        ("install --modules encryption", "--modules"),
        ("install --skip-crds gateway", "gateway.networking.k8s.io"),
        ("install --image l --log-level loud", "--log-level"),
        ("install --image l --allowed-hosts https://vault.example", "--allowed-hosts"),
        ("manifests --allowed-hosts vault.example", "--image"),
        ("manifests --connect-token-secret op", "--image"),
        ("install --image l --connect-token-secret Op", "--connect-token-secret"),
        ("manifests --image l --connect-host https://op.example", "--connect-token-secret"),
        ("manifests --image l --connect-ca-secret ca", "--connect-token-secret"),
        ("install --image l --connect-token-secret op --connect-host op:8080", "http or https"),
        ("install --image l --connect-token-secret op --connect-token-key a/b", "use letters"),
        ("install --image l --connect-token-secret op --default-token-namespaces=", "lower-case"),
        ("install --image l --polling-interval 0", "--polling-interval"),
        ("install --image l --polling-interval 2592001", "--polling-interval"),
        ("install --repository-interval 25h", "from 1s to 24h"),
        ("install --function starlark", "IMAGE=PATH"),
        ("install --modules packages --injectable-kinds secrets", "never injected"),
        ("install --reset=hub-id", "cannot be reset"),
        ("install --reset=allowed-host", "name a flag"),
        ("install --removal-delay 721h", "from 0s to 720h"),
        ("manifests --image l --connect-token-secret op --default-token-namespaces *,a", "* alone"),
        ("uninstall --name a.b", "--name"),
    ];
    for (line, expected) in cases {
        assert_refused(&cli().run(&words(line)).await?, 2, expected);
    }
    Ok(())
}
