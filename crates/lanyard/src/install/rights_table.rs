//! Keeps the rights table in `docs/security.md` equal to what the modules declare.

use lanyard_runtime::permissions::{Declaration, Extent, Names, Permission, RUNTIME};
use lanyard_runtime::scope::Module;

use crate::{generated, modules};

const PAGE: &str = "docs/security.md";
const START: &str = "<!-- rights: start -->\n";
const END: &str = "<!-- rights: end -->\n";

fn section(title: &str, declarations: &[Declaration]) -> String {
    let rows: String = declarations.iter().flat_map(|it| it.permissions).map(row).collect();
    format!("\n### {title}\n\n| Role | Resource | Verbs | To |\n|---|---|---|---|\n{rows}")
}

fn row(permission: &Permission) -> String {
    let &Permission { extent, group, resource, verbs, names, purpose } = permission;
    let roles = extent.iter().map(|extent| match extent {
        Extent::Watched => "watched",
        Extent::Inventory => "inventory",
        Extent::Own => "own",
        Extent::KubeSystem => "hub-id",
        Extent::Cluster => "cluster",
    });
    let kind = match group {
        "" => format!("`{resource}`"),
        _ => format!("`{resource}` in `{group}`"),
    };
    let objects = match names {
        Names::Any => kind,
        Names::Instance => format!("{kind}, only `NAME`"),
        Names::Delegates => format!("{kind}, only `--delegate-accounts`"),
        Names::BoundNamespaces => format!("{kind}, only those of a watch list"),
        Names::SliceRole => format!("{kind}, only `--slice-role`"),
        Names::InjectableKinds => "each of `--injectable-kinds`".to_owned(),
        Names::Only(name) => format!("{kind}, only `{name}`"),
    };
    let roles = Vec::from_iter(roles).join(", ");
    let verbs = Vec::from_iter(verbs.iter().map(ToString::to_string)).join(", ");
    format!("| {roles} | {objects} | {verbs} | {purpose} |\n")
}

#[test]
fn the_documented_rights_are_the_declared_ones() {
    let modules = Module::ALL.map(|it| section(&format!("`{it}`"), modules::declarations(it)));
    let tables = section("Every instance", &[RUNTIME]) + &modules.concat();

    let found = std::fs::read_to_string(generated::root().join(PAGE)).unwrap();
    let (before, rest) = found.split_once(START).expect("the first marker");
    let (_, after) = rest.split_once(END).expect("the second marker");
    generated::check(PAGE, Some(&format!("{before}{START}{tables}\n{END}{after}")));
}
