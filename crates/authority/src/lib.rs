//! The only door across a namespace.
//!
//! The API server does not enforce ReferenceGrants, and the operator's own permissions reach into every
//! watched namespace, so the decisions made here are the only guard between tenants. Modules ask
//! [`Grants`] before they read across a namespace, and [`Delegates`] to act as a tenant.

pub mod admission;
mod cluster_access;
mod cluster_grants;
mod coverage;
mod decision;
mod delegates;
mod grants;
mod injectable;
pub mod inspect;
pub mod peers;
mod reader;
mod token;

pub use cluster_access::{ClusterAccess, grant_selector};
pub use cluster_grants::ClusterGrantChange;
pub use coverage::{Coverage, Party};
pub use decision::{ReadAs, Referrer, Target, decide, is_injectable};
pub use delegates::{Delegates, permit_cloud_token, permit_token};
pub use grants::{GrantChange, Grants};
pub use injectable::INJECTABLE_KINDS;
use lanyard_runtime::permissions::{Declaration, Extent, Names, Permission, Verb};
pub use reader::{AuthorizedReader, Selection};
pub use token::Token;

/// What a module that follows references needs in order to check them.
pub const DECLARATION: Declaration = Declaration {
    crds: &[lanyard_api::gateway::reference_grant_crd],
    for_tenants: false,
    claims: &[],
    permissions: &[Permission {
        extent: &[Extent::Watched, Extent::Inventory],
        group: "gateway.networking.k8s.io",
        resource: "referencegrants",
        verbs: &[Verb::List, Verb::Watch],
        names: Names::Any,
        purpose: "check references that leave a namespace",
    }],
};
