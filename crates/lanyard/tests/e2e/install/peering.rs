//! The permissions, shared roles and admission policy that come with peering.

use anyhow::{Result, ensure};
use k8s_openapi::api::authorization::v1::SubjectAccessReview;
use lanyard_sandbox::{Cluster, Exit, wait};
use serde_json::json;

use super::{
    assert_permissions, assert_permissions_of, assert_refused, helm, installed, kubectl, lanyard,
    words,
};
use crate::fleet::{EVENTUALLY, cli, create_namespaces, hub, start_member};

const SLICES: &str = "resourceslices.authentication.liqo.io";
const CONTROL_PLANE: &str = "liqo-remote-controlplane";
const WORKLOADS: &str = "lanyard-slice-workloads";

/// `kubectl auth can-i` cannot ask this, since signers are not a served resource.
async fn may_approve(hub: &Cluster, instance: &str, signer: &str) -> Result<bool> {
    let review: SubjectAccessReview = serde_json::from_value(json!({"metadata": {}, "spec": {
        "user": format!("system:serviceaccount:{instance}-system:{instance}"),
        "resourceAttributes":
            {"group": "certificates.k8s.io", "resource": "signers", "verb": "approve", "name": signer},
    }}))?;
    let review = kube::Api::all(hub.client()?).create(&Default::default(), &review).await?;
    Ok(review.status.is_some_and(|status| status.allowed))
}

#[tokio::test]
async fn what_cannot_work_is_refused() -> Result<()> {
    let pod = "--image l:1 --advertise-address a.example";
    let cases = [
        ("--watch-namespaces a", "--rbac-scope=cluster"),
        ("--watch-namespaces a --rbac-scope namespaces", "--rbac-scope=cluster"),
        ("--image l:1", "--advertise-address is not set"),
        (&format!("{pod} --advertise-ca-file ca.pem"), "--advertise-ca-configmap"),
        (&format!("{pod} --advertise-ca-configmap c --advertise-public-ca"), "cannot be used with"),
        ("--advertise-address http://a.example", "https://"),
        ("--cluster-id A", "--cluster-id"),
        ("--tenant-ceiling cpu", "--tenant-ceiling"),
        ("--certificate-lifetime 9m", "from 10m"),
    ];
    let hub = hub().await;
    for (flags, expected) in cases {
        let flags = format!("--modules peering {flags}");
        assert_refused(&lanyard(hub, "manifests", "bad", &flags).await?, 2, expected);
    }
    let cases = [
        ("watchNamespaces={a}", "rbac.scope=cluster"),
        ("image.repository=l", "peering.advertiseAddress is not set"),
        ("peering.advertiseCaConfigMap=c,peering.advertisePublicCa=true", "contradict"),
        ("peering.advertiseAddress=http://a.example", "advertiseAddress"),
        ("peering.clusterId=A", "clusterId"),
        ("peering.tenantCeiling={cpu}", "tenantCeiling"),
        ("peering.certificateLifetime=9m", "certificateLifetime"),
    ];
    for (value, expected) in cases {
        let flags = format!("--set modules={{peering}},{value}");
        assert_refused(&helm(hub, "template", "bad", &flags).await?, 1, expected);
    }
    Ok(())
}

