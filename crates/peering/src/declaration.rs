//! What each side of peering needs from its own cluster.
//!
//! No kind here is for tenants: whoever can write an Identity gets the cluster's private key.

mod policies;
mod roles;

use lanyard_api::liqo::{self, GROUP, OFFLOADING_GROUP};
use lanyard_api::multicluster::cluster_profile_crd;
use lanyard_runtime::module::{Module, Requirement};
use lanyard_runtime::permissions::Verb::{
    Approve, Bind, Create, Delete, Get, List, Patch, Update, Watch,
};
use lanyard_runtime::permissions::{Declaration, Extent, Names, Permission};

use crate::flags;
use crate::names::{
    CONSUMER_MODULE, CONTROL_PLANE_ROLE, ID_CONFIG_MAP, KEYS_SECRET, PROVIDER_MODULE,
};

/// The module that asks other clusters for an identity and for slices.
pub static CONSUMER: Module = side(CONSUMER_MODULE, &[CONSUMER_NEEDS]);

/// The module that grants them to other clusters.
pub static PROVIDER: Module = Module {
    policies: policies::all,
    shared_roles: roles::all,
    requires: &[Requirement::ClusterWideBinding],
    ..side(PROVIDER_MODULE, &[PROVIDER_NEEDS])
};

const fn side(name: &'static str, declarations: &'static [Declaration]) -> Module {
    Module {
        alias: Some("peering"),
        heading: "Peering",
        settings: flags::ALL,
        check_install: flags::check_install,
        writes: Some("status"),
        ..Module::new(name, declarations)
    }
}

const RBAC: &str = "rbac.authorization.k8s.io";
const CERTIFICATES: &str = "certificates.k8s.io";

const CLUSTER_ID: Permission = Permission {
    extent: &[Extent::Own],
    group: "",
    resource: "configmaps",
    verbs: &[Get, Update],
    names: Names::Only(ID_CONFIG_MAP),
    purpose: "keep the cluster's ID",
};

/// RBAC cannot narrow `create` to a name.
const FIRST_CLUSTER_ID: Permission = Permission {
    verbs: &[Create],
    names: Names::Any,
    purpose: "publish the cluster's ID",
    ..CLUSTER_ID
};

const CONSUMER_NEEDS: Declaration = Declaration {
    crds: &[liqo::identity_crd, liqo::slice_crd, liqo::renew_crd, cluster_profile_crd],
    for_tenants: false,
    claims: &[],
    permissions: &[
        Permission {
            extent: &[Extent::Watched],
            group: "",
            resource: "secrets",
            verbs: &[List, Watch, Create, Update],
            names: Names::Any,
            purpose: "sign nonces, read credentials from Git, and keep the kubeconfigs of Identities",
        },
        Permission {
            extent: &[Extent::Watched],
            group: "",
            resource: "configmaps",
            verbs: &[List, Watch, Create, Update],
            names: Names::Any,
            purpose: "keep what is known of each provider",
        },
        Permission {
            extent: &[Extent::Watched],
            group: "",
            resource: "namespaces",
            verbs: &[Get],
            names: Names::Any,
            purpose: "learn which provider a tenant namespace is for",
        },
        Permission {
            extent: &[Extent::Watched],
            group: GROUP,
            resource: "identities",
            verbs: &[List, Watch, Create, Update, Delete],
            names: Names::Any,
            purpose: "keep the certificates that providers issue",
        },
        Permission {
            extent: &[Extent::Watched],
            group: GROUP,
            resource: "identities/status",
            verbs: &[Patch],
            names: Names::Any,
            purpose: "name their Secrets",
        },
        Permission {
            extent: &[Extent::Watched],
            group: GROUP,
            resource: "resourceslices",
            verbs: &[List, Watch, Patch],
            names: Names::Any,
            purpose: "complete slices, and copy them to their providers",
        },
        Permission {
            extent: &[Extent::Watched],
            group: GROUP,
            resource: "resourceslices/status",
            verbs: &[Patch],
            names: Names::Any,
            purpose: "bring back the providers' verdicts",
        },
        Permission {
            extent: &[Extent::Watched],
            group: GROUP,
            resource: "renews",
            verbs: &[List, Watch, Create],
            names: Names::Any,
            purpose: "ask for newer certificates",
        },
        Permission {
            extent: &[Extent::Watched],
            group: GROUP,
            resource: "renews/status",
            verbs: &[Patch],
            names: Names::Any,
            purpose: "bring back the answers",
        },
        Permission {
            extent: &[Extent::Watched],
            group: OFFLOADING_GROUP,
            resource: "namespacemaps",
            verbs: &[List, Watch],
            names: Names::Any,
            purpose: "copy Liqo's NamespaceMaps to their providers",
        },
        Permission {
            extent: &[Extent::Watched],
            group: OFFLOADING_GROUP,
            resource: "namespacemaps/status",
            verbs: &[Patch],
            names: Names::Any,
            purpose: "bring back their status",
        },
        Permission {
            extent: &[Extent::Own],
            group: "",
            resource: "secrets",
            verbs: &[Create],
            names: Names::Any,
            purpose: "make the cluster's key",
        },
        Permission {
            extent: &[Extent::Own],
            group: "",
            resource: "secrets",
            verbs: &[Get],
            names: Names::Only(KEYS_SECRET),
            purpose: "read that key",
        },
        FIRST_CLUSTER_ID,
        CLUSTER_ID,
        Permission {
            extent: &[Extent::Inventory],
            group: "multicluster.x-k8s.io",
            resource: "clusterprofiles",
            verbs: &[Get, Create],
            names: Names::Any,
            purpose: "publish each provider",
        },
        Permission {
            extent: &[Extent::Inventory],
            group: "multicluster.x-k8s.io",
            resource: "clusterprofiles/status",
            verbs: &[Patch],
            names: Names::Any,
            purpose: "say how it is",
        },
    ],
};

