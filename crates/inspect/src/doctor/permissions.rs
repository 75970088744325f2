//! The permissions that an instance needs in each namespace, against what the API server says it has.

use std::collections::{BTreeMap, BTreeSet};

use futures::stream::{self, StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::Namespace;
use lanyard_install::needs::{self, role_name};
use lanyard_modules::ALL;
use lanyard_runtime::inspect::{Authorization, Check, Finding, HubReader, Unseen};
use lanyard_runtime::permissions::{Extent, OwnPrivileges, Privilege, own_privileges};
use lanyard_runtime::scope::Namespaces;
use lanyard_runtime::text::some_of;
use lanyard_runtime::{Key, Scope};
use serde::Serialize;

use super::instance::{InstalledInstance, ScopeOrigin};
use super::manifest::with_manifest;
use crate::rbac::Rbac;

/// How many namespaces are checked at once.
const NAMESPACES_AT_ONCE: usize = 8;

/// How many access reviews run at once for one namespace.
const REVIEWS_AT_ONCE: usize = 4;

/// The permissions that installing a scope gives the operator.
pub struct RequiredPermissions {
    /// The extents that are bound in each namespace, and under `None` across the cluster.
    bound: BTreeMap<Option<String>, Vec<Extent>>,
    by_extent: BTreeMap<Extent, BTreeSet<Privilege>>,
}

/// The operator's permissions in one namespace. The fields are the keys of the JSON output.
#[derive(Serialize)]
pub struct NamespacePermissions {
    /// `None` for the whole cluster.
    pub namespace: Option<String>,
    /// The ClusterRoles that should be bound there.
    pub roles: Vec<String>,
    pub needs: usize,
    /// `None` if the caller may not ask.
    pub has: Option<usize>,
    pub lacks: BTreeSet<Privilege>,
    /// Whether it lacks them because there is no such namespace.
    #[serde(skip)]
    pub is_absent: bool,
}

/// Why the permissions of an extent are lacking in a namespace.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum MissingPart {
    Namespace,
    /// Also where the caller cannot see which part it is.
    Binding,
    Role,
}

impl RequiredPermissions {
    pub fn of(scope: &Scope) -> Self {
        let declarations = ALL.declarations(scope);
        let mut required = Self { bound: BTreeMap::new(), by_extent: BTreeMap::new() };
        let bound = [
            (Extent::Cluster, Namespaces::All),
            (Extent::Watched, scope.bound()),
            (Extent::Inventory, Namespaces::Only(scope.inventory.clone())),
            (Extent::Own, Namespaces::one(&scope.namespace)),
            (Extent::KubeSystem, Namespaces::one("kube-system")),
        ];
        for (extent, namespaces) in bound {
            let privileges = needs::privileges(scope, &declarations, extent);
            if !privileges.is_empty() {
                for namespace in namespaces.to_list() {
                    required.bound.entry(namespace.map(str::to_owned)).or_default().push(extent);
                }
            }
            required.by_extent.insert(extent, privileges);
        }
        required
    }

    /// The extents that are bound in `namespace` itself, or with `None` across the cluster.
    pub fn extents(&self, namespace: Option<&str>) -> &[Extent] {
        self.bound.get(&namespace.map(str::to_owned)).map_or(&[], Vec::as_slice)
    }

    /// The permissions of those extents.
    pub fn at(&self, namespace: Option<&str>) -> BTreeSet<&Privilege> {
        self.extents(namespace).iter().flat_map(|&extent| self.of_extent(extent)).collect()
    }

    fn of_extent(&self, extent: Extent) -> impl Iterator<Item = &Privilege> {
        self.by_extent.get(&extent).into_iter().flatten()
    }
}

