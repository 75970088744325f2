//! Handing objects to a program, and matching its output to them.

use std::collections::{BTreeMap, BTreeSet};

use crate::error::Error;
use crate::object::Object;
use crate::package;
use crate::yaml::{IfMissing, Node, Value};

/// An item's file and its place there, each in the current and in the older spelling.
const PATH: [&str; 2] = ["internal.config.kubernetes.io/path", "config.kubernetes.io/path"];
const INDEX: [&str; 2] = ["internal.config.kubernetes.io/index", "config.kubernetes.io/index"];
/// Which object an item is, wherever it is moved to.
const ID: &str = "internal.config.k8s.io/kpt-resource-id";
/// What the usual function libraries leave behind.
const LEFTOVERS: [&str; 4] = [
    "internal.config.kubernetes.io/id",
    "internal.config.kubernetes.io/seqindent",
    "internal.config.kubernetes.io/annotations-migration-resource-id",
    "config.k8s.io/id",
];

/// The objects that one run of a program is given.
pub struct Exchange<'a> {
    /// Of the package whose pipeline this is. The program's paths start there.
    folder: &'a str,
    given: Vec<(FilePosition, &'a Object)>,
}

/// A path from the folder, and an index among that file's objects.
type FilePosition = (String, Option<usize>);

/// An item of the output.
struct Returned {
    object: Object,
    place: FilePosition,
    /// Which of the given objects it is, or is a copy of.
    from: Option<usize>,
}

impl<'a> Exchange<'a> {
    pub fn new(folder: &'a str, objects: &'a [Object], takes: impl Fn(&Object) -> bool) -> Self {
        let (mut given, mut counts) = (Vec::new(), BTreeMap::new());
        for object in objects {
            let count = counts.entry(&object.path).or_insert(0);
            if let Some(path) = object.path.strip_prefix(folder).filter(|_| takes(object)) {
                given.push(((path.to_owned(), Some(*count)), object));
            }
            *count += 1;
        }
        Self { folder, given }
    }

    /// The program's `items`.
    pub fn items(&self) -> Vec<Node> {
        let item = |(id, ((path, index), object)): (usize, &(FilePosition, &Object))| {
            let mut item = Object::new(path, object.root.clone());
            let index = index.unwrap_or_default().to_string();
            PATH.iter().for_each(|key| item.annotate(key, path));
            INDEX.iter().for_each(|key| item.annotate(key, &index));
            item.annotate(ID, &id.to_string());
            item.root
        };
        self.given.iter().enumerate().map(item).collect()
    }

    /// The objects that take the place of the given ones, each with its rank within its file.
    pub fn accept(&self, items: Vec<Node>) -> Result<Vec<(usize, Object)>, Error> {
        let mut returned =
            items.into_iter().map(|item| self.read(item)).collect::<Result<Vec<_>, _>>()?;
        let mut places = BTreeSet::new();
        for Returned { object, place, .. } in &returned {
            if place.1.is_some() && !places.insert(place) {
                let cause = "another item has its path and index; give a new item no index";
                return Err(Error::new(cause).about(object));
            }
        }
        // Of an object and its copies, the one that stayed in its place is the original.
        returned.sort_by_key(|item| item.from.is_none_or(|from| self.given[from].0 != item.place));
        let mut claimed = BTreeSet::new();
        let lay = |Returned { mut object, place, from }| {
            let old = from.filter(|&from| claimed.insert(from)).map(|from| self.given[from].1);
            strip(&mut object.root, old.map(|old| &old.root));
            if let Some(old) = old {
                object.root.inherit(&old.root);
                object.source.clone_from(&old.source);
            }
            (place.1.unwrap_or(usize::MAX), object)
        };
        Ok(returned.into_iter().map(lay).collect())
    }

    fn read(&self, item: Node) -> Result<Returned, Error> {
        let mut object = Object::new("", item);
        if object.api_version().is_empty() || object.kind().is_empty() {
            return Err(Error::new("an item has no apiVersion or no kind"));
        }
        let from = self.origin(&object);
        let old = from.map(|from| &self.given[from].0);
        let path = match (changed(&object, PATH, old.map(|old| &*old.0)), old) {
            (Some(path), _) => inside(&path)?,
            (None, Some((path, _))) => path.clone(),
            (None, None) => {
                let (namespace, kind) = (object.namespace(), object.kind().to_lowercase());
                inside(&format!("./{namespace}/{kind}_{}.yaml", object.name()))?
            }
        };
        object.path = format!("{}{path}", self.folder);
        let old_index = old.and_then(|old| old.1).map(|index| index.to_string());
        let index = changed(&object, INDEX, old_index.as_deref()).map(|index| index.parse());
        let index =
            index.transpose().map_err(|_| Error::new("its index is no number").about(&object));
        Ok(Returned { place: (path, index?), object, from })
    }

    /// Which given object `item` is. A program that builds its output afresh drops the ID.
    fn origin(&self, item: &Object) -> Option<usize> {
        let number = |key| item.meta("annotations", key)?.parse::<usize>().ok();
        let by_name = || {
            self.given.iter().position(|(_, given)| {
                (given.name(), given.kind(), given.namespace(), given.group_version().0)
                    == (item.name(), item.kind(), item.namespace(), item.group_version().0)
            })
        };
        let by_place = || {
            let place = (changed(item, PATH, None)?, INDEX.into_iter().find_map(number));
            self.given.iter().position(|given| given.0 == place && given.1.kind() == item.kind())
        };
        number(ID).filter(|&id| id < self.given.len()).or_else(by_place).or_else(by_name)
    }
}

/// An annotation with two spellings, of which a program may have changed just one.
fn changed(item: &Object, keys: [&str; 2], old: Option<&str>) -> Option<String> {
    let values = keys.into_iter().filter_map(|key| item.meta("annotations", key));
    values.filter(|value| !value.is_empty()).min_by_key(|value| Some(&**value) == old)
}

/// `path` without its dots, if it is that of a YAML file inside the package.
fn inside(path: &str) -> Result<String, Error> {
    let outside = || Error::new(format!("the path {path:?} leaves the package"));
    if path.starts_with('/') {
        return Err(outside());
    }
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop().ok_or_else(outside)?,
            _ if part.eq_ignore_ascii_case(".git") => return Err(outside()),
            _ => parts.push(part),
        }
    }
    Some(parts.join("/"))
        .filter(|path| package::is_yaml(path) && !path.contains(char::is_control))
        .ok_or_else(|| Error::new(format!("the path {path:?} is not that of a YAML file")))
}

/// Removes the protocol's annotations, and the mappings that were made only to hold them.
fn strip(item: &mut Node, old: Option<&Node>) {
    for key in PATH.iter().chain(&INDEX).chain(&LEFTOVERS).chain(&[ID]) {
        item.prune(&["metadata", "annotations", key]);
    }
    for path in [&["metadata"][..], &["metadata", "annotations"]] {
        let is_empty = |node: &&Node| {
            node.value == Value::Null || node.fields().is_some_and(|fields| fields.is_empty())
        };
        if let Some(empty) = old.and_then(|old| old.at(path)).filter(is_empty)
            && item.at(path).is_none()
            && let Some(node) =
                path.iter().try_fold(&mut *item, |node, name| node.field(name, IfMissing::Create))
        {
            node.clone_from(empty);
        }
    }
}
