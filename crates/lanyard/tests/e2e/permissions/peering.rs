//! The consumer on RoleBindings, and the provider, which is always bound cluster-wide.

use anyhow::{Result, ensure};
use k8s_openapi::api::certificates::v1::CertificateSigningRequest;
use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::api::rbac::v1::RoleBinding;
use kube::ResourceExt;
use lanyard_api::liqo::{Identity, ResourceSlice, Tenant};
use lanyard_peering::names::{self, CORDON_TENANT, ID_CONFIG_MAP, SLICE_OBJECTS};
use lanyard_sandbox::wait;
use serde_json::json;

use super::audit::Audit;
use super::comparison::{Action, Usage};
use super::{ELECT, define};
use crate::fleet::commands::kubectl;
use crate::fleet::{EVENTUALLY, create_namespaces};
use crate::peering::objects::{
    admitted, bind, filled, identity, invite, label, offer_nonce, original, proof, told,
};
use crate::peering::rig::{CONSUMER, PROVIDER, Pair, Side, clusters};

const MAPS: &str = "offloading.liqo.io/v1beta1";

#[tokio::test]
async fn both_sides_of_peering_use_each_permission_and_are_refused_none() -> Result<()> {
    let clusters = clusters(|builder| builder).await?;
    create_namespaces(&clusters.0, &["fleet"]).await?;
    for cluster in [&clusters.0, &clusters.1] {
        define(cluster, MAPS, "NamespaceMap").await?;
    }
    let watched = format!("--watch-namespaces={}", names::tenant_namespace(PROVIDER));
    let mut pair = Pair::install(&clusters, &[&watched, "--inventory-namespaces=fleet"]).await?;
    futures::try_join!(start(&mut pair.consumer), start(&mut pair.provider))?;

    // Too early, for its event.
    pair.ask("one", json!({"cpu": "1"})).await?;
    told(&pair.consumer.ns, "one", "InvalidTenant", "no tenant namespace").await?;
    handshake(&pair).await?;
    pair.granted("one", "1").await?;
    namespace_map(&pair).await?;
    meddle(&pair).await?;
    cordon_and_drain(&pair).await?;

    let consumer = ["hub-id", "inventory", "own", "watched"];
    Audit::of(&clusters.0, &pair.consumer.instance, &consumer).await?.agrees().await?;
    let provider = ["cluster", "hub-id", "own", "watched"];
    let mut audit = Audit::of(&clusters.1, &pair.provider.instance, &provider).await?;
    // A cluster-wide instance has this permission twice. The consumer shows that `own` needs it.
    let store_hub_id = Action::new("create", "", "secrets", None);
    for role in audit.roles.iter_mut().filter(|role| role.name.ends_with(":own")) {
        role.actions.remove(&store_hub_id);
    }
    audit.implied = [binds(&audit).await?, approvals(&audit).await?].concat();
    audit.agrees().await?;
    pair.finish().await
}

/// Starts an operator twice, and has it find another ID the second time.
async fn start(side: &mut Side<'_>) -> Result<()> {
    side.start(&[ELECT]).await?;
    let (own, id) = (side.own(), side.ns.cluster.name());
    let published = |map: &ConfigMap| json!(map.data)["CLUSTER_ID"] == id;
    own.sees(ID_CONFIG_MAP, EVENTUALLY, published).await?;
    side.operator().process.terminate().await?;
    own.merge::<ConfigMap>(ID_CONFIG_MAP, json!({"data": {"CLUSTER_ID": "former"}})).await?;
    side.start(&[ELECT]).await?;
    own.sees(ID_CONFIG_MAP, EVENTUALLY, published).await.map(drop)
}

async fn handshake(pair: &Pair<'_>) -> Result<()> {
    let (here, there) = (&pair.consumer.ns, &pair.provider.ns);
    label(here, PROVIDER).await?;
    let nonce = invite(there, CONSUMER).await?;
    offer_nonce(here, names::SIGNED_NONCE_SECRET, &nonce).await?;
    filled(here, names::SIGNED_NONCE_SECRET, "signedNonce").await?;
    let spec = proof(CONSUMER, &pair.keys().await?, &nonce);
    there.apply::<Tenant>(CONSUMER, json!({"spec": spec})).await?;
    let identity = identity(&admitted(there, CONSUMER).await?, &there.namespace);
    here.apply::<Identity>(&names::control_plane_identity(PROVIDER), identity).await.map(drop)
}

