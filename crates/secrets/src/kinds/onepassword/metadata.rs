//! Which of a OnePasswordItem's labels and annotations go on its Secret. No I/O.

use std::collections::BTreeMap;

use kube::ResourceExt;
use lanyard_api::onepassword::{AUTO_RESTART, OnePasswordItem};
use lanyard_runtime::Key;
use lanyard_runtime::names::claims_ownership;

use crate::engine::restart::policy::OWN_AUTO_RESTART;
use crate::engine::writer::{Owner, OwnerKind, Shape};
use crate::parse_switch;
use crate::sources::REFRESH;

/// The Secret's shape, and notes on what was left out. Nothing in the metadata can block the Secret.
pub fn shape(
    item: &OnePasswordItem,
    copy_annotations: bool,
    operator_namespace: &str,
) -> (Shape, Vec<String>) {
    let key = Key::of(item);
    let trusted = key.namespace == operator_namespace;
    let mut notes = Vec::new();
    let mut copy = |metadata: &BTreeMap<String, String>, all: bool| {
        let mut copied = metadata.clone();
        copied.retain(|key, _| {
            (all || key == AUTO_RESTART)
                && key != REFRESH
                && key != OWN_AUTO_RESTART
                && !claims_ownership(key)
        });
        let reserved = copied.extract_if(.., |key, _| !Shape::may_set(key, trusted));
        notes.extend(reserved.map(|(key, _)| format!("{key} is reserved and is not copied")));
        copied
    };
    let (labels, mut annotations) =
        (copy(item.labels(), true), copy(item.annotations(), copy_annotations));
    annotations.extend(
        item.annotations()
            .get(OWN_AUTO_RESTART)
            .map(|value| (AUTO_RESTART.to_owned(), value.clone())),
    );
    if annotations
        .get(AUTO_RESTART)
        .is_some_and(|value| !value.is_empty() && parse_switch(value).is_none())
    {
        notes.push(format!("{AUTO_RESTART} is neither true nor false, and counts as false"));
    }
    let (name, owner) = (key.name.clone(), Owner { kind: OwnerKind::OnePasswordItem, key });
    (Shape { owner, name, type_: item.type_.clone(), labels, annotations }, notes)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn tracking_and_reserved_keys_stay_behind() {
        let metadata = json!({
            "name": "db",
            "namespace": "team-a",
            "labels": {
                "app": "shop",
                "argocd.argoproj.io/secret-type": "repository",
                "app.kubernetes.io/instance": "shop",
                "applyset.kubernetes.io/part-of": "set",
                "lanyard.dev/cluster": "east",
            },
            "annotations": {AUTO_RESTART: "yes", REFRESH: "1", "note": "kept", "argocd.argoproj.io/tracking-id": "x"},
        });
        let item = serde_json::from_value(json!({"metadata": metadata})).unwrap();
        let keys = |metadata: BTreeMap<String, String>| metadata.into_keys().collect::<Vec<_>>();

        let (plain, notes) = shape(&item, false, "system");
        assert_eq!(plain.check("system"), Ok(()));
        assert_eq!(keys(plain.labels), ["app", "argocd.argoproj.io/secret-type"]);
        assert_eq!(keys(plain.annotations), [AUTO_RESTART]);
        assert!(
            notes[0].contains("lanyard.dev/cluster") && notes[1].contains("counts as false"),
            "{notes:?}"
        );

        let (trusted, _) = shape(&item, true, "team-a");
        assert!(trusted.labels.contains_key("lanyard.dev/cluster"));
        assert_eq!(keys(trusted.annotations), ["note", AUTO_RESTART]);
    }
}
