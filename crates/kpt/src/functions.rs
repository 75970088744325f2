//! The functions of kpt's catalogue that are built in, and so need no container.

mod metadata;
mod namespace;
mod replacements;
mod setters;
#[cfg(test)]
mod tests;

use crate::{Error, Node, Object};

/// Where the catalogue is published. An image with no slash is from there too.
const CATALOGUES: [&str; 2] = ["ghcr.io/kptdev/krm-functions-catalog/", "gcr.io/kpt-fn/"];

/// A function, which edits the objects that it is given.
pub type Code = fn(&Config, &mut [&mut Object]) -> Result<(), Error>;

/// A function's configuration.
pub enum Config {
    /// The `configMap` of its entry.
    Data(Node),
    /// The object at its `configPath`.
    File(Node),
}

/// The code that stands in for `image`, whatever its version.
pub fn built_in(image: &str) -> Option<Code> {
    let name = CATALOGUES.iter().find_map(|it| image.strip_prefix(it)).unwrap_or(image);
    Some(match name.split([':', '@']).next().filter(|_| !name.contains('/'))? {
        "apply-replacements" => replacements::apply,
        "apply-setters" => setters::apply,
        "set-annotations" => metadata::set_annotations,
        "set-labels" => metadata::set_labels,
        "set-namespace" => namespace::set,
        _ => return None,
    })
}

impl Config {
    /// The data of a ConfigMap.
    fn data(&self) -> Option<&Node> {
        match self {
            Self::Data(data) => Some(data),
            Self::File(_) => self.of_kind("ConfigMap")?.at(&["data"]),
        }
    }

    fn of_kind(&self, kind: &str) -> Option<&Node> {
        match self {
            Self::File(root) if root.text_at(&["kind"]) == Some(kind) => Some(root),
            _ => None,
        }
    }
}

/// The fields of a mapping, as text.
fn pairs(map: Option<&Node>) -> Result<Vec<(&str, String)>, Error> {
    let fields = map.and_then(Node::fields).into_iter().flatten();
    let text = |name: &str, node: &Node| {
        node.scalar().ok_or_else(|| Error::new(format!("{name} must be text")))
    };
    fields.map(|(name, node)| Ok((name.as_str(), text(name, node)?))).collect()
}
