//! One type for every kind that an instance is made of.

use std::fmt;

use k8s_openapi::api::admissionregistration::v1::{
    ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding,
};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Namespace, ServiceAccount};
use k8s_openapi::api::rbac::v1::{ClusterRole, ClusterRoleBinding, RoleBinding, RoleRef};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::ObjectMeta;
use lanyard_runtime::Key;

/// An object of an instance, wanted or observed.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[serde(untagged)]
#[expect(missing_docs, reason = "the variants are Kubernetes' own kinds")]
#[expect(clippy::large_enum_variant, reason = "a command holds few of these, and not for long")]
pub enum Object {
    Crd(CustomResourceDefinition),
    Namespace(Namespace),
    ServiceAccount(ServiceAccount),
    Policy(ValidatingAdmissionPolicy),
    PolicyBinding(ValidatingAdmissionPolicyBinding),
    ClusterRole(ClusterRole),
    ClusterRoleBinding(ClusterRoleBinding),
    RoleBinding(RoleBinding),
    Deployment(Deployment),
}

/// Evaluates `$body` with `$it` bound to the typed object, and `$wrap` to its variant.
macro_rules! typed {
    ($object:expr, |$it:pat_param| $body:expr) => {
        typed!($object, |$it, _| $body)
    };
    ($object:expr, |$it:pat_param, $wrap:pat_param| $body:expr) => {
        typed!(@match $object, $it, $wrap, $body, Crd Namespace ServiceAccount Policy PolicyBinding
            ClusterRole ClusterRoleBinding RoleBinding Deployment)
    };
    (@match $object:expr, $it:pat, $wrap:pat, $body:expr, $($variant:ident)*) => {
        match $object {
            $(Object::$variant($it) => {
                let $wrap = Object::$variant;
                $body
            })*
        }
    };
}
pub(crate) use typed;

impl Object {
    /// The metadata, whatever the kind.
    pub fn meta(&self) -> &ObjectMeta {
        typed!(self, |object| &object.metadata)
    }

    /// The metadata, for adding labels and annotations.
    pub fn meta_mut(&mut self) -> &mut ObjectMeta {
        typed!(self, |object| &mut object.metadata)
    }

    /// The namespace is empty for a cluster-scoped kind.
    pub fn key(&self) -> Key {
        typed!(self, |object| Key::of(object))
    }

    /// What tells it from every other object in the cluster.
    pub fn id(&self) -> (&'static str, Key) {
        fn kind<K: k8s_openapi::Resource>(_: &K) -> &'static str {
            K::KIND
        }
        (typed!(self, |object| kind(object)), self.key())
    }

    /// The role that it binds, if it is a binding.
    pub fn role(&self) -> Option<&RoleRef> {
        match self {
            Self::ClusterRoleBinding(binding) => Some(&binding.role_ref),
            Self::RoleBinding(binding) => Some(&binding.role_ref),
            _ => None,
        }
    }

    /// Its place in an install. Removal runs backwards, so the operator never holds a permission
    /// without the policies that limit it.
    pub fn stage(&self) -> u8 {
        match self {
            Self::Crd(_) => 0,
            Self::Namespace(_) => 1,
            Self::ServiceAccount(_) => 2,
            Self::Policy(_) => 3,
            Self::PolicyBinding(_) => 4,
            Self::ClusterRole(_) => 5,
            Self::ClusterRoleBinding(_) | Self::RoleBinding(_) => 6,
            Self::Deployment(_) => 7,
        }
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, key) = self.id();
        write!(f, "{kind} {key}")
    }
}
