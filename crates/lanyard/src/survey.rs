//! Looking at a hub with the caller's own rights, and keeping count of what those do not show.
//!
//! `doctor`, `explain` and `map` all read through a [`Survey`], and only read.

mod commands;
mod lease;
pub mod rbac;
mod reference;

use std::cell::RefCell;
use std::collections::BTreeSet;

use k8s_openapi::api::authorization::v1::{
    LocalSubjectAccessReview, ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIGroup;
use kube::api::ObjectMeta;
use kube::core::{ApiResource, GroupVersionKind};
use lanyard_api::porch::Injector;
use lanyard_packages::inspect;
use lanyard_runtime::names::account_user;
use lanyard_runtime::{ApiError, Fault, Key, Kind, Kube, Scope};
use serde::de::DeserializeOwned;

pub use self::commands::HubFlags;
pub use self::reference::{Judgement, Reference, Refers};
use crate::install::{self, Right};

/// Something that the caller could not see. The survey has noted why.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Unseen;

/// One look at a hub.
pub struct Survey {
    pub hub: Kube,
    pub flags: HubFlags,
    unseen: RefCell<BTreeSet<String>>,
}

/// The API server's answer about one right.
#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    /// With the binding that gives it, such as `RoleBinding team-a/reader`, if RBAC does.
    Allowed(Option<String>),
    Denied,
}

impl Survey {
    pub fn new(hub: Kube) -> Self {
        Self { hub, flags: HubFlags::default(), unseen: RefCell::default() }
    }

    /// The same for a caller who chose the hub with `flags`.
    pub fn chosen_by(self, flags: Vec<String>) -> Self {
        Self { flags: HubFlags(flags), ..self }
    }

    /// What could not be seen so far, and why.
    pub fn unseen(&self) -> Vec<String> {
        self.unseen.borrow().iter().cloned().collect()
    }

    /// Notes something that could not be seen.
    pub fn miss(&self, what: impl ToString) -> Unseen {
        self.unseen.borrow_mut().insert(what.to_string());
        Unseen
    }

    /// A read's result. A kind that is not served has no objects.
    pub fn seen<T: Default>(&self, read: Result<T, ApiError>) -> Result<T, Unseen> {
        match read {
            Ok(found) => Ok(found),
            Err(ApiError { fault: Fault::NotServed, .. }) => Ok(T::default()),
            Err(ApiError { action, fault: Fault::Forbidden(_) }) => {
                Err(self.miss(format!("you may not {action}")))
            }
            Err(error) => Err(self.miss(error)),
        }
    }

    pub async fn get<K: Kind>(&self, key: &Key) -> Result<Option<K>, Unseen> {
        self.get_as(&ApiResource::erase::<K>(&()), key).await
    }

    pub async fn get_as<T: DeserializeOwned>(
        &self,
        kind: &ApiResource,
        key: &Key,
    ) -> Result<Option<T>, Unseen> {
        // A spec may name anything, and only these can be a part of a path.
        if [&key.namespace, &key.name]
            .iter()
            .any(|it| it.contains(['/', '?', '#', '%', ' ']) || it.starts_with('.'))
            || key.name.is_empty()
        {
            return Ok(None);
        }
        match self.hub.get_as(kind, key).await {
            Err(ApiError { fault: Fault::NotServed, .. }) => match self.other_version(kind).await {
                Some(kind) => self.seen(self.hub.get_as(&kind, key).await),
                None => Ok(None),
            },
            read => self.seen(read),
        }
    }

    /// The objects of a kind, in one namespace or in all.
    pub async fn list<K: Kind>(&self, namespace: Option<&str>) -> Result<Vec<K>, Unseen> {
        if namespace.is_some_and(|it| !lanyard_runtime::names::is_dns_label(it)) {
            return Ok(Vec::new());
        }
        match self.hub.list(namespace, "").await {
            Err(ApiError { fault: Fault::NotServed, .. }) => {
                match self.other_version(&ApiResource::erase::<K>(&())).await {
                    Some(kind) => self.seen(self.hub.list_as(&kind, namespace, "").await),
                    None => Ok(Vec::new()),
                }
            }
            read => self.seen(read),
        }
    }

