//! What an instance's scope promises the operator, one privilege at a time. No I/O.

use std::collections::BTreeSet;

use k8s_openapi::api::rbac::v1::{ClusterRoleBinding, RoleBinding};
use lanyard_runtime::Scope;
use lanyard_runtime::module::Modules;
use lanyard_runtime::permissions::{Declaration, Extent, Privilege};

use crate::object::Object;
use crate::owner::Instance;
use crate::rbac::{self, Role};

/// The extents that hold in `namespace`.
pub fn extents(scope: &Scope, namespace: &str) -> Vec<Extent> {
    let all = [
        (Extent::Watched, scope.watch.contains(namespace)),
        (Extent::Inventory, scope.inventory.contains(namespace)),
        (Extent::Own, scope.namespace == namespace),
        (Extent::KubeSystem, namespace == "kube-system"),
    ];
    all.into_iter().filter_map(|(extent, holds)| holds.then_some(extent)).collect()
}

/// What `declarations` need wherever `extent` holds.
pub fn privileges(
    scope: &Scope,
    declarations: &[Declaration],
    extent: Extent,
) -> BTreeSet<Privilege> {
    Role::Operator(extent).rules(scope, declarations).iter().flat_map(Privilege::all_in).collect()
}

/// The name of the ClusterRole, and of each binding, for `extent`.
pub fn role_name(scope: &Scope, extent: Extent) -> String {
    rbac::role_name(scope, Role::Operator(extent))
}

/// The RoleBinding that gives the operator the permissions of `extent` in `namespace`.
pub fn binding(scope: &Scope, extent: Extent, namespace: &str) -> RoleBinding {
    let mut binding = rbac::role_binding(scope, extent, namespace);
    Instance::of(scope).mark(&mut binding.metadata);
    binding
}

/// The ClusterRoleBinding that gives the operator the permissions of `extent` everywhere.
pub fn cluster_binding(scope: &Scope, extent: Extent) -> ClusterRoleBinding {
    let mut binding = rbac::cluster_role_binding(scope, extent);
    Instance::of(scope).mark(&mut binding.metadata);
    binding
}

/// The ClusterRole of those bindings, as `lanyard install` makes it.
pub fn role(modules: &Modules, scope: &Scope, extent: Extent) -> Option<Object> {
    let name = role_name(scope, extent);
    let objects = rbac::objects(scope, &modules.declarations(scope));
    let mut role = objects
        .into_iter()
        .find(|object| matches!(object, Object::ClusterRole(_)) && object.key().name == name)?;
    Instance::of(scope).mark(role.meta_mut());
    Some(role)
}
