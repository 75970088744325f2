//! The packages module, on RoleBindings.

use anyhow::{Result, ensure};
use k8s_openapi::api::rbac::v1::{Role, RoleBinding};
use lanyard_api::condition::READY;
use lanyard_api::porch::{GROUP, PackageVariant, PackageVariantSet};
use lanyard_sandbox::{Cluster, wait};
use serde_json::{Value, json};

use super::audit::Audit;
use super::comparison::{Action, Usage};
use super::{ELECT, define, hub};
use crate::fleet::EVENTUALLY;
use crate::packages::rig::{
    DELEGATE, PLAIN, Rig, all, all_repositories, current, delegate, draft, grant, has, has_ref,
    holds, lacks_ref, says, variant,
};
use crate::test_namespace::TestNamespace;

/// The kinds that are injectable by default.
const KINDS: [(&str, &str); 3] = [
    ("v1", "ConfigMap"),
    ("multicluster.x-k8s.io/v1alpha1", "ClusterProfile"),
    ("infra.nephio.org/v1alpha1", "WorkloadCluster"),
];

#[tokio::test]
async fn packages_uses_each_permission_and_is_refused_none() -> Result<()> {
    let rig = install(hub().await).await?;
    let (a, fleet) = (&rig.a, &rig.fleet);
    let points = KINDS.map(|kind| {
        let mut point = object(kind, "point", "unknown");
        point["metadata"]["annotations"] = json!({"kpt.dev/config-injection": "required"});
        (format!("{}.yaml", kind.1), serde_saphyr::to_string(&point).unwrap())
    });
    let points = points.iter().map(|(path, text)| (path.as_str(), text.as_str()));
    rig.blueprints(fleet, &Vec::from_iter(points.chain(PLAIN.iter().copied()))).await?;
    rig.blueprints(&rig.b, PLAIN).await?;
    let edge = rig.repository(a, "edge", json!({})).await?;
    let kinds = KINDS.map(|(api_version, kind)| {
        json!({"group": api_version.split_once('/').unwrap_or_default().0, "kind": kind})
    });
    grant(fleet, a, &[&kinds[..], &[all_repositories()]].concat()).await?;
    delegate(&rig.b, a, &["repositories"]).await?;
    let operator = rig.run_with(&[ELECT, "--removal-delay=0s"]).await?;

    // Each kind is injected from the team's namespace and from the inventory.
    for (name, ns) in [("near", a), ("far", fleet)] {
        for kind in KINDS {
            let mut site = object(kind, "site", name);
            site["metadata"]["namespace"] = ns.namespace.clone().into();
            rig.hub.apply(&site.to_string()).await?;
        }
        let injectors = json!([{"name": "site", "namespace": ns.namespace}]);
        let spec = json!({"upstream": {"namespace": fleet.namespace}, "injectors": injectors});
        variant(a, name, spec).await?;
        for (_, kind) in KINDS {
            let (file, value) = (format!("{name}/{kind}.yaml"), format!("displayName: {name}"));
            holds(&edge, &draft(name, 1), &file, &value).await?;
        }
        current(a, name).await?;
    }

    // A set that reads as a delegate makes two variants, and then changes one and drops the other.
    set(&rig, &["kept", "dropped"], "first").await?;
    has_ref(&edge, &draft("dropped", 1)).await?;
    set(&rig, &["kept"], "second").await?;
    lacks_ref(&edge, &draft("dropped", 1)).await?;

    // Only a deletion that is held up has the operator look at the namespace.
    rig.git.stop();
    a.delete::<PackageVariant>("near").await?;
    says(a, "near", "Error", "set deletionPolicy to orphan").await?;

    let parts = ["hub-id", "inventory", "own", "watched"];
    let mut audit = Audit::of(rig.hub, &rig.instance, &parts).await?;
    naming_a_delegate_needs_use(a).await?;
    for made in audit.written::<PackageVariant>("create", None).await? {
        let action =
            Action::new("use", "", "serviceaccounts", Some(&made.spec.service_account_name));
        audit.implied.push(Usage { action, namespace: made.metadata.namespace });
    }
    audit.agrees().await?;
    rig.finish(operator).await
}

async fn install(hub: &'static Cluster) -> Result<Rig> {
    define(hub, KINDS[2].0, KINDS[2].1).await?;
    Rig::on(hub, "permissions-packages").await
}

/// An object of one of the [`KINDS`], with `value` in the part that is injected.
fn object((api_version, kind): (&str, &str), name: &str, value: &str) -> Value {
    let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}});
    if kind == "ConfigMap" {
        object["data"] = json!({"displayName": value});
    } else {
        object["spec"] = json!({"displayName": value, "clusterManager": {"name": "test"}});
    }
    object
}

/// Applies a set of team b's blueprint, which only team a's delegate may read.
async fn set(rig: &Rig, packages: &[&str], mark: &str) -> Result<()> {
    let spec = json!({
        "serviceAccountName": DELEGATE,
        "upstream": {"namespace": rig.b.namespace, "repo": "blueprints", "package": "web", "revision": 1},
        "targets": [{
            "repositories": [{"name": "edge", "packageNames": packages}],
            "template": {"labels": {"mark": mark}},
        }],
    });
    rig.a.apply::<PackageVariantSet>("set", json!({"spec": spec})).await?;
    has::<PackageVariantSet>(&rig.a, "set", READY, "Reconciled", "").await.map(drop)
}

/// Shows that the permission to create variants is not enough to write what the operator wrote.
async fn naming_a_delegate_needs_use(ns: &TestNamespace<'_>) -> Result<()> {
    let rule = json!({"apiGroups": [GROUP], "resources": ["packagevariants"], "verbs": ["create"]});
    ns.apply::<Role>("author", json!({"rules": [rule]})).await?;
    let binding = json!({
        "roleRef": {"kind": "Role", "name": "author"},
        "subjects": [{"kind": "User", "name": "author"}],
    });
    ns.apply::<RoleBinding>("author", binding).await?;
    let kubeconfig = std::fs::read(ns.cluster.user_kubeconfig("author", &[])?)?;
    let variants = kube::Api::namespaced(Cluster::client_from(&kubeconfig).await?, &ns.namespace);
    let mut made = all::<PackageVariant>(ns).await?;
    made.retain(|variant| variant.spec.service_account_name == DELEGATE);
    let copy = PackageVariant::new("copy", made.remove(0).spec);
    let trial = kube::api::PostParams { dry_run: true, ..Default::default() };
    wait::until("the policy's refusal", EVENTUALLY, async || {
        let outcome = format!("{:?}", variants.create(&trial, &copy).await);
        ensure!(outcome.contains("you need the verb use"), "{outcome}");
        Ok(())
    })
    .await
}
