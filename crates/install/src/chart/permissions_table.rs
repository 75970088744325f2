//! The tables of permissions in `docs/security.md`.

use lanyard_runtime::module::Modules;
use lanyard_runtime::permissions::{Declaration, Names, Permission, RUNTIME};

use crate::rbac::Role;

/// A table for every instance, and one for each module, in Markdown.
pub fn permissions_table(modules: &Modules) -> String {
    let sections =
        modules.all.iter().map(|module| section(&format!("`{module}`"), module.declarations));
    section("Every instance", &[RUNTIME]) + &String::from_iter(sections)
}

fn section(title: &str, declarations: &[Declaration]) -> String {
    let rows: String =
        declarations.iter().flat_map(|declaration| declaration.permissions).map(row).collect();
    format!("\n### {title}\n\n| Role | Resource | Verbs | To |\n|---|---|---|---|\n{rows}")
}

fn row(permission: &Permission) -> String {
    let &Permission { extent, group, resource, verbs, names, purpose } = permission;
    let roles = extent.iter().map(|&extent| Role::Operator(extent).part());
    let kind = match group {
        "" => format!("`{resource}`"),
        _ => format!("`{resource}` in `{group}`"),
    };
    let objects = match names {
        Names::Any => kind,
        Names::AnyIfSet(flag) => format!("{kind}, with `--{}`", flag.name),
        Names::Instance => format!("{kind}, only `NAME`"),
        Names::Delegates => format!("{kind}, only `--delegate-accounts`"),
        Names::BoundNamespaces => format!("{kind}, only those of a watch list"),
        Names::NamedBy(flag) => format!("{kind}, only `--{}`", flag.name),
        Names::KindsListedBy(flag) => format!("each of `--{}`", flag.name),
        Names::Only(name) => format!("{kind}, only `{name}`"),
    };
    let roles = Vec::from_iter(roles).join(", ");
    let verbs = Vec::from_iter(verbs.iter().map(ToString::to_string)).join(", ");
    format!("| {roles} | {objects} | {verbs} | {purpose} |\n")
}
