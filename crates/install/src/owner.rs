//! The labels that say whom an installed object belongs to.

use std::collections::BTreeMap;
use std::fmt;

use kube::api::ObjectMeta;
use lanyard_runtime::installed::{NAME_LABEL, NAMESPACE_LABEL, labelled_for};
use lanyard_runtime::{Key, Scope};

const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
const MANAGER: &str = "lanyard";

/// No tool that applies these objects may delete them. Deleting a CRD deletes every object of its
/// kind, the namespace holds the cluster credentials, and peers are bound to the shared roles.
const KEEP: [(&str, &str); 3] = [
    ("helm.sh/resource-policy", "keep"),
    ("argocd.argoproj.io/sync-options", "Delete=false,Prune=false"),
    ("kustomize.toolkit.fluxcd.io/prune", "disabled"),
];

/// One installation. Its name is unique in the cluster, and it has its namespace to itself.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Instance {
    /// Its `--name`.
    pub name: String,
    /// Its `--namespace`.
    pub namespace: String,
}

/// Whom an object belongs to.
#[derive(Clone, Debug, PartialEq)]
pub enum Owner {
    /// An instance that the command line installed or printed.
    Instance(Instance),
    /// A Helm release, by name if the object has it.
    Helm(Option<String>),
    /// Anyone else.
    Stranger,
}

impl Instance {
    /// The instance that `scope` describes.
    pub fn of(scope: &Scope) -> Self {
        Self { name: scope.name.clone(), namespace: scope.namespace.clone() }
    }

    /// The instance that an object is labelled for, whichever tool installed it.
    pub fn named_in(meta: &ObjectMeta) -> Option<Self> {
        labelled_for(meta).map(|Key { name, namespace }| Self { name, namespace })
    }

    /// The labels that select its pods.
    pub fn selector(&self) -> BTreeMap<String, String> {
        [
            ("app.kubernetes.io/name".into(), "lanyard".into()),
            (NAME_LABEL.into(), self.name.clone()),
        ]
        .into()
    }

    /// Labels an object as this instance's.
    pub fn mark(&self, meta: &mut ObjectMeta) {
        mark_managed(meta);
        let labels = meta.labels.get_or_insert_default();
        labels.extend(self.selector());
        labels.insert(NAMESPACE_LABEL.into(), self.namespace.clone());
    }

    /// Whether an object is this instance's.
    pub fn owns(&self, meta: &ObjectMeta) -> bool {
        matches!(Owner::of(meta), Owner::Instance(owner) if owner == *self)
    }
}

impl Owner {
    /// The owner of an object.
    pub fn of(meta: &ObjectMeta) -> Self {
        match (label(meta, MANAGED_BY), Instance::named_in(meta)) {
            (Some(MANAGER), Some(instance)) => Self::Instance(instance),
            (Some("Helm"), _) => {
                let release = meta
                    .annotations
                    .as_ref()
                    .and_then(|annotations| annotations.get("meta.helm.sh/release-name"));
                Self::Helm(release.cloned().or(label(meta, NAME_LABEL).map(Into::into)))
            }
            _ => Self::Stranger,
        }
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Instance(instance) => {
                write!(f, "instance {} in namespace {}", instance.name, instance.namespace)
            }
            Self::Helm(Some(release)) => write!(f, "Helm release {release}"),
            Self::Helm(None) => f.write_str("a Helm release"),
            Self::Stranger => f.write_str("someone else"),
        }
    }
}

/// Marks an object as Lanyard's, but no instance's, and as never to be deleted.
pub fn mark_shared(meta: &mut ObjectMeta) {
    mark_managed(meta);
    mark_kept(meta);
}

/// Tells Helm, Argo CD and Flux never to delete an object.
pub fn mark_kept(meta: &mut ObjectMeta) {
    let keep = KEEP.map(|(key, value)| (key.into(), value.into()));
    meta.annotations.get_or_insert_default().extend(keep);
}

fn mark_managed(meta: &mut ObjectMeta) {
    meta.labels.get_or_insert_default().insert(MANAGED_BY.into(), MANAGER.into());
}

/// Whether an object is labelled as Lanyard's.
pub fn is_managed(meta: &ObjectMeta) -> bool {
    label(meta, MANAGED_BY) == Some(MANAGER)
}

/// The value of one label.
pub fn label<'a>(meta: &'a ObjectMeta, key: &str) -> Option<&'a str> {
    meta.labels.as_ref()?.get(key).map(String::as_str)
}
