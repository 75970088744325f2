//! What makes an object the same one in a blueprint and in its clones, whatever it is renamed to.

use crate::kptfile;
use crate::object::Object;
use crate::yaml::IfMissing;

const COMMENT: &str = "kpt-merge:";
const ANNOTATION: &str = "internal.kpt.dev/upstream-identifier";

/// An object's group, kind, and the namespace and name that it had upstream.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Identity([String; 4]);

impl Identity {
    pub fn of(object: &Object) -> Self {
        let note = object.root.at(&["metadata"]).and_then(|metadata| metadata.note.as_deref());
        let (namespace, name) =
            match note.and_then(|note| note.strip_prefix(COMMENT)).map(str::trim) {
                // Every clone renames its Kptfile.
                _ if kptfile::is_at(&object.path) => ("", &*object.path),
                Some(noted) => noted.split_once('/').unwrap_or(("", noted)),
                None => (object.namespace(), object.name()),
            };
        Self([object.group_version().0, object.kind(), namespace, name].map(str::to_owned))
    }
}

/// Writes an object's identity into it, where kpt would look for it.
pub fn stamp(object: &mut Object) {
    if kptfile::is_at(&object.path) {
        return;
    }
    let Identity([group, kind, namespace, name]) = Identity::of(object);
    let Some(metadata) = object.root.field("metadata", IfMissing::Skip) else { return };
    metadata.note.get_or_insert(format!("{COMMENT} {namespace}/{name}"));
    let namespace = if namespace.is_empty() { "default" } else { &namespace };
    object.annotate(ANNOTATION, &format!("{group}|{kind}|{namespace}|{name}"));
}
