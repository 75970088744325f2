//! From trees to a script's values, and back.

use starlark::values::dict::{AllocDict, DictRef};
use starlark::values::float::StarlarkFloat;
use starlark::values::list::{AllocList, ListRef};
use starlark::values::tuple::TupleRef;
use starlark::values::{Heap, Value as Dynamic, ValueLike};

use crate::error::Error;
use crate::yaml::{DEPTH_LIMIT, Node, Value};

/// `node` as a value that a script can edit.
pub fn alloc<'v>(node: &Node, heap: &'v Heap) -> Dynamic<'v> {
    match &node.value {
        Value::Null => Dynamic::new_none(),
        Value::Bool(truth) => Dynamic::new_bool(*truth),
        Value::Integer(number) => match (i64::try_from(*number), u64::try_from(*number)) {
            (Ok(number), _) => heap.alloc(number),
            (_, Ok(number)) => heap.alloc(number),
            _ => heap.alloc(*number as f64),
        },
        Value::Float(text) => {
            let text = text.to_lowercase().replace('_', "").replace(".inf", "inf");
            heap.alloc(text.parse().unwrap_or(f64::NAN))
        }
        Value::Text(text) => heap.alloc(text.as_str()),
        Value::List(items) => heap.alloc(AllocList(items.iter().map(|item| alloc(item, heap)))),
        Value::Map(fields) => heap.alloc(AllocDict(
            fields.iter().map(|(name, field)| (name.as_str(), alloc(field, heap))),
        )),
    }
}

/// `value` as a tree, if it is data.
pub fn read(value: Dynamic) -> Result<Node, Error> {
    read_at(value, 0).map(Node::from)
}

fn read_at(value: Dynamic, depth: usize) -> Result<Value, Error> {
    if depth > DEPTH_LIMIT {
        return Err(Error::new("it holds itself, or is nested deeper than the limit of 128"));
    }
    let member = |value| read_at(value, depth + 1).map(Node::from);
    let list = ListRef::from_value(value).map(ListRef::content);
    if let Some(items) = list.or_else(|| TupleRef::from_value(value).map(TupleRef::content)) {
        return items.iter().copied().map(member).collect::<Result<_, _>>().map(Value::List);
    }
    if let Some(dict) = DictRef::from_value(value) {
        let field = |(name, value)| {
            let name = member(name)?.scalar().ok_or_else(|| Error::new("a key is no scalar"))?;
            Ok((name, member(value)?))
        };
        return dict.iter().map(field).collect::<Result<_, _>>().map(Value::Map);
    }
    if let Some(StarlarkFloat(number)) = value.downcast_ref() {
        let text = format!("{number:?}").replace("inf", ".inf").replace("NaN", ".nan");
        return Ok(Value::Float(text));
    }
    match value.get_type() {
        "NoneType" => Ok(Value::Null),
        "bool" => Ok(Value::Bool(value.to_bool())),
        "int" => Ok(Value::plain(&value.to_str())),
        "string" => Ok(Value::Text(value.to_str())),
        other => Err(Error::new(format!("a {other} cannot be written as YAML"))),
    }
}
