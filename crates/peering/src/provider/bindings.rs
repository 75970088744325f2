//! The provider's own RoleBindings, and what those of others give away.

use std::collections::BTreeMap;

use k8s_openapi::api::rbac::v1::{ClusterRoleBinding, RoleBinding, RoleRef, Subject};
use kube::ResourceExt;
use kube::api::ObjectMeta;
use lanyard_api::liqo::{Tenant, TenantCondition};
use lanyard_runtime::{Blocked, Key};

use super::Provider;
use super::tenant::Admitted;
use crate::names::{self, MADE_FOR, PEER, PEER_USER};
use crate::pass::Pass;
use crate::writes::{created, deleted, taken, written};

const RBAC: &str = "rbac.authorization.k8s.io";

/// Users and groups that have rights or will get them, each with what gives those.
pub type Bound = BTreeMap<String, String>;

impl Provider {
    /// The names that are somebody's outside this tenant's namespaces. A certificate for one of
    /// them would inherit that somebody's rights.
    pub(super) fn bound_elsewhere(&self, pass: &Pass) -> Result<Bound, Blocked> {
        let mut bound = Bound::new();
        let mut add = |subjects: &Option<Vec<Subject>>, by: String| {
            bound.extend(subjects.iter().flatten().map(|it| (it.name.clone(), by.clone())));
        };
        for (key, binding) in self.cluster_bindings.list("")? {
            add(&binding.subjects, format!("ClusterRoleBinding {key}"));
        }
        // Searching goes by what was last known, so first see that there is no gap.
        self.bindings.list("")?;
        self.bindings.finder().find(|key, binding| {
            if key.namespace != pass.namespace && !is_ours(pass, binding) {
                add(&binding.subjects, format!("RoleBinding {key}"));
            }
            None::<()>
        });
        Ok(bound)
    }

    /// Makes the binding at `key` be `wanted`, or not be. Says whether that changed anything.
    pub(super) async fn bind(
        &self,
        pass: &Pass,
        key: &Key,
        wanted: Option<RoleBinding>,
    ) -> Result<bool, Blocked> {
        let (hub, mut found) = (&self.operator.hub, self.bindings.get(key)?);
        let grants = |it: &RoleBinding| (it.role_ref.clone(), it.subjects.clone());
        let made = |it: &RoleBinding| it.labels().contains_key(MADE_FOR) || is_ours(pass, it);
        if let Some(foreign) = found.as_deref().filter(|it| !made(it)) {
            let serves = wanted.as_ref().is_none_or(|wanted| grants(wanted) == grants(foreign));
            return if serves {
                Ok(false)
            } else {
                Err(taken(format!("RoleBinding {key} exists")).into())
            };
        }
        // A binding's role cannot change.
        let outdated =
            found.take_if(|it| wanted.as_ref().is_none_or(|new| new.role_ref != it.role_ref));
        if let Some(outdated) = &outdated {
            deleted(&self.bindings, outdated, hub.delete(&**outdated).await)?;
        }
        match (found, wanted) {
            (_, None) => return Ok(outdated.is_some()),
            (None, Some(wanted)) => created(&self.bindings, hub.create(&wanted).await)?,
            (Some(found), Some(mut wanted)) => {
                if grants(&found) == grants(&wanted)
                    && names::label(&*found, MADE_FOR) == Some(&pass.namespace)
                    && found.owner_references() == wanted.owner_references()
                {
                    return Ok(false);
                }
                wanted.metadata.resource_version = found.resource_version();
                written(&self.bindings, hub.replace(&wanted).await)?
            }
        };
        Ok(true)
    }
}

/// The binding of a tenant's control plane, if it is to have one from us.
pub fn for_tenant(pass: &Pass, tenant: &Tenant, admitted: &Admitted) -> Option<RoleBinding> {
    let named = tenant.annotations().get(PEER_USER).filter(|user| !user.is_empty());
    let user = if admitted.key.is_some() { Some(&admitted.id) } else { named };
    let labels = [
        ("app.kubernetes.io/managed-by", "liqo"),
        (PEER, &admitted.id),
        (MADE_FOR, &pass.namespace),
    ];
    let metadata = names::owned(&pass.key(names::CONTROL_PLANE_BINDING), &labels, tenant);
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

/// Most bindings name ServiceAccounts alone, which no certificate can be, and are not kept.
pub fn of_people(mut binding: RoleBinding) -> Option<RoleBinding> {
    if binding.labels().contains_key(MADE_FOR) || binding.name_any() == names::CONTROL_PLANE_BINDING
    {
        return Some(binding);
    }
    binding.subjects = people(binding.subjects);
    (binding.subjects.is_some() || binding.role_ref.name == names::CONTROL_PLANE_ROLE)
        .then_some(binding)
}

/// See [`of_people`].
pub fn of_people_anywhere(binding: ClusterRoleBinding) -> Option<ClusterRoleBinding> {
    Some(ClusterRoleBinding { subjects: Some(people(binding.subjects)?), ..binding })
}

fn people(mut subjects: Option<Vec<Subject>>) -> Option<Vec<Subject>> {
    subjects.as_mut()?.retain(|subject| subject.kind != "ServiceAccount");
    subjects.filter(|subjects| !subjects.is_empty())
}

/// One that a Tenant owns was made by Liqo, and is taken over.
fn is_ours(pass: &Pass, binding: &RoleBinding) -> bool {
    let here = binding.namespace().as_ref() == Some(&pass.namespace);
    names::label(binding, MADE_FOR) == Some(&pass.namespace)
        || (here && binding.owner_references().iter().any(|owner| owner.kind == "Tenant"))
}
