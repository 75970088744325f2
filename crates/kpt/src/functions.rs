//! The functions of kpt's catalogue that are built in, and so need no container.

mod budget;
mod metadata;
mod namespace;
mod replacements;
mod setters;
#[cfg(test)]
mod tests;

pub use self::budget::Budget;
use self::budget::Cost;
use crate::{Error, Node, Object, image};

/// A function, which edits the objects that it is given.
pub type Code = fn(&Config, &mut [&mut Object], &mut Budget) -> Result<(), Error>;

/// A function's configuration.
pub enum Config {
    /// The `configMap` of its entry.
    Data(Node),
    /// The object at its `configPath`.
    File(Node),
}

/// The code that stands in for `image`, whatever its version.
pub fn built_in(image: &str) -> Option<Code> {
    Some(match image::in_catalogue(image)? {
        "apply-replacements" => replacements::apply,
        "apply-setters" => setters::apply,
        "set-annotations" => metadata::set_annotations,
        "set-labels" => metadata::set_labels,
        "set-namespace" => namespace::set,
        _ => return None,
    })
}

impl Config {
    /// A program's `functionConfig`, if it is to have one.
    pub fn object(self) -> Result<Option<Node>, Error> {
        let data = match self {
            Self::File(root) => return Ok(Some(root)),
            Self::Data(data) if data.fields().is_none() => return Ok(None),
            Self::Data(data) => data,
        };
        let texts = pairs(Some(&data))?;
        let mut map = Node::map([("apiVersion", "v1"), ("kind", "ConfigMap")]);
        map.put("metadata", Some(Node::map([("name", "function-input")])));
        map.put("data", Some(Node::map(texts.iter().map(|(name, text)| (*name, &**text)))));
        Ok(Some(map))
    }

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
