//! The tree that a YAML document is read into.

use indexmap::IndexMap;
use lanyard_document::Word;
use serde::de::DeserializeOwned;

use crate::error::Error;

/// What a lookup does about a field that does not exist.
#[derive(Clone, Copy, PartialEq)]
pub enum IfMissing {
    Create,
    Skip,
}

impl IfMissing {
    /// For the `create` option in a function's configuration.
    pub fn from_option(create: bool) -> Self {
        if create { Self::Create } else { Self::Skip }
    }
}

/// A value, and how it was written. Nodes are equal if their values are.
#[derive(Clone, Debug, Default)]
pub struct Node {
    /// The data, without its comment and quotes.
    pub value: Value,
    /// The comment at the end of its line, without the `#`. Setters and merges go by these.
    pub note: Option<String>,
    /// Whether it is text by its quotes, whatever it holds.
    pub quoted: bool,
}

/// Data, typed as Kubernetes reads it.
#[derive(Clone, Debug, Default, PartialEq)]
#[expect(missing_docs, reason = "the variants are YAML's own")]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Integer(i128),
    /// As it was written, since no arithmetic is done.
    Float(String),
    Text(String),
    List(Vec<Node>),
    Map(IndexMap<String, Node>),
}

impl Value {
    /// What `text` means without quotes.
    pub(crate) fn plain(text: &str) -> Self {
        match Word::of(text) {
            Word::Null => Self::Null,
            Word::Bool(truth) => Self::Bool(truth),
            Word::Integer(number) => Self::Integer(number),
            Word::Float => Self::Float(text.to_owned()),
            Word::Text => Self::Text(text.to_owned()),
        }
    }
}

impl Node {
    /// The node at a path of field names.
    pub fn at(&self, path: &[&str]) -> Option<&Self> {
        path.iter().try_fold(self, |node, name| node.fields()?.get(*name))
    }

    /// The text at a path of field names.
    pub fn text_at(&self, path: &[&str]) -> Option<&str> {
        match &self.at(path)?.value {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    /// The fields of a mapping, in the order written.
    pub fn fields(&self) -> Option<&IndexMap<String, Self>> {
        if let Value::Map(fields) = &self.value { Some(fields) } else { None }
    }

    /// Its items; none unless it is a list.
    pub fn items(&self) -> &[Self] {
        if let Value::List(items) = &self.value { items } else { &[] }
    }

    /// A scalar as text.
    pub fn scalar(&self) -> Option<String> {
        Some(match &self.value {
            Value::Null => String::new(),
            Value::Bool(truth) => truth.to_string(),
            Value::Integer(number) => number.to_string(),
            Value::Float(text) | Value::Text(text) => text.clone(),
            Value::List(_) | Value::Map(_) => return None,
        })
    }

    /// A mapping of texts, in this order.
    pub(crate) fn map<'a>(fields: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let field = |(name, text): (&str, &str)| (name.to_owned(), Value::from(text).into());
        Value::Map(fields.into_iter().map(field).collect()).into()
    }

    /// Sets a field, or with `None` removes it.
    pub(crate) fn put(&mut self, name: &str, new: Option<Self>) {
        match (new, &mut self.value) {
            (Some(new), _) => _ = self.field(name, IfMissing::Create).map(|field| *field = new),
            (None, Value::Map(fields)) => _ = fields.shift_remove(name),
            (None, _) => {}
        }
    }

    /// Removes the field at a path of names, and the mappings that held nothing else.
    /// Returns whether that has left this one empty.
    pub(crate) fn prune(&mut self, path: &[&str]) -> bool {
        let (Some((name, rest)), Value::Map(fields)) = (path.split_first(), &mut self.value) else {
            return false;
        };
        let goes = fields.get_mut(*name).is_some_and(|field| rest.is_empty() || field.prune(rest));
        goes && fields.shift_remove(*name).is_some() && fields.is_empty()
    }

    /// Takes its items out, if it is a list.
    pub(crate) fn take_items(&mut self) -> Vec<Self> {
        if let Value::List(items) = &mut self.value { std::mem::take(items) } else { Vec::new() }
    }

    /// The field `name`, if this is a mapping.
    pub(crate) fn field(&mut self, name: &str, missing: IfMissing) -> Option<&mut Self> {
        let create = missing == IfMissing::Create;
        if create && self.value == Value::Null {
            self.value = Value::Map(IndexMap::new());
        }
        let Value::Map(fields) = &mut self.value else { return None };
        if create { Some(fields.entry(name.to_owned()).or_default()) } else { fields.get_mut(name) }
    }

    /// The nodes at a path such as `spec/containers[]/env`. Each item of a list is looked into.
    /// A missing list is never created, and neither are the fields that lead to it.
    pub(crate) fn each(&mut self, path: &str, missing: IfMissing) -> Vec<&mut Self> {
        if matches!(self.value, Value::List(_)) {
            let Value::List(items) = &mut self.value else { return Vec::new() };
            return items.iter_mut().flat_map(|item| item.each(path, missing)).collect();
        }
        if path.is_empty() {
            return vec![self];
        }
        let (step, rest) = path.split_once('/').unwrap_or((path, ""));
        let here = if path.contains("[]") { IfMissing::Skip } else { missing };
        let field = self.field(step.trim_end_matches("[]"), here);
        field.map(|field| field.each(rest, missing)).unwrap_or_default()
    }

    /// The data as a type.
    pub(crate) fn decode<T: DeserializeOwned>(&self) -> Result<T, Error> {
        serde_json::from_value(self.json()).map_err(Error::new)
    }

    /// The data as JSON, in which a number that it cannot hold is null.
    pub fn json(&self) -> serde_json::Value {
        match &self.value {
            Value::Null => serde_json::Value::Null,
            Value::Bool(truth) => (*truth).into(),
            Value::Integer(number) => serde_json::Number::from_i128(*number).into(),
            Value::Float(text) => text.parse::<f64>().ok().into(),
            Value::Text(text) => text.as_str().into(),
            Value::List(items) => items.iter().map(Self::json).collect(),
            Value::Map(fields) => fields.iter().map(|(name, field)| (name, field.json())).collect(),
        }
    }
}

impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl From<Value> for Node {
    fn from(value: Value) -> Self {
        Self { value, note: None, quoted: false }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<serde_json::Value> for Node {
    fn from(json: serde_json::Value) -> Self {
        use serde_json::Value as Json;
        Self::from(match json {
            Json::Null => Value::Null,
            Json::Bool(truth) => Value::Bool(truth),
            Json::Number(number) => Value::plain(&number.to_string()),
            Json::String(text) => Value::Text(text),
            Json::Array(items) => Value::List(items.into_iter().map(Self::from).collect()),
            Json::Object(fields) => {
                Value::Map(fields.into_iter().map(|(name, field)| (name, field.into())).collect())
            }
        })
    }
}
