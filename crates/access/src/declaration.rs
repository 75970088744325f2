//! What the access module needs from the hub.

use anyhow::bail;
use k8s_openapi::api::core::v1::Secret;
use kube::core::{ApiResource, PartialObjectMeta};
use lanyard_runtime::command::Output;
use lanyard_runtime::module::{FoundIn, Module, Owned};
use lanyard_runtime::permissions::{Declaration, Extent, Names, Permission, Verb};
use lanyard_runtime::text::commas;
use lanyard_runtime::{Key, Kube, Scope};

use crate::credential::CLUSTER_LABEL;
use crate::flags;
use crate::manager::profile_of;

/// The access module: from a ClusterProfile to a connection.
pub static MODULE: Module = Module {
    heading: "Access",
    settings: flags::ALL,
    owns: &[Owned {
        noun: "the cluster account behind Secret",
        kind: || ApiResource::erase::<Secret>(&()),
        found_in: FoundIn::OwnNamespace,
        labels: |_, _| CLUSTER_LABEL.to_owned(),
    }],
    ..Module::new("access", &[DECLARATION])
};

const DECLARATION: Declaration = Declaration {
    crds: &[lanyard_api::multicluster::cluster_profile_crd],
    for_tenants: false,
    claims: &[],
    permissions: &[
        Permission {
            extent: &[Extent::Inventory],
            group: "multicluster.x-k8s.io",
            resource: "clusterprofiles",
            verbs: &[Verb::List, Verb::Watch, Verb::Create, Verb::Update],
            names: Names::Any,
            purpose: "know the clusters, and publish those that a credential is labelled for",
        },
        Permission {
            extent: &[Extent::Inventory],
            group: "multicluster.x-k8s.io",
            resource: "clusterprofiles/status",
            verbs: &[Verb::Patch],
            names: Names::Any,
            purpose: "say how those are reached, and how they are",
        },
        Permission {
            extent: &[Extent::Own],
            group: "",
            resource: "serviceaccounts/token",
            verbs: &[Verb::Create],
            names: Names::Instance,
            purpose: "show a ten-minute token to a cluster that trusts the hub",
        },
        Permission {
            extent: &[Extent::Own],
            group: "",
            resource: "secrets",
            verbs: &[Verb::Get, Verb::List, Verb::Watch, Verb::Create, Verb::Update],
            names: Names::Any,
            purpose: "read cluster credentials, notice when they change, renew them and back them up",
        },
    ],
};

/// What `lanyard uninstall` does when clusters are still attached to the instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WhenAttached {
    /// It refuses.
    Refuse,
    /// It goes ahead, and says how to remove them.
    Keep,
}

/// Refuses to leave attached clusters behind, unless the user has said to keep them. `hub_flags` are
/// those that chose the hub, for the advice.
pub async fn check_detached(
    hub: &Kube,
    scope: &Scope,
    when_attached: WhenAttached,
    hub_flags: &[String],
    output: &dyn Output,
) -> anyhow::Result<()> {
    let Scope { name, namespace, inventory, .. } = scope;
    let credentials = hub.list::<PartialObjectMeta<Secret>>(Some(namespace), CLUSTER_LABEL).await?;
    let cluster = |secret| profile_of(secret, inventory).unwrap_or_else(|| Key::of(secret));
    let clusters = Vec::from_iter(credentials.iter().map(cluster));
    let Some(first) = clusters.first() else { return Ok(()) };
    let attached = commas(&clusters);
    let hub_flags = String::from_iter(hub_flags.iter().map(|flag| format!(" {flag}")));
    let removal = format!(
        "`lanyard cluster remove {} --inventory {} --keep-copies --name {name} --namespace \
         {namespace}{hub_flags}` (--purge in place of --keep-copies deletes its copies)",
        first.name, first.namespace
    );
    if when_attached == WhenAttached::Refuse {
        bail!(
            "clusters are still attached to instance {name} ({attached}), and their tokens and \
             accounts would stay in force; remove each, as with {removal}, or pass --keep-clusters"
        );
    }
    output.note(&format_args!(
        "these clusters stay attached, and nothing renews their tokens now: {attached}; \
         remove each, as with {removal}"
    ));
    Ok(())
}
