//! A parsed value that knows where it stood in its file.

use zeroize::Zeroizing;

use crate::error::Position;

#[derive(Clone)]
pub(super) struct Node {
    pub at: Position,
    pub value: Value,
}

#[derive(Clone)]
pub(super) enum Value {
    Null,
    Bool(bool),
    Integer(i128),
    Float(f64),
    Text(Zeroizing<String>),
    List(Vec<Node>),
    Map(Vec<Field>),
}

#[derive(Clone)]
pub(super) struct Field {
    pub at: Position,
    pub name: String,
    pub node: Node,
}

impl Node {
    /// The field `step`, or for `N]` the item at that index.
    pub fn child(&self, step: &str) -> Option<&Self> {
        match &self.value {
            Value::List(items) => items.get(step.strip_suffix(']')?.parse::<usize>().ok()?),
            Value::Map(fields) => {
                fields.iter().find(|field| field.name == step).map(|field| &field.node)
            }
            _ => None,
        }
    }

    pub fn height(&self) -> usize {
        match &self.value {
            Value::List(items) => 1 + items.iter().map(Self::height).max().unwrap_or(0),
            Value::Map(fields) => {
                1 + fields.iter().map(|field| field.node.height()).max().unwrap_or(0)
            }
            _ => 0,
        }
    }

    /// Roughly how many bytes of memory it takes.
    pub fn weight(&self) -> usize {
        let inner = match &self.value {
            Value::Text(text) => text.len(),
            Value::List(items) => items.iter().map(Self::weight).sum(),
            Value::Map(fields) => {
                fields.iter().map(|field| field.name.len() + field.node.weight()).sum()
            }
            _ => 0,
        };
        size_of::<Field>() + inner
    }
}
