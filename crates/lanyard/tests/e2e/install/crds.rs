//! CRDs that other projects define too.

use anyhow::Result;
use lanyard_sandbox::Cluster;
use serde_json::{Value, json};

use super::{helm, kubectl, lanyard};
use crate::fleet::{start_member, upstream};

const GRANTS: &str = "referencegrants.gateway.networking.k8s.io";
const PROFILES: &str = "clusterprofiles.multicluster.x-k8s.io";

/// Another project's ReferenceGrant, stored in a version that Lanyard does not define.
const THEIRS: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: referencegrants.gateway.networking.k8s.io
  annotations: {api-approved.kubernetes.io: unapproved}
spec:
  group: gateway.networking.k8s.io
  names: {kind: ReferenceGrant, plural: referencegrants}
  scope: Namespaced
  versions:
  - name: v1alpha2
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
";

#[tokio::test]
async fn they_are_left_alone_unless_taken_over() -> Result<()> {
    let hub = &start_member("crds").await?;
    hub.apply(THEIRS).await?;
    hub.apply("{apiVersion: gateway.networking.k8s.io/v1alpha2, kind: ReferenceGrant, metadata: {name: old}}").await?;
    let install = async |flags| lanyard(hub, "install", "crds", flags).await;
    let get =
        async |crd, field| kubectl(hub, &format!("get crd {crd} -o jsonpath={{{field}}}")).await;

    let version = get(GRANTS, ".metadata.resourceVersion").await?;
    let exit = install("--skip-crds multicluster.x-k8s.io").await?;
    assert!(exit.stderr.contains(&format!("{GRANTS} belongs to someone else")), "{exit:?}");
    exit.success()?;
    assert_eq!(get(GRANTS, ".metadata.resourceVersion").await?, version);
    assert!(!kubectl(hub, "get crds -o name").await?.contains(PROFILES));

    install("--take-over-crds --reset=skip-crds").await?.success()?;
    assert_eq!(get(GRANTS, ".spec.versions[*].name").await?, "v1beta1 v1 v1alpha2");
    kubectl(
        hub,
        "get --raw /apis/gateway.networking.k8s.io/v1alpha2/namespaces/default/referencegrants/old",
    )
    .await?;

    // One that Lanyard created is updated, until its own project writes over it.
    assert!(
        install("")
            .await?
            .success()?
            .contains(&format!("update CustomResourceDefinition {PROFILES}"))
    );
    let theirs = r#"{"spec":{"names":{"shortNames":["theirs"]}}}"#;
    kubectl(hub, &format!("patch crd {PROFILES} --type merge -p {theirs}")).await?;
    install("").await?.success()?;
    assert_eq!(get(PROFILES, ".spec.names.shortNames[0]").await?, "theirs");

    lanyard(hub, "uninstall", "crds", "").await?.success()?;
    the_gateway_apis_own_stays_whoever_was_first(hub).await
}

async fn the_gateway_apis_own_stays_whoever_was_first(hub: &Cluster) -> Result<()> {
    let delete = format!("delete crd {GRANTS}");
    kubectl(hub, &delete).await?;
    helm(hub, "install", "gate", "--create-namespace --set watchNamespaces={a}")
        .await?
        .success()?;
    let theirs = THEIRS
        .replace("v1alpha2", "v1beta1")
        .replace("unapproved}", "unapproved, gateway.networking.k8s.io/bundle-version: v1.6.1}");
    hub.apply(&theirs).await?;
    let spec = async || kubectl(hub, &format!("get crd {GRANTS} -o jsonpath={{.spec}}")).await;
    let both = async || {
        helm(hub, "upgrade", "gate", "--reuse-values").await?.success()?;
        lanyard(hub, "install", "crds", "--watch-namespaces b --take-over-crds").await?.success()
    };
    let before = spec().await?;
    both().await?;
    assert_eq!(spec().await?, before);

    // The Gateway API's admission policy denies any definition but its own.
    kubectl(hub, &delete).await?;
    let name = "safe-upgrades.gateway.networking.k8s.io";
    let guard = json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingAdmissionPolicyBinding",
        "metadata": {"name": name}, "spec": {"policyName": name, "validationActions": ["Deny"]},
    });
    hub.apply(&guard.to_string()).await?;
    both().await?;
    assert!(!kubectl(hub, "get crds -o name").await?.contains(GRANTS));
    Ok(())
}

