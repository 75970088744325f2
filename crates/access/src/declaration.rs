//! What the access module needs from the hub.

use k8s_openapi::api::core::v1::Secret;
use kube::core::ApiResource;
use lanyard_runtime::module::{FoundIn, Module, Owned};
use lanyard_runtime::permissions::{Declaration, Extent, Names, Permission, Verb};

use crate::credential::CLUSTER_LABEL;
use crate::flags;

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