/// Asks the API server about each namespace, and about the whole cluster.
pub async fn check(
    reader: &HubReader,
    instance: &InstalledInstance,
    required: &RequiredPermissions,
    rbac: Option<&Rbac>,
) -> (Vec<NamespacePermissions>, Vec<Finding>) {
    let scope = &instance.scope;
    let may_impersonate = review_rules(reader, scope, &scope.namespace).await.is_some();
    let check_one = async |namespace: &Option<String>| {
        let namespace = namespace.as_deref();
        let mut open = required.at(namespace);
        let needs = open.len();
        // A review of the rules holds a namespace's bindings too, so it cannot speak for the cluster.
        let rules = match namespace.filter(|_| may_impersonate) {
            Some(namespace) => review_rules(reader, scope, namespace).await,
            None => None,
        };
        open.retain(|wanted| {
            !rules.iter().flat_map(|rules| &rules.listed).any(|held| held.covers(wanted))
        });
        let lacks = match rules.is_some_and(|rules| rules.is_complete) {
            true => Ok(open.into_iter().cloned().collect()),
            false => denied(reader, &scope.key(), namespace, open).await,
        };
        let is_absent = match (namespace, &lacks) {
            (Some(name), Ok(lacks)) if !lacks.is_empty() => {
                matches!(reader.get::<Namespace>(&Key::cluster_scoped(name)).await, Ok(None))
            }
            _ => false,
        };
        NamespacePermissions {
            namespace: namespace.map(str::to_owned),
            roles: required
                .extents(namespace)
                .iter()
                .map(|&extent| role_name(scope, extent))
                .collect(),
            needs,
            has: lacks.as_ref().ok().map(|lacks| needs - lacks.len()),
            lacks: lacks.unwrap_or_default(),
            is_absent,
        }
    };
    let checked: Vec<_> = stream::iter(required.bound.keys())
        .map(check_one)
        .buffered(NAMESPACES_AT_ONCE)
        .collect()
        .await;
    let findings = findings(instance, required, rbac, &checked);
    (checked, findings)
}

/// The operator's permissions in `namespace` in one request, if the caller may impersonate it.
async fn review_rules(reader: &HubReader, scope: &Scope, namespace: &str) -> Option<OwnPrivileges> {
    own_privileges(&reader.hub.impersonating(&scope.user()).ok()?, namespace).await.ok()
}

async fn denied(
    reader: &HubReader,
    account: &Key,
    namespace: Option<&str>,
    privileges: BTreeSet<&Privilege>,
) -> Result<BTreeSet<Privilege>, Unseen> {
    let ask = async |privilege: &Privilege| {
        let answer = reader.may(account, namespace, privilege).await?;
        Ok((answer == Authorization::Denied).then(|| privilege.clone()))
    };
    let answers: Vec<_> =
        stream::iter(privileges).map(ask).buffered(REVIEWS_AT_ONCE).try_collect().await?;
    Ok(answers.into_iter().flatten().collect())
}

/// One finding for all the namespaces that lack the same for the same reason.
fn findings(
    instance: &InstalledInstance,
    required: &RequiredPermissions,
    rbac: Option<&Rbac>,
    checked: &[NamespacePermissions],
) -> Vec<Finding> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for NamespacePermissions { namespace, lacks, is_absent, .. } in checked {
        for &extent in required.extents(namespace.as_deref()) {
            let lacks =
                Vec::from_iter(required.of_extent(extent).filter(|needed| lacks.contains(needed)));
            if lacks.is_empty() {
                continue;
            }
            let missing = match rbac {
                _ if *is_absent => MissingPart::Namespace,
                Some(rbac) if !rbac.role_gives(&role_name(&instance.scope, extent), &lacks) => {
                    MissingPart::Role
                }
                _ => MissingPart::Binding,
            };
            groups.entry((missing, extent, lacks)).or_default().extend(namespace.as_deref());
        }
    }
    let groups = groups.into_iter();
    groups
        .map(|((missing, extent, lacks), names)| finding(instance, missing, extent, &lacks, &names))
        .collect()
}

