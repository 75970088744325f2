//! The only door to another cluster.
//!
//! ```text
//! ClusterProfile (inventory namespace) --names--> credential Secret (operator's namespace)
//!                \--------- the Secret's pin must match the profile's endpoint --------/
//! ```
//!
//! Whoever writes a profile chooses both the destination and the credential, so the [`Pin`] on the
//! credential has the last word. [`consumer`] reaches clusters through exec plugins instead, and is
//! meant for other controllers too.

mod advice;
pub mod backup;
mod built_in;
pub mod consumer;
pub mod credential;
mod endpoint;
pub mod enrolment;
mod entry;
pub mod exec;
mod hub_identity;
mod identity;
pub mod inspect;
mod inventory;
pub mod kubeconfig;
mod location;
pub mod manager;
mod pin;
pub mod plugin;
pub mod renewal;
mod route;
mod session;
mod validate;

pub use advice::{Advice, Origin, instance_command};
pub use identity::{ClusterIdentity, Likeness};
pub use inventory::{Connection, Inventory};
use lanyard_runtime::permissions::{Declaration, Extent, Names, Permission, Verb};
pub use location::Location;
pub use pin::Pin;
pub use route::{
    BUILT_IN, CredentialKind, HUB_TOKEN, KUBECONFIG_READER, Pinning, Route, SECRET_READER,
};

/// What the access module needs.
pub const DECLARATION: Declaration = Declaration {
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
