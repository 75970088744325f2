//! The declarations, and that of the runtime itself.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;

use crate::scope::flags::WATCH_SELECTOR;
use crate::settings::Flag;

/// Everything that one part of the operator needs.
#[derive(Clone, Copy, Debug)]
pub struct Declaration {
    /// The kinds that must be served.
    pub crds: &'static [fn() -> CustomResourceDefinition],
    /// Whether the built-in roles `admin`, `edit` and `view` gain those of its kinds that it
    /// reports on in watched namespaces, and may read those that it creates there. If not, they are
    /// for administrators alone.
    pub for_tenants: bool,
    /// The permissions that it uses.
    pub permissions: &'static [Permission],
    /// The fields through which a tenant puts an identity in the operator's hands.
    pub claims: &'static [Claim],
}

/// One RBAC rule, and where it must hold.
#[derive(Clone, Copy, Debug)]
pub struct Permission {
    /// Where it must hold.
    pub extent: &'static [Extent],
    /// The API group; the core group is the empty string.
    pub group: &'static str,
    /// The resource's plural name, with its subresource if any.
    pub resource: &'static str,
    /// Only those that the code uses.
    pub verbs: &'static [Verb],
    /// The objects that it is narrowed to.
    pub names: Names,
    /// What the permission is used for.
    pub purpose: &'static str,
}

/// A place where a permission must hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Extent {
    /// Every watched namespace.
    Watched,
    /// Every inventory namespace.
    Inventory,
    /// The operator's own namespace.
    Own,
    /// `kube-system`, and only while no hub ID is configured.
    KubeSystem,
    /// The whole cluster, whatever is watched.
    Cluster,
}

/// The objects that a permission is narrowed to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Names {
    /// It is not narrowed.
    Any,
    /// It is not narrowed, and is granted only while this scope flag has a value.
    AnyIfSet(&'static Flag),
    /// The object named like the instance.
    Instance,
    /// The delegate accounts. With none configured the permission is not granted at all.
    Delegates,
    /// The watched namespaces that are bound by RoleBindings. With none the permission is not granted.
    BoundNamespaces,
    /// The object that this scope flag names.
    NamedBy(&'static Flag),
    /// It is not narrowed, and stands for each kind that this scope flag lists as `plural.group`, not
    /// for its own group and resource.
    KindsListedBy(&'static Flag),
    /// One fixed name.
    Only(&'static str),
}

/// An RBAC verb.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "the variants are Kubernetes' own words")]
pub enum Verb {
    Get,
    List,
    Watch,
    Create,
    Update,
    Patch,
    Delete,
    Bind,
    Approve,
    Impersonate,
    Use,
}

impl std::fmt::Display for Verb {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        serde::Serialize::serialize(self, f)
    }
}

/// A field of a spec that names an identity. Whoever writes the spec must hold that identity too.
#[derive(Clone, Copy, Debug)]
pub struct Claim {
    /// The API group of the kind that has the field.
    pub group: &'static str,
    /// That kind's plural name.
    pub resource: &'static str,
    /// The field's path from the object's root, with dots, such as `spec.auth.name`.
    pub field: &'static str,
    /// What the field names.
    pub identity: Identity,
}

/// What a [`Claim`] names, in the object's own namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Identity {
    /// A Secret that holds a credential. The writer needs `get` on it.
    Credential,
    /// A delegate ServiceAccount. The writer needs `use` on it.
    Delegate,
}

/// What the operator needs whichever modules it runs.
pub const RUNTIME: Declaration = Declaration {
    crds: &[],
    for_tenants: false,
    claims: &[],
    permissions: &[
        Permission {
            extent: &[Extent::Own],
            group: "coordination.k8s.io",
            resource: "leases",
            verbs: &[Verb::Create],
            names: Names::Any,
            purpose: "create the lease that replicas share",
        },
        Permission {
            extent: &[Extent::Own],
            group: "coordination.k8s.io",
            resource: "leases",
            verbs: &[Verb::Get, Verb::Update],
            names: Names::Instance,
            purpose: "take and renew that lease, and publish on it the scope that is in use",
        },
        Permission {
            extent: &[Extent::Own],
            group: "",
            resource: "serviceaccounts",
            verbs: &[Verb::Get],
            names: Names::Instance,
            purpose: "read the scope that was installed",
        },
        Permission {
            extent: &[Extent::Own],
            group: "",
            resource: "secrets",
            verbs: &[Verb::Create],
            names: Names::Any,
            purpose: "store the hub's ID",
        },
        Permission {
            extent: &[Extent::Own],
            group: "",
            resource: "secrets",
            verbs: &[Verb::Get],
            names: Names::Only(crate::hub_id::SECRET),
            purpose: "read the stored hub ID",
        },
        Permission {
            extent: &[Extent::Watched],
            group: "",
            resource: "events",
            verbs: &[Verb::Create],
            names: Names::Any,
            purpose: "report failures and recoveries",
        },
        Permission {
            extent: &[Extent::KubeSystem],
            group: "",
            resource: "namespaces",
            verbs: &[Verb::Get],
            names: Names::Only("kube-system"),
            purpose: "choose the hub's ID, at the first start",
        },
        Permission {
            extent: &[Extent::Cluster],
            group: "",
            resource: "namespaces",
            verbs: &[Verb::List, Verb::Watch],
            names: Names::AnyIfSet(&WATCH_SELECTOR.flag),
            purpose: "know which namespaces match that selector",
        },
    ],
};
