//! What the packages module needs from the hub.

use kube::core::ApiResource;
use lanyard_api::porch::{FINALIZER, GROUP, PackageVariant, PackageVariantSet, Repository};
use lanyard_authority::INJECTABLE_KINDS;
use lanyard_runtime::module::{FoundIn, Module, Owned, Requirement, Unserved};
use lanyard_runtime::permissions::Verb::{
    Create, Delete, Get, Impersonate, List, Patch, Update, Use, Watch,
};
use lanyard_runtime::permissions::{Claim, Declaration, Extent, Identity, Names, Permission};

use crate::flags;

/// The packages module: from a blueprint to a Git package for each cluster.
pub static MODULE: Module = Module {
    heading: "Packages",
    settings: flags::ALL,
    // A variant that lost a `namespace` would name another Repository than its author meant.
    requires: &[Requirement::WholeCrds, Requirement::TemporaryFolder],
    memory_limit_gibibytes: 4,
    writes: Some("status and drafts"),
    owns: &[Owned {
        noun: "the package of PackageVariant",
        kind: variants,
        found_in: FoundIn::WatchedNamespaces,
        labels: |_, _| String::new(),
    }],
    when_unserved: &[Unserved::RemoveFinalizer {
        kind: variants,
        finalizer: FINALIZER,
        consequence: "leaves its package in Git, whatever its deletionPolicy",
    }],
    ..Module::new("packages", &[DECLARATION, lanyard_authority::DECLARATION])
};

fn variants() -> ApiResource {
    ApiResource::erase::<PackageVariant>(&())
}

const DECLARATION: Declaration = Declaration {
    crds: &[Repository::crd, PackageVariant::crd, PackageVariantSet::crd],
    for_tenants: true,
    claims: &[
        names("repositories", "spec.git.secretRef.name", Identity::Credential),
        names("packagevariants", "spec.serviceAccountName", Identity::Delegate),
        names("packagevariantsets", "spec.serviceAccountName", Identity::Delegate),
    ],
    permissions: &[
        Permission {
            extent: &[Extent::Watched, Extent::Inventory],
            group: GROUP,
            resource: "repositories",
            verbs: &[List, Watch],
            names: Names::Any,
            purpose: "know the Git repositories",
        },
        reports_on("repositories/status"),
        Permission {
            extent: &[Extent::Watched],
            group: GROUP,
            resource: "packagevariants",
            verbs: &[List, Watch, Create, Update, Patch, Delete],
            names: Names::Any,
            purpose: "know which packages are asked for, hold a deletion, and keep a set's variants",
        },
        reports_on("packagevariants/status"),
        Permission {
            extent: &[Extent::Watched],
            group: GROUP,
            resource: "packagevariantsets",
            verbs: &[List, Watch],
            names: Names::Any,
            purpose: "know which variants are asked for",
        },
        reports_on("packagevariantsets/status"),
        Permission {
            extent: &[Extent::Watched, Extent::Inventory],
            group: "",
            resource: "secrets",
            verbs: &[Get],
            names: Names::Any,
            purpose: "read a Repository's credential",
        },
        Permission {
            extent: &[Extent::Watched, Extent::Inventory],
            group: "",
            resource: "",
            verbs: &[Get, List, Watch],
            names: Names::KindsListedBy(&INJECTABLE_KINDS.flag),
            purpose: "inject and select objects, and notice when they change",
        },
        Permission {
            extent: &[Extent::Watched],
            group: "",
            resource: "serviceaccounts",
            verbs: &[Get, Impersonate, Use],
            names: Names::Delegates,
            purpose: "read as a tenant's delegate, and name it in a set's variants",
        },
        Permission {
            extent: &[Extent::Watched],
            group: "",
            resource: "namespaces",
            verbs: &[Get],
            names: Names::Any,
            purpose: "let a variant go if it would hold up its namespace's deletion",
        },
    ],
};

const fn names(resource: &'static str, field: &'static str, identity: Identity) -> Claim {
    Claim { group: GROUP, resource, field, identity }
}

const fn reports_on(resource: &'static str) -> Permission {
    Permission {
        extent: &[Extent::Watched],
        group: GROUP,
        resource,
        verbs: &[Patch],
        names: Names::Any,
        purpose: "report on them",
    }
}
