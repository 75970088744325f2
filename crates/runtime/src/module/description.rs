//! The description of one module.

use std::fmt;

use k8s_openapi::api::admissionregistration::v1::{
    ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding,
};
use k8s_openapi::api::rbac::v1::ClusterRole;
use kube::core::ApiResource;

use crate::error::UsageError;
use crate::permissions::Declaration;
use crate::scope::Scope;
use crate::settings::{Declared, Flag, Setting, Values};

/// An admission policy and the binding that puts it in force. Both have the same name.
pub type Policy = (ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding);

/// A part of the operator that `--modules` switches on.
pub struct Module {
    /// Its name in `--modules`.
    pub name: &'static str,
    /// A name in `--modules` that stands for this module and others.
    pub alias: Option<&'static str>,
    /// The CRDs, permissions and claims that it needs: its own first, then those of what it builds on.
    pub declarations: &'static [Declaration],
    /// The heading of its settings in the help.
    pub heading: &'static str,
    /// Its settings. Two modules may share one.
    pub settings: &'static [&'static dyn Declared],
    /// Refuses a value on the command line of `lanyard install` that `lanyard run` would accept, or
    /// would refuse only later.
    pub check_given: fn(&Values) -> Result<(), UsageError>,
    /// Refuses settings that cannot work together, once the recorded ones are known too. It is asked
    /// even if the module does not run.
    pub check_install: fn(&Scope, &Values) -> Result<(), UsageError>,
    /// Those of its scope flags that list namespaces, each of which must be watched.
    pub watched_lists: &'static [&'static Flag],
    /// The setting that bounds its memory, in MiB. The pod's limit must leave room for that.
    pub memory_budget: Option<&'static Setting<u32>>,
    /// The pod's default memory limit, in GiB. The largest among the modules that run counts.
    pub memory_limit_gibibytes: u64,
    /// The admission policies that limit it, beyond the one that is made from its claims.
    pub policies: fn(&Scope) -> Vec<Policy>,
    /// The ClusterRoles to which it binds others.
    pub shared_roles: fn() -> Vec<SharedRole>,
    /// What it needs beyond permissions.
    pub requires: &'static [Requirement],
    /// What it writes in watched namespaces, such as `status`. Two instances may run a module that
    /// writes nothing there for the same namespaces.
    pub writes: Option<&'static str>,
    /// What it marks with the hub's ID, which therefore cannot change while any of this exists.
    pub owns: &'static [Owned],
    /// What happens to its objects when no instance serves their namespace any more.
    pub when_unserved: &'static [Unserved],
}

/// Something that a module needs beyond permissions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Requirement {
    /// Its permissions must hold in namespaces that it creates, so RoleBindings cannot give them.
    ClusterWideBinding,
    /// Another project's CRDs for its kinds must keep every field that its own have.
    WholeCrds,
    /// It writes to `/tmp`.
    TemporaryFolder,
}

/// A ClusterRole with a fixed name. Its bindings outlive an instance, so it belongs to none.
pub struct SharedRole {
    /// The role, without Lanyard's labels.
    pub role: ClusterRole,
    /// The API group of the project that defines the role. Lanyard's own, unless another has it too.
    pub group: &'static str,
}

/// The objects of one kind that depend on the hub's ID.
pub struct Owned {
    /// What a message calls one of them, before its name.
    pub noun: &'static str,
    /// The kind of the objects.
    pub kind: fn() -> ApiResource,
    /// Where they count.
    pub found_in: FoundIn,
    /// Their label selector, given the instance and the hub's ID.
    pub labels: fn(&Scope, &str) -> String,
}

/// Where an instance's [`Owned`] objects are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FoundIn {
    /// In any namespace. The selector tells them from those of other instances.
    AnyNamespace,
    /// In the instance's own namespace.
    OwnNamespace,
    /// In the watched namespaces, while the instance runs the module.
    WatchedNamespaces,
}

/// What `lanyard install` does for the objects that no operator will reconcile again.
pub enum Unserved {
    /// Their status must not go on saying Ready.
    MarkNotReady {
        /// The kinds of the objects.
        kinds: &'static [fn() -> ApiResource],
        /// What follows for one of them, such as `the Secret is not updated`.
        for_one: &'static str,
        /// The same for all of them.
        for_all: &'static str,
    },
    /// Their finalizer would keep a deleted namespace Terminating for ever. Uninstalling removes it
    /// too.
    RemoveFinalizer {
        /// The kind of the objects.
        kind: fn() -> ApiResource,
        /// The finalizer's name.
        finalizer: &'static str,
        /// What deleting an object does without it.
        consequence: &'static str,
    },
}

impl Module {
    /// A module that needs nothing but `declarations`.
    pub const fn new(name: &'static str, declarations: &'static [Declaration]) -> Self {
        Self {
            name,
            alias: None,
            declarations,
            heading: name,
            settings: &[],
            check_given: |_| Ok(()),
            check_install: |_, _| Ok(()),
            watched_lists: &[],
            memory_budget: None,
            memory_limit_gibibytes: 1,
            policies: |_| Vec::new(),
            shared_roles: Vec::new,
            requires: &[],
            writes: None,
            owns: &[],
            when_unserved: &[],
        }
    }
}

impl PartialEq for Module {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Module {}

impl fmt::Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// Its name, for [`Scope::runs`].
impl AsRef<str> for Module {
    fn as_ref(&self) -> &str {
        self.name
    }
}