const PROVIDER_NEEDS: Declaration = Declaration {
    crds: &[liqo::tenant_crd, liqo::slice_crd, liqo::renew_crd],
    for_tenants: false,
    claims: &[],
    permissions: &[
        Permission {
            extent: &[Extent::Watched],
            group: GROUP,
            resource: "tenants",
            verbs: &[List, Watch, Patch],
            names: Names::Any,
            purpose: "know the consumers, and clean up after each",
        },
        Permission {
            extent: &[Extent::Watched],
            group: GROUP,
            resource: "tenants/status",
            verbs: &[Patch],
            names: Names::Any,
            purpose: "hand them their certificates",
        },
        Permission {
            extent: &[Extent::Watched],
            group: GROUP,
            resource: "resourceslices",
            verbs: &[List, Watch, Patch, Delete],
            names: Names::Any,
            purpose: "know what they ask for, and cordon or drain it",
        },
        Permission {
            extent: &[Extent::Watched],
            group: GROUP,
            resource: "resourceslices/status",
            verbs: &[Patch],
            names: Names::Any,
            purpose: "give the verdict",
        },
        Permission {
            extent: &[Extent::Watched],
            group: GROUP,
            resource: "renews",
            verbs: &[List, Watch],
            names: Names::Any,
            purpose: "know who asks for a newer certificate",
        },
        Permission {
            extent: &[Extent::Watched],
            group: GROUP,
            resource: "renews/status",
            verbs: &[Patch],
            names: Names::Any,
            purpose: "answer them",
        },
        Permission {
            extent: &[Extent::Watched],
            group: "",
            resource: "secrets",
            verbs: &[List, Watch, Create, Update],
            names: Names::Any,
            purpose: "keep nonces and the certificates that were issued",
        },
        FIRST_CLUSTER_ID,
        CLUSTER_ID,
        Permission {
            extent: &[Extent::Cluster],
            group: "",
            resource: "namespaces",
            verbs: &[List, Watch, Create, Patch],
            names: Names::Any,
            purpose: "find tenant namespaces, and give each slice a namespace",
        },
        Permission {
            extent: &[Extent::Cluster],
            group: "",
            resource: "resourcequotas",
            verbs: &[List, Watch, Create, Update],
            names: Names::Any,
            purpose: "hold each slice to what it was granted",
        },
        Permission {
            extent: &[Extent::Cluster],
            group: RBAC,
            resource: "rolebindings",
            verbs: &[List, Watch, Create, Update, Delete],
            names: Names::Any,
            purpose: "grant and revoke consumers' access",
        },
        Permission {
            extent: &[Extent::Cluster],
            group: RBAC,
            resource: "clusterrolebindings",
            verbs: &[List, Watch],
            names: Names::Any,
            purpose: "refuse a cluster ID that already has rights",
        },
        Permission {
            extent: &[Extent::Cluster],
            group: RBAC,
            resource: "clusterroles",
            verbs: &[Bind],
            names: Names::Only(CONTROL_PLANE_ROLE),
            purpose: "let a consumer ask for slices",
        },
        Permission {
            extent: &[Extent::Cluster],
            group: RBAC,
            resource: "clusterroles",
            verbs: &[Bind],
            names: Names::NamedBy(&flags::SLICE_ROLE.flag),
            purpose: "let it use them",
        },
        Permission {
            extent: &[Extent::Cluster],
            group: CERTIFICATES,
            resource: "certificatesigningrequests",
            verbs: &[List, Watch, Create],
            names: Names::Any,
            purpose: "have the cluster sign consumers' certificates",
        },
        Permission {
            extent: &[Extent::Cluster],
            group: CERTIFICATES,
            resource: "certificatesigningrequests/approval",
            verbs: &[Update],
            names: Names::Any,
            purpose: "approve those requests",
        },
        Permission {
            extent: &[Extent::Cluster],
            group: CERTIFICATES,
            resource: "signers",
            verbs: &[Approve],
            names: Names::Only("kubernetes.io/kube-apiserver-client"),
            purpose: "approve them for client certificates alone",
        },
        Permission {
            extent: &[Extent::Cluster],
            group: "authorization.k8s.io",
            resource: "subjectaccessreviews",
            verbs: &[Create],
            names: Names::Any,
            purpose: "find access that is left after a drain",
        },
    ],
};
