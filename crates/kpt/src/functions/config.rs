//! A function's configuration.

use crate::error::Error;
use crate::yaml::Node;

/// Where a pipeline entry has its configuration.
pub enum Config {
    /// The `configMap` of its entry.
    Data(Node),
    /// The object at its `configPath`.
    File(Node),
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
    pub(super) fn data(&self) -> Option<&Node> {
        match self {
            Self::Data(data) => Some(data),
            Self::File(_) => self.of_kind("ConfigMap")?.at(&["data"]),
        }
    }

    pub(super) fn of_kind(&self, kind: &str) -> Option<&Node> {
        match self {
            Self::File(root) if root.text_at(&["kind"]) == Some(kind) => Some(root),
            _ => None,
        }
    }
}

/// The fields of a mapping, as text.
pub fn pairs(map: Option<&Node>) -> Result<Vec<(&str, String)>, Error> {
    let fields = map.and_then(Node::fields).into_iter().flatten();
    let text = |name: &str, node: &Node| {
        node.scalar().ok_or_else(|| Error::new(format!("{name} must be text")))
    };
    fields.map(|(name, node)| Ok((name.as_str(), text(name, node)?))).collect()
}
