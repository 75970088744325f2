//! What bindings give an instance beyond its needs. No I/O.

use std::collections::BTreeSet;

use k8s_openapi::api::rbac::v1::{RoleBinding, Subject};
use lanyard_runtime::Key;

use super::finding::{Check, Finding, shell_word, some_of};
use super::instance::Installed;
use super::rights::Needs;
use crate::install::Right;
use crate::install::needs::role_name;
use crate::survey::groups_of;
use crate::survey::rbac::{Rbac, kind_of, subjects_for};

/// Each binding that gives the operator more than it `needs`, and than any ServiceAccount has.
pub fn check(rbac: &Rbac, it: &Installed, needs: &Needs) -> BTreeSet<Finding> {
    let account = it.key();
    let [accounts, _, authenticated] = groups_of(&account);
    let is_anyone = |subject: &Subject| {
        subject.kind == "Group" && [&accounts, &authenticated].contains(&&subject.name)
    };
    let common = rbac.bindings.iter().filter(|binding| {
        binding.metadata.namespace.is_none() && binding.subjects.iter().flatten().any(is_anyone)
    });
    let common = BTreeSet::from_iter(common.flat_map(|it| rbac.given_by(it)));

    let finding = |binding: &RoleBinding| {
        let subject = subjects_for(binding, &account).find(|it| !is_anyone(it))?;
        let mut extra = rbac.given_by(binding);
        let fair = &needs.at(None) | &needs.at(binding.metadata.namespace.as_deref());
        extra.retain(|right| !fair.iter().copied().chain(&common).any(|it| it.covers(right)));
        (!extra.is_empty()).then(|| too_much(it, needs, binding, subject, &extra))
    };
    rbac.bindings.iter().filter_map(finding).collect()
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
    if needs.extents(namespace).iter().any(is_due) {
        let message = format!("ClusterRole {} gives more than is needed: {extra}", role.name);
        return Finding::warning(Check::Excess, message, it.reinstall());
    }
    let kind = kind_of(binding);
    let place = namespace.map(|name| format!(" -n {name}")).unwrap_or_default();
    let dashes = if key.name.starts_with('-') { " --" } else { "" };
    let target = format!("{}{place}{dashes} {}", kind.to_lowercase(), shell_word(&key.name));
    let is_alone = subject.kind != "Group" && binding.subjects.iter().flatten().count() == 1;
    let fix = match is_alone {
        true => format!("run {}", it.hub.kubectl(&format!("delete {target}"))),
        false => {
            let edit = it.hub.kubectl(&format!("edit {target}"));
            format!("take {} {} out of it with {edit}", subject.kind, subject.name)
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
    use lanyard_runtime::Scope;
    use lanyard_runtime::scope::Namespaces;

    use super::*;
    use crate::install::needs::tests::right;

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
            let found = check(&rbac, &Installed::of(scope.clone()), &Needs::of(&scope));
            assert_eq!(found.len(), fix.iter().len(), "{role} for {subject} in {namespace}");
            assert!(found.iter().zip(fix).all(|(it, fix)| it.fix.contains(fix)), "{found:?}");
        }
    }
}
