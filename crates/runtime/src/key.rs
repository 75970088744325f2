//! The name of one object.

use std::collections::BTreeMap;
use std::fmt;

use k8s_openapi::api::core::v1::ObjectReference;
use kube::Resource;

/// An object's namespace and name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    /// Empty for a cluster-scoped object.
    pub namespace: String,
    /// The object's name.
    pub name: String,
}

impl Key {
    /// The key of an object in a namespace.
    pub fn new(namespace: impl Into<String>, name: impl Into<String>) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }

    /// The key of a cluster-scoped object.
    pub fn cluster_scoped(name: impl Into<String>) -> Self {
        Self::new("", name)
    }

    /// The key of `object`.
    pub fn of(object: &impl Resource) -> Self {
        Self::in_metadata(object.meta())
    }

    pub(crate) fn in_metadata(meta: &kube::api::ObjectMeta) -> Self {
        Self::new(meta.namespace.clone().unwrap_or_default(), meta.name.clone().unwrap_or_default())
    }

    /// The metadata of a new object with this key.
    pub fn metadata(&self) -> kube::api::ObjectMeta {
        kube::api::ObjectMeta {
            name: Some(self.name.clone()),
            namespace: self.scope().map(str::to_owned),
            ..Default::default()
        }
    }

    /// A reference to the `kind` with this key, for reporting on it.
    pub fn reference(&self, kind: &str) -> ObjectReference {
        let (namespace, name) = (Some(self.namespace.clone()), Some(self.name.clone()));
        ObjectReference { kind: Some(kind.to_owned()), namespace, name, ..Default::default() }
    }

    /// The entries of `map` in `namespace`, found without a scan; or with `None` all of them.
    pub fn within<'a, V>(
        map: &'a BTreeMap<Self, V>,
        namespace: Option<&'a str>,
    ) -> impl Iterator<Item = (&'a Self, &'a V)> {
        let rest = map.range(Self::new(namespace.unwrap_or_default(), "")..);
        rest.take_while(move |(key, _)| namespace.is_none_or(|only| key.namespace == only))
    }

    pub(crate) fn scope(&self) -> Option<&str> {
        Some(self.namespace.as_str()).filter(|namespace| !namespace.is_empty())
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.scope() {
            Some(namespace) => write!(f, "{namespace}/{}", self.name),
            None => f.write_str(&self.name),
        }
    }
}
