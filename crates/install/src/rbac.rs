//! Roles and bindings, made from the modules' declarations.

use k8s_openapi::api::rbac::v1::{
    ClusterRole, ClusterRoleBinding, PolicyRule, RoleBinding, RoleRef, Subject,
};
use lanyard_runtime::permissions::{
    Declaration, Extent, Identity, Names, Permission, READ, Verb, WRITE, rule,
};
use lanyard_runtime::scope::Namespaces;
use lanyard_runtime::text::distinct;
use lanyard_runtime::{Key, Scope};

use crate::object::Object;

/// One of an instance's ClusterRoles.
#[derive(Clone, Copy, Debug)]
pub enum Role {
    /// The operator's permissions in one place.
    Operator(Extent),
    /// What Lanyard adds to the built-in roles `admin` and `edit`.
    Edit,
    /// What Lanyard adds to the built-in role `view`.
    View,
}

/// The instance's roles and bindings. A role with no rules is left out.
pub fn objects(scope: &Scope, declarations: &[Declaration]) -> Vec<Object> {
    let mut objects = Vec::new();
    for role in Role::ALL {
        let rules = role.rules(scope, declarations);
        if rules.is_empty() {
            continue;
        }
        let name = role_name(scope, role);
        let mut metadata = Key::cluster_scoped(&name).metadata();
        for built_in in role.aggregated_to() {
            let label = format!("rbac.authorization.k8s.io/aggregate-to-{built_in}");
            metadata.labels.get_or_insert_default().insert(label, "true".into());
        }
        objects.push(Object::ClusterRole(ClusterRole {
            metadata,
            rules: Some(rules),
            aggregation_rule: None,
        }));
        if let Role::Operator(extent) = role {
            objects.extend(bindings(scope, extent));
        }
    }
    objects
}

impl Role {
    /// Every role.
    pub const ALL: [Self; 7] = [
        Self::Operator(Extent::Watched),
        Self::Operator(Extent::Inventory),
        Self::Operator(Extent::Own),
        Self::Operator(Extent::KubeSystem),
        Self::Operator(Extent::Cluster),
        Self::Edit,
        Self::View,
    ];

    /// The end of its name.
    pub fn part(self) -> &'static str {
        match self {
            Self::Operator(Extent::Watched) => "watched",
            Self::Operator(Extent::Inventory) => "inventory",
            Self::Operator(Extent::Own) => "own",
            Self::Operator(Extent::KubeSystem) => "hub-id",
            Self::Operator(Extent::Cluster) => "cluster",
            Self::Edit => "edit",
            Self::View => "view",
        }
    }

    /// What it must allow for `declarations`.
    pub fn rules(self, scope: &Scope, declarations: &[Declaration]) -> Vec<PolicyRule> {
        distinct(match self {
            Self::Operator(Extent::KubeSystem) if scope.hub_id.is_some() => Vec::new(),
            Self::Operator(extent) => permissions(declarations, extent)
                .flat_map(|permission| granted(permission, scope))
                .collect(),
            // In the order of the modules, as the chart has them.
            Self::Edit => declarations
                .chunks(1)
                .flat_map(|one| {
                    let rules = tenant_rules(one, reported_kind, WRITE);
                    rules.into_iter().chain(use_of_delegates(scope, one))
                })
                .collect(),
            // Kubernetes adds `view` to `edit` and `admin`.
            Self::View => tenant_rules(
                declarations,
                |permission| reported_kind(permission).or(created_kind(permission)),
                READ,
            ),
        })
    }

    fn aggregated_to(self) -> &'static [&'static str] {
        match self {
            Self::Operator(_) => &[],
            Self::Edit => &["admin", "edit"],
            Self::View => &["view"],
        }
    }
}

fn permissions(declarations: &[Declaration], extent: Extent) -> impl Iterator<Item = &Permission> {
    declarations
        .iter()
        .flat_map(|declaration| declaration.permissions)
        .filter(move |permission| permission.extent.contains(&extent))
}

fn granted(permission: &Permission, scope: &Scope) -> Vec<PolicyRule> {
    let &Permission { group, resource, verbs, names, .. } = permission;
    let listed =
        if let Names::KindsListedBy(flag) = names { Some(scope.items(flag)) } else { None };
    let kinds = match &listed {
        Some(kinds) => {
            kinds.iter().map(|kind| kind.split_once('.').unwrap_or((kind, ""))).collect()
        }
        None => vec![(resource, group)],
    };
    let rules = kinds.into_iter().map(|(resource, group)| rule(group, resource, verbs));
    rules.filter_map(|rule| narrowed(rule, names, scope)).collect()
}