/// A NamespaceMap goes over, and its copy is given a status to bring back.
async fn namespace_map(pair: &Pair<'_>) -> Result<()> {
    let (here, there) = (&pair.consumer.ns, &pair.provider.ns);
    let mut map = json!({"apiVersion": MAPS, "kind": "NamespaceMap", "metadata": original()});
    map["metadata"]["name"] = "map".into();
    map["metadata"]["namespace"] = here.namespace.clone().into();
    here.cluster.apply(&map.to_string()).await?;
    let patch = format!(
        "patch namespacemap map -n {} --subresource=status --type=merge -p {}",
        there.namespace,
        json!({"status": {"seen": true}})
    );
    wait::until("its copy", EVENTUALLY, async || kubectl(there.cluster, &patch).await).await?;
    Ok(())
}

/// Changes what each side keeps, which then has to put it right.
async fn meddle(pair: &Pair<'_>) -> Result<()> {
    let (here, slice_ns, name) =
        (&pair.consumer.ns, pair.slice_namespace("one"), names::slice_identity("one"));
    pair.usable("one").await?;
    here.merge::<Identity>(&name, json!({"spec": {"namespace": "elsewhere"}})).await?;
    let mended =
        |identity: &Identity| identity.spec.namespace.as_ref() == Some(&slice_ns.namespace);
    here.sees(&name, EVENTUALLY, mended).await?;

    let stranger = json!({"subjects": [{"kind": "User", "name": "stranger"}]});
    let changed = slice_ns.merge::<RoleBinding>(SLICE_OBJECTS, stranger).await?;
    slice_ns
        .sees(SLICE_OBJECTS, EVENTUALLY, |binding: &RoleBinding| {
            binding.subjects != changed.subjects
        })
        .await?;
    let lax = format!("label namespace {} pod-security.kubernetes.io/enforce-", slice_ns.namespace);
    kubectl(slice_ns.cluster, &lax).await?;
    pair.ask("one", json!({"cpu": "2"})).await?;
    pair.granted("one", "2").await.map(drop)
}

/// It ends with the tenant active again, so that the provider's bindings are there to be read.
async fn cordon_and_drain(pair: &Pair<'_>) -> Result<()> {
    let (here, there) = (&pair.consumer.ns, &pair.provider.ns);
    pair.set_condition("Cordoned").await?;
    let marked = |slice: &ResourceSlice| slice.annotations().contains_key(CORDON_TENANT);
    there.sees("one", EVENTUALLY, marked).await?;

    // This binding outlasts the drain, so the consumer hears of its denial.
    bind(there, "by-hand", CONSUMER).await?;
    pair.set_condition("Drained").await?;
    told(there, CONSUMER, "AccessRemains", CONSUMER).await?;
    here.lacks::<Identity>(&names::slice_identity("one"), EVENTUALLY).await?;
    pair.set_condition("Active").await?;
    pair.granted("one", "2").await?;
    pair.usable("one").await.map(drop)
}

/// RBAC lets a role be bound only by one who holds all of its permissions, or else `bind` on it.
async fn binds(audit: &Audit<'_>) -> Result<Vec<Usage>> {
    let mut usages = Vec::new();
    for binding in audit.written::<RoleBinding>("create", None).await? {
        let (role, namespace) = (&binding.role_ref.name, binding.namespace());
        let usage = |action| Usage { action, namespace: namespace.clone() };
        let held = |usage: Usage| audit.roles.iter().any(|role| role.allows(&usage));
        let needless = audit.actions_of(role).await?.into_iter().map(usage).all(held);
        ensure!(!needless, "the operator holds all that {role} grants");
        usages.push(usage(Action::new(
            "bind",
            "rbac.authorization.k8s.io",
            "clusterroles",
            Some(role),
        )));
    }
    Ok(usages)
}

/// The API server admits an approval only from one who has `approve` on the request's signer.
async fn approvals(audit: &Audit<'_>) -> Result<Vec<Usage>> {
    let approved = audit.written::<CertificateSigningRequest>("update", Some("approval")).await?;
    let usage = |request: &CertificateSigningRequest| Usage {
        action: Action::new(
            "approve",
            "certificates.k8s.io",
            "signers",
            Some(&request.spec.signer_name),
        ),
        namespace: None,
    };
    Ok(approved.iter().map(usage).collect())
}
