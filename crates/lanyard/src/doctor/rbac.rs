//! The hub's roles and bindings, and what they give an instance beyond its needs.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::rbac::v1::{
    ClusterRole, ClusterRoleBinding, PolicyRule, Role, RoleBinding, Subject,
};
use lanyard_runtime::Key;

use super::finding::{Check, Finding, shell_word, some_of};
use super::instance::Installed;
use super::rights::{Needs, role_name};
use crate::install::Right;
use crate::survey::{Survey, Unseen, groups_of};

/// Every role and binding. Those of the whole cluster have no namespace.
#[derive(Default)]
pub struct Rbac {
    roles: BTreeMap<Key, Vec<PolicyRule>>,
    bindings: Vec<RoleBinding>,
}

impl Rbac {
    pub async fn read(survey: &Survey) -> Result<Self, Unseen> {
        let (cluster_roles, roles, cluster_bindings, bindings) = futures::try_join!(
            survey.list::<ClusterRole>(None),
            survey.list::<Role>(None),
            survey.list::<ClusterRoleBinding>(None),
            survey.list::<RoleBinding>(None),
        )?;
        let wide = cluster_roles.into_iter().map(|it| (Key::of(&it), it.rules.unwrap_or_default()));
        let narrow = roles.into_iter().map(|it| (Key::of(&it), it.rules.unwrap_or_default()));
        let cluster_bindings = cluster_bindings.into_iter().map(|it| RoleBinding {
            metadata: it.metadata,
            role_ref: it.role_ref,
            subjects: it.subjects,
        });
        Ok(Self {
            roles: wide.chain(narrow).collect(),
            bindings: cluster_bindings.chain(bindings).collect(),
        })
    }

    /// Whether the ClusterRole `name` has all of `rights`.
    pub fn role_gives(&self, name: &str, rights: &[&Right]) -> bool {
        let given = self.rights(&Key::cluster_scoped(name));
        rights.iter().all(|right| given.iter().any(|it| covers(it, right)))
    }

    /// Each binding that gives the operator more than it `needs`, and than any ServiceAccount has.
    pub fn excess(&self, it: &Installed, needs: &Needs) -> BTreeSet<Finding> {
        let account = it.key();
        let [accounts, neighbours, authenticated] = groups_of(&account);
        let is_anyone = |subject: &Subject| {
            subject.kind == "Group" && [&accounts, &authenticated].contains(&&subject.name)
        };
        let common = self.bindings.iter().filter(|binding| {
            binding.metadata.namespace.is_none() && binding.subjects.iter().flatten().any(is_anyone)
        });
        let common = BTreeSet::from_iter(common.flat_map(|it| self.rights(&role_of(it))));

        let finding = |binding: &RoleBinding| {
            let namespace = binding.metadata.namespace.as_deref();
            let subject =
                binding.subjects.iter().flatten().find(|subject| match &*subject.kind {
                    "ServiceAccount" => {
                        let home = subject.namespace.as_deref().filter(|it| !it.is_empty());
                        subject.name == account.name
                            && home.or(namespace) == Some(&account.namespace)
                    }
                    "User" => subject.name == it.scope.user(),
                    _ => subject.name == neighbours,
                })?;
            let mut extra = self.rights(&role_of(binding));
            let fair = &needs.at(None) | &needs.at(namespace);
            extra.retain(|right| !fair.iter().copied().chain(&common).any(|it| covers(it, right)));
            (!extra.is_empty()).then(|| too_much(it, needs, binding, subject, &extra))
        };
        self.bindings.iter().filter_map(finding).collect()
    }

    /// A path that is no resource's stands where the resource would.
    fn rights(&self, role: &Key) -> BTreeSet<Right> {
        let rules = self.roles.get(role).into_iter().flatten();
        let rights = rules.flat_map(|rule| match &rule.non_resource_urls {
            Some(paths) if !paths.is_empty() => Right::all_in(&PolicyRule {
                api_groups: Some(vec![String::new()]),
                resources: Some(paths.iter().map(|path| format!("path {path}")).collect()),
                ..rule.clone()
            }),
            _ => Right::all_in(rule),
        });
        rights.collect()
    }
}

fn too_much(
    it: &Installed,
    needs: &Needs,
    binding: &RoleBinding,
    subject: &Subject,
    extra: &BTreeSet<Right>,
) -> Finding {
    let is_all = |it: &Right| [&it.verb, &it.group, &it.resource] == ["*"; 3] && it.name.is_none();
    let extra = if extra.iter().any(is_all) { "every right".to_owned() } else { some_of(extra) };
    let (key, role) = (Key::of(binding), &binding.role_ref);
    let namespace = binding.metadata.namespace.as_deref();
    let is_due = |&reach| role.kind == "ClusterRole" && role.name == role_name(&it.scope, reach);
    // The binding is right, so the fault is the role's, and is the same wherever that is bound.
    if needs.reaches(namespace).iter().any(is_due) {
        let message = format!("ClusterRole {} gives more than is needed: {extra}", role.name);
        return Finding::warning(Check::Excess, message, it.reinstall());
    }
    let kind = if namespace.is_some() { "RoleBinding" } else { "ClusterRoleBinding" };
    let place = namespace.map(|name| format!(" -n {name}")).unwrap_or_default();
    let dashes = if key.name.starts_with('-') { " --" } else { "" };
    let target = format!("{}{place}{dashes} {}", kind.to_lowercase(), shell_word(&key.name));
    let is_alone = subject.kind != "Group" && binding.subjects.iter().flatten().count() == 1;
    let fix = match is_alone {
        true => format!("run `kubectl delete {target}`"),
        false => {
            format!("take {} {} out of it with `kubectl edit {target}`", subject.kind, subject.name)
        }
    };
    let message = format!(
        "{kind} {key} gives the operator {} {}, and with it more than is needed: {extra}",
        role.kind, role.name
    );
    Finding::warning(Check::Excess, message, fix)
}