/// Tenants write the kinds that the operator reports on in their namespaces.
fn reported_kind(permission: &Permission) -> Option<&'static str> {
    permission.resource.strip_suffix("/status")
}

/// They may also read those that it creates there.
fn created_kind(permission: &Permission) -> Option<&'static str> {
    permission.verbs.contains(&Verb::Create).then_some(permission.resource)
}

/// A rule for each of the operator's own kinds that `kind` finds in a permission in watched namespaces.
fn tenant_rules(
    declarations: &[Declaration],
    kind: fn(&Permission) -> Option<&'static str>,
    verbs: &[&str],
) -> Vec<PolicyRule> {
    let open = declarations.iter().filter(|declaration| declaration.for_tenants);
    let crds: Vec<_> =
        open.flat_map(|declaration| declaration.crds).map(|crd| crd().spec).collect();
    permissions(declarations, Extent::Watched)
        .filter_map(|permission| Some((permission.group, kind(permission)?)))
        .filter(|&(group, resource)| {
            crds.iter().any(|crd| crd.group == group && crd.names.plural == resource)
        })
        .map(|(group, resource)| rule(group, resource, verbs))
        .collect()
}

/// `edit` can already act as any ServiceAccount in its namespace, so this gives nothing away.
fn use_of_delegates(scope: &Scope, declarations: &[Declaration]) -> Option<PolicyRule> {
    declarations
        .iter()
        .flat_map(|declaration| declaration.claims)
        .find(|claim| claim.identity == Identity::Delegate)?;
    narrowed(rule("", "serviceaccounts", &["use"]), Names::Delegates, scope)
}

fn narrowed(rule: PolicyRule, names: Names, scope: &Scope) -> Option<PolicyRule> {
    let names = match names {
        Names::Any | Names::KindsListedBy(_) => return Some(rule),
        Names::AnyIfSet(flag) => return (!scope.value(flag).is_empty()).then_some(rule),
        Names::Instance => vec![scope.name.clone()],
        Names::Delegates => scope.delegate_accounts.iter().cloned().collect(),
        Names::BoundNamespaces => scope.bound().listed().cloned().collect(),
        Names::NamedBy(flag) => vec![scope.value(flag).to_owned()],
        Names::Only(name) => vec![name.to_owned()],
    };
    // To RBAC an empty list of names means every name.
    (!names.is_empty()).then_some(PolicyRule { resource_names: Some(names), ..rule })
}

/// An instance's name has no colon, so two instances cannot arrive at the same name.
pub fn role_name(scope: &Scope, role: Role) -> String {
    format!("{}:{}", scope.name, role.part())
}

/// What gives the operator the permissions of `reach` in `namespace`.
pub fn role_binding(scope: &Scope, extent: Extent, namespace: &str) -> RoleBinding {
    let name = role_name(scope, Role::Operator(extent));
    let subjects = Some(vec![Subject {
        api_group: None,
        kind: "ServiceAccount".into(),
        name: scope.name.clone(),
        namespace: Some(scope.namespace.clone()),
    }]);
    RoleBinding {
        metadata: Key::new(namespace, &name).metadata(),
        role_ref: RoleRef {
            api_group: "rbac.authorization.k8s.io".into(),
            kind: "ClusterRole".into(),
            name,
        },
        subjects,
    }
}

/// What gives the operator the permissions of `reach` everywhere.
pub fn cluster_role_binding(scope: &Scope, extent: Extent) -> ClusterRoleBinding {
    let RoleBinding { metadata, role_ref, subjects } = role_binding(scope, extent, "");
    ClusterRoleBinding { metadata, role_ref, subjects }
}

fn bindings(scope: &Scope, extent: Extent) -> Vec<Object> {
    let namespaces = match extent {
        Extent::Watched => scope.bound(),
        Extent::Inventory => Namespaces::Only(scope.inventory.clone()),
        Extent::Own => Namespaces::one(&scope.namespace),
        // For RBAC a Namespace lies inside itself, so no ClusterRoleBinding is needed.
        Extent::KubeSystem => Namespaces::one("kube-system"),
        Extent::Cluster => Namespaces::All,
    };
    if namespaces == Namespaces::All {
        return vec![Object::ClusterRoleBinding(cluster_role_binding(scope, extent))];
    }
    let bind = |namespace: &String| role_binding(scope, extent, namespace);
    namespaces.listed().map(bind).map(Object::RoleBinding).collect()
}

#[cfg(test)]
mod tests {
    use lanyard_runtime::scope::RbacScope;

    use super::*;

    use crate::testing::{ALL, scope};

