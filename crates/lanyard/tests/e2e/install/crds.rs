//! CRDs that other projects define too.

use anyhow::Result;

use super::{kubectl, lanyard};
use crate::fleet::start_member;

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

    install("--take-over-crds").await?.success()?;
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
    Ok(())
}
