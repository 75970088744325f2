//! What the secrets module needs from the hub.

use k8s_openapi::api::core::v1::Secret;
use kube::CustomResourceExt;
use kube::core::ApiResource;
use lanyard_access::restart_policy::only_restarts;
use lanyard_api::GROUP;
use lanyard_api::lanyard::{DeliveryRecord, SecretSource, SyncedSecret};
use lanyard_api::onepassword;
use lanyard_runtime::module::{FoundIn, Module, Owned, Unserved};
use lanyard_runtime::permissions::Verb::{Create, Delete, Get, List, Patch, Update, Watch};
use lanyard_runtime::permissions::{Declaration, Extent, Names, Permission};

use crate::flags;
use crate::kinds::list::WITH_STATUS;

/// The secrets module: from a store to a namespace.
pub static MODULE: Module = Module {
    heading: "Secrets",
    settings: flags::ALL,
    check_given: flags::check_given,
    check_install: flags::check_install,
    watched_lists: &[&flags::PLATFORM_NAMESPACES.flag],
    memory_budget: Some(&flags::TOTAL_MEMORY),
    policies: |scope| {
        let mut policies = vec![only_restarts(&scope.policy_name("restarts"), &scope.user())];
        policies.extend(crate::admission::policies(scope));
        policies
    },
    writes: Some("status"),
    owns: &[
        Owned {
            noun: "Secret",
            kind: || ApiResource::erase::<Secret>(&()),
            found_in: FoundIn::AnyNamespace,
            labels: |scope, hub_id| crate::owned_selector(hub_id, &scope.name),
        },
        Owned {
            noun: "the copies in DeliveryRecord",
            kind: || ApiResource::erase::<DeliveryRecord>(&()),
            found_in: FoundIn::OwnNamespace,
            labels: |_, _| String::new(),
        },
    ],
    when_unserved: &[Unserved::MarkNotReady {
        kinds: WITH_STATUS,
        for_one: "the Secret is not updated",
        for_all: "their Secrets stay and are not updated",
    }],
    ..Module::new(
        flags::MODULE_NAME,
        &[DECLARATION, crate::cluster_grants::DECLARATION, lanyard_authority::DECLARATION],
    )
};

const DECLARATION: Declaration = Declaration {
    crds: &[SecretSource::crd, SyncedSecret::crd, DeliveryRecord::crd, onepassword::item_crd],
    for_tenants: true,
    claims: lanyard_stores::CLAIMS,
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
            extent: &[Extent::Own],
            group: "",
            resource: "secrets",
            verbs: &[Get, List, Create, Update, Delete],
            names: Names::Any,
            purpose: "record each issued credential before it is delivered, and until it has ended",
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
            group: "argoproj.io",
            resource: "rollouts",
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
        Permission {
            extent: &[Extent::Cluster],
            group: "",
            resource: "namespaces",
            verbs: &[List, Watch],
            names: Names::AnyIfSet(&flags::PLATFORM_NAMESPACES.flag),
            purpose: "find the namespaces that a SyncedSecret chooses by label",
        },
    ],
};