/// With no `namespaces`, it is about the whole cluster.
fn finding(
    instance: &InstalledInstance,
    missing: MissingPart,
    extent: Extent,
    lacks: &[&Privilege],
    namespaces: &[&str],
) -> Finding {
    let scope = &instance.scope;
    let (role, list) = (role_name(scope, extent), some_of(namespaces));
    let location = match namespaces {
        [] => "across the cluster".to_owned(),
        [_] => format!("in namespace {list}"),
        _ => format!("in namespaces {list}"),
    };
    let why = match missing {
        MissingPart::Namespace => "there is no such namespace".to_owned(),
        MissingPart::Binding => format!("no binding gives it ClusterRole {role}"),
        MissingPart::Role => format!("ClusterRole {role} is missing or lacks that"),
    };
    let mut message = format!("{location} the operator may not {}: {why}", some_of(lacks));
    let is_beyond = |installed: &Scope| match namespaces {
        [] => installed.bound() != Namespaces::All,
        _ => namespaces.iter().any(|name| !installed.watch.contains(name)),
    };
    if extent == Extent::Watched
        && instance.scope_from == ScopeOrigin::Deployment
        && instance.recorded.as_ref().is_some_and(is_beyond)
    {
        message += "; its Deployment's watch list (WATCH_NAMESPACE) goes beyond what was installed";
    }
    let first = if missing == MissingPart::Namespace { "create the namespace, then " } else { "" };
    // Helm refuses to take over a binding that was made by hand.
    if missing == MissingPart::Role || instance.by_helm {
        return Finding::missing(
            Check::Permissions,
            message,
            format!("{first}{}", instance.reinstall()),
        );
    }
    let fix = format!(
        "{first}{} this manifest, or {}",
        instance.hub.kubectl("apply"),
        instance.reinstall()
    );
    let finding = Finding::missing(Check::Permissions, message, fix);
    if namespaces.is_empty() {
        return with_manifest(finding, &[needs::cluster_binding(scope, extent)]);
    }
    let bindings = namespaces.iter().map(|namespace| needs::binding(scope, extent, namespace));
    with_manifest(finding, &Vec::from_iter(bindings))
}

#[cfg(test)]
mod tests {
    use lanyard_runtime::scope::RbacScope;

    use super::*;

    fn listed() -> Scope {
        Scope { watch: Namespaces::or_all(["a", "b", "c"]), ..ALL.default_scope() }
    }

    #[test]
    fn permissions_are_checked_where_they_are_bound() {
        let provider = Scope { modules: vec!["peering-provider"], ..ALL.default_scope() };
        let cases = [
            (ALL.default_scope(), "* kube-system lanyard-system"),
            (listed(), "* a b c kube-system lanyard-system"),
            (
                Scope { rbac: RbacScope::Cluster, hub_id: Some("h".into()), ..listed() },
                "* lanyard-system",
            ),
            (provider, "* kube-system lanyard-system"),
        ];
        for (scope, expected) in cases {
            let bound = RequiredPermissions::of(&scope).bound.into_keys();
            let names = Vec::from_iter(bound.map(|namespace| namespace.unwrap_or("*".into())));
            assert_eq!(names.join(" "), expected);
        }
    }

    #[test]
    fn namespaces_that_lack_the_same_share_a_finding_and_its_manifest() {
        let (instance, required) =
            (InstalledInstance::of(listed()), RequiredPermissions::of(&listed()));
        let unbound = |name: &str| NamespacePermissions {
            namespace: Some(name.into()),
            roles: vec![],
            needs: 0,
            has: Some(0),
            lacks: required.at(Some(name)).into_iter().cloned().collect(),
            is_absent: false,
        };
        let checked =
            [unbound("a"), unbound("b"), NamespacePermissions { is_absent: true, ..unbound("c") }];
        let [absent, both] = &findings(&instance, &required, None, &checked)[..] else {
            panic!("not two")
        };
        assert!(absent.message.ends_with("there is no such namespace"), "{absent:?}");
        assert!(both.message.starts_with("in namespaces a, b "), "{both:?}");
        assert_eq!(both.manifest.as_ref().unwrap().matches("kind: RoleBinding").count(), 2);

        // A binding would not help where the role is gone.
        let found = findings(&instance, &required, Some(&Rbac::default()), &checked[..1]);
        assert!(found[0].message.contains("is missing or lacks") && found[0].manifest.is_none());
    }
}
