//! The only door to another cluster.
//!
//! ```text
//! ClusterProfile (inventory namespace) --names--> credential Secret (operator's namespace)
//!                \--------- the Secret's pin must match the profile's endpoint --------/
//! ```
//!
//! Whoever writes a profile chooses both the destination and the credential, so the [`Pin`] on the
//! credential has the last word.

pub mod credential;
pub mod enrolment;
mod inventory;
mod pin;
mod route;

pub use inventory::{Connection, Inventory};
use lanyard_runtime::permissions::{Declaration, Names, Permission, Reach, Verb};
pub use pin::Pin;
pub use route::{Route, SECRET_READER, SecretReaderConfig};

/// What the access module needs.
pub const DECLARATION: Declaration = Declaration {
    crds: &[lanyard_api::multicluster::cluster_profile_crd],
    claims: &[],
    permissions: &[
        Permission {
            reach: &[Reach::Inventory],
            group: "multicluster.x-k8s.io",
            resource: "clusterprofiles",
            verbs: &[Verb::List, Verb::Watch],
            names: Names::Any,
            purpose: "know the clusters",
        },
        Permission {
            reach: &[Reach::Own],
            group: "",
            resource: "secrets",
            verbs: &[Verb::Get, Verb::List, Verb::Watch],
            names: Names::Any,
            purpose: "read cluster credentials and notice when they change",
        },
    ],
};
