//! What the secrets module needs from the hub.

use kube::CustomResourceExt;
use lanyard_api::GROUP;
use lanyard_api::lanyard::{DeliveryRecord, SecretSource, SyncedSecret};
use lanyard_api::onepassword;
use lanyard_runtime::permissions::Verb::{Create, Delete, Get, List, Patch, Update, Watch};
use lanyard_runtime::permissions::{Claim, Declaration, Extent, Identity, Names, Permission};

/// What the secrets module needs.
pub const DECLARATION: Declaration = Declaration {
    crds: &[SecretSource::crd, SyncedSecret::crd, DeliveryRecord::crd, onepassword::item_crd],
    for_tenants: true,
    claims: &[
        source_names("spec.vault.auth.tokenSecretRef.name", Identity::Credential),
        source_names("spec.vault.auth.serviceAccount.name", Identity::Delegate),
        source_names("spec.vault.auth.appRole.secretIdRef.name", Identity::Credential),
        source_names("spec.onePasswordConnect.tokenSecretRef.name", Identity::Credential),
    ],
    permissions: &[
        Permission {
            extent: &[Extent::Watched],
            group: GROUP,
            resource: "syncedsecrets",
            verbs: &[Get, List, Watch],
            names: Names::Any,
            purpose: "know which Secrets are asked for, and make sure of a deletion",
        },
        Permission {
            extent: &[Extent::Watched],
            group: GROUP,
            resource: "syncedsecrets/status",
            verbs: &[Patch],
            names: Names::Any,
            purpose: "report on them",
        },
        Permission {
            extent: &[Extent::Watched, Extent::Inventory],
            group: GROUP,
            resource: "secretsources",
            verbs: &[List, Watch],
            names: Names::Any,
            purpose: "know the vaults",
        },
        Permission {
            extent: &[Extent::Watched],
            group: GROUP,
            resource: "secretsources/status",
            verbs: &[Patch],
            names: Names::Any,
            purpose: "report on them",
        },
        Permission {
            extent: &[Extent::Watched],
            group: "",
            resource: "secrets",
            verbs: &[Get, List, Watch, Create, Update, Delete],
            names: Names::Any,
            purpose: "keep Secrets current, and read a SecretSource's credential",
        },
        Permission {
            extent: &[Extent::Inventory],
            group: "",
            resource: "secrets",
            verbs: &[Get],
            names: Names::Any,
            purpose: "read a shared SecretSource's credential",
        },
        Permission {
            extent: &[Extent::Watched, Extent::Inventory],
            group: "",
            resource: "serviceaccounts/token",
            verbs: &[Create],
            names: Names::Delegates,
            purpose: "log in to a vault as a tenant's delegate",
        },
        Permission {
            extent: &[Extent::Own],
            group: GROUP,
            resource: "deliveryrecords",
            verbs: &[List, Watch, Create, Update, Delete],
            names: Names::Any,
            purpose: "record each copy before it is delivered",
        },
        Permission {
            extent: &[Extent::Watched],
            group: "onepassword.com",
            resource: "onepassworditems",
            verbs: &[List, Watch, Patch],
            names: Names::Any,
            purpose: "know which Secrets are asked for, and release the 1Password operator's finalizer",
        },
        Permission {
            extent: &[Extent::Watched],
            group: "onepassword.com",
            resource: "onepassworditems/status",
            verbs: &[Patch],
            names: Names::Any,
            purpose: "report on them",
        },
        Permission {
            extent: &[Extent::Watched],
            group: "apps",
            resource: "deployments",
            verbs: &[List, Watch, Patch],
            names: Names::Any,
            purpose: "read their annotations, release that finalizer, and restart them",
        },
        Permission {
            extent: &[Extent::Watched],
            group: "apps",
            resource: "statefulsets",
            verbs: &[List, Patch],
            names: Names::Any,
            purpose: "restart those that opt in",
        },
        Permission {
            extent: &[Extent::Watched],
            group: "apps",
            resource: "daemonsets",
            verbs: &[List, Patch],
            names: Names::Any,
            purpose: "restart those that opt in",
        },
        Permission {
            extent: &[Extent::Watched],
            group: "",
            resource: "namespaces",
            verbs: &[Get],
            names: Names::Any,
            purpose: "read a namespace's restart setting, and see whether it is a peer's",
        },
        Permission {
            extent: &[Extent::Cluster],
            group: "",
            resource: "namespaces",
            verbs: &[Get],
            names: Names::BoundNamespaces,
            purpose: "see that a watched namespace is gone, though its RoleBinding went with it",
        },
    ],
};

const fn source_names(field: &'static str, identity: Identity) -> Claim {
    Claim { group: GROUP, resource: "secretsources", field, identity }
}
