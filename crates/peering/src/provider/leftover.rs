//! What a consumer can still do once Lanyard's own bindings are gone.

use std::collections::BTreeSet;

use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec,
};
use k8s_openapi::api::rbac::v1::{ClusterRoleBinding, RoleBinding, Subject};
use kube::ResourceExt;
use kube::core::PartialObjectMeta;
use lanyard_api::liqo::{self, Tenant};
use lanyard_runtime::names::account_user;
use lanyard_runtime::{ApiError, Key, Kube};

use crate::names::{self, CONTROL_PLANE_GROUP, MADE_FOR, PEER_USER};

/// A user, a group, or a user in a group.
type UserOrGroup = (Option<String>, Option<String>);

/// Sentences on the access that is left: who can create slices in the tenant namespace, as the API
/// server answers, and which bindings of others name one of the consumer's identities.
pub async fn leftover_access(
    kube: &Kube,
    namespace: &str,
    consumer: &str,
) -> Result<Vec<String>, ApiError> {
    let tenants = kube.list::<PartialObjectMeta<Tenant>>(Some(namespace), "").await?;
    let peer_user = tenants.iter().find_map(|tenant| tenant.annotations().get(PEER_USER));
    let slice_users = names::slice_user(consumer, "");
    let is_consumer = |who: &UserOrGroup| match who {
        (Some(user), _) => {
            user == consumer || user.ends_with(&slice_users) || Some(user) == peer_user
        }
        (None, group) => group.as_deref() == Some(consumer),
    };

    let mut bindings = Vec::new();
    for binding in kube.list::<RoleBinding>(None, &format!("!{MADE_FOR}")).await? {
        bindings.push(("RoleBinding", Key::of(&binding), binding.subjects));
    }
    for binding in kube.list::<ClusterRoleBinding>(None, "").await? {
        bindings.push(("ClusterRoleBinding", Key::of(&binding), binding.subjects));
    }
    let mut suspects =
        BTreeSet::from([(Some(consumer.to_owned()), Some(CONTROL_PLANE_GROUP.to_owned()))]);
    suspects.extend(peer_user.map(|user| (Some(user.clone()), None)));
    let mut named = Vec::new();
    for (kind, key, subjects) in bindings {
        for who in subjects.into_iter().flatten().map(|subject| who(subject, &key.namespace)) {
            named.extend(is_consumer(&who).then(|| format!("{kind} {key} names {}", name(&who))));
            suspects.extend((key.namespace == namespace).then_some(who));
        }
    }
    let mut left = BTreeSet::new();
    for who in suspects {
        if creates_slices(kube, namespace, who.clone()).await? {
            left.insert(format!("{} can still create slices", name(&who)));
        }
    }
    Ok(left.into_iter().chain(named).collect())
}

async fn creates_slices(
    kube: &Kube,
    namespace: &str,
    (user, group): UserOrGroup,
) -> Result<bool, ApiError> {
    let resource_attributes = Some(ResourceAttributes {
        group: Some(liqo::GROUP.into()),
        resource: Some("resourceslices".into()),
        verb: Some("create".into()),
        namespace: Some(namespace.into()),
        ..Default::default()
    });
    let groups = group.map(|group| vec![group]);
    let spec = SubjectAccessReviewSpec { user, groups, resource_attributes, ..Default::default() };
    let review = kube.create(&SubjectAccessReview { spec, ..Default::default() }).await?;
    Ok(review.status.is_some_and(|status| status.allowed))
}

fn who(Subject { kind, name, namespace, .. }: Subject, bound_in: &str) -> UserOrGroup {
    let home = namespace.as_deref().unwrap_or(bound_in);
    match kind.as_str() {
        "Group" => (None, Some(name)),
        "User" => (Some(name), None),
        _ => (Some(account_user(home, &name)), None),
    }
}

fn name((user, group): &UserOrGroup) -> String {
    user.clone().unwrap_or_else(|| format!("the group {}", group.as_deref().unwrap_or_default()))
}
