//! One Kubernetes object of a package.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use crate::error::Error;
use crate::yaml::{self, Document, IfMissing, Node, Value};

pub const LOCAL_CONFIG: &str = "config.kubernetes.io/local-config";

/// A document with an `apiVersion` and a `kind`.
#[derive(Clone, Debug)]
pub struct Object {
    /// Its file, from the package's root.
    pub path: String,
    /// The whole document as a tree, which functions edit.
    pub root: Node,
    /// Its place among the documents of that file, and how it was read there.
    pub(crate) source: Option<(usize, Arc<Document>)>,
}

impl Object {
    /// An object that is to be added to the file at `path`.
    pub fn new(path: &str, root: Node) -> Self {
        Self { path: path.to_owned(), root, source: None }
    }

    /// The `apiVersion` field, or the empty string.
    pub fn api_version(&self) -> &str {
        self.root.text_at(&["apiVersion"]).unwrap_or_default()
    }

    /// Its API group and version; the core group is the empty string.
    pub fn group_version(&self) -> (&str, &str) {
        self.api_version().split_once('/').unwrap_or(("", self.api_version()))
    }

    /// The `kind` field, or the empty string.
    pub fn kind(&self) -> &str {
        self.root.text_at(&["kind"]).unwrap_or_default()
    }

    /// `metadata.name`, or the empty string.
    pub fn name(&self) -> &str {
        self.root.text_at(&["metadata", "name"]).unwrap_or_default()
    }

    /// Its namespace, or the empty string.
    pub fn namespace(&self) -> &str {
        self.root.text_at(&["metadata", "namespace"]).unwrap_or_default()
    }

    /// One of its `labels` or `annotations`.
    pub fn meta(&self, map: &str, key: &str) -> Option<String> {
        self.root.at(&["metadata", map, key])?.scalar()
    }

    /// Whether it only configures the package, and is not to be applied.
    pub fn is_local_config(&self) -> bool {
        self.meta("annotations", LOCAL_CONFIG).is_some_and(|value| value != "false")
    }

    /// Whether it is one of Kubernetes' own `kinds`.
    pub(crate) fn is_built_in(&self, kinds: &[&str]) -> bool {
        let (group, _) = self.group_version();
        (!group.contains('.') || group.ends_with(".k8s.io")) && kinds.contains(&self.kind())
    }

    /// Sets the text at each place that `path` names; see [`Node::each`].
    pub(crate) fn set(&mut self, path: &str, text: &str, missing: IfMissing) {
        self.root.each(path, missing).into_iter().for_each(|node| node.value = Value::from(text));
    }

    pub(crate) fn annotate(&mut self, key: &str, text: &str) {
        for annotations in self.root.each("metadata/annotations", IfMissing::Create) {
            annotations
                .field(key, IfMissing::Create)
                .into_iter()
                .for_each(|node| node.value = Value::from(text));
        }
    }

    /// Whether its data differs from what was read.
    pub(crate) fn is_changed(&self) -> bool {
        self.source.as_ref().and_then(|(_, document)| document.root()) != Some(&self.root)
    }

    /// The key that objects are sorted by. New ones come last in their file.
    pub(crate) fn position(&self) -> (&str, usize) {
        (&self.path, self.source.as_ref().map_or(usize::MAX, |(index, _)| *index))
    }

    /// Its document, with everything as it was written but for what has changed.
    pub(crate) fn text(&self) -> Result<Cow<'_, str>, Error> {
        match &self.source {
            Some((_, document)) => document.patch(&self.root).map_err(|error| error.about(self)),
            None => Ok(yaml::emit(&self.root).into()),
        }
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} {}", self.path, self.kind(), self.name())
    }
}
