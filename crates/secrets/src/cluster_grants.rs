//! What ClusterGrants, and each team's list of its clusters, need from the hub.

use kube::CustomResourceExt;
use lanyard_api::GROUP;
use lanyard_api::lanyard::{ClusterGrant, GrantedClusters};
use lanyard_runtime::permissions::Verb::{Create, Delete, List, Update, Watch};
use lanyard_runtime::permissions::{Declaration, Extent, Names, Permission};

/// Neither kind has a status, so tenants may write neither. They may read GrantedClusters, which the
/// operator creates in their namespaces.
pub const DECLARATION: Declaration = Declaration {
    crds: &[ClusterGrant::crd, GrantedClusters::crd],
    for_tenants: true,
    claims: &[],
    permissions: &[
        Permission {
            extent: &[Extent::Inventory],
            group: GROUP,
            resource: "clustergrants",
            verbs: &[List, Watch],
            names: Names::Any,
            purpose: "know which clusters each namespace is granted by label",
        },
        Permission {
            extent: &[Extent::Watched],
            group: GROUP,
            resource: "grantedclusters",
            verbs: &[List, Watch, Create, Update, Delete],
            names: Names::Any,
            purpose: "show each team the clusters that it is granted",
        },
    ],
};
