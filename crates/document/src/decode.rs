//! From the tree to a caller's types, with serde's messages reworded so that they quote no value.

use std::fmt::Display;

use serde::de::value::BorrowedStrDeserializer;
use serde::de::{
    self, DeserializeSeed, Deserializer, Expected, MapAccess, SeqAccess, Unexpected, Visitor,
};

use crate::error::{Error, Position, shown};
use crate::node::{Field, Node, Value};

struct Items<'a>(std::iter::Enumerate<std::slice::Iter<'a, Node>>);

struct Fields<'a> {
    rest: &'a [Field],
    /// The names that the type declares, which are safe to show.
    known: &'static [&'static str],
}

impl Error {
    fn or_at(self, position: Position) -> Self {
        Self { at: self.at.or(Some(position)), ..self }
    }

    fn within(self, step: &str, position: Position) -> Self {
        let dot = if self.path.is_empty() || self.path.starts_with('[') { "" } else { "." };
        Self { path: format!("{step}{dot}{}", self.path), ..self.or_at(position) }
    }
}

impl de::Error for Error {
    fn custom<T: Display>(cause: T) -> Self {
        Self::new(cause)
    }

    fn invalid_type(found: Unexpected, expected: &dyn Expected) -> Self {
        let expected = expected.to_string();
        let (found, quotable) = match found {
            Unexpected::Bool(_) => ("a word for true or false", true),
            Unexpected::Unsigned(_) | Unexpected::Signed(_) => ("a number", true),
            Unexpected::Float(_) => ("a decimal number", true),
            Unexpected::Str(_) | Unexpected::Char(_) => ("text", false),
            Unexpected::Unit => ("nothing", false),
            Unexpected::Seq => ("a list", false),
            Unexpected::Map => ("a mapping", false),
            _ => ("something else", false),
        };
        let fix = if quotable && expected.contains("string") { "; put it in quotes" } else { "" };
        Self::new(format_args!("expected {}, found {found}{fix}", plainly(&expected)))
    }

    fn invalid_value(_: Unexpected, expected: &dyn Expected) -> Self {
        Self::new(format_args!("expected {}", plainly(&expected.to_string())))
    }

    fn unknown_variant(_: &str, expected: &'static [&'static str]) -> Self {
        Self::new(format_args!("expected {}", expected.join(" or ")))
    }

    fn unknown_field(name: &str, expected: &'static [&'static str]) -> Self {
        let fix = match expected {
            [] => "this takes none".to_owned(),
            _ => format!("the fields here are {}", expected.join(", ")),
        };
        Self::new(format_args!("unknown field {}; {fix}", shown(name)))
    }

    fn missing_field(name: &'static str) -> Self {
        Self::new(format_args!("the field {name} is missing"))
    }
}

/// Words for what serde expects, which it names as Rust does.
fn plainly(expected: &str) -> &str {
    match expected {
        "a boolean" => "true or false",
        "a borrowed string" => "a string",
        "a sequence" => "a list",
        "a map" => "a mapping",
        "path string" => "a path",
        "a nonzero u16" => "a whole number from 1 to 65535",
        "u16" => "a whole number from 0 to 65535",
        "u8" | "u32" | "u64" | "usize" | "i32" | "i64" => "a whole number within range",
        _ if expected.starts_with("struct ") => "a mapping",
        _ => expected,
    }
}

impl<'a> Deserializer<'a> for &'a Node {
    type Error = Error;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        match &self.value {
            Value::Null => visitor.visit_unit(),
            Value::Bool(value) => visitor.visit_bool(*value),
            Value::Integer(value) => match (u64::try_from(*value), i64::try_from(*value)) {
                (Ok(value), _) => visitor.visit_u64(value),
                (_, Ok(value)) => visitor.visit_i64(value),
                _ => visitor.visit_f64(*value as f64),
            },
            Value::Float(value) => visitor.visit_f64(*value),
            Value::Text(text) => visitor.visit_borrowed_str(text),
            Value::List(items) => visitor.visit_seq(Items(items.iter().enumerate())),
            Value::Map(rest) => visitor.visit_map(Fields { rest, known: &[] }),
        }
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.value {
            Value::Null => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.value {
            Value::Null => visitor.visit_seq(Items([].iter().enumerate())),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _: &'static str,
        known: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let decoded = match &self.value {
            Value::Map(rest) => visitor.visit_map(Fields { rest, known }),
            // Serde would fill the fields from the items, in order.
            Value::List(_) => Err(de::Error::invalid_type(Unexpected::Seq, &visitor)),
            _ => self.deserialize_any(visitor),
        };
        decoded.map_err(|error| error.or_at(self.at))
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match &self.value {
            Value::Text(text) => visitor.visit_enum(BorrowedStrDeserializer::new(text)),
            Value::Map(rest) if rest.len() == 1 => {
                let fields = Fields { rest, known: variants };
                visitor.visit_enum(de::value::MapAccessDeserializer::new(fields))
            }
            _ => Err(de::Error::unknown_variant("", variants)),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    serde::forward_to_deserialize_any! {
        <W: Visitor<'a>>
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct
        tuple tuple_struct map identifier ignored_any
    }
}

impl<'a> SeqAccess<'a> for Items<'a> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'a>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        let Some((index, node)) = self.0.next() else { return Ok(None) };
        seed.deserialize(node)
            .map(Some)
            .map_err(|error| error.within(&format!("[{index}]"), node.at))
    }
}

impl<'a> MapAccess<'a> for Fields<'a> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'a>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        let Some(field) = self.rest.first() else { return Ok(None) };
        let name = BorrowedStrDeserializer::<Error>::new(&field.name);
        seed.deserialize(name).map(Some).map_err(|error| error.or_at(field.at))
    }

    fn next_value_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<S::Value, Error> {
        let Field { name, node, .. } =
            self.rest.split_off_first().ok_or_else(|| Error::new("a field has no value"))?;
        let step = if self.known.contains(&name.as_str()) { name } else { shown(name) };
        seed.deserialize(node).map_err(|error| error.within(step, node.at))
    }
}
