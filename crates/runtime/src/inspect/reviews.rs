//! Asking the API server what an identity may do.

use k8s_openapi::api::authorization::v1::{
    LocalSubjectAccessReview, ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec,
};
use kube::api::ObjectMeta;

use super::reader::{HubReader, Unseen};
use crate::Key;
use crate::names::account_user;
use crate::permissions::Privilege;

/// The API server's answer about one permission.
#[derive(Clone, Debug, PartialEq)]
pub enum Authorization {
    /// With the binding that gives it, such as `RoleBinding team-a/reader`, if RBAC does.
    Allowed(Option<String>),
    /// No authorizer allows it.
    Denied,
}

impl HubReader {
    /// Whether the ServiceAccount `account` has `privilege` in `namespace`, or with `None` in all.
    pub async fn may(
        &self,
        account: &Key,
        namespace: Option<&str>,
        privilege: &Privilege,
    ) -> Result<Authorization, Unseen> {
        let (resource, subresource) =
            privilege.resource.split_once('/').unwrap_or((&privilege.resource, ""));
        let attributes = ResourceAttributes {
            namespace: namespace.map(str::to_owned),
            group: Some(privilege.group.clone()),
            resource: Some(resource.to_owned()),
            subresource: Some(subresource.to_owned()),
            name: privilege.name.clone(),
            verb: Some(privilege.verb.clone()),
            ..Default::default()
        };
        let spec = SubjectAccessReviewSpec {
            user: Some(account_user(&account.namespace, &account.name)),
            groups: Some(groups_of(account).into()),
            resource_attributes: Some(attributes),
            ..Default::default()
        };
        // A namespace's administrator may ask about that namespace alone.
        let metadata = ObjectMeta { namespace: namespace.map(str::to_owned), ..Default::default() };
        let status = match namespace {
            Some(_) => self
                .hub
                .create(&LocalSubjectAccessReview { metadata, spec, status: None })
                .await
                .map(|review| review.status),
            None => self
                .hub
                .create(&SubjectAccessReview { metadata, spec, status: None })
                .await
                .map(|review| review.status),
        };
        let status = self.seen(status)?.unwrap_or_default();
        Ok(if status.allowed {
            Authorization::Allowed(status.reason.as_deref().and_then(binding_in))
        } else {
            Authorization::Denied
        })
    }
}

/// The groups that every request of a ServiceAccount has.
pub fn groups_of(account: &Key) -> [String; 3] {
    [
        "system:serviceaccounts".into(),
        format!("system:serviceaccounts:{}", account.namespace),
        "system:authenticated".into(),
    ]
}

/// The binding that RBAC's reason names. The API has no field for it. RBAC writes a RoleBinding's
/// name before its namespace.
fn binding_in(reason: &str) -> Option<String> {
    let (kind, rest) = reason.split_once("allowed by ")?.1.split_once(" \"")?;
    let name = rest.split('"').next()?;
    Some(match name.rsplit_once('/') {
        Some((name, namespace)) => format!("{kind} {namespace}/{name}"),
        None => format!("{kind} {name}"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_binding_is_named_as_kubectl_would() {
        let cases = [
            (
                r#"RBAC: allowed by RoleBinding "a:b/team" of Role "r" to User "u""#,
                Some("RoleBinding team/a:b"),
            ),
            (
                r#"RBAC: allowed by ClusterRoleBinding "all" of ClusterRole "r""#,
                Some("ClusterRoleBinding all"),
            ),
            ("a webhook says yes", None),
        ];
        for (reason, expected) in cases {
            assert_eq!(binding_in(reason).as_deref(), expected);
        }
    }
}