/// Every field of Liqo's kinds, and each kind with none.
fn liqo_objects() -> Vec<Value> {
    let auth = json!({
        "apiServer": "a", "ca": "YQ==", "signedCRT": "YQ==", "proxyURL": "p",
        "awsConfig": {"awsUserArn": "a", "awsAccessKeyID": "b", "awsSecretAccessKey": "c", "awsRegion": "d", "awsClusterName": "e"},
    });
    let amounts = json!({"cpu": 4, "memory": "8Gi"});
    let kinds = [
        (
            "Tenant",
            json!({"clusterID": "c", "authzPolicy": "TolerateNoHandshake", "publicKey": "YQ==", "csr": "YQ==", "signature": "YQ==", "proxyURL": "p", "tenantCondition": "Drained"}),
            json!({"tenantNamespace": "n", "authParams": auth}),
        ),
        (
            "Identity",
            json!({"clusterID": "p", "type": "ControlPlane", "authParams": auth, "namespace": "n"}),
            json!({"kubeconfigSecretRef": {"name": "s"}}),
        ),
        (
            "Renew",
            json!({"consumerClusterID": "c", "identityType": "any", "publicKey": "YQ==", "csr": "YQ==", "resourceSliceRef": {"name": "s"}}),
            json!({"authParams": auth}),
        ),
        (
            "ResourceSlice",
            json!({"consumerClusterID": "c", "providerClusterID": "p", "class": "", "resources": amounts, "csr": "YQ=="}),
            json!({
                "conditions": [{"type": "Resources", "status": "Denied", "reason": "r", "message": "m", "lastTransitionTime": "2026-01-01T00:00:00Z"}],
                "resources": amounts, "authParams": auth, "nodeLabels": {"a": "b"}, "nodeSelector": {"a": "b"},
                "storageClasses": [{"storageClassName": "s", "default": true}],
                "ingressClasses": [{"ingressClassName": "i"}],
                "loadBalancerClasses": [{"loadBalancerClassName": "l"}],
            }),
        ),
    ];
    let objects = kinds.into_iter().flat_map(|(kind, spec, status)| {
        let version = "authentication.liqo.io/v1beta1";
        let named = |name| json!({"name": name, "namespace": "default"});
        [
            json!({"apiVersion": version, "kind": kind, "metadata": named("bare")}),
            json!({"apiVersion": version, "kind": kind, "metadata": named("full"), "spec": spec, "status": status}),
        ]
    });
    objects.collect()
}

/// Writes those objects, checks that nothing is pruned, and deletes them.
async fn assert_keeps_liqo_objects(hub: &Cluster) -> Result<()> {
    for object in liqo_objects() {
        hub.apply(&object.to_string()).await?;
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let (kind, name) = (text(&object["kind"]), text(&object["metadata"]["name"]));
        let target = format!("{kind}.authentication.liqo.io {name}");
        if name == "full" {
            let patch =
                format!("patch {target} --subresource status --type merge -o json -p {object}");
            let stored: Value = serde_json::from_str(&kubectl(hub, &patch).await?)?;
            assert_eq!((&stored["spec"], &stored["status"]), (&object["spec"], &object["status"]));
        }
    }
    kubectl(hub, "delete liqo --all").await.map(drop)
}

#[tokio::test]
async fn ours_for_peering_keep_every_field() -> Result<()> {
    let hub = &start_member("ours").await?;
    lanyard(hub, "install", "crds", "--modules peering").await?.success()?;
    assert_keeps_liqo_objects(hub).await
}

#[tokio::test]
async fn liqos_own_stay_and_take_the_same_objects() -> Result<()> {
    let files = ["identities", "renews", "resourceslices", "tenants"]
        .map(|plural| upstream(&format!("crds/authentication.liqo.io_{plural}.yaml")));
    let Some(files) = files.into_iter().collect::<Option<Vec<_>>>() else { return Ok(()) };
    let hub = &start_member("liqo").await?;
    for file in files {
        hub.apply(&file).await?;
    }
    let exit = lanyard(hub, "install", "crds", "--modules peering").await?;
    assert_eq!(exit.stderr.matches("liqo.io belongs to someone else").count(), 4, "{exit:?}");
    exit.success()?;
    assert_keeps_liqo_objects(hub).await
}