fn role_of(binding: &RoleBinding) -> Key {
    let namespace =
        binding.metadata.namespace.as_deref().filter(|_| binding.role_ref.kind == "Role");
    Key::new(namespace.unwrap_or_default(), &binding.role_ref.name)
}

/// Whether whoever has `held` has `right` too, by RBAC's rules for wildcards.
pub fn covers(held: &Right, right: &Right) -> bool {
    let fits = |held: &str, asked: &str| held == "*" || held == asked;
    let part = right.resource.split_once('/').map(|(_, part)| part);
    fits(&held.verb, &right.verb)
        && fits(&held.group, &right.group)
        && (fits(&held.resource, &right.resource)
            || (part.is_some() && held.resource.strip_prefix("*/") == part))
        && (held.name.is_none() || held.name == right.name)
}

#[cfg(test)]
mod tests {
    use lanyard_runtime::Scope;
    use lanyard_runtime::scope::Namespaces;

    use super::*;

    /// From `verb resource [name]`, in the core group.
    fn right(text: &str) -> Right {
        let mut words = text.split(' ').map(str::to_owned);
        let (verb, resource) = (words.next().unwrap(), words.next().unwrap());
        Right { group: String::new(), resource, name: words.next(), verb }
    }

    #[test]
    fn wildcards_cover_as_in_rbac() {
        let cases = [
            ("get secrets", "get secrets db", true),
            ("get secrets db", "get secrets", false),
            ("get secrets *", "get secrets db", false),
            ("* *", "patch pods/status", true),
            ("patch */status", "patch pods/status", true),
            ("patch */status", "patch pods", false),
            ("patch pods", "patch pods/status", false),
            ("get secrets", "* secrets", false),
        ];
        for (held, asked, expected) in cases {
            assert_eq!(covers(&right(held), &right(asked)), expected, "{held} for {asked}");
        }
        assert!(!covers(&right("* *"), &Right { group: "apps".into(), ..right("get a") }));
    }

    #[test]
    fn only_what_is_its_own_and_not_needed_is_excess() {
        let scope = Scope { watch: Namespaces::one("a"), ..Scope::default() };
        let account = "{kind: ServiceAccount, name: lanyard, namespace: lanyard-system}";
        let user = format!("{{kind: User, name: '{}'}}", scope.user());
        let group = "{kind: Group, name: 'system:serviceaccounts:lanyard-system'}";
        let anyone = "{kind: Group, name: 'system:authenticated'}";
        let binding = |namespace: &str, role: &str, subject: &str| {
            RoleBinding {
            metadata: Key::new(namespace, "it").metadata(),
            ..serde_saphyr::from_str(&format!(
                "{{subjects: [{subject}], roleRef: {{apiGroup: '', kind: ClusterRole, name: '{role}'}}}}"
            ))
            .unwrap()
        }
        };
        let cases = [
            ("a", "reader", account, None),
            ("b", "reader", account, Some("kubectl delete rolebinding -n b it")),
            ("", "reader", account, Some("kubectl delete clusterrolebinding it")),
            ("a", "all", &user, Some("kubectl delete")),
            ("a", "all", group, Some("kubectl edit")),
            ("lanyard-system", "all", "{kind: ServiceAccount, name: lanyard}", Some("delete")),
            ("a", "all", "{kind: ServiceAccount, name: lanyard}", None),
            ("a", "all", anyone, None),
            ("a", "common", account, None),
            ("a", "gone", account, None),
            ("a", "lanyard:watched", account, Some("lanyard install")),
        ];
        let roles = [
            ("reader", "get secrets"),
            ("all", "* *"),
            ("common", "get nodes"),
            ("lanyard:watched", "get pods"),
        ];
        let roles = roles.map(|(name, it)| (Key::cluster_scoped(name), vec![right(it).rule()]));
        for (namespace, role, subject, fix) in cases {
            let bindings = vec![binding("", "common", anyone), binding(namespace, role, subject)];
            let rbac = Rbac { roles: roles.clone().into(), bindings };
            let found = rbac.excess(&Installed::of(scope.clone()), &Needs::of(&scope));
            assert_eq!(found.len(), fix.iter().len(), "{role} for {subject} in {namespace}");
            assert!(found.iter().zip(fix).all(|(it, fix)| it.fix.contains(fix)), "{found:?}");
        }
    }
}
