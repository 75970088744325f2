//! Readiness gates, and the conditions that meet them, in a package's own Kptfile.

use crate::{Error, Node, Object, Package, Value, kptfile};

/// The condition types that keep `package` from being published.
pub fn unmet_gates(package: &Package) -> Result<Vec<String>, Error> {
    let mut objects = package.objects()?;
    let root = &kptfile::root(&mut objects)?.root;
    let list = |path: &[&str]| root.at(path).map_or(&[][..], Node::items);
    let met = |type_: &&str| {
        let mut conditions = list(&["status", "conditions"]).iter();
        conditions.any(|it| {
            it.text_at(&["type"]) == Some(type_) && it.text_at(&["status"]) == Some("True")
        })
    };
    let gates =
        list(&["info", "readinessGates"]).iter().filter_map(|it| it.text_at(&["conditionType"]));
    Ok(gates.filter(|type_| !met(type_)).map(str::to_owned).collect())
}

/// Sets a condition, with its reason and message.
pub fn set(kptfile: &mut Object, type_: &str, holds: bool, (reason, message): (&str, &str)) {
    let status = if holds { "True" } else { "False" };
    let fields = [("type", type_), ("status", status), ("reason", reason), ("message", message)];
    put(
        kptfile,
        ["status", "conditions"],
        "type",
        Node::map(fields.into_iter().filter(|it| !it.1.is_empty())),
    );
}

/// Makes a condition a gate.
pub fn require(kptfile: &mut Object, type_: &str) {
    put(
        kptfile,
        ["info", "readinessGates"],
        "conditionType",
        Node::map([("conditionType", type_)]),
    );
}

/// Puts `entry` in a list that is sorted by `key`, in place of any with its key.
fn put(kptfile: &mut Object, [parent, name]: [&str; 2], key: &str, entry: Node) {
    let Some(list) = kptfile.root.field(parent, true).and_then(|it| it.field(name, true)) else {
        return;
    };
    let mut entries = list.items().to_vec();
    entries.retain(|it| it.at(&[key]) != entry.at(&[key]));
    entries.push(entry);
    entries.sort_by(|one, other| one.text_at(&[key]).cmp(&other.text_at(&[key])));
    list.value = Value::List(entries);
}
