//! What the secrets module needs from the hub.

use kube::CustomResourceExt;
use lanyard_api::GROUP;
use lanyard_api::lanyard::{DeliveryRecord, SecretSource, SyncedSecret};
use lanyard_runtime::permissions::Verb::{Create, Delete, Get, List, Patch, Update, Watch};
use lanyard_runtime::permissions::{Claim, Declaration, Identity, Names, Permission, Reach};

/// What the secrets module needs.
pub const DECLARATION: Declaration = Declaration {
    crds: &[SecretSource::crd, SyncedSecret::crd, DeliveryRecord::crd],
    claims: &[
        source_names("spec.vault.auth.tokenSecretRef.name", Identity::Credential),
        source_names("spec.vault.auth.serviceAccount.name", Identity::Delegate),
    ],
    permissions: &[
        Permission {
            reach: &[Reach::Watched],
            group: GROUP,
            resource: "syncedsecrets",
            verbs: &[Get, List, Watch],
            names: Names::Any,
            purpose: "know which Secrets are asked for, and make sure of a deletion",
        },
        Permission {
            reach: &[Reach::Watched],
            group: GROUP,
            resource: "syncedsecrets/status",
            verbs: &[Patch],
            names: Names::Any,
            purpose: "report on them",
        },
        Permission {
            reach: &[Reach::Watched, Reach::Inventory],
            group: GROUP,
            resource: "secretsources",
            verbs: &[List, Watch],
            names: Names::Any,
            purpose: "know the vaults",
        },
        Permission {
            reach: &[Reach::Watched],
            group: GROUP,
            resource: "secretsources/status",
            verbs: &[Patch],
            names: Names::Any,
            purpose: "report on them",
        },
        Permission {
            reach: &[Reach::Watched],
            group: "",
            resource: "secrets",
            verbs: &[Get, List, Watch, Create, Update, Delete],
            names: Names::Any,
            purpose: "keep Secrets current, and read a SecretSource's credential",
        },
        Permission {
            reach: &[Reach::Inventory],
            group: "",
            resource: "secrets",
            verbs: &[Get],
            names: Names::Any,
            purpose: "read a shared SecretSource's credential",
        },
        Permission {
            reach: &[Reach::Watched, Reach::Inventory],
            group: "",
            resource: "serviceaccounts/token",
            verbs: &[Create],
            names: Names::Delegates,
            purpose: "log in to a vault as a tenant's delegate",
        },
        Permission {
            reach: &[Reach::Own],
            group: GROUP,
            resource: "deliveryrecords",
            verbs: &[List, Watch, Create, Update, Delete],
            names: Names::Any,
            purpose: "record each copy before it is delivered",
        },
    ],
};

const fn source_names(field: &'static str, identity: Identity) -> Claim {
    Claim { group: GROUP, resource: "secretsources", field, identity }
}