    /// What an instance that runs only `module` needs.
    fn declarations(module: &str) -> Vec<Declaration> {
        ALL.declarations(&scope(&format!("--modules={module}")))
    }

    fn bound(scope: &Scope) -> Vec<String> {
        let objects = objects(scope, &declarations("secrets"));
        objects
            .iter()
            .filter(|object| object.role().is_some())
            .map(|object| object.key().to_string())
            .collect()
    }

    fn resources(role: Role, scope: &Scope) -> Vec<String> {
        role.rules(scope, &declarations("secrets"))
            .into_iter()
            .filter_map(|rule| rule.resources)
            .flatten()
            .collect()
    }

    #[test]
    fn a_watch_list_is_bound_where_the_rbac_scope_says() {
        let listed = Scope { watch: Namespaces::or_all(["a", "b"]), ..Scope::default() };
        let always = ["lanyard-system/lanyard:inventory", "lanyard-system/lanyard:own"];
        assert_eq!(
            bound(&listed),
            [
                &["a/lanyard:watched", "b/lanyard:watched"][..],
                &always,
                &["kube-system/lanyard:hub-id", "lanyard:cluster"]
            ]
            .concat()
        );
        let wide = Scope { rbac: RbacScope::Cluster, hub_id: Some("hub".into()), ..listed };
        assert_eq!(bound(&wide), [&["lanyard:watched"][..], &always].concat());
    }

    #[test]
    fn across_the_cluster_a_watch_list_may_read_only_its_own_namespaces() {
        let listed = Scope { watch: Namespaces::or_all(["a", "b"]), ..Scope::default() };
        let names = Some(vec!["a".to_owned(), "b".to_owned()]);
        assert_eq!(
            Role::Operator(Extent::Cluster).rules(&listed, &declarations("secrets")),
            [PolicyRule { resource_names: names, ..rule("", "namespaces", &["get"]) }]
        );
        assert_eq!(
            Role::Operator(Extent::Cluster).rules(&Scope::default(), &declarations("secrets")),
            []
        );
    }

    #[test]
    fn namespaces_may_be_listed_only_for_a_flag_that_needs_it() {
        let cases = [
            ("", false),
            ("--watch-selector=team", true),
            ("--platform-namespaces=a --watch-namespaces=a", true),
            ("--platform-namespaces=a --watch-selector=team", true),
            ("--platform-namespaces=a --modules=packages", false),
        ];
        for (line, is_granted) in cases {
            let scope = scope(line);
            let mut rules =
                Role::Operator(Extent::Cluster).rules(&scope, &ALL.declarations(&scope));
            rules.retain(|found| *found == rule("", "namespaces", &["list", "watch"]));
            assert_eq!(rules.len(), usize::from(is_granted), "{line}");
        }
    }

    #[test]
    fn no_delegates_means_no_permission_and_not_every_account() {
        let none = Scope { delegate_accounts: [].into(), ..Scope::default() };
        let mentions_accounts = |scope| {
            let roles =
                [Role::Operator(Extent::Watched), Role::Operator(Extent::Inventory), Role::Edit];
            let mut resources = roles.into_iter().flat_map(|role| resources(role, scope));
            resources.any(|resource| resource.starts_with("serviceaccounts"))
        };
        let default = Scope::default();
        assert!(mentions_accounts(&default));
        assert!(!mentions_accounts(&none));
    }

    #[test]
    fn each_injectable_kind_gets_a_rule() {
        let rules = |kinds: &[&str]| {
            let scope = scope(&format!("--injectable-kinds={}", kinds.join(",")));
            Role::Operator(Extent::Inventory).rules(&scope, &declarations("packages"))
        };
        let always = rules(&[]);
        assert!(!always.contains(&rule("", "", READ)));
        let mut added = rules(&["sites.infra.example", "configmaps"]);
        added.retain(|rule| !always.contains(rule));
        assert_eq!(added, [rule("", "configmaps", READ), rule("infra.example", "sites", READ)]);
    }

    #[test]
    fn tenants_get_nothing_of_peering() {
        let peering = declarations("peering");
        for role in [Role::Edit, Role::View] {
            assert_eq!(role.rules(&Scope::default(), &peering), [], "{role:?}");
        }
    }

    #[test]
    fn tenants_get_their_own_kinds_and_not_the_operators() {
        for (role, other) in [(Role::View, "grantedclusters"), (Role::Edit, "serviceaccounts")] {
            let mut found = resources(role, &Scope::default());
            let mut expected = ["onepassworditems", "secretsources", "syncedsecrets", other];
            found.sort();
            expected.sort();
            assert_eq!(found, expected, "{role:?}");
        }
    }
}