#[tokio::test]
async fn each_side_has_only_its_own_permissions() -> Result<()> {
    let hub = &Cluster::start("sides").await?;
    create_namespaces(hub, &["a", "b"]).await?;
    let flags = "--modules peering-consumer --watch-namespaces a";
    lanyard(hub, "install", "asks", flags).await?.success()?;
    assert!(!kubectl(hub, "get crds -o name").await?.contains("tenants."));
    assert!(!kubectl(hub, "get clusterroles -o name").await?.contains(CONTROL_PLANE));
    assert!(!installed(hub, "asks").await?.contains("clusterrolebinding"));
    let flags = "--modules peering-provider,secrets --slice-role view";
    lanyard(hub, "install", "gives", flags).await?.success()?;

    let permissions = [
        ("create identities -n a", true, false),
        ("create identities -n b", false, false),
        ("create clusterprofiles -n asks-system", true, false),
        (&format!("patch {SLICES} --subresource status -n a"), true, true),
        (&format!("delete {SLICES} -n a"), false, true),
        ("patch tenants --subresource status -n a", false, true),
        ("create tenants -n a", false, false),
        ("create namespaces -A", false, true),
        ("delete namespaces -A", false, false),
        ("create rolebindings -n b", false, true),
        ("create clusterrolebindings -A", false, false),
        ("update certificatesigningrequests --subresource approval -A", false, true),
        (&format!("bind clusterroles/{CONTROL_PLANE} -A"), false, true),
        ("bind clusterroles/view -A", false, true),
        (&format!("bind clusterroles/{WORKLOADS} -A"), false, false),
        ("bind clusterroles/admin -A", false, false),
    ];
    assert_permissions(
        hub,
        "asks",
        &permissions.map(|(permission, consumer, _)| (permission, consumer)),
    )
    .await?;
    assert_permissions(
        hub,
        "gives",
        &permissions.map(|(permission, _, provider)| (permission, provider)),
    )
    .await?;
    assert!(may_approve(hub, "gives", "kubernetes.io/kube-apiserver-client").await?);
    assert!(!may_approve(hub, "gives", "kubernetes.io/kubelet-serving").await?);
    assert!(!may_approve(hub, "asks", "kubernetes.io/kube-apiserver-client").await?);

    for role in ["admin", "edit", "view", CONTROL_PLANE, WORKLOADS] {
        kubectl(hub, &format!("create rolebinding {role} -n a --clusterrole {role} --user {role}"))
            .await?;
    }
    // The first permission shows that the roles have been aggregated.
    let tenants = [
        ("list syncedsecrets -n a", true),
        ("create identities -n a", false),
        ("list identities -n a", false),
        ("create tenants -n a", false),
        ("create renews -n a", false),
        (&format!("create {SLICES} -n a"), false),
    ];
    for user in ["admin", "edit", "view"] {
        assert_permissions_of(hub, user, &tenants).await?;
    }
    let peer = [
        (&*format!("create {SLICES} -n a"), true),
        ("delete renews -n a", true),
        (&format!("update {SLICES} --subresource status -n a"), false),
        ("patch renews --subresource status -n a", false),
        ("update tenants -n a", false),
        ("get secrets -n a", false),
    ];
    assert_permissions_of(hub, CONTROL_PLANE, &peer).await?;
    let slice = [
        ("create deployments -n a", true),
        ("patch statefulsets --subresource scale -n a", true),
        ("create pods --subresource exec -n a", true),
        ("list resourcequotas -n a", true),
        ("delete resourcequotas -n a", false),
        ("patch namespaces/a -n a", false),
        ("create services -n a", false),
        ("create persistentvolumeclaims -n a", false),
        ("create serviceaccounts -n a", false),
        ("create rolebindings -n a", false),
    ];
    assert_permissions_of(hub, WORKLOADS, &slice).await
}

#[tokio::test]
async fn the_shared_roles_outlive_instances_and_anothers_is_left() -> Result<()> {
    let hub = &start_member("shared").await?;
    kubectl(hub, &format!("create clusterrole {CONTROL_PLANE} --verb get --resource pods")).await?;
    let peering =
        |list| format!("--modules peering --rbac-scope cluster --watch-namespaces {list}");
    let versions = async || {
        let field = "jsonpath={.items[*].metadata.resourceVersion}";
        kubectl(hub, &format!("get clusterroles {CONTROL_PLANE} {WORKLOADS} -o {field}")).await
    };
    let exit = lanyard(hub, "install", "one", &peering("one")).await?;
    assert!(exit.stderr.contains(&format!("{CONTROL_PLANE} belongs to someone else")), "{exit:?}");
    exit.success()?;
    let theirs = format!("get clusterrole {CONTROL_PLANE} -o jsonpath={{.rules[*].resources[*]}}");
    assert_eq!(kubectl(hub, &theirs).await?, "pods");
    let before = versions().await?;

    lanyard(hub, "install", "two", &peering("two")).await?.success()?;
    lanyard(hub, "install", "two", "--modules access").await?.success()?;
    lanyard(hub, "uninstall", "one", "").await?.success()?;
    assert_eq!(installed(hub, "one").await?, "");
    let release = "--create-namespace --set modules={peering}";
    let note = helm(hub, "install", "three", release).await?.success()?;
    assert!(note.contains(&format!("{CONTROL_PLANE} is not this release's")), "{note}");
    assert_eq!(versions().await?, before);

    // Those that a release made stay too.
    kubectl(hub, &format!("delete clusterroles {CONTROL_PLANE} {WORKLOADS}")).await?;
    helm(hub, "upgrade", "three", release).await?.success()?;
    let before = versions().await?;
    helm(hub, "upgrade", "three", "--set modules={access}").await?.success()?;
    Exit::of(hub.helm(words("uninstall three -n three-system"))).await?.success()?;
    assert_eq!(versions().await?, before);
    Ok(())
}