    /// `kind` in the version that the hub prefers. Another project's CRD may not serve ours.
    pub async fn other_version(&self, kind: &ApiResource) -> Option<ApiResource> {
        let group = self.hub.get_path::<APIGroup>(&format!("/apis/{}", kind.group)).await.ok()?;
        let preferred = group.preferred_version?;
        Some(ApiResource {
            version: preferred.version,
            api_version: preferred.group_version,
            ..kind.clone()
        })
    }

    /// The kinds that `injector` can stand for: those that the operator injects, and one that it names.
    pub async fn candidates(
        &self,
        injectable: &BTreeSet<String>,
        injector: &Injector,
    ) -> Vec<ApiResource> {
        let injectable =
            Vec::from_iter(injectable.iter().map(|it| it.split_once('.').unwrap_or((it, ""))));
        let mut groups = Vec::from_iter(
            injectable.iter().map(|it| it.1).chain(injector.group.as_deref()).chain([""]),
        );
        groups.sort_unstable();
        groups.dedup();
        let mut kinds = Vec::new();
        for group in groups
            .into_iter()
            .filter(|it| injector.group.as_deref().is_none_or(|group| group == *it))
        {
            let any = ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1", ""));
            let preferred =
                if group.is_empty() { Some(any) } else { self.other_version(&any).await };
            let Some(preferred) = preferred else { continue };
            let served =
                inspect::kinds_in(&self.hub, &preferred.api_version).await.unwrap_or_default();
            kinds.extend(served.into_iter().filter(|it| match &injector.kind {
                Some(kind) => it.kind == *kind,
                None => injectable.contains(&(&it.plural, group)),
            }));
        }
        kinds
    }

    /// Every role and binding.
    pub async fn rbac(&self) -> Result<rbac::Rbac, Unseen> {
        let (roles, bindings, cluster_roles, cluster_bindings) =
            futures::try_join!(self.list(None), self.list(None), self.list(None), self.list(None))?;
        Ok(rbac::Rbac::new((roles, bindings), (cluster_roles, cluster_bindings)))
    }

    /// The scope of each installed instance: as its operator runs it, or else as it was installed.
    pub async fn instances(&self) -> Result<Vec<Scope>, Unseen> {
        let in_use = async |installed: Scope| {
            let lease = self.lease(&Key::new(&installed.namespace, &installed.name)).await;
            lease.ok().and_then(|lease| lease.scope).unwrap_or(installed)
        };
        let installed = self.seen(install::instances(&self.hub).await)?;
        Ok(futures::future::join_all(installed.into_iter().map(in_use)).await)
    }

    /// Whether the ServiceAccount `account` has `right` in `namespace`, or with `None` in all.
    pub async fn may(
        &self,
        account: &Key,
        namespace: Option<&str>,
        right: &Right,
    ) -> Result<Answer, Unseen> {
        let (resource, subresource) =
            right.resource.split_once('/').unwrap_or((&right.resource, ""));
        let attributes = ResourceAttributes {
            namespace: namespace.map(str::to_owned),
            group: Some(right.group.clone()),
            resource: Some(resource.to_owned()),
            subresource: Some(subresource.to_owned()),
            name: right.name.clone(),
            verb: Some(right.verb.clone()),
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
                .map(|it| it.status),
            None => self
                .hub
                .create(&SubjectAccessReview { metadata, spec, status: None })
                .await
                .map(|it| it.status),
        };
        let status = self.seen(status)?.unwrap_or_default();
        Ok(if status.allowed {
            Answer::Allowed(status.reason.as_deref().and_then(binding_in))
        } else {
            Answer::Denied
        })
    }
}

/// An address that the operator would refuse may hold a password.
pub fn shown(address: &str) -> String {
    lanyard_net::Guard::default()
        .admit(address)
        .map_or("(an address that is refused)".into(), |it| it.to_string())
}

/// The groups that every request of a ServiceAccount has.
pub fn groups_of(account: &Key) -> [String; 3] {
    [
        "system:serviceaccounts".into(),
        format!("system:serviceaccounts:{}", account.namespace),
        "system:authenticated".into(),
    ]
}

/// The binding that RBAC's reason names. It writes a RoleBinding's name before its namespace.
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
