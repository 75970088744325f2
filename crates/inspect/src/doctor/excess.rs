//! What bindings give an instance beyond its needs. No I/O.

use std::collections::BTreeSet;

use k8s_openapi::api::rbac::v1::{RoleBinding, Subject};
use lanyard_install::needs::role_name;
use lanyard_runtime::inspect::{Check, Finding, groups_of};
use lanyard_runtime::permissions::Privilege;
use lanyard_runtime::scope::Namespaces;
use lanyard_runtime::text::{shell_word, some_of};
use lanyard_runtime::{Key, Scope};

use super::instance::InstalledInstance;
use super::permissions::RequiredPermissions;
use crate::rbac::{Rbac, kind_of, subjects_for};

/// Each binding that gives the operator more than is `required`, and than any ServiceAccount has.
pub fn check(
    rbac: &Rbac,
    instance: &InstalledInstance,
    required: &RequiredPermissions,
) -> BTreeSet<Finding> {
    let account = instance.scope.key();
    let [accounts, _, authenticated] = groups_of(&account);
    let is_anyone = |subject: &Subject| {
        subject.kind == "Group" && [&accounts, &authenticated].contains(&&subject.name)
    };
    let common = rbac.bindings.iter().filter(|binding| {
        binding.metadata.namespace.is_none() && binding.subjects.iter().flatten().any(is_anyone)
    });
    let common = BTreeSet::from_iter(common.flat_map(|binding| rbac.given_by(binding)));

    let finding = |binding: &RoleBinding| {
        let subject = subjects_for(binding, &account).find(|subject| !is_anyone(subject))?;
        let mut extra = rbac.given_by(binding);
        let needed = &required.at(None) | &required.at(binding.metadata.namespace.as_deref());
        extra.retain(|given| !needed.iter().copied().chain(&common).any(|fair| fair.covers(given)));
        (!extra.is_empty()).then(|| too_much(instance, required, binding, subject, &extra))
    };
    rbac.bindings.iter().filter_map(finding).collect()
}

/// A note on an instance that is bound in every namespace, as it was asked to be.
pub fn cluster_wide(scope: &Scope) -> Option<String> {
    let has_no_list = scope.watch == Namespaces::All;
    let remark = match (has_no_list, scope.watch_selector()) {
        (true, None) => "--watch-namespaces binds it in a list of namespaces only",
        (true, Some(_)) => "--watch-selector limits what it does, and not what it may do",
        (false, _) => "with --rbac-scope=cluster, its watch list does not limit that",
    };
    (scope.bound() == Namespaces::All).then(|| {
        format!("the operator is bound cluster-wide, so its token works in every namespace of the hub; {remark}")
    })
}

fn too_much(
    instance: &InstalledInstance,
    required: &RequiredPermissions,
    binding: &RoleBinding,
    subject: &Subject,
    extra: &BTreeSet<Privilege>,
) -> Finding {
    let is_everything = |given: &Privilege| {
        [&given.verb, &given.group, &given.resource] == ["*"; 3] && given.name.is_none()
    };
    let extra =
        if extra.iter().any(is_everything) { "every right".to_owned() } else { some_of(extra) };
    let (key, role) = (Key::of(binding), &binding.role_ref);
    let namespace = binding.metadata.namespace.as_deref();
    let is_installed_role =
        |&extent| role.kind == "ClusterRole" && role.name == role_name(&instance.scope, extent);
    // The binding belongs there, so the fault is the role's, and is the same wherever that is bound.
    if required.extents(namespace).iter().any(is_installed_role) {
        let message = format!("ClusterRole {} gives more than is needed: {extra}", role.name);
        return Finding::warning(Check::Excess, message, instance.reinstall());
    }
    let kind = kind_of(binding);
    let in_namespace = namespace.map(|name| format!(" -n {name}")).unwrap_or_default();
    let dashes = if key.name.starts_with('-') { " --" } else { "" };
    let target = format!("{}{in_namespace}{dashes} {}", kind.to_lowercase(), shell_word(&key.name));
    let kubectl = |verb| instance.hub.kubectl(&format!("{verb} {target}"));
    let is_only_subject = subject.kind != "Group" && binding.subjects.iter().flatten().count() == 1;
    let fix = match is_only_subject {
        true => format!("run {}", kubectl("delete")),
        false => {
            format!("take {} {} out of it with {}", subject.kind, subject.name, kubectl("edit"))
        }
    };
    let message = format!(
        "{kind} {key} gives the operator {} {}, and with it more than is needed: {extra}",
        role.kind, role.name
    );
    Finding::warning(Check::Excess, message, fix)
}

#[cfg(test)]
mod tests {
    use lanyard_modules::ALL;
    use lanyard_runtime::permissions::rule;

    use super::*;

    #[test]
    fn only_what_is_its_own_and_not_needed_is_excess() {
        let scope = Scope { watch: Namespaces::one("a"), ..ALL.default_scope() };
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
            ("reader", "get", "secrets"),
            ("all", "*", "*"),
            ("common", "get", "nodes"),
            ("lanyard:watched", "get", "pods"),
        ];
        let roles = roles.map(|(name, verb, resource)| {
            (Key::cluster_scoped(name), vec![rule("", resource, &[verb])])
        });
        for (namespace, role, subject, fix) in cases {
            let bindings = vec![binding("", "common", anyone), binding(namespace, role, subject)];
            let rbac = Rbac { roles: roles.clone().into(), bindings };
            let found = check(
                &rbac,
                &InstalledInstance::of(scope.clone()),
                &RequiredPermissions::of(&scope),
            );
            assert_eq!(found.len(), fix.iter().len(), "{role} for {subject} in {namespace}");
            assert!(
                found.iter().zip(fix).all(|(finding, fix)| finding.fix.contains(fix)),
                "{found:?}"
            );
        }
    }
}
