//! The provider's own RoleBindings, and the users and groups that other bindings name.

use k8s_openapi::api::rbac::v1::{ClusterRoleBinding, RoleBinding, RoleRef, Subject};
use kube::ResourceExt;
use kube::api::ObjectMeta;
use lanyard_api::liqo::{Tenant, TenantCondition};
use lanyard_runtime::Key;

use super::state::Provider;
use super::tenant::{AdmittedTenant, BoundSubjects};
use crate::names::{self, MADE_FOR, PEER, PEER_USER};
use crate::reconcile::Reconciliation;
use crate::step_error::StepError;
use crate::writes::{created, deleted, name_conflict, written};

const RBAC: &str = "rbac.authorization.k8s.io";

/// Whether a binding had to be created, updated or deleted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BindingChange {
    None,
    Written,
}

impl Provider {
    /// The users and groups that have permissions outside this tenant's namespaces. A certificate
    /// for one of these names would inherit those permissions.
    pub(super) fn bound_elsewhere(&self, run: &Reconciliation) -> Result<BoundSubjects, StepError> {
        let mut bound = BoundSubjects::new();
        let mut add = |subjects: &Option<Vec<Subject>>, by: String| {
            bound.extend(
                subjects.iter().flatten().map(|subject| (subject.name.clone(), by.clone())),
            );
        };
        for (key, binding) in self.cluster_bindings.list("")? {
            add(&binding.subjects, format!("ClusterRoleBinding {key}"));
        }
        // `find` also searches a cache that is out of date, so first check that it is current.
        self.bindings.list("")?;
        self.bindings.finder().find(|key, binding| {
            if key.namespace != run.namespace && !is_ours(run, binding) {
                add(&binding.subjects, format!("RoleBinding {key}"));
            }
            None::<()>
        });
        Ok(bound)
    }

    /// Creates or updates the binding at `key` to match `wanted`, or deletes it if that is `None`.
    pub(super) async fn bind(
        &self,
        run: &Reconciliation,
        key: &Key,
        wanted: Option<RoleBinding>,
    ) -> Result<BindingChange, StepError> {
        let (hub, mut found) = (&self.operator.hub, self.bindings.get(key)?);
        let grants = |binding: &RoleBinding| (binding.role_ref.clone(), binding.subjects.clone());
        let made = |binding: &RoleBinding| {
            binding.labels().contains_key(MADE_FOR) || is_ours(run, binding)
        };
        if let Some(foreign) = found.as_deref().filter(|binding| !made(binding)) {
            let serves = wanted.as_ref().is_none_or(|wanted| grants(wanted) == grants(foreign));
            return if serves {
                Ok(BindingChange::None)
            } else {
                Err(name_conflict(format!("RoleBinding {key} exists")).into())
            };
        }
        // A binding's role cannot change.
        let outdated = found
            .take_if(|binding| wanted.as_ref().is_none_or(|new| new.role_ref != binding.role_ref));
        if let Some(outdated) = &outdated {
            deleted(&self.bindings, outdated, hub.delete(&**outdated).await)?;
        }
        match (found, wanted) {
            (_, None) if outdated.is_some() => return Ok(BindingChange::Written),
            (_, None) => return Ok(BindingChange::None),
            (None, Some(wanted)) => created(&self.bindings, hub.create(&wanted).await)?,
            (Some(found), Some(mut wanted)) => {
                if grants(&found) == grants(&wanted)
                    && names::label(&*found, MADE_FOR) == Some(&run.namespace)
                    && found.owner_references() == wanted.owner_references()
                {
                    return Ok(BindingChange::None);
                }
                wanted.metadata.resource_version = found.resource_version();
                written(&self.bindings, hub.replace(&wanted).await)?
            }
        };
        Ok(BindingChange::Written)
    }
}

/// The binding of a tenant's control plane, if it is to have one from us.
pub fn for_tenant(
    run: &Reconciliation,
    tenant: &Tenant,
    admitted: &AdmittedTenant,
) -> Option<RoleBinding> {
    let named = tenant.annotations().get(PEER_USER).filter(|user| !user.is_empty());
    let user = if admitted.key.is_some() { Some(&admitted.id) } else { named };
    let labels = [
        ("app.kubernetes.io/managed-by", "liqo"),
        (PEER, &admitted.id),
        (MADE_FOR, &run.namespace),
    ];
    let metadata = names::owned(&run.key(names::CONTROL_PLANE_BINDING), &labels, tenant);
    let user = user.filter(|_| admitted.condition != TenantCondition::Drained)?;
    Some(of_user(metadata, names::CONTROL_PLANE_ROLE, user))
}

pub fn of_user(metadata: ObjectMeta, role: &str, user: &str) -> RoleBinding {
    let (api_group, kind) = (Some(RBAC.to_owned()), "User".to_owned());
    RoleBinding {
        metadata,
        role_ref: RoleRef { api_group: RBAC.into(), kind: "ClusterRole".into(), name: role.into() },
        subjects: Some(vec![Subject { api_group, kind, name: user.into(), namespace: None }]),
    }
}

/// What to cache of a binding. Most name only ServiceAccounts, which no certificate can
/// impersonate, and those are dropped.
pub fn keep_people(mut binding: RoleBinding) -> Option<RoleBinding> {
    if binding.labels().contains_key(MADE_FOR) || binding.name_any() == names::CONTROL_PLANE_BINDING
    {
        return Some(binding);
    }
    binding.subjects = people(binding.subjects);
    (binding.subjects.is_some() || binding.role_ref.name == names::CONTROL_PLANE_ROLE)
        .then_some(binding)
}

/// See [`keep_people`].
pub fn keep_people_of_cluster(binding: ClusterRoleBinding) -> Option<ClusterRoleBinding> {
    Some(ClusterRoleBinding { subjects: Some(people(binding.subjects)?), ..binding })
}

fn people(mut subjects: Option<Vec<Subject>>) -> Option<Vec<Subject>> {
    subjects.as_mut()?.retain(|subject| subject.kind != "ServiceAccount");
    subjects.filter(|subjects| !subjects.is_empty())
}

/// Whether this tenant's reconcile manages the binding. One that a Tenant owns was made by Liqo,
/// and is taken over.
fn is_ours(run: &Reconciliation, binding: &RoleBinding) -> bool {
    let here = binding.namespace().as_ref() == Some(&run.namespace);
    names::label(binding, MADE_FOR) == Some(&run.namespace)
        || (here && binding.owner_references().iter().any(|owner| owner.kind == "Tenant"))
}