#[tokio::test]
async fn a_peer_writes_only_its_copies() -> Result<()> {
    let hub = &start_member("copies").await?;
    lanyard(hub, "install", "gives", "--modules peering-provider").await?.success()?;
    kubectl(hub, &format!("create rolebinding peer --clusterrole {CONTROL_PLANE} --user peer"))
        .await?;
    let object = |kind: &str, name: &str, labels: &str| {
        format!(
            "{{apiVersion: authentication.liqo.io/v1beta1, kind: {kind}, \
             metadata: {{name: {name}, namespace: default, labels: {{{labels}}}}}}}"
        )
    };
    let as_peer = async |line: &str| {
        Exit::of(hub.kubectl(words(&format!(
            "{line} --as peer --as-group liqo.io --as-group system:authenticated"
        ))))
        .await
    };
    let scratch = cli();
    let create = async |kind, labels, flags: &str| {
        let file = scratch
            .folder()
            .write("object.yaml", format!("---\n{}", object(kind, "copy", labels)))?;
        as_peer(&format!("create -f {} {flags}", file.display())).await
    };
    let only_copies = "may write only objects labelled";
    wait::until("the policy is in force", EVENTUALLY, async || {
        let exit = create("Renew", "", "--dry-run=server").await?;
        ensure!(exit.stderr.contains(only_copies), "{exit:?}");
        Ok(())
    })
    .await?;

    let both = "liqo.io/replicated: 'true', liqo.io/replication: 'true'";
    assert_refused(&create("ResourceSlice", both, "").await?, 1, only_copies);
    let copy =
        "liqo.io/replicated: 'true', liqo.io/replication: 'false', liqo.io/remote-cluster-id: peer";
    create("ResourceSlice", copy, "").await?.success()?;
    as_peer(&format!("annotate {SLICES} copy note=a")).await?.success()?;
    hub.apply(&object("ResourceSlice", "own", "liqo.io/replication: 'true'")).await?;
    kubectl(hub, &format!("annotate {SLICES} copy liqo.io/cordon-tenant=true")).await?;

    let refused = [
        ("delete", "own", only_copies),
        ("label", "own liqo.io/replicated=true liqo.io/replication-", only_copies),
        ("label", "copy liqo.io/replicated-", only_copies),
        ("label", "copy --overwrite liqo.io/replication=true", only_copies),
        (
            "label",
            "copy --overwrite liqo.io/remote-cluster-id=b",
            "change liqo.io/remote-cluster-id",
        ),
        ("annotate", "copy liqo.io/cordon-tenant-", "change liqo.io/cordon-tenant"),
        ("annotate", "copy liqo.io/cordon=false", "change liqo.io/cordon"),
    ];
    for (verb, rest, expected) in refused {
        assert_refused(&as_peer(&format!("{verb} {SLICES} {rest}")).await?, 1, expected);
    }
    as_peer(&format!("annotate {SLICES} copy note-")).await?.success()?;
    as_peer(&format!("delete {SLICES} copy")).await?.success()?;
    Ok(())
}
